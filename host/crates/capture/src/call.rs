//! One request of a capture, and what came of it.

use percent_encoding::percent_decode_str;
use regex::{Regex, escape};
use serde_json::{Value, json};
use url::Url;
use witwire_host::secrets::is_secret_cookie;

/// How much of a page before a value marks its place.
const CONTEXT: usize = 48;

/// Names are in lower case.
pub type Headers = Vec<(String, String)>;

pub struct Call {
    pub method: String,
    pub url: Url,
    pub headers: Headers,
    pub body: String,
    /// Zero if the capture has no response.
    pub status: u16,
    pub response_headers: Headers,
    pub response: String,
    /// A WebSocket's, each with whether it was sent.
    pub frames: Vec<(bool, String)>,
}

fn header<'a>(headers: &'a Headers, name: &'a str) -> impl Iterator<Item = &'a str> {
    headers.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
}

impl Call {
    pub fn new(method: String, url: Url, headers: Headers, body: String) -> Self {
        let (response_headers, response, frames) = Default::default();
        Self { method, url, headers, body, status: 0, response_headers, response, frames }
    }

    pub fn content_type(&self) -> &str {
        header(&self.headers, "content-type").next().unwrap_or_default()
    }

    pub fn response_type(&self) -> &str {
        header(&self.response_headers, "content-type").next().unwrap_or_default()
    }

    pub fn is_form(&self) -> bool {
        self.content_type().contains("x-www-form-urlencoded") && json(&self.body).is_none()
    }

    /// The names and the values in its body, if that is JSON or a form.
    pub fn fields(&self) -> Vec<(String, String)> {
        match json(&self.body) {
            Some(document) => leaves(&document).into_iter().map(|it| (it.key, it.text)).collect(),
            None if self.is_form() => {
                url::form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
            }
            None => Vec::new(),
        }
    }

    pub fn carries(&self, prompt: &str) -> bool {
        let query = self.url.query_pairs().into_owned();
        let mut values = self.fields().into_iter().chain(query).map(|(_, value)| value);
        let segments = self.url.path().split('/').map(decoded);
        values.any(|value| holds(&value, prompt))
            || segments.into_iter().any(|segment| segment == prompt)
            || (json(&self.body).is_none() && self.body.contains(prompt))
    }

    pub fn cookies(&self) -> Vec<(&str, &str)> {
        let pairs = header(&self.headers, "cookie").flat_map(|header| header.split(';'));
        pairs.filter_map(|pair| pair.trim().split_once('=')).collect()
    }

    pub fn secret_cookies(&self) -> Vec<(&str, &str)> {
        self.cookies().into_iter().filter(|(name, value)| is_secret_cookie(name, value)).collect()
    }

    pub fn cookies_set(&self) -> Vec<(&str, &str)> {
        let lines = header(&self.response_headers, "set-cookie").flat_map(str::lines);
        lines.filter_map(|line| line.split(';').next()?.trim().split_once('=')).collect()
    }

    /// Where its response gives this value, as a setting says that.
    pub fn place_of(&self, value: &str) -> Option<Value> {
        let leaves = json(&self.response).map(|document| leaves(&document)).unwrap_or_default();
        if let Some(leaf) = leaves.into_iter().find(|leaf| leaf.text == value) {
            return Some(leaf.path.into());
        }
        if let Some((name, _)) = self.cookies_set().into_iter().find(|(_, it)| decoded(it) == value)
        {
            return Some(json!({"cookie": name}));
        }
        let is_given = |given: &str| given.trim_start_matches("Bearer ") == value;
        if let Some((name, _)) = self.response_headers.iter().find(|(_, given)| is_given(given)) {
            return Some(json!({"header": name}));
        }
        if header(&self.response_headers, "location").any(|it| it.rsplit('/').next() == Some(value))
        {
            return Some(json!({"header": "location", "regex": "[^/]+$"}));
        }
        let (before, _) =
            self.response.split_once(value).filter(|_| self.response_type().contains("html"))?;
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT))..];
        let before = before.rsplit(['<', '\n', ',', '{', ';']).next()?;
        let pattern = format!("{}([^\"<>&\\s']+)", escape(before));
        let found = Regex::new(&pattern).ok()?.captures(&self.response)?;
        (&found[1] == value).then(|| json!({"regex": pattern}))
    }
}

pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The object or the list that a text is.
pub fn json(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|it: &Value| it.is_object() || it.is_array())
}

/// Whether a value is the prompt or has it inside, be that in JSON of its own.
pub fn holds(value: &str, prompt: &str) -> bool {
    match json(value).filter(|_| value != prompt) {
        Some(inner) => leaves(&inner).iter().any(|leaf| holds(&leaf.text, prompt)),
        None => stands_in(value, prompt).is_some(),
    }
}

/// Where `words` are in a text, without cutting a word or an id.
pub fn stands_in(text: &str, words: &str) -> Option<usize> {
    let is_inside = |c: char| c.is_ascii_alphanumeric();
    let starts = text.match_indices(words).map(|(at, _)| at);
    starts.into_iter().find(|at| {
        !text[..*at].ends_with(is_inside) && !text[at + words.len()..].starts_with(is_inside)
    })
}

/// A string, a number or a flag in a document.
pub struct Leaf {
    /// As a setting writes it. The last of several items is `[-1]`.
    pub path: String,
    pub key: String,
    pub text: String,
    pub value: Value,
}

pub fn leaves(document: &Value) -> Vec<Leaf> {
    fn add(value: &Value, path: String, key: &str, all: &mut Vec<Leaf>) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    let index = if at > 0 && at + 1 == items.len() { -1 } else { at as i64 };
                    add(item, format!("{path}[{index}]"), key, all);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let is_plain = key.starts_with(char::is_alphabetic)
                        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                    let step =
                        if is_plain { format!(".{key}") } else { format!("[{}]", json!(key)) };
                    add(field, format!("{path}{step}"), key, all);
                }
            }
            _ => {
                let is_dotted = path.starts_with('.') && !path.contains('"');
                let path = if is_dotted { path[1..].into() } else { format!("${path}") };
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                all.push(Leaf { path, key: key.into(), text, value: value.clone() });
            }
        }
    }
    let mut all = Vec::new();
    add(document, String::new(), "", &mut all);
    all
}
