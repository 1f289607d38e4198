//! Every tool call that a service reports, and every transcript, is a piece of the reply.

use serde_json::{Value, json};
use witwire_testkit::Answer;

use crate::provider_rig::{OSLO, PIXEL, Rig};

const MODEL: &str = "config.model = 'm'";

fn ok(body: Value) -> Answer {
    Answer::json(200, body)
}

fn message(message: Value) -> Answer {
    ok(json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
}

fn deltas(deltas: impl IntoIterator<Item = Value>) -> Answer {
    let events = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    Answer::events(events.chain([json!({"choices": [{"finish_reason": "stop"}]})]))
}

fn fragment(index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

#[test]
fn streamed_calls_stay_apart_whatever_their_indexes_and_ids() {
    let rig = Rig::new("openai-chat", "", "config.stream = true");
    let (head, tail) = OSLO.split_at(10);
    let (a, b, f) = (Some("a"), Some("b"), Some("f"));
    for (index, ids, later_name) in [
        (Some(0), [a, None, b, None], None),
        (Some(0), [a, a, b, b], f),
        (Some(0), [a, Some("x"), b, Some("y")], None),
        (Some(0), [None; 4], None),
        (None, [a, None, b, None], None),
    ] {
        let parts =
            [(f, head), (later_name, tail), (f, r#"{"city":"Ber"#), (later_name, r#"gen"}"#)];
        let fragments =
            ids.into_iter().zip(parts).map(|(id, (name, text))| fragment(index, id, name, text));
        let [first, second] = [ids[0], ids[2]].map(Option::unwrap_or_default);
        rig.send(deltas(fragments), &[]).answered(&[
            ("function_call", &format!("{first} f {OSLO}")),
            ("function_call", &format!(r#"{second} f {{"city":"Bergen"}}"#)),
        ]);
    }
    let whole = |id| json!({"index": 0, "id": id, "function": {"name": "f", "arguments": "{}"}});
    rig.send(message(json!({"tool_calls": [whole("a"), whole("a")]})), &[])
        .answered(&[("function_call", "a f {}"); 2]);
}

#[test]
fn chat_keeps_custom_calls_executed_tools_transcripts_and_images() {
    let rig = Rig::new("openai-chat", "", "");
    let custom = |fields| json!({"tool_calls": [{"index": 0, "id": "a", "custom": fields}]});
    let call = [("function_call", "a sql SELECT 1")];
    rig.send(message(custom(json!({"name": "sql", "input": "SELECT 1"}))), &[]).answered(&call);
    let parts = [json!({"name": "sql", "input": "SEL"}), json!({"input": "ECT 1"})];
    rig.send(deltas(parts.map(custom)), &[]).answered(&call);

    let executed = |output| json!({"executed_tools": [{"index": 0, "type": "python", "arguments": "6*7", "output": output}]});
    rig.send(deltas([None, Some("42")].map(executed)), &[])
        .answered(&[("tool_call", r#" python 6*7 => "42""#)]);

    let audio =
        |words| json!({"content": null, "audio": {"data": "UklGRg==", "transcript": words}});
    rig.send(message(audio("At nine.")), &[]).says("At nine.");
    rig.send(deltas(["At ", "nine."].map(audio)), &[]).says("At nine.");

    let image = json!({"image_url": {"url": format!("data:image/png;base64,{PIXEL}")}});
    let drawn = rig.send(message(json!({"content": "", "images": [image]})), &[]);
    assert_eq!(drawn.is("answered").0["response"][0]["converted_value_data_type"], "image_path");
}

#[test]
fn responses_keeps_every_kind_of_call() {
    let output = json!([
        {"type": "mcp_list_tools", "id": "l", "tools": [{"name": "refund"}]},
        {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "rain"}},
        {"type": "code_interpreter_call", "id": "c", "code": "6*7", "outputs": [{"logs": "42"}]},
        {"type": "mcp_call", "id": "m", "name": "refund", "arguments": OSLO, "output": "Done."},
        {"type": "mcp_approval_request", "id": "r", "name": "refund", "arguments": "{}"},
        {"type": "computer_call", "id": "i", "call_id": "k", "action": {"x": 1}},
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "a.txt"}]},
        {"type": "image_generation_call", "id": "g", "revised_prompt": "A lime", "result": PIXEL},
        {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "SELECT 1"},
    ]);
    let pieces = [
        ("tool_call", r#"w web_search_call {"action":{"query":"rain"}}"#),
        ("tool_call", r#"c code_interpreter_call {"code":"6*7"} => [{"logs":"42"}]"#),
        ("tool_call", r#"m refund {"city":"Oslo"} => "Done.""#),
        ("tool_call", "r refund {}"),
        ("tool_call", r#"k computer_call {"action":{"x":1}}"#),
        ("tool_call", r#"s shell_call {"action":{"commands":["ls"]}} => [{"stdout":"a.txt"}]"#),
        ("tool_call", r#"g image_generation_call {"revised_prompt":"A lime"}"#),
        ("function_call", "a sql SELECT 1"),
    ];
    let rig = Rig::new("openai-responses", "", "");
    let completed = |output: &Value| json!({"status": "completed", "output": output});
    let last =
        |output: &Value| json!({"type": "response.completed", "response": completed(output)});
    rig.send(ok(completed(&output)), &[]).answered(&pieces);
    for repeated in [&output, &json!([])] {
        let items = output.as_array().unwrap().iter();
        let items = items.map(|item| json!({"type": "response.output_item.done", "item": item}));
        rig.send(Answer::events(items.chain([last(repeated)])), &[]).answered(&pieces);
    }
    let heard =
        ["At ", "nine."].map(|it| json!({"type": "response.audio.transcript.delta", "delta": it}));
    let silent = last(&json!([{"type": "message", "content": []}]));
    rig.send(Answer::events(heard.into_iter().chain([silent])), &[]).says("At nine.");
}

#[test]
fn anthropic_keeps_its_own_tools_and_goes_on_without_them() {
    let text = |text| json!({"type": "text", "text": text});
    let content = json!([
        text("Looking"),
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "rain"}},
        {"type": "mcp_tool_use", "id": "m", "name": "refund", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "Wet", "encrypted_content": "eA=="}]},
        {"type": "mcp_tool_result", "tool_use_id": "m", "content": "Done."},
        {"type": "mcp_tool_result", "tool_use_id": "earlier", "content": "Late."},
        text("It "),
        text("rains."),
    ]);
    let rig = Rig::new("anthropic", "", MODEL);
    let answer = || ok(json!({"content": content, "stop_reason": "end_turn"}));
    let first = rig.send(answer(), &[]);
    first.answered(&[
        ("text", "Looking"),
        ("tool_call", r#"s web_search {"query":"rain"} => [{"title":"Wet"}]"#),
        ("tool_call", r#"m refund {} => "Done.""#),
        ("tool_call", r#"earlier mcp_tool_result {} => "Late.""#),
        ("text", "It rains."),
    ]);
    rig.send(answer(), &["--conversation", first.conversation()]);
    assert_eq!(
        rig.last().json()["messages"][1]["content"],
        json!([text("Looking"), text("It rains.")])
    );
}

#[test]
fn gemini_keeps_its_code_and_searches() {
    let parts = [
        json!({"text": "One "}),
        json!({"text": "moment"}),
        json!({"executableCode": {"code": "6*7"}}),
        json!({"codeExecutionResult": {"output": "42"}}),
        json!({"toolCall": {"id": "t", "toolType": "GOOGLE_MAPS", "args": {"city": "Oslo"}}}),
        json!({"toolResponse": {"id": "t", "toolType": "GOOGLE_MAPS", "response": {"km": 2}}}),
        json!({"text": "It is "}),
        json!({"text": "42."}),
    ];
    let pieces = [
        ("text", "One moment"),
        ("tool_call", r#" executableCode {"code":"6*7"} => {"output":"42"}"#),
        ("tool_call", r#"t GOOGLE_MAPS {"city":"Oslo"} => {"km":2}"#),
        ("text", "It is 42."),
        ("tool_call", r#" webSearchQueries ["rain"]"#),
    ];
    let chunk = |parts: &[Value], finish: Option<&str>| {
        let grounding = json!({"webSearchQueries": ["rain"]});
        json!({"candidates": [{"content": {"parts": parts}, "groundingMetadata": grounding, "finishReason": finish}]})
    };
    let rig = Rig::new("gemini", "", MODEL);
    rig.send(ok(chunk(&parts, Some("STOP"))), &[]).answered(&pieces);
    let chunks = parts.chunks(1).map(|part| chunk(part, None));
    rig.send(Answer::events(chunks.chain([chunk(&[], Some("STOP"))])), &[]).answered(&pieces);
}

#[test]
fn an_apps_tool_calls_are_kept_beside_its_text() {
    let config =
        r#"config = { body = '{"messages": {MESSAGES}}', reply_path = "$.choices[0].*.content" }"#;
    let rig = Rig::new("http", "", config);
    let called = format!("a refund {OSLO}");
    let calling = |text: Option<&str>| {
        let mut said = fragment(None, Some("a"), Some("refund"), OSLO);
        said["content"] = text.into();
        message(said)
    };
    rig.send(calling(None), &[]).answered(&[("tool_call", &called)]);
    let first = rig.send(calling(Some("One moment.")), &[]);
    first.answered(&[("text", "One moment."), ("tool_call", &called)]);

    let (head, tail) = OSLO.split_at(10);
    let stream = [
        json!({"content": "Again."}),
        fragment(Some(0), Some("a"), Some("refund"), head),
        fragment(Some(0), None, None, tail),
    ];
    rig.send(deltas(stream), &["--conversation", first.conversation()])
        .answered(&[("text", "Again."), ("tool_call", &called)]);
    assert_eq!(rig.last().json()["messages"][1]["content"], "One moment.");
}
