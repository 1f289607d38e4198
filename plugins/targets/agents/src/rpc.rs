//! JSON-RPC over HTTP, whose answers come whole or as events.

use base64::prelude::{BASE64_STANDARD, Engine};
use chat_api::malformed;
use witwire_sdk::prelude::*;

/// A request, or with no `id` a notification.
pub fn post(url: &str, id: Option<u64>, method: &str, params: Value) -> http::Request {
    let mut body = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    body.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
    http::Request::post(url).json(&body).header("accept", "application/json, text/event-stream")
}

/// The declaration of a method's requests.
pub fn call(method: &str) -> Call {
    Call::new("POST").fixed("$.jsonrpc", "2.0").fixed("$.method", method)
}

/// The `result` of each answer in a response. What the server sends unasked is passed over.
pub fn results(response: http::Response) -> Result<Box<dyn Iterator<Item = Result<Value>>>> {
    let response = response.success()?;
    if !response.header("content-type").is_some_and(|it| it.starts_with("text/event-stream")) {
        return Ok(Box::new(std::iter::once(response.json().and_then(result))));
    }
    let events = response.events().filter(|it| !matches!(it, Ok(event) if event.data.is_empty()));
    let messages = events.map(|event| event?.json());
    let answers = messages.filter(|it| !matches!(it, Ok(message) if message["method"].is_string()));
    Ok(Box::new(answers.map(|answer| answer.and_then(result))))
}

pub fn only_result(response: http::Response) -> Result<Value> {
    let cut = || Err(Failure::new(FailureKind::Connection, "the stream ended before its result"));
    results(response)?.next().unwrap_or_else(cut)
}

fn result(mut answer: Value) -> Result<Value> {
    if answer["error"].is_null() {
        return match answer["result"].is_object() {
            true => Ok(answer["result"].take()),
            false => Err(malformed("a JSON-RPC `result`", &answer)),
        };
    }
    let mut failure = Failure::from_error(&answer);
    if let (Some(code), FailureKind::BadResponse) =
        (answer["error"]["code"].as_i64(), &failure.kind)
    {
        failure.message += &format!(" ({code})");
        // The first are JSON-RPC's own, and the others those of A2A and MCP.
        let is_our_fault = matches!(code, -32700 | -32602..=-32600 | -32005..=-32001 | -32009..=-32007 | -32022..=-32020);
        failure.kind = if is_our_fault { FailureKind::BadRequest } else { FailureKind::Server };
    }
    Err(failure)
}

/// A file that a reply holds in base64, if it holds one.
pub fn file(data: &Value, media_type: &Value) -> Result<Option<Piece>> {
    let Some(encoded) = data.as_str() else { return Ok(None) };
    let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| malformed("a file in base64", data))?;
    Ok(Some(Piece::media(media_type.as_str().unwrap_or("application/octet-stream"), bytes)))
}

pub fn link(url: &Value) -> Option<Piece> {
    url.as_str().map(|url| Piece::new(DataType::Url, Content::Text(url.into())))
}

/// What an agent's reply may hold.
pub fn outputs() -> Vec<Vec<DataType>> {
    use DataType::{Audio, Binary, Image, Text, Url, Video};
    vec![vec![Text], vec![Audio, Binary, Image, Text, Url, Video]]
}
