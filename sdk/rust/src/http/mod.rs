//! HTTP through the host, which checks the grant, attaches the key and records the exchange.

mod stream;
mod surrogates;

use std::cell::RefCell;

use serde_json::Value;

use crate::bindings::host::http as raw;
use crate::failure::excerpt;
use crate::testing::TRANSPORT;
use crate::{Failure, Result};

pub use stream::{Event, Events, Lines};

/// What to give a client library as its key. The host puts the real one in its place.
pub const PLACEHOLDER_KEY: &str = "witwire-placeholder-key";

/// Posts JSON and returns the JSON of a successful response. Any other status, a body that is
/// not JSON and a top-level `error` are failures.
pub fn post_json(url: &str, body: &Value) -> Result<Value> {
    let document = Request::post(url).json(body).send()?.success()?.json()?;
    match document.get("error") {
        None | Some(Value::Null | Value::Bool(false)) => Ok(document),
        Some(_) => Err(Failure::from_error(&document)),
    }
}

/// The string at a JSON pointer such as `/choices/0/text`. Anything else there is a failure,
/// which keeps a missing reply apart from an empty one.
pub fn text_at<'a>(document: &'a Value, pointer: &str) -> Result<&'a str> {
    document.pointer(pointer).and_then(Value::as_str).ok_or_else(|| {
        let body = excerpt(document.to_string().as_bytes());
        Failure::bad_response(format!("the response has no text at {pointer}: {body}"))
    })
}

/// A request to send.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// Such as `POST`.
    pub method: String,
    /// The whole URL.
    pub url: String,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// Empty if there is none.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with any method.
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// A POST request.
    pub fn post(url: &str) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header. Leave credentials to the host.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    /// Sends it once. Any status is a response; see [`Response::success`].
    pub fn send(self) -> Result<Response> {
        if let Some(transport) = TRANSPORT.get() {
            return transport(self);
        }
        Ok(Response(Source::Host(raw::fetch(&self.method, &self.url, &self.headers, &self.body)?)))
    }
}

/// A response whose head has arrived.
pub struct Response(Source);

type Parts = RefCell<Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>>;

enum Source {
    Host(raw::Response),
    Given { status: u16, headers: Vec<(String, String)>, body: Parts },
}

impl Response {
    /// A response that another client or a test has, to be read with the methods here.
    pub fn from_parts(
        status: u16,
        headers: Vec<(String, String)>,
        body: impl IntoIterator<Item = Result<Vec<u8>>, IntoIter: Send + 'static>,
    ) -> Self {
        Self(Source::Given { status, headers, body: RefCell::new(Box::new(body.into_iter())) })
    }

    /// The HTTP status code.
    pub fn status(&self) -> u16 {
        match &self.0 {
            Source::Host(response) => response.status(),
            Source::Given { status, .. } => *status,
        }
    }

    /// The first header of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers(name).next()
    }

    /// Each header of that name, in any letter case.
    pub fn headers(&self, name: &str) -> impl Iterator<Item = String> {
        let headers = match &self.0 {
            Source::Host(response) => response.headers(),
            Source::Given { headers, .. } => headers.clone(),
        };
        headers
            .into_iter()
            .filter(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    /// The response if its status is 2xx, or else [`Failure::from_status`].
    pub fn success(self) -> Result<Self> {
        match self.status() {
            200..300 => Ok(self),
            status => Err(Failure::from_status(status, &self.bytes()?)),
        }
    }

    /// The next part of the body, or none at its end.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        match &self.0 {
            Source::Host(response) => Ok(response.read()?),
            Source::Given { body, .. } => body.borrow_mut().next().transpose(),
        }
    }

    /// The rest of the body.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let mut body = self.read()?.unwrap_or_default();
        while let Some(part) = self.read()? {
            body.extend_from_slice(&part);
        }
        Ok(body)
    }

    /// The body as UTF-8 text.
    pub fn text(self) -> Result<String> {
        utf8(self.bytes()?)
    }

    /// The body as JSON.
    pub fn json(self) -> Result<Value> {
        parse_json(&self.bytes()?)
    }

    /// The body line by line, without line ends, as JSON Lines needs it.
    pub fn lines(self) -> Lines {
        Lines::new(self)
    }

    /// The body as server-sent events.
    pub fn events(self) -> Events {
        Events::new(self.lines())
    }
}

/// Parses what a service sent. Anything but JSON is a `bad_response` that quotes its start.
/// Half of a surrogate pair, as in a reply that was cut inside an emoji, becomes U+FFFD.
pub fn parse_json(body: &[u8]) -> Result<Value> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mended = |error| match surrogates::replace_lone(body) {
        Some(mended) => serde_json::from_slice(&mended),
        None => Err(error),
    };
    serde_json::from_slice(body).or_else(mended).map_err(|error| {
        Failure::bad_response(format!("the response is not JSON ({error}): {}", excerpt(body)))
    })
}

fn utf8(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes)
        .map_err(|error| Failure::bad_response(format!("the response is not UTF-8: {error}")))
}
