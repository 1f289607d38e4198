//! What a user names to report on: a run, or a campaign.

use anyhow::{Result, ensure};
use witwire_record::{Record, StoredRun};

use crate::campaign::{Campaign, Cell};

pub enum Subject {
    Run(StoredRun),
    Campaign(Campaign),
}

impl Subject {
    /// `id` is the start of an id, or a campaign's name. Without it, the latest run, or the campaign
    /// that this is part of.
    pub fn find(record: &Record, id: Option<&str>) -> Result<Option<Self>> {
        let campaign = id.map(|id| record.campaign(id)).transpose()?.flatten();
        let is_named = campaign.as_ref().is_some_and(|it| Some(&*it.name) == id);
        let run = if is_named { None } else { record.run(id)? };
        ensure!(
            run.is_none() || campaign.is_none(),
            "several ids start with `{}`; give more of it",
            id.unwrap_or_default()
        );
        let of_latest =
            run.as_ref().and_then(|run| run.campaign_id.as_ref()).filter(|_| id.is_none());
        match campaign.or(of_latest.map(|id| record.campaign(id)).transpose()?.flatten()) {
            Some(stored) => Ok(Some(Self::Campaign(Campaign::read(record, stored)?))),
            None => Ok(run.map(Self::Run)),
        }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Run(run) => &run.id,
            Self::Campaign(campaign) => &campaign.stored.id,
        }
    }

    /// Its runs, each with its place if it is a campaign's.
    pub fn cells(&self) -> Vec<(Option<&Cell>, &StoredRun)> {
        match self {
            Self::Run(run) => vec![(None, run)],
            Self::Campaign(campaign) => {
                campaign.cells.iter().map(|(cell, run)| (Some(cell), run)).collect()
            }
        }
    }

    /// Names each cell whose run memory lacks.
    pub fn losses(&self) -> Vec<String> {
        if let Self::Campaign(campaign) = self { campaign.losses() } else { Vec::new() }
    }

    /// A cell that waits its turn in a live campaign is not idle.
    pub fn check_idle(&self, record: &Record) -> Result<()> {
        let campaign = if let Self::Run(run) = self { run.campaign_id.as_ref() } else { None };
        let whole = campaign.map(|id| Self::find(record, Some(id))).transpose()?.flatten();
        whole.as_ref().unwrap_or(self).cells().into_iter().try_for_each(|(_, run)| {
            ensure!(
                !record.is_busy(&run.id)?,
                "another process is at work on {}; wait for it, or stop it",
                run.budget_id()
            );
            Ok(())
        })
    }

    pub fn runs(&self) -> Vec<StoredRun> {
        self.cells().into_iter().map(|(_, run)| run.clone()).collect()
    }
}
