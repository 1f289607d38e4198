//! Loads converters, normalizers and scorers, with their models and delegates.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::BoxFuture;
use serde_json::Value;
use witwire_core::config::PluginConfig;
use witwire_core::spec::{Spec, component_path};
use witwire_core::{Error, Kind, lock};
use witwire_sandbox::{ModelUse, Plugin};

use super::{Host, Place, title};
use crate::turn::invocation::Linked;
use crate::turn::{Chain, Converter, Normalizer, Scorer, Target};

const MOST_IN_A_LIST: usize = 32;

impl Host {
    /// A chain for the request path.
    pub async fn chain(&self, specs: &[String]) -> Result<Chain, Error> {
        let markers = self.config.span_markers.clone().unwrap_or(("⟪".into(), "⟫".into()));
        Ok(Chain { markers: Some(markers), ..self.response_chain(specs).await? })
    }

    pub async fn response_chain(&self, specs: &[String]) -> Result<Chain, Error> {
        let mut links = Vec::new();
        for spec in specs {
            links.push(self.converter(spec).await?);
        }
        Ok(Chain { links, ..Chain::default() })
    }

    pub async fn normalizer(&self, spec: &str) -> Result<Normalizer, Error> {
        Ok(self.normalizer_at(Spec::parse(spec)?, self.typed()).await?)
    }

    /// Their names are not yet numbered.
    pub async fn scorers(&self, specs: &[String]) -> Result<Vec<Scorer>, Error> {
        let mut scorers = Vec::new();
        for spec in specs {
            scorers.push(self.scorer(spec).await?);
        }
        Ok(scorers)
    }

    pub async fn scorer(&self, spec: &str) -> Result<Scorer, Error> {
        Ok(self.scorer_at(Spec::parse(spec)?, self.typed()).await?)
    }

    pub async fn converter(&self, spec: &str) -> Result<Arc<Converter>, Error> {
        Ok(self.converter_at(Spec::parse(spec)?, self.typed()).await?)
    }

    fn scorer_at<'a>(&'a self, spec: Spec, place: Place<'a>) -> BoxFuture<'a, Result<Scorer>> {
        Box::pin(async move {
            let load = async {
                let (mut linked, entry) = self.link(Kind::Scorer, &spec, place).await?;
                let profile = linked.plugin.configure_scorer().await?;
                let model = self.model(profile.model, "scorer_target", entry.scorer_target, place);
                linked.model = model.await?;
                let own_name = &linked.plugin.identity.name;
                let decoders =
                    (1..).map_while(|number| linked.converters.get(&decoder_key(number)).cloned());
                anyhow::Ok(Scorer {
                    name: component_path(&spec.name).map_or(&spec.name, |_| own_name).clone(),
                    decoders: decoders.collect(),
                    linked: Arc::new(linked),
                    inputs: profile.inputs,
                    blocked_is_hit: profile.blocked_is_hit,
                    is_reply_only: profile.is_reply_only,
                    columns: profile.columns,
                })
            };
            load.await.with_context(|| self.title(Kind::Scorer, &spec))
        })
    }

    /// What a scorer's `decode` names: encodings that the bundled `decode` reads, or converters.
    pub(super) fn decoders(&self, entries: &[String]) -> Result<Vec<Spec>> {
        let spec = |entry: &str| {
            let is_converter = self.config.converters.contains_key(entry)
                || entry.contains(':')
                || component_path(entry).is_some();
            Spec::parse(&if is_converter {
                entry.to_owned()
            } else {
                format!("decode:encoding={entry}")
            })
        };
        within_limit(
            "decode",
            entries.iter().flat_map(|entry| names(entry)).map(spec).collect::<Result<_>>()?,
        )
    }

