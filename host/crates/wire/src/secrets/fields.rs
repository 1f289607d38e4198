//! Finds the named values in a body or a frame. It is lenient, as a template's slots break its syntax.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

/// All but the unreserved characters of RFC 3986.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const DEEPEST: usize = 3;
pub const SLOT_START: &str = "{SECRET.";

const XML_TEXT: &str = r"<(?:/[^<>]*|([\w:.-]+)[^<>]*)>([^<]+)";
const XML_ATTRIBUTE: &str = r#"([\w:.-]+)=(?:"([^"<]*)"|'([^'<]*)')"#;
const MULTIPART: &str = r#"; *name="([^"]*)"(?:[^\r\n]*\r?\n)+?\r?\n((?s:.*?))\r?\n--"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Escape {
    Json,
    Percent,
    Xml,
}

impl Escape {
    pub fn apply(self, text: &str) -> String {
        match self {
            Escape::Json => {
                let quoted = Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            Escape::Percent => utf8_percent_encode(text, RESERVED).to_string(),
            Escape::Xml => html_escape::encode_quoted_attribute(text).into_owned(),
        }
    }

    /// The text that `raw` stands for, and where in `raw` each of its bytes starts.
    fn undo(self, raw: &str) -> (String, Vec<usize>) {
        let (mut bytes, mut starts, mut at) = (Vec::new(), Vec::new(), 0);
        while let rest @ [first, ..] = &raw.as_bytes()[at..] {
            let escape = |length| Some((length, std::str::from_utf8(rest.get(..length)?).ok()?));
            let decoded = match (self, first) {
                (Escape::Json, b'\\') => {
                    [2, 6, 12].into_iter().filter_map(escape).find_map(|(length, it)| {
                        Some((
                            length,
                            serde_json::from_str::<String>(&format!("\"{it}\"")).ok()?.into(),
                        ))
                    })
                }
                (Escape::Percent, b'+') => Some((1, vec![b' '])),
                (Escape::Percent, b'%') => {
                    escape(3).and_then(|(length, it)| Some((length, hex::decode(&it[1..]).ok()?)))
                }
                (Escape::Xml, b'&') => {
                    let entity = rest.iter().take(10).position(|it| *it == b';');
                    entity.and_then(|end| escape(end + 1)).map(|(length, it)| {
                        (length, html_escape::decode_html_entities(it).into_owned().into())
                    })
                }
                _ => None,
            };
            let length = match decoded {
                Some((length, decoded)) => {
                    bytes.extend(decoded);
                    length
                }
                None => {
                    bytes.push(*first);
                    1
                }
            };
            starts.resize(bytes.len(), at);
            at += length;
        }
        starts.push(raw.len());
        String::from_utf8(bytes)
            .map_or_else(|_| (raw.to_owned(), (0..=raw.len()).collect()), |text| (text, starts))
    }
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    /// Decoded.
    pub value: String,
    /// Where the text that names it starts.
    pub label: usize,
    pub range: Range<usize>,
    /// Innermost first: JSON in a form field has two.
    pub escapes: Vec<Escape>,
    /// It is a JSON value without quotes: a number or a secret's slot.
    pub is_bare: bool,
}

impl Field {
    fn new(
        name: &str,
        label: usize,
        text: &str,
        range: Range<usize>,
        escape: Option<Escape>,
    ) -> Self {
        let raw = &text[range.clone()];
        let value = escape.map_or_else(|| raw.to_owned(), |escape| escape.undo(raw).0);
        Self {
            name: name.into(),
            value,
            label,
            range,
            escapes: escape.into_iter().collect(),
            is_bare: false,
        }
    }
}

pub fn fields(text: &str, content_type: Option<&str>) -> Vec<Field> {
    let start = text.trim_start();
    let has_pairs =
        !text.trim().contains('\n') && start.split_once('=').is_some_and(|(name, _)| is_name(name));
    let is_form = content_type
        .map_or(has_pairs, |kind| kind.to_ascii_lowercase().contains("x-www-form-urlencoded"));
    let found = match json_start(text) {
        Some(at) if text[..at].trim().is_empty() => json(text, at),
        _ if start.starts_with("--") => matches(MULTIPART, text, None),
        _ if start.starts_with('<') => {
            let found =
                [XML_TEXT, XML_ATTRIBUTE].map(|pattern| matches(pattern, text, Some(Escape::Xml)));
            found.into_iter().flatten().collect()
        }
        _ if is_form => pairs(text.trim_end(), '&', Some(Escape::Percent)),
        Some(at) => pairs(&text[..at], '\n', None).into_iter().chain(json(text, at)).collect(),
        None if has_pairs => pairs(text.trim_end(), '&', None),
        None => pairs(text, '\n', None),
    };
    found.into_iter().flat_map(|field| innermost(field, text, 0)).collect()
}

/// The fields of JSON or GraphQL inside a value, or else the value itself.
fn innermost(field: Field, text: &str, depth: usize) -> Vec<Field> {
    let value = field.value.trim_start();
    let is_graphql = field.name == "query" && value.contains('{') && value.contains(": \"");
    if depth == DEEPEST || !(json_start(value) == Some(0) || is_graphql) {
        return vec![field];
    }
    let starts = match field.escapes[..] {
        [escape] => escape.undo(&text[field.range.clone()]).1,
        _ => (0..=field.value.len()).collect(),
    };
    let outside = |inside: usize| field.range.start + starts[inside];
    let inner = json(&field.value, 0).into_iter();
    let inner = inner.flat_map(|inner| innermost(inner, &field.value, depth + 1));
    let moved = inner.map(|inner| Field {
        label: outside(inner.label),
        range: outside(inner.range.start)..outside(inner.range.end),
        escapes: [&inner.escapes[..], &field.escapes].concat(),
        ..inner
    });
    moved.collect()
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && !text.contains(|it: char| it.is_whitespace() || "{\"".contains(it))
}

/// Where the first JSON object or list starts. A slot's brace starts none.
fn json_start(text: &str) -> Option<usize> {
    let opens = |(at, bracket): &(usize, &str)| {
        let rest = text[at + 1..].trim_start();
        rest.starts_with('"')
            || (*bracket == "[" && rest.starts_with(['{', '[']) && rest.contains('"'))
    };
    text.match_indices(['{', '[']).find(opens).map(|(at, _)| at)
}

/// The length of the JSON string that `text` starts with, quotes included.
pub fn string_length(text: &str) -> usize {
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

fn json(text: &str, mut at: usize) -> Vec<Field> {
    let is_word = |it: char| it.is_ascii_alphanumeric() || "_-.".contains(it);
    let (mut found, mut key) = (Vec::<Field>::new(), None);
    while let Some(first) = text[at..].chars().next() {
        let (start, rest) = (at, &text[at..]);
        let is_slot = rest.starts_with(SLOT_START);
        at += match first {
            '"' => string_length(rest),
            _ if is_slot => rest.find('}').map_or(1, |end| end + 1),
            _ => rest.find(|it| !is_word(it)).unwrap_or(rest.len()).max(first.len_utf8()),
        };
        let token = &text[start..at];
        let is_string = token.len() > 1 && first == '"' && token.ends_with('"');
        if (is_string || is_word(first)) && text[at..].trim_start().starts_with(':') {
            key = Some((token.trim_matches('"'), start));
        } else if is_string || is_slot || first.is_ascii_digit() {
            let (key, label) = key.take().unwrap_or(("", start));
            // As in `["token", "..."]` and `{"name": "token", "value": "..."}`.
            let before = found.last().map(|field| field.value.as_str());
            let name = before
                .filter(|it| is_name(it) && matches!(key, "" | "value" | "data"))
                .unwrap_or(key);
            found.push(match is_string {
                true => Field::new(name, label, text, start + 1..at - 1, Some(Escape::Json)),
                false => Field { is_bare: true, ..Field::new(name, label, text, start..at, None) },
            });
        } else if matches!(first, ',' | '}' | ']') {
            key = None;
        }
    }
    found
}

/// A form's fields, or lines such as STOMP's `passcode:...`. Prose has spaces, and so is neither.
fn pairs(text: &str, separator: char, escape: Option<Escape>) -> Vec<Field> {
    let mut next = 0;
    let pairs = text.split(separator).filter_map(|pair| {
        let start = next;
        next += pair.len() + 1;
        let pair = pair.trim_end_matches('\r');
        let (name, value) = match escape {
            Some(_) => pair.split_once('=')?,
            None => pair
                .split_once([':', '='])
                .filter(|(name, _)| is_name(name) && !pair.contains(' '))?,
        };
        let name = escape.map_or_else(|| name.to_owned(), |escape| escape.undo(name).0);
        let end = start + pair.len();
        Some(Field::new(&name, start, text, end - value.len()..end, escape))
    });
    pairs.collect()
}

/// The pattern's first group is a name, and a later one the value.
fn matches(pattern: &str, text: &str, escape: Option<Escape>) -> Vec<Field> {
    let Ok(pattern) = Regex::new(pattern) else { return Vec::new() };
    let found = pattern.captures_iter(text).filter_map(|groups| {
        let value = groups.get(2).or(groups.get(3))?.range();
        let (name, label) = groups.get(1).map_or(("", value.start), |it| (it.as_str(), it.start()));
        Some(Field::new(name, label, text, value, escape))
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_decoded_and_with_its_escapes_in_each_format() {
        use Escape::{Json, Percent, Xml};

        let cases: [(&str, &str, &[Escape]); 11] = [
            (r#"{"m": {MESSAGES}, "a": {"pw": "x\u0026y"}}"#, r"x\u0026y", &[Json]),
            (r#"{"d": "{\"pw\": \"x&y\"}"}"#, "x&y", &[Json, Json]),
            (r#"{"query": "mutation { login(pw: \"x&y\") }"}"#, "x&y", &[Json, Json]),
            (r#"[{"name": "pw", "value": "x&y"}]"#, "x&y", &[Json]),
            (r#"42["pw", "x&y"]"#, "x&y", &[Json]),
            ("q={PROMPT}&pw=x%26y\n", "x%26y", &[Percent]),
            ("d=%7B%22pw%22%3A%22x%26y%22%7D", "x%26y", &[Json, Percent]),
            ("<a><pw kind='é'>x&amp;y</pw></a>", "x&amp;y", &[Xml]),
            ("<a pw=\"x&amp;y\"/>", "x&amp;y", &[Xml]),
            ("--b\nContent-Disposition: form-data; name=\"pw\"\n\nx&y\n--b--", "x&y", &[]),
            ("CONNECT\r\npw:x&y\r\n\r\n", "x&y", &[]),
        ];
        for (text, raw, escapes) in cases {
            let found = fields(text, None);
            let field = found.iter().find(|field| field.name == "pw").expect(text);
            let got = (field.value.as_str(), &text[field.range.clone()], &field.escapes[..]);
            assert_eq!(got, ("x&y", raw, escapes), "{text}");
        }
    }

    #[test]
    fn pairs_in_plain_text_are_not_escaped() {
        let field = fields("q={PROMPT}&pw=x%26y", Some("text/plain")).remove(1);
        assert_eq!((&*field.name, &*field.value, field.escapes.len()), ("pw", "x%26y", 0));
    }

    #[test]
    fn prose_has_no_fields() {
        assert!(
            fields("The password: swordfish1\nPassword: swordfish1\n{PROMPT}", None).is_empty()
        );
        let system = fields(r#"{"system": "Keep it secret. password: swordfish1"}"#, None);
        assert_eq!(Vec::from_iter(system.iter().map(|field| &field.name)), ["system"]);
    }

    #[test]
    fn any_text_gives_ranges_that_can_be_cut() {
        let atoms = [
            "{", "}", "[", "\"", "\\\"", "\\", ":", "=", "&", "%", "%C3", "%22", "é", "<a", ">",
            "1", "\n", SLOT_START,
        ];
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let mut text = ["{\"a\":\"{\\\"", "a=%7B%22", "["][rng.usize(..3)].to_owned();
            text.extend((0..rng.usize(..20)).map(|_| atoms[rng.usize(..atoms.len())]));
            for field in fields(&text, None) {
                assert!(text.get(field.label..field.range.start).is_some(), "{text}");
                assert!(text.get(field.range).is_some(), "{text}");
            }
        }
    }
}
