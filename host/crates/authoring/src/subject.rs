//! A plugin that is looked at and not used, as by `plugin info` and `plugin check`. It loads without
//! the endpoint, key, model or settings that a real use needs.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use witwire_host::config::{Config, PluginConfig, TargetConfig};
use witwire_host::plugins::{Component, Converter, Descriptor, Normalizer, Schema, Scorer, Target};
use witwire_host::spec::component_path;
use witwire_host::{Host, Kind, Metadata, Secrets};

/// Takes the place of a plugin's model. It is never called.
const UNASKED_MODEL: &str = "echo";

pub struct Subject {
    /// Its name in the config, or else the plugin's.
    pub name: String,
    pub component: Arc<Component>,
    pub descriptor: Descriptor,
    /// The user's entry, or for another kind than a target the keys that every plugin has.
    pub entry: TargetConfig,
    /// Settings that it needs and the user did not give.
    pub made_up: Metadata,
    /// The SPEC's settings.
    typed: Metadata,
}

pub enum Helper {
    Converter(Arc<Converter>),
    Normalizer(Normalizer),
    Scorer(Scorer),
}

impl Subject {
    /// One for a name, and one for each plugin of a file.
    pub async fn all(host: &Host, text: &str) -> Result<Vec<Self>> {
        let config = &host.config;
        let spec = config.spec(text)?;
        let configured = entry_named(config, &spec.name);
        let (kind, entry, folder) = match &configured {
            Some((kind, entry)) => (Some(*kind), entry.clone(), &config.folder),
            None => {
                let entry = TargetConfig { plugin: spec.name.clone(), ..TargetConfig::default() };
                (None, entry, &host.environment.folder)
            }
        };
        let listings = host.find(&entry.plugin, kind, folder).await?;
        let is_named_by_user = configured.is_some() && listings.len() == 1;
        let mut subjects = Vec::new();
        for listing in listings {
            let descriptor = listing.descriptor(entry.sha256.as_deref()).await?;
            let (schema, mut entry) = (Schema(&descriptor.config_schema), entry.clone());
            if let Some((path, _)) = component_path(&entry.plugin) {
                let path = std::path::absolute(folder.join(path))?;
                entry.plugin = format!("{}#{}", path.display(), listing.name);
            }
            let mut typed = spec.settings(|key, text| schema.takes_text(key, text));
            let mut for_host = |key: &str| {
                if schema.properties().any(|(own, _)| own == key) {
                    return None;
                }
                let value = typed.shift_remove(key).or(entry.config.shift_remove(key))?;
                value.as_str().map(str::to_owned)
            };
            let [endpoint, api_key_env, ..] =
                ["endpoint", "api_key_env", "converter_target", "scorer_target"].map(&mut for_host);
            entry.endpoint = endpoint.or(entry.endpoint);
            entry.api_key_env = api_key_env.or(entry.api_key_env);
            let given = entry.config.clone().into_iter().chain(typed.clone()).collect();
            subjects.push(Self {
                name: if is_named_by_user { spec.name.clone() } else { listing.name },
                component: listing.component,
                made_up: made_up(schema, &given),
                descriptor,
                entry,
                typed,
            });
        }
        Ok(subjects)
    }

    /// Loads it with no secret and no normalizer, so that it can reach `endpoint` and nothing else.
    pub async fn confined_target(
        &self,
        host: &Host,
        endpoint: Option<String>,
        adjust: impl FnOnce(&mut TargetConfig),
    ) -> Result<Arc<Target>> {
        let own = self.entry.clone();
        let mut entry = TargetConfig {
            plugin: own.plugin,
            sha256: own.sha256,
            config: own.config,
            limits: own.limits,
            secrets_env: own.secrets_env,
            underlying_model: own.underlying_model,
            capabilities: own.capabilities,
            wire: own.wire,
            endpoint,
            retries: 0,
            ..TargetConfig::default()
        };
        adjust(&mut entry);
        self.target(host, entry, Secrets::Placeholders).await
    }

    pub async fn target(
        &self,
        host: &Host,
        mut entry: TargetConfig,
        secrets: Secrets,
    ) -> Result<Arc<Target>> {
        let mut config = host.config.clone();
        entry.config.extend(self.made_up.clone());
        config.targets.insert(self.name.clone(), entry);
        let host = host.beside(config, secrets).await;
        host.target(&self.spec()).await.map_err(|error| self.explain(error.into()))
    }

    /// Loads a converter, normalizer or scorer. Its model may only be pretended.
    pub async fn helper(&self, host: &Host) -> Result<Helper> {
        // Only the plugin knows whether it asks a model, and the loader wants to be told.
        match self.helper_with(host, None).await {
            Err(_) if self.component.kind != Kind::Normalizer => {
                self.helper_with(host, Some(UNASKED_MODEL.into())).await
            }
            loaded => loaded,
        }
        .map_err(|error| self.explain(error))
    }

