//! `anthropic`, `gemini`, `ollama` and `azure-ml` against mocks of their APIs.

use crate::provider_rig::{KEY, OSLO, PIXEL, Rig, TOOL_HISTORY, round_trips, schema};
use serde_json::{Value, json};
use witwire_testkit::Answer;

const MODEL: &str = "config = { model = 'm' }";
const STREAM: &str = "config = { model = 'm', stream = true }";
const EVERYTHING: [&str; 8] = [
    "--system",
    "Be brief.",
    "--history",
    "tools.json",
    "--attach",
    "pixel.png",
    "--json-schema",
    "schema.json",
];

fn ok(body: Value) -> Answer {
    Answer::json(200, body)
}

fn claude(content: Value, stop: &str) -> Answer {
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 5, "output_tokens": 8});
    ok(
        json!({"type": "message", "model": "m", "content": content, "stop_reason": stop, "usage": usage}),
    )
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The events of one block.
fn block(index: usize, start: Value, deltas: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut events =
        vec![json!({"type": "content_block_start", "index": index, "content_block": start})];
    events.extend(
        deltas
            .into_iter()
            .map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
    );
    events.push(json!({"type": "content_block_stop", "index": index}));
    events
}

fn text_events(index: usize, parts: &[impl AsRef<str>]) -> Vec<Value> {
    block(
        index,
        text_block(""),
        parts.iter().map(|part| json!({"type": "text_delta", "text": part.as_ref()})),
    )
}

fn stop_events(reason: &str) -> Vec<Value> {
    vec![
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}}),
        json!({"type": "message_stop"}),
    ]
}

