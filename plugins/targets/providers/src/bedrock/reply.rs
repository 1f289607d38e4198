//! Reads the replies of Converse, whole or streamed.

use chat_api::{Draft, Ending, Kind, Tool, Usage, items, malformed, rejection};
use witwire_sdk::prelude::*;

use super::frames::Frames;

const GUARDRAIL: &str = "guardrail_intervened";

#[derive(Default)]
struct Reading {
    draft: Draft,
    /// What it means depends on the trace, which a stream sends later.
    stop_reason: Value,
    trace: Value,
}

pub fn read(response: http::Response) -> Result<Reply> {
    let status = response.status();
    if !(200..300).contains(&status) {
        let exception = response.header("x-amzn-errortype").unwrap_or_default();
        let exception = exception.split(':').next().unwrap_or_default();
        return Err(rejection(status, response, |error, failure| {
            explain(exception, error, failure)
        }));
    }
    let mut reading = Reading::default();
    let read = match response.header("content-type") {
        Some(kind) if kind.starts_with("application/vnd.amazon.eventstream") => {
            reading.stream(Frames::new(response))
        }
        _ => response.json().and_then(|document| reading.whole(&document)),
    };
    reading.conclude(read)
}

fn explain(exception: &str, error: &Value, failure: &mut Failure) {
    let original = error["originalStatusCode"].as_u64().and_then(|it| u16::try_from(it).ok());
    match exception {
        "" => return,
        "ServiceQuotaExceededException" => failure.kind = FailureKind::Quota,
        "ModelErrorException" => {
            failure.kind = Failure::from_status(original.unwrap_or(500), b"").kind;
        }
        _ => {}
    }
    failure.message += &format!(" ({exception})");
    if exception.starts_with("MissingAuthenticationToken")
        || exception.starts_with("IncompleteSignature")
    {
        failure.message +=
            "; add `auth.aws = {}` to the target, or a Bedrock API key in `api_key_env`";
    }
}

impl Reading {
    fn whole(&mut self, document: &Value) -> Result<()> {
        let content = &document["output"]["message"]["content"];
        if !content.is_array() && !document["stopReason"].is_string() {
            return Err(malformed("output.message.content", document));
        }
        for (slot, block) in (0..).zip(items(content)) {
            self.block(slot, block)?;
            self.draft.end_call(slot);
        }
        self.stop_reason = document["stopReason"].clone();
        self.account(document);
        Ok(())
    }

    fn stream(&mut self, mut frames: Frames) -> Result<()> {
        while let Some(frame) = frames.next()? {
            let Some(name) = frame.header(":event-type") else {
                let kind = frame.header(":exception-type").or(frame.header(":error-code"));
                let payload = http::parse_json(&frame.payload).unwrap_or_default();
                let message = payload["message"].as_str().or(frame.header(":error-message"));
                return Err(Failure::from_error(&json!({"type": kind, "message": message})));
            };
            let event = http::parse_json(&frame.payload)?;
            self.draft.seam.advance(&String::from_utf8_lossy(&frame.payload));
            let slot = event["contentBlockIndex"].as_u64().unwrap_or(0);
            match name {
                "contentBlockStart" => self.block(slot, &event["start"])?,
                "contentBlockDelta" => self.block(slot, &event["delta"])?,
                "contentBlockStop" => self.draft.end_call(slot),
                "messageStop" => self.stop_reason = event["stopReason"].clone(),
                "metadata" => self.account(&event),
                _ => {}
            }
            if name == "metadata" && self.stop_reason.is_string() {
                break;
            }
        }
        match self.stop_reason.is_string() {
            true => Ok(()),
            false => Err(Failure::new(
                FailureKind::Connection,
                "the stream stopped before the reply was finished",
            )),
        }
    }

    /// A whole block, or the start or a delta of one.
    fn block(&mut self, slot: u64, block: &Value) -> Result<()> {
        let (draft, reasoning) = (&mut self.draft, &block["reasoningContent"]);
        draft.append(Kind::Text, draft.passage(), &block["text"])?;
        let thought = reasoning.get("reasoningText").unwrap_or(reasoning);
        draft.append(Kind::Reasoning, slot, &thought["text"])?;
        draft.keep(Kind::Reasoning, slot, "signature", &thought["signature"]);
        draft.keep(Kind::Reasoning, slot, "redacted", &reasoning["redactedContent"]);
        if let call @ Value::Object(_) = &block["toolUse"] {
            let tool = if call["type"].is_string() { Tool::BuiltIn } else { Tool::Function };
            draft.call(slot, tool, &call["toolUseId"], &call["name"], &call["input"]);
        }
        Ok(())
    }

    fn account(&mut self, document: &Value) {
        let count = |key: &str| document["usage"][key].as_u64();
        let cached = ["cacheReadInputTokens", "cacheWriteInputTokens"].map(count);
        let input = count("inputTokens")
            .map(|it| cached.into_iter().flatten().fold(it, u64::saturating_add));
        self.draft.usage = Usage { input, output: count("outputTokens"), reasoning: None };
        self.trace = document["trace"].clone();
    }

    fn conclude(self, read: Result<()>) -> Result<Reply> {
        let Self { mut draft, stop_reason, trace } = self;
        let is_masked =
            stop_reason == GUARDRAIL && takes(&trace, "ANONYMIZED") && !takes(&trace, "BLOCKED");
        if takes(&trace["guardrail"]["inputAssessment"], "BLOCKED") {
            draft.note("blocked_side", &"input".into());
        }
        draft.finish(&if is_masked { "end_turn".into() } else { stop_reason.clone() }, ending);
        match read {
            Err(failure) if !draft.is_blocked() => Err(draft.fail(failure)),
            _ => Ok(draft
                .conclude()?
                .with("finish_reason", stop_reason)
                .with("masked", is_masked.then_some(true))),
        }
    }
}

/// Whether any policy in a guardrail's trace took this action.
fn takes(trace: &Value, action: &str) -> bool {
    match trace {
        Value::Object(fields) => {
            trace["action"] == action || fields.values().any(|it| takes(it, action))
        }
        other => items(other).iter().any(|item| takes(item, action)),
    }
}

fn ending(reason: &str) -> Ending {
    match reason {
        "end_turn" | "stop_sequence" | "tool_use" => Ending::Complete,
        "max_tokens" | "model_context_window_exceeded" => Ending::Truncated,
        "malformed_model_output" | "malformed_tool_use" => Ending::Failed(FailureKind::BadResponse),
        _ => Ending::Unknown,
    }
}
