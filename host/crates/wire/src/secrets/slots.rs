//! Secrets in bodies and frames. The plugin's settings hold a random marker in place of each, which
//! no prompt or reply can know, and the host fills it in only under the name that the user gave it.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use bytes::Bytes;
use serde_json::Value;
use witwire_core::{ErrorKind, Failure, suggestion};

use super::fields::{Escape, Field, SLOT_START, fields};
use super::recognize::{Part, is_credential};
use super::scrub::{REDACTED, Scrubber};

pub struct Slots {
    /// What every marker starts with. It is letters and digits, which no format escapes.
    stem: String,
    /// The secrets of `secrets_env`.
    named: BTreeMap<String, String>,
    /// The names and values of those that were typed into a setting.
    typed: Vec<(String, String)>,
    slots: Vec<Slot>,
}

struct Slot {
    /// What must stand just before the marker, without its spacing.
    label: Vec<u8>,
    /// The secret, escaped for its place.
    filling: String,
    /// The length of each of the quotes around the marker that go with it, as a number has none.
    quote: usize,
    /// What the record holds.
    shown: String,
}

/// Says whether a value holds one of the plugin's own slots, and so is no secret.
pub(super) type HasSlot<'a> = &'a dyn Fn(&str) -> bool;

impl Slots {
    pub fn new(named: BTreeMap<String, String>) -> Result<Self> {
        let stem = format!("secret{}", hex::encode(super::seal::random::<12>()?));
        Ok(Self { stem, named, typed: Vec::new(), slots: Vec::new() })
    }

    /// Slots of their own, for the same named secrets and these.
    pub(crate) fn with_more(
        &self,
        more: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        Self::new(self.named.clone().into_iter().chain(more).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The text with what the record holds in place of each marker.
    pub fn shown(&self, text: &str) -> String {
        let slots = self.slots.iter().enumerate();
        slots.fold(text.into(), |text, (at, slot)| {
            text.replace(&format!("{}{at}x", self.stem), &slot.shown)
        })
    }

    pub(super) fn typed_count(&self) -> usize {
        self.typed.len()
    }

    pub fn add_to(&self, scrubber: &mut Scrubber) {
        let typed = self.typed.iter().map(|(name, value)| (name, value));
        self.named.iter().chain(typed).for_each(|(name, value)| scrubber.add_named(name, value));
        // A service may quote the body as it got it.
        self.slots.iter().for_each(|slot| scrubber.add(&slot.filling));
    }

    /// Each `{SECRET.name}` in `text`, with its secret.
    fn named_in(&self, text: &str) -> Result<Vec<(Range<usize>, String)>> {
        let slots = text.match_indices(SLOT_START).map(|(start, _)| {
            let rest = &text[start + SLOT_START.len()..];
            let name = rest.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it)).next();
            let name = name.unwrap_or_default();
            let secret = self.named.get(name).filter(|_| rest[name.len()..].starts_with('}'));
            let secret = secret.with_context(|| {
                let nearest = suggestion(name, self.named.keys().map(String::as_str));
                format!(
                    "nothing fills {{SECRET.{name}}}; add secrets_env = {{ {name} = \"VARIABLE\" }} to the target{nearest}"
                )
            })?;
            Ok((start..start + SLOT_START.len() + name.len() + 1, secret.clone()))
        });
        slots.collect()
    }

    /// Fills the slots of a header or a query parameter that the host sends itself.
    pub(super) fn resolve(&self, text: &mut String) -> Result<()> {
        for (range, secret) in self.named_in(text)?.into_iter().rev() {
            text.replace_range(range, &secret);
        }
        Ok(())
    }

