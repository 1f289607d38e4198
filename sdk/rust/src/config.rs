//! Turns a plugin's struct into a schema, and the user's settings into the struct.

use std::borrow::Cow;
use std::cell::RefCell;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::bindings::types;
use crate::{Failure, Media, Result, ScorerSlot, ScorersSlot};

thread_local! {
    /// The files of the config being parsed, each with the value that named it.
    static FILES: RefCell<Vec<(String, File)>> = const { RefCell::new(Vec::new()) };
}

/// A top-level config field that the user sets to a path, and whose file the host reads.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct File {
    /// The file's name, without its folder.
    pub name: String,
    /// Its bytes, and the media type that its name suggests.
    pub content: Media,
}

/// A top-level config field that the user sets to a file or a folder.
///
/// Name the files to read from a folder with `#[schemars(extend("x-names" = [..]))]`.
/// Extend with `"format" = "hub-files"` to take a Hugging Face model name instead.
#[derive(Clone, Debug, PartialEq)]
pub struct Files(pub Vec<File>);

impl<'de> Deserialize<'de> for Files {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let named = String::deserialize(deserializer)?;
        Ok(Files(FILES.with_borrow(|files| {
            let matching = files.iter().filter(|(value, _)| *value == named);
            matching.map(|(_, file)| file.clone()).collect()
        })))
    }
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let file = Files::deserialize(deserializer)?.0.pop();
        file.ok_or_else(|| D::Error::custom("a File must be a top-level field of the config"))
    }
}

/// Gives a config type a schema with a `format` that the host acts on.
macro_rules! host_format {
    ($name:ident, $schema:tt) => {
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

use crate::delegate::{ConverterSlot, NormalizerSlot};
host_format!(File, {"type": "string", "format": "file"});
host_format!(Files, {"type": "string", "format": "files"});
host_format!(ConverterSlot, {"type": ["string", "object"], "format": "converter"});
host_format!(NormalizerSlot, {"type": ["string", "object"], "format": "normalizer"});
host_format!(ScorerSlot, {"type": ["string", "object"], "format": "scorer"});
host_format!(ScorersSlot, {
    "type": ["string", "array"], "items": {"type": ["string", "object"]}, "format": "scorers"
});

pub(crate) fn schema<T: JsonSchema>() -> String {
    let mut schema = schemars::schema_for!(T);
    if schema.get("type") == Some(&json!("null")) {
        // A unit struct takes no settings.
        schema.insert("type".into(), json!("object"));
    }
    schema.ensure_object().entry("additionalProperties").or_insert(json!(false));
    schema.to_value().to_string()
}

pub(crate) fn parse<T: DeserializeOwned>(selection: types::Selection) -> Result<T> {
    if !selection.files.is_empty() {
        let config: Value = serde_json::from_str(&selection.config).unwrap_or_default();
        let files = selection.files.into_iter().map(|file| {
            let named = config[&file.key].as_str().unwrap_or_default().to_owned();
            (named, File { name: file.name, content: file.content.into() })
        });
        FILES.set(files.collect());
    }
    serde_json::from_str(&selection.config).or_else(|error| {
        let unit_struct = serde_json::from_str("null");
        unit_struct.map_err(|_| Failure::config(error.to_string()))
    })
}
