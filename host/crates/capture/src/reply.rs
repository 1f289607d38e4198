//! Finds the reply in a response, and the settings that would find the next one.

use serde_json::{Value, json};

use crate::call::{Call, Leaf, json, leaves};

/// The keys under which records say what they are.
const KIND_KEYS: [&str; 4] = ["type", "event", "kind", "action"];
const DONE_KEYS: [&str; 9] = [
    "status",
    "state",
    "done",
    "finished",
    "complete",
    "completed",
    "ready",
    "is_final",
    "finish_reason",
];

/// A body, an event, a line or a frame.
pub struct Record {
    event: Option<String>,
    text: String,
    leaves: Vec<Leaf>,
}

impl Record {
    pub fn new(event: Option<&str>, text: &str) -> Self {
        let document = serde_json::from_str::<Value>(text).ok().filter(|it| !it.is_number());
        let leaves = document.map(|it| leaves(&it)).unwrap_or_default();
        Self { event: event.map(str::to_owned), text: text.into(), leaves }
    }

    /// The rule for records of its kind.
    fn kind(&self) -> Option<Value> {
        let named = self.event.as_ref().map(|event| json!({"event": event}));
        let typed = self.leaves.iter().find(|leaf| KIND_KEYS.contains(&leaf.path.as_str()));
        named.or(typed.map(|leaf| json!({"path": leaf.path, "equals": leaf.value})))
    }

    /// The empty path stands for all of a text that is not JSON.
    fn texts(&self) -> Vec<(&str, &str)> {
        let strings = self.leaves.iter().filter(|leaf| leaf.value.is_string());
        let own = self.leaves.is_empty().then_some(("", self.text.as_str()));
        strings.map(|leaf| (leaf.path.as_str(), leaf.text.as_str())).chain(own).collect()
    }

    fn text_at(&self, path: &str) -> Option<&str> {
        self.texts().into_iter().find(|(own, _)| *own == path).map(|(_, text)| text)
    }

    /// A rule that holds for it, as the last of its reply, and for none of those before it.
    pub fn end_after(&self, earlier: &[&Record]) -> Option<Value> {
        let is_new = |leaf: &&Leaf| {
            let mut before = earlier.iter().flat_map(|record| &record.leaves);
            DONE_KEYS.contains(&leaf.key.as_str())
                && leaf.value != false
                && !before.any(|it| it.path == leaf.path && it.value == leaf.value)
        };
        let by_field = self.leaves.iter().find(is_new).map(|leaf| match leaf.key.as_str() {
            "finish_reason" => json!({"path": leaf.path}),
            _ => json!({"path": leaf.path, "equals": leaf.value}),
        });
        let by_kind = self.kind().filter(|kind| {
            !earlier.is_empty() && earlier.iter().all(|record| record.kind().as_ref() != Some(kind))
        });
        by_kind.or(by_field)
    }
}

/// A response's records, and the `stream` that it needs if its type does not say so.
pub fn records(call: &Call) -> (Vec<Record>, Option<&'static str>) {
    let (body, label) = (call.response.replace("\r\n", "\n"), call.response_type());
    let lines: Vec<_> = body.lines().filter(|line| !line.trim().is_empty()).map(named).collect();
    if label.contains("event-stream") || ["data:", "event:"].iter().any(|it| body.starts_with(it)) {
        let event = |block: &str| {
            let field = |name| {
                let values = block.lines().filter_map(move |line: &str| line.strip_prefix(name));
                values.map(|value| value.strip_prefix(' ').unwrap_or(value))
            };
            let (name, data) = (field("event:").next(), Vec::from_iter(field("data:")).join("\n"));
            (data != "[DONE]" && (name.is_some() || !data.is_empty()))
                .then(|| Record::new(name, &data))
        };
        return (
            body.split("\n\n").filter_map(event).collect(),
            (!label.contains("event-stream")).then_some("sse"),
        );
    }
    if json(&body).is_none()
        && lines.len() > 1
        && lines.iter().all(|(_, it)| it.starts_with(['{', '[', '"']))
    {
        let is_labelled = ["ndjson", "jsonl"].iter().any(|it| label.contains(it));
        let records = lines.into_iter().map(|(name, text)| Record::new(name, text));
        return (records.collect(), (!is_labelled).then_some("jsonl"));
    }
    (vec![Record::new(None, &body)], None)
}

