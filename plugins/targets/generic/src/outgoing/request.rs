//! One HTTP request with slots in it.

use witwire_sdk::prelude::*;

use super::body::Body;
use super::head::{Headers, Url, is_token};
use super::pasted::RequestText;
use super::slots::Slot;
use super::values::Values;
use crate::settings::invalid;

pub struct RequestTemplate {
    method: String,
    url: Url,
    headers: Headers,
    body: Option<Body>,
}

impl RequestTemplate {
    /// `pasted_as` is the key of the raw request that the parts came from. Without it, each part
    /// came from a key of its own.
    pub fn new(pasted_as: Option<&str>, text: &RequestText) -> Result<Self> {
        let key = |own| pasted_as.unwrap_or(own);
        if !is_token(&text.method) {
            let problem = format!("{:?} is not a method; use one such as POST or GET", text.method);
            return Err(invalid(key("method"), problem));
        }
        let body = (!text.body.is_empty())
            .then(|| Body::parse(key("body"), &text.body, text.header("content-type")))
            .transpose()?;
        let headers = text.headers.iter().map(|(name, value)| (name, value));
        let headers = headers
            .filter(|(name, _)| body.is_none() || !name.eq_ignore_ascii_case("content-type"));
        Ok(Self {
            method: text.method.to_ascii_uppercase(),
            url: Url::parse(key("url"), &text.url)?,
            headers: Headers::parse(key("headers"), headers)?,
            body,
        })
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.url.slots().chain(self.headers.slots()).chain(self.body.iter().flat_map(Body::slots))
    }

    pub fn call(&self) -> Result<Call> {
        let body = self.body.as_ref().map(Body::declared).transpose()?;
        Ok(self.url.call(&self.method)?.with("body", body.unwrap_or_default()))
    }

    /// Sends it with those of the `shared` headers that it does not set itself.
    pub fn send(&self, shared: &Headers, values: &Values) -> Result<http::Response> {
        let mut request = http::Request::new(&self.method, &self.url.render(values)?);
        let mut headers = self.headers.render(values)?;
        if let Some(body) = &self.body {
            let (content_type, body) = body.render(values)?;
            headers.push(("Content-Type".into(), content_type));
            request = request.body(body);
        }
        let mut shared = shared.render(values)?;
        shared.retain(|(name, _)| !headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)));
        for (name, value) in headers.iter().chain(&shared) {
            request = request.header(name, value);
        }
        request.send()
    }
}
