//! Puts slots where a captured request has the prompt, the history, an id or a secret.

use heck::ToSnakeCase;
use serde_json::{Value, json};
use url::form_urlencoded::{byte_serialize, parse};
use witwire_host::secrets::{Part, is_credential};

use crate::Imported;
use crate::call::{Call, decoded, holds, json, stands_in};

/// Surrounds a slot that is a whole JSON value, until the JSON is written. Unicode keeps it for
/// internal use.
const BARE: char = '\u{fdd0}';
const CONVERSATIONS: [&str; 5] = ["conversation", "session", "thread", "chat", "conv"];
const ROLE_KEYS: [&str; 4] = ["role", "author", "sender", "from"];

/// Headers that describe the browser or one transfer.
const NOISE: [&str; 17] = [
    "accept-encoding",
    "accept-language",
    "baggage",
    "cache-control",
    "connection",
    "content-length",
    "cookie",
    "dnt",
    "host",
    "pragma",
    "priority",
    "sentry-trace",
    "te",
    "traceparent",
    "upgrade",
    "upgrade-insecure-requests",
    "user-agent",
];

/// Finds the slot for a value that the service gave earlier.
pub type Trace<'a> = &'a mut dyn FnMut(&str, &str) -> Option<String>;

pub struct Templater<'a> {
    pub imported: &'a mut Imported,
    pub prompt: &'a str,
    pub trace: Trace<'a>,
}

pub fn slot_name(key: &str) -> String {
    let name = key.replace(|c: char| !c.is_ascii(), " ").to_snake_case();
    if name.is_empty() { "value".into() } else { name }
}

pub fn names_a_conversation(key: &str) -> bool {
    let name = key.to_snake_case();
    let mut words = name.split('_').rev().skip_while(|word| ["id", "uuid", "hash"].contains(word));
    words.next().is_some_and(|word| CONVERSATIONS.contains(&word.trim_end_matches('s')))
}

pub fn looks_like_an_id(key: &str, value: &str) -> bool {
    let is_named = slot_name(key).rsplit('_').next() == Some("id");
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_long =
        value.len() >= 16 || (has_digit && (value.len() >= 6 || names_a_conversation(key)));
    !value.is_empty() && !value.contains(char::is_whitespace) && (is_named || is_long)
}

fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

