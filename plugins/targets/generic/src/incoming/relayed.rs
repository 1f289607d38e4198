//! What an app passes on from its model provider in the provider's own form.

use chat_api::{Calls, Draft, is_filter_reason};
use witwire_sdk::prelude::*;

const FINISH_REASONS: [&str; 10] = [
    "/choices/0/finish_reason",
    "/choices/0/native_finish_reason",
    "/candidates/0/finishReason",
    "/promptFeedback/blockReason",
    "/incomplete_details/reason",
    "/response/incomplete_details/reason",
    "/stop_reason",
    "/delta/stop_reason",
    "/stopReason",
    "/finish_reason",
];

/// Where a message may be, and whether it is a fragment there.
const MESSAGES: [(&str, bool); 4] =
    [("/choices/0/message", false), ("/choices/0/delta", true), ("/message", false), ("", false)];

/// The finish reason, if it is a filter's.
pub fn filter_reason(json: &Value) -> Option<&str> {
    let mut reasons = FINISH_REASONS.iter().filter_map(|at| json.pointer(at)?.as_str());
    let guardrail =
        json["amazon-bedrock-guardrailAction"].as_str().filter(|it| *it == "INTERVENED");
    reasons.find(|reason| is_filter_reason(reason)).or(guardrail)
}

/// The calls under `tool_calls`. The app runs its tools itself.
pub struct ToolCalls {
    calls: Calls,
    draft: Draft,
}

impl ToolCalls {
    pub fn new() -> Self {
        Self { calls: Calls::built_in(), draft: Draft::default() }
    }

    pub fn read(&mut self, text: &str, json: &Value) {
        self.draft.seam.advance(text);
        for (at, is_delta) in MESSAGES {
            if let Some(message) = json.pointer(at) {
                self.calls.read(message, is_delta, &mut self.draft);
            }
        }
    }

    pub fn pieces(&self) -> Vec<Piece> {
        self.draft.pieces()
    }
}
