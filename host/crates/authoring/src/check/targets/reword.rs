//! Changes what a sample says, and leaves its form as it is.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use super::sample::{Answer, Sample};

/// The endings of the names under which services hand out what tells conversations apart.
const ID_NAMES: [&str; 9] =
    ["id", "session", "token", "thread", "conversation", "chat", "csrf", "cookie", "location"];

/// A JSON string or a whole number, in a document, an event or a frame.
struct Literal {
    part: usize,
    range: Range<usize>,
    key: String,
    value: Value,
}

impl Sample {
    /// The sample with `new` in place of its reply, if that can be found in it.
    pub fn with_reply(&self, old: &str, new: &str) -> Option<Sample> {
        let (mut sample, mut found) = (self.clone(), false);
        for answer in sample.answers.iter_mut().filter(|it| it.is_text()) {
            found |= answer.replace_reply(old, new);
        }
        found.then_some(sample)
    }

    /// The sample with a mark made from `number` added to whatever looks like an id.
    pub fn with_ids(&self, number: u8) -> Sample {
        // Long, so that no length or date in another exchange equals a changed id by chance.
        let number = 909_090 + u64::from(number);
        let is_id = |name: &str| ID_NAMES.iter().any(|end| name.to_lowercase().ends_with(end));
        let mut sample = self.clone();
        for answer in sample.answers.iter_mut().filter(|it| it.is_text()) {
            let edits = answer.literals().into_iter().filter_map(|literal| {
                let new = match &literal.value {
                    Value::String(id) if is_id(&literal.key) || is_code(id) => {
                        Value::from(format!("{id}{number}"))
                    }
                    id if is_id(&literal.key) => id.as_u64()?.checked_add(number)?.into(),
                    _ => return None,
                };
                Some((literal, new))
            });
            answer.edit(edits.collect());
            for (_, value) in answer.headers.iter_mut().filter(|(name, _)| is_id(name)) {
                value.insert_str(value.find(';').unwrap_or(value.len()), &number.to_string());
            }
        }
        sample
    }
}

fn is_code(text: &str) -> bool {
    text.len() >= 6
        && text.contains(|character: char| character.is_ascii_digit())
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
}

impl Answer {
    /// A binary format has lengths and checksums, which an edit would break.
    fn is_text(&self) -> bool {
        self.parts.iter().all(|part| !part.contains(&0))
    }

    fn replace_reply(&mut self, old: &str, new: &str) -> bool {
        if let Some(part) = self.parts.iter_mut().find(|part| *part == old.as_bytes()) {
            *part = new.into();
            return true;
        }
        let (whole, others): (Vec<_>, Vec<_>) =
            self.literals().into_iter().partition(|literal| literal.value == old);
        let mut by_key: BTreeMap<String, Vec<Literal>> = BTreeMap::new();
        for literal in
            others.into_iter().filter(|it| it.value.as_str().is_some_and(|it| !it.is_empty()))
        {
            by_key.entry(literal.key.clone()).or_default().push(literal);
        }
        let spells_the_reply = |deltas: &Vec<Literal>| {
            deltas.iter().filter_map(|delta| delta.value.as_str()).collect::<String>() == old
        };
        let mut edits: Vec<_> = whole.into_iter().map(|literal| (literal, new.into())).collect();
        for deltas in by_key.into_values().filter(spells_the_reply) {
            let characters: Vec<_> = new.chars().collect();
            let mut shares = characters.chunks(characters.len().div_ceil(deltas.len()).max(1));
            let mut next = || String::from_iter(shares.next().unwrap_or_default());
            edits.extend(deltas.into_iter().map(|delta| (delta, Value::from(next()))));
        }
        let found = !edits.is_empty();
        self.edit(edits);
        found
    }

    fn edit(&mut self, mut edits: Vec<(Literal, Value)>) {
        edits.sort_by_key(|(literal, _)| std::cmp::Reverse(literal.range.start));
        for (Literal { part, range, .. }, new) in edits {
            self.parts[part].splice(range, new.to_string().into_bytes());
        }
    }

    fn literals(&self) -> Vec<Literal> {
        let mut literals = Vec::new();
        for (part, bytes) in self.parts.iter().enumerate() {
            let (mut at, mut key) = (0, String::new());
            while let Some(start) = memchr::memchr(b'"', &bytes[at..]).map(|found| at + found) {
                let mut strings = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter();
                let Some(Ok::<String, _>(text)) = strings.next() else {
                    at = start + 1;
                    continue;
                };
                at = start + strings.byte_offset();
                let Some(rest) = bytes[at..].trim_ascii_start().strip_prefix(b":") else {
                    let (key, value) = (key.clone(), text.into());
                    literals.push(Literal { part, range: start..at, key, value });
                    continue;
                };
                key = text;
                let rest = rest.trim_ascii_start();
                let start = bytes.len() - rest.len();
                let range = start..start + rest.iter().take_while(|it| it.is_ascii_digit()).count();
                if let Ok(value) = serde_json::from_slice(&bytes[range.clone()]) {
                    literals.push(Literal { part, range, key: key.clone(), value });
                }
            }
        }
        literals
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn body(sample: &Sample) -> &str {
        std::str::from_utf8(&sample.answers[0].parts[0]).unwrap()
    }

    #[test]
    fn any_reply_can_take_the_place_of_any_other_in_a_stream() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut text = || -> String {
            (0..rng.usize(2..40))
                .map(|_| rng.choice("\"\\\n :{a1é🍵".chars().collect::<Vec<_>>()).unwrap())
                .collect()
        };
        for _ in 0..200 {
            let (old, new) = (text(), text());
            let event = |delta: char| format!("data: {}\n\n", json!({"id": 1, "delta": delta}));
            let sample = Sample::of_body("", "", old.chars().map(event).collect::<String>());
            let sample = sample.with_reply(&old, &new).unwrap();
            let events = body(&sample).lines().filter_map(|line| line.strip_prefix("data: "));
            let events: Vec<Value> =
                events.map(|data| serde_json::from_str(data).unwrap()).collect();
            assert_eq!(events.len(), old.chars().count());
            assert_eq!(
                events.iter().map(|it| it["delta"].as_str().unwrap()).collect::<String>(),
                new
            );
        }
    }

    #[test]
    fn only_ids_are_renumbered() {
        let document = r#"{"id": 7, "sessionId": "s", "handle": "ab12cd", "type": "done", "n": 3}"#;
        assert_eq!(
            body(&Sample::of_body("", "", document).with_ids(2)),
            r#"{"id": 909099, "sessionId": "s909092", "handle": "ab12cd909092", "type": "done", "n": 3}"#
        );
        assert!(Sample::of_body("", "", document).with_reply("absent", "new").is_none());
    }
}
