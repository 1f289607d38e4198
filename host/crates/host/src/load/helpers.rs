//! Loads converters, normalizers and scorers, with their models and delegates.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::future::BoxFuture;
use serde_json::Value;
use witwire_core::config::PluginConfig;
use witwire_core::spec::{Spec, component_path};
use witwire_core::{Error, Kind, lock};
use witwire_sandbox::{ModelUse, Plugin};

use super::{Host, Place, title};
use crate::turn::invocation::Linked;
use crate::turn::{Chain, Converter, Normalizer, Scorer, Target};

impl Host {
    /// A chain for the request path.
    pub async fn chain(&self, specs: &[String]) -> Result<Chain, Error> {
        let markers = self.config.span_markers.clone().unwrap_or(("⟪".into(), "⟫".into()));
        Ok(Chain { markers: Some(markers), ..self.response_chain(specs).await? })
    }

    pub async fn response_chain(&self, specs: &[String]) -> Result<Chain, Error> {
        let mut links = Vec::new();
        for spec in specs {
            links.push(self.converter_at(Spec::parse(spec)?, self.typed()).await?);
        }
        Ok(Chain { links, markers: None })
    }

    pub async fn normalizer(&self, spec: &str) -> Result<Normalizer, Error> {
        Ok(self.normalizer_at(Spec::parse(spec)?, self.typed()).await?)
    }

    /// Their names are not yet numbered.
    pub async fn scorers(&self, specs: &[String]) -> Result<Vec<Scorer>, Error> {
        let mut scorers = Vec::new();
        for spec in specs {
            let spec = Spec::parse(spec)?;
            let load = async {
                let place = self.typed();
                let (mut linked, entry) = self.link(Kind::Scorer, &spec, place).await?;
                let profile = linked.plugin.configure_scorer().await?;
                let model = self.model(profile.model, "scorer_target", entry.scorer_target, place);
                linked.model = model.await?;
                let own_name = &linked.plugin.identity.name;
                let name = component_path(&spec.name).map_or(&spec.name, |_| own_name).clone();
                anyhow::Ok(Scorer {
                    name,
                    linked: Arc::new(linked),
                    inputs: profile.inputs,
                    blocked_is_hit: profile.blocked_is_hit,
                })
            };
            scorers.push(load.await.with_context(|| self.title(Kind::Scorer, &spec))?);
        }
        Ok(scorers)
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
        entry.check(kind)?;
        let files = self.files(&draft).await?;

        let (mut converters, mut normalizers, mut delegates) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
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
                _ => continue,
            };
            delegates.insert(key.clone(), delegate.plugin.identity.clone());
        }
        let identity = draft.identity(&files, delegates);
        let plugin = Plugin::new(draft.component, identity, &files, entry.limits.clone()).await?;
        Ok((Linked { plugin, model: None, converters, normalizers }, entry))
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
