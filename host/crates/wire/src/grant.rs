//! The origins that a plugin may reach: exact scheme, host and port.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use url::{Origin, Url};

pub struct Grant {
    endpoint: Option<Url>,
    /// Parsing would escape the slots in it.
    written_endpoint: Option<String>,
    /// The endpoint's comes first.
    origins: Vec<Origin>,
    /// The first text that was allowed, with its result. Most plugins ask for no other.
    usual: OnceLock<(String, (Url, bool))>,
}

impl Grant {
    pub fn new(endpoint: Option<&str>, allow: &[String]) -> Result<Self> {
        let written_endpoint = endpoint.map(str::to_owned);
        let endpoint = endpoint.map(parse).transpose().context("`endpoint`")?;
        let others = allow.iter().map(|text| {
            let url = parse(text)?;
            ensure!(
                url.path() == "/" && url.query().is_none(),
                "a grant is a whole origin, so `{text}` would allow more than it says; write \"{}\"",
                url.origin().ascii_serialization()
            );
            Ok(url)
        });
        let others = others.collect::<Result<Vec<_>>>().context("`allow`")?;
        Ok(Self {
            origins: endpoint.iter().chain(&others).map(origin).collect(),
            endpoint,
            written_endpoint,
            usual: OnceLock::new(),
        })
    }

    pub fn endpoint(&self) -> Option<&Url> {
        self.endpoint.as_ref()
    }

    pub fn written_endpoint(&self) -> Option<&str> {
        self.written_endpoint.as_deref()
    }

    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    pub fn origins(&self) -> impl Iterator<Item = String> {
        self.origins.iter().map(Origin::ascii_serialization)
    }

    /// Parses a plugin's URL, once, and says whether it is on the endpoint's own origin.
    pub fn check(&self, text: &str) -> Result<(Url, bool)> {
        if let Some((_, checked)) = self.usual.get().filter(|(usual, _)| usual == text) {
            return Ok(checked.clone());
        }
        let url = parse(text)?;
        let origin = origin(&url);
        let place = self.origins.iter().position(|granted| *granted == origin).with_context(|| {
            let origin = url.origin().ascii_serialization();
            format!("{origin} is not granted; if the plugin should reach it, add allow = [\"{origin}\"] to the target")
        })?;
        let checked = (url, place == 0 && self.endpoint.is_some());
        self.usual.get_or_init(|| (text.to_owned(), checked.clone()));
        Ok(checked)
    }
}

pub fn parse(text: &str) -> Result<Url> {
    let url =
        Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss"));
    let mut url = url.with_context(|| {
        let shown = witwire_core::excerpt(text.rsplit('@').next().unwrap_or(text), 200);
        format!("`{shown}` is not a URL that starts with http://, https://, ws:// or wss://")
    })?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "a URL may not hold a user name or password"
    );
    ensure!(
        !url.host_str().is_some_and(|host| host.contains('*')),
        "a host has no wildcards; name each one"
    );
    url.set_fragment(None);
    Ok(url)
}

/// A WebSocket starts as an HTTP request to the same place.
pub fn as_http(url: &Url) -> Url {
    let mut url = url.clone();
    if url.scheme().starts_with("ws") {
        let _ = url.set_scheme(if url.scheme() == "wss" { "https" } else { "http" });
    }
    url
}

fn origin(url: &Url) -> Origin {
    if url.scheme().starts_with("ws") { as_http(url).origin() } else { url.origin() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_is_an_exact_origin() {
        let grant =
            Grant::new(Some("https://api.example.com/v1"), &["http://other.example:8080".into()])
                .unwrap();
        for _ in 0..2 {
            let (url, is_own) = grant.check("https://API.example.com:443/else").unwrap();
            assert_eq!((url.as_str(), is_own), ("https://api.example.com/else", true));
        }
        assert!(grant.check("wss://api.example.com/socket").unwrap().1);
        assert!(!grant.check("http://other.example:8080/x").unwrap().1);
        for refused in [
            "https://API.example.com:4433/else",
            "http://api.example.com/v1",
            "https://api.example.com:8443/v1",
            "https://api.example.com.other.example/v1",
            "https://api.example.com@other.example/",
            "https://user@api.example.com/",
            "http://other.example/",
            "file:///v1",
            "/v1",
        ] {
            assert!(grant.check(refused).is_err(), "{refused}");
        }
    }

    #[test]
    fn a_grant_promises_no_more_than_it_enforces() {
        assert!(Grant::new(None, &["https://example.com/only/here".into()]).is_err());
        assert!(Grant::new(None, &["https://*.example.com".into()]).is_err());
        assert!(
            !Grant::new(None, &["https://example.com/".into()])
                .unwrap()
                .check("https://example.com/a")
                .unwrap()
                .1
        );
    }
}
