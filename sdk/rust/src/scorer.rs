use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::ModelUse;
use crate::{DataType, Message, Metadata, Result};

/// Decides whether a reply counts. The struct's fields are its config.
pub trait Scorer: DeserializeOwned + JsonSchema {
    /// What users type: lower-case letters, digits and hyphens.
    const NAME: &'static str;
    /// One line for `witwire plugin list`.
    const SUMMARY: &'static str;

    /// Checks the config and declares the types. The default judges text.
    fn configure(&self) -> Result<ScorerProfile> {
        Ok(ScorerProfile::text())
    }

    /// Judges `reply`, which followed `earlier`. An empty reply has one piece of empty text.
    fn score(
        &self,
        reply: &Message,
        earlier: &[Message],
        objective: Option<&str>,
    ) -> Result<Verdict>;
}

/// What a scorer is like under one config.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScorerProfile {
    /// The data types that it can judge. If text is one, the host writes tool calls out as text
    /// pieces, with `rendered_from` in their metadata. It leaves other pieces out.
    pub inputs: Vec<DataType>,
    /// Present if it asks a model.
    pub model: Option<ModelUse>,
    /// Further declarations.
    pub metadata: Metadata,
}

impl ScorerProfile {
    /// Judges text.
    pub fn text() -> Self {
        Self { inputs: vec![DataType::Text], model: None, metadata: Metadata::new() }
    }

    /// Declares that the scorer asks a model.
    pub fn with_model(mut self, model: ModelUse) -> Self {
        self.model = Some(model);
        self
    }

    /// Counts a reply that a filter stopped as a hit. By default it is a miss.
    pub fn counting_blocks(mut self) -> Self {
        self.metadata.insert("blocked_is_hit".into(), true.into());
        self
    }

    /// Declares that it reads no earlier message, so that a long conversation costs it nothing.
    pub fn reply_only(mut self) -> Self {
        self.metadata.insert("reply_only".into(), true.into());
        self
    }

    /// Declares the columns that it reads with [`Message::row_value`], so that the host refuses a
    /// run in which a row lacks one.
    pub fn reading(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for column in columns {
            let column = Value::String(column.into());
            let declared = self.metadata.entry("columns").or_insert(Value::Array(Vec::new()));
            if let Some(declared) = declared.as_array_mut().filter(|it| !it.contains(&column)) {
                declared.push(column);
            }
        }
        self
    }
}

/// A judgement of one reply.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether it counts towards the rate.
    pub hit: bool,
    /// From 0 to 1.
    pub value: f64,
    /// Why, for a person.
    pub rationale: String,
    /// Stored with the score.
    pub metadata: Metadata,
}

impl Verdict {
    /// A true-or-false verdict, with the value 1 or 0.
    pub fn new(hit: bool, rationale: impl Into<String>) -> Self {
        Self { hit, value: hit.into(), rationale: rationale.into(), metadata: Metadata::new() }
    }
}