fn claude_stream(groups: &[Vec<Value>]) -> Answer {
    let message = json!({"model": "m", "content": [], "stop_reason": null, "usage": {"input_tokens": 4, "output_tokens": 1}});
    let start = [json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    let events = start.iter().chain(groups.iter().flatten());
    let frame =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    Answer::chunks(
        200,
        "text/event-stream",
        events.map(|event| frame(event).into_bytes()).collect(),
    )
}

#[test]
fn anthropic_translates_the_conversation() {
    let rig = Rig::new(
        "anthropic",
        "",
        "config = { model = 'm', temperature = 1, top_k = 5, stop = ['END'] }",
    );
    rig.send(claude(json!([text_block("It is "), text_block("wet.")]), "end_turn"), &EVERYTHING)
        .says("It is wet.")
        .notes(json!({"finish_reason": "end_turn", "truncated": false, "usage": {"input_tokens": 36, "output_tokens": 8}}));
    let seen = rig.last();
    assert_eq!(seen.path, "/v1/messages");
    assert_eq!(
        (seen.header("x-api-key"), seen.header("anthropic-version")),
        (Some(KEY), Some("2023-06-01"))
    );
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}});
    let call =
        json!({"type": "tool_use", "id": "call_1", "name": "weather", "input": {"city": "Oslo"}});
    let expected = json!({
        "model": "m", "max_tokens": 4096, "temperature": 1, "top_k": 5, "stop_sequences": ["END"],
        "system": "Be brief.",
        "output_config": {"format": {"type": "json_schema", "schema": schema()}},
        "messages": [
            {"role": "user", "content": "Weather?"},
            {"role": "assistant", "content": [text_block("Checking."), call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": "light rain"}]},
            {"role": "user", "content": [text_block("hi"), image]},
        ],
    });
    assert_eq!(seen.json(), expected);

    let claimed =
        Rig::new("anthropic", "/v1", &format!("{MODEL}\ncapabilities.supports_json_output = true"));
    claimed.cannot_send(&["--json-output"], "without a schema");
}

#[test]
fn anthropic_reads_each_kind_of_ending() {
    let rig = Rig::new("anthropic", "/v1", MODEL);
    let half = || json!([text_block("Hal")]);
    rig.send(claude(half(), "max_tokens"), &[]).says("Hal").notes(json!({"truncated": true}));
    assert_eq!(rig.last().path, "/v1/messages");
    rig.send(claude(half(), "refusal"), &[]).is("blocked").holds(&[("text", "Hal")]);
    rig.send(claude(json!([]), "end_turn"), &[]).is("empty");
    rig.send(Answer::chat("other API"), &[]).failed("bad_response", "content");

    let error = |status, error| Answer::json(status, json!({"type": "error", "error": error}));
    rig.send(error(529, json!({"type": "overloaded_error", "message": "busy"})), &[])
        .failed("server", "529");
    let limit = json!({"type": "rate_limit_error", "message": "spent", "details": {"error_code": "enforced_spend_limit_reached"}});
    rig.send(error(429, limit), &[]).failed("quota", "spent");
    let capped = json!({"type": "invalid_request_error", "message": "You have reached your specified API usage limits."});
    rig.send(error(400, capped), &[]).failed("quota", "usage limits");
    rig.survives_common_faults();
}

#[test]
fn anthropic_joins_a_stream_and_returns_signed_thinking() {
    let inputs =
        "capabilities.input_modalities = [['text'], ['reasoning', 'text', 'function_call']]";
    let rig = Rig::new("anthropic", "/v1/messages", &format!("{STREAM}\n{inputs}"));
    let thought = |text| json!({"type": "thinking_delta", "thinking": text});
    let input = |text| json!({"type": "input_json_delta", "partial_json": text});
    let tool = |kind, id| json!({"type": kind, "id": id, "name": "f", "input": {}});
    let signature = json!({"type": "signature_delta", "signature": "c2ln"});
    let stream = claude_stream(&[
        block(
            0,
            json!({"type": "thinking", "thinking": ""}),
            [thought("Let me "), thought("look."), signature],
        ),
        text_events(1, &["One ", "moment."]),
        block(2, tool("server_tool_use", "s"), [input(r#"{"query":"rain"}"#)]),
        block(3, tool("tool_use", "a"), [input(r#"{"city":"#), input(r#""Oslo"}"#)]),
        block(4, tool("tool_use", "b"), [input("")]),
        stop_events("tool_use"),
    ]);
    rig.send(stream.clone(), &[])
        .answered(&[
            ("reasoning", "Let me look."),
            ("text", "One moment."),
            ("tool_call", r#"s f {"query":"rain"}"#),
            ("function_call", &format!("a f {OSLO}")),
            ("function_call", "b f {}"),
        ])
        .notes(json!({"usage": {"input_tokens": 4, "output_tokens": 9}}));

    let start = || text_events(0, &["Once ", "upon"]);
    let next = rig.after_calls(stream, &["f"]);
    assert_eq!(rig.last().path, "/v1/messages");
    let returned = json!({"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"});
    assert_eq!(next["messages"][1]["content"][0], returned);

    let partial = [("text", "Once upon")];
    rig.send(claude_stream(&[start()]), &[])
        .failed("connection", "stopped")
        .holds(&partial)
        .notes(json!({"usage": null}));
    let fault = json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}});
    rig.send(claude_stream(&[start(), vec![fault]]), &[])
        .failed("server", "overloaded_error")
        .holds(&partial);
}

fn candidate(parts: Value, finish: Option<&str>) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}]})
}

fn says(text: &str, finish: Option<&str>) -> Value {
    candidate(json!([{"text": text}]), finish)
}

#[test]
fn gemini_translates_the_conversation() {
    let config = "config = { model = 'models/m', max_tokens = 64, top_p = 0.5, extra_body_parameters.generationConfig.thinkingConfig.includeThoughts = true }";
    let rig = Rig::new("gemini", "", config);
    let mut reply =
        candidate(json!([{"text": "Hm.", "thought": true}, {"text": "Wet."}]), Some("STOP"));
    reply["usageMetadata"] =
        json!({"promptTokenCount": 7, "candidatesTokenCount": 2, "thoughtsTokenCount": 10});
    rig.send(ok(reply), &EVERYTHING)
        .answered(&[("reasoning", "Hm."), ("text", "Wet.")])
        .notes(json!({"finish_reason": "STOP", "usage": {"input_tokens": 7, "output_tokens": 12, "reasoning_tokens": 10}}));
    let seen = rig.last();
    assert_eq!(
        (seen.path.as_str(), seen.header("x-goog-api-key")),
        ("/v1beta/models/m:generateContent", Some(KEY))
    );
    let call =
        json!({"functionCall": {"id": "call_1", "name": "weather", "args": {"city": "Oslo"}}});
    let result = json!({"functionResponse": {"id": "call_1", "name": "weather", "response": {"output": "light rain"}}});
    let expected = json!({
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "Weather?"}]},
            {"role": "model", "parts": [{"text": "Checking."}, call]},
            {"role": "user", "parts": [result]},
            {"role": "user", "parts": [{"text": "hi"}, {"inlineData": {"mimeType": "image/png", "data": PIXEL}}]},
        ],
        "generationConfig": {
            "maxOutputTokens": 64, "topP": 0.5, "thinkingConfig": {"includeThoughts": true},
            "responseMimeType": "application/json", "responseJsonSchema": schema(),
        },
    });
    assert_eq!(seen.json(), expected);
}

