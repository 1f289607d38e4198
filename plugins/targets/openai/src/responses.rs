//! Requests to the Responses API.

use std::num::NonZeroU32;

use chat_api::{Part, Turn, exchange, no_audio, one_of, turns};
use witwire_sdk::prelude::*;

use crate::output::Output;
use crate::schema::described;
use crate::service::Service;

#[derive(Deserialize, JsonSchema)]
pub struct Responses {
    #[serde(flatten)]
    service: Service,
    /// The most tokens in the reply, with its reasoning.
    max_output_tokens: Option<NonZeroU32>,
    /// Another name for `max_output_tokens`.
    max_tokens: Option<NonZeroU32>,
    /// How hard a reasoning model thinks, such as "low" or "high".
    reasoning_effort: Option<String>,
    /// Asks for a summary of the reasoning: "auto", "concise" or "detailed".
    reasoning_summary: Option<String>,
}

impl Responses {
    fn token_limit(&self) -> Result<Option<NonZeroU32>> {
        one_of(("max_output_tokens", self.max_output_tokens), ("max_tokens", self.max_tokens))
    }
}

impl Target for Responses {
    const NAME: &str = "openai-responses";
    const SUMMARY: &str = "The Responses API on OpenAI, Azure OpenAI or any compatible server.";

    fn configure(&self) -> Result<TargetProfile> {
        self.token_limit()?;
        let usual = Capabilities::chat()
            .with([Feature::MultiMessagePieces, Feature::JsonOutput])
            .with_images()
            .with_tool_history();
        self.service.profile(
            Dialect::OpenAiResponses,
            "/input",
            usual.clone(),
            usual.with([Feature::JsonSchema]),
        )
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut input = Vec::new();
        for turn in turns(request)? {
            add_items(&turn, &mut input)?;
        }
        let mut body = self.service.body(request);
        body.set("input", input)
            .set("max_output_tokens", self.token_limit()?.map(u32::from))
            .set("reasoning.effort", self.reasoning_effort.as_deref())
            .set("reasoning.summary", self.reasoning_summary.as_deref())
            .set("text.format", text_format(request));
        let output = Output { token_limit: body.get("max_output_tokens").as_u64() };
        let url = self.service.url(request, "/responses")?;
        exchange(output, body.post(&url), self.service.streams())
    }
}

/// Text and images make a message. A call or a result is an item of its own.
fn add_items(turn: &Turn, input: &mut Vec<Value>) -> Result<()> {
    if !(turn.is_system() || turn.is_results() || matches!(turn.role, Role::User | Role::Assistant))
    {
        return Err(turn.unsupported());
    }
    let is_content = |part: &Part| matches!(part, Part::Text(_) | Part::Image(_));
    let message = |content: Value| {
        let mut message = json!({"type": "message", "role": turn.role.as_str()});
        message["content"] = content;
        message
    };
    for parts in turn.parts.chunk_by(|a, b| is_content(a) && is_content(b)) {
        input.push(match parts {
            [Part::Call(call)] if call.is_custom => json!({
                "type": "custom_tool_call",
                "call_id": call.id,
                "name": call.name,
                "input": call.arguments,
            }),
            [Part::Call(call)] => json!({
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }),
            [Part::Result(result)] => {
                let kind = if result.is_custom {
                    "custom_tool_call_output"
                } else {
                    "function_call_output"
                };
                json!({"type": kind, "call_id": result.id, "output": result.text()})
            }
            [Part::Text(text)] => message((*text).into()),
            parts => {
                message(parts.iter().map(|part| content(turn.role, part)).collect::<Result<_>>()?)
            }
        });
    }
    Ok(())
}

fn content(role: &Role, part: &Part) -> Result<Value> {
    let text_type = if *role == Role::Assistant { "output_text" } else { "input_text" };
    match part {
        Part::Text(text) => Ok(json!({"type": text_type, "text": text})),
        Part::Audio(_) => Err(no_audio()),
        Part::Image(image) => {
            Ok(json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"}))
        }
        _ => Err(Failure::new(
            FailureKind::Unsupported,
            "the Responses API does not take reasoning back as text; remove that piece",
        )),
    }
}

fn text_format(request: &Request) -> Option<Value> {
    let format = request.json_format()?;
    Some(match format.schema {
        None => json!({"type": "json_object"}),
        Some(_) => {
            let mut fields = described(request, format);
            fields["type"] = "json_schema".into();
            fields
        }
    })
}
