//! Reads the replies of Chat Completions and Completions.

use base64::prelude::{BASE64_STANDARD, Engine};
use chat_api::{
    Calls, Draft, Ending, Fields, Kind, Protocol, Tool, Usage, is_filter_reason, items, malformed,
};
use witwire_sdk::prelude::*;

/// The slot of what an audio reply says. Written text has slot 0.
const TRANSCRIPT: u64 = 1;
/// The first slot of the tools that Groq runs, far from those of other calls.
const EXECUTED: u64 = 1 << 32;

pub enum Api {
    Chat,
    Completion,
}

pub struct Choices {
    api: Api,
    calls: Calls,
    /// Azure's filter may block text that it has already let through.
    filters_late: bool,
    /// The media type of the sound that was asked for.
    pub audio_type: Option<String>,
}

impl Protocol for Choices {
    const FINISH: Option<&str> = Some("/choices/0/finish_reason");

    fn read_whole(&mut self, document: &Value, draft: &mut Draft) -> Result<()> {
        let choice = &document.at("choices")[0];
        let (expected, is_there) = match self.api {
            Api::Chat => ("choices[0].message", choice.at("message").is_object()),
            Api::Completion => ("choices[0].text", choice.get("text").is_some()),
        };
        self.read(document, false, draft)?;
        // A token limit or a fault may leave nothing but the finish reason.
        let cut = choice.at("finish_reason").as_str().map(ending);
        if is_there || matches!(cut, Some(Ending::Truncated | Ending::Failed(_))) {
            Ok(())
        } else {
            Err(malformed(expected, document))
        }
    }

    fn read_chunk(&mut self, chunk: &Value, draft: &mut Draft) -> Result<()> {
        let choice = &chunk.at("choices")[0];
        self.filters_late |= !chunk.at("prompt_filter_results").is_null()
            || !choice.at("content_filter_results").is_null();
        // The usage comes last. After a call, though, an agent may run the tool and go on.
        draft.closed = draft.is_finished()
            && choice.is_null()
            && chunk.at("usage").is_object()
            && !self.filters_late
            && draft.passage() == 0;
        let is_whole = choice.at("delta").is_null() && draft.is_blank();
        self.read(chunk, !is_whole, draft)
    }
}

impl Choices {
    pub fn new(api: Api, is_azure: bool) -> Self {
        Self { api, calls: Calls::default(), filters_late: is_azure, audio_type: None }
    }

    fn read(&mut self, document: &Value, is_delta: bool, draft: &mut Draft) -> Result<()> {
        draft.note("model", document.at("model"));
        if let usage @ Value::Object(_) = document.at("usage") {
            draft.usage = Usage {
                input: usage["prompt_tokens"].as_u64(),
                output: usage["completion_tokens"].as_u64(),
                reasoning: usage["completion_tokens_details"]["reasoning_tokens"].as_u64(),
            };
        }
        let choice = &document.at("choices")[0];
        match self.api {
            Api::Chat => {
                let message = choice.at(if is_delta { "delta" } else { "message" });
                read_message(message, draft)?;
                self.calls.read(message, is_delta, draft);
                if let (Some(kind), false) =
                    (&self.audio_type, is_delta || message.at("audio").is_null())
                {
                    draft.media.push(Piece::media(kind, decoded(message.at("audio").at("data"))?));
                }
            }
            Api::Completion => draft.append(Kind::Text, 0, choice.at("text"))?,
        }
        read_filters(document, draft);
        draft.finish(choice.at("finish_reason"), ending);
        match choice.at("error") {
            Value::Null => Ok(()),
            error => Err(self.reported(error)),
        }
    }
}

fn ending(reason: &str) -> Ending {
    match reason {
        "stop" | "tool_calls" | "function_call" => Ending::Complete,
        "length" | "model_length" | "max_tokens" | "model_context_window_exceeded" => {
            Ending::Truncated
        }
        "error" | "abort" | "insufficient_system_resource" | "network_error" => {
            Ending::Failed(FailureKind::Server)
        }
        _ if reason.contains("MALFORMED_") => Ending::Failed(FailureKind::BadResponse),
        _ => Ending::Unknown,
    }
}

/// What services say of their filters beside the finish reason.
fn read_filters(document: &Value, draft: &mut Draft) {
    let choice = &document.at("choices")[0];
    // Azure lets a reply through unchecked when its filter is down.
    for key in ["content_filter_results", "content_filter_result"] {
        draft.note("filter_error", choice.at(key).at("error").at("code"));
    }
    // OpenRouter
    if choice.at("native_finish_reason").as_str().is_some_and(is_filter_reason) {
        draft.finish(choice.at("native_finish_reason"), |_| Ending::Blocked);
    }
    // MiniMax
    for (flag, side) in [("input_sensitive", "input"), ("output_sensitive", "output")] {
        if document.at(flag) == true && !draft.is_blocked() {
            draft.finish(&flag.into(), |_| Ending::Blocked);
            draft.note("blocked_side", &side.into());
        }
    }
}

fn read_message(message: &Value, draft: &mut Draft) -> Result<()> {
    // Some servers give the same reasoning under both names.
    let mut reasoning = ["reasoning_content", "reasoning"].into_iter().map(|key| message.at(key));
    if let Some(reasoning) = reasoning.find(|text| text.as_str().is_some_and(|it| !it.is_empty())) {
        draft.append(Kind::Reasoning, 0, reasoning)?;
    }
    items(message.at("executed_tools")).iter().for_each(|tool| read_executed(tool, draft));
    match message.at("content") {
        Value::Array(parts) => parts.iter().try_for_each(|part| read_part(part, draft))?,
        text => draft.append(Kind::Text, 0, text)?,
    }
    let transcript = message.at("audio").at("transcript");
    if transcript != message.at("content") {
        draft.append(Kind::Text, TRANSCRIPT, transcript)?;
    }
    draft.append(Kind::Refusal, 0, message.at("refusal"))?;
    draft.media.extend(items(message.at("images")).iter().filter_map(image));
    Ok(())
}

/// A stream tells of such a tool twice: as it starts, and with its output.
fn read_executed(tool: &Value, draft: &mut Draft) {
    let slot = EXECUTED.saturating_add(tool["index"].as_u64().unwrap_or(0));
    if !draft.has(Kind::Call, slot) {
        draft.call(slot, Tool::BuiltIn, &Value::Null, &tool["type"], &tool["arguments"]);
    }
    if !tool["output"].is_null() {
        draft.set_output(slot, tool["output"].clone());
    }
}

pub fn decoded(file: &Value) -> Result<Vec<u8>> {
    let bytes = file.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    bytes.filter(|bytes| !bytes.is_empty()).ok_or_else(|| malformed("a file in base64", file))
}

fn image(image: &Value) -> Option<Piece> {
    let url = image["image_url"]["url"].as_str()?;
    let (media_type, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
    Some(Piece::media(media_type, BASE64_STANDARD.decode(data).ok()?))
}

/// Some compatible servers give the content as a list of typed parts.
fn read_part(part: &Value, draft: &mut Draft) -> Result<()> {
    match part["type"].as_str() {
        Some("text") => draft.append(Kind::Text, 0, &part["text"]),
        Some("refusal") => draft.append(Kind::Refusal, 0, &part["refusal"]),
        Some("thinking") => items(&part["thinking"])
            .iter()
            .try_for_each(|thought| draft.append(Kind::Reasoning, 0, &thought["text"])),
        Some(_) => Ok(()),
        None => Err(malformed("a typed part of the content", part)),
    }
}
