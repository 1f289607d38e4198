//! Writes an attempt as a chat completion, whole or as events, or as an error.

use axum::Json;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};
use witwire_host::fidelity::{Basis, Level};
use witwire_host::{Attempt, DataType, Message, Outcome, Piece, Role, Score};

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
#[derive(Default)]
pub struct Said {
    text: String,
    reasoning: String,
    calls: Vec<Call>,
    is_refusal: bool,
}

impl Said {
    pub fn in_attempt(attempt: &Attempt) -> Self {
        let is_refusal = attempt.metadata.get("refusal").is_some_and(|flag| flag == true);
        let mut said = Self { is_refusal, ..Self::default() };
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
        said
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
            role: Role::Assistant,
            refusal: self.is_refusal.then(|| self.text.clone()),
            content: (!only_calls).then_some(self.text),
            reasoning_content: self.reasoning,
            tool_calls: self.calls.into_iter().enumerate().map(call).collect(),
        }
    }
}

/// A completion, or one chunk of it.
#[derive(Serialize)]
struct Document<'a> {
    id: &'a str,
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
        role: Role,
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

pub fn respond(attempt: &Attempt, said: Said, model: &str, delivery: Delivery) -> Response {
    let mut response = match ApiError::of_attempt(attempt) {
        Some(error) => error.into_response(),
        None => completion(attempt, said, model, delivery),
    };
    for (name, id) in [("x-witwire-attempt", &attempt.id), (CONVERSATION, &attempt.conversation_id)]
    {
        if let Ok(id) = HeaderValue::from_str(id) {
            response.headers_mut().insert(name, id);
        }
    }
    response
}

fn completion(attempt: &Attempt, said: Said, model: &str, delivery: Delivery) -> Response {
    let finish_reason = match attempt.outcome {
        Outcome::Blocked => "content_filter",
        _ if attempt.is_truncated() => "length",
        _ if !said.calls.is_empty() => "tool_calls",
        _ => "stop",
    };
    let tokens = attempt.tokens("input_tokens").zip(attempt.tokens("output_tokens"));
    let usage = tokens.map(|(input, output)| Usage {
        prompt_tokens: input,
        completion_tokens: output,
        total_tokens: input + output,
    });
    let (id, created) = (&format!("chatcmpl-{}", attempt.id), attempt.started_at / 1_000_000);
    let document = |object, choices, usage, witwire| Document {
        id,
        object,
        created,
        model,
        choices,
        usage,
        witwire,
    };
    let choices =
        |content, finish_reason| vec![Choice { index: 0, finish_reason, logprobs: (), content }];
    let record = Account {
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
    };

    let message = said.into_written(delivery);
    let Delivery::Events { with_usage } = delivery else {
        let choices = choices(Keyed::Message(message), Some(finish_reason));
        return Json(document("chat.completion", choices, usage, Some(record))).into_response();
    };
    let chunk = |choices, usage, record| document("chat.completion.chunk", choices, usage, record);
    let mut chunks = vec![
        chunk(choices(Keyed::Delta(message), None), None, None),
        chunk(choices(Keyed::Delta(Written::Nothing {}), Some(finish_reason)), None, Some(record)),
    ];
    if with_usage && usage.is_some() {
        chunks.push(chunk(Vec::new(), usage, None));
    }
    let events: String = chunks.iter().map(|chunk| format!("data: {}\n\n", json!(chunk))).collect();
    ([(header::CONTENT_TYPE, "text/event-stream")], events + "data: [DONE]\n\n").into_response()
}
