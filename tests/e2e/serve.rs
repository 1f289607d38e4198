//! `witwire serve`.

mod api;
mod conversations;
mod fields;
mod gateway;
mod guards;
mod lifecycle;
mod plugin_folders;
mod streaming;

use serde_json::{Value, json};
use witwire_testkit::{Response, Server, wait_until};

const CHAT: &str = "/v1/chat/completions";

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

fn request(model: &str, text: &str) -> Value {
    json!({"model": model, "messages": [user(text)]})
}

fn chat(server: &Server, model: &str, text: &str) -> Response {
    server.post(CHAT, &request(model, text))
}

#[track_caller]
fn content(response: Response) -> String {
    response.is(200).json()["choices"][0]["message"]["content"].as_str().unwrap().to_owned()
}

/// The value of one series of `/metrics`.
fn metric(server: &Server, series: &str) -> f64 {
    let page = server.get("/metrics").is(200);
    let value = page.text().lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.map_or(0.0, |value| value.parse().unwrap())
}

/// Makes a change, and waits for a reload with this result.
pub fn reload(server: &Server, result: &str, change: impl FnOnce()) {
    let count = || metric(server, &format!("witwire_reloads_total{{result=\"{result}\"}}"));
    let before = count();
    change();
    wait_until("the change is noticed", || {
        std::thread::sleep(std::time::Duration::from_millis(40));
        count() > before
    });
}
