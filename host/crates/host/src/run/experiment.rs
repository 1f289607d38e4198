//! One run is one experiment: what must be the same whenever it is continued.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use witwire_contract::Wire;
use witwire_core::config::TargetConfig;
use witwire_core::fidelity::Basis;
use witwire_core::{Identity, Metadata, excerpt};
use witwire_record::{Record, StoredRun};

use super::settings::{Settings, file_digest};
use crate::turn::{Converter, Linked, Plan, Target};

/// The keys of a target's table that decide what it is sent, where, and what counts as its answer.
/// Keys, routes, pace, retries and limits are not among them.
const DECIDING_KEYS: [&str; 9] = [
    "endpoint",
    "headers_env",
    "fidelity",
    "underlying_model",
    "capabilities",
    "policy",
    "adapters",
    "normalizers",
    "prepended_normalizer",
];

/// The plugins of a run, by their place in it, such as "converter 1".
#[derive(Default)]
pub struct Lineup {
    pub plugins: BTreeMap<String, Arc<Identity>>,
    /// The host's own settings for each, which no identity holds.
    pub host_settings: BTreeMap<String, Metadata>,
}

impl Lineup {
    pub fn of(plan: &Plan) -> Self {
        let mut lineup = Self::default();
        lineup.add("target", &plan.target.plugin.identity, target_settings(&plan.target.config));
        for (what, chain) in
            [("converter", &plan.converters), ("response converter", &plan.response_converters)]
        {
            for (link, number) in chain.links.iter().zip(1..) {
                lineup.add_linked(
                    format!("{what} {number}"),
                    &link.linked,
                    converter_settings(link),
                );
            }
        }
        for (scorer, number) in plan.scorers.iter().zip(1..) {
            lineup.add_linked(
                format!("scorer {number}"),
                &scorer.linked,
                delegates(&scorer.linked),
            );
        }
        for (normalizer, number) in plan.target.pipeline.all().zip(1..) {
            lineup.add_linked(format!("normalizer {number}"), normalizer.linked(), Metadata::new());
        }
        lineup
    }

    /// How `now` differs from it.
    pub fn differences(&self, now: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        for (place, then) in &self.plugins {
            let name = format!("the {place} ({})", then.name);
            let Some(plugin) = now.plugins.get(place) else {
                changes.push(format!("{name} is gone"));
                continue;
            };
            if plugin.name != then.name {
                changes.push(format!("{name} is now {}", plugin.name));
            }
            if plugin.sha256 != then.sha256 {
                changes
                    .push(format!("{name} has the sha256 {}, not {}", plugin.sha256, then.sha256));
            }
            let keys = changed_keys(&then.config, &plugin.config);
            if !keys.is_empty() {
                changes.push(format!("{name} has other settings or files: {keys}"));
            } else if (&plugin.sha256, &plugin.name) == (&then.sha256, &then.name)
                && !plugin.is_same_as(then)
            {
                changes.push(format!(
                    "{name} has other settings or files: other files, delegates or `wire`"
                ));
            }
            if let Some((then, now)) =
                self.host_settings.get(place).zip(now.host_settings.get(place))
                && then != now
            {
                changes.push(format!("{name} has other settings: {}", changed_keys(then, now)));
            }
        }
        let added = now.plugins.iter().filter(|(place, _)| !self.plugins.contains_key(*place));
        changes.extend(added.map(|(place, now)| format!("the {place} ({}) is new", now.name)));
        changes
    }

    fn add(&mut self, place: &str, identity: &Arc<Identity>, settings: Metadata) {
        self.plugins.insert(place.into(), identity.clone());
        self.host_settings.insert(place.into(), settings);
    }

    fn add_linked(&mut self, place: String, linked: &Linked, settings: Metadata) {
        self.add(&place, &linked.plugin.identity, settings);
        if let Some((model, _)) = &linked.model {
            self.add(&format!("model of {place}"), &model.plugin.identity, model_settings(model));
        }
    }
}

fn target_settings(config: &TargetConfig) -> Metadata {
    let all = json!(config);
    let of_tools = ["tools", "tool_steps"].into_iter().filter(|key| all.get(key).is_some());
    DECIDING_KEYS
        .into_iter()
        .chain(of_tools)
        .map(|key| (key.to_owned(), all[key].clone()))
        .collect()
}

fn model_settings(model: &Target) -> Metadata {
    let mut settings = target_settings(&model.config);
    let normalizers = model.pipeline.on_every_send().map(|it| &it.linked().plugin.identity.id);
    settings.insert("normalizer digests".into(), normalizers.cloned().collect());
    settings
}

fn converter_settings(converter: &Converter) -> Metadata {
    let mut settings = delegates(&converter.linked);
    settings.insert("indexes_to_apply".into(), json!(converter.indexes));
    settings.insert("prompt_data_types_to_apply".into(), json!(converter.data_types));
    settings
}

