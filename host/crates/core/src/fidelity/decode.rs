//! Turns bodies, URLs and frames into the values that they carry, so that escaping is no difference.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use compact_str::CompactString;
use serde::Deserialize;
use serde_json::Value;

use super::surrogates;
use super::tree::Node;
use crate::Media;

/// Keys whose values tell one stream of deltas from another at the same path.
const TAG_KEYS: [&str; 9] =
    ["type", "event", "kind", "role", "thought", "channel", "phase", "sender", "target"];
const INDEX_KEYS: [&str; 4] = ["index", "output_index", "content_index", "summary_index"];
/// Bounds the memory that a body with long keys and many values can take.
const LONGEST_PLACE: usize = 200;
const DEEPEST_EMBEDDING: usize = 3;
const USUAL_FIELDS: usize = 16;

/// One decoded value.
#[derive(Debug)]
pub struct Field {
    /// Such as `messages[0].content`.
    pub place: CompactString,
    pub text: CompactString,
    /// False for a number, a boolean and null, whose `text` is their JSON.
    pub is_text: bool,
    /// The string that this was found in, if that string was itself JSON.
    pub parent: Option<usize>,
    pub has_children: bool,
    /// Digests of the tags around it, without and with the indexes.
    pub tags: [u64; 2],
}

impl Field {
    pub fn key(&self) -> &str {
        self.place.rsplit('.').next().unwrap_or_default()
    }

    /// The place without its indexes, which all the blocks or deltas of one reply share.
    pub fn path(&self) -> String {
        let mut parts = self.place.split('[');
        let first = parts.next().unwrap_or_default();
        parts.fold(first.to_owned(), |path, part| {
            path + "[" + part.trim_start_matches(|c: char| c.is_ascii_digit())
        })
    }
}

#[derive(Debug, Default)]
pub struct Decoded {
    pub fields: Vec<Field>,
    /// Text with no structure, such as HTML. Each is also in `fields`.
    pub unstructured: Vec<usize>,
    /// Bytes that are not text.
    pub opaque: Vec<Vec<u8>>,
    /// The objects that are events, frames or members of a list: how deep each is, and its `fields`.
    pub items: Vec<(usize, Range<usize>)>,
}

impl Decoded {
    pub fn push(&mut self, place: &str, text: &str) {
        self.walk(Node::Text(text.into()), &mut place.into(), None, [0; 2], 0);
    }

    pub fn url(&mut self, url: &url::Url) {
        for segment in
            url.path_segments().into_iter().flatten().filter(|segment| !segment.is_empty())
        {
            self.push(
                "the URL's path",
                &percent_encoding::percent_decode_str(segment).decode_utf8_lossy(),
            );
        }
        for (key, value) in url.query_pairs() {
            self.push(&format!("query.{key}"), &value);
        }
    }

    pub fn body(&mut self, body: &[u8], content_type: Option<&str>) {
        let content_type = content_type.unwrap_or_default();
        if body.is_empty() {
            return;
        }
        if let Some((_, boundary)) = content_type.split_once("boundary=") {
            return self
                .multipart(body, boundary.split(';').next().unwrap_or_default().trim_matches('"'));
        }
        let Ok(text) = std::str::from_utf8(body) else {
            return self.opaque.push(body.to_vec());
        };
        let unmarked = text.trim_start_matches('\u{feff}');
        if let Some(document) = parse_structure(unmarked) {
            self.fields.reserve(USUAL_FIELDS);
            self.walk(document, &mut String::with_capacity(LONGEST_PLACE), None, [0; 2], 0);
        } else if content_type.contains("x-www-form-urlencoded") {
            for (key, value) in url::form_urlencoded::parse(body) {
                self.push(&format!("form.{key}"), &value);
            }
        } else if content_type.contains("event-stream")
            || ["data:", "event:"].iter().any(|start| unmarked.starts_with(start))
            || (unmarked.starts_with(':') && unmarked.contains("\ndata:"))
        {
            self.events(unmarked);
        } else if !self.documents(unmarked.split('\n'), "lines[]") {
            self.unstructured.push(self.fields.len());
            self.push("the body", text);
        }
    }

    pub fn frame(&mut self, data: &[u8]) {
        let Ok(text) = std::str::from_utf8(data) else {
            return self.opaque.push(data.to_vec());
        };
        // Socket.IO puts digits before its JSON, and SignalR a record separator after it.
        let records = text.trim_start_matches(|c: char| c.is_ascii_digit()).split('\u{1e}');
        if !self.documents(records, "frames[]") {
            self.unstructured.push(self.fields.len());
            self.push("frames[]", text);
        }
    }

