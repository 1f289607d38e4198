//! The URL and the headers of a request. No value can change the origin or add a header.

use percent_encoding::percent_decode_str;
use witwire_sdk::prelude::*;

use super::places::Format;
use super::slots::{Marked, Slot};
use super::template::Template;
use super::values::Values;
use crate::settings::invalid;
use crate::state;

/// Headers that describe one connection or one body's bytes, which the host writes itself.
const TRANSPORT_HEADERS: [&str; 18] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "sec-websocket-extensions",
    "sec-websocket-key",
    "sec-websocket-version",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Whether the text may be a method or a header's name (RFC 9110, section 5.6.2).
pub fn is_token(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    !text.is_empty() && text.chars().all(allowed)
}

/// An absolute URL's origin, and the rest.
pub fn split_origin(url: &str) -> (&str, &str) {
    let host = url.find("://").map_or(0, |scheme| scheme + 3);
    url.split_at(url[host..].find(['/', '?', '#']).map_or(url.len(), |end| host + end))
}

fn has_control(text: &str) -> bool {
    text.chars().any(|c| c.is_ascii_control() && c != '\t')
}

/// A path or a query, relative to the endpoint.
pub struct Url(Template);

impl Url {
    pub fn parse(key: &str, text: &str) -> Result<Self> {
        if !text.is_empty() && !text.starts_with(['/', '?']) {
            let problem = "a URL here starts with / or ?, as in \"/ask?q={PROMPT}\"; the scheme, \
                           host and port go in the target's `endpoint`";
            return Err(invalid(key, problem));
        }
        if text.contains('#') {
            return Err(invalid(key, "what follows # is never sent; remove it, or write %23"));
        }
        let template = Template::parse(key, text, &Format::Url)?;
        if template.slots().any(|slot| *slot == Slot::File) {
            return Err(invalid(key, "{FILE} cannot stand in a URL; move it to the body"));
        }
        Ok(Self(template))
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.0.slots()
    }

    /// The declaration of a call to it.
    pub fn call(&self, method: &str) -> Result<Call> {
        let place = self.0.declared()?;
        let origin = if place.starts_with('/') { "{origin}" } else { "" };
        Ok(Call::new(format!("{method} {origin}{place}").trim_end()))
    }

    pub fn render(&self, values: &Values) -> Result<String> {
        let endpoint = values.request.endpoint()?;
        let decoded = percent_decode_str(endpoint).decode_utf8_lossy();
        if !Marked::new("endpoint", &decoded)?.slots.is_empty() {
            let problem = "slots are not filled here; move the path and query to `url` in `config`";
            return Err(invalid("endpoint", problem));
        }
        let relative = self.0.render(values)?;
        let path = relative.split('?').next().unwrap_or_default();
        // URL parsers resolve these segments even when they are percent-encoded.
        if path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(Failure::bad_request(
                "a path segment of . or .. would lead to another path; put the slot in the query",
            ));
        }
        Ok(match relative.strip_prefix('?') {
            Some(query) if endpoint.contains('?') => format!("{endpoint}&{query}"),
            _ if path.is_empty() => format!("{endpoint}{relative}"),
            _ => format!("{}{relative}", split_origin(endpoint).0),
        })
    }
}

pub struct Headers(Vec<(String, Template)>);

impl Headers {
    pub fn parse<'a>(
        key: &str,
        pairs: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<Self> {
        let mut headers = Vec::new();
        for (name, value) in pairs {
            if !is_token(name) {
                let problem = format!("{name:?} is not a header name; use letters, digits and -");
                return Err(invalid(key, problem));
            }
            if name.eq_ignore_ascii_case("host") {
                return Err(invalid(key, "Host comes from the target's `endpoint`; set it there"));
            }
            if has_control(value) {
                let problem = format!("{name} holds a line break or control character; remove it");
                return Err(invalid(key, problem));
            }
            let template = Template::parse(key, value, &Format::Text)?;
            if template.slots().any(Slot::carries_turns) {
                let problem = format!(
                    "a prompt may not change the header {name}; move the slot to the body or the URL"
                );
                return Err(invalid(key, problem));
            }
            if !TRANSPORT_HEADERS.contains(&name.to_ascii_lowercase().as_str()) {
                headers.push((name.clone(), template));
            }
        }
        Ok(Self(headers))
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.0.iter().flat_map(|(_, template)| template.slots())
    }

    /// Leaves out a header whose session value the service has not given yet.
    pub fn render(&self, values: &Values) -> Result<Vec<(String, String)>> {
        let unset =
            |slot: &Slot| matches!(slot, Slot::Session(name) if state::value(name).is_none());
        let mut headers = Vec::new();
        for (name, template) in self.0.iter().filter(|(_, template)| !template.slots().any(unset)) {
            let value = template.render(values)?;
            if has_control(&value) {
                return Err(Failure::bad_response(format!(
                    "the value for the header {name} holds a line break or control character"
                )));
            }
            headers.push((name.clone(), value));
        }
        Ok(headers)
    }
}
