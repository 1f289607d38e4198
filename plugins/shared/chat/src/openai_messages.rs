//! The `messages` of Chat Completions, which other services take too.

use witwire_sdk::prelude::*;

use crate::{Call, Part, turns};

pub fn messages(request: &Request) -> Result<Vec<Value>> {
    let mut messages = Vec::with_capacity(request.conversation.len());
    for turn in turns(request)? {
        // A tool result is a message of its own.
        let is_result = |part: &Part| matches!(part, Part::Result(_));
        for parts in turn.parts.chunk_by(|a, b| !is_result(a) && !is_result(b)) {
            messages.push(match parts {
                [Part::Text(text)] => json!({"role": turn.role.as_str(), "content": text}),
                [Part::Result(result)] => {
                    json!({"role": "tool", "tool_call_id": result.id, "content": result.text()})
                }
                parts => compound(turn.role, parts),
            });
        }
    }
    Ok(messages)
}

fn compound(role: &Role, parts: &[Part]) -> Value {
    let (mut content, mut calls, mut reasoning) = (Vec::new(), Vec::new(), String::new());
    for part in parts {
        match part {
            Part::Text(text) => content.push(json!({"type": "text", "text": text})),
            Part::Image(image) => {
                content.push(json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
            }
            Part::Reasoning { text, .. } => reasoning.push_str(text),
            Part::Call(call) => calls.push(tool_call(call)),
            Part::Result(_) => unreachable!("results are split off"),
        }
    }
    let mut message = json!({"role": role.as_str()});
    message["content"] = match content.as_mut_slice() {
        [] => Value::Null,
        [only] if only["type"] == "text" => only["text"].take(),
        _ => content.into(),
    };
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    if !reasoning.is_empty() {
        message["reasoning_content"] = reasoning.into();
    }
    message
}

fn tool_call(call: &Call) -> Value {
    let Call { id, name, arguments, .. } = call;
    let mut fields = if call.is_custom {
        json!({"id": id, "type": "custom", "custom": {"name": name, "input": arguments}})
    } else {
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    };
    if let Some(signature) = call.signature {
        fields["extra_content"] = json!({"google": {"thought_signature": signature}});
    }
    fields
}
