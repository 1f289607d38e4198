//! What the settings of both targets share: their errors, and values with a short form.

use std::borrow::Cow;
use std::fmt::Display;

use regex::Regex;
use schemars::{Schema, SchemaGenerator};
use witwire_sdk::prelude::*;

pub fn invalid(key: &str, problem: impl Display) -> Failure {
    Failure::config(format!("`{key}`: {problem}"))
}

pub fn regex(key: &str, pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        invalid(key, format!("{error}\nPut a backslash before a bracket or brace that is text."))
    })
}

/// One table, or a list of them.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

/// One raw request, or a list of them.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Requests(pub OneOrMany<String>);

impl JsonSchema for Requests {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Requests".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": ["string", "array"], "items": {"type": "string"}, "format": "http-request"})
    }
}

/// A table, or a string that stands for its commonest key.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum TextOr<T> {
    Text(String),
    Table(T),
}

// These schemas list two types where a derived one has `anyOf`, so that the host's error names
// the wrong key and not just "no alternative matched".

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = T::json_schema(generator);
        schema.insert("items".into(), generator.subschema_for::<T>().to_value());
        schema.insert("type".into(), json!(["object", "array"]));
        schema
    }
}

impl<T: JsonSchema> JsonSchema for TextOr<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("TextOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = T::json_schema(generator);
        schema.insert("type".into(), json!(["string", "object"]));
        schema
    }
}
