//! A target's secrets, and where in a request they go.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderName, HeaderValue};
use witwire_core::config::TargetConfig;
use witwire_core::{Environment, Metadata};

use super::auth::{Issuer, Keeper, Pass};
use super::secrets::{Lifted, Scrubber, Slots};
use super::{Session, cookies};

#[derive(Debug, PartialEq)]
pub enum Place {
    Header { name: String, prefix: String },
    Query(String),
}

pub enum Key {
    Fixed(Arc<Pass>),
    Refreshed(Box<Issuer>),
}

pub struct Credentials {
    pub headers: Vec<(String, String)>,
    pub query: Vec<(String, String)>,
    pub key: Option<(Key, Place)>,
    /// The plugin has no say in where the key goes.
    pub is_place_fixed: bool,
    pub slots: Slots,
    keeper: Keeper,
}

impl Credentials {
    pub fn new(
        config: &TargetConfig,
        hints: &Metadata,
        mut lifted: Lifted,
        environment: &Environment,
        folder: &Path,
    ) -> Result<Self> {
        let headers = &mut lifted.headers;
        for (name, variable) in &config.headers_env {
            headers.retain(|(pasted, _)| !pasted.eq_ignore_ascii_case(name));
            headers.push((name.to_ascii_lowercase(), environment.secret("headers_env", variable)?));
        }
        for (name, value) in headers {
            HeaderName::try_from(&*name)
                .with_context(|| format!("`{name}` is not a header name"))?;
            HeaderValue::try_from(&*value)
                .with_context(|| format!("the value of the header {name} is not valid"))?;
        }
        let mut scrubber = Scrubber::default();
        lifted.add_to(&mut scrubber);
        let Lifted { headers, query, slots, .. } = lifted;

        let fixed = config
            .api_key_env
            .as_deref()
            .map(|variable| environment.secret("api_key_env", variable))
            .transpose()?;
        let is_placed_by_user = config.auth.header.is_some() || config.auth.query.is_some();
        let issuer = Issuer::new(config, &slots, environment, folder, &mut scrubber)?;
        let key = match (fixed, issuer) {
            (Some(key), _) => {
                scrubber.add(&key);
                Some((Key::Fixed(Pass::of_token(key).into()), place(config, hints.get("auth"))?))
            }
            // A token is a bearer token even where a key has a header of its own, as at Azure.
            (None, Some(issuer)) => Some((Key::Refreshed(Box::new(issuer)), place(config, None)?)),
            (None, None) => {
                ensure!(
                    !is_placed_by_user,
                    "`auth` says where a key goes, but there is none; add `api_key_env`"
                );
                None
            }
        };
        let is_place_fixed = is_placed_by_user || matches!(key, Some((Key::Refreshed(_), _)));
        let keeper = Keeper::new(Arc::new(scrubber));
        Ok(Self { headers, query, key, is_place_fixed, slots, keeper })
    }

    pub fn issuer(&self) -> Option<&Issuer> {
        if let Some((Key::Refreshed(issuer), _)) = &self.key { Some(issuer) } else { None }
    }

    /// The target's own, unless each conversation logs in for itself.
    pub fn keeper<'a>(&'a self, session: &'a Session) -> &'a Keeper {
        match self.issuer().is_some_and(Issuer::is_personal) {
            true => session.keeper.get_or_init(|| Box::new(Keeper::new(self.keeper.scrubber()))),
            false => &self.keeper,
        }
    }
}

impl Lifted {
    pub(super) fn add_to(&self, scrubber: &mut Scrubber) {
        self.headers.iter().for_each(|(name, value)| add_header(scrubber, name, value));
        self.query.iter().for_each(|(name, value)| scrubber.add_named(name, value));
        self.slots.add_to(scrubber);
    }
}

/// Adds the parts of a header's value that a server may echo alone.
fn add_header(scrubber: &mut Scrubber, name: &str, value: &str) {
    match (name, value.split_once(' ')) {
        ("cookie", _) => {
            value
                .split(';')
                .map(cookies::split)
                .for_each(|(name, value)| scrubber.add_cookie(name, value));
        }
        ("authorization", Some((scheme, token))) => {
            scrubber.add(token.trim());
            let pair = BASE64_STANDARD
                .decode(token.trim())
                .ok()
                .filter(|_| scheme.eq_ignore_ascii_case("basic"));
            let pair = String::from_utf8(pair.unwrap_or_default()).unwrap_or_default();
            pair.split_once(':').into_iter().for_each(|(_, password)| scrubber.add(password));
        }
        (_, Some((_, token))) => [value, token.trim()].iter().for_each(|it| scrubber.add(it)),
        (_, None) => scrubber.add_named(name, value),
    }
}

fn place(config: &TargetConfig, hint: Option<&serde_json::Value>) -> Result<Place> {
    let auth = &config.auth;
    if let Some(name) = &auth.query {
        ensure!(auth.header.is_none(), "`auth` has both `header` and `query`; keep one");
        return Ok(Place::Query(name.clone()));
    }
    let hint = hint.filter(|_| auth.header.is_none());
    let hinted = |key| hint.and_then(|hint| hint[key].as_str());
    let name =
        auth.header.as_deref().or(hinted("header")).unwrap_or("authorization").to_ascii_lowercase();
    let usual_prefix = if name == "authorization" { "Bearer " } else { "" };
    let prefix = auth.prefix.as_deref().or(hinted("prefix")).unwrap_or(usual_prefix).to_owned();
    let valid = HeaderName::try_from(&name).is_ok()
        && HeaderValue::try_from(&prefix).is_ok()
        && !super::http::is_reserved(&name);
    ensure!(
        valid,
        "the key cannot go in a header `{name}` with the prefix {prefix:?}; set `auth.header` and `auth.prefix`"
    );
    Ok(Place::Header { name, prefix })
}
