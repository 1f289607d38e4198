//! Writes an attempt as a chat completion, whole or as events, or as an error.

use axum::Json;
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};
use witwire_host::fidelity::{Basis, Level};
use witwire_host::{
    Attempt, DataType, Message, Outcome, Piece, Role, Score, Words, separate_thinking,
};

use super::CONVERSATION;
use super::messages::{Call, Function};
use crate::data_url;
use crate::error::ApiError;

#[derive(Clone, Copy)]
pub enum Delivery {
    Whole,
    Events { with_usage: bool },
}

/// A reply, in the parts that a chat message has.
#[derive(Clone, Default)]
pub struct Said {
    text: String,
    reasoning: String,
    calls: Vec<Call>,
    /// All of the text, if it is a refusal.
    refusal: Option<String>,
    /// The client has had its start.
    has_begun: bool,
}

impl Said {
    pub fn in_attempt(attempt: &Attempt) -> Self {
        let mut said = Self::default();
        // The host has answered the calls of the earlier steps.
        let last_step = attempt.response.rsplit(|piece| piece.role == Role::SimulatedTool).next();
        for datum in last_step.unwrap_or_default().iter().map(|piece| piece.converted()) {
            let value = data_url::or_text(&datum.content);
            match datum.data_type {
                DataType::Reasoning => said.reasoning += &value,
                DataType::FunctionCall if let Some(call) = call(&value) => said.calls.push(call),
                // The service has run it, so it is neither text nor a call for the client.
                DataType::ToolCall => {}
                // Beside a text, audio is that text spoken.
                DataType::Audio if !said.text.is_empty() => {}
                _ => said.text += &value,
            }
        }
        let is_refusal = attempt.metadata.get("refusal").is_some_and(|flag| flag == true);
        Self { refusal: is_refusal.then(|| said.text.clone()), ..said }
    }

    /// What the client still lacks, unless what it has is no start of this. A thought that had no
    /// opening tag has reached it as text, and so becomes part of this text.
    pub fn after(&mut self, passed: &Words) -> Option<Self> {
        let mut pieces = vec![Piece::text(&passed.text)];
        separate_thinking(&mut pieces);
        let answer = pieces.pop().filter(|piece| piece.data_type == DataType::Text);
        let starts = [Some(&*passed.text), answer.as_ref().and_then(|it| it.value.text())];
        let text =
            starts.into_iter().flatten().find_map(|it| self.text.strip_prefix(it))?.to_owned();
        let has_all_thoughts = !self.text.starts_with(&passed.text);
        let reasoning =
            self.reasoning.strip_prefix(&passed.reasoning).filter(|_| !has_all_thoughts);
        let reasoning = reasoning.unwrap_or_default().into();
        self.text = passed.text.clone() + &text;
        Some(Self { text, reasoning, has_begun: true, ..self.clone() })
    }

    /// As a client will send it back.
    pub fn message(&self) -> Message {
        let calls = self.calls.iter().map(Call::piece);
        Message::new(Role::Assistant, [Piece::text(&self.text)].into_iter().chain(calls).collect())
    }

    fn into_written(self, delivery: Delivery) -> Written {
        let only_calls = self.text.is_empty() && !self.calls.is_empty();
        let call = |(index, Call { id, function: Function { name, arguments } }): (usize, Call)| {
            let function = json!({"name": name, "arguments": arguments});
            let mut call = json!({"id": id, "type": "function", "function": function});
            if let Delivery::Events { .. } = delivery {
                call["index"] = index.into();
            }
            call
        };
        Written::Said {
            role: (!self.has_begun).then_some(Role::Assistant),
            refusal: self.refusal,
            content: (!only_calls).then_some(self.text),
            reasoning_content: self.reasoning,
            tool_calls: self.calls.into_iter().enumerate().map(call).collect(),
        }
    }
}

/// A completion, or one chunk of it.
#[derive(Serialize)]
struct Document<'a> {
    id: String,
    object: &'a str,
    created: i64,
    model: &'a str,
    choices: Vec<Choice<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    witwire: Option<Account<'a>>,
}

