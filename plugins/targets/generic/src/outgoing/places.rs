//! Works out from a template's own text how each of its slots must be escaped.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::slots::MARK;

#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    /// Between the quotes of a JSON string.
    JsonString,
    /// A whole JSON value.
    JsonValue,
    /// Directly inside a JSON array, which a list is spread into.
    JsonItems,
    Percent,
    Xml,
    /// Among the headers of a part, where only a file's name and type may stand.
    PartHeader,
}

/// The escapes of one slot, innermost first: JSON in a form field has two.
pub type Place = Vec<Escape>;

pub enum Format {
    Text,
    Json,
    Form,
    Multipart {
        boundary: String,
    },
    Xml,
    Url,
    /// Text, or JSON with a protocol's framing around it, as in `42["say", "hi"]`.
    Frame,
}

impl Format {
    /// The place of each mark in `text`, in order, or what is wrong with the text.
    pub fn places(&self, text: &str) -> Result<Vec<Place>, String> {
        match self {
            Format::Text => Ok(plain(text)),
            Format::Json => json(text).map_err(not_json),
            Format::Form => Ok(form(text)),
            Format::Multipart { boundary } => multipart(text, boundary),
            Format::Xml => xml(text),
            Format::Url => {
                let (path, query) = text.split_once('?').unwrap_or((text, ""));
                Ok([within(Escape::Percent, plain(path)), form(query)].concat())
            }
            Format::Frame => frame(text),
        }
    }
}

/// Whether the text is a JSON object or array. The quote keeps `[{PROMPT}]` plain text.
pub fn is_json(text: &str) -> bool {
    embedded_json(text).is_some()
}

/// Whether the text starts as only JSON does, so that a mistake in it should be reported.
pub fn opens_json(text: &str) -> bool {
    let inside = text.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    inside.starts_with('{') || (inside.starts_with('"') && text.trim_start().starts_with('['))
}

fn not_json(error: serde_json::Error) -> String {
    format!(
        "this is not valid JSON ({error}, not counting slots); write it as \
         {{\"q\": \"{{PROMPT}}\"}}, in single quotes in TOML"
    )
}

fn plain(text: &str) -> Vec<Place> {
    text.matches(MARK).map(|_| Place::new()).collect()
}

fn within(escape: Escape, mut places: Vec<Place>) -> Vec<Place> {
    places.iter_mut().for_each(|place| place.push(escape));
    places
}

fn embedded_json(text: &str) -> Option<Vec<Place>> {
    let likely = text.trim_start().starts_with(['{', '[']) && text.contains('"');
    likely.then(|| json(text).ok())?
}

/// The decoded value of a string, form field or part, which may itself be JSON.
fn field(text: &str) -> Vec<Place> {
    embedded_json(text).unwrap_or_else(|| plain(text))
}

fn json(text: &str) -> serde_json::Result<Vec<Place>> {
    let (mut places, mut open, mut filled, mut rest) =
        (Vec::new(), Vec::new(), String::new(), text);
    while let Some(first) = rest.chars().next() {
        let token;
        (token, rest) =
            rest.split_at(if first == '"' { string_length(rest) } else { first.len_utf8() });
        match first {
            '"' if token.contains(MARK) => {
                // A bad string is reported below, with its place in the whole text.
                let decoded: String = serde_json::from_str(token).unwrap_or_default();
                places.extend(within(Escape::JsonString, field(&decoded)));
            }
            '{' | '[' => open.push(first),
            '}' | ']' => _ = open.pop(),
            MARK if open.last() == Some(&'[') => places.push(vec![Escape::JsonItems]),
            MARK => places.push(vec![Escape::JsonValue]),
            _ => {}
        }
        filled += if first == MARK { "null" } else { token };
    }
    // Several documents in a row are JSON Lines.
    for document in serde_json::Deserializer::from_str(&filled).into_iter::<Value>() {
        document?;
    }
    Ok(places)
}

/// The length of the JSON string that `text` starts with, quotes included.
fn string_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'"' => return index + 1,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    text.len()
}

fn form(text: &str) -> Vec<Place> {
    let names_and_values = text.split('&').flat_map(|pair| pair.splitn(2, '='));
    let places = names_and_values.flat_map(|encoded| {
        field(&percent_decode_str(&encoded.replace('+', " ")).decode_utf8_lossy())
    });
    within(Escape::Percent, places.collect())
}

fn multipart(text: &str, boundary: &str) -> Result<Vec<Place>, String> {
    let delimiter = format!("--{boundary}");
    let Some((parts, epilogue)) = text.rsplit_once(&format!("{delimiter}--")) else {
        return Err(format!("a multipart body must end with the line {delimiter}--"));
    };
    let mut places = Vec::new();
    for part in parts.split(&delimiter) {
        let (head, content) = part.split_once("\r\n\r\n").unwrap_or((part, ""));
        if epilogue.contains(MARK) {
            return Err("a slot must be in a part, before the line that ends the body".into());
        }
        places.extend(within(Escape::PartHeader, plain(head)));
        places.extend(field(content));
    }
    Ok(places)
}

fn xml(text: &str) -> Result<Vec<Place>, String> {
    let mut sections = text.split("<![CDATA[").skip(1);
    if sections.any(|section| section.split("]]>").next().is_some_and(|data| data.contains(MARK))) {
        return Err("a slot cannot be escaped inside CDATA; remove the CDATA markers".into());
    }
    Ok(within(Escape::Xml, plain(text)))
}

fn frame(text: &str) -> Result<Vec<Place>, String> {
    // SignalR ends each document with a record separator.
    let text = text.replace('\u{1e}', " ");
    if let (Some(start), Some(end)) = (text.find(['{', '[']), text.rfind(['}', ']']))
        && let Some(places) = text.get(start..=end).and_then(embedded_json)
    {
        return Ok([plain(&text[..start]), places, plain(&text[end..])].concat());
    }
    let unframed = text.trim_start_matches(|c: char| c.is_ascii_digit());
    if opens_json(unframed) { json(unframed).map_err(not_json) } else { Ok(plain(&text)) }
}
