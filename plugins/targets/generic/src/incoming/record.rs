use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::Value;
use witwire_sdk::http;

/// One thing that a service sent: a whole body, an event, a line or a frame.
pub struct Record<'a> {
    pub text: &'a str,
    /// None if the text is not JSON.
    pub json: Option<Value>,
    pub status: Option<u16>,
    /// The name that its protocol gives it.
    pub event: Option<Cow<'a, str>>,
    pub unpacked: OnceCell<Option<Value>>,
}

impl<'a> Record<'a> {
    pub fn new(text: &'a str, json: Option<Value>) -> Self {
        Self { text, json, status: None, event: None, unpacked: OnceCell::new() }
    }

    pub fn http(status: u16, text: &'a str) -> Self {
        Self { status: Some(status), ..Self::new(text, parse(text)) }
    }

    /// The records of a frame. SignalR ends each of several with a separator, and Socket.IO puts
    /// a packet type, a namespace and an id before the JSON.
    pub fn of_frame(frame: &'a str) -> Vec<Self> {
        let is_signalr = frame.starts_with('{') && frame.ends_with('\u{1e}');
        let record = |text: &'a str| {
            let after_digits =
                |text: &'a str| text.trim_start_matches(|c: char| c.is_ascii_digit());
            let unframed = match after_digits(text) {
                named if named.starts_with('/') && text.starts_with('4') => {
                    after_digits(named.split_once(',').map_or(named, |(_, rest)| rest))
                }
                plain => plain,
            };
            let json = parse(if unframed.starts_with(['{', '[']) { unframed } else { text });
            let name = match &json {
                Some(packet) if text.starts_with("42") => packet[0].as_str(),
                Some(message) if is_signalr => message["target"].as_str(),
                _ => None,
            };
            Self { event: name.map(|name| name.to_owned().into()), ..Self::new(text, json) }
        };
        if is_signalr {
            frame.split_terminator('\u{1e}').map(record).collect()
        } else {
            vec![record(frame)]
        }
    }

    /// The JSON with the documents in its strings opened, if it has any. Gateways wrap replies so.
    pub fn unpacked(&self) -> Option<&Value> {
        let open = || {
            let mut json = self.json.clone()?;
            unpack(&mut json).then_some(json)
        };
        self.unpacked.get_or_init(open).as_ref()
    }

    /// The start of the text, for a message. The host records all of it.
    pub fn excerpt(&self) -> &'a str {
        match self.text {
            "" => "(nothing)",
            text => &text[..text.floor_char_boundary(300)],
        }
    }
}

pub fn parse(json: &str) -> Option<Value> {
    http::parse_json(json.as_bytes()).ok()
}

/// Opens one layer, and says whether there was one.
fn unpack(value: &mut Value) -> bool {
    let opened = match value {
        Value::String(text) if text.starts_with(['{', '[']) => parse(text),
        Value::Array(items) => return items.iter_mut().map(unpack).filter(|did| *did).count() > 0,
        Value::Object(map) => return map.values_mut().map(unpack).filter(|did| *did).count() > 0,
        _ => None,
    };
    opened.map(|document| *value = document).is_some()
}

/// A string as it is, and any other value as JSON.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Whether a value says something: it is not null, false, zero or empty.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
