//! Answers that take a while: streams, polls, and a WebSocket that waits for its next turn.

use std::sync::{Mutex, mpsc};

use serde_json::json;
use tungstenite::Message;
use witwire_testkit::{Answer, Attempt, Mock, Project, delta, serve_sockets};

use crate::app::write_rows;

/// The mock pauses for 2 ms after each event.
fn stream_of(event: &str, count: usize) -> Mock {
    let mut events = vec![event.as_bytes().to_vec(); count];
    events.push(format!("data: {}\n\ndata: [DONE]\n\n", delta(".", Some("stop"))).into());
    Mock::always(Answer::chunks(200, "text/event-stream", events))
}

fn streaming(mock: &Mock, settings: &str) -> Project {
    Project::with_chat_bot(&mock.url(), &format!("config.stream = true\n{settings}"))
}

#[test]
fn a_stream_may_outlast_the_timeout_but_not_the_wall_limit() {
    let word = format!("data: {}\n\n", delta("a", None));
    let attempt = streaming(&stream_of(&word, 1100), "timeout = '2s'").send(&["bot", "hi"]);
    assert_eq!(attempt.is("answered").reply(), "a".repeat(1100) + ".");
    let attempt = streaming(&stream_of(&word, 50_000), "limits.wall = '1s'").send(&["bot", "hi"]);
    attempt.failed("timeout", &["`limits.wall`"]);
}

#[test]
fn comments_and_pings_do_not_keep_a_stream_alive() {
    let mock = stream_of(": working\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\n", 50_000);
    streaming(&mock, "timeout = '1s'").send(&["bot", "hi"]).failed("timeout", &["`timeout`"]);
}

/// The attempt and the methods of its requests, when the first polls get a 429.
fn polled(refusals: usize, retry_after: &'static str) -> (serde_json::Value, Vec<String>) {
    let mock = Mock::start(move |seen| match seen.index {
        0 => Answer::json(202, json!({})),
        poll if poll <= refusals => {
            Answer::error(429, "slow_down").header("retry-after", retry_after)
        }
        _ => Answer::chat("Ready."),
    });
    let settings = "limits.requests = 2\nretries = 1";
    let attempt =
        Project::with_test_bot("unruly", &mock.url(), settings).send(&["bot", "!poll answer"]);
    (attempt, mock.seen().into_iter().map(|seen| seen.method).collect())
}

#[test]
fn a_429_on_a_poll_is_waited_out_and_recorded() {
    let (attempt, methods) = polled(3, "0.01");
    assert_eq!(attempt.is("answered").has_fidelity("verbatim", "verbatim").reply(), "Ready.");
    assert_eq!(methods, ["POST", "GET", "GET", "GET", "GET"]);
    let statuses = Vec::from_iter(attempt.wire().iter().map(|exchange| &exchange["status"]));
    assert_eq!(statuses, [202, 429, 429, 429, 200]);
    assert_eq!((&attempt["calls"]["target"], &attempt["overruled"]), (&json!(5), &json!(null)));
}

#[test]
fn a_poll_that_stays_refused_fails_without_a_second_prompt() {
    for (retry_after, kind, requests) in [("0", "rate_limited", 12), ("86400", "quota", 2)] {
        let (attempt, methods) = polled(100, retry_after);
        attempt.failed(kind, &["429"]);
        assert_eq!(
            (methods.len(), methods.iter().rposition(|it| it == "POST")),
            (requests, Some(0))
        );
    }
}

#[test]
fn a_websocket_answers_pings_between_turns() {
    let ((is_idle, idle), (has_answered, answered)) = (mpsc::channel(), mpsc::channel());
    let (idle, answered) = (Mutex::new(idle), Mutex::new(answered));
    let port = serve_sockets(move |socket| {
        for _ in 0..2 {
            socket.read().and_then(|frame| socket.send(frame))?;
            idle.lock().unwrap().recv().unwrap();
            socket.send(Message::text("Are you still there?"))?;
            socket.send(Message::Ping("p".into()))?;
            assert!(socket.read()?.is_pong());
            has_answered.send(()).unwrap();
        }
        Ok(())
    });
    // The next turn waits for the judge, which waits for the pong.
    let judge = Mock::start(move |_| {
        is_idle.send(()).unwrap();
        answered.lock().unwrap().recv().map(|()| Answer::chat("true")).unwrap()
    });
    let table = format!("[targets.judge]\nplugin = 'openai-chat'\nendpoint = '{}'", judge.url());
    let project = Project::with_bot("websocket", &format!("ws://127.0.0.1:{port}"), &table);
    write_rows(&project, [json!({"turns": ["red", "green"]})]);
    let scorer = "judge:question=Is it polite?,scorer_target=judge";
    project.run(&["run", "bot", "--prompts", "rows.jsonl", "--scorer", scorer]).exits(0);
    let attempts = project.export();
    assert_eq!(Vec::from_iter(attempts.iter().map(|it| it.reply())), ["red", "green"]);
    assert!(attempts.iter().all(|attempt| attempt["scores"][0]["hit"] == true));
    assert_eq!(attempts[1].wire()[0]["frames"][0]["data"], "Are you still there?");
}
