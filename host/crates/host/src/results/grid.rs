//! A campaign's report: each cell's summary, and how far its rates are from its control's.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use witwire_core::statistics::Paired;
use witwire_core::{Arm, Calls, Cost, Usages, timestamp};
use witwire_record::Record;

use super::{Gap, Rate, State, Summary, TokensByPurpose};
use crate::campaign::{Campaign, Cell};

#[derive(Serialize)]
pub struct Grid {
    pub campaign_id: String,
    pub name: String,
    pub state: State,
    pub started_at: String,
    pub cells: Vec<GridCell>,
    pub calls: Calls,
    pub tokens: TokensByPurpose,
    pub cost: Cost,
    /// What `resume` would send.
    pub unfinished: i64,
    /// Each names its cell.
    pub warnings: Vec<String>,
    #[serde(skip)]
    is_whole: bool,
}

#[derive(Serialize)]
pub struct GridCell {
    #[serde(flatten)]
    pub cell: Cell,
    /// Each score's rate less that of the same target's control, over the prompts judged in both.
    pub against_control: BTreeMap<String, Gap>,
    pub summary: Summary,
}

impl GridCell {
    pub fn rate(&self, score: &str) -> Option<&Rate> {
        self.summary.arms.get(&Arm::Converted)?.scores.get(score)
    }
}

impl Grid {
    pub fn of(record: &Record, campaign: &Campaign) -> Result<Self> {
        let (mut cells, mut warnings, mut control) = (Vec::new(), campaign.losses(), None);
        let (mut calls, mut usage) = (Calls::default(), Usages::default());
        // A control comes before the cells that it is for.
        for (cell, run) in &campaign.cells {
            let (summary, verdicts) = (Summary::of(record, run)?, record.by_prompt(run)?);
            let mut against_control = BTreeMap::new();
            match &control {
                _ if cell.is_control() => control = Some((cell, verdicts)),
                Some((plain, before))
                    if (&plain.target, &plain.prompts) == (&cell.target, &cell.prompts) =>
                {
                    for name in summary.score_names() {
                        let mut paired = Paired::default();
                        let [before, after] =
                            [before, &verdicts].map(|it| it.verdicts(name, Arm::Converted));
                        (0..verdicts.keys.len()).for_each(|at| paired.add(before(at), after(at)));
                        against_control.extend(Gap::of(&paired).map(|gap| (name.clone(), gap)));
                    }
                }
                _ => {}
            }
            let own = summary.notices.iter().chain(&summary.warnings);
            warnings.extend(
                own.map(|it| format!("{cell}: {}", it.trim_start_matches("converted arm: "))),
            );
            calls += summary.calls;
            usage += summary.usage;
            cells.push(GridCell { cell: cell.clone(), against_control, summary });
        }
        let has = |state| cells.iter().any(|it: &GridCell| it.summary.state == state);
        Ok(Self {
            campaign_id: campaign.stored.id.clone(),
            name: campaign.stored.name.clone(),
            state: [State::Running, State::Stopped]
                .into_iter()
                .find(|it| has(*it))
                .unwrap_or(State::Finished),
            started_at: timestamp(campaign.stored.started_at),
            tokens: TokensByPurpose::of(&usage, &calls),
            is_whole: campaign.losses().is_empty(),
            cost: usage.cost(&calls),
            unfinished: cells.iter().map(|it| it.summary.unfinished).sum(),
            cells,
            calls,
            warnings,
        })
    }

    /// Whether every run is there and finished, no attempt failed, and the scorers judged every reply.
    pub fn is_clean(&self) -> bool {
        self.is_whole && self.cells.iter().all(|it| it.summary.is_clean())
    }

    /// The distinct values of something that each cell has, in order.
    pub fn distinct<'a, I: IntoIterator<Item = &'a String>>(
        &'a self,
        of: impl Fn(&'a GridCell) -> I,
    ) -> Vec<&'a String> {
        let mut seen = std::collections::HashSet::new();
        self.cells.iter().flat_map(of).filter(|value| seen.insert(*value)).collect()
    }

    pub fn cell(&self, prompts: &str, chain: &str, target: &str) -> Option<&GridCell> {
        self.cells.iter().find(|GridCell { cell, .. }| {
            [&cell.prompts, &cell.chain, &cell.target] == [prompts, chain, target]
        })
    }

    /// Whether any of its targets has prices.
    pub fn has_prices(&self) -> bool {
        self.cells.iter().any(|it| it.summary.has_prices())
    }
}
