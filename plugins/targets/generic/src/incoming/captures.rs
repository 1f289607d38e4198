//! Session values: what a service hands out and wants back.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use witwire_sdk::prelude::*;

use super::Transport;
use super::path::{Path, Selector};
use super::record::Record;
use crate::outgoing::is_session_name;
use crate::settings::{TextOr, invalid, regex};
use crate::state;

pub type CaptureSettings = BTreeMap<String, TextOr<Source>>;

/// Where a session value is: a path, or a table with one of these keys. `regex` may go with `header`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// A path into the JSON.
    path: Option<String>,
    /// A pattern whose first group, or whole match, is the value.
    regex: Option<String>,
    /// The name of a response header.
    header: Option<String>,
    /// The name of a cookie that the response sets.
    cookie: Option<String>,
}

enum Origin<'a> {
    Content(Selector),
    Header(&'a str, Selector),
    Cookie(&'a str),
}

pub struct Captures<'a> {
    key: &'static str,
    origins: Vec<(&'a str, Origin<'a>)>,
}

impl<'a> Captures<'a> {
    pub fn new(
        key: &'static str,
        settings: &'a CaptureSettings,
        transport: Transport,
    ) -> Result<Self> {
        let mut origins = Vec::new();
        for (name, source) in settings {
            let key = &format!("{key}.{name}");
            if !is_session_name(name) {
                return Err(invalid(key, "a name may hold only letters, digits, _ and -"));
            }
            let Source { path, regex: pattern, header, cookie } = match source {
                TextOr::Table(source) => source,
                TextOr::Text(path) => {
                    origins.push((
                        name.as_str(),
                        Origin::Content(Selector::Path(Path::parse(key, path)?)),
                    ));
                    continue;
                }
            };
            if transport == Transport::WebSocket && (header.is_some() || cookie.is_some()) {
                return Err(invalid(key, "a frame has no headers; use `path` or `regex`"));
            }
            let pattern =
                pattern.as_ref().map(|it| regex(key, it).map(Selector::Regex)).transpose()?;
            let origin = match (path, pattern, header, cookie) {
                (Some(path), None, None, None) => {
                    Origin::Content(Selector::Path(Path::parse(key, path)?))
                }
                (None, Some(pattern), None, None) => Origin::Content(pattern),
                (None, pattern, Some(header), None) => {
                    Origin::Header(header, pattern.unwrap_or(Selector::Whole))
                }
                (None, None, None, Some(cookie)) => Origin::Cookie(cookie),
                _ => {
                    return Err(invalid(
                        key,
                        "give exactly one of `path`, `regex`, `header` and `cookie`",
                    ));
                }
            };
            origins.push((name.as_str(), origin));
        }
        Ok(Self { key, origins })
    }

    pub fn names(&self) -> Vec<&'a str> {
        self.origins.iter().map(|(name, _)| *name).collect()
    }

    pub fn forget(&self) -> Result<()> {
        self.origins.iter().try_for_each(|(name, _)| state::set_value(name, &Value::Null))
    }

    pub fn read_headers(&self, response: &http::Response) -> Result<()> {
        self.keep(|origin| match origin {
            Origin::Header(name, part) => {
                response.headers(name).flat_map(|it| part.select(&Record::new(&it, None))).collect()
            }
            Origin::Cookie(name) => response
                .headers("set-cookie")
                .filter_map(|header| {
                    let value = header.split(';').next()?.strip_prefix(name)?.strip_prefix('=')?;
                    Some(percent_decode_str(value).decode_utf8_lossy().into())
                })
                .collect(),
            Origin::Content(_) => Vec::new(),
        })
    }

    pub fn read(&self, record: &Record) -> Result<()> {
        self.keep(|origin| match origin {
            Origin::Content(selector) => selector.select(record),
            _ => Vec::new(),
        })
    }

    fn keep(&self, find: impl Fn(&Origin) -> Vec<Value>) -> Result<()> {
        for (name, origin) in &self.origins {
            if let Some(value) = find(origin).iter().find(|value| !value.is_null() && **value != "")
            {
                state::set_value(name, value)?;
            }
        }
        Ok(())
    }

    /// Fails if a value is still unknown, since the next turn would start a new session unnoticed.
    pub fn require(&self) -> Result<()> {
        let Some((name, origin)) =
            self.origins.iter().find(|(name, _)| state::value(name).is_none())
        else {
            return Ok(());
        };
        let place = match origin {
            Origin::Content(selector) => selector.written(),
            Origin::Header(name, _) | Origin::Cookie(name) => name,
        };
        Err(Failure::bad_response(format!(
            "the service gave no value at `{}.{name}` ({place}); `witwire show ID --wire` shows \
             what it sent",
            self.key
        )))
    }
}
