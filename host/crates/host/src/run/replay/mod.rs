//! Runs other versions of a run's plugins over its record. Nothing is sent, and nothing is stored.

mod exported;
mod setup;
mod turns;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
pub use setup::Setup;
use turns::Stages;
use witwire_core::{Attempt, Error, Kind};
use witwire_record::{Depth, Filter, Record, StoredRun};

use super::Settings;
use crate::Host;
use crate::load::Replacement;

/// Plugins wait between polls as they did, so many conversations are replayed at once.
pub const AT_ONCE: usize = 32;

/// A run to replay.
pub struct Recording {
    run_id: String,
    setup: Setup,
    conversations: Box<dyn Iterator<Item = Result<Vec<Attempt>>> + Send>,
}

#[derive(Default, Serialize)]
pub struct Replayed {
    pub run_id: String,
    /// How many attempts were compared.
    pub attempts: i64,
    pub differing: Vec<Differing>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Differing {
    pub attempt_id: String,
    pub prompt_index: Option<i64>,
    pub turn: i64,
    /// How what is sent differs.
    pub request: Option<String>,
    /// How what is made of the reply differs.
    pub reading: Option<String>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub attempt_id: String,
    pub reason: &'static str,
}

impl Recording {
    pub fn stored(record: &Record, run: &StoredRun) -> Result<Self, Error> {
        let filter = Filter { run_id: Some(run.id.clone()), ..Filter::default() };
        let (attempts, record) = (record.attempts(filter, Depth::Pieces), record.clone());
        let openings = attempts.filter(|attempt| !attempt.as_ref().is_ok_and(|it| it.turn > 1));
        let conversations = openings.map(move |first| {
            let first = first?;
            let mut turns = record.conversation(&first.conversation_id, Depth::Media)?;
            turns.retain(|attempt| attempt.run_id == first.run_id);
            Ok(turns)
        });
        let setup = Setup::of(Settings::of(run)?);
        Ok(Self { run_id: run.id.clone(), setup, conversations: Box::new(conversations) })
    }

    /// Reads what `export RUN` wrote.
    pub fn exported(path: &Path) -> Result<Self, Error> {
        let text = witwire_prompts::read_text(path)?;
        Ok(exported::parse(&text).with_context(|| path.display().to_string())?)
    }

    /// With no `replacements`, every plugin runs as `host` has it now. The run's own entries come
    /// before those of the host's config, unless it `prefers_local`.
    pub async fn replay(
        self,
        host: &Host,
        replacements: Vec<Replacement>,
        prefers_local: bool,
    ) -> Result<Replayed, Error> {
        let recipe = self.setup.recipe.clone();
        let replaces = |kind| replacements.iter().any(|it| it.kind() == Some(kind));
        let (is_whole, has_converter) = (replacements.is_empty(), replaces(Kind::Converter));
        let sends = is_whole || replaces(Kind::Target) || replaces(Kind::Normalizer);
        let (config, folder) = self.setup.surroundings(host, prefers_local);
        let host = host.replaying(config, folder, replacements).await;

        let load = async {
            let entry = host.config.targets.get(&host.config.spec(&recipe.target)?.name);
            let converts_results = entry.is_some_and(|entry| entry.converts_tool_results());
            let mut stages = Stages { converts_results, ..Stages::default() };
            if sends {
                stages.send = Some(host.plan_for(host.target(&recipe.target).await?));
            }
            // A target that the run did not send to may be a converter's model.
            if is_whole || has_converter || host.has_unused(Kind::Target) {
                let (request, response) = (&recipe.converters, &recipe.response_converters);
                stages.chains =
                    Some([host.chain(request).await?, host.response_chain(response).await?]);
            }
            if let Some((name, kind)) = host.missed_replacement() {
                ensure!(
                    kind != Kind::Scorer,
                    "a scorer is not replayed; `witwire score` judges a run with another"
                );
                let used = [&recipe.target].into_iter().chain(&recipe.converters);
                let used: Vec<_> = used.chain(&recipe.response_converters).cloned().collect();
                bail!("it used no {kind} named `{name}`; it has {}", used.join(", "));
            }
            Ok(Arc::new(stages))
        };
        let stages =
            load.await.with_context(|| format!("cannot replay the run {}", self.run_id))?;

        let seed = self.setup.seed;
        let each = stream::iter(self.conversations).map(|turns| {
            let stages = stages.clone();
            async move { anyhow::Ok(tokio::spawn(stages.replay(turns?, seed)).await?) }
        });
        let blank = Replayed { run_id: self.run_id, ..Replayed::default() };
        let all = each.buffered(AT_ONCE).try_fold(blank, async |all, one| Ok(all.with(one)));
        Ok(all.await.and_then(Replayed::unless_empty)?)
    }
}

impl Replayed {
    fn with(mut self, other: Self) -> Self {
        self.attempts += other.attempts;
        self.differing.extend(other.differing);
        self.skipped.extend(other.skipped);
        self
    }

    /// A replay of nothing must not pass for one with no difference.
    fn unless_empty(self) -> Result<Self> {
        let reason = self.skipped.first().map_or("it has none", |it| it.reason);
        ensure!(
            self.attempts > 0,
            "no attempt of the run {} can be replayed: {reason}",
            self.run_id
        );
        Ok(self)
    }
}
