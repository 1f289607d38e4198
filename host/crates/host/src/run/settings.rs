//! All that decides what a run sends: `runs.settings`. It never holds a secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use witwire_core::config::Config;
use witwire_core::lockfile::Locked;
use witwire_core::{Identity, Message, Metadata};
use witwire_record::{Record, StoredRun};

use super::experiment::Lineup;
use super::scorers::Briefing;
use super::script::{Fetch, Script, StoredMessage};
use crate::turn::{Plan, Turn, turn_seed};
use crate::{Host, Recipe};

pub const DEFAULT_CONCURRENCY: usize = 8;
/// Each conversation in flight holds an instance and a connection.
pub const MOST_IN_FLIGHT: usize = 10_000;
pub const MOST_REPEATS: u32 = 10_000;

/// Whether to ask for a JSON reply.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JsonReply {
    pub output: bool,
    pub schema: Option<Value>,
}

impl JsonReply {
    pub fn apply(&self, mut message: Message) -> Message {
        if self.output || self.schema.is_some() {
            message.ask_for_json(self.schema.as_ref());
        }
        message
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(flatten)]
    pub recipe: Recipe,
    pub json: JsonReply,
    pub objective: Option<String>,
    pub control: bool,
    /// How often to send each prompt, if not once. The run's own row holds it.
    #[serde(skip)]
    pub repeats: Option<u32>,
    pub concurrency: usize,
    pub seed: u64,
    pub labels: BTreeMap<String, String>,
    pub config_file: Option<PathBuf>,

    /// Whether it is a campaign's control, which sends prompts without their span markers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_control: bool,
    /// From `--system` and `--history`.
    pub(crate) prepended: Vec<StoredMessage>,
    /// Where the paths in the SPECs start, and where those in `config` do.
    pub(crate) folder: PathBuf,
    pub(crate) config_folder: PathBuf,
    /// The entries that the run used.
    pub(crate) config: Config,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) locked: BTreeMap<String, Locked>,
    /// The prompt file and its digest.
    pub(crate) source: Option<(PathBuf, String)>,
    /// By their place in the run, such as "converter 1".
    pub(crate) plugins: BTreeMap<String, Arc<Identity>>,
    pub(crate) host_settings: BTreeMap<String, Metadata>,
    /// What `resume --allow-changes` let pass.
    pub changes: Vec<String>,
    /// The id of the scorer behind each score's name, those of `witwire score` included.
    pub(crate) scores: BTreeMap<String, String>,
    pub(crate) briefings: BTreeMap<String, Briefing>,
}

impl Settings {
    pub fn of(run: &StoredRun) -> Result<Self> {
        serde_json::from_str(&run.settings)
            .with_context(|| format!("cannot read the settings of the run {}", run.id))
    }

    /// Changes a run's stored settings, and loses no change that another process makes meanwhile.
    pub(crate) async fn amend<T>(
        record: &Record,
        run: &mut StoredRun,
        change: impl Fn(&mut Self) -> T,
    ) -> Result<T> {
        loop {
            let mut settings = Self::of(run)?;
            let result = change(&mut settings);
            let amended = serde_json::to_string(&settings)?;
            if record.replace_settings(run, &amended).await? {
                run.settings = amended;
                return Ok(result);
            }
            *run = record.run_with_id(&run.id)?.context("the run is gone")?;
        }
    }

    pub(crate) fn converts(&self) -> bool {
        !self.recipe.converters.is_empty()
    }

    /// Notes what the run is loaded from.
    pub(crate) fn pin(&mut self, host: &Host, plan: &Plan) {
        let folder = std::path::absolute(&host.environment.folder).unwrap_or_default();
        (self.folder, self.config_folder) = (folder.clone(), folder.join(&host.config.folder));
        self.config = host.used_config();
        self.locked = self.config.locked.clone();
        Lineup { plugins: self.plugins, host_settings: self.host_settings } = Lineup::of(plan);
        self.note_scorers(&plan.scorers, None);
    }

    /// The config and the folder in which to load the run again. Entries of `local` come first.
    pub(crate) fn surroundings(&self, local: Option<Config>, here: PathBuf) -> (Config, PathBuf) {
        let present =
            |folder: &PathBuf| if folder.is_dir() { folder.clone() } else { here.clone() };
        let mut config = local.unwrap_or_else(|| {
            let folder = present(&self.config_folder);
            let plugin_dirs = self
                .config
                .plugin_dirs
                .iter()
                .filter(|path| folder.join(path).is_dir())
                .cloned()
                .collect();
            Config { folder, plugin_dirs, ..Config::default() }
        });
        config.span_markers = self.config.span_markers.clone();
        let mut stored = Config { locked: self.locked.clone(), ..self.config.clone() };
        // Whoever can write to a shared memory must not be able to start a program here.
        stored.targets.retain(|_, target| target.auth.command.is_none());
        config.fill_from(stored);
        (config, present(&self.folder))
    }

    /// What to send for one row, turn by turn. `shared` is the restored `prepended`.
    pub(crate) fn inputs(
        &self,
        script: &mut Script,
        (position, repetition): (i64, i64),
        shared: &[Message],
        fetch: Fetch,
    ) -> Result<Vec<Turn>> {
        script.labels.extend(self.labels.clone());
        let own = script.prepended.drain(..).map(|message| message.restore(fetch));
        let mut prepended =
            shared.iter().cloned().map(Ok).chain(own).collect::<Result<Vec<_>>>()?;
        let input = |(message, turn): (StoredMessage, i64)| {
            let message = self.json.apply(message.restore(fetch)?);
            Ok(Turn {
                prepended: std::mem::take(&mut prepended),
                labels: script.labels.clone(),
                objective: script.objective.clone().or_else(|| self.objective.clone()),
                seed: turn_seed(self.seed, position, repetition, turn),
                ..message.into()
            })
        };
        script.turns.drain(..).zip(1..).map(input).collect()
    }

    pub(crate) fn shared(&self, fetch: Fetch) -> Result<Vec<Message>> {
        self.prepended.iter().map(|message| message.clone().restore(fetch)).collect()
    }
}

pub(crate) fn file_digest(path: &Path) -> Result<String> {
    use std::io::BufRead;

    let mut file = std::io::BufReader::with_capacity(1 << 16, std::fs::File::open(path)?);
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    while let bytes @ [_, ..] = file.fill_buf()? {
        digest.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hex::encode(digest.finish()))
}