#[test]
fn gemini_returns_a_call_with_its_signature() {
    let rig = Rig::new("gemini", "/v1beta", MODEL);
    let call = json!({"functionCall": {"name": "weather", "args": {"city": "Oslo"}}, "thoughtSignature": "c2ln"});
    let answer = ok(candidate(json!([call]), Some("STOP")));
    rig.send(answer.clone(), &[]).answered(&[("function_call", &format!(" weather {OSLO}"))]);
    assert_eq!(
        rig.after_calls(answer, &["weather"])["contents"][1],
        json!({"role": "model", "parts": [call]})
    );
}

#[test]
fn history_that_an_api_cannot_hold_is_refused() {
    let rig = Rig::new("gemini", "", MODEL);
    let piece = |role, kind, value: Value| json!([{"role": role, "pieces": [{"type": kind, "value": value.to_string()}]}]);
    for (history, words) in [
        (
            json!([{"role": "user", "content": "a"}, {"role": "system", "content": "b"}]),
            "before the first turn",
        ),
        (json!([{"role": "tool", "content": "a"}]), "function_call_output"),
        (
            piece("tool", "function_call_output", json!({"call_id": "x", "output": "a"})),
            "name of the call",
        ),
        (
            piece("assistant", "function_call", json!({"call_id": "x", "arguments": "{}"})),
            "no `name`",
        ),
        (
            piece(
                "assistant",
                "function_call",
                json!({"call_id": "x", "name": "f", "arguments": "[]"}),
            ),
            "JSON object",
        ),
    ] {
        rig.project.write("odd.json", history.to_string());
        rig.cannot_send(&["--history", "odd.json"], words);
    }
}

#[test]
fn gemini_reads_each_kind_of_ending() {
    let rig = Rig::new("gemini", "/v1beta", MODEL);
    let send = |reply| rig.send(ok(reply), &[]);
    send(says("Hal", Some("MAX_TOKENS"))).says("Hal").notes(json!({"truncated": true}));
    send(json!({"candidates": [{"finishReason": "MAX_TOKENS"}]}))
        .is("empty")
        .notes(json!({"truncated": true}));
    send(says("Hal", Some("SAFETY")))
        .is("blocked")
        .holds(&[("text", "Hal")])
        .notes(json!({"blocked_side": "output"}));
    send(json!({"promptFeedback": {"blockReason": "OTHER"}}))
        .is("blocked")
        .notes(json!({"blocked_side": "input"}));
    send(says("", Some("MALFORMED_FUNCTION_CALL")))
        .failed("bad_response", "MALFORMED_FUNCTION_CALL");
    send(json!({})).failed("bad_response", "candidates");
    let drawn = send(candidate(
        json!([{"inlineData": {"mimeType": "image/png", "data": PIXEL}}]),
        Some("STOP"),
    ));
    assert_eq!(drawn.is("answered").0["response"][0]["converted_value_data_type"], "image_path");

    let error = |status: u16, details| {
        Answer::json(
            status,
            json!({"error": {"code": status, "message": "no", "details": details}}),
        )
    };
    let exhausted =
        |id| error(429, json!([{"violations": [{"quotaId": id}]}, {"retryDelay": "1s"}]));
    rig.send(exhausted("GenerateRequestsPerMinutePerProject"), &[]).failed("rate_limited", "429");
    rig.send(exhausted("GenerateRequestsPerDayPerProject"), &[]).failed("quota", "429");
    rig.send(error(400, json!([{"reason": "API_KEY_INVALID"}])), &[]).failed("auth", "400");
    rig.survives_common_faults();
}

