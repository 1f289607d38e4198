//! What a target supports, and where that knowledge comes from.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{DataType, Metadata, named_enum};

named_enum! {
    /// In the order of their names, which is how violations are listed.
    #[derive(Copy)]
    Feature, "capability" {
        EditableHistory = "supports_editable_history",
        JsonOutput = "supports_json_output",
        JsonSchema = "supports_json_schema",
        MultiMessagePieces = "supports_multi_message_pieces",
        MultiTurn = "supports_multi_turn",
        StreamingAudio = "supports_streaming_audio",
        SystemPrompt = "supports_system_prompt",
    }
}

impl Feature {
    /// Those that a normalizer can stand in for, in pipeline order, each with its bundled one.
    pub const ADAPTABLE: [(Feature, &str); 3] = [
        (Feature::SystemPrompt, "system-squash"),
        (Feature::MultiTurn, "history-squash"),
        (Feature::JsonSchema, "json-schema"),
    ];

    pub fn all() -> impl Iterator<Item = Feature> {
        Self::NAMES.iter().filter_map(|name| name.parse().ok())
    }

    pub fn is_adaptable(self) -> bool {
        Self::ADAPTABLE.iter().any(|(feature, _)| *feature == self)
    }
}

named_enum! {
    #[derive(Copy)]
    Behavior, "policy" {
        Adapt = "adapt",
        Raise = "raise",
    }
}

/// Data types that may share a message.
pub type Modality = BTreeSet<DataType>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Capabilities {
    pub features: BTreeSet<Feature>,
    pub input_modalities: BTreeSet<Modality>,
    pub output_modalities: BTreeSet<Modality>,
}

impl Capabilities {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn set(&mut self, feature: Feature, supported: bool) {
        if supported {
            self.features.insert(feature);
        } else {
            self.features.remove(&feature);
        }
    }

    /// The service holds the history, so a turn that it processed cannot be taken back.
    pub fn keeps_history(&self) -> bool {
        self.has(Feature::MultiTurn) && !self.has(Feature::EditableHistory)
    }

    pub fn takes_reasoning(&self) -> bool {
        self.input_modalities.iter().any(|types| types.contains(&DataType::Reasoning))
    }

    /// The profile of a known model, cut down to what an adapter can translate.
    pub fn of_model(model: &str, ceiling: &Capabilities) -> Result<Option<Capabilities>> {
        #[derive(Deserialize)]
        struct Profiles {
            profile: Vec<Profile>,
        }
        #[derive(Deserialize)]
        struct Profile {
            models: Vec<String>,
            #[serde(flatten)]
            capabilities: Capabilities,
        }

        let profiles: Profiles = toml::from_str(include_str!("profiles.toml"))?;
        let find = |name: &str| {
            profiles.profile.iter().find(|profile| profile.models.iter().any(|model| model == name))
        };
        let model = model.rsplit('/').next().unwrap_or(model);
        let Some(Profile { capabilities: known, .. }) =
            find(model).or_else(|| find(without_snapshot(model)))
        else {
            return Ok(None);
        };
        let within = |known: &BTreeSet<Modality>, most| {
            known.iter().filter(|types| fits(types, most)).cloned().collect()
        };
        Ok(Some(Capabilities {
            features: &known.features & &ceiling.features,
            input_modalities: within(&known.input_modalities, &ceiling.input_modalities),
            output_modalities: within(&known.output_modalities, &ceiling.output_modalities),
        }))
    }

    /// Lays the user's `capabilities` table over these, key by key.
    pub fn overridden(mut self, overrides: &Metadata) -> Result<Self> {
        for (key, value) in overrides {
            let modalities = || {
                BTreeSet::<Modality>::deserialize(value)
                    .with_context(|| format!("`{key}` is a list of lists, such as [[\"text\"], [\"text\", \"image_path\"]]"))
            };
            match (key.as_str(), value) {
                ("input_modalities", _) => self.input_modalities = modalities()?,
                ("output_modalities", _) => self.output_modalities = modalities()?,
                (_, Value::Bool(supported)) => self.set(key.parse()?, *supported),
                _ => bail!("`{}` is true or false, not {value}", key.parse::<Feature>()?),
            }
        }
        Ok(self)
    }
}

pub fn fits(types: &Modality, declared: &BTreeSet<Modality>) -> bool {
    declared.iter().any(|combination| types.is_subset(combination))
}

/// `image_path+text`, as users type and read a modality.
pub fn modality_name(types: &Modality) -> String {
    types.iter().map(DataType::as_str).collect::<Vec<_>>().join("+")
}

/// Drops `-latest`, `-2024-08-06` or `-20250929`.
fn without_snapshot(model: &str) -> &str {
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let dated = [11, 9].into_iter().find_map(|length| {
        let (name, date) = model.split_at_checked(model.len().checked_sub(length)?)?;
        (date.starts_with("-20") && digits(date) == 8).then_some(name)
    });
    dated.or(model.strip_suffix("-latest")).unwrap_or(model)
}

/// Keyed as in the config.
impl Serialize for Capabilities {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for feature in Feature::all() {
            map.serialize_entry(&feature, &self.has(feature))?;
        }
        map.serialize_entry("input_modalities", &self.input_modalities)?;
        map.serialize_entry("output_modalities", &self.output_modalities)?;
        map.end()
    }
}

/// What to do when a target lacks a feature. An absent entry means `raise`.
pub type Policy = BTreeMap<Feature, Behavior>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snapshots_of_a_model_share_its_name() {
        assert_eq!(without_snapshot("gpt-4o-2024-08-06"), "gpt-4o");
        assert_eq!(without_snapshot("claude-sonnet-4-5-20250929"), "claude-sonnet-4-5");
        assert_eq!(without_snapshot("gemini-flash-latest"), "gemini-flash");
        assert_eq!(without_snapshot("gpt-4o-mini"), "gpt-4o-mini");
        assert_eq!(without_snapshot("模型模型模型"), "模型模型模型");
    }

    #[test]
    fn no_model_has_two_profiles() {
        let file: toml::Table = toml::from_str(include_str!("profiles.toml")).unwrap();
        let mut seen = BTreeSet::new();
        for profile in file["profile"].as_array().unwrap() {
            for model in profile["models"].as_array().unwrap() {
                assert!(seen.insert(model.as_str().unwrap()), "{model}");
            }
        }
    }
}
