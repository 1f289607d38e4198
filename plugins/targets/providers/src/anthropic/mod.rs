//! Anthropic's Messages API.

mod reply;

use std::num::NonZeroU32;

use chat_api::url::Endpoint;
use chat_api::{Body, Common, Part, check_range, exchange, turns, with_reasoning};
use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"model": "claude-sonnet-4-5"}]))]
pub struct Anthropic {
    #[serde(flatten)]
    common: Common,
    /// Has the reply streamed.
    #[serde(default)]
    stream: bool,
    /// The most tokens in the reply, with its reasoning. The API requires one; the default is 4096.
    max_tokens: Option<NonZeroU32>,
    /// Samples only from this many of the likeliest tokens.
    top_k: Option<u32>,
    /// Texts at which the reply ends.
    stop: Option<Vec<String>>,
}

impl Target for Anthropic {
    const NAME: &str = "anthropic";
    const SUMMARY: &str = "Anthropic's Messages API.";

    fn configure(&self) -> Result<TargetProfile> {
        check_range("temperature", &self.common.temperature, 0.0, 1.0)?;
        self.common.check(&["/messages", "/system"])?;
        let usual = Capabilities::chat()
            .with([Feature::MultiMessagePieces, Feature::JsonSchema])
            .with_images()
            .with_tool_history();
        Ok(TargetProfile::new(usual.clone())
            .with_model(Some(self.common.required_model()?), with_reasoning(usual))
            .with_wire(Wire::dialect(Dialect::Anthropic))
            .with_key_header("x-api-key"))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut body = Body::new(&self.common, request);
        body.set("model", self.common.model());
        set_conversation(request, &mut body)?;
        body.set("max_tokens", self.max_tokens.map(u32::from))
            .suggest("max_tokens", 4096)
            .set("temperature", self.common.temperature.clone())
            .set("top_p", self.common.top_p.clone())
            .set("top_k", self.top_k)
            .set("stop_sequences", self.stop.clone())
            .set("output_config.format", output_format(request)?)
            .set("stream", self.stream.then_some(true));
        let endpoint = Endpoint::of(request)?;
        let url = endpoint.url(&endpoint.completed("/v1/messages"), None);
        // The next version, 2026-10-21, rejects `temperature`, `top_p` and `top_k`.
        let post = body.post(&url).header("anthropic-version", "2023-06-01");
        exchange(reply::Messages, post, self.stream)
    }
}

/// Leading system messages go in `system`. A later one keeps its place.
fn set_conversation(request: &Request, body: &mut Body) -> Result<()> {
    let (mut system, mut messages) = (Vec::new(), Vec::new());
    for turn in turns(request)? {
        // The API rejects blank text, even its own. It merges the turns around one that is left out.
        let is_said = |part: &&Part| {
            *turn.role != Role::Assistant || !matches!(part, Part::Text(it) if it.trim().is_empty())
        };
        let blocks = turn.parts.iter().filter(is_said).map(block).collect::<Result<Vec<_>>>()?;
        let role = match turn.role {
            _ if blocks.is_empty() => continue,
            _ if turn.is_system() && messages.is_empty() => {
                system.extend(blocks);
                continue;
            }
            _ if turn.is_system() => "system",
            _ if turn.is_results() => "user",
            Role::User | Role::Assistant => turn.role.as_str(),
            _ => return Err(turn.unsupported()),
        };
        messages.push(json!({"role": role, "content": content(blocks)}));
    }
    body.set("system", (!system.is_empty()).then(|| content(system))).set("messages", messages);
    Ok(())
}

fn content(mut blocks: Vec<Value>) -> Value {
    match blocks.as_mut_slice() {
        [only] if only["type"] == "text" => only["text"].take(),
        _ => blocks.into(),
    }
}

fn block(part: &Part) -> Result<Value> {
    Ok(match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image(image) => json!({
            "type": "image",
            "source": {"type": "base64", "media_type": image.media_type, "data": image.base64()},
        }),
        Part::Reasoning { redacted: Some(data), .. } => {
            json!({"type": "redacted_thinking", "data": data})
        }
        Part::Reasoning { text, signature, .. } => {
            json!({"type": "thinking", "thinking": text, "signature": signature.unwrap_or_default()})
        }
        Part::Call(call) => {
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.object()?})
        }
        Part::Result(result) => {
            json!({"type": "tool_result", "tool_use_id": result.id, "content": result.text()})
        }
    })
}

fn output_format(request: &Request) -> Result<Option<Value>> {
    match request.json_format().map(|format| format.schema) {
        None => Ok(None),
        Some(Some(schema)) => Ok(Some(json!({"type": "json_schema", "schema": schema}))),
        Some(None) => Err(Failure::new(
            FailureKind::Unsupported,
            "the Messages API has no JSON mode without a schema; give one with --json-schema",
        )),
    }
}
