//! HTTP Archive 1.2, with the WebSocket frames that Chromium adds to it.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use url::Url;

use crate::call::{Call, Headers};

#[derive(Deserialize)]
struct Archive {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    #[serde(default)]
    creator: Pair,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(default)]
    started_date_time: String,
    request: Request,
    #[serde(default)]
    response: Response,
    #[serde(default, rename = "_webSocketMessages")]
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    status: i64,
    headers: Vec<Pair>,
    content: Content,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    params: Vec<Pair>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct Frame {
    #[serde(rename = "type")]
    direction: String,
    #[serde(default)]
    data: String,
}

/// In the order of their starts.
pub fn calls(text: &str, notes: &mut Vec<String>) -> Result<Vec<Call>> {
    let Archive { mut log } = serde_json::from_str(text)
        .context("it is not a HAR file; export one from the Network tab of the browser's tools")?;
    log.entries.sort_by(|a, b| a.started_date_time.cmp(&b.started_date_time));
    let calls: Vec<_> = log.entries.into_iter().filter_map(call).collect();
    let mut names = calls.iter().flat_map(|call| &call.headers).map(|(name, _)| name);
    if log.creator.name == "WebInspector"
        && !names.any(|it| it == "cookie" || it == "authorization")
    {
        notes.push(
            "the capture has no cookie or Authorization header. If the app has a login, export the HAR with sensitive data".into(),
        );
    }
    Ok(calls)
}

fn call(Entry { request, response, frames, .. }: Entry) -> Option<Call> {
    let url = Url::parse(&request.url).ok().filter(|url| url.origin().is_tuple())?;
    let sent = request.post_data.unwrap_or_default();
    let headers = headers_of(request.headers, &sent);
    let call = Call {
        status: response.status.try_into().unwrap_or(0),
        response_headers: headers_of(response.headers, &response.content),
        response: response.content.into_text(),
        frames: frames.into_iter().map(|frame| (frame.direction == "send", frame.data)).collect(),
        ..Call::new(request.method, url, headers, sent.into_text())
    };
    // A script or a style sheet may hold any word by chance.
    let is_asset =
        ["script", "css", "image/", "font"].iter().any(|it| call.response_type().contains(it));
    (call.method != "OPTIONS" && !(is_asset && call.method == "GET")).then_some(call)
}

fn headers_of(pairs: Vec<Pair>, content: &Content) -> Headers {
    let mut headers: Headers =
        pairs.into_iter().map(|it| (it.name.to_ascii_lowercase(), it.value)).collect();
    if headers.iter().all(|(name, _)| name != "content-type") {
        headers.extend(content.mime_type.clone().map(|kind| ("content-type".into(), kind)));
    }
    headers
}

impl Content {
    fn into_text(self) -> String {
        match (self.text.filter(|text| !text.is_empty()), self.encoding.as_deref()) {
            (Some(text), Some("base64")) => {
                String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default()).into()
            }
            (Some(text), _) => text,
            (None, _) => {
                let pairs = self.params.iter().map(|pair| (&pair.name, &pair.value));
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
            }
        }
    }
}
