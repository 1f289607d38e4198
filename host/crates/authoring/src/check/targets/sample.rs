//! What a service said in one turn, kept so that the stand-in can say it again.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use url::Url;
use witwire_host::prompts::read_text;
use witwire_host::record::Depth;
use witwire_host::{Outcome, Record, excerpt};

/// The method of a request that is a WebSocket frame.
pub const FRAME: &str = "FRAME";
/// The method of a WebSocket handshake, whose parts are the frames that follow it unasked.
pub const HANDSHAKE: &str = "HANDSHAKE";
/// Headers that describe one transfer, and not the reply.
const OF_THE_TRANSFER: [&str; 6] =
    ["content-length", "transfer-encoding", "connection", "keep-alive", "content-encoding", "date"];

#[derive(Clone, Default)]
pub struct Sample {
    /// For a person, such as "an OpenAI chat reply".
    pub title: String,
    pub answers: Vec<Answer>,
    /// The service's origin, which links in its replies may hold.
    pub origin: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// The start of the body, or of the frame.
    pub start: String,
    pub carries_prompt: bool,
}

#[derive(Clone)]
pub struct Answer {
    pub to: Request,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// The body, or the frames.
    pub parts: Vec<Vec<u8>>,
}

impl Request {
    /// `word` is one that only the prompt holds.
    pub fn new(method: &str, address: &str, body: &[u8], word: &str) -> Self {
        let body = String::from_utf8_lossy(body);
        Self {
            method: method.to_owned(),
            path: excerpt(address.split('?').next().unwrap_or_default(), 200),
            start: excerpt(&body, 200),
            carries_prompt: address.contains(word) || body.contains(word),
        }
    }
}

impl Answer {
    /// An answer to any request.
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = vec![("content-type".into(), content_type.into())];
        Self { to: Request::default(), status, headers, parts: vec![body.into()] }
    }
}

impl Sample {
    /// One body for every request.
    pub fn of_body(title: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let answers = vec![Answer::new(200, content_type, body)];
        Self { title: title.into(), answers, origin: None }
    }

    /// Attempts as `send --json` and `export` print them, or else the body of one reply.
    pub fn read(path: &Path) -> Result<Self> {
        let (text, title) = (read_text(path)?, format!("the sample {}", path.display()));
        let documents = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        let mut attempts =
            documents.map_while(Result::ok).take_while(|it| it["wire"].is_array()).peekable();
        if attempts.peek().is_some() {
            let answered = attempts.find(|attempt| attempt["outcome"] == "answered");
            let sample = answered.context("none of its attempts was answered; use one that was");
            return sample.and_then(|it| Self::of_attempt(&it)).with_context(|| title);
        }
        let content_type = match path.extension().and_then(|extension| extension.to_str()) {
            Some("sse") => "text/event-stream".to_owned(),
            Some("jsonl" | "ndjson") => "application/x-ndjson".to_owned(),
            _ => mime_guess::from_path(path).first_or_text_plain().to_string(),
        };
        Ok(Self::of_body(&title, &content_type, text))
    }

    /// The first answered turn of the conversation that `id` is or is in.
    pub fn recorded(record: &Record, id: &str) -> Result<Self> {
        let unknown =
            || format!("memory has no attempt or conversation `{id}`; `witwire export` lists them");
        let (conversation, _) = record.locate(id)?.with_context(unknown)?;
        let attempts = record.conversation(&conversation, Depth::Wire)?;
        let answered = attempts.iter().find(|attempt| attempt.outcome == Outcome::Answered);
        let answered =
            answered.with_context(|| format!("`{id}` was not answered; use one that was"))?;
        Self::of_attempt(&serde_json::to_value(answered)?)
    }

    pub fn of_attempt(attempt: &Value) -> Result<Self> {
        let prompt = attempt["request"][0]["converted_value"].as_str().unwrap_or_default();
        let words = prompt.split(|character: char| !character.is_ascii_alphanumeric());
        let word = words.max_by_key(|word| word.len()).unwrap_or_default();
        let title = format!("the replies of the attempt {}", text(&attempt["id"]));
        let mut sample = Self { title, ..Self::default() };
        for exchange in items(&attempt["wire"]) {
            let status = exchange["status"].as_u64().filter(|status| *status < 300);
            let is_own = exchange["purpose"] == "target" || exchange["purpose"] == "close";
            if let Some(status) = status.filter(|_| is_own) {
                sample.add(exchange, status as u16, word)?;
            }
        }
        ensure!(!sample.answers.is_empty(), "the attempt made no request that succeeded");
        Ok(sample)
    }

    fn add(&mut self, exchange: &Value, status: u16, word: &str) -> Result<()> {
        let url = Url::parse(text(&exchange["url"])).context("an exchange has no `url`")?;
        self.origin.get_or_insert(url.origin().ascii_serialization());
        let headers = items(&exchange["response_headers"]).iter().filter_map(|header| {
            let (name, value) = (header[0].as_str()?, header[1].as_str()?);
            let value = match name {
                // Its domain and its need of TLS would not fit the stand-in.
                "set-cookie" => format!("{}; Path=/", value.split(';').next()?),
                _ => value.to_owned(),
            };
            (!OF_THE_TRANSFER.contains(&name)).then(|| (name.to_owned(), value))
        });
        let (method, parts) = match status {
            101 => (HANDSHAKE, Vec::new()),
            _ => (text(&exchange["method"]), vec![bytes(exchange, "response_body")?]),
        };
        let address = &url[url::Position::BeforePath..];
        let to = Request::new(method, address, &bytes(exchange, "request_body")?, word);
        self.answers.push(Answer { to, status, headers: headers.collect(), parts });

        for frame in items(&exchange["frames"]) {
            let data = bytes(frame, "data")?;
            if frame["direction"] == "sent" {
                let to = Request::new(FRAME, "", &data, word);
                self.answers.push(Answer { to, status, headers: Vec::new(), parts: Vec::new() });
            } else if let Some(answer) = self.answers.last_mut() {
                answer.parts.push(data);
            }
        }
        Ok(())
    }

    /// The answer to the request that is most like this one. Where the same request was made several
    /// times, as in polling, `earlier` says how many of them are past.
    pub fn answer(&self, request: &Request, earlier: usize) -> Option<&Answer> {
        let alike = |a: &str, b: &str| (strsim::sorensen_dice(a, b) * 1000.0) as u32;
        let nearest = self.answers.iter().rev().max_by_key(|Answer { to, .. }| {
            (
                to.method == request.method,
                to.carries_prompt == request.carries_prompt,
                alike(&to.path, &request.path),
                alike(&to.start, &request.start),
            )
        })?;
        self.answers.iter().filter(|answer| answer.to == nearest.to).take(earlier + 1).last()
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn bytes(object: &Value, key: &str) -> Result<Vec<u8>> {
    match object[format!("{key}_base64")].as_str() {
        Some(encoded) => BASE64_STANDARD.decode(encoded).with_context(|| format!("`{key}_base64`")),
        None => Ok(text(&object[key]).into()),
    }
}
