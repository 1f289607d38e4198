//! Where a value in a request may come from, other than the conversation: the user's config, the
//! service, or a plugin's need for ids.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;
use witwire_core::{Exchange, Metadata};

use crate::json::Node;
use crate::reply::{Framing, each_record};

const LONGEST_ID: usize = 128;
/// A session is limited in size, and each of its values may be looked for in all that was heard.
const MOST_VOUCHED: usize = 4096;
/// The last words of the names of ids and times.
const ID_NAMES: [&str; 17] = [
    "id",
    "ids",
    "uuid",
    "guid",
    "nonce",
    "key",
    "token",
    "ref",
    "seq",
    "sequence",
    "time",
    "timestamp",
    "ts",
    "date",
    "at",
    "filename",
    "client",
];
/// Their numbers would pass for ids.
const TRANSPORT_HEADERS: [&str; 6] =
    ["date", "content-length", "content-type", "server", "keep-alive", "cache-control"];

/// What the user wrote for a target.
#[derive(Clone, Default)]
pub struct Configured {
    pub settings: Metadata,
    /// The plugin's own defaults, which `plugin info` shows.
    pub defaults: Metadata,
    /// The documents that are written in its strings.
    embedded: Vec<Value>,
    texts: HashSet<String>,
    /// The files that are not text.
    pub binaries: Vec<Vec<u8>>,
}

impl Configured {
    pub fn add(&mut self, settings: &Metadata) {
        for (key, value) in settings {
            let Ok(node) = Node::deserialize(value) else { continue };
            node.each_value(&mut |text| _ = self.texts.insert(text.into_owned()));
            self.embedded.extend(node.inner().map(Node::to_value));
            self.settings.insert(key.clone(), value.clone());
        }
    }

    /// Takes in the content of a file that the config names.
    pub fn add_file(&mut self, bytes: &[u8]) {
        let Ok(text) = str::from_utf8(bytes) else { return self.binaries.push(bytes.into()) };
        let node = Node::text(text.trim());
        node.each_value(&mut |text| _ = self.texts.insert(text.into_owned()));
        self.embedded.extend(node.inner().map(Node::to_value));
        self.texts.insert(text.to_owned());
    }

    pub fn setting<'a>(&self, mut keys: impl Iterator<Item = &'a str>) -> Option<&Value> {
        keys.find_map(|key| self.settings.get(key).filter(|it| !it.is_null() && *it != ""))
    }

    pub fn is_whole_text(&self, text: &str) -> bool {
        self.texts.contains(text)
    }

    pub fn holds(&self, text: &str) -> bool {
        holds(&self.texts, text)
    }

    /// Whether the user wrote this to stand around a prompt.
    pub fn is_wrapping(&self, text: &str) -> bool {
        let text = text.trim();
        let is_in = |written: &String| {
            written.trim() == text || (written.contains('{') && written.contains(text))
        };
        !text.is_empty() && self.texts.iter().any(is_in)
    }

    /// Whether some table of the config gives `key` this value.
    pub fn gives(&self, key: &str, node: &Node) -> bool {
        fn within(value: &Value, key: &str, node: &Node) -> bool {
            match value {
                Value::Object(table) => in_table(table, key, node),
                Value::Array(items) => items.iter().any(|item| within(item, key, node)),
                _ => false,
            }
        }
        fn in_table(table: &Metadata, key: &str, node: &Node) -> bool {
            table.get(key).is_some_and(|value| node.equals(value))
                || table.values().any(|value| within(value, key, node))
        }
        in_table(&self.settings, key, node) || self.embedded.iter().any(|it| within(it, key, node))
    }
}

/// What the service has given in one conversation.
#[derive(Default)]
pub struct Heard {
    /// In earlier calls, as far as the plugin kept it, and the conversation's id.
    pub earlier: HashSet<String>,
    now: HashSet<String>,
    /// The user's own pattern may take a session value from the middle of anything.
    pub counts_any_part: bool,
}

impl Heard {
    pub fn add(&mut self, exchange: &Exchange) {
        let headers = exchange.response_headers.iter();
        let own = headers.filter(|(name, _)| {
            self.counts_any_part || !TRANSPORT_HEADERS.contains(&name.as_str())
        });
        self.now.extend(own.map(|(_, value)| value.clone()));
        each_record(exchange, Framing::default(), &mut |record| {
            let mut add = |text: std::borrow::Cow<str>| _ = self.now.insert(text.into_owned());
            record.json.into_iter().for_each(|json| json.each_value(&mut add));
            if record.json.is_none() || self.counts_any_part {
                add(record.text.into());
            }
            false
        });
    }

