//! The `websocket` target on a mock of a SignalR hub. `tests/services` has Socket.IO.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use witwire_testkit::{Attempt, Project, Socket, serve_sockets, wait_until};

fn say(socket: &mut Socket, messages: &[Value]) -> tungstenite::Result<()> {
    socket.send(messages.iter().map(|it| format!("{it}\u{1e}")).collect::<String>().into())
}

/// Streams back all that a connection has said, and notes a ping.
fn hub(is_pinged: Arc<AtomicBool>) -> Project {
    let port = serve_sockets(move |socket| {
        let mut said = Vec::new();
        loop {
            let frame = socket.read()?.into_text()?;
            let Some(Ok(message)) = frame.strip_suffix('\u{1e}').map(serde_json::from_str::<Value>)
            else {
                return Ok(());
            };
            let (id, prompt) = (&message["invocationId"], message["arguments"][0].as_str());
            said.extend(prompt.map(str::to_owned));
            match (message["type"].as_u64(), prompt) {
                (None, _) => say(socket, &[json!({})])?,
                (Some(6), _) => is_pinged.store(true, Ordering::Relaxed),
                (_, Some("raise")) => say(
                    socket,
                    &[json!({"type": 3, "invocationId": id, "error": "the desk is closed"})],
                )?,
                (_, Some("leave")) => say(socket, &[json!({"type": 7, "error": "restarting"})])?,
                _ => {
                    let item = |text: &str| json!({"type": 2, "invocationId": id, "item": text});
                    say(socket, &[item("re: "), json!({"type": 6}), item(&said.join(" "))])?;
                    say(socket, &[json!({"type": 3, "invocationId": id})])?;
                }
            }
        }
    });
    Project::of_example("your-own-app", "hub", &format!("http://127.0.0.1:{port}"), "retries = 0")
}

#[test]
fn conversations_are_kept_apart_and_errors_are_failures() {
    let project = hub(Arc::default());
    project.write("rows.jsonl", "{\"turns\": [\"a\", \"b\"]}\n{\"turns\": [\"c\", \"d\"]}");
    project.run(&["run", "hub", "--prompts", "rows.jsonl"]).exits(0);
    let attempts = project.export();
    let mut replies =
        Vec::from_iter(attempts.iter().map(|it| it.has_fidelity("verbatim", "verbatim").reply()));
    replies.sort();
    assert_eq!(replies, ["re: a", "re: a b", "re: c", "re: c d"]);
    project.send(&["hub", "raise"]).failed("bad_response", &["the desk is closed"]);
    project.send(&["hub", "leave"]).failed("connection", &["restarting"]);
    project
        .run(&["plugin", "check", "hub", "--recorded", attempts[0]["id"].as_str().unwrap()])
        .exits(0);
}

#[test]
fn the_host_pings_between_turns() {
    let is_pinged = Arc::new(AtomicBool::new(false));
    let project = hub(is_pinged.clone());
    let server = project.serve(&[]);
    let first = server
        .post(
            "/api/v1/send",
            &json!({"target": "hub", "message": {"role": "user", "content": "a"}}),
        )
        .is(200)
        .json();
    wait_until("the hub is pinged", || is_pinged.load(Ordering::Relaxed));
    let next = json!({"target": "hub", "message": {"role": "user", "content": "b"}, "conversation_id": first["conversation_id"]});
    assert_eq!(server.post("/api/v1/send", &next).is(200).json().reply(), "re: a b");
}