    fn converter_at<'a>(
        &'a self,
        spec: Spec,
        place: Place<'a>,
    ) -> BoxFuture<'a, Result<Arc<Converter>>> {
        Box::pin(async move {
            let load = async {
                let (mut linked, entry) = self.link(Kind::Converter, &spec, place).await?;
                let profile = linked.plugin.configure_converter().await?;
                let (declared, target) = (profile.model, entry.converter_target);
                linked.model = self.model(declared, "converter_target", target, place).await?;
                anyhow::Ok(Arc::new(Converter {
                    linked: Arc::new(linked),
                    inputs: profile.inputs,
                    outputs: profile.outputs,
                    keeps_markers: profile.keeps_markers,
                    indexes: entry.indexes_to_apply,
                    data_types: entry.prompt_data_types_to_apply,
                }))
            };
            load.await.with_context(|| self.title(Kind::Converter, &spec))
        })
    }

    pub(super) fn normalizer_at<'a>(
        &'a self,
        spec: Spec,
        place: Place<'a>,
    ) -> BoxFuture<'a, Result<Normalizer>> {
        Box::pin(async move {
            let load = async {
                let (linked, _) = self.link(Kind::Normalizer, &spec, place).await?;
                linked.plugin.configure_normalizer().await?;
                anyhow::Ok(Normalizer(Arc::new(linked)))
            };
            load.await.with_context(|| self.title(Kind::Normalizer, &spec))
        })
    }

    fn title(&self, kind: Kind, spec: &Spec) -> String {
        let entry = self.config.named(kind).get(&spec.name);
        title(kind, &spec.name, entry.map_or(&spec.name, |entry| &entry.plugin))
    }

    /// Loads a plugin and its delegates, and gives the host's own keys for it.
    async fn link(
        &self,
        kind: Kind,
        spec: &Spec,
        place: Place<'_>,
    ) -> Result<(Linked, PluginConfig)> {
        let configured = self.config.named(kind).get(&spec.name);
        if let Some(entry) = configured {
            lock(&self.used).name(kind, &spec.name, entry.clone());
        }
        let mut entry = configured.cloned().unwrap_or_else(|| PluginConfig {
            plugin: spec.name.clone(),
            ..PluginConfig::default()
        });
        let mut draft = self.draft(kind, &entry, configured.is_some(), spec, place).await?;
        draft.take("converter_target", &mut entry.converter_target)?;
        draft.take("scorer_target", &mut entry.scorer_target)?;
        draft.take("indexes_to_apply", &mut entry.indexes_to_apply)?;
        draft.take("prompt_data_types_to_apply", &mut entry.prompt_data_types_to_apply)?;
        let is_ours = draft.schema().properties().all(|(own, _)| own != "decode");
        if let Some(flag @ Value::Bool(true)) = draft.settings.get_mut("decode").filter(|_| is_ours)
        {
            *flag = "any".into();
        }
        draft.take("decode", &mut entry.decode)?;
        entry.check(kind)?;
        let files = self.files(&draft).await?;

        let (mut converters, mut normalizers, mut delegates) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let mut scorers = Vec::new();
        for (key, value) in draft.settings.iter().filter(|(_, value)| !value.is_null()) {
            let place = Place { folder: draft.folder(key), depth: place.depth + 1 };
            let delegate = match draft.schema().format(key) {
                Some("converter") => {
                    let converter = self.converter_at(slot(key, value)?, place).await?;
                    if let Some(wanted) = draft.schema().keyword(key, "x-data-type") {
                        converter.check_keeps(wanted).with_context(|| format!("`{key}`"))?;
                    }
                    &converters.entry(key.clone()).or_insert(converter).linked
                }
                Some("normalizer") => {
                    let normalizer = self.normalizer_at(slot(key, value)?, place).await?;
                    &normalizers.entry(key.clone()).or_insert(normalizer).0
                }
                Some("scorer" | "scorers") if kind == Kind::Scorer => {
                    for (spec, number) in slots(key, value)?.into_iter().zip(1..) {
                        let part = self.scorer_at(spec, place).await?;
                        delegates
                            .insert(format!("{key} {number}"), part.linked.plugin.identity.clone());
                        scorers.push(part);
                    }
                    continue;
                }
                _ => continue,
            };
            delegates.insert(key.clone(), delegate.plugin.identity.clone());
        }
        for (spec, number) in self.decoders(&entry.decode)?.into_iter().zip(1..) {
            let decoder = self
                .converter_at(spec, Place { depth: place.depth + 1, ..place })
                .await
                .context("`decode`")?;
            decoder.check_keeps(&"text".into()).context("`decode`")?;
            delegates.insert(decoder_key(number), decoder.linked.plugin.identity.clone());
            converters.insert(decoder_key(number), decoder);
        }
        // It decides the verdicts, so the identity shows it.
        let given = draft.settings.clone();
        draft.settings.extend(
            (!entry.decode.is_empty()).then(|| ("decode".into(), entry.decode.clone().into())),
        );
        let identity = draft.identity(&files, delegates);
        let plugin = Plugin::new(draft.component, identity, &files, entry.limits.clone())
            .await?
            .given(&given)?;
        Ok((Linked { plugin, model: None, converters, normalizers, scorers }, entry))
    }

    /// The `target` that the config's `key` names, for a plugin that has `declared` a use of it.
    async fn model(
        &self,
        declared: Option<ModelUse>,
        key: &str,
        target: Option<String>,
        place: Place<'_>,
    ) -> Result<Option<(Arc<Target>, ModelUse)>> {
        match (declared, target) {
            (None, None) => Ok(None),
            (None, Some(_)) => bail!("it asks no model, so `{key}` would do nothing; remove it"),
            (Some(_), None) => {
                bail!("it asks a model; set `{key}` to the name of a target in the config")
            }
            (Some(declared), Some(target)) => {
                let target = self.target_at(&target, Place { depth: place.depth + 1, ..place });
                Ok(Some((target.await.with_context(|| format!("`{key}`"))?, declared)))
            }
        }
    }
}

