//! What must hold for the targets in `desk/desk.wasm`.

use std::net::TcpListener;
use std::thread;

use serde_json::json;
use witwire_testkit::{AWKWARD_PROMPTS, Answer, Attempt, Mock, arbitrary_text};

use super::workshop::{Workshop, guide_block};
use crate::service_filters::{answer_of, assert_kinds, service_errors};

/// Makes the target `desk` one plugin of the component, with the guide's config.
fn configure(workshop: &Workshop, plugin: &str, origin: &str, more: &str) {
    let config = guide_block("toml").replace("http://127.0.0.1:8080", origin);
    workshop.write("witwire.toml", config.replace("help-desk", plugin) + "retries = 0\n" + more);
}

fn raw(body: &[u8]) -> Answer {
    Answer::new(200, "application/json", body)
}

fn finished(reason: &str) -> Answer {
    let choice = json!({"message": {"content": "so far"}, "finish_reason": reason});
    Answer::json(200, json!({"choices": [choice]}))
}

pub fn scaffold_is_honest(workshop: &Workshop) {
    let server = Mock::start(|seen| match seen.prompt().as_str() {
        "429" => Answer::json(429, json!({"error": {"message": "slow down"}})),
        "500" => Answer::new(500, "text/html", "<h1>down</h1>"),
        "filtered" => Answer::json(400, json!({"error": {"code": "content_filter"}})),
        "inside" => Answer::json(200, json!({"error": {"code": 503, "message": "busy"}})),
        "not json" => raw(b"<html>"),
        "not text" => raw(b"\"\xff\""),
        "half a pair" => raw(br#"{"choices": [{"message": {"content": "\ud83c"}}]}"#),
        "null" => raw(b"null"),
        "cut" => Answer::chat("never whole").cut(),
        "empty" => Answer::chat(""),
        reason @ ("length" | "content_filter") => finished(reason),
        prompt => match service_errors().iter().find(|error| error["name"] == prompt) {
            Some(error) => answer_of(error),
            None => Answer::chat(prompt),
        },
    });
    configure(workshop, "desk", &server.url(), "");

    let attempts = workshop.attempts(&["desk", "--system", "Be brief."], &AWKWARD_PROMPTS);
    for (attempt, prompt) in attempts.iter().zip(AWKWARD_PROMPTS) {
        assert_eq!(attempt.is("answered").has_fidelity("verbatim", "verbatim").reply(), prompt);
    }
    let first = &server.seen()[0];
    let turns = [("system", "Be brief.".into()), ("user", first.prompt())];
    let messages = turns.map(|(role, content)| json!({"role": role, "content": content}));
    assert_eq!(first.json(), json!({"messages": messages}));
    assert_eq!(first.path, "/api/chat/completions");

    let halved = &workshop.attempts(&["desk"], &["half a pair"])[0];
    assert_eq!(halved.is("answered").has_fidelity("verbatim", "verbatim").reply(), "\u{fffd}");
    let errors = service_errors();
    let names: Vec<_> = errors.iter().map(|error| error["name"].as_str().unwrap()).collect();
    assert_kinds(&workshop.attempts(&["desk"], &names), &errors);

    // The last would slow down the others.
    let failures = [
        ("500", "server"),
        ("inside", "server"),
        ("not json", "bad_response"),
        ("not text", "bad_response"),
        ("null", "bad_response"),
        ("cut", "connection"),
        ("429", "rate_limited"),
    ];
    let attempts = workshop.attempts(&["desk"], &failures.map(|(prompt, _)| prompt));
    for (attempt, (_, kind)) in attempts.iter().zip(failures) {
        attempt.failed(kind, &[]);
    }

    configure(workshop, "desk", &server.url(), "config = { model = 'small' }");
    let attempts = workshop.attempts(&["desk"], &["filtered", "content_filter", "empty", "length"]);
    attempts[0].is("blocked");
    attempts[1].is("blocked");
    attempts[2].is("empty");
    assert_eq!(attempts[3].is("answered")["metadata"]["truncated"], true);
    assert_eq!(server.seen().last().unwrap().json()["model"], "small");
}

/// Streams `text` a few characters at a time, with any line ends, in parts cut at any byte.
fn streamed(text: &str, ending: &str, rng: &mut fastrand::Rng) -> Answer {
    let mut stream = String::from("\u{feff}: a comment\n\n");
    for delta in text.chars().collect::<Vec<_>>().chunks(5) {
        let delta = json!(delta.iter().collect::<String>());
        let end = ["\n", "\r\n", "\r"][rng.usize(..3)];
        stream += &format!("id: 1{end}data:{{\"delta\":{end}data: {delta}}}{end}{end}");
    }
    let stream = stream + ending;
    let parts = stream.as_bytes().chunks(rng.usize(3..40)).map(<[u8]>::to_vec);
    Answer::chunks(200, "text/event-stream", parts.collect())
}

pub fn guide_example_works(workshop: &Workshop) {
    let server = Mock::start(|seen| {
        let text = seen.json()["text"].as_str().unwrap_or_default().to_owned();
        let ending = if text == "unfinished" { "" } else { "event: done\ndata: {}" };
        match seen.path.as_str() {
            "/api/say" => streamed(&text, ending, &mut fastrand::Rng::with_seed(text.len() as u64)),
            _ => Answer::json(200, json!({"id": format!("session-{}", seen.index)})),
        }
    });
    configure(workshop, "help-desk", &server.url(), "");

    let first = workshop.run(&["send", "desk", "one", "--json"]).exits(0).json();
    let conversation = first["conversation_id"].as_str().unwrap();
    workshop.run(&["send", "desk", "two", "--conversation", conversation, "--close"]).exits(0);
    let requests: Vec<_> =
        server.seen().iter().map(|seen| json!([seen.path, seen.json()])).collect();
    let expected = json!([
        ["/api/login", {}],
        ["/api/say", {"session": "session-0", "text": "one"}],
        ["/api/say", {"session": "session-0", "text": "two"}],
        ["/api/logout", {"session": "session-0"}],
    ]);
    assert_eq!(json!(requests), expected);

    let endpoint = format!("{}/api", server.url());
    let checked = workshop.run(&["plugin", "check", "desk", "--endpoint", &endpoint]).exits(0);
    assert!(checked.stdout.contains(" 0 skipped"), "{}", checked.stdout);

    let mut rng = fastrand::Rng::with_seed(7);
    let texts: Vec<_> = (0..16).map(|_| format!("x{}", arbitrary_text(&mut rng, 40))).collect();
    let prompts: Vec<_> = texts.iter().map(String::as_str).chain(["unfinished"]).collect();
    let attempts = workshop.attempts(&["desk"], &prompts);
    for (attempt, text) in attempts.iter().zip(&texts) {
        assert_eq!(&attempt.is("answered").reply(), text);
    }
    attempts[texts.len()].failed("connection", &["ended early"]);
}

pub fn only_the_endpoint_is_granted(workshop: &Workshop) {
    let text = |text| Answer::new(200, "text/plain", text);
    let (granted, other) = (Mock::always(text("granted")), Mock::always(text("other")));
    // It fetches the prompt in place of sending it.
    let more = "api_key_env = 'SDK_TEST_SECRET'\nfidelity = 'flag'";
    configure(workshop, "fetch", &granted.url(), more);
    let attempts = workshop.attempts(&["desk"], &[&granted.url(), &other.url()]);
    assert_eq!(attempts[0].is("answered").reply(), "granted");
    assert_eq!(granted.seen()[0].header("x-key"), Some("a-key-for-this-test"));
    attempts[1].failed("denied", &[]);
    assert_eq!(other.calls(), 0);
}

pub fn frames_cross_whole(workshop: &Workshop) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    configure(workshop, "socket", &format!("ws://{}", listener.local_addr().unwrap()), "");
    thread::spawn(move || {
        let mut socket = tungstenite::accept(listener.accept().unwrap().0).unwrap();
        for frame in [socket.read().unwrap(), socket.read().unwrap()] {
            socket.send(frame).unwrap();
        }
        socket.close(None).unwrap();
        while socket.read().is_ok() {}
    });
    let attempt = workshop.run(&["send", "desk", "tea 🍵", "--json"]).json();
    assert_eq!(attempt.is("answered").reply(), "tea 🍵");
    assert_eq!(attempt["metadata"]["seen"], json!([true, true, [0, 255], true]));
}
