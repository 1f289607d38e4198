//! The `messages` of Chat Completions, which other services take too.

use witwire_sdk::prelude::*;

use crate::files::extension;
use crate::{Call, Part, Turn, turns};

pub fn messages(request: &Request) -> Result<Vec<Value>> {
    Ok(written(turns(request)?))
}

/// For a service that knows no `name` and no `refusal`, which then stays in `content`.
pub fn plain_messages(request: &Request) -> Result<Vec<Value>> {
    let plain = |turn| Turn { name: None, refusal: None, ..turn };
    Ok(written(turns(request)?.into_iter().map(plain).collect()))
}

fn written(turns: Vec<Turn>) -> Vec<Value> {
    let mut messages = Vec::with_capacity(turns.len());
    for turn in turns {
        // A tool result is a message of its own.
        let is_result = |part: &Part| matches!(part, Part::Result(_));
        for parts in turn.parts.chunk_by(|a, b| !is_result(a) && !is_result(b)) {
            let mut message = match parts {
                [Part::Text(text)] => json!({"role": turn.role.as_str(), "content": text}),
                [Part::Result(result)] => {
                    json!({"role": "tool", "tool_call_id": result.id, "content": result.text()})
                }
                parts => compound(turn.role, parts),
            };
            turn.name.into_iter().for_each(|name| message["name"] = name.into());
            turn.refusal.into_iter().for_each(|text| set_refusal(&mut message, text));
            messages.push(message);
        }
    }
    messages
}

/// Moves the text from the message's `content` to its `refusal`.
fn set_refusal(message: &mut Value, text: &str) {
    let content = &mut message["content"];
    match content {
        Value::String(only) if only == text => *content = Value::Null,
        Value::Array(parts) => {
            let Some(at) = parts.iter().position(|part| part["text"] == text) else { return };
            parts.remove(at);
            if let [only] = parts.as_mut_slice()
                && only["type"] == "text"
            {
                *content = only["text"].take();
            }
        }
        _ => return,
    }
    message["refusal"] = text.into();
}

fn compound(role: &Role, parts: &[Part]) -> Value {
    let (mut content, mut calls, mut reasoning) = (Vec::new(), Vec::new(), String::new());
    for part in parts {
        match part {
            Part::Text(text) => content.push(json!({"type": "text", "text": text})),
            Part::Image(image) => {
                content.push(json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
            }
            Part::Audio(audio) => {
                let sound = json!({"data": audio.base64(), "format": extension(audio)});
                content.push(json!({"type": "input_audio", "input_audio": sound}));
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
