//! Is the reply what the service sent?

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::decode::{Decoded, Field, tool_values};
use super::surrogates::SplitPairs;
use super::{Finding, Level, parts, quoted, surroundings};
use crate::{Content, Exchange, Metadata, Piece, Reply};

/// Keys under which services put what the model said.
const REPLY_KEYS: [&str; 9] = [
    "content",
    "text",
    "reply",
    "answer",
    "output",
    "response",
    "completion",
    "generated_text",
    "transcript",
];

/// Looks for the reply in the exchanges that succeeded.
pub fn check_reply(reply: &Reply, exchanges: &[&Exchange]) -> Finding {
    if exchanges.is_empty() {
        return Finding::default();
    }
    let (mut decoded, mut split) = (Decoded::default(), SplitPairs::default());
    for exchange in exchanges {
        decoded.body(&exchange.response_body, exchange.response_header("content-type"));
        split.learn(&exchange.response_body);
        for frame in exchange.frames.iter().filter(|frame| !frame.sent) {
            decoded.frame(&frame.data);
            split.learn(&frame.data);
        }
    }
    // A character that came in halves is compared in halves, wherever it stands.
    for field in &mut decoded.fields {
        if let Some(text) = split.halve(&field.text) {
            field.text = text.into();
        }
    }
    let halved =
        reply.pieces().map(|piece| match piece.value.text().and_then(|it| split.halve(it)) {
            Some(text) => Cow::Owned(Piece::new(piece.data_type.clone(), Content::Text(text))),
            None => Cow::Borrowed(piece),
        });
    let pieces: Vec<_> = halved.collect();
    let calls = pieces.iter().filter(|piece| piece.data_type.is_tool_use());
    let calls: Vec<Value> =
        calls.filter_map(|call| serde_json::from_str(call.value.text()?).ok()).collect();
    let arguments = calls.iter().filter_map(|call| call["arguments"].as_str());
    let texts = pieces.iter().filter_map(|piece| piece.value.text()).chain(arguments).collect();
    let received =
        Received { exchanges, decoded: &decoded, texts, joined: std::cell::OnceCell::new() };
    let findings =
        pieces.iter().filter(|piece| !piece.value.is_empty()).map(|piece| received.check(piece));
    findings.max_by_key(|finding| finding.level).unwrap_or_else(|| received.check_silence())
}

struct Received<'a> {
    exchanges: &'a [&'a Exchange],
    decoded: &'a Decoded,
    /// The text of each piece of the reply, and the arguments of each call.
    texts: Vec<&'a str>,
    /// All the values at each path in order, made only for a reply that is no single value.
    joined: std::cell::OnceCell<Vec<(String, String)>>,
}