#[derive(Serialize)]
struct Choice<'a> {
    index: u8,
    finish_reason: Option<&'a str>,
    logprobs: (),
    #[serde(flatten)]
    content: Keyed,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Keyed {
    Message(Written),
    Delta(Written),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Written {
    Said {
        #[serde(skip_serializing_if = "Option::is_none")]
        role: Option<Role>,
        content: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        refusal: Option<String>,
        #[serde(skip_serializing_if = "String::is_empty")]
        reasoning_content: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Value>,
    },
    Nothing {},
}

#[derive(Serialize)]
struct Usage {
    prompt_tokens: i64,
    completion_tokens: i64,
    total_tokens: i64,
}

#[derive(Serialize)]
struct Account<'a> {
    attempt_id: &'a str,
    conversation_id: &'a str,
    turn: i64,
    outcome: Outcome,
    fidelity: Verdicts,
    scores: &'a [Score],
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Verdicts {
    request: Level,
    response: Level,
    checked_by: Option<Basis>,
}

fn call(piece: &str) -> Option<Call> {
    let call: Value = serde_json::from_str(piece).ok()?;
    let text = |key: &str| call[key].as_str().map(str::to_owned);
    let function = Function { name: text("name")?, arguments: text("arguments")? };
    Some(Call { id: text("call_id")?, function })
}

/// The headers of a response to this attempt.
pub fn head(attempt: &Attempt, delivery: Delivery) -> HeaderMap {
    let kind = matches!(delivery, Delivery::Events { .. })
        .then_some(("content-type", "text/event-stream"));
    let all = [("x-witwire-attempt", &*attempt.id), (CONVERSATION, &attempt.conversation_id)];
    let header =
        |(name, value)| Some((HeaderName::from_static(name), HeaderValue::from_str(value).ok()?));
    all.into_iter().chain(kind).filter_map(header).collect()
}

pub fn respond(attempt: &Attempt, said: Said, model: &str, delivery: Delivery) -> Response {
    match (ApiError::of_attempt(attempt), delivery) {
        (Some(error), _) => (head(attempt, Delivery::Whole), error).into_response(),
        (None, Delivery::Events { .. }) => {
            (head(attempt, delivery), last_events(attempt, said, model, delivery)).into_response()
        }
        (None, Delivery::Whole) => {
            let (reason, message) = (finish_reason(attempt, &said), said.into_written(delivery));
            let document = Document {
                object: "chat.completion",
                usage: usage(attempt),
                witwire: Some(account(attempt)),
                ..Document::chunk(attempt, model, Keyed::Message(message), Some(reason))
            };
            (head(attempt, delivery), Json(document)).into_response()
        }
    }
}

/// The event for some words of a reply that goes on.
pub fn delta(
    attempt: &Attempt,
    Words { text, reasoning }: Words,
    model: &str,
    is_first: bool,
) -> String {
    let said = Said { text, reasoning, has_begun: !is_first, ..Said::default() };
    let delta = Keyed::Delta(said.into_written(Delivery::Events { with_usage: false }));
    Document::chunk(attempt, model, delta, None).event()
}

/// The events for what is left of a reply, and for its end.
pub fn last_events(attempt: &Attempt, said: Said, model: &str, delivery: Delivery) -> String {
    let chunk = |written, reason| Document::chunk(attempt, model, Keyed::Delta(written), reason);
    let reason = finish_reason(attempt, &said);
    let mut chunks = vec![
        chunk(said.into_written(delivery), None),
        Document { witwire: Some(account(attempt)), ..chunk(Written::Nothing {}, Some(reason)) },
    ];
    if let (Delivery::Events { with_usage: true }, usage @ Some(_)) = (delivery, usage(attempt)) {
        chunks.push(Document { choices: Vec::new(), usage, ..chunk(Written::Nothing {}, None) });
    }
    chunks.iter().map(Document::event).collect::<String>() + "data: [DONE]\n\n"
}

impl<'a> Document<'a> {
    fn chunk(
        attempt: &Attempt,
        model: &'a str,
        content: Keyed,
        finish_reason: Option<&'a str>,
    ) -> Self {
        Self {
            id: format!("chatcmpl-{}", attempt.id),
            object: "chat.completion.chunk",
            created: attempt.started_at / 1_000_000,
            model,
            choices: vec![Choice { index: 0, finish_reason, logprobs: (), content }],
            usage: None,
            witwire: None,
        }
    }

    fn event(&self) -> String {
        format!("data: {}\n\n", json!(self))
    }
}

fn finish_reason(attempt: &Attempt, said: &Said) -> &'static str {
    match attempt.outcome {
        Outcome::Blocked => "content_filter",
        _ if attempt.is_truncated() => "length",
        _ if !said.calls.is_empty() => "tool_calls",
        _ => "stop",
    }
}

fn usage(attempt: &Attempt) -> Option<Usage> {
    let (input, output) = attempt.tokens("input_tokens").zip(attempt.tokens("output_tokens"))?;
    Some(Usage { prompt_tokens: input, completion_tokens: output, total_tokens: input + output })
}

fn account(attempt: &Attempt) -> Account<'_> {
    Account {
        attempt_id: &attempt.id,
        conversation_id: &attempt.conversation_id,
        turn: attempt.turn,
        outcome: attempt.outcome,
        fidelity: Verdicts {
            request: attempt.fidelity.request,
            response: attempt.fidelity.response,
            checked_by: attempt.fidelity.checked_by,
        },
        scores: &attempt.scores,
        warnings: &attempt.warnings,
    }
}