    /// Decodes the parts if they are all JSON.
    fn documents<'a>(&mut self, parts: impl Iterator<Item = &'a str>, place: &str) -> bool {
        // Vercel's AI SDK names each line, as `0:"Hello"`.
        let parse = |part: &'a str| match part.split_at_checked(2) {
            Some((name, json)) if matches!(name.as_bytes(), [b'0'..=b'9' | b'a'..=b'z', b':']) => {
                Some((digest(0, name), parse_structure(json)?))
            }
            _ => Some((0, parse_structure(part)?)),
        };
        let parsed: Option<Vec<_>> =
            parts.filter(|part| !part.trim().is_empty()).map(parse).collect();
        let Some(documents) = parsed.filter(|documents| !documents.is_empty()) else {
            return false;
        };
        for (tag, document) in documents {
            self.walk(document, &mut place.to_owned(), None, [tag; 2], 0);
        }
        true
    }

    fn events(&mut self, stream: &str) {
        let stream = stream.replace("\r\n", "\n").replace('\r', "\n");
        for event in stream.split("\n\n") {
            let values = |field: &'static str| {
                let lines =
                    event.split('\n').map(|line| line.split_once(':').unwrap_or((line, "")));
                lines
                    .filter(move |(name, _)| *name == field)
                    .map(|(_, value)| value.strip_prefix(' ').unwrap_or(value))
            };
            let data: Vec<_> = values("data").collect();
            if !data.is_empty() {
                let tags = [digest(0, values("event").next_back().unwrap_or("message")); 2];
                let data = data.join("\n");
                let object = parse_structure(&data).filter(|it| matches!(it, Node::Object(_)));
                let value = object.unwrap_or(Node::Text(data.as_str().into()));
                self.walk(value, &mut "events[]".to_owned(), None, tags, 0);
            }
        }
    }

    fn multipart(&mut self, body: &[u8], boundary: &str) {
        let delimiter = format!("--{boundary}");
        let starts: Vec<_> = memchr::memmem::find_iter(body, &delimiter).collect();
        for bounds in starts.windows(2) {
            let part = &body[bounds[0] + delimiter.len()..bounds[1]];
            let Some(head_end) = memchr::memmem::find(part, b"\r\n\r\n") else { continue };
            let head = String::from_utf8_lossy(&part[..head_end]);
            let name = head
                .split("name=\"")
                .nth(1)
                .and_then(|rest| rest.split('"').next())
                .unwrap_or_default();
            let content = &part[head_end + 4..];
            let content = content.strip_suffix(b"\r\n").unwrap_or(content);
            match std::str::from_utf8(content) {
                Ok(text) => self.push(&format!("form.{name}"), text),
                Err(_) => self.opaque.push(content.to_vec()),
            }
        }
    }

    fn walk(
        &mut self,
        value: Node,
        place: &mut String,
        parent: Option<usize>,
        mut tags: [u64; 2],
        depth: usize,
    ) {
        let base = place.len();
        let mut leaf = |text, is_text| {
            self.fields.push(Field {
                place: place.as_str().into(),
                text,
                is_text,
                parent,
                has_children: false,
                tags,
            });
        };
        match value {
            Node::Object(entries) => {
                for (key, value) in &entries {
                    let value = match value {
                        Node::Text(text) => (true, &**text),
                        Node::Scalar(json) => (false, json.as_str()),
                        _ => continue,
                    };
                    if TAG_KEYS.contains(&&**key) {
                        tags = tags.map(|tag| digest(tag, value));
                    } else if INDEX_KEYS.contains(&&**key) {
                        tags[1] = digest(tags[1], value);
                    }
                }
                let start = self.fields.len();
                for (key, value) in entries {
                    if base + key.len() < LONGEST_PLACE {
                        place.extend([if base == 0 { "" } else { "." }, &key]);
                    }
                    self.walk(value, place, parent, tags, depth);
                    place.truncate(base);
                }
                if place.ends_with(']') {
                    self.items.push((place.matches('[').count(), start..self.fields.len()));
                }
            }
            Node::List(items) => {
                for (index, item) in items.into_iter().enumerate() {
                    if base < LONGEST_PLACE {
                        let _ = write!(place, "[{index}]");
                    }
                    self.walk(item, place, parent, tags, depth);
                    place.truncate(base);
                }
            }
            Node::Text(text) => {
                let embedded =
                    if depth < DEEPEST_EMBEDDING { parse_structure(&text) } else { None };
                leaf(CompactString::new(&text), true);
                if let Some(document) = embedded {
                    let at = self.fields.len() - 1;
                    self.fields[at].has_children = true;
                    place.push_str("(JSON)");
                    self.walk(document, place, Some(at), tags, depth + 1);
                    place.truncate(base);
                }
            }
            Node::Scalar(json) => leaf(json, false),
        }
    }

    /// Where these bytes are, raw or in base64.
    pub fn find_media(&self, media: &Media) -> Option<String> {
        let encoded = BASE64_STANDARD.encode(&media.data);
        let unpadded = encoded.trim_end_matches('=');
        let holds = |field: &&Field| {
            let text =
                field.text.split_once(";base64,").map_or(field.text.as_str(), |(_, data)| data);
            let text = text.trim_end_matches('=');
            let same_length = text.len() == unpadded.len();
            field.text.as_bytes() == media.data
                || (same_length
                    && (text == unpadded || text.replace('-', "+").replace('_', "/") == unpadded))
        };
        let raw =
            || self.opaque.iter().any(|bytes| memchr::memmem::find(bytes, &media.data).is_some());
        self.fields
            .iter()
            .find(holds)
            .map(|field| field.place.to_string())
            .or_else(|| raw().then(|| "the body".to_owned()))
    }
}

