//! The providers' APIs. Each is one call, in the language of any other.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use witwire_core::config::Tool;
use witwire_core::{Metadata, suggestion};

use crate::declaration::{Call, Wire};
use crate::rule::Rules;

pub const DIALECTS: [(&str, &str); 11] = [
    ("openai-chat", include_str!("../dialects/openai-chat.toml")),
    ("openai-responses", include_str!("../dialects/openai-responses.toml")),
    ("openai-completion", include_str!("../dialects/openai-completion.toml")),
    ("anthropic", include_str!("../dialects/anthropic.toml")),
    ("gemini", include_str!("../dialects/gemini.toml")),
    ("ollama", include_str!("../dialects/ollama.toml")),
    ("azure-ml", include_str!("../dialects/azure-ml.toml")),
    ("bedrock", include_str!("../dialects/bedrock.toml")),
    ("vertex-gemini", include_str!("../dialects/vertex-gemini.toml")),
    ("vertex-anthropic", include_str!("../dialects/vertex-anthropic.toml")),
    ("openai-image", include_str!("../dialects/openai-image.toml")),
];

/// When a filter's sign means that it edited the reply, and did not stop it. Only a dialect may say
/// this, since it could hide any block.
#[derive(Default, Deserialize)]
pub struct Masking {
    pub block: Rules,
    pub proof: Rules,
}

/// How a request offers tools to the model.
#[derive(Deserialize)]
pub struct Offer {
    fields: Value,
    tool: Value,
}

pub fn call(name: &str) -> Result<Call> {
    let mut keys = keys(name)?;
    let masking = keys.remove("masking").map(toml::Value::try_into).transpose()?;
    let offer = keys.remove("offer").map(toml::Value::try_into).transpose()?;
    Ok(Call { masking: masking.unwrap_or_default(), offer, ..keys.try_into()? })
}

/// With those of the dialect that it is `like`, unless it has its own.
fn keys(name: &str) -> Result<toml::Table> {
    let names = DIALECTS.map(|(name, _)| name);
    let (_, text) = DIALECTS.iter().find(|(known, _)| *known == name).with_context(|| {
        format!("`{name}` is not a dialect ({}){}", names.join(", "), suggestion(name, names))
    })?;
    let mut own: toml::Table = toml::from_str(text)?;
    let like = own.remove("like");
    let base = like.as_ref().and_then(toml::Value::as_str).map(keys).transpose()?;
    Ok(base.into_iter().flatten().chain(own).collect())
}

impl Wire {
    /// The fields of a request that offer these tools, if the dialect has any.
    pub fn offer(&self, tools: &BTreeMap<String, Tool>) -> Option<Value> {
        let Offer { fields, tool: form } = self.calls.first()?.offer.as_ref()?;
        let written = tools.iter().map(|(name, tool)| {
            let none = || json!({"type": "object", "properties": {}});
            let parameters = tool.parameters.clone().map_or_else(none, Value::Object);
            let slots = json!({"{name}": name, "{description}": tool.description, "{parameters}": parameters});
            filled(form, &slots)
        });
        Some(filled(fields, &json!({"{tools}": Value::from_iter(written)})))
    }
}

/// A field whose slot is null is left out.
fn filled(form: &Value, slots: &Value) -> Value {
    match form {
        Value::String(slot) => slots.get(slot).unwrap_or(form).clone(),
        Value::Array(items) => items.iter().map(|item| filled(item, slots)).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), filled(field, slots)));
            fields.filter(|(_, field)| !field.is_null()).collect::<Metadata>().into()
        }
        other => other.clone(),
    }
}
