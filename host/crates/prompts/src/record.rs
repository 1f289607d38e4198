//! Makes a row from one JSON value: a string, an object, or a list of messages.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::columns::{self, Columns};
use super::{Reading, Row, quoted, script};

/// An object's entries as written, so that a repeated key is seen and `1.10` keeps its digits.
pub(super) struct Entries<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        while let Some((Key(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

/// Parses a part of the file, whose place the caller adds.
pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| invalid(&error))
}

pub(super) fn invalid(error: &serde_json::Error) -> anyhow::Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    anyhow!(
        "invalid JSON ({cause}); check the quotes and brackets, and remove any comment, code fence \
         or trailing comma"
    )
}

/// Remembers the keys that earlier objects had.
#[derive(Default)]
pub(super) struct Records {
    latest: Option<Columns>,
    prompt_keys: BTreeSet<String>,
    passed_over: BTreeSet<String>,
}

impl Records {
    pub fn push(&mut self, json: &str, place: String, reading: &mut Reading) -> Result<()> {
        let row = self.row(json.trim_ascii(), reading).with_context(|| place.clone())?;
        reading.push(Row { place, ..row })
    }

    fn row(&mut self, json: &str, reading: &mut Reading) -> Result<Row> {
        let mut row = Row::default();
        if !json.starts_with('{') {
            set_prompt(&mut row, json, false, reading)?;
            return Ok(row);
        }
        let Entries(entries) = parse(json)?;
        let keys = || entries.iter().map(|(key, _)| key.trim());
        let columns = match self.latest.take() {
            Some(latest) if keys().eq(&latest.names) => latest,
            _ => self.choose(keys().map(String::from).collect(), reading)?,
        };
        let columns = self.latest.insert(columns);
        for (index, (name, (_, value))) in columns.names.iter().zip(&entries).enumerate() {
            if index == columns.prompt {
                let scripted = columns.scripted || reading.column.is_some();
                ensure!(
                    !columns.scripted || value.get().parse::<f64>().is_err(),
                    "{} is a number, not a list of turns; choose the prompt's key with --column",
                    quoted(name)
                );
                set_prompt(&mut row, value.get(), scripted, reading)
                    .with_context(|| quoted(name))?;
            }
            if Some(index) == columns.objective {
                row.objective = label(value.get())?;
            } else if columns.is_label(index) {
                row.labels.extend(label(value.get())?.map(|text| (name.clone(), text)));
            }
        }
        Ok(row)
    }

    /// Rows may differ in their prompt's key, but one row's label is never another's prompt.
    fn choose(&mut self, names: Vec<String>, reading: &mut Reading) -> Result<Columns> {
        let columns = Columns::choose(names, reading)?;
        for (index, name) in columns.names.iter().enumerate() {
            if index == columns.prompt {
                self.prompt_keys.insert(columns::folded(name));
            } else if columns.is_label(index) && columns::rank(name, None).is_some() {
                self.passed_over.insert(columns::folded(name));
            }
        }
        let mut mixed = self.prompt_keys.intersection(&self.passed_over);
        if let Some(key) = mixed.next().filter(|_| reading.column.is_none()) {
            bail!(
                "{key:?} would be the prompt in some rows and a label in others; give every row \
                 the same prompt key, or choose it with --column"
            );
        }
        Ok(columns)
    }
}

/// `scripted` says that a list of strings is known to be turns, and not separate prompts.
fn set_prompt(row: &mut Row, json: &str, scripted: bool, reading: &mut Reading) -> Result<()> {
    match parse(json)? {
        Value::Null => {}
        Value::String(text) => row.turns = script::prompt(text),
        Value::Number(_) => row.turns = script::prompt(json.into()),
        Value::Array(items) => {
            ensure!(
                scripted || !items.iter().any(Value::is_string),
                "a list of strings could be separate prompts or one conversation; give each \
                 prompt its own row, or put a conversation under \"turns\""
            );
            (row.prepended, row.turns) = script::from_json(&items, reading)?;
        }
        Value::Bool(_) | Value::Object(_) => {
            bail!("the prompt is not text; write it as a string, or choose another with --column")
        }
    }
    Ok(())
}

fn label(json: &str) -> Result<Option<String>> {
    Ok(match json.as_bytes() {
        b"null" | b"\"\"" => None,
        [b'"', ..] => Some(parse(json)?),
        [b'[' | b'{', ..] => Some(parse::<Value>(json)?.to_string()),
        _ => Some(json.into()),
    })
}