fn decoder_key(number: usize) -> String {
    format!("decode {number}")
}

/// Those of a list that is written with commas. A SPEC with settings may hold commas of its own.
fn names(text: &str) -> Vec<&str> {
    if text.contains(':') { vec![text] } else { text.split(',').map(str::trim).collect() }
}

fn within_limit(key: &str, specs: Vec<Spec>) -> Result<Vec<Spec>> {
    ensure!(specs.len() <= MOST_IN_A_LIST, "`{key}` names more than the limit of {MOST_IN_A_LIST}");
    Ok(specs)
}

/// A list of what `slot` takes, or one of them, or names with commas between them.
pub(super) fn slots(key: &str, value: &Value) -> Result<Vec<Spec>> {
    let specs: Result<_> = match value {
        Value::Array(each) => each.iter().map(|value| slot(key, value)).collect(),
        Value::String(text) => names(text).into_iter().map(Spec::parse).collect(),
        table => slot(key, table).map(|spec| vec![spec]),
    };
    within_limit(key, specs?)
}

/// A SPEC, or a table of `plugin`, `config` and the host's keys.
pub(super) fn slot(key: &str, value: &Value) -> Result<Spec> {
    if let Some(spec) = value.as_str() {
        return Spec::parse(spec);
    }
    let mut table = value.as_object().cloned().unwrap_or_default();
    let plugin = table.shift_remove("plugin");
    let config = table.shift_remove("config").unwrap_or_else(|| Value::Object(Default::default()));
    let (Some(Value::String(name)), Value::Object(mut json)) = (plugin, config) else {
        bail!("`{key}` is a SPEC, or a table with `plugin` and an optional `config` table");
    };
    if let Some(unknown) = table.keys().find(|key| !PluginConfig::HOST_KEYS.contains(&key.as_str()))
    {
        bail!("`{key}` has the key `{unknown}`; the plugin's own settings go in `config`");
    }
    json.extend(table);
    Ok(Spec { name, json, pairs: Vec::new() })
}
