//! For a scorer that builds on the verdicts of others, which the host runs first.

use serde::Deserialize;
use serde_json::Value;

use crate::{Failure, Message, Result};

/// A top-level config field of a scorer that names another scorer, as the user wrote it.
/// Its verdict arrives in [`Message::verdicts`].
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct ScorerSlot(pub Value);

/// As [`ScorerSlot`], for a list of scorers, or one string of them with commas between.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct ScorersSlot(pub Value);

impl ScorersSlot {
    /// Whether it names no scorer.
    pub fn is_empty(&self) -> bool {
        match &self.0 {
            Value::String(names) => names.split(',').all(|name| name.trim().is_empty()),
            other => other.as_array().is_none_or(Vec::is_empty),
        }
    }
}

/// The verdict of a scorer that a slot names.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[non_exhaustive]
pub struct PartVerdict {
    /// That scorer's name.
    pub scorer: String,
    /// Whether it found a hit.
    pub hit: bool,
    /// From 0 to 1.
    pub value: f64,
    /// Why, for a person.
    pub rationale: String,
}

impl Message {
    /// For the reply that a scorer judges: the verdicts of the scorers in its [`ScorerSlot`] and
    /// [`ScorersSlot`] fields, in order. It is a failure if there are none.
    pub fn verdicts(&self) -> Result<Vec<PartVerdict>> {
        match self.metadata.get("verdicts").map(Vec::deserialize) {
            Some(Ok(verdicts)) if !verdicts.is_empty() => Ok(verdicts),
            Some(Err(error)) => {
                Err(Failure::bad_request(format!("the reply's `verdicts` are malformed: {error}")))
            }
            _ => Err(Failure::bad_request(
                "the reply came with no `verdicts`; name a scorer in the config, \
                 and use a Witwire that combines scorers",
            )),
        }
    }
}
