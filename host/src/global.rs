//! The flags of every command, and the host, the record and the signals that they stand for.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use clap::Args;
use serde::Serialize;
use witwire_host::record::StoredRun;
use witwire_host::results::Subject;
use witwire_host::{CancellationToken, Environment, Host, Record, Secrets, read_config};

use crate::process;
use crate::terminal::{self, tell};

pub const DEFAULT_CONFIG: &str = "witwire.toml";

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The config file [default: witwire.toml, if present]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the record is kept: a SQLite file, or postgres://USER@HOST/DATABASE
    #[arg(
        long,
        global = true,
        value_name = "PATH|URL",
        default_value = "witwire.db",
        env = "WITWIRE_MEMORY",
        hide_env_values = true
    )]
    pub memory: String,
    /// Print one JSON document, and nothing else, on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Once a command has opened it.
    #[arg(skip)]
    pub record: OnceLock<Record>,
    #[arg(skip)]
    stop: CancellationToken,
}

impl Global {
    pub fn config_file(&self) -> Option<PathBuf> {
        self.config
            .clone()
            .or_else(|| Some(PathBuf::from(DEFAULT_CONFIG)).filter(|path| path.exists()))
    }

    pub fn environment(&self) -> Environment {
        Environment { notify: Arc::new(tell), stop: self.stop.clone(), ..process::environment() }
    }

    pub async fn host(&self, concurrency: usize, secrets: Secrets) -> Result<Host> {
        let config = self.config_file().map(|path| read_config(&path)).transpose()?;
        let environment = Environment { concurrency, secrets, ..self.environment() };
        Ok(Host::new(config.unwrap_or_default(), environment).await?)
    }

    /// None if nothing was ever sent.
    pub fn open_record(&self) -> Result<Option<Record>> {
        if let Some(record) = self.record.get() {
            return Ok(Some(record.clone()));
        }
        let record = Record::open(&self.memory, &self.environment())?;
        Ok(record.map(|record| self.record.get_or_init(|| record).clone()))
    }

    pub fn create_record(&self) -> Result<Record> {
        let record = Record::create(&self.memory, &self.environment())?;
        Ok(self.record.get_or_init(|| record).clone())
    }

    /// From now on, Ctrl-C or SIGTERM stops the work in good order, and a second ends the process.
    pub fn catch_signals(&self) -> Result<()> {
        #[cfg(unix)]
        let mut signals = {
            use tokio::signal::unix::{SignalKind, signal};
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
        };
        #[cfg(windows)]
        let mut signals = [tokio::signal::windows::ctrl_c()?];
        let stop = self.stop.clone();
        tokio::spawn(async move {
            loop {
                futures_util::future::select_all(signals.iter_mut().map(|it| Box::pin(it.recv())))
                    .await;
                if stop.is_cancelled() {
                    std::process::exit(1);
                }
                stop.cancel();
                tell("stopping; press Ctrl-C again to quit at once");
            }
        });
        Ok(())
    }

    /// The run whose id starts with `id`, or the latest.
    pub fn run(&self, id: Option<&str>) -> Result<(Record, StoredRun)> {
        match self.subject(id)? {
            (record, Subject::Run(run)) => Ok((record, run)),
            (_, Subject::Campaign(campaign)) => {
                bail!(
                    "this takes one run, and not a campaign; `witwire report {}` lists its runs",
                    campaign.stored.id
                )
            }
        }
    }

    /// In `report --html RUN` the parser takes the run for the file. No file, or `-`, is stdout.
    pub fn run_and_file(
        &self,
        run: Option<String>,
        file: Option<PathBuf>,
    ) -> (Option<String>, Option<PathBuf>) {
        let word = file.as_ref().and_then(|file| file.to_str()).filter(|_| run.is_none());
        match word.filter(|word| self.subject(Some(word)).is_ok()) {
            Some(id) => (Some(id.to_owned()), None),
            None => (run, file.filter(|file| file != "-")),
        }
    }

    /// The run or the campaign that `id` names, or the latest.
    pub fn subject(&self, id: Option<&str>) -> Result<(Record, Subject)> {
        let missing = || match id {
            Some(id) => format!("memory has no run `{id}`; `witwire runs` lists them"),
            None => {
                "memory has no run yet; start one with `witwire run`, or choose another --memory"
                    .to_owned()
            }
        };
        let memory = self.open_record()?.with_context(missing)?;
        let subject = Subject::find(&memory, id)?.with_context(missing)?;
        Ok((memory, subject))
    }

    /// The memory, if there is one, and the full id of `run` in it.
    pub fn scope(&self, run: Option<&str>) -> Result<(Option<Record>, Option<String>)> {
        match run {
            Some(_) => self.run(run).map(|(memory, run)| (Some(memory), Some(run.id))),
            None => {
                let memory = self.open_record()?;
                // Or a mistyped path would pass for a clean record.
                if memory.is_none() {
                    tell(&format!(
                        "warning: {} does not exist, so there is nothing to read",
                        self.memory
                    ));
                }
                Ok((memory, None))
            }
        }
    }

    /// Prints `value` as JSON, or else what `text` makes for a person.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        terminal::print(&if self.json { serde_json::to_string(value)? } else { text(value) })
    }
}