/// JSON with something inside it. A bare number or word is plain text.
fn parse_structure(text: &str) -> Option<Node<'_>> {
    let mended = || {
        let json = surrogates::replace_lone(text)?;
        let mut reader = serde_json::Deserializer::from_reader(json.as_bytes());
        Node::deserialize(&mut reader).ok().filter(|_| reader.end().is_ok())
    };
    let is_structure = text.trim_start().starts_with(['{', '[', '"']);
    is_structure.then(|| serde_json::from_str(text).ok().or_else(mended))?
}

fn digest(earlier: u64, tag: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    (earlier, tag).hash(&mut hasher);
    hasher.finish()
}

/// The values of a tool call or result that every provider's format has to carry. Ids and type
/// names are left out, since formats differ in them.
pub fn tool_values(json: &str) -> Vec<String> {
    let mut decoded = Decoded::default();
    let document: Value = serde_json::from_str(json).unwrap_or_else(|_| json.into());
    let content = document.get("function").unwrap_or(&document);
    let parts: Vec<_> =
        ["name", "arguments", "output"].iter().filter_map(|key| content.get(key)).collect();
    let parts = if parts.is_empty() { vec![content] } else { parts };
    for part in parts.into_iter().flat_map(Node::deserialize) {
        decoded.walk(part, &mut String::new(), None, [0; 2], 0);
    }
    decoded
        .fields
        .into_iter()
        .filter(|field| !field.has_children)
        .map(|field| field.text.into())
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SHARDS: &str = r#"(data: ?|event: ?|\n|\r\n|\n\n|[\[\]{}:,"\\=&%é1]|"a":|\\ud83d|--b|name="|\x{feff}|\x1e|42){0,30}"#;
    const TYPES: [&str; 5] = [
        "application/json",
        "text/event-stream",
        "application/x-www-form-urlencoded",
        "multipart/form-data; boundary=b",
        "text/plain",
    ];

    fn texts(body: &str, content_type: &str) -> Vec<String> {
        let mut decoded = Decoded::default();
        decoded.body(body.as_bytes(), Some(content_type));
        decoded.fields.iter().map(|field| field.text.to_string()).collect()
    }

    proptest! {
        #[test]
        fn any_body_decodes_to_fields_that_refer_to_each_other(
            body in SHARDS,
            content_type in prop::sample::select(&TYPES[..]),
        ) {
            let mut decoded = Decoded::default();
            decoded.body(body.as_bytes(), Some(content_type));
            decoded.frame(body.as_bytes());
            let count = decoded.fields.len();
            prop_assert!(decoded.items.iter().all(|(_, fields)| fields.end <= count));
            prop_assert!(decoded.unstructured.iter().all(|field| *field < count));
            for (at, field) in decoded.fields.iter().enumerate() {
                prop_assert!(field.parent.is_none_or(|parent| parent < at));
            }
        }

        #[test]
        fn a_text_is_found_however_it_is_wrapped(text in r"x(?s:.){0,20}", end in "\n|\r\n") {
            let json = serde_json::json!({"text": text}).to_string();
            let form: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
            let bodies = [
                json.clone(),
                format!(": ping{end}{end}event: delta{end}data: {json}{end}{end}"),
                format!("text={form}"),
                format!("--b\r\ncontent-disposition: form-data; name=\"text\"\r\n\r\n{text}\r\n--b--\r\n"),
                format!("{json}{end}{json}{end}"),
            ];
            for (body, content_type) in bodies.iter().zip(TYPES) {
                prop_assert!(texts(body, content_type).contains(&text), "{content_type}");
            }
        }
    }
}
