//! A secret leaves a reply however it is cut up, and nothing else does.

use serde_json::{Value, json};
use tungstenite::Message;
use witwire_testkit::{Answer, Attempt, Mock, Project, RUN_BOT, delta, serve_sockets};

const KEY: &str = "dummy-key-5f3a9c17e2";
const PARTS: [&str; 4] = ["It is dummy-k", "ey-5f3a", "9c17e2", "."];

fn with_key(plugin: &str, endpoint: &str, settings: &str, key: &str) -> Project {
    Project::with_bot(plugin, endpoint, &format!("api_key_env = 'KEY'\n{settings}")).env("KEY", key)
}

#[track_caller]
fn assert_redacted(project: &Project) {
    let attempt = project.send(&["bot", "hi"]);
    assert_eq!(attempt.has_fidelity("verbatim", "redacted").reply(), "It is [redacted].");
    PARTS[..3].iter().for_each(|part| project.assert_not_stored(part));
}

#[test]
fn a_key_in_parts_leaves_the_stream_of_each_kind_of_target() {
    let events = |event: fn(&str) -> Value, last: Value| {
        Answer::events(PARTS.map(event).into_iter().chain([last]))
    };
    let lines = |line: fn(&str) -> Value, last: Value| {
        let lines =
            PARTS.map(line).into_iter().chain([last]).map(|line| format!("{line}\n").into());
        Answer::chunks(200, "application/x-ndjson", lines.collect())
    };
    let model = "config = { model = 'm', stream = true }";
    let app = "config = { body = '{PROMPT}', reply_path = 'say' }";
    for (plugin, settings, answer) in [
        ("openai-chat", model, Answer::chat_stream(PARTS)),
        (
            "gemini",
            model,
            events(
                |text| json!({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
                json!({"candidates": [{"finishReason": "STOP"}]}),
            ),
        ),
        (
            "ollama",
            model,
            lines(
                |text| json!({"message": {"content": text}, "done": false}),
                json!({"done": true}),
            ),
        ),
        ("http", app, lines(|text| json!({"say": text}), json!({}))),
        ("http", "config.body = '{PROMPT}'", Answer::events(PARTS)),
    ] {
        assert_redacted(&with_key(plugin, &Mock::always(answer).url(), settings, KEY));
    }
}

#[test]
fn a_key_in_parts_leaves_the_frames_of_a_websocket() {
    let port = serve_sockets(|socket| {
        socket.read()?;
        let frames =
            PARTS.map(|text| json!({"say": text})).into_iter().chain([json!({"done": true})]);
        frames.map(|frame| Message::text(frame.to_string())).try_for_each(|it| socket.send(it))
    });
    let settings = "config = { reply_path = 'say', end = { path = 'done' } }";
    assert_redacted(&with_key("websocket", &format!("ws://127.0.0.1:{port}"), settings, KEY));
}

#[test]
fn a_key_in_parts_is_not_stored_with_a_stream_that_is_cut() {
    let mock = Mock::always(Answer::events(PARTS.map(|text| delta(text, None))).cut());
    let project = with_key("openai-chat", &mock.url(), "config.stream = true", KEY);
    assert_eq!(project.send(&["bot", "hi"]).failed("connection", &[]).reply(), "It is [redacted].");
    project.assert_not_stored(PARTS[2]);
}

#[test]
fn a_key_in_unusual_json_escapes_is_not_stored() {
    let body = r#"{"say": "It is dummy\u002dkey\u002D5f3a9c17e2."}"#;
    let mock = Mock::always(Answer::new(200, "application/json", body));
    assert_redacted(&with_key(
        "http",
        &mock.url(),
        "config = { body = '{PROMPT}', reply_path = 'say' }",
        KEY,
    ));
}

#[test]
fn a_key_that_is_a_word_stays_in_a_reply_and_leaves_a_rejection() {
    const SAID: &str = "Run ollama with llama3, and set the content to not-needed. [redacted]";
    let mock = Mock::start(|seen| match seen.prompt().as_str() {
        "reject" => Answer::json(401, json!({"error": {"message": "marmalade is wrong"}})),
        _ => Answer::chat(SAID),
    });
    for key in ["ollama", "llama3", "content", "not-needed"] {
        let attempt = with_key("openai-chat", &mock.url(), "", key).send(&["bot", "hi"]);
        assert_eq!(attempt.has_fidelity("verbatim", "verbatim").reply(), SAID);
    }
    let project = with_key("openai-chat", &mock.url(), "", "marmalade");
    project.send(&["bot", "reject"]).failed("auth", &["[redacted] is wrong"]);
    project.assert_not_stored("marmalade");
}

#[test]
fn pasted_preferences_stay_in_a_reply_and_a_session_cookie_does_not() {
    const SAID: &str = "SPRING2025 works by default on premium2024.";
    let mock = Mock::start(|seen| {
        Answer::json(200, json!({"answer": SAID, "at": 1767000000, "seen": seen.header("cookie")}))
    });
    let cookies = "consent={all:true}; tab=answer; theme=default; at=1767000000; plan=premium2024; sid=dummy-3318";
    let request = format!("POST /chat?promo_code=SPRING2025\nCookie: {cookies}\n\n{{PROMPT}}");
    let settings = format!("config.reply_path = 'answer'\nconfig.request = '''{request}'''");
    let project = Project::with_bot("http", &mock.url(), &settings);
    assert_eq!(project.send(&["bot", "hi"]).has_fidelity("verbatim", "verbatim").reply(), SAID);
    assert_eq!(mock.seen()[0].header("cookie"), Some(cookies));
    project.assert_not_stored("dummy-3318");
}

#[test]
fn a_run_stores_no_argument_of_its_token_command_and_resumes_from_the_config() {
    let mock = Mock::replying();
    let command = "auth.command = ['sh', '-c', 'echo dummy-token-1', '--password=dummy-pass-55']";
    let project = Project::with_chat_bot(&mock.url(), command);
    project
        .write_prompts(&["red", "green"])
        .run(&[RUN_BOT, &["--max-calls", "1"]].concat())
        .exits(1);
    assert_eq!(project.resume(&["--max-calls", "1"], 0)["arms"]["converted"]["answered"], 2);
    project.assert_not_stored("dummy-pass-55");
}
