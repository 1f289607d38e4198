//! A chat endpoint that does as little as it can, since it shares the cores with what is measured.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use serde_json::{Value, json};

const WORDS: &str = "the order parcel return within thirty days receipt store online refund size colour \
    delivery weekday please keep label box we will send a note when it arrives and your card is credited soon after that";
/// Longer replies are only asked for whole.
const MOST_EVENTS: usize = 400;
const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

/// How the endpoint answers. It streams if the request says so, a token an event.
#[derive(Clone, Copy)]
pub struct Model {
    pub tokens: usize,
    /// How many different replies it gives in turn.
    pub replies: u64,
    /// Before the response.
    pub delay: Duration,
    /// After each event.
    pub pause: Duration,
}

pub const USUAL: Model =
    Model { tokens: 400, replies: 251, delay: Duration::ZERO, pause: Duration::ZERO };
pub const TERSE: Model = Model { tokens: 10, ..USUAL };

/// One reply, as the bytes of its responses.
struct Reply {
    whole: String,
    events: Vec<String>,
    at_once: String,
}

impl Reply {
    fn new(seed: u64, tokens: usize) -> Self {
        let (words, mut rng) = (Vec::from_iter(WORDS.split(' ')), fastrand::Rng::with_seed(seed));
        let tokens =
            Vec::from_iter((0..tokens).map(|_| format!(" {}", words[rng.usize(..words.len())])));
        let (id, created) = (format!("chatcmpl-{seed:029}"), 1_767_000_000 + seed);
        let message = json!({"role": "assistant", "content": tokens.concat()});
        let body = json!({
            "id": id, "object": "chat.completion", "created": created, "model": "m",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 20, "completion_tokens": tokens.len(), "total_tokens": tokens.len() + 20},
        }).to_string();
        let event = |delta: Value, reason: Option<&str>| {
            json!({
                "id": id, "object": "chat.completion.chunk", "created": created, "model": "m", "system_fingerprint": "fp_0a1b2c3d4e",
                "choices": [{"index": 0, "delta": delta, "logprobs": null, "finish_reason": reason}],
            }).to_string()
        };
        let mut data = vec![event(json!({"role": "assistant", "content": ""}), None)];
        data.extend(
            tokens.iter().take(MOST_EVENTS).map(|token| event(json!({"content": token}), None)),
        );
        data.extend([event(json!({}), Some("stop")), "[DONE]".into()]);
        let mut events = Vec::from_iter(
            data.iter().map(|it| format!("{:x}\r\ndata: {it}\n\n\r\n", it.len() + 8)),
        );
        events[0].insert_str(0, STREAM_HEAD);
        events.push("0\r\n\r\n".into());
        let whole = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Self { whole, at_once: events.concat(), events }
    }
}

pub struct Endpoint {
    /// The base URL, which ends in `/v1`.
    pub url: String,
    requests: Arc<AtomicU64>,
}

impl Endpoint {
    /// Answers on a thread of its own.
    pub fn start(model: Model) -> Self {
        let replies = Arc::from_iter(
            (0..crate::sized(model.replies)).map(|seed| Reply::new(seed, model.tokens)),
        );
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = {
            let (_entered, socket) = (runtime.enter(), TcpSocket::new_v4().unwrap());
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            socket.listen(4096).unwrap()
        };
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicU64::new(0));
        let counter = requests.clone();
        std::thread::spawn(move || {
            runtime.block_on(async {
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(answer(stream, model, Arc::clone(&replies), counter.clone()));
                }
            });
        });
        Self { url, requests }
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> u64 {
        self.requests.swap(0, Ordering::Relaxed)
    }
}

async fn answer(
    mut stream: TcpStream,
    model: Model,
    replies: Arc<[Reply]>,
    requests: Arc<AtomicU64>,
) -> Option<()> {
    let mut received = Vec::with_capacity(4096);
    stream.set_nodelay(true).ok()?;
    loop {
        while request_length(&received).is_none_or(|length| received.len() < length) {
            stream.read_buf(&mut received).await.ok().filter(|read| *read > 0)?;
        }
        let is_streamed = str::from_utf8(&received).ok()?.contains("\"stream\":true");
        received.clear();
        let reply = &replies[requests.fetch_add(1, Ordering::Relaxed) as usize % replies.len()];
        if !model.delay.is_zero() {
            tokio::time::sleep(model.delay).await;
        }
        if !is_streamed || model.pause.is_zero() {
            let response = if is_streamed { &reply.at_once } else { &reply.whole };
            stream.write_all(response.as_bytes()).await.ok()?;
            continue;
        }
        // By the clock, so that a busy machine does not slow the model down.
        let mut ticks = tokio::time::interval(model.pause);
        for event in &reply.events {
            ticks.tick().await;
            stream.write_all(event.as_bytes()).await.ok()?;
        }
    }
}

fn request_length(bytes: &[u8]) -> Option<usize> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head) = request.parse(bytes).ok()? else { return None };
    let length =
        request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"))?;
    Some(head + std::str::from_utf8(length.value).ok()?.parse::<usize>().ok()?)
}