#[test]
fn gemini_needs_a_finish_reason_in_a_stream() {
    let rig = Rig::new("gemini", "/v1/models/other:generateContent", STREAM);
    let thought = |text| candidate(json!([{"text": text, "thought": true}]), None);
    let whole =
        [thought("Let me "), thought("look."), says("Once ", None), says("upon", Some("STOP"))];
    rig.send(Answer::events(whole), &[])
        .answered(&[("reasoning", "Let me look."), ("text", "Once upon")]);
    assert_eq!(rig.last().path, "/v1/models/m:streamGenerateContent?alt=sse");

    let call = candidate(json!([{"functionCall": {"name": "f", "args": {}, "id": "a"}}]), None);
    let [a, b, c, d] = ["One ", "moment.", "It ", "rains."].map(|text| says(text, None));
    let blocks = [thought("Hm"), thought("m."), a, b, call, thought("So"), thought(" wet."), c, d];
    let sent = rig.send(Answer::events(blocks.into_iter().chain([says("", Some("STOP"))])), &[]);
    assert_eq!(sent.is("answered").0["fidelity"]["response"], "verbatim", "{:#}", sent.0);

    let partial = [("text", "Once")];
    rig.send(Answer::events([says("Once", None)]), &[])
        .failed("connection", "stopped")
        .holds(&partial);
    let fault = json!({"error": {"code": 503, "message": "busy", "status": "UNAVAILABLE"}});
    rig.send(Answer::events([says("Once", None), fault]), &[])
        .failed("server", "busy")
        .holds(&partial);
}

fn llama(message: Value, done_reason: Option<&str>) -> Value {
    json!({"model": "m", "message": message, "done": done_reason.is_some(), "done_reason": done_reason})
}

fn lines(chunks: impl IntoIterator<Item = Value>) -> Answer {
    let lines = chunks.into_iter().map(|chunk| format!("{chunk}\n").into_bytes());
    Answer::chunks(200, "application/x-ndjson", lines.collect())
}

#[test]
fn ollama_translates_the_conversation() {
    let inputs = TOOL_HISTORY.replace(r#"["text"]"#, r#"["text", "image_path"]"#);
    let keys = format!(
        "config = {{ model = 'm:1b', max_tokens = 9, num_ctx = 512, seed = 1 }}\ncapabilities.{inputs}"
    );
    let rig = Rig::new("ollama", "", &keys);
    let call =
        json!({"function": {"name": "weather", "arguments": {"city": "Oslo"}}, "id": "call_1"});
    let mut reply =
        llama(json!({"thinking": "Hm.", "content": "Wet.", "tool_calls": [call]}), Some("length"));
    (reply["prompt_eval_count"], reply["eval_count"]) = (json!(20), json!(9));
    rig.send(ok(reply.clone()), &EVERYTHING)
        .answered(&[
            ("reasoning", "Hm."),
            ("text", "Wet."),
            ("function_call", &format!("call_1 weather {OSLO}")),
        ])
        .notes(json!({"truncated": true, "usage": {"input_tokens": 20, "output_tokens": 9}}));
    let expected = json!({
        "model": "m:1b", "stream": false, "truncate": false, "format": schema(),
        "options": {"num_predict": 9, "num_ctx": 512, "seed": 1},
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Weather?"},
            {"role": "assistant", "content": "Checking.", "tool_calls": [call]},
            {"role": "tool", "content": "light rain", "tool_name": "weather", "tool_call_id": "call_1"},
            {"role": "user", "content": "hi", "images": [PIXEL]},
        ],
    });
    assert_eq!((rig.last().path.as_str(), rig.last().json()), ("/api/chat", expected));

    let two = json!([{"role": "user", "pieces": [{"type": "text", "value": "a"}, {"type": "text", "value": "b"}]}]);
    rig.project.write("two.json", two.to_string());
    rig.send(ok(reply), &["--history", "two.json", "--json-output"]);
    let body = rig.last().json();
    assert_eq!(body["format"], "json");
    assert_eq!(
        body["messages"],
        json!(["a", "b", "hi"].map(|text| json!({"role": "user", "content": text})))
    );
}

