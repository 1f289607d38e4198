//! Takes up a stored run again, as it was started.

use std::path::PathBuf;

use witwire_core::config::Config;
use witwire_core::{Environment, Error};
use witwire_record::{Record, StoredRun};

use super::report::Summary;
use super::{Run, Settings};
use crate::{Host, read_config};

/// How to go on with a run. The default changes nothing.
#[derive(Default)]
pub struct Resume {
    /// A config whose entries come before those that the run stored, in place of its own file.
    pub config: Option<Config>,
    /// The config file for when the run's own is not on this machine.
    pub fallback_file: Option<PathBuf>,
    pub concurrency: Option<usize>,
    /// How many more calls it may make.
    pub max_calls: Option<i64>,
    pub retry_failed: bool,
    pub allow_changes: bool,
}

impl Run {
    /// Loads the run's plugins in a host of its own. It joins any process that is at work on it.
    pub async fn resume(
        record: &Record,
        mut run: StoredRun,
        how: Resume,
        environment: Environment,
    ) -> Result<Self, Error> {
        let mut settings = Settings::of(&run)?;
        settings.concurrency = how.concurrency.unwrap_or(settings.concurrency);
        let own_file = || settings.config_file.clone().filter(|path| path.is_file());
        let file = own_file().or(how.fallback_file);
        let local =
            how.config.map(Ok).or_else(|| file.map(|path| read_config(&path))).transpose()?;
        let (config, folder) = settings.surroundings(local, environment.folder.clone());
        let environment = Environment { folder, concurrency: settings.concurrency, ..environment };
        let host = Host::new(config, environment).await?;
        let plan = host.plan(&settings.recipe).await?;
        if !how.allow_changes {
            settings.check_unchanged(&plan)?;
        }
        if let Some(calls) = how.max_calls {
            record.set_budget(&run.id, calls).await?;
        }
        if how.retry_failed {
            record.requeue_failed(&run.id).await?;
        }
        if how.allow_changes && Summary::of(record, &run)?.has_work_left() {
            settings.admit_changes(&plan, record, &mut run).await?;
        }
        Ok(Self::new(record, run, settings, plan, host.environment.notify.clone())?)
    }
}