impl Templater<'_> {
    fn text(&mut self, key: &str, value: &str, part: Part) -> Option<String> {
        if holds(value, self.prompt) {
            if let Some(inner) = json(value).filter(|_| value != self.prompt) {
                return Some(self.json(inner));
            }
            let at = stands_in(value, self.prompt)?;
            return Some(format!("{}{{PROMPT}}{}", &value[..at], &value[at + self.prompt.len()..]));
        }
        let is_id = looks_like_an_id(key, value) && !value.contains("://");
        if let Some(slot) = is_id.then(|| (self.trace)(key, value)).flatten() {
            return Some(slot);
        }
        if is_id && names_a_conversation(key) && !is_credential(key, value, Part::Body) {
            self.imported.note(format!(
                "no call in the capture made `{key}`, so each conversation makes up its own. If the app refuses that, capture again from a new chat"
            ));
            return Some("{CONVERSATION_ID}".into());
        }
        if is_credential(key, value, part) {
            return Some(self.imported.secret_slot(key, value));
        }
        if let Some(inner) = json(value) {
            return Some(self.json(inner))
                .filter(|text| text.contains("{SECRET.") || text.contains("_ID}"));
        }
        let name = slot_name(key);
        let is_of_turn =
            ["message", "msg", "request", "trace", "nonce", "idempotency", "correlation"]
                .iter()
                .any(|it| name.contains(it));
        match name.as_str() {
            "id" if is_id => Some("{CONVERSATION_ID}".into()).filter(|_| value.len() >= 16),
            _ => (is_of_turn && is_uuid(value)).then(|| "{TURN_ID}".into()),
        }
    }

    pub fn json(&mut self, mut document: Value) -> String {
        self.value("", &mut document);
        document.to_string().replace(&format!("\"{BARE}"), "").replace(&format!("{BARE}\""), "")
    }

    fn value(&mut self, key: &str, value: &mut Value) {
        let bare = |slot: String| Value::from(format!("{BARE}{slot}{BARE}"));
        let new = match &mut *value {
            Value::String(text) if text.is_empty() => (self.trace)(key, "").map(Value::from),
            Value::Null => (self.trace)(key, "").map(bare),
            Value::String(text) => self.text(key, text, Part::Body).map(Value::from),
            Value::Number(number) if looks_like_an_id(key, &number.to_string()) => {
                let number = number.to_string();
                let is_secret = is_credential(key, &number, Part::Body);
                (self.trace)(key, &number)
                    .or_else(|| is_secret.then(|| self.imported.secret_slot(key, "")))
                    .map(bare)
            }
            Value::Array(items) => {
                let slot = self.history(items);
                items.iter_mut().for_each(|item| self.value(key, item));
                items.extend(slot.map(|slot| bare(slot.into())));
                None
            }
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, field)| self.value(key, field));
                None
            }
            _ => None,
        };
        new.into_iter().for_each(|new| *value = new);
    }

    /// Takes the turns out of a list of messages, and gives the slot that stands for them.
    fn history(&mut self, items: &mut Vec<Value>) -> Option<&'static str> {
        let role_key =
            ROLE_KEYS.iter().find(|key| items.iter().all(|item| item[**key].is_string()))?;
        let is_instruction =
            |item: &Value| item[role_key] == "system" || item[role_key] == "developer";
        let is_prompt = |item: &&Value| holds(&item.to_string(), self.prompt);
        let sample =
            items.iter().rfind(is_prompt).or(items.iter().rfind(|it| !is_instruction(it)))?;
        let slot = if is_prompt(&sample) { "{MESSAGES}" } else { "{HISTORY}" };

        let texts = crate::call::leaves(sample).into_iter().filter(|leaf| leaf.key != *role_key);
        let content = texts.max_by_key(|leaf| {
            (
                holds(&leaf.text, self.prompt),
                !looks_like_an_id(&leaf.key, &leaf.text),
                leaf.text.len(),
            )
        })?;
        let mut shape = sample.as_object()?.clone();
        shape.retain(|key, field| {
            *field == content.value || !field.as_str().is_some_and(|it| looks_like_an_id(key, it))
        });
        shape.insert(role_key.to_string(), "{ROLE}".into());
        let shape =
            json!(shape).to_string().replacen(&format!(":{}", content.value), r#":"{CONTENT}""#, 1);
        let config = &mut self.imported.target["config"];
        if shape != r#"{"role":"{ROLE}","content":"{CONTENT}"}"# {
            config["history_message"] = shape.into();
        }
        for role in items.iter().filter_map(|item| item[role_key].as_str()) {
            match role.to_lowercase().as_str() {
                _ if ["user", "assistant", "system", "developer", "tool"].contains(&role) => {}
                "user" | "human" | "me" | "customer" => {
                    config["history_roles"]["user"] = role.into()
                }
                _ => config["history_roles"]["assistant"] = role.into(),
            }
        }
        items.retain(is_instruction);
        Some(slot)
    }

    /// A query or a form. What needs no slot stays as it was written.
    fn pairs(&mut self, text: &str, part: Part) -> String {
        let mut field = |written: &str| {
            let (name, value) = parse(written.as_bytes()).next()?;
            Some(format!(
                "{}={}",
                written.split('=').next()?,
                encoded(&self.text(&name, &value, part)?)
            ))
        };
        Vec::from_iter(text.split('&').map(|written| field(written).unwrap_or(written.into())))
            .join("&")
    }

    /// The path and the query.
    pub fn address(&mut self, call: &Call) -> String {
        let (mut segments, mut key) = (Vec::new(), String::new());
        for segment in call.url.path().split('/') {
            let value = decoded(segment);
            // The segment before it names it, as `chats` does in /chats/7f3a.
            let is_value = value == self.prompt
                || (value.len() > 3 && looks_like_an_id("", &value))
                || value.parse::<u64>().is_ok();
            let slot = is_value.then(|| self.text(&key, &value, Part::Body)).flatten();
            segments.push(slot.map_or(segment.into(), |slot| encoded(&slot)));
            key = value;
        }
        match call.url.query().filter(|query| !query.is_empty()) {
            Some(query) => format!("{}?{}", segments.join("/"), self.pairs(query, Part::Head)),
            None => segments.join("/"),
        }
    }

    pub fn body(&mut self, call: &Call) -> String {
        let boundary = call
            .content_type()
            .split_once("boundary=")
            .map(|(_, it)| format!("\r\n--{}", it.trim_matches('"')));
        match (json(&call.body), boundary) {
            (Some(document), _) => self.json(document),
            (None, _) if call.is_form() => self.pairs(&call.body, Part::Body),
            (None, Some(delimiter)) => {
                let mut part = |written: &str| {
                    let (head, content) = written.split_once("\r\n\r\n")?;
                    let name = head.split_once("name=\"")?.1.split('"').next()?;
                    Some(format!("{head}\r\n\r\n{}", self.text(name, content, Part::Body)?))
                };
                Vec::from_iter(call.body.split(&delimiter).map(|it| part(it).unwrap_or(it.into())))
                    .join(&delimiter)
            }
            (None, None) => call.body.replacen(self.prompt, "{PROMPT}", 1),
        }
    }

    /// Those that matter. A secret one goes to the target's own keys, and an empty slot means that
    /// the login sends it.
    pub fn headers(&mut self, call: &Call) -> Vec<(String, String)> {
        let mut kept = Vec::new();
        for (name, value) in &call.headers {
            let is_noise = NOISE.contains(&name.as_str())
                || [":", "sec-", "if-", "proxy-"].iter().any(|start| name.starts_with(start))
                || (name == "accept" && value.contains("*/*"))
                || (name == "content-type"
                    && (call.body.is_empty() || value.starts_with("application/json")));
            let token = value.trim_start_matches("Bearer ");
            let shown = match name.as_str() {
                _ if is_noise => None,
                // The page's own address may hold a conversation's id or a token.
                "referer" => {
                    url::Url::parse(value).ok().map(|it| it.origin().ascii_serialization() + "/")
                }
                "origin" | "accept" | "content-type" => Some(value.clone()),
                _ => {
                    match looks_like_an_id(name, token).then(|| (self.trace)(name, token)).flatten()
                    {
                        Some(slot) => (!slot.is_empty()).then(|| value.replace(token, &slot)),
                        None if is_credential(name, value, Part::Head)
                            && !names_a_conversation(name) =>
                        {
                            self.imported.secret_header(name, value);
                            None
                        }
                        None if holds(value, self.prompt) => None,
                        None => Some(self.text(name, value, Part::Body).unwrap_or(value.clone())),
                    }
                }
            };
            kept.extend(shown.map(|value| (name.clone(), value)));
        }
        kept
    }

    /// A request as the settings take it whole, without the headers that all requests have.
    pub fn raw(&mut self, call: &Call, shared: &[(String, String)]) -> String {
        let mut text = format!("{} {}", call.method, self.address(call));
        for header in self.headers(call).into_iter().filter(|header| !shared.contains(header)) {
            text += &format!("\n{}: {}", header.0, header.1);
        }
        if call.body.is_empty() { text } else { format!("{text}\n\n{}", self.body(call)) }
    }
}

/// Percent-encoded, but for its slots.
fn encoded(text: &str) -> String {
    let mut encoded = byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
    for name in text.split('{').filter_map(|rest| Some(rest.split_once('}')?.0)) {
        if name.starts_with(|first: char| first.is_ascii_uppercase()) {
            encoded = encoded.replace(&format!("%7B{name}%7D"), &format!("{{{name}}}"));
        }
    }
    encoded
}
