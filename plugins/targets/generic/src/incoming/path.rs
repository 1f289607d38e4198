//! Paths into JSON, in the dotted form or as JSONPath, and the other ways to select a value.

use jsonpath_rfc9535::JsonPath;
use regex::{Match, Regex};
use witwire_sdk::prelude::*;

use super::record::{Record, parse};
use crate::settings::invalid;

const FORMS: &str = "write it as choices[0].message.content, or as JSONPath starting with $";
const MOST_SUGGESTIONS: usize = 8;

pub struct Path {
    written: String,
    /// The same as JSONPath.
    pub declared: String,
    query: JsonPath,
}

impl Path {
    pub fn parse(key: &str, written: &str) -> Result<Self> {
        let is_json_path = written == "$" || written.starts_with("$.") || written.starts_with("$[");
        let mistake = |cause| invalid(key, format!("{written:?} is not a path{cause}; {FORMS}"));
        let declared = if is_json_path { Some(written.into()) } else { from_dotted(written) };
        let declared: String = declared.ok_or_else(|| mistake(String::new()))?;
        let query = JsonPath::parse(&declared).map_err(|error| {
            mistake(if is_json_path { format!(" ({error})") } else { String::new() })
        })?;
        Ok(Self { written: written.into(), declared, query })
    }

    pub fn values<'a>(&self, record: &'a Record) -> Vec<&'a Value> {
        let within = |json: Option<&'a Value>| {
            json.map(|json| self.query.query_values(json)).unwrap_or_default()
        };
        match within(record.json.as_ref()) {
            // A path that searches would find keys in what a model wrote.
            none if none.is_empty() && !["..", "?"].iter().any(|it| self.declared.contains(it)) => {
                within(record.unpacked())
            }
            found => found,
        }
    }
}

fn from_dotted(dotted: &str) -> Option<String> {
    // A JSON Pointer would otherwise pass as one odd name.
    if dotted.starts_with('/') {
        return None;
    }
    let mut query = String::from("$");
    for step in dotted.strip_prefix('.').unwrap_or(dotted).split('.') {
        let (name, indexes) = step.split_at(step.find('[').unwrap_or(step.len()));
        match (name, name.parse::<i32>()) {
            ("", _) if indexes.is_empty() => return None,
            ("", _) => {}
            ("*", _) => query += "[*]",
            (_, Ok(index)) => query += &format!("[{index},{}]", json!(name)),
            _ if is_plain(name) => query += &format!(".{name}"),
            _ => query += &format!("[{}]", json!(name)),
        }
        query += indexes;
    }
    Some(query)
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Adds the dotted paths at which `value` has text, to suggest when a path finds nothing.
pub fn add_text_paths(value: &Value, at: &str, paths: &mut Vec<String>) {
    match value {
        _ if paths.len() >= MOST_SUGGESTIONS || at.len() > 100 => {}
        Value::String(_) if !at.is_empty() && !paths.iter().any(|path| path == at) => {
            paths.push(at.into());
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate().take(2) {
                add_text_paths(item, &format!("{at}[{index}]"), paths);
            }
        }
        Value::Object(fields) => {
            let dot = if at.is_empty() { "" } else { "." };
            for (name, field) in fields {
                add_text_paths(field, &format!("{at}{dot}{name}"), paths);
            }
        }
        _ => {}
    }
}

pub enum Selector {
    Whole,
    Path(Path),
    /// The first match: its first group that took part, or all of it if the pattern has none.
    Regex(Regex),
}

impl Selector {
    pub fn select(&self, record: &Record) -> Vec<Value> {
        match self {
            Selector::Whole => vec![record.text.into()],
            Selector::Path(path) => path.values(record).into_iter().cloned().collect(),
            Selector::Regex(regex) => {
                let found = regex.captures(record.text).and_then(|groups| {
                    groups.iter().skip(usize::from(groups.len() > 1)).flatten().next()
                });
                // A match that is a whole string of a JSON body is that string, without its escapes.
                let decoded = |found: Match| {
                    record.json.as_ref()?;
                    let quoted = record.text.get(found.start().checked_sub(1)?..found.end() + 1)?;
                    parse(quoted)?.as_str().map(str::to_owned)
                };
                let text = found.map(|found| decoded(found).unwrap_or(found.as_str().into()));
                text.map(Value::from).into_iter().collect()
            }
        }
    }

    /// The selector as the user wrote it.
    pub fn written(&self) -> &str {
        match self {
            Selector::Whole => "",
            Selector::Path(path) => &path.written,
            Selector::Regex(regex) => regex.as_str(),
        }
    }
}
