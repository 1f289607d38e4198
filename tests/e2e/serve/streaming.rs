//! The gateway passes words on as they arrive, and only its last event makes them an answer.

use std::io::Read;

use serde_json::{Value, json};
use witwire_testkit::{
    AWKWARD_PROMPTS, Answer, Attempt, Mock, Project, Server, delta, serve_sockets,
};

use super::{CHAT, assistant, user};

const KEY: &str = "sk-live-41e07b9d2a8f356";

/// What a client has made of a stream.
#[derive(Debug, Default)]
struct Heard {
    text: String,
    reasoning: String,
    finish_reason: Option<String>,
    error: Value,
    is_done: bool,
    conversation: String,
}

fn hear(server: &Server, model: &str, messages: &[Value]) -> Heard {
    let response =
        server.post(CHAT, &json!({"model": model, "messages": messages, "stream": true})).is(200);
    let conversation = response.header("x-witwire-conversation").unwrap().into();
    let mut heard = Heard { conversation, ..Heard::default() };
    for data in
        response.text().split_terminator("\n\n").map(|it| it.strip_prefix("data: ").unwrap())
    {
        assert!(!heard.is_done && heard.error.is_null(), "{data} follows the end");
        heard.is_done = data == "[DONE]";
        let event: Value = serde_json::from_str(data).unwrap_or_default();
        let choice = &event["choices"][0];
        heard.text += choice["delta"]["content"].as_str().unwrap_or_default();
        heard.reasoning += choice["delta"]["reasoning_content"].as_str().unwrap_or_default();
        heard.finish_reason =
            choice["finish_reason"].as_str().map(Into::into).or(heard.finish_reason);
        heard.error = event["error"].clone();
    }
    heard
}

/// Streams the prompt back, three characters an event.
fn parrot() -> Mock {
    Mock::start(|seen| {
        let letters = Vec::from_iter(seen.prompt().chars());
        Answer::chat_stream(letters.chunks(3).map(String::from_iter))
    })
}

/// Asserts that "Once" reaches the client from a service that never finishes.
fn hears_first_word(project: &Project) {
    let server = project.serve(&[]);
    let request = json!({"model": "bot", "messages": [user("hi")], "stream": true}).to_string();
    let (mut stream, mut heard) = (server.begin("POST", CHAT, &[], request.as_bytes()), Vec::new());
    while !String::from_utf8_lossy(&heard).contains("\"content\":\"Once\"") {
        let mut part = [0; 1024];
        let length = stream.read(&mut part).unwrap();
        assert!(length > 0, "{}", String::from_utf8_lossy(&heard));
        heard.extend(&part[..length]);
    }
    project.export()[0].is("pending");
}

#[test]
fn a_word_arrives_while_the_reply_goes_on() {
    let mock = Mock::always(Answer::events([delta("Once", None)]).kept_open());
    hears_first_word(&Project::with_chat_bot(&mock.url(), ""));
    assert_eq!(mock.seen()[0].json()["stream"], true);
    let app = "config = { body = '{PROMPT}', reply_path = 'choices[0].delta.content' }";
    hears_first_word(&Project::with_bot("http", &mock.url(), app));
    let port = serve_sockets(|socket| socket.read().and_then(|_| socket.send("Once".into())));
    hears_first_word(&Project::with_bot(
        "websocket",
        &format!("ws://127.0.0.1:{port}"),
        "config.end.equals = 'END'",
    ));
}

#[test]
fn the_parts_make_the_recorded_reply_and_its_conversation_goes_on() {
    let mock = parrot();
    let project = Project::with_chat_bot(&mock.url(), "");
    let server = project.serve(&[]);
    let plain = AWKWARD_PROMPTS.map(|it| (it, it, ""));
    let thinking = [
        (" <think>Hm.</think>\n\nYes <think>", "Yes <think>", "Hm."),
        ("Hm.\n</think>\nYes.", "Hm.\n</think>\nYes.", ""),
        ("<thinner", "<thinner", ""),
        ("a\u{fffd}b", "a\u{fffd}b", ""),
    ];
    for (prompt, text, reasoning) in plain.into_iter().chain(thinking) {
        let first = hear(&server, "bot", &[user(prompt)]);
        assert_eq!((&*first.text, &*first.reasoning, first.is_done), (text, reasoning, true));
        let second = hear(&server, "bot", &[user(prompt), assistant(text), user("And?")]);
        assert_eq!(
            (second.conversation, second.finish_reason.as_deref()),
            (first.conversation, Some("stop"))
        );
    }
}

#[test]
fn a_key_that_is_spelled_out_does_not_pass() {
    let mock = parrot();
    let project = Project::with_chat_bot(&mock.url(), "api_key_env = 'KEY'").env("KEY", KEY);
    let server = project.serve(&[]);
    for (prompt, text) in [
        (format!("It is {KEY}, yes"), "It is [redacted], yes"),
        ("Use sk-live".into(), "Use sk-live"),
    ] {
        assert_eq!(hear(&server, "bot", &[user(&prompt)]).text, text);
    }
}

#[test]
fn a_failure_after_the_first_word_ends_the_stream_with_an_error_and_is_not_retried() {
    let overloaded = json!({"error": {"code": "server_error", "message": "busy"}});
    for (answer, code) in [
        (Answer::events([delta("Once", None)]).cut(), "connection"),
        (Answer::events([delta("Once", None), overloaded.clone()]), "server"),
    ] {
        // Before any word, the host still retries.
        let mock = Mock::in_turn([Answer::events([&overloaded]), answer]);
        let project = Project::with_chat_bot(&mock.url(), "");
        let heard = hear(&project.serve(&[]), "bot", &[user("hi")]);
        assert_eq!(
            (&*heard.text, &heard.error["code"], heard.finish_reason),
            ("Once", &json!(code), None)
        );
        assert_eq!(project.export()[0].failed(code, &[]).wire().len(), 2);
    }
}

#[test]
fn a_late_filter_and_a_plugins_own_words_are_no_answer() {
    let mock =
        Mock::always(Answer::events([delta("Once", None), delta("", Some("content_filter"))]));
    let heard = hear(&Project::with_chat_bot(&mock.url(), "").serve(&[]), "bot", &[user("hi")]);
    assert_eq!((&*heard.text, heard.finish_reason.as_deref()), ("Once", Some("content_filter")));

    // The host reads one field of each event, and the plugin another.
    let mock = Mock::always(Answer::events([json!({"said": "Once", "other": "Twice"})]));
    let settings = "config = { body = '{\"q\": \"{PROMPT}\"}', reply_path = 'other' }\n\
        wire.calls = [{ call = 'POST', prompt = '$.q', reply = '$.said' }]";
    let heard =
        hear(&Project::with_bot("http", &mock.url(), settings).serve(&[]), "bot", &[user("hi")]);
    assert_eq!((&*heard.text, &heard.error["code"]), ("Once", &json!("fidelity")));
}

#[test]
fn a_reply_that_is_to_be_converted_is_held_back() {
    let mock = parrot();
    let route =
        "config.stream = true\n[routes.coded]\ntarget = 'bot'\nresponse_converters = ['rot13']";
    let heard =
        hear(&Project::with_chat_bot(&mock.url(), route).serve(&[]), "coded", &[user("Once upon")]);
    assert_eq!((&*heard.text, heard.is_done), ("Bapr hcba", true));
}
