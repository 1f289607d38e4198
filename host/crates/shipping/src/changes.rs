//! How one version of a plugin differs from another, in what it says of itself.

use semver::Version;
use serde::Serialize;
use serde_json::json;
use witwire_authoring::info::{Described, Setting};
use witwire_host::capabilities::{Modality, modality_name};
use witwire_host::lockfile::Locked;

#[derive(Serialize)]
pub struct Changes {
    pub from_version: String,
    pub from_sha256: String,
    /// A signature does not cover the tag, so a registry can offer an older version as the latest.
    pub is_downgrade: bool,
    pub wire: Difference,
    /// None if the old version can no longer be had.
    pub capabilities: Option<Difference>,
    pub settings: Option<Difference>,
    pub grants: Option<Difference>,
}

#[derive(Serialize)]
pub struct Difference {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Difference {
    fn of(old: &[String], new: &[String]) -> Self {
        let beyond = |all: &[String], known: &[String]| {
            all.iter().filter(|line| !known.contains(line)).cloned().collect()
        };
        Self { added: beyond(new, old), removed: beyond(old, new) }
    }
}

impl Changes {
    pub(crate) fn between(old: (&Locked, Option<&Described>), new: (&Locked, &Described)) -> Self {
        let [from, to] =
            [old.0, new.0].map(|it| Version::parse(it.version.trim_start_matches('v')).ok());
        let compare = |lines: fn(&Described) -> Vec<String>| {
            old.1.map(|old| Difference::of(&lines(old), &lines(new.1)))
        };
        Self {
            from_version: old.0.version.clone(),
            from_sha256: old.0.sha256.clone(),
            is_downgrade: from.zip(to).is_some_and(|(from, to)| to.cmp_precedence(&from).is_lt()),
            wire: Difference::of(&old.0.wire, &new.0.wire),
            capabilities: compare(capabilities),
            settings: compare(|plugin| {
                plugin.settings.iter().map(|it| setting(plugin, it)).collect()
            }),
            grants: compare(|plugin| plugin.grants.clone()),
        }
    }

    pub fn is_wider(&self) -> bool {
        !self.wire.added.is_empty()
    }
}

fn capabilities(plugin: &Described) -> Vec<String> {
    let target = plugin.capabilities.as_ref();
    let features = target.iter().flat_map(|it| &it.features).map(ToString::to_string);
    let types =
        |verb: &'static str| move |types: &Modality| format!("{verb} {}", modality_name(types));
    let inputs = target.iter().flat_map(|it| &it.input_modalities).chain(&plugin.inputs);
    let outputs = target.iter().flat_map(|it| &it.output_modalities).chain(&plugin.outputs);
    features.chain(inputs.map(types("takes"))).chain(outputs.map(types("gives"))).collect()
}

fn setting(plugin: &Described, setting: &Setting) -> String {
    let schema = &plugin.config_schema["properties"][&setting.key];
    let rules = ["enum", "minimum", "maximum", "pattern", "format"].into_iter();
    let rules =
        rules.filter_map(|keyword| Some(format!("; {keyword} {}", json!(schema.get(keyword)?))));
    setting.heading() + &rules.collect::<String>()
}
