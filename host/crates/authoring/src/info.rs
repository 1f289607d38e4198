//! What a user should know of a component before trusting it. Its code runs only to describe itself.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use witwire_host::capabilities::{Capabilities, Modality};
use witwire_host::config::Limits;
use witwire_host::plugins::{ModelUse, Schema, Target};
use witwire_host::{Host, Kind, Metadata, Secrets};

use super::subject::{Helper, Subject};

/// A target that needs an endpoint has to be given one to load. Nothing is sent to it.
const NOWHERE: &str = "http://endpoint.invalid";

#[derive(Serialize)]
pub struct Info {
    pub sha256: String,
    /// None for a bundled one.
    pub path: Option<String>,
    pub size: usize,
    pub kind: Kind,
    pub imports: Vec<String>,
    /// Whether it imports a way to reach a service.
    #[serde(skip)]
    pub connects: bool,
    pub limits: Limits,
    pub plugins: Vec<Described>,
}

#[derive(Default, Serialize)]
pub struct Described {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub settings: Vec<Setting>,
    pub config_schema: Value,
    /// What it declares may depend on these.
    pub made_up_settings: Metadata,
    pub capabilities: Option<Capabilities>,
    /// A target's declaration, if it has one, and what it may do in either case.
    pub wire: Option<Value>,
    pub wire_in_words: Vec<String>,
    /// What a user agrees to by running it.
    #[serde(skip)]
    pub permissions: Vec<String>,
    pub inputs: Option<Modality>,
    pub outputs: Option<Modality>,
    /// All that it can reach or is handed beyond its input, each in a phrase.
    pub grants: Vec<String>,
    /// Why it could not be configured, and so declares nothing.
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Setting {
    pub key: String,
    pub types: Vec<String>,
    pub required: bool,
    pub default: Option<Value>,
    pub description: Option<String>,
}

impl Setting {
    /// Its key, with its types and whether it must be given.
    pub fn heading(&self) -> String {
        let Self { key, types, required, default, .. } = self;
        let need = match default {
            _ if *required => Some("required".to_owned()),
            default => default.as_ref().map(|default| format!("default {default}")),
        };
        let types = (!types.is_empty()).then(|| types.join(" | "));
        let notes: Vec<_> = types.into_iter().chain(need).collect();
        if notes.is_empty() { key.clone() } else { format!("{key} ({})", notes.join("; ")) }
    }
}

pub async fn info(host: &Host, spec: &str) -> Result<Info> {
    let (subjects, mut plugins) = (Subject::all(host, spec).await?, Vec::new());
    for subject in &subjects {
        let descriptor = subject.descriptor.clone();
        let schema = Schema(&descriptor.config_schema);
        let mut plugin = Described {
            name: descriptor.name,
            version: descriptor.version,
            summary: descriptor.summary,
            settings: schema.properties().map(|(key, _)| setting(schema, key)).collect(),
            grants: schema.properties().filter_map(|(key, _)| granted_by(schema, key)).collect(),
            made_up_settings: subject.made_up.clone(),
            config_schema: descriptor.config_schema,
            ..Described::default()
        };
        plugin.error = plugin.configure(host, subject).await.err().map(|it| format!("{it:#}"));
        plugins.push(plugin);
    }
    let Subject { component, entry, .. } = subjects.first().context("it holds no plugin")?;
    Ok(Info {
        sha256: component.sha256.clone(),
        path: component.path.as_ref().map(|path| path.to_string_lossy().into_owned()),
        size: component.bytes().len(),
        kind: component.kind,
        imports: component.imports.clone(),
        connects: component.connects(),
        limits: entry.limits.clone(),
        plugins,
    })
}

fn setting(schema: Schema, key: &str) -> Setting {
    let keyword = |name| schema.keyword(key, name).filter(|value| !value.is_null());
    Setting {
        key: key.to_owned(),
        types: schema.types(key),
        required: schema.is_required(key),
        default: keyword("default").cloned(),
        description: keyword("description").and_then(Value::as_str).map(str::to_owned),
    }
}

fn granted_by(schema: Schema, key: &str) -> Option<String> {
    Some(match schema.format(key)? {
        "file" | "files" => format!("the bytes of what `{key}` names"),
        "hub-files" => format!("the files of the hub model that `{key}` names"),
        kind @ ("converter" | "normalizer") => format!("calls of the {kind} that `{key}` names"),
        "scorer" | "scorers" => format!("the verdicts of what `{key}` names"),
        _ => return None,
    })
}

impl Described {
    async fn configure(&mut self, host: &Host, subject: &Subject) -> Result<()> {
        let (model, key) = match subject.component.kind {
            // It declares nothing, and loading it may download a model's files.
            Kind::Normalizer => return Ok(()),
            Kind::Target => return self.configure_target(host, subject).await,
            _ => match subject.helper(host).await? {
                Helper::Converter(converter) => {
                    self.inputs = Some(converter.inputs.clone());
                    self.outputs = Some(converter.outputs.clone());
                    (converter.linked.model.clone(), "converter_target")
                }
                Helper::Scorer(scorer) => {
                    self.inputs = Some(scorer.inputs);
                    (scorer.linked.model.clone(), "scorer_target")
                }
                Helper::Normalizer(_) => return Ok(()),
            },
        };
        if let Some((_, ModelUse { calls, .. })) = model {
            let most = calls.unwrap_or(u32::MAX).min(subject.entry.limits.requests);
            self.grants.push(format!("up to {most} call(s) for each input to its `{key}`"));
        }
        Ok(())
    }

    async fn configure_target(&mut self, host: &Host, subject: &Subject) -> Result<()> {
        let mut entry = subject.entry.clone();
        entry.normalizers.clear();
        let target = subject.target(host, entry, Secrets::Placeholders).await;
        let reach = |target: &Target| {
            target
                .gate
                .origins()
                .into_iter()
                .map(|origin| format!("requests to {origin}"))
                .collect()
        };
        let (reach, target): (Vec<_>, _) = match target {
            Ok(target) => (reach(&target), target),
            Err(error) if subject.entry.endpoint.is_some() => return Err(error),
            Err(_) => {
                let reach = "requests to the origin of its `endpoint`, and to those in `allow`";
                self.grants.push(reach.into());
                (Vec::new(), subject.confined_target(host, Some(NOWHERE.into()), |_| ()).await?)
            }
        };
        self.grants.extend(reach);
        (self.wire, self.wire_in_words) =
            (target.plugin.identity.wire.clone(), target.contract.in_words(true));
        self.permissions = target.contract.permissions();
        self.capabilities = Some(target.capabilities.clone());
        Ok(())
    }
}
