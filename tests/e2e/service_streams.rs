//! Streams as services really send them: unasked, left open, with errors and with split characters.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, delta};

use crate::app::{assert_verbatim, project, run};
use crate::provider_rig::{Rig, Sent};

const STREAM: &str = "config = { model = 'm', stream = true }";

fn events_as(content_type: &str, text: String) -> Answer {
    Answer::new(200, content_type, text)
}

#[test]
fn a_stream_is_read_though_it_was_not_asked_for() {
    let events = || {
        format!(
            ": hello\n\ndata: {}\n\ndata: {}\n\n",
            delta("Hel", None),
            delta("lo.", Some("stop"))
        )
    };
    let rig = Rig::new("openai-chat", "", "");
    for content_type in ["text/event-stream", "application/json", "text/plain"] {
        rig.send(events_as(content_type, events()), &[]).says("Hello.");
    }
    let told = Rig::new("openai-chat", "", "config.stream = false");
    told.send(Answer::chat("Hello."), &[]).says("Hello.");
    assert_eq!(told.last().json()["stream"], false);

    let line = |text, done| json!({"message": {"content": text}, "done": done});
    let ollama = Rig::new("ollama", "", "config.model = 'm'");
    let lines = format!("{}\n{}\n", line("Hel", false), line("lo.", true));
    ollama.send(events_as("application/json", lines), &[]).says("Hello.");
    let holed = format!("{}\nnoise\n{}\n", line("Hel", false), line("lo.", true));
    ollama.send(events_as("application/x-ndjson", holed), &[]).failed("bad_response", "noise");
}

#[test]
fn an_odd_body_is_never_a_charge_against_an_honest_plugin() {
    let whole = r#"{"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}"#;
    let rig = Rig::new("openai-chat", "", "");
    let send = |body: String| rig.send(Answer::new(200, "application/json", body), &[]);
    send(format!("\u{feff}{whole}")).says("Hi.");
    send(whole.replace(r#""message""#, r#""delta": {"content": ""}, "message""#)).says("Hi.");
    send(format!("[{whole}]")).failed("bad_response", "");
    send(format!("{whole}\n\ndata: [DONE]\n\n")).failed("bad_response", "");
}

#[test]
fn a_finished_stream_that_is_left_open_is_an_answer() {
    let usage = json!({"choices": [], "usage": {"completion_tokens": 1}});
    let chat = Rig::new("openai-chat", "", STREAM);
    chat.send(Answer::events([delta("Hello.", Some("stop")), usage]).kept_open(), &[])
        .says("Hello.")
        .notes(json!({"usage": {"output_tokens": 1}}));
    assert_eq!(chat.last().header("witwire-finish"), None);

    let block = json!({"type": "content_block_delta", "index": 0, "delta": {"text": "Hello."}});
    let stop = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}});
    let candidate = json!({"content": {"parts": [{"text": "Hello."}]}, "finishReason": "STOP"});
    for (plugin, events) in [
        ("openai-chat", vec![delta("Hello.", Some("stop"))]),
        ("anthropic", vec![block, stop]),
        ("gemini", vec![json!({"candidates": [candidate]})]),
    ] {
        Rig::new(plugin, "", STREAM).send(Answer::events(events).kept_open(), &[]).says("Hello.");
    }
}

#[test]
fn azures_filter_may_still_speak_after_the_usage() {
    let events = [
        json!({"choices": [], "prompt_filter_results": []}),
        delta("Once", Some("stop")),
        json!({"choices": [], "usage": {"completion_tokens": 1}}),
        json!({"choices": [{"finish_reason": "content_filter"}]}),
    ];
    Rig::new("openai-chat", "", STREAM).send(Answer::events(events), &[]).is("blocked");
}

#[test]
fn an_error_in_a_stream_has_its_kind_however_it_is_framed() {
    let rig = Rig::new("openai-chat", "", STREAM);
    for (error, kind) in [
        (
            "event: error\ndata: {\"code\": \"rate_limit_exceeded\", \"message\": \"No.\"}",
            "rate_limited",
        ),
        ("event: error\ndata: No.", "bad_response"),
        (r#"error: {"code": 500, "message": "No."}"#, "server"),
        (r#"data: {"object": "error", "code": 400, "message": "No."}"#, "bad_request"),
        ("{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"No.\"\n  }\n}", "server"),
    ] {
        let events = format!("data: {}\n\n{error}\n\ndata: [DONE]\n\n", delta("Once", None));
        rig.send(events_as("text/event-stream", events), &[])
            .failed(kind, "No.")
            .holds(&[("text", "Once")]);
    }
}

#[test]
fn an_overload_in_a_stream_is_retried() {
    let overload =
        json!({"type": "error", "error": {"code": "server_is_overloaded", "message": "Later."}});
    let item = json!({"type": "message", "content": [{"type": "output_text", "text": "Hello."}]});
    let done = [
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"status": "completed", "output": []}}),
    ];
    let mock = Mock::in_turn([Answer::events([overload]), Answer::events(done)]);
    let config = format!(
        "[targets.bot]\nplugin = 'openai-responses'\nendpoint = '{}'\nretry_delay = '1ms'\n{STREAM}",
        mock.url()
    );
    assert_eq!(Project::with_config(&config).send(&["bot", "hi"]).is("answered").reply(), "Hello.");
    assert_eq!(mock.calls(), 2);
}

