//! Reads each document of a stream into the one before it. They differ in few values, and building
//! them anew would be most of a streamed send's work.

use witwire_sdk::prelude::*;

/// Leaves in `document` what `http::parse_json` would give.
pub fn parse_into(document: &mut Value, json: &str) -> Result<()> {
    if update(document, json).is_none_or(|rest| !spaced(rest).is_empty()) {
        *document = http::parse_json(json.as_bytes())?;
    }
    Ok(())
}

/// Takes the value that `json` starts with, and gives the rest.
fn update<'a>(value: &mut Value, json: &'a str) -> Option<&'a str> {
    let json = spaced(json);
    alike(value, json).or_else(|| {
        let mut values = serde_json::Deserializer::from_str(json).into_iter();
        *value = values.next()?.ok()?;
        Some(&json[values.byte_offset()..])
    })
}

/// The same, if it has the keys, the length or the text that `value` has.
fn alike<'a>(value: &mut Value, json: &'a str) -> Option<&'a str> {
    let (mut rest, mut before) = (json, if value.is_object() { b'{' } else { b'[' });
    match value {
        Value::Null => json.strip_prefix("null"),
        Value::String(text) => after_string(json, text),
        Value::Object(fields) if !fields.is_empty() => {
            for (key, field) in fields {
                rest = after(rest, std::mem::replace(&mut before, b','))?;
                rest = update(field, after(after_string(spaced(rest), key)?, b':')?)?;
            }
            after(rest, b'}')
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                rest = update(item, after(rest, std::mem::replace(&mut before, b','))?)?;
            }
            after(rest, b']')
        }
        _ => None,
    }
}

fn spaced(json: &str) -> &str {
    &json[json.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count()..]
}

fn after(json: &str, mark: u8) -> Option<&str> {
    let json = spaced(json);
    (json.as_bytes().first() == Some(&mark)).then(|| &json[1..])
}

/// A text that needs an escape is never taken for the same.
fn after_string<'a>(json: &'a str, text: &str) -> Option<&'a str> {
    let (written, rest) = json.strip_prefix('"')?.split_at_checked(text.len())?;
    let is_same = |(a, b): (u8, u8)| a == b && a >= b' ' && a != b'"' && a != b'\\';
    written.bytes().zip(text.bytes()).all(is_same).then(|| rest.strip_prefix('"'))?
}

/// Looks up a key without hashing it, which is quicker in the small objects of a stream.
pub trait Fields {
    /// Null if there is no such key.
    fn at(&self, key: &str) -> &Value;
}

impl Fields for Value {
    #[inline]
    fn at(&self, key: &str) -> &Value {
        let field = self.as_object().and_then(|it| it.iter().find(|(name, _)| *name == key));
        field.map_or(&Value::Null, |(_, value)| value)
    }
}