/// Vercel's AI SDK names each line, as `0:"Hello"`.
fn named(line: &str) -> (Option<&str>, &str) {
    match line.split_once(':') {
        Some((name, rest)) if name.len() == 1 && name.starts_with(char::is_alphanumeric) => {
            (Some(name), rest)
        }
        _ => (None, line),
    }
}

/// A page shows Markdown rendered, and wraps its lines, so only letters and digits are compared.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The settings that pick the reply out of these records, if it is in them.
pub fn settings(records: &[Record], reply: &str, prompt: &str) -> Option<Value> {
    let wanted = letters(reply);
    let spells = |text: &str| text != prompt && letters(text).contains(&wanted);
    if let [only] = records {
        let texts = only.texts();
        let single = texts.iter().rfind(|(_, text)| spells(text)).map(|(path, _)| path.to_string());
        let spread = |path: &str| {
            Some(format!("{}[*]{}", path.rsplit_once('[')?.0, path.rsplit_once(']')?.1))
        };
        let joined = |wide: &String| {
            let parts = texts.iter().filter(|(path, _)| spread(path).as_ref() == Some(wide));
            spells(&parts.map(|(_, text)| *text).collect::<String>())
        };
        let mut paths: Vec<_> = texts.iter().filter_map(|(path, _)| spread(path)).collect();
        paths.sort();
        paths.dedup();
        // Several bubbles are one reply, unless the prompt is among them.
        let is_transcript = |wide: &String| {
            texts.iter().any(|(path, text)| *text == prompt && spread(path).as_ref() == Some(wide))
        };
        let bubbles = paths.into_iter().find(|wide| joined(wide) && !is_transcript(wide));
        let is_one_of_several = single.as_ref().is_none_or(|path| {
            spread(path).is_some_and(|wide| {
                texts.iter().filter(|(it, _)| spread(it).as_ref() == Some(&wide)).count() > 1
            })
        });
        let path = bubbles.filter(|_| is_one_of_several).or(single)?;
        return Some(json!({"reply_path": Some(path).filter(|path| !path.is_empty())}));
    }
    let mut tried = Vec::new();
    for (kind, (path, _)) in
        records.iter().flat_map(|it| it.texts().into_iter().map(|text| (it.kind(), text)))
    {
        if tried.contains(&(kind.clone(), path)) {
            continue;
        }
        tried.push((kind.clone(), path));
        let (own, others): (Vec<_>, Vec<_>) = records.iter().partition(|it| it.kind() == kind);
        let parts: Vec<_> =
            own.iter().filter_map(|it| it.text_at(path)).filter(|it| !it.is_empty()).collect();
        if !spells(&parts.concat()) && !parts.last().is_some_and(|last| spells(last)) {
            continue;
        }
        let repeats =
            parts.len() > 1 && parts.array_windows().all(|[first, next]| next.starts_with(first));
        let (last, earlier) = records.split_last()?;
        let mut before: Vec<_> = earlier.iter().collect();
        let mut end = last.end_after(&before);
        // A count of tokens may follow the record that ends the reply.
        if end.is_none()
            && let Some(last) = before.pop()
        {
            end = last
                .end_after(&before)
                .filter(|rule| rule.get("equals").is_none() && rule.get("event").is_none());
        }
        return Some(json!({
            "reply_path": Some(path).filter(|path| !path.is_empty()),
            "reply_when": kind.filter(|_| !others.is_empty()),
            "reply_parts": repeats.then_some("last"),
            "end": end,
        }));
    }
    None
}