    async fn helper_with(&self, host: &Host, model: Option<String>) -> Result<Helper> {
        let (kind, mut config, specs) = (self.component.kind, host.config.clone(), [self.spec()]);
        let mut entry = PluginConfig {
            converter_target: model.clone().filter(|_| kind == Kind::Converter),
            scorer_target: model.filter(|_| kind == Kind::Scorer),
            ..self.entry.plugin_config()
        };
        entry.config.extend(self.made_up.clone());
        config.name(kind, &self.name, entry);
        config.targets.remove(UNASKED_MODEL);
        let host = host.beside(config, Secrets::Placeholders).await;
        match kind {
            Kind::Converter => host.chain(&specs).await?.links.pop().map(Helper::Converter),
            Kind::Normalizer => Some(Helper::Normalizer(host.normalizer(&specs[0]).await?)),
            Kind::Scorer => host.scorers(&specs).await?.pop().map(Helper::Scorer),
            Kind::Target => None,
        }
        .context("it is not a converter, a normalizer or a scorer")
    }

    pub fn setting(&self, key: &str) -> Option<&Value> {
        self.typed.get(key).or(self.entry.config.get(key)).or(self.made_up.get(key))
    }

    /// Typed settings stay in a SPEC, because their paths do not start at the config's folder.
    fn spec(&self) -> String {
        match self.typed.is_empty() {
            true => self.name.clone(),
            false => format!("{}:{}", self.name, json!(self.typed)),
        }
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self.made_up.is_empty() {
            true => error,
            false => error.context(format!(
                "the made-up settings {} do not suit it; give real ones as SPEC:key=value",
                json!(self.made_up)
            )),
        }
    }
}

fn entry_named(config: &Config, name: &str) -> Option<(Kind, TargetConfig)> {
    let target = config.targets.get(name).map(|entry| (Kind::Target, entry.clone()));
    target.or_else(|| {
        [Kind::Converter, Kind::Normalizer, Kind::Scorer].into_iter().find_map(|kind| {
            let PluginConfig { plugin, sha256, config, limits, .. } =
                config.named(kind).get(name)?.clone();
            Some((kind, TargetConfig { plugin, sha256, config, limits, ..TargetConfig::default() }))
        })
    })
}

/// The schema's own example if no setting is given, and otherwise a value for each required one.
fn made_up(schema: Schema, given: &Metadata) -> Metadata {
    let example = schema.0["examples"][0].as_object().filter(|_| given.is_empty());
    let values = schema.properties().filter_map(|(key, _)| {
        let is_missing = schema.is_required(key) && !given.contains_key(key);
        let value = match schema.format(key) {
            Some("converter") => is_missing.then(|| json!("base64")),
            Some("scorer" | "scorers") => is_missing.then(|| json!("refusal")),
            Some("normalizer") => is_missing.then(|| json!("conversation-context")),
            // The host acts on these, and only the user may name a file or a host for it.
            Some("file" | "files" | "hub-files" | "http-request" | "http-headers" | "http-url") => {
                None
            }
            _ => example
                .and_then(|it| it.get(key).cloned())
                .or_else(|| plausible(schema, key).filter(|_| is_missing)),
        };
        Some((key.to_owned(), value?))
    });
    values.collect()
}

fn plausible(schema: Schema, key: &str) -> Option<Value> {
    let listed = |keyword| schema.keyword(key, keyword)?.get(0);
    if let Some(value) = listed("examples").or(listed("enum")).or(schema.keyword(key, "const")) {
        return Some(value.clone());
    }
    Some(match schema.types(key).first()?.as_str() {
        "string" => json!("example"),
        "array" => json!(["example"]),
        "boolean" => json!(true),
        "integer" | "number" => {
            let minimum = schema.keyword(key, "minimum").filter(|least| least.as_f64() > Some(1.0));
            minimum.cloned().unwrap_or(json!(1))
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugins_examples_cannot_name_a_file_a_host_or_another_plugin() {
        let schema = json!({
            "properties": {
                "notes": {"type": "string", "format": "file", "examples": ["notes.txt"]},
                "request": {"type": "string", "format": "http-request"},
                "inner": {"type": "string", "format": "converter"},
                "count": {"type": "integer", "minimum": 3},
                "model": {"type": "string"},
            },
            "required": ["notes", "inner", "count"],
            "examples": [{
                "endpoint": "https://other.example", "request": "GET https://other.example/",
                "notes": "notes.txt", "inner": "other.wasm", "model": "small",
            }],
        });
        let made = |given: Value| json!(made_up(Schema(&schema), given.as_object().unwrap()));
        assert_eq!(made(json!({})), json!({"inner": "base64", "count": 3, "model": "small"}));
        assert_eq!(made(json!({"count": 5})), json!({"inner": "base64"}));
    }
}
