//! One request, and the reading of its response to the end.

use std::time::{Duration, SystemTime};

use serde::de::IgnoredAny;
use witwire_sdk::prelude::*;

use crate::chunks::{Chunk, chunks, is_stream};
use crate::reuse::parse_into;
use crate::{Draft, Ending, Fields};

/// A 429 that asks for no longer a wait than this is a rate limit, whatever its code says.
const SHORT_WAIT: Duration = Duration::from_secs(120);

/// How one API words its replies.
pub trait Protocol {
    /// A JSON pointer to where a chunk says that the reply is finished.
    /// More may follow that chunk, but the host waits only a moment for it.
    const FINISH: Option<&str> = None;

    /// Reads a response that is one document.
    fn read_whole(&mut self, document: &Value, draft: &mut Draft) -> Result<()>;

    /// Reads one document of a stream.
    fn read_chunk(&mut self, chunk: &Value, draft: &mut Draft) -> Result<()>;

    /// Corrects the failure for an `error` value by what is particular to the API.
    fn refine(&self, _error: &Value, _failure: &mut Failure) {}

    /// The failure for an error inside a successful response, or for the document that holds it.
    fn reported(&self, document: &Value) -> Failure {
        let mut failure = Failure::from_error(document);
        self.refine(error_in(document), &mut failure);
        failure
    }
}

pub fn exchange<P: Protocol>(
    mut protocol: P,
    request: http::Request,
    stream: bool,
) -> Result<Reply> {
    let request =
        P::FINISH.iter().fold(request, |request, at| request.header("witwire-finish", at));
    let response = request.send()?;
    let status = response.status();
    if !(200..300).contains(&status) {
        return Err(rejection(status, response, |error, failure| protocol.refine(error, failure)));
    }
    let mut draft = Draft::default();
    match read(&mut protocol, response, stream, &mut draft) {
        Err(failure) if !draft.is_blocked() => Err(draft.fail(failure)),
        _ => draft.conclude(),
    }
}

/// The failure for a response whose status is not a success.
pub fn rejection(
    status: u16,
    response: http::Response,
    refine: impl FnOnce(&Value, &mut Failure),
) -> Failure {
    let wait = asked_wait(&response);
    // The status stands even if the body is cut.
    let body = response.bytes().unwrap_or_default();
    let mut failure = Failure::from_status(status, &body);
    refine(error_in(&http::parse_json(&body).unwrap_or_default()), &mut failure);
    if status == 429 && wait.is_some_and(|wait| wait <= SHORT_WAIT) {
        failure.kind = FailureKind::RateLimited;
    }
    if failure.kind == FailureKind::Blocked {
        let said = failure.message.split_once(": ").unwrap_or_default().1;
        let of_reply = ["Output ", "Response "].iter().any(|start| said.starts_with(start));
        let side = if of_reply { "output" } else { "input" };
        failure.metadata.insert("blocked_side".into(), side.into());
    }
    failure
}

/// Google may put the document in a list.
fn error_in(document: &Value) -> &Value {
    let document = document.get(0).unwrap_or(document);
    document.get("error").filter(|error| error.is_object()).unwrap_or(document)
}

fn asked_wait(response: &http::Response) -> Option<Duration> {
    let duration = |text: &str, unit: f64| {
        Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok()
    };
    response.header("retry-after-ms").and_then(|ms| duration(&ms, 0.001)).or_else(|| {
        let after = response.header("retry-after")?;
        duration(&after, 1.0).or_else(|| {
            let date = httpdate::parse_http_date(&after).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        })
    })
}

/// A service may stream unasked. Asked to, it may answer with one document, or a proxy with a page.
fn read(
    protocol: &mut impl Protocol,
    response: http::Response,
    stream: bool,
    draft: &mut Draft,
) -> Result<()> {
    let content_type = response.header("content-type").unwrap_or_default().to_lowercase();
    let is_any = |names: [&str; 2]| names.iter().any(|name| content_type.starts_with(name));
    if is_any(["text/event-stream", "application/x-ndjson"])
        || (stream && !is_any(["application/json", "text/html"]))
    {
        return read_stream(protocol, response.lines(), draft);
    }
    let body = response.bytes()?;
    match http::parse_json(&body) {
        Ok(document) => {
            let read = protocol.read_whole(&document, draft);
            check(protocol, &document, draft).and(read)
        }
        Err(failure) => {
            let text = str::from_utf8(&body).ok().filter(|text| is_stream(text)).ok_or(failure)?;
            read_stream(protocol, text.lines().map(|line| Ok(line.into())), draft)
        }
    }
}

fn read_stream(
    protocol: &mut impl Protocol,
    lines: impl Iterator<Item = Result<String>>,
    draft: &mut Draft,
) -> Result<()> {
    let (mut chunks, mut chunk) = (chunks(lines), Value::Null);
    while !draft.closed
        && let Some(next) = chunks.next()
    {
        let Chunk { text, is_error } = next?;
        let text = text.trim();
        match (text, parse_into(&mut chunk, text)) {
            (_, read) if is_error => {
                return Err(protocol.reported(&read.map_or(text.into(), |()| chunk)));
            }
            (_, Ok(())) => {}
            ("", _) => continue,
            ("[DONE]", _) if draft.is_finished() || !draft.is_blank() => return Ok(()),
            ("[DONE]", _) => break,
            _ if is_torn(text) && chunks.next().is_none() => return Err(stopped()),
            _ => return Err(malformed("JSON", &text.into())),
        }
        draft.seam.advance(text);
        let read = protocol.read_chunk(&chunk, draft);
        check(protocol, &chunk, draft).and(read)?;
    }
    if draft.closed || draft.is_finished() { Ok(()) } else { Err(stopped()) }
}

fn is_torn(json: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(json).is_err_and(|error| error.is_eof())
}

fn stopped() -> Failure {
    Failure::new(FailureKind::Connection, "the stream stopped before the reply was finished")
}

/// Reads the signs of a block or an error that look the same in every API.
fn check(protocol: &impl Protocol, document: &Value, draft: &mut Draft) -> Result<()> {
    // Bedrock puts its guardrail's notice where the model's text would be.
    let action = document.at("amazon-bedrock-guardrailAction");
    if action == "INTERVENED" {
        draft.finish(action, |_| Ending::Blocked);
    }
    let holds_error = match document.at("error") {
        Value::Null | Value::Bool(false) => false,
        error => error != "",
    };
    if holds_error || document.at("type") == "error" || document.at("object") == "error" {
        return Err(protocol.reported(document));
    }
    Ok(())
}

/// The failure for a response that lacks what its API promises.
pub fn malformed(expected: &str, found: &Value) -> Failure {
    let start: String = found.to_string().chars().take(300).collect();
    Failure::bad_response(format!("expected {expected} in the response, but found: {start}"))
}

/// The items of an array, or none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
