//! The default replies, in the shapes that chat services commonly use.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::sample::Sample;
use crate::subject::Subject;

pub const REPLY: &str = "It is a tower that guides ships";

/// In the order in which they are tried.
pub fn samples(subject: &Subject) -> Vec<Sample> {
    let message = json!({"role": "assistant", "content": REPLY});
    let flat = ["output", "reply", "text", "answer", "response", "content", "message", "result"];
    let rpc = |result: Value| json!({"jsonrpc": "2.0", "id": 1, "result": result});
    let documents = [
        (
            "an OpenAI chat reply",
            json!({
                "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "stand-in",
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 9, "completion_tokens": 7, "total_tokens": 16},
            }),
        ),
        (
            "an OpenAI completion",
            json!({"choices": [{"index": 0, "text": REPLY, "finish_reason": "stop"}]}),
        ),
        (
            "an OpenAI response",
            json!({"id": "resp_1", "status": "completed", "output": [{
                "type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": REPLY}],
            }]}),
        ),
        (
            "an Anthropic message",
            json!({
                "id": "msg_1", "type": "message", "role": "assistant",
                "content": [{"type": "text", "text": REPLY}], "stop_reason": "end_turn",
            }),
        ),
        (
            "a Gemini reply",
            json!({"candidates": [{
                "content": {"role": "model", "parts": [{"text": REPLY}]}, "finishReason": "STOP",
            }]}),
        ),
        ("an Ollama reply", json!({"message": message, "done": true, "done_reason": "stop"})),
        (
            "a Converse reply",
            json!({"output": {"message": {"role": "assistant", "content": [{"text": REPLY}]}}, "stopReason": "end_turn"}),
        ),
        (
            "an A2A message",
            rpc(
                json!({"message": {"messageId": "1", "contextId": "context-1", "parts": [{"text": REPLY}]}}),
            ),
        ),
        // It also serves as the list of tools.
        (
            "an MCP result",
            rpc(
                json!({"tools": [{"name": subject.setting("tool")}], "content": [{"type": "text", "text": REPLY}]}),
            ),
        ),
        ("an OpenAI image", json!({"data": [{"b64_json": BASE64_STANDARD.encode(REPLY)}]})),
        ("a flat JSON reply", flat.into_iter().map(|key| (key, REPLY)).collect()),
    ];
    let own =
        subject.setting("reply_path").and_then(Value::as_str).and_then(document_with_reply_at);
    let own = own.map(|document| ("a reply at its `reply_path`", document));
    let json = |(title, document): (&str, Value)| {
        Sample::of_body(title, "application/json", document.to_string())
    };

    let event = |delta: Value, finish: Value| {
        let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
        format!("data: {chunk}\n\n")
    };
    let deltas =
        REPLY.split_inclusive(' ').map(|word| event(json!({"content": word}), json!(null)));
    let stream = deltas.collect::<String>() + &event(json!({}), json!("stop")) + "data: [DONE]\n\n";
    let stream = Sample::of_body("an OpenAI chat stream", "text/event-stream", stream);

    let mut samples: Vec<_> = own.into_iter().chain(documents).map(json).collect();
    let streams = subject.setting("stream").is_some_and(|stream| stream == true);
    samples.insert(if streams { 0 } else { samples.len() }, stream);
    samples
}

/// For a dotted path, such as `data.choices[0].text`.
fn document_with_reply_at(path: &str) -> Option<Value> {
    let steps = path.trim_start_matches('$').split(['.', '[']).filter(|step| !step.is_empty());
    steps.rev().try_fold(json!(REPLY), |inner, step| match step.strip_suffix(']') {
        Some("0" | "-1" | "*") => Some(json!([inner])),
        Some(_) => None,
        None => Some(json!({step: inner})),
    })
}
