//! Reads the replies of the Messages API.

use chat_api::{Draft, Ending, Kind, Protocol, Tool, items, malformed};
use witwire_sdk::prelude::*;

pub struct Messages;

impl Protocol for Messages {
    const FINISH: Option<&str> = Some("/delta/stop_reason");

    fn read_whole(&mut self, message: &Value, draft: &mut Draft) -> Result<()> {
        if !message["content"].is_array() {
            return Err(malformed("a `content` list", message));
        }
        read_message(message, draft)
    }

    fn read_chunk(&mut self, event: &Value, draft: &mut Draft) -> Result<()> {
        let slot = event["index"].as_u64().unwrap_or(0);
        let delta = &event["delta"];
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => read_message(&event["message"], draft)?,
            "content_block_start" => read_block(slot, &event["content_block"], draft)?,
            "content_block_delta" => {
                draft.append(Kind::Text, draft.passage(), &delta["text"])?;
                draft.append(Kind::Reasoning, slot, &delta["thinking"])?;
                draft.keep(Kind::Reasoning, slot, "signature", &delta["signature"]);
                if draft.has(Kind::Call, slot) {
                    draft.append(Kind::Call, slot, &delta["partial_json"])?;
                }
            }
            "content_block_stop" => draft.end_call(slot),
            "message_delta" => {
                read_usage(&event["usage"], draft);
                read_stop(delta, draft);
            }
            "message_stop" => draft.closed = true,
            _ => {}
        }
        Ok(())
    }

    /// Spent credit, and a spending cap that the user set, come as a 400 with no code of their own.
    fn refine(&self, error: &Value, failure: &mut Failure) {
        let message = error["message"].as_str().unwrap_or_default();
        let notices = ["Your credit balance is too low", "You have reached your specified"];
        if notices.iter().any(|notice| message.starts_with(notice)) {
            failure.kind = FailureKind::Quota;
        }
    }
}

fn read_message(message: &Value, draft: &mut Draft) -> Result<()> {
    draft.note("model", &message["model"]);
    for (slot, block) in (0..).zip(items(&message["content"])) {
        read_block(slot, block, draft)?;
        draft.end_call(slot);
    }
    read_usage(&message["usage"], draft);
    read_stop(message, draft);
    Ok(())
}

fn read_block(slot: u64, block: &Value, draft: &mut Draft) -> Result<()> {
    match block["type"].as_str() {
        // Citations split one sentence into several text blocks, so neighbours share a slot.
        Some("text") => draft.append(Kind::Text, draft.passage(), &block["text"])?,
        Some("thinking") => {
            draft.append(Kind::Reasoning, slot, &block["thinking"])?;
            draft.keep(Kind::Reasoning, slot, "signature", &block["signature"]);
        }
        Some("redacted_thinking") => draft.keep(Kind::Reasoning, slot, "redacted", &block["data"]),
        Some(kind) if kind.ends_with("tool_use") => {
            let tool = if kind == "tool_use" { Tool::Function } else { Tool::BuiltIn };
            // In a stream, the empty input only holds the place of the deltas.
            let input = block.get("input").filter(|input| **input != json!({}));
            draft.call(slot, tool, &block["id"], &block["name"], input.unwrap_or(&Value::Null));
        }
        Some(kind) if kind.ends_with("tool_result") => {
            draft.result(slot, &block["tool_use_id"], &block["type"], readable(&block["content"]));
        }
        Some(_) => {}
        None => return Err(malformed("a typed content block", block)),
    }
    Ok(())
}

/// A tool's result without ciphertext and files, in whose base64 any short word turns up by chance.
fn readable(value: &Value) -> Value {
    let is_opaque =
        |key: &str| key.starts_with("encrypted_") || (key == "data" && value["type"] == "base64");
    match value {
        Value::Array(items) => items.iter().map(readable).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(key, _)| !is_opaque(key));
            fields.map(|(key, field)| (key.clone(), readable(field))).collect()
        }
        other => other.clone(),
    }
}

/// Later counts replace earlier ones. `input_tokens` leaves out what the cache served.
fn read_usage(usage: &Value, draft: &mut Draft) {
    let count = |key: &str| usage[key].as_u64();
    let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"].map(count);
    let input = count("input_tokens")
        .map(|fresh| cached.into_iter().flatten().fold(fresh, u64::saturating_add));
    let known = &mut draft.usage;
    known.input = input.max(known.input);
    known.output = count("output_tokens").or(known.output);
    known.reasoning =
        usage["output_tokens_details"]["thinking_tokens"].as_u64().or(known.reasoning);
}

fn read_stop(stop: &Value, draft: &mut Draft) {
    draft.note("stop_details", &stop["stop_details"]);
    draft.finish(&stop["stop_reason"], |reason| match reason {
        "end_turn" | "stop_sequence" | "tool_use" => Ending::Complete,
        "max_tokens"
        | "model_context_window_exceeded"
        | "pause_turn"
        | "compaction"
        | "server_timeout" => Ending::Truncated,
        "schema_enforcement_failed" => Ending::Failed(FailureKind::BadResponse),
        _ => Ending::Unknown,
    });
}
