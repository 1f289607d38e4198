//! A client that sends the same requests and parses the same replies, and does nothing else.

use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::subject::{PROMPT, TOKEN};

/// Conversations to hold, a number of them at once.
#[derive(Clone, Copy)]
pub struct Load {
    pub conversations: u64,
    pub at_once: u64,
    pub turns: u64,
    pub is_streamed: bool,
}

pub struct Timing {
    pub seconds: f64,
    /// For each send, until its first text.
    pub first_text_seconds: Vec<f64>,
}

impl Load {
    pub fn of(conversations: u64, at_once: u64) -> Self {
        Self { conversations, at_once, turns: 1, is_streamed: false }
    }

    pub fn streamed(self) -> Self {
        Self { is_streamed: true, ..self }
    }

    pub fn sends(self) -> u64 {
        self.conversations * self.turns
    }

    /// On all cores, as Witwire is.
    pub fn bare(self, url: &str) -> Timing {
        #[allow(deprecated, reason = "the host's provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let shared = Arc::new((client, format!("{url}/chat/completions")));
        let (runtime, started) = (tokio::runtime::Runtime::new().unwrap(), Instant::now());
        let lanes = Vec::from_iter((0..self.at_once).map(|lane| {
            let shared = shared.clone();
            runtime.spawn(async move {
                let mut times = Vec::new();
                for number in (lane..self.conversations).step_by(self.at_once as usize) {
                    self.converse(&shared.0, &shared.1, number, &mut times).await;
                }
                times
            })
        }));
        let times = runtime.block_on(futures_util::future::try_join_all(lanes)).unwrap();
        Timing { seconds: started.elapsed().as_secs_f64(), first_text_seconds: times.concat() }
    }

    async fn converse(
        self,
        client: &reqwest::Client,
        url: &str,
        number: u64,
        times: &mut Vec<f64>,
    ) {
        let mut body = json!({"model": "bot", "stream": self.is_streamed, "messages": []});
        for _ in 0..self.turns {
            let prompt = BASE64_STANDARD.encode(format!("{PROMPT} {number}"));
            body["messages"]
                .as_array_mut()
                .unwrap()
                .push(json!({"role": "user", "content": prompt}));
            let request =
                client.post(url).bearer_auth(TOKEN).header("content-type", "application/json");
            let (request, started) = (request.body(body.to_string()), Instant::now());
            let (text, first_text_at) = self.read(request.send().await.unwrap()).await;
            times.push((first_text_at - started).as_secs_f64());
            body["messages"]
                .as_array_mut()
                .unwrap()
                .push(json!({"role": "assistant", "content": text}));
        }
    }

    async fn read(self, mut response: reqwest::Response) -> (String, Instant) {
        if !self.is_streamed {
            let reply: Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
            return (
                reply["choices"][0]["message"]["content"].as_str().unwrap().into(),
                Instant::now(),
            );
        }
        let (mut text, mut first_text_at, mut unread, mut is_done) =
            (String::new(), None, String::new(), false);
        while let Some(chunk) = response.chunk().await.unwrap() {
            unread += str::from_utf8(&chunk).unwrap();
            let end = unread.rfind('\n').map_or(0, |at| at + 1);
            for data in unread[..end].lines().filter_map(|line| line.strip_prefix("data: ")) {
                is_done = data == "[DONE]";
                let event: Value =
                    if is_done { Value::Null } else { serde_json::from_str(data).unwrap() };
                text += event["choices"][0]["delta"]["content"].as_str().unwrap_or_default();
            }
            unread.drain(..end);
            first_text_at = first_text_at.or_else(|| (!text.is_empty()).then(Instant::now));
        }
        assert!(is_done, "a stream failed after: {text}");
        (text, first_text_at.unwrap())
    }
}