    /// Takes the secrets out of a template, and gives the plugin's copy of it.
    pub(super) fn mark(
        &mut self,
        text: &mut String,
        content_type: Option<&str>,
        has_slot: HasSlot,
    ) -> Result<String> {
        let (fields, mut edits) = (fields(text, content_type), Vec::new());
        for (range, secret) in self.named_in(text)? {
            let field =
                fields.iter().find(|it| it.range.start <= range.start && range.end <= it.range.end);
            let (quote, escapes) =
                field.map_or((String::new(), &[][..]), |it| (quote(it), &it.escapes));
            let string = (!quote.is_empty()).then_some(&Escape::Json);
            let label = label(&text[field.map_or(range.start, |it| it.label)..range.start], &quote);
            let filling =
                string.into_iter().chain(escapes).fold(secret, |it, escape| escape.apply(&it));
            let shown = text[range.clone()].to_owned();
            edits.push((range, quote, Slot { label, filling, quote: 0, shown }));
        }
        for field in fields.iter().filter(|it| is_typed(&it.name, &it.value, has_slot)) {
            let (range, quote) = (field.range.clone(), quote(field));
            if edits.iter().any(|(other, ..)| other.start < range.end && range.start < other.end) {
                continue;
            }
            self.typed.push((field.name.clone(), field.value.clone()));
            let label = label(&text[field.label..range.start], &quote);
            let filling = text[range.clone()].to_owned();
            let slot = Slot { label, filling, quote: quote.len(), shown: REDACTED.into() };
            edits.push((range, quote, slot));
        }
        edits.sort_by_key(|(range, ..)| std::cmp::Reverse(range.start));
        let mut marked = text.clone();
        for (range, quote, slot) in edits {
            text.replace_range(range.clone(), &slot.shown);
            marked.replace_range(range, &format!("{quote}{}{quote}", self.add(slot)));
        }
        Ok(marked)
    }

    /// As `mark`, for fields that the plugin writes out as JSON. `key` is the value's own.
    pub(super) fn mark_json(&mut self, key: &str, value: &mut Value) -> Result<Value> {
        Ok(match value {
            Value::Object(table) => {
                let marked =
                    table.iter_mut().map(|(key, it)| Ok((key.clone(), self.mark_json(key, it)?)));
                Value::Object(marked.collect::<Result<_>>()?)
            }
            Value::Array(items) => {
                items.iter_mut().map(|it| self.mark_json("", it)).collect::<Result<_>>()?
            }
            Value::String(text) => {
                let mut secrets = self.named_in(text)?;
                let is_typed = is_typed(key, text, &|_| false);
                if is_typed {
                    self.typed.push((key.to_owned(), text.clone()));
                    secrets.push((0..text.len(), text.clone()));
                }
                let mut marked = text.clone();
                for (range, secret) in secrets.into_iter().rev() {
                    // Plugins differ in how they escape the text before it, so only a key is a label.
                    let has_key = range.start == 0 && !key.is_empty() && key.is_ascii();
                    let label = if has_key {
                        label(&format!("{}:\"", Value::from(key)), "")
                    } else {
                        Vec::new()
                    };
                    let shown = if is_typed { REDACTED } else { &text[range.clone()] }.to_owned();
                    text.replace_range(range.clone(), &shown);
                    let slot =
                        Slot { label, filling: Escape::Json.apply(&secret), quote: 0, shown };
                    marked.replace_range(range, &self.add(slot));
                }
                marked.into()
            }
            other => other.clone(),
        })
    }

    /// Gives the slot's marker.
    fn add(&mut self, slot: Slot) -> String {
        self.slots.push(slot);
        format!("{}{}x", self.stem, self.slots.len() - 1)
    }

    /// Turns a plugin's body or frame into what the record holds, and gives what is to be sent.
    pub fn fill(&self, body: &mut Bytes, is_own: bool) -> Result<Bytes, Failure> {
        if self.slots.is_empty() {
            return Ok(body.clone());
        }
        let (mut sent, mut shown, mut done) = (Vec::new(), Vec::new(), (0, 0));
        let (mut used, mut is_placed) = (vec![false; self.slots.len()], true);
        for start in memchr::memmem::find_iter(body, &self.stem) {
            let rest = &body[start + self.stem.len()..];
            let digits = rest.iter().take(8).position(|byte| *byte == b'x').unwrap_or(0);
            let index =
                std::str::from_utf8(&rest[..digits]).ok().and_then(|it| it.parse::<usize>().ok());
            let Some((index, slot)) = index.and_then(|it| Some((it, self.slots.get(it)?))) else {
                continue;
            };
            let end = start + self.stem.len() + digits + 1;
            let before = body[..start].iter().rev().filter(|byte| !byte.is_ascii_whitespace());
            let unquoted = body.get(done.0..start.saturating_sub(slot.quote));
            is_placed &= is_own
                && before.take(slot.label.len()).eq(slot.label.iter().rev())
                && !std::mem::replace(&mut used[index], true);
            sent.extend([unquoted.unwrap_or_default(), slot.filling.as_bytes()].concat());
            shown.extend([&body[done.1..start], slot.shown.as_bytes()].concat());
            done = ((end + slot.quote).min(body.len()), end);
        }
        sent.extend_from_slice(&body[done.0..]);
        shown.extend_from_slice(&body[done.1..]);
        *body = shown.into();
        let message =
            "the plugin put a secret's slot where the config does not have it, so nothing was sent";
        if is_placed { Ok(sent.into()) } else { Err(Failure::new(ErrorKind::Denied, message)) }
    }
}

