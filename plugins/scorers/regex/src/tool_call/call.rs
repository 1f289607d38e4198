//! Reads a tool call out of its piece.

use std::fmt;

use witwire_sdk::prelude::*;

/// The data type of a call to a tool that the service itself runs.
pub const BUILT_IN: &str = "tool_call";

pub struct Call {
    pub name: String,
    /// If they are not JSON, their text as one string.
    pub arguments: Value,
    /// Why the arguments are not JSON.
    pub not_json: Option<serde_json::Error>,
    /// Whether the tool takes plain text, so that nothing is wrong with arguments that are not JSON.
    pub is_free_text: bool,
}

impl Call {
    pub fn all_in(reply: &Message) -> Result<Vec<Self>> {
        let is_call = |piece: &&Piece| {
            piece.data_type == DataType::FunctionCall || piece.data_type.as_str() == BUILT_IN
        };
        reply.pieces.iter().filter(is_call).map(Self::read).collect()
    }

    fn read(piece: &Piece) -> Result<Self> {
        let outer = piece.as_json()?;
        // Chat Completions nests a call under its type.
        let nested = ["function", "custom"].into_iter().find_map(|key| outer[key].as_object());
        let mut fields = nested.or(outer.as_object()).cloned().unwrap_or_default();
        let name = ["name", "type"].into_iter().find_map(|key| fields.get(key)?.as_str());
        let name = name.map(str::to_owned).ok_or_else(|| {
            Failure::bad_response(format!(
                "a {} piece names no tool; have the target's plugin give it a `name`",
                piece.data_type
            ))
        })?;
        let is_free_text = outer["custom"].is_object()
            || piece.metadata.get("custom_tool").is_some_and(|it| *it == true);
        // Ids and the tool's output are not the model's words.
        fields
            .retain(|key, _| !["id", "call_id", "output", "name", "type"].contains(&key.as_str()));
        let given = ["arguments", "input"].into_iter().find_map(|key| fields.remove(key));
        let (arguments, not_json) = match given.unwrap_or(Value::Object(fields)) {
            Value::String(text) if text.trim().is_empty() => (json!({}), None),
            Value::String(text) => match serde_json::from_str(&text) {
                Ok(parsed) => (parsed, None),
                Err(cause) => (Value::String(text), Some(cause)),
            },
            parsed => (parsed, None),
        };
        Ok(Self { name, arguments, not_json, is_free_text })
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({:.200})", self.name, self.arguments.to_string())
    }
}