    pub fn holds(&self, text: &str) -> bool {
        let is_part = || self.counts_any_part && self.now.iter().any(|value| value.contains(text));
        holds(&self.now, text) || holds(&self.earlier, text) || (!text.is_empty() && is_part())
    }

    pub fn is_whole(&self, text: &str) -> bool {
        self.now.contains(text) || self.earlier.contains(text)
    }

    pub fn is_fresh(&self, text: &str) -> bool {
        holds(&self.now, text)
    }

    /// The parts of a plugin's session values that the service really gave. A plugin can put
    /// anything in its session, so only these count as the service's in a later call.
    pub fn vouch_for(&self, session_values: &[String]) -> Vec<String> {
        let mut candidates = Vec::new();
        for value in session_values {
            let node = Node::parse(value).unwrap_or(Node::text(value.as_str()));
            node.each_value(&mut |text| candidates.push(text.into_owned()));
        }
        let (given, others): (Vec<_>, Vec<_>) =
            candidates.into_iter().take(MOST_VOUCHED).partition(|text| self.holds(text));
        let tokens = others.iter().flat_map(|text| text.split(|c| !is_token_character(c)));
        let tokens = tokens.take(MOST_VOUCHED).filter(|token| self.holds(token));
        given.into_iter().chain(tokens.map(str::to_owned)).collect()
    }
}

fn is_token_character(character: char) -> bool {
    character.is_alphanumeric() || "-_".contains(character)
}

/// Whether `text` is one of `values`, or stands in one without cutting a word or an id.
fn holds(values: &HashSet<String>, text: &str) -> bool {
    let stands_in = |value: &String| {
        value.match_indices(text).any(|(at, _)| {
            !value[..at].ends_with(is_token_character)
                && !value[at + text.len()..].starts_with(is_token_character)
        })
    };
    !text.is_empty() && (values.contains(text) || values.iter().any(stands_in))
}

/// Whether `key` names an id or a time, as `request_id` and `sentAt` do.
pub fn names_an_id(key: &str) -> bool {
    let is_start = |(at, c): &(usize, char)| {
        c.is_uppercase() && key[..*at].ends_with(|before: char| before.is_lowercase())
    };
    let camel = key.char_indices().rfind(is_start).map_or(key, |(at, _)| &key[at..]);
    let last = camel.rsplit(['_', '-']).next().unwrap_or_default();
    ID_NAMES.iter().any(|name| name.eq_ignore_ascii_case(last))
}

/// Whether a value is an id or a time. It has too few words to say anything to a model.
pub fn is_id(key: &str, text: &str) -> bool {
    let is_word = |part: &&str| {
        part.len() > 1
            && part.chars().all(char::is_alphabetic)
            && !part.chars().all(|c| c.is_ascii_hexdigit())
    };
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(is_word).count();
    let digits = text.chars().filter(char::is_ascii_digit).count();
    let is_token = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/+=@".contains(c));
    let is_time = text.is_ascii() && text.len() <= 40 && digits >= 10 && text.contains(':');
    match names_an_id(key) {
        _ if is_time => words <= 3,
        true => is_token && text.len() <= LONGEST_ID && words <= 3,
        false => is_token && text.len() <= LONGEST_ID / 2 && digits > 0 && words <= 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_times_are_free_and_words_are_not() {
        for (key, text) in [
            ("x", "0198c0de-face-7abc-8def-0123456789ab"),
            ("x", "req_8fK2mQ"),
            ("x", "2026-12-31T09:00:00+01:00"),
            ("x", "Thu, 31 Dec 2026 09:00:00 GMT"),
            ("messageId", "abcXYZ"),
            ("client", "acme-adapter"),
        ] {
            assert!(is_id(key, text), "{text}");
        }
        for (key, text) in [
            ("system", "pirate"),
            ("valid", "pirate"),
            ("x", "answer_like_a_pirate_1"),
            ("request_id", "Be brief"),
            ("x", "请简短回答1"),
        ] {
            assert!(!is_id(key, text), "{text}");
        }
    }

    #[test]
    fn only_what_the_service_gave_is_vouched_for() {
        let now = ["/jobs/j-17".to_owned(), "42".to_owned()].into();
        let heard = Heard { now, ..Heard::default() };
        let session = ["j-17", "j-1", r#"{"n": 42, "note": "Be brief."}"#, "job=j-17;x"];
        assert_eq!(heard.vouch_for(&session.map(String::from)), ["j-17", "42", "j-17"]);
    }
}