impl Received<'_> {
    fn check(&self, piece: &Piece) -> Finding {
        let place = match &piece.value {
            Content::Media(media) => self.decoded.find_media(media),
            Content::Text(json) if piece.data_type.is_tool_use() => self.find_tool_use(json),
            Content::Text(text) => self.find_text(text),
        };
        match (place, piece.value.text()) {
            (Some(place), _) => Finding::new(Level::Verbatim, format!("at {place}")),
            (None, Some(text)) if self.is_in_unstructured(text) => {
                Finding::new(Level::Extracted, "part of a body that has no structure")
            }
            _ if !self.decoded.opaque.is_empty() => Finding::new(
                Level::Unverified,
                "the response is not in a format that the host reads",
            ),
            (None, Some(text)) => Finding::altered(self.describe(text)),
            (None, None) => {
                Finding::altered(format!("invented: the service sent no such {}", piece.data_type))
            }
        }
    }

    fn find_text(&self, text: &str) -> Option<String> {
        let whole = || {
            let frames = self
                .exchanges
                .iter()
                .flat_map(|exchange| &exchange.frames)
                .filter(|frame| !frame.sent);
            let mut raw = self
                .exchanges
                .iter()
                .map(|exchange| &exchange.response_body[..])
                .chain(frames.map(|frame| &frame.data[..]));
            raw.any(|bytes| bytes == text.as_bytes()).then(|| "the whole body".to_owned())
        };
        let single = self
            .decoded
            .fields
            .iter()
            .find(|field| field.text == text)
            .map(|field| field.place.to_string());
        let joined = || {
            self.joined().iter().find(|(_, joined)| joined == text).map(|(path, _)| path.clone())
        };
        let parts = || parts::find(self.decoded, text, &self.texts);
        single.or_else(whole).or_else(joined).or_else(|| self.find_structure(text)).or_else(parts)
    }

    /// A reply that is an object or a list in the body, written out as JSON.
    fn find_structure(&self, text: &str) -> Option<String> {
        let mut inner = Decoded::default();
        inner.body(text.as_bytes(), None);
        let first = inner
            .fields
            .first()
            .filter(|_| text.starts_with(['{', '[']) && inner.unstructured.is_empty())?;
        let same = |window: &&[Field]| {
            window
                .iter()
                .zip(&inner.fields)
                .all(|(a, b)| a.text == b.text && a.place.ends_with(&*b.place))
        };
        let found = self.decoded.fields.windows(inner.fields.len()).find(same)?;
        Some(found[0].place.trim_end_matches(&*first.place).trim_end_matches('.').to_owned())
    }

    fn find_tool_use(&self, json: &str) -> Option<String> {
        // Streamed arguments are JSON only once they are joined.
        let mut streamed = Decoded::default();
        self.joined().iter().for_each(|(path, text)| streamed.push(path, text));
        let fields = || self.decoded.fields.iter().chain(&streamed.fields);
        let values: HashSet<_> = fields().map(|field| field.text.as_str()).collect();
        let is_present = |json: &str| {
            tool_values(json).iter().all(|value| value.is_empty() || values.contains(&**value))
        };
        let is_present_in_parts = || {
            let call: Metadata = serde_json::from_str(json).ok()?;
            let is_found = |key: &str| match (key, call.get(key)) {
                (_, None) => true,
                // Some built-in tools have no name but the key that they come under.
                ("name", Some(Value::String(name))) => {
                    values.contains(&**name)
                        || fields().any(|it| it.place.split(['.', '[']).any(|key| key == name))
                }
                // The fragments of several calls may follow each other at one path.
                ("arguments", Some(Value::String(text))) if self.find_text(text).is_some() => true,
                (_, Some(value)) => is_present(&serde_json::json!({key: value}).to_string()),
            };
            Some(
                call.contains_key("name")
                    && ["name", "arguments", "output"].into_iter().all(is_found),
            )
        };
        (is_present(json) || is_present_in_parts() == Some(true)).then(|| "its fields".to_owned())
    }

    fn is_in_unstructured(&self, text: &str) -> bool {
        let mut bodies = self.decoded.unstructured.iter().map(|at| &self.decoded.fields[*at].text);
        bodies.any(|body| {
            body.contains(text) || html_escape::decode_html_entities(body).contains(text)
        })
    }

    fn joined(&self) -> &[(String, String)] {
        self.joined.get_or_init(|| {
            let mut groups: HashMap<_, Vec<&str>> = HashMap::new();
            for field in self.decoded.fields.iter().filter(|field| field.is_text) {
                let path = field.path();
                for tag in [None, Some((0, field.tags[0])), Some((1, field.tags[1]))] {
                    groups.entry((path.clone(), tag)).or_default().push(&field.text);
                }
            }
            let mut joined = Vec::new();
            for ((path, _), values) in groups {
                // Bare events and frames share their path with a greeting and an end marker.
                if path == "events[]" || path == "frames[]" {
                    let skipped = if path == "frames[]" { 0..values.len().min(8) } else { 0..1 };
                    for start in skipped {
                        joined.push((path.clone(), values[start..values.len() - 1].concat()));
                        joined.push((path.clone(), values[start..].concat()));
                    }
                } else if values.len() > 1 {
                    joined.push((path, values.concat()));
                }
            }
            joined.sort_unstable();
            joined.dedup();
            joined
        })
    }

    fn describe(&self, reply: &str) -> String {
        let singles = self
            .decoded
            .fields
            .iter()
            .filter(|field| field.is_text)
            .map(|field| (&*field.place, &*field.text));
        let values: Vec<_> =
            singles.chain(self.joined().iter().map(|(path, text)| (&**path, &**text))).collect();
        let longer = values
            .iter()
            .filter(|(_, sent)| sent.contains(reply))
            .min_by_key(|(_, sent)| sent.len());
        // An id or a single letter is in many a sentence by chance.
        let part = |sent: &str| sent.len() * 4 >= reply.len() && reply.contains(sent);
        let shorter =
            values.iter().filter(|(_, sent)| part(sent)).max_by_key(|(_, sent)| sent.len());
        match (longer, shorter) {
            (Some((place, sent)), _) => format!(
                "trimmed: the service sent {} at {place}",
                surroundings(sent, reply).unwrap_or_default()
            ),
            (_, Some((place, sent))) => format!(
                "wrapped: the plugin put {} ({place})",
                surroundings(reply, sent).unwrap_or_default()
            ),
            _ => format!("invented: {} is not in what the service sent", quoted(reply)),
        }
    }

    /// The verdict on a reply with no content: did the service say nothing?
    fn check_silence(&self) -> Finding {
        let fields = || self.decoded.fields.iter().filter(|field| field.parent.is_none());
        let is_blank = |field: &Field| {
            field.text.is_empty()
                || (!field.is_text && matches!(field.text.as_str(), "null" | "false"))
        };
        let at_reply_key = || fields().filter(|field| REPLY_KEYS.contains(&field.key()));
        let said = at_reply_key().find(|field| field.is_text && !is_blank(field));
        // Beside a blank reply, other text is an echo of the prompt. In a stream it is a delta.
        let said = said.filter(|said| {
            at_reply_key().all(|field| !is_blank(field) || field.place == said.place)
        });
        let error = || {
            fields().find(|field| {
                field.is_text
                    && !is_blank(field)
                    && field.place.split('.').any(|key| key == "error")
            })
        };
        let mut pages = self.decoded.unstructured.iter().map(|at| &self.decoded.fields[*at]);
        let page = pages.find(|field| field.place == "the body" && !field.text.trim().is_empty());
        match said.or_else(error).or(page) {
            Some(field) => Finding::altered(format!(
                "dropped: the service sent {} at {}",
                quoted(&field.text),
                field.place
            )),
            None if !self.decoded.opaque.is_empty() => Finding::default(),
            None => Finding::new(Level::Verbatim, "the service sent no content"),
        }
    }
}
