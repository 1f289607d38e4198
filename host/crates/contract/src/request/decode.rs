//! Turns a body or a query into a document, so that escaping is no difference.

use std::borrow::Cow;

use url::Url;

use crate::json::Node;

pub enum Format<'a> {
    Form,
    Multipart(&'a str),
    Xml,
    /// JSON, or else text.
    Other,
}

impl<'a> Format<'a> {
    pub fn of(content_type: &'a str) -> Self {
        let mut parts = content_type.split(';').map(str::trim);
        let name = parts.next().unwrap_or_default().to_ascii_lowercase();
        let mut parameters = parts.filter_map(|parameter| parameter.split_once('='));
        match parameters.find(|(key, _)| key.eq_ignore_ascii_case("boundary")) {
            Some((_, boundary)) if name.starts_with("multipart/") => {
                Self::Multipart(boundary.trim_matches('"'))
            }
            _ if name == "application/x-www-form-urlencoded" => Self::Form,
            _ if name.ends_with("xml") => Self::Xml,
            _ => Self::Other,
        }
    }
}

pub fn body<'a>(body: &'a [u8], format: &Format) -> Node<'a> {
    let text = match (format, str::from_utf8(body)) {
        _ if body.is_empty() => return Node::Null,
        (Format::Multipart(boundary), _) => return multipart(body, boundary),
        (_, Err(_)) => return Node::Bytes(body),
        (_, Ok(text)) => text,
    };
    // Socket.IO puts digits before its JSON, and SignalR a record separator after it.
    let unframed = text.trim_start_matches(|c: char| c.is_ascii_digit()).trim_end_matches('\u{1e}');
    // Browsers and curl send JSON under the types of text and of forms.
    let is_json = unframed.trim_start().starts_with(['{', '[', '"']);
    match (is_json.then(|| Node::parse(unframed).or_else(|| lines(unframed))).flatten(), format) {
        (Some(document), _) => document,
        (None, Format::Form) => form(body),
        (None, Format::Xml) => Node::text(html_escape::decode_html_entities(text)),
        (None, _) => Node::text(text),
    }
}

fn lines(text: &str) -> Option<Node<'_>> {
    let lines = text.split(['\n', '\u{1e}']).filter(|line| !line.trim().is_empty());
    lines.map(Node::parse).collect::<Option<_>>().map(Node::List)
}

pub fn form(text: &[u8]) -> Node<'_> {
    let fields = url::form_urlencoded::parse(text).map(|(name, value)| (name, Node::text(value)));
    Node::Object(fields.collect())
}

/// The parameters of a URL, without those that the user wrote into the endpoint.
pub fn query<'a>(url: &'a Url, endpoint: Option<&Url>) -> Node<'a> {
    let written: Vec<_> = endpoint.iter().flat_map(|endpoint| endpoint.query_pairs()).collect();
    let own = url.query_pairs().filter(|pair| !written.contains(pair));
    Node::Object(own.map(|(name, value)| (name, Node::text(value))).collect())
}

/// Each part under its name. A file's name follows as `NAME_filename`.
pub fn multipart<'a>(body: &'a [u8], boundary: &str) -> Node<'a> {
    let (delimiter, mut fields) = (format!("--{boundary}"), Vec::new());
    let starts = memchr::memmem::find_iter(body, &delimiter);
    let starts: Vec<_> = starts.filter(|at| *at == 0 || body[at - 1] == b'\n').collect();
    for bounds in starts.windows(2) {
        let part = &body[bounds[0] + delimiter.len()..bounds[1]];
        let part = part.strip_suffix(b"\r\n").unwrap_or(part);
        let (head, content) = match memchr::memmem::find(part, b"\r\n\r\n") {
            Some(end) => (String::from_utf8_lossy(&part[..end]), &part[end + 4..]),
            None => (Cow::default(), part),
        };
        let parameter = |wanted: &str| {
            let parameters = head.split([';', '\r']).filter_map(|it| it.trim().split_once('='));
            let mut values = parameters.filter(|(key, _)| key.eq_ignore_ascii_case(wanted));
            values.next().map(|(_, value)| value.trim_matches('"').to_owned())
        };
        let name = parameter("name").unwrap_or_default();
        let content = str::from_utf8(content).map_or(Node::Bytes(content), Node::text);
        fields.push((name.clone().into(), content));
        fields.extend(
            parameter("filename").map(|it| (format!("{name}_filename").into(), Node::text(it))),
        );
    }
    Node::Object(fields)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const SHARDS: &str = r#"(\n|\r\n|[\[\]{}:,"\\=&%é1]|"a":|\\ud83d|--b|; name="|\x1e|42){0,30}"#;
    const TYPES: [&str; 3] = [
        "application/json",
        "application/x-www-form-urlencoded; charset=utf-8",
        "multipart/form-data; boundary=\"b\"",
    ];

    proptest! {
        #[test]
        fn any_bytes_decode(text in SHARDS, content_type in prop::sample::select(&TYPES[..])) {
            let document = body(text.as_bytes(), &Format::of(content_type));
            prop_assert_eq!(document.is_null(), text.is_empty());
        }

        #[test]
        fn a_text_is_the_same_however_it_is_sent(text in r"x(?s:.){0,20}") {
            let escaped: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
            let bodies = [
                json!({"q": text}).to_string(),
                format!("q={escaped}"),
                format!("--b\r\ncontent-disposition: form-data; name=\"q\"\r\n\r\n{text}\r\n--b--\r\n"),
            ];
            for (sent, content_type) in bodies.iter().zip(TYPES) {
                let document = body(sent.as_bytes(), &Format::of(content_type));
                prop_assert_eq!(document.to_value(), json!({"q": text}));
            }
        }
    }
}