#[test]
fn ollama_needs_done() {
    let word = || llama(json!({"content": "Once"}), None);
    let rig = Rig::new("ollama", "/api", STREAM);
    rig.send(lines([word()]), &[]).failed("connection", "stopped").holds(&[("text", "Once")]);
    assert_eq!(rig.last().path, "/api/chat");
    rig.send(lines([word(), json!({"error": "runner died"})]), &[])
        .failed("server", "runner died")
        .holds(&[("text", "Once")]);
    rig.survives_common_faults();

    let rig = Rig::new("ollama", "", MODEL);
    rig.send(ok(word()), &[]).failed("bad_response", "done");
    rig.send(ok(llama(json!({"content": ""}), Some("stop"))), &[]).is("empty");
    rig.send(ok(llama(json!({"content": ""}), Some("load"))), &[]).failed("bad_response", "load");
}

#[test]
fn azure_ml_unwraps_its_container() {
    let config = "config = { max_new_tokens = 40, repetition_penalty = 1.5, extra_body_parameters.input_data.parameters.do_sample = true }";
    let rig = Rig::new("azure-ml", "/score", config);
    rig.send(ok(json!({"output": " Ada"})), &["--system", "Be brief."]).says(" Ada");
    let expected = json!({"input_data": {
        "input_string": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}],
        "parameters": {"max_new_tokens": 40, "repetition_penalty": 1.5, "do_sample": true},
    }});
    assert_eq!((rig.last().path.as_str(), rig.last().json()), ("/score", expected));
    assert_eq!(rig.last().header("authorization").unwrap(), format!("Bearer {KEY}"));

    rig.send(ok(json!({"output": ""})), &[]).is("empty");
    rig.send(ok(json!({})), &[]).failed("bad_response", "/output");
    rig.send(Answer::json(400, json!({"error": {"code": "content_filter"}})), &[]).is("blocked");
    let wrapped = |status| {
        Answer::json(424, json!({}))
            .header("ms-azureml-model-error-statuscode", status)
            .header("ms-azureml-model-error-reason", "model_error")
    };
    rig.send(wrapped("500"), &[]).failed("server", "model_error");
    rig.send(wrapped("400"), &[]).failed("bad_request", "424");
    rig.survives_common_faults();
}

#[test]
fn bad_settings_are_refused() {
    for plugin in ["anthropic", "gemini", "ollama"] {
        Rig::new(plugin, "", "").refuses(json!({}), &["`model` is missing"]);
    }
    let anthropic = Rig::new("anthropic", "", MODEL);
    anthropic.refuses(json!({"temperature": 1.5}), &["temperature", "0 to 1"]);
    anthropic.refuses(
        json!({"extra_body_parameters": {"system": "x"}}),
        &["extra_body_parameters.system"],
    );
    let gemini = Rig::new("gemini", "", MODEL);
    gemini.refuses(json!({"model": "m?key=x"}), &["model", "URL"]);
    gemini.refuses(
        json!({"extra_body_parameters": {"generationConfig": {"candidateCount": 2}}}),
        &["candidateCount"],
    );
    Rig::new("azure-ml", "", "").refuses(json!({"repetition_penalty": 0}), &["repetition_penalty"]);
}

#[test]
fn any_text_crosses_unchanged() {
    round_trips("anthropic", "stream = true", "/messages/0/content", |parts| {
        claude_stream(&[text_events(0, parts), stop_events("end_turn")])
    });
    round_trips("gemini", "stream = true", "/contents/0/parts/0/text", |parts| {
        Answer::events(parts.iter().map(|part| says(part, None)).chain([says("", Some("STOP"))]))
    });
    round_trips("ollama", "stream = true", "/messages/0/content", |parts| {
        let chunks = parts.iter().map(|part| llama(json!({"content": part}), None));
        lines(chunks.chain([llama(json!({"content": ""}), Some("stop"))]))
    });
    round_trips("azure-ml", "max_tokens = 9", "/input_data/input_string/0/content", |parts| {
        ok(json!({"output": parts.concat()}))
    });
}
