//! What each name in a run's scores stands for, and `score`, which adds names.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use witwire_core::spec::{Spec, component_path};
use witwire_core::{Environment, Error, Identity, Metadata, excerpt, sha256};
use witwire_record::{Record, StoredRun};

use super::Settings;
use super::experiment::{delegates, model_of};
use super::judging::{Judged, Judging, Replies};
use crate::turn::{Linked, Scorer, number_scorers};
use crate::{Host, turn};

/// What decides a scorer's verdicts besides its code and settings.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Briefing {
    /// The target that it asks, and a digest of all that decides that target's answers.
    model: Option<(String, String)>,
    /// A digest of the same for the scorers and converters that it calls on, if any asks a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    helpers: Option<String>,
    /// The settings of every model that it or they ask.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    models: Vec<Metadata>,
    /// From `score --objective`.
    objective: Option<String>,
}

impl Briefing {
    fn of(scorer: &Scorer, objective: Option<&str>) -> Self {
        let digest = || sha256(model_of(&scorer.linked).to_string().as_bytes());
        Self {
            model: scorer
                .linked
                .model
                .as_ref()
                .map(|(model, _)| (model.name.to_string(), digest())),
            helpers: scorer
                .linked
                .helpers()
                .any(|it| it.asks_a_model())
                .then(|| sha256(json!(delegates(&scorer.linked)).to_string().as_bytes())),
            models: models(&scorer.linked),
            objective: objective.map(Into::into),
        }
    }
}

fn models(linked: &Linked) -> Vec<Metadata> {
    let own = linked.model.iter().map(|(model, _)| model.plugin.identity.config.clone());
    own.chain(linked.helpers().flat_map(|helper| models(helper))).collect()
}

/// A plugin's name, settings and parts, without the digests that every build changes.
fn outline(identity: &Identity) -> Value {
    let parts: Vec<_> = identity.delegates.values().map(|part| outline(part)).collect();
    json!([identity.name, identity.config, identity.files, parts])
}

/// What a scorer looked for.
#[derive(Serialize)]
pub struct Sought {
    pub plugin: String,
    pub config: Metadata,
    pub scorer_target: Option<String>,
    pub objective: Option<String>,
}

impl std::fmt::Display for Sought {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let given = [("scorer_target", &self.scorer_target), ("objective", &self.objective)];
        let given =
            given.into_iter().filter_map(|(key, value)| Some((key.into(), value.clone()?.into())));
        let settings: Vec<_> = (self.config.clone().into_iter().chain(given))
            .map(|(key, value)| format!("{key} = {}", excerpt(&value.to_string(), 300)))
            .collect();
        match &settings[..] {
            [] => write!(f, "{} with its default settings", self.plugin),
            _ => write!(f, "{} with {}", self.plugin, settings.join(", ")),
        }
    }
}

impl Settings {
    pub(super) fn note_scorers(&mut self, scorers: &[Scorer], objective: Option<&str>) {
        for scorer in scorers {
            self.scores.insert(scorer.name.clone(), scorer.linked.plugin.identity.id.clone());
            let briefing = Some(Briefing::of(scorer, objective));
            let briefing = briefing.filter(|briefing| *briefing != Briefing::default());
            self.briefings.extend(briefing.map(|briefing| (scorer.name.clone(), briefing)));
        }
    }

    /// Whether the scorer's name holds the verdicts of one that could judge otherwise.
    fn is_taken(&self, scorer: &Scorer, objective: Option<&str>) -> bool {
        let briefing = self.briefings.get(&scorer.name).cloned().unwrap_or_default();
        self.scores.get(&scorer.name).is_some_and(|id| {
            *id != scorer.linked.plugin.identity.id || briefing != Briefing::of(scorer, objective)
        })
    }

    /// The names of the scorers that the run started with, and not those that `score` added.
    pub(crate) fn own_scores(&self) -> Vec<String> {
        let mut seen = HashMap::<_, u32>::new();
        let names = self.recipe.scorers.iter().zip(1..).filter_map(|(spec, number)| {
            let mut name = Spec::parse(spec).ok()?.name;
            if component_path(&name).is_some() {
                name.clone_from(&self.plugins.get(&format!("scorer {number}"))?.name);
            }
            Some(match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => name,
                count => format!("{name}#{count}"),
            })
        });
        names.collect()
    }

    /// All that the scorer of that name is asked, and of whom, whatever its code.
    pub(crate) fn question(&self, name: &str, record: &Record) -> Result<Option<Value>> {
        let identity = self.scores.get(name).map(|id| record.stored_identity(id)).transpose()?;
        let Briefing { models, objective, .. } =
            self.briefings.get(name).cloned().unwrap_or_default();
        Ok(identity.flatten().map(|identity| json!([outline(&identity), models, objective])))
    }

    /// None until the scorer of that name has been given a reply.
    pub fn sought(&self, name: &str, record: &Record) -> Result<Option<Sought>> {
        let identity = self.scores.get(name).map(|id| record.stored_identity(id)).transpose()?;
        let Briefing { model, objective, .. } =
            self.briefings.get(name).cloned().unwrap_or_default();
        Ok(identity.flatten().map(|identity| Sought {
            plugin: identity.name.clone(),
            config: identity.config.clone(),
            scorer_target: model.map(|(name, _)| name),
            objective,
        }))
    }
}

impl Host {
    /// Judges all of a run's replies with the scorers that `specs` name. The same scorer replaces the
    /// verdicts that it gives anew, and another of the same name stands beside them.
    pub async fn rescore(
        &self,
        record: &Record,
        run: &mut StoredRun,
        specs: &[String],
        objective: Option<String>,
    ) -> Result<Judged, Error> {
        let Environment { concurrency, stop, notify, .. } = self.environment.clone();
        let unnamed = self.scorers(specs).await?;
        turn::check_models(unnamed.iter().map(|scorer| &scorer.linked))
            .map_err(anyhow::Error::from)?;
        let (scorers, objective) = Settings::amend(record, run, |settings| {
            // A run's own objective is that of all its attempts.
            let objective = objective.clone().filter(|_| settings.objective.is_none());
            let scorers = number_scorers(unnamed.clone(), |scorer| {
                settings.is_taken(scorer, objective.as_deref())
            });
            settings.note_scorers(&scorers, objective.as_deref());
            (scorers, objective)
        })
        .await?;
        let judging = Judging {
            record: record.clone(),
            run: run.clone(),
            replies: Replies::All,
            budget: None,
            scorers,
            objective,
            concurrency,
            stop,
            notify,
        };
        Ok(judging.run().await?)
    }
}
