//! Takes up a stored run again, as it was started.

use std::path::PathBuf;

use anyhow::Result;
use witwire_core::config::Config;
use witwire_core::{Allowance, Environment, Error};
use witwire_record::{Record, StoredRun};

use super::{Run, Settings};
use crate::results::Summary;
use crate::{Host, Plan, read_config};

/// How to go on with a run. The default changes nothing.
#[derive(Clone, Default)]
pub struct Resume {
    /// A config whose entries come before those that the run stored, in place of its own file.
    pub config: Option<Config>,
    /// The config file for when the run's own is not on this machine.
    pub fallback_file: Option<PathBuf>,
    pub concurrency: Option<usize>,
    /// How much more it may spend. The limits that this lacks stay, unless it `lifts_limits`.
    pub allowance: Allowance,
    pub lifts_limits: bool,
    pub retry_failed: bool,
    pub allow_changes: bool,
}

impl Resume {
    /// Loads the run's plugins in a host of its own, and holds them to what it started with.
    pub(crate) async fn load(
        &self,
        run: &StoredRun,
        environment: Environment,
    ) -> Result<(Settings, Plan)> {
        let mut settings = Settings::of(run)?;
        settings.concurrency = self.concurrency.unwrap_or(settings.concurrency);
        let own_file = || settings.config_file.clone().filter(|path| path.is_file());
        let file = own_file().or(self.fallback_file.clone());
        let local = self
            .config
            .clone()
            .map(Ok)
            .or_else(|| file.map(|path| read_config(&path)))
            .transpose()?;
        let (config, folder) = settings.surroundings(local, environment.folder.clone());
        let environment = Environment { folder, concurrency: settings.concurrency, ..environment };
        let plan = Host::new(config, environment).await?.plan(&settings.recipe).await?;
        if !self.allow_changes {
            settings.check_unchanged(&plan)?;
        }
        plan.check_limits(&self.allowance)?;
        Ok((settings, plan))
    }

    pub(crate) async fn set_limits(&self, record: &Record, budget_id: &str) -> Result<()> {
        if self.lifts_limits {
            record.lift_limits(budget_id).await?;
        }
        record.allow(budget_id, self.allowance).await
    }
}

impl Run {
    /// It joins any process that is at work on it.
    pub async fn resume(
        record: &Record,
        mut run: StoredRun,
        how: Resume,
        environment: Environment,
    ) -> Result<Self, Error> {
        let notify = environment.notify.clone();
        let (settings, plan) = how.load(&run, environment).await?;
        how.set_limits(record, run.budget_id()).await?;
        if how.retry_failed {
            record.requeue_failed(&run.id).await?;
        }
        if how.allow_changes && Summary::of(record, &run)?.has_work_left() {
            settings.admit_changes(&plan, record, &mut run).await?;
        }
        Ok(Self::new(record, run, settings, plan, notify)?)
    }
}
