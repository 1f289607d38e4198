//! Reads the replies of the Responses API.

use chat_api::{Draft, Ending, Kind, Protocol, Tool, Usage, items, malformed};
use witwire_sdk::prelude::*;

/// The slot of a streamed audio reply's words, which have no index.
const TRANSCRIPT: u64 = u64::MAX;
/// The keys of a built-in tool's item that hold what it gave.
const OUTPUT_KEYS: [&str; 6] = ["output", "outputs", "results", "result", "tools", "error"];
/// Those that hold neither its input nor its output.
const BOOKKEEPING: [&str; 8] =
    ["type", "id", "call_id", "name", "status", "caller", "created_by", "fingerprint"];

pub struct Output {
    pub token_limit: Option<u64>,
}

impl Protocol for Output {
    fn read_whole(&mut self, response: &Value, draft: &mut Draft) -> Result<()> {
        self.read_response(response, draft)?;
        match response["output"] {
            Value::Array(_) => Ok(()),
            _ if response["status"] == "incomplete" || response["status"] == "failed" => Ok(()),
            _ => Err(malformed("an `output` list", response)),
        }
    }

    fn read_chunk(&mut self, event: &Value, draft: &mut Draft) -> Result<()> {
        let slot = event["output_index"].as_u64().unwrap_or(0);
        let delta = &event["delta"];
        match event["type"].as_str().unwrap_or_default() {
            "response.output_text.delta" => draft.append(Kind::Text, slot, delta),
            "response.refusal.delta" => draft.append(Kind::Refusal, slot, delta),
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                draft.append(Kind::Reasoning, slot, delta)
            }
            "response.audio.transcript.delta" => draft.append(Kind::Text, TRANSCRIPT, delta),
            "response.output_item.done" => {
                let kinds = [Kind::Text, Kind::Refusal, Kind::Reasoning];
                let had_deltas = kinds.into_iter().any(|kind| draft.has(kind, slot));
                let item = &event["item"];
                if had_deltas && is_prose(item) {
                    Ok(())
                } else {
                    read_item(item, Some(slot), draft)
                }
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                draft.closed = true;
                match &event["response"] {
                    response @ Value::Object(_) => self.read_response(response, draft),
                    _ => Err(malformed("a `response`", event)),
                }
            }
            _ => Ok(()),
        }
    }

    fn refine(&self, error: &Value, failure: &mut Failure) {
        // Only a failure inside a 200 is still unexplained. A status has spoken for the others.
        if failure.kind == FailureKind::BadResponse {
            match error["code"].as_str().unwrap_or_default() {
                "vector_store_timeout" => failure.kind = FailureKind::Server,
                code if code.starts_with("invalid_") || code.contains("image") => {
                    failure.kind = FailureKind::BadRequest;
                }
                _ => {}
            }
        }
    }
}

impl Output {
    fn read_response(&self, response: &Value, draft: &mut Draft) -> Result<()> {
        draft.note("model", &response["model"]);
        let usage = &response["usage"];
        draft.usage = Usage {
            input: usage["input_tokens"].as_u64(),
            output: usage["output_tokens"].as_u64(),
            reasoning: usage["output_tokens_details"]["reasoning_tokens"].as_u64(),
        };
        // The last event of a stream repeats the output, though not on every server.
        let output = items(&response["output"]);
        if !output.is_empty() {
            let heard = Value::from(draft.text(Kind::Text, TRANSCRIPT));
            draft.restart();
            output.iter().try_for_each(|item| read_item(item, None, draft))?;
            let mut parts = output.iter().flat_map(|item| items(&item["content"]));
            if !parts.any(|part| part["transcript"] == heard || part["text"] == heard) {
                draft.append(Kind::Text, TRANSCRIPT, &heard)?;
            }
        }

        // llama.cpp calls a reply completed even when the limit cut it.
        let spent =
            self.token_limit.zip(draft.usage.output).is_some_and(|(most, used)| used >= most);
        let reason = response.pointer("/incomplete_details/reason").filter(|it| it.is_string());
        draft.finish(reason.unwrap_or(&response["status"]), |reason| match reason {
            "completed" if spent => Ending::Truncated,
            "completed" => Ending::Complete,
            "failed" | "cancelled" => Ending::Failed(FailureKind::Server),
            "queued" | "in_progress" => Ending::Failed(FailureKind::BadResponse),
            _ if response["status"] == "incomplete" => Ending::Truncated,
            _ => Ending::Unknown,
        });
        match &response["error"] {
            Value::Null => Ok(()),
            Value::Object(error) => {
                // OpenRouter names the cause beside the error.
                let cause = ("error_type".to_owned(), response["error_type"].clone());
                let error = [cause].into_iter().chain(error.clone());
                Err(self.reported(&error.collect()))
            }
            error => Err(self.reported(error)),
        }
    }
}

fn is_prose(item: &Value) -> bool {
    item["type"] == "message" || item["type"] == "reasoning"
}

/// Each part is a piece of its own, since commentary and the final answer are separate messages.
/// In a stream, an item's parts share the slot of its deltas.
fn read_item(item: &Value, streamed: Option<u64>, draft: &mut Draft) -> Result<()> {
    let slot = |draft: &Draft| streamed.unwrap_or(draft.fresh_slot());
    let (id, name) = (&item["call_id"], &item["name"]);
    match item["type"].as_str().unwrap_or_default() {
        "function_call" => {
            draft.call(draft.fresh_slot(), Tool::Function, id, name, &item["arguments"])
        }
        "custom_tool_call" => {
            draft.call(draft.fresh_slot(), Tool::Custom, id, name, &item["input"])
        }
        "reasoning" => {
            for part in items(&item["summary"]).iter().chain(items(&item["content"])) {
                draft.append(Kind::Reasoning, slot(draft), &part["text"])?;
            }
        }
        "message" => {
            let parts = item["content"].as_array();
            for part in parts.ok_or_else(|| malformed("a `content` list", item))? {
                draft.append(Kind::Text, slot(draft), &part["text"])?;
                draft.append(Kind::Text, slot(draft), &part["transcript"])?;
                draft.append(Kind::Refusal, slot(draft), &part["refusal"])?;
            }
        }
        kind if kind.ends_with("_output") => {
            draft.result(draft.fresh_slot(), id, &item["type"], output_of(item));
        }
        // By their endings, so that tools which the API gains are read too.
        kind if kind.ends_with("_call") || kind.ends_with("_request") || kind == "program" => {
            read_built_in(item, draft);
        }
        _ => {}
    }
    Ok(())
}

fn read_built_in(item: &Value, draft: &mut Draft) {
    let first = |keys: [&str; 2]| {
        keys.into_iter().map(|key| &item[key]).find(|it| it.is_string()).unwrap_or(&Value::Null)
    };
    let is_input = |key: &str| !OUTPUT_KEYS.contains(&key) && !BOOKKEEPING.contains(&key);
    let fields = item.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, value)| is_input(key) && !value.is_null());
    let input = item.get("arguments").cloned();
    let input =
        input.unwrap_or_else(|| fields.map(|(key, it)| (key.clone(), it.clone())).collect());
    let slot = draft.fresh_slot();
    draft.call(slot, Tool::BuiltIn, first(["call_id", "id"]), first(["name", "type"]), &input);
    // An image in base64 is no text to score.
    if item["type"] != "image_generation_call" {
        draft.set_output(slot, output_of(item));
    }
}

fn output_of(item: &Value) -> Value {
    OUTPUT_KEYS
        .into_iter()
        .map(|key| &item[key])
        .find(|it| !it.is_null())
        .cloned()
        .unwrap_or_default()
}
