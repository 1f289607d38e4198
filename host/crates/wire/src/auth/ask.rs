//! The host's own requests for a credential. They are recorded, without what they carry or bring.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, Response};
use serde_json::Value;
use url::Url;
use witwire_core::{ErrorKind, Exchange, Failure, Purpose, Retry, excerpt};

use super::{Granted, Keeper, Pass, denied, is_token};
use crate::decompress::Decoder;
use crate::http::{USER_AGENT, record_head};
use crate::secrets::REDACTED;
use crate::{Gate, Scope, cookies, faults, unrecorded};

const LARGEST_RESPONSE: usize = 1 << 20;
/// A success may hold a secret under any other name.
const HARMLESS_FIELDS: [&str; 4] = ["token_type", "expires_in", "scope", "error"];
const HARMLESS_HEADERS: [&str; 5] =
    ["content-length", "content-type", "date", "server", "set-cookie"];

/// The attempt on whose behalf the host asks.
pub struct Asker<'a> {
    pub gate: &'a Gate,
    pub scope: &'a Scope,
    pub keeper: &'a Keeper,
    pub try_number: u32,
}

pub struct Question {
    /// For a person, such as "the token endpoint".
    pub of: &'static str,
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub secret_headers: Vec<(String, String)>,
    pub body: Bytes,
    /// The body as the record holds it.
    pub shown: Bytes,
    /// A form's login answers with one.
    pub takes_redirect: bool,
}

pub struct Answer {
    pub head: Response,
    pub text: String,
    /// Null if the text is not JSON.
    pub json: Value,
}

impl Question {
    pub fn new(of: &'static str, method: Method, url: Url) -> Self {
        let (headers, secret_headers, body, shown) = Default::default();
        Self { of, method, url, headers, secret_headers, body, shown, takes_redirect: false }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// A POST of these fields to a token endpoint.
    pub fn form(url: Url, plain: &[(&str, &str)], secret: &[(&str, &str)]) -> Self {
        let encode = |is_shown: bool| {
            let secret =
                secret.iter().map(|(name, it)| (name, if is_shown { REDACTED } else { it }));
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            Bytes::from(form.extend_pairs(plain).extend_pairs(secret).finish())
        };
        let blank = Self::new("the token endpoint", Method::POST, url);
        Self { body: encode(false), shown: encode(true), ..blank }
            .header("content-type", "application/x-www-form-urlencoded")
            .header("accept", "application/json")
    }
}

impl Answer {
    /// What an OAuth token endpoint grants (RFC 6749, section 5.1).
    pub fn access_token(&self) -> Result<Granted, Failure> {
        let token = self.json["access_token"].as_str().filter(|token| is_token(token));
        let token = token.ok_or_else(|| denied("the token endpoint gave no `access_token`"))?;
        Ok((Pass::of_token(token.into()), seconds(&self.json["expires_in"])))
    }
}

pub fn seconds(value: &Value) -> Option<Duration> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
}

impl Asker<'_> {
    /// Nothing of a plugin's has left if this fails, so a failure that may pass is safe to retry.
    pub(super) async fn ask(&self, question: &Question) -> Result<Answer, Failure> {
        self.exchange(question).await.map_err(|fault| {
            let is_final = fault.retry == Retry::Never || fault.kind == ErrorKind::Auth;
            fault.with_retry(if is_final { Retry::Never } else { Retry::Unprocessed })
        })
    }

    async fn exchange(&self, question: &Question) -> Result<Answer, Failure> {
        let Question { of, method, url, .. } = question;
        let (journal, mut shown) = (&self.scope.journal, url.to_string());
        self.keeper.scrubber().text(&mut shown);
        let mut exchange =
            self.gate.exchange(Purpose::Auth, self.try_number, method.as_str(), &shown);
        let mut request =
            self.gate.client.http.request(method.clone(), url.clone()).body(question.body.clone());
        (exchange.request_body, exchange.request_headers) =
            (question.shown.clone(), question.headers.clone());
        for (name, value) in [("accept-encoding", "identity"), ("user-agent", USER_AGENT)] {
            if exchange.request_header(name).is_none() {
                exchange.request_headers.push((name.into(), value.into()));
            }
        }
        for (name, value) in exchange.request_headers.iter().chain(&question.secret_headers) {
            request = request.header(name, value);
        }
        exchange.request_headers.extend(question.secret_headers.iter().map(redacted));
        let position = journal.add_exchange(exchange);
        journal.commit().await.map_err(unrecorded)?;

        let place = format!("{of} {shown} ({})", self.gate.client.route(url));
        let received = read(request).await.map_err(|error| faults::of_transport(error, &place));
        journal.edit_exchange(position, |exchange| {
            exchange.finish();
            let answer = received.inspect_err(|it| exchange.error = Some(it.message.clone()))?;
            let status = answer.head.status();
            let is_granted =
                status.is_success() || (question.takes_redirect && status.is_redirection());
            self.record(exchange, &answer, is_granted);
            match faults::of_status(exchange).filter(|_| !is_granted) {
                Some(fault) if fault.kind.is_transient() => Err(fault.within(of)),
                Some(fault) => {
                    let said = excerpt(&String::from_utf8_lossy(&exchange.response_body), 300);
                    Err(denied(format!("no token from {of}: {fault}: {said}")))
                }
                None => Ok(answer),
            }
        })
    }

    fn record(&self, exchange: &mut Exchange, answer: &Answer, is_granted: bool) {
        // It holds no reply, so even a secret that is a word can go.
        let scrubber = self.keeper.scrubber().with_words();
        record_head(exchange, &answer.head, &scrubber);
        cookies::redact_set(&mut exchange.response_headers);
        exchange.response_body = match &answer.json {
            _ if !is_granted || answer.text.is_empty() => answer.text.clone().into(),
            Value::Object(fields) => {
                let shown = fields.iter().map(|(name, value)| {
                    let is_harmless = HARMLESS_FIELDS.contains(&name.as_str());
                    (name.clone(), if is_harmless { value.clone() } else { REDACTED.into() })
                });
                Value::Object(shown.collect()).to_string().into()
            }
            _ => REDACTED.into(),
        };
        scrubber.bytes(&mut exchange.response_body);
        for (name, value) in exchange.response_headers.iter_mut().filter(|_| is_granted) {
            if !HARMLESS_HEADERS.contains(&name.as_str()) {
                *value = REDACTED.into();
            }
        }
    }
}

fn redacted((name, value): &(String, String)) -> (String, String) {
    let shown = match (name.as_str(), value.split_once(' ')) {
        ("cookie", _) => cookies::redact(value),
        ("authorization", Some((scheme, _))) => format!("{scheme} {REDACTED}"),
        _ => REDACTED.into(),
    };
    (name.clone(), shown)
}

async fn read(request: reqwest::RequestBuilder) -> reqwest::Result<Answer> {
    let (mut head, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = head.chunk().await?.filter(|_| body.len() < LARGEST_RESPONSE) {
        body.extend_from_slice(&chunk);
    }
    if let Some(mut decoder) = Decoder::new(head.headers(), LARGEST_RESPONSE) {
        let parts = decoder.push(&body).and_then(|start| Ok([start, decoder.finish()?]));
        body = parts.unwrap_or_default().concat();
    }
    let text = String::from_utf8_lossy(&body).into_owned();
    Ok(Answer { json: serde_json::from_str(&text).unwrap_or_default(), head, text })
}
