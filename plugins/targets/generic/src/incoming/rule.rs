//! Conditions on what a service sent.

use regex::Regex;
use witwire_sdk::prelude::*;

use super::Transport;
use super::path::Path;
use super::record::{Record, is_set, text_of};
use crate::settings::{OneOrMany, invalid, regex};

pub type RuleSettings = OneOrMany<Conditions>;

/// A rule, which holds when all of its keys do.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conditions {
    /// The HTTP status.
    status: Option<u16>,
    /// The name of a server-sent event, a Socket.IO event or a SignalR invocation.
    event: Option<String>,
    /// A path into the JSON. Alone, it asks for a value that is not null, false, zero or empty.
    path: Option<String>,
    /// The value at `path`, or without one the whole text.
    equals: Option<Value>,
    /// A pattern to find in the value at `path`, or without one in the whole text.
    regex: Option<String>,
}

/// A rejected key, a timeout, a rate limit and a server's failure are never a filter's verdict.
pub fn may_be_blocked(status: u16) -> bool {
    matches!(status, 200..300 | 400..500) && !matches!(status, 401 | 407 | 408 | 429)
}

struct Rule<'a> {
    conditions: &'a Conditions,
    path: Option<Path>,
    regex: Option<Regex>,
}

impl<'a> Rule<'a> {
    fn new(key: &str, conditions: &'a Conditions, transport: Transport) -> Result<Self> {
        let Conditions { status, event, path, equals, regex: pattern } = conditions;
        let asks_http = status.is_some() || event.is_some();
        if status.is_some() && transport == Transport::WebSocket {
            return Err(invalid(key, "a frame has no `status`; use `path` or `regex`"));
        }
        if !asks_http && path.is_none() && equals.is_none() && pattern.is_none() {
            let problem = "the rule is empty; write it as { path = \"type\", equals = \"done\" }";
            return Err(invalid(key, problem));
        }
        if path.is_none() && equals.as_ref().is_some_and(|value| !value.is_string()) {
            return Err(invalid(key, "without `path`, `equals` must be text; add a `path`"));
        }
        if let Some(status) = status.filter(|status| !may_be_blocked(*status)) {
            let problem =
                format!("the status {status} is always a failure; remove it from the rule");
            return Err(invalid(key, problem));
        }
        Ok(Self {
            conditions,
            path: path
                .as_ref()
                .map(|path| Path::parse(&format!("{key}.path"), path))
                .transpose()?,
            regex: pattern.as_ref().map(|text| regex(&format!("{key}.regex"), text)).transpose()?,
        })
    }

    fn holds(&self, record: &Record) -> bool {
        let Conditions { status, event, equals, .. } = self.conditions;
        let finds = |text: &str| self.regex.as_ref().is_none_or(|regex| regex.is_match(text));
        let content_fits = match &self.path {
            None => equals.as_ref().is_none_or(|text| text == record.text) && finds(record.text),
            Some(path) => {
                path.values(record).into_iter().any(|value| match (equals, &self.regex) {
                    (None, None) => is_set(value),
                    (Some(expected), _) if expected != value => false,
                    _ => !value.is_null() && finds(&text_of(value)),
                })
            }
        };
        content_fits
            && status.is_none_or(|status| record.status == Some(status))
            && event.as_deref().is_none_or(|event| record.event.as_deref() == Some(event))
    }
}

/// The rules under one key, of which one must hold.
pub struct Rules<'a>(Vec<Rule<'a>>);

impl<'a> Rules<'a> {
    pub fn new(
        key: &str,
        settings: Option<&'a RuleSettings>,
        transport: Transport,
    ) -> Result<Self> {
        let rules = settings.map(RuleSettings::as_slice).unwrap_or_default().iter();
        rules.map(|rule| Rule::new(key, rule, transport)).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As the wire's declaration writes them, or null if there are none.
    pub fn declared(&self) -> Value {
        let rule = |Rule { conditions, path, .. }: &Rule| {
            let keys = [
                ("status", json!(conditions.status)),
                ("event", json!(conditions.event)),
                ("path", json!(path.as_ref().map(|path| &path.declared))),
                ("equals", json!(conditions.equals)),
                ("regex", json!(conditions.regex)),
            ];
            Value::from_iter(keys.into_iter().filter(|(_, value)| !value.is_null()))
        };
        if self.is_empty() { Value::Null } else { self.0.iter().map(rule).collect() }
    }

    pub fn hold(&self, record: &Record) -> bool {
        self.0.iter().any(|rule| rule.holds(record))
    }
}
