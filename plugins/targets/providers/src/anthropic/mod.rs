//! Anthropic's Messages API.

mod reply;

use std::num::NonZeroU32;

use chat_api::url::{Endpoint, check_name};
use chat_api::{Body, Common, Part, check_range, exchange, no_audio, with_reasoning};
use witwire_sdk::prelude::*;

use crate::blocks::Conversation;
use crate::vertex::Vertex;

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
    #[serde(flatten)]
    vertex: Vertex,
    /// The version of the API. The default is "2023-06-01", or on Vertex AI "vertex-2023-10-16".
    anthropic_version: Option<String>,
}

impl Target for Anthropic {
    const NAME: &str = "anthropic";
    const SUMMARY: &str = "Anthropic's Messages API, also on Vertex AI.";

    fn configure(&self) -> Result<TargetProfile> {
        check_range("temperature", &self.common.temperature, 0.0, 1.0)?;
        self.common.check(&["/messages", "/system"])?;
        let usual = Capabilities::chat()
            .with([Feature::MultiMessagePieces, Feature::JsonSchema])
            .with_images()
            .with_tool_history();
        let model = self.common.required_model()?;
        let profile = TargetProfile::new(usual.clone());
        if !self.vertex.is_used()? {
            let profile = profile.with_model(Some(model), with_reasoning(usual));
            return Ok(profile
                .with_wire(Wire::dialect(Dialect::Anthropic))
                .with_key_header("x-api-key"));
        }
        check_name("model", model)?;
        // A snapshot's date follows an @ there.
        let profile = profile.with_model(model.split('@').next(), with_reasoning(usual));
        Ok(profile.with_wire(Wire::dialect(Dialect::VertexAnthropic)))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut body = Body::new(&self.common, request);
        let endpoint = Endpoint::of(request)?;
        let on_vertex = self.vertex.base(&endpoint, "anthropic");
        body.set("model", self.common.model().filter(|_| on_vertex.is_none()));
        set_conversation(request, &mut body)?;
        body.set("max_tokens", self.max_tokens.map(u32::from))
            .suggest("max_tokens", 4096)
            .set("temperature", self.common.temperature.clone())
            .set("top_p", self.common.top_p.clone())
            .set("top_k", self.top_k)
            .set("stop_sequences", self.stop.clone())
            .set("output_config.format", output_format(request)?)
            .set("stream", self.stream.then_some(true));
        // The next version, 2026-10-21, rejects `temperature`, `top_p` and `top_k`.
        let version = self.anthropic_version.as_deref();
        let post = match on_vertex {
            None => body
                .post(&endpoint.url(&endpoint.completed("/v1/messages"), None))
                .header("anthropic-version", version.unwrap_or("2023-06-01")),
            Some(base) => {
                let method = if self.stream { "streamRawPredict" } else { "rawPredict" };
                let path = format!("{base}/models/{}:{method}", self.common.required_model()?);
                body.set("anthropic_version", version.unwrap_or("vertex-2023-10-16"))
                    .post(&endpoint.url(&path, None))
            }
        };
        exchange(reply::Messages, post, self.stream)
    }
}

/// The API merges the turns around one that is left out.
fn set_conversation(request: &Request, body: &mut Body) -> Result<()> {
    let Conversation { system, messages } = Conversation::of(request, block)?;
    let messages = Value::from_iter(
        messages.into_iter().map(|(role, it)| json!({"role": role, "content": content(it)})),
    );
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
        Part::Audio(_) => return Err(no_audio()),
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