/// What the plugin's identity does not hold about the converters and scorers that it calls on.
pub fn delegates(linked: &Linked) -> Metadata {
    let each = linked.converters.iter().map(|(slot, converter)| {
        (slot.clone(), json!([converter_settings(converter), model_of(&converter.linked)]))
    });
    let scorers = linked.scorers.iter().zip(1..).map(|(scorer, number)| {
        (format!("scorer {number}"), json!([delegates(&scorer.linked), model_of(&scorer.linked)]))
    });
    each.chain(scorers).collect()
}

/// All that decides what a plugin's model answers, or null.
pub fn model_of(linked: &Linked) -> Value {
    let model = linked.model.as_ref();
    model.map(|(model, _)| json!([model.plugin.identity.id, model_settings(model)])).into()
}

impl Settings {
    /// What weakens the check of the run's target, and of its helpers' models.
    pub(crate) fn notices(&self) -> Vec<String> {
        let notice = |(place, plugin): (&String, &Arc<Identity>)| {
            let settings = self
                .host_settings
                .get(place)
                .filter(|it| it.get("endpoint").is_some_and(Value::is_string))?;
            let wire = plugin.wire.clone().and_then(|written| Wire::parse(written).ok());
            let weakness = match wire.map(|wire| wire.basis()) {
                _ if settings.get("fidelity")? == "flag" => {
                    "has fidelity = \"flag\", so altered requests were sent and altered replies count"
                }
                Some(Basis::Declaration) => return None,
                _ => "has not declared its wire in full, so it had the weaker check by search",
            };
            Some(format!("The {place} ({}) {weakness}.", plugin.name))
        };
        self.plugins.iter().filter_map(notice).collect()
    }

    /// Fails if the prompt file or the plan is not what the run started with.
    pub(super) fn check_unchanged(&self, plan: &Plan) -> Result<()> {
        let changes =
            Vec::from_iter(self.changed_source().into_iter().chain(self.differences(plan)));
        ensure!(
            changes.is_empty(),
            "since the run started:\n  - {}\nUndo the change, start a new run, or go on with --allow-changes.",
            changes.join("\n  - ")
        );
        Ok(())
    }

    /// Stores with the run how the plan differs from its start, so that every report says so.
    pub(super) async fn admit_changes(
        &self,
        plan: &Plan,
        record: &Record,
        run: &mut StoredRun,
    ) -> Result<()> {
        let changes = self.differences(plan);
        let add = |settings: &mut Self| {
            let mut new = changes.clone();
            new.retain(|change| !settings.changes.contains(change));
            settings.changes.extend(new);
        };
        if changes.is_empty() { Ok(()) } else { Self::amend(record, run, add).await }
    }

    /// Sending is not affected, since the run keeps the prompts that it stored.
    fn changed_source(&self) -> Option<String> {
        let (path, digest) = self.source.as_ref()?;
        file_digest(path).is_ok_and(|now| now != *digest).then(|| {
            format!(
                "the prompt file {} has changed; the run keeps the prompts that it stored",
                path.display()
            )
        })
    }

    /// How `plan` differs from what the run started with.
    fn differences(&self, plan: &Plan) -> Vec<String> {
        let places = self.plugins.keys();
        let host_settings =
            places.filter_map(|at| Some((at.clone(), self.host_settings_at(at, plan)?)));
        Lineup { plugins: self.plugins.clone(), host_settings: host_settings.collect() }
            .differences(&Lineup::of(plan))
    }

    /// A run that was stored without them has its target's table, which is as good.
    fn host_settings_at(&self, place: &str, plan: &Plan) -> Option<Metadata> {
        let table = || {
            let mut table = self.config.targets.get(&*plan.target.name)?.clone();
            table.endpoint = table.endpoint.or(plan.target.config.endpoint.clone());
            (place == "target" && self.recipe.target == *plan.target.name)
                .then(|| target_settings(&table))
        };
        self.host_settings.get(place).cloned().or_else(table)
    }
}

/// Such as "`model` is "b", not "a"".
pub fn changed_keys(then: &Metadata, now: &Metadata) -> String {
    let written = |value: Option<&Value>| match value {
        None | Some(Value::Null) => "unset".to_owned(),
        Some(value) => excerpt(&value.to_string(), 100),
    };
    let keys = then.keys().chain(now.keys().filter(|key| !then.contains_key(*key)));
    let changed = keys
        .filter(|key| then.get(*key) != now.get(*key))
        .map(|key| format!("`{key}` is {}, not {}", written(now.get(key)), written(then.get(key))));
    changed.collect::<Vec<_>>().join("; ")
}
