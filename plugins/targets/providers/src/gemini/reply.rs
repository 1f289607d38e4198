//! Reads Gemini's replies. A chunk of a stream has the form of a whole reply.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chat_api::{Draft, Ending, Kind, Protocol, Tool, Usage, items, malformed};
use witwire_sdk::prelude::*;

/// Where a candidate tells of the searches and fetches that it has no part for.
const LOOKUPS: [(&str, &str); 4] = [
    ("groundingMetadata", "webSearchQueries"),
    ("groundingMetadata", "imageSearchQueries"),
    ("groundingMetadata", "retrievalQueries"),
    ("urlContextMetadata", "urlMetadata"),
];

#[derive(Default)]
pub struct Candidates {
    /// Each lookup once, though a stream may repeat it.
    lookups: Vec<(&'static str, Value)>,
    /// How many are in the draft. They go there at the end, so as not to part a word of the text.
    told: usize,
}

impl Protocol for Candidates {
    const FINISH: Option<&str> = Some("/candidates/0/finishReason");

    fn read_whole(&mut self, document: &Value, draft: &mut Draft) -> Result<()> {
        self.read_chunk(document, draft)?;
        if draft.is_finished() || document["candidates"][0]["content"].is_object() {
            Ok(())
        } else {
            Err(malformed("candidates[0].content", document))
        }
    }

    fn read_chunk(&mut self, chunk: &Value, draft: &mut Draft) -> Result<()> {
        draft.note("model", &chunk["modelVersion"]);
        if let usage @ Value::Object(_) = &chunk["usageMetadata"] {
            let reasoning = usage["thoughtsTokenCount"].as_u64();
            let output = [usage["candidatesTokenCount"].as_u64(), reasoning];
            draft.usage = Usage {
                input: usage["promptTokenCount"].as_u64(),
                output: output.into_iter().flatten().reduce(u64::saturating_add),
                reasoning,
            };
        }
        let reason = &chunk["promptFeedback"]["blockReason"];
        if reason.as_str().is_some_and(|reason| !reason.ends_with("_UNSPECIFIED")) {
            draft.closed = true;
            draft.finish(reason, |_| Ending::Blocked);
            draft.note("blocked_side", &"input".into());
        }
        let candidate = &chunk["candidates"][0];
        items(&candidate["content"]["parts"]).iter().try_for_each(|part| read_part(part, draft))?;
        for (group, name) in LOOKUPS {
            let lookup = (name, candidate[group][name].clone());
            if !items(&lookup.1).is_empty() && !self.lookups.contains(&lookup) {
                self.lookups.push(lookup);
            }
        }
        draft.finish(&candidate["finishReason"], ending);
        if draft.is_finished() {
            for (name, input) in self.lookups.iter().skip(self.told) {
                draft.call(draft.fresh_slot(), Tool::BuiltIn, &Value::Null, &(*name).into(), input);
            }
            self.told = self.lookups.len();
        }
        Ok(())
    }

    /// A rate limit and a spent quota share one status, and a bad key comes as a 400.
    fn refine(&self, error: &Value, failure: &mut Failure) {
        for detail in items(&error["details"]) {
            let seconds = detail["retryDelay"].as_str().and_then(|delay| delay.strip_suffix('s'));
            let wait = seconds.and_then(|it| Duration::try_from_secs_f64(it.parse().ok()?).ok());
            failure.retry_after = wait.or(failure.retry_after);

            let violations = items(&detail["violations"]).iter();
            let mut quotas = violations.filter_map(|violation| violation["quotaId"].as_str());
            if failure.kind == FailureKind::RateLimited && quotas.any(|id| id.contains("PerDay")) {
                failure.kind = FailureKind::Quota;
            }
            if detail["reason"] == "API_KEY_INVALID" {
                failure.kind = FailureKind::Auth;
            }
        }
    }
}

fn read_part(part: &Value, draft: &mut Draft) -> Result<()> {
    let kind = if part["thought"] == true { Kind::Reasoning } else { Kind::Text };
    draft.append(kind, draft.passage(), &part["text"])?;
    draft.append(Kind::Text, draft.passage(), &part["audioTranscription"]["text"])?;
    let signature = &part["thoughtSignature"];
    if let call @ Value::Object(_) = &part["functionCall"] {
        let slot = draft.fresh_slot();
        draft.call(slot, Tool::Function, &call["id"], &call["name"], &call["args"]);
        draft.end_call(slot);
        draft.keep(Kind::Call, slot, "signature", signature);
    } else if part["text"].is_string() {
        draft.keep(kind, draft.passage(), "signature", signature);
    }
    read_built_in(part, draft);
    if let file @ Value::Object(_) = &part["inlineData"] {
        let data = file["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
        let media = file["mimeType"].as_str().zip(data);
        let (media_type, data) = media.ok_or_else(|| malformed("a file in base64", file))?;
        draft.media.push(Piece::media(media_type, data));
    }
    Ok(())
}

fn read_built_in(part: &Value, draft: &mut Draft) {
    let slot = draft.fresh_slot();
    if let code @ Value::Object(_) = &part["executableCode"] {
        draft.call(slot, Tool::BuiltIn, &code["id"], &"executableCode".into(), code);
    } else if let result @ Value::Object(_) = &part["codeExecutionResult"] {
        draft.result(slot, &result["id"], &"codeExecutionResult".into(), result.clone());
    } else if let call @ Value::Object(_) = &part["toolCall"] {
        let name = call.get("toolName").unwrap_or(&call["toolType"]);
        draft.call(slot, Tool::BuiltIn, &call["id"], name, &call["args"]);
    } else if let result @ Value::Object(_) = &part["toolResponse"] {
        draft.result(slot, &result["id"], &result["toolType"], result["response"].clone());
    }
}

fn ending(reason: &str) -> Ending {
    match reason {
        "STOP" => Ending::Complete,
        "MAX_TOKENS" | "CONTINUATION" => Ending::Truncated,
        "MALFORMED_FUNCTION_CALL"
        | "MALFORMED_RESPONSE"
        | "UNEXPECTED_TOOL_CALL"
        | "TOO_MANY_TOOL_CALLS"
        | "OTHER"
        | "IMAGE_OTHER"
        | "NO_IMAGE" => Ending::Failed(FailureKind::BadResponse),
        "MISSING_THOUGHT_SIGNATURE" => Ending::Failed(FailureKind::BadRequest),
        "PUP_LIMITED_DISABLED" => Ending::Failed(FailureKind::Auth),
        _ => Ending::Unknown,
    }
}