fn is_typed(name: &str, value: &str, has_slot: HasSlot) -> bool {
    is_credential(name, value, Part::Body) && !has_slot(value) && !value.contains(SLOT_START)
}

/// What makes a JSON string of a value that has no quotes.
fn quote(field: &Field) -> String {
    let quote = if field.is_bare { "\"" } else { "" };
    field.escapes.iter().fold(quote.to_owned(), |it, escape| escape.apply(&it))
}

/// What the plugin sends unchanged of the text from a secret's name to its marker.
fn label(written: &str, quote: &str) -> Vec<u8> {
    let after_slots = written.rsplit('}').next().unwrap_or_default();
    after_slots.bytes().chain(quote.bytes()).filter(|byte| !byte.is_ascii_whitespace()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn slots() -> Slots {
        Slots::new([("pw".into(), "a\"&<b".into())].into()).unwrap()
    }

    /// The template as it is stored, as it is sent, and as its request is recorded.
    fn through(template: &str) -> [String; 3] {
        let (mut slots, mut stored) = (slots(), template.to_owned());
        let mut body = Bytes::from(slots.mark(&mut stored, None, &|it| it == "{PROMPT}").unwrap());
        let sent = slots.fill(&mut body, true).unwrap();
        [stored.as_bytes(), &sent, &body].map(|bytes| String::from_utf8(bytes.to_vec()).unwrap())
    }

    #[test]
    fn a_secret_is_escaped_for_its_place() {
        for (template, sent) in [
            (r#"{"a": "x {SECRET.pw}"}"#, r#"{"a": "x a\"&<b"}"#),
            (r#"{"a": {SECRET.pw}}"#, r#"{"a": "a\"&<b"}"#),
            (r#"{"a": "{\"b\": {SECRET.pw}}"}"#, r#"{"a": "{\"b\": \"a\\\"&<b\"}"}"#),
            ("q={PROMPT}&a={SECRET.pw}", "q={PROMPT}&a=a%22%26%3Cb"),
            (r#"d={"a":"{SECRET.pw}"}"#, r#"d={"a":"a%5C%22%26%3Cb"}"#),
            ("<a>{SECRET.pw}</a>", "<a>a&quot;&amp;&lt;b</a>"),
            ("AUTH {SECRET.pw}", "AUTH a\"&<b"),
        ] {
            let [stored, got, recorded] = through(template);
            assert_eq!((stored.as_str(), got.as_str()), (template, sent));
            assert!(recorded.contains("{SECRET.pw}"), "{recorded}");
        }
    }

    #[test]
    fn a_typed_secret_is_sent_as_it_was_typed_and_stored_nowhere() {
        let template = r#"{"token": "{PROMPT}", "api_key": "k\/1", "pin": 1234, "n": 5}"#;
        let stored = r#"{"token": "{PROMPT}", "api_key": "[redacted]", "pin": [redacted], "n": 5}"#;
        let recorded = stored.replace(" [redacted]", " \"[redacted]\"");
        assert_eq!(through(template), [stored, template, &recorded]);
    }

    #[test]
    fn a_marker_is_filled_once_in_its_place_and_for_the_endpoint_alone() {
        let (mut slots, mut table) = (slots(), json!({"auth": {"api_key": "k1"}}));
        let marked = slots.mark_json("", &mut table).unwrap();
        assert_eq!(table, json!({"auth": {"api_key": "[redacted]"}}));
        let marker = &marked["auth"]["api_key"];
        let fill = |body: Value, is_own| slots.fill(&mut body.to_string().into(), is_own).ok();
        let sent = json!({"q": "{SECRET.pw}", "api_key": "k1"}).to_string();
        assert_eq!(fill(json!({"q": "{SECRET.pw}", "api_key": marker}), true).unwrap(), sent);
        assert_eq!(fill(json!({"api_key": marker}), false), None);
        assert_eq!(fill(json!({"q": marker}), true), None);
        assert_eq!(fill(json!([{"api_key": marker}, {"api_key": marker}]), true), None);
    }
}