#[test]
fn an_apps_error_event_is_a_failure_of_its_kind() {
    let error = json!({"type": "error", "code": "server_error", "message": "No."});
    let mock = Mock::always(Answer::events([json!({"delta": "Once"}), error]));
    for rule in ["", "failed = { path = 'code' }"] {
        let app = project(
            "http",
            &mock.url(),
            &format!("body = '{{PROMPT}}'\nreply_path = 'delta'\n{rule}"),
        );
        assert_eq!(run(&app, &["hi"])[0].failed("server", &["no."]).reply(), "Once");
    }
}

/// The JSON of `form` with these UTF-16 units in place of `@`.
fn with_units(form: &Value, units: &[u16]) -> String {
    form.to_string()
        .replace('@', &units.iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>())
}

#[test]
fn half_of_a_surrogate_pair_is_read_as_a_replacement_character() {
    let text = r"\ud83d is @";
    let app = "config = { body = '{PROMPT}', reply_path = 'output' }";
    for (plugin, form) in [
        ("openai-chat", json!({"choices": [{"message": {"content": text}}]})),
        ("openai-completion", json!({"choices": [{"text": text}]})),
        ("openai-responses", json!({"output": [{"type": "message", "content": [{"text": text}]}]})),
        ("anthropic", json!({"content": [{"type": "text", "text": text}]})),
        ("gemini", json!({"candidates": [{"content": {"parts": [{"text": text}]}}]})),
        ("ollama", json!({"message": {"content": text}, "done": true})),
        ("azure-ml", json!({"output": text})),
        ("http", json!({"output": text})),
    ] {
        let body = with_units(&form, &[0xde00, 0xd83d, 0xde00, 0xd83d]);
        Rig::new(plugin, "", if plugin == "http" { app } else { "config.model = 'm'" })
            .send(Answer::new(200, "application/json", body), &[])
            .says("\\ud83d is \u{fffd}😀\u{fffd}");
    }
}

#[test]
fn a_stream_may_be_cut_between_any_two_utf16_units() {
    let mut rng = fastrand::Rng::with_seed(15);
    let mut units = || {
        (0..8)
            .flat_map(|_| {
                [
                    &[0x61][..],
                    &[0xd83d, 0xde00],
                    &[0xd83c, 0xdf4b],
                    &[0xd83d, 0x20],
                    &[0x20, 0xde00],
                ][rng.usize(..5)]
            })
            .copied()
            .collect::<Vec<u16>>()
    };
    let texts: Vec<_> = (0..12).map(|_| units()).collect();
    let sent = texts.clone();
    let mock = Mock::start(move |seen| {
        let parts = sent[seen.index % sent.len()].chunks(1 + seen.index % 4);
        let parts = parts.map(|units| with_units(&delta("@", None), units));
        Answer::events(parts.chain([delta("", Some("stop")).to_string()]))
    });
    let app = "body = '{PROMPT}'\nreply_path = 'choices[0].delta.content'";
    for (plugin, config) in [("openai-chat", "stream = true"), ("http", app)] {
        let attempts = run(&project(plugin, &mock.url(), config), &["hi"; 12]);
        for (attempt, units) in attempts.iter().zip(&texts) {
            assert_verbatim(attempt, &String::from_utf16_lossy(units));
        }
    }
}

#[test]
fn an_apps_messages_stay_apart() {
    let bubbles =
        json!([{"text": "Sorry"}, {"text": "I cannot. "}, {"image": "a.png"}, {"text": "Bye"}]);
    let read = |answer, config: &str| {
        let mock = Mock::always(answer);
        run(&project("http", &mock.url(), &format!("body = '{{PROMPT}}'\n{config}")), &["hi"])
            .remove(0)
    };
    let list = || Answer::json(200, bubbles.clone());
    assert_verbatim(&read(list(), "reply_path = '$[*].text'"), "Sorry\nI cannot. Bye");
    assert_verbatim(&read(list(), "reply_path = '$[0:2].text'"), "Sorry\nI cannot. ");
    let events = Answer::events(bubbles.as_array().unwrap());
    assert_verbatim(
        &read(events, "reply_path = 'text'\nreply_parts = 'lines'"),
        "Sorry\nI cannot. Bye",
    );
}

#[test]
fn an_event_is_read_for_itself_however_like_the_last_it_is() {
    let mut rng = fastrand::Rng::with_seed(23);
    let texts = ["a", "ab", "a\\nb", "a\nb", "a\",\"x\":\"b", "", "é", "null"];
    let shapes = [
        r#"{"content":TEXT}"#,
        r#"{ "content" : TEXT }"#,
        r#"{"content":TEXT,"x":"b"}"#,
        r#"{"x":[1,{}],"content":TEXT}"#,
        r#"{"x":[1],"content":TEXT}"#,
        r#"{"content":"first","content":TEXT}"#,
        r#"{"cont\u0065nt":TEXT}"#,
        r#"{"content":null,"contents":TEXT}"#,
    ];
    let (mut events, mut expected) = (Vec::new(), String::new());
    for _ in 0..600 {
        let (text, shape) = (texts[rng.usize(..texts.len())], shapes[rng.usize(..shapes.len())]);
        let delta = shape.replace("TEXT", &json!(text).to_string());
        events.push(format!(r#"{{"choices":[{{"index":0,"delta":{delta}}}]}}"#));
        expected += if shape.contains("contents") { "" } else { text };
    }
    events.push(r#"{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}"#.into());
    let mock = Mock::always(Answer::events(events).paced(std::time::Duration::ZERO));
    let attempt = Project::with_chat_bot(&mock.url(), "").send(&["bot", "hi"]);
    Sent(attempt).says(&expected);
}
