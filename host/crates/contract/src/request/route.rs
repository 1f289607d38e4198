//! The method and the path of a call.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use super::template::{Carries, Pattern};
use super::{Request, Scan};
use crate::json::Node;
use crate::sources::is_id;

pub const WEBSOCKET: &str = "WEBSOCKET";
/// Starts a path at the root of the endpoint's origin.
pub const ORIGIN: &str = "{origin}";
/// As a route's only segment, it stands for any number of them.
const REST: &str = "{path}";

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Route {
    method: String,
    place: String,
    base: Base,
    /// Each as it was written, and none for `*`.
    segments: Vec<(String, Option<Pattern>)>,
    query: Vec<(Pattern, Pattern)>,
}

enum Base {
    Endpoint,
    Root,
    Elsewhere(Url),
}

impl TryFrom<String> for Route {
    type Error = anyhow::Error;

    fn try_from(written: String) -> Result<Self> {
        let (method, place) = written.trim().split_once(' ').unwrap_or((written.trim(), ""));
        ensure!(
            !method.is_empty()
                && method.chars().all(|c| c.is_ascii_graphic() && !c.is_ascii_lowercase()),
            "{written:?} has no method in capitals; write it as \"POST chat\""
        );
        let place = place.trim();
        let (path, query) = place.split_once('?').unwrap_or((place, ""));
        let (base, path) = match (path.strip_prefix(ORIGIN), path.split_once("://")) {
            (Some(path), _) => (Base::Root, path),
            (None, Some((_, rest))) => {
                let own = rest.find('/').map_or("", |start| &rest[start..]);
                let origin = Url::parse(&path[..path.len() - own.len()]);
                (Base::Elsewhere(origin.with_context(|| format!("{path:?} is not a URL"))?), own)
            }
            (None, None) => (Base::Endpoint, path),
        };
        let segment = |text: Cow<str>| {
            ensure!(
                !matches!(&*text, "." | ".."),
                "a path may not have . or ..; start it with {ORIGIN}/"
            );
            Ok((text.to_string(), (text != "*").then(|| Pattern::new(&text)).transpose()?))
        };
        let pair =
            |(name, value): (Cow<str>, Cow<str>)| Ok((Pattern::new(&name)?, Pattern::new(&value)?));
        Ok(Self {
            segments: segments(path).into_iter().map(segment).collect::<Result<_>>()?,
            query: url::form_urlencoded::parse(query.as_bytes())
                .map(pair)
                .collect::<Result<_>>()?,
            method: method.into(),
            place: place.into(),
            base,
        })
    }
}

/// The decoded segments of a path, whatever slashes it starts and ends with.
pub fn segments(path: &str) -> Vec<Cow<'_, str>> {
    let path = path.strip_prefix('/').unwrap_or(path).trim_end_matches('/');
    let parts = path.split('/').filter(|_| !path.is_empty());
    parts.map(|part| percent_decode_str(part).decode_utf8_lossy()).collect()
}

impl Route {
    pub fn carries(&self) -> Carries {
        Carries::of(&self.place)
    }

    /// Whether it leads to the endpoint's origin, which alone gets the key.
    pub fn is_own(&self) -> bool {
        !matches!(self.base, Base::Elsewhere(_))
    }

    pub fn in_words(&self) -> String {
        let place = if self.place.is_empty() { "the endpoint" } else { &self.place };
        match self.method.as_str() {
            WEBSOCKET => format!("use a WebSocket at {place}"),
            method if self.place.is_empty() => format!("{method} to {place}"),
            method => format!("{method} {place}"),
        }
    }

    /// The segments of the request's path that its slots stand for, if it is this route's.
    pub(super) fn ids_in<'r>(
        &self,
        request: &Request<'r>,
        scan: &Scan,
    ) -> Option<Vec<Cow<'r, str>>> {
        let endpoint = scan.check.contract.terms.endpoint.as_ref();
        let base = match &self.base {
            Base::Elsewhere(url) => {
                let origin =
                    |it: &Url| (it.host_str().map(str::to_owned), it.port_or_known_default());
                (origin(url) == origin(request.url)).then(Vec::new)?
            }
            Base::Root => request.is_own.then(Vec::new)?,
            Base::Endpoint => segments(endpoint.filter(|_| request.is_own)?.path()),
        };
        let is_socket = request.method == WEBSOCKET && self.method == "GET";
        if self.method != request.method && !is_socket {
            return None;
        }
        let mut path = segments(request.url.path());
        if let [(only, _)] = &self.segments[..]
            && only == REST
        {
            let own = path.strip_prefix(&base[..])?;
            let is_given = own.iter().all(|segment| scan.is_given("path", segment));
            return is_given.then(|| path.split_off(base.len()));
        }
        // The endpoint may end in the start of the route, as /v1 does in that of v1/messages.
        let overlaps = |count: &usize| {
            let mut shared = base[base.len() - count..].iter().zip(&self.segments).enumerate();
            shared.all(|(at, (segment, (written, pattern)))| {
                segment == written || (at > 0 && pattern.as_ref().is_none_or(Pattern::has_slot))
            })
        };
        let overlaps = (0..=base.len().min(self.segments.len())).filter(overlaps);
        let mut starts = overlaps.map(|count| base.len() - count);
        let start = starts.find(|start| {
            let Some(own) = path.strip_prefix(&base[..*start]) else { return false };
            // A session value that the service has not given yet leaves an empty last segment.
            let texts =
                own.iter().map(|it| &**it).chain(request.url.path().ends_with('/').then_some(""));
            let fitting = texts.zip(&self.segments).filter(|(text, (_, pattern))| match pattern {
                Some(pattern) => pattern.fits(text, scan),
                None => is_id("", text) || *text == "*",
            });
            own.len() <= self.segments.len() && fitting.count() == self.segments.len()
        })?;
        let own = path.drain(start..).zip(&self.segments);
        let ids = own.filter(|(_, (_, pattern))| pattern.as_ref().is_some_and(Pattern::has_slot));
        Some(ids.map(|(text, _)| text).collect())
    }

    /// The parameters that it declares, if the query has them all.
    pub(super) fn parameters_in<'n>(&self, scan: &Scan<'n>) -> Option<Vec<&'n Node<'n>>> {
        let fits = |(name, value): &(Pattern, Pattern), key: &str, text: &str| {
            name.fits(key, scan) && value.fits(text, scan)
        };
        let is_sent =
            |pair| scan.request.url.query_pairs().any(|(key, text)| fits(pair, &key, &text));
        let find = |pair| {
            let mut parameters = scan.documents.query.members();
            parameters.find_map(|(key, node)| fits(pair, key?, node.as_str()?).then_some(node))
        };
        self.query.iter().all(is_sent).then(|| self.query.iter().filter_map(find).collect())
    }
}
