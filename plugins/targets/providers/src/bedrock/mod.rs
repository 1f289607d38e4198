//! Amazon Bedrock's Converse API. The host signs each request.

mod frames;
mod reply;

use std::num::NonZeroU32;

use chat_api::files::extension;
use chat_api::url::Endpoint;
use chat_api::{Body, Common, Part, check_range, no_audio, with_reasoning};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use witwire_sdk::prelude::*;

use crate::blocks::Conversation;

/// All but the unreserved characters of RFC 3986. A model's ARN has slashes and colons.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"model": "amazon.nova-lite-v1:0"}]))]
pub struct Bedrock {
    #[serde(flatten)]
    common: Common,
    /// Has the reply streamed.
    #[serde(default)]
    stream: bool,
    /// The most tokens in the reply.
    max_tokens: Option<NonZeroU32>,
    /// Texts at which the reply ends.
    stop: Option<Vec<String>>,
    /// The id or the ARN of a guardrail to apply.
    guardrail: Option<String>,
    /// The guardrail's version: a number in quotes, or "DRAFT".
    guardrail_version: Option<String>,
}

impl Target for Bedrock {
    const NAME: &str = "bedrock";
    const SUMMARY: &str = "Amazon Bedrock's Converse API.";

    fn configure(&self) -> Result<TargetProfile> {
        check_range("temperature", &self.common.temperature, 0.0, 1.0)?;
        self.common.check(&["/messages", "/system"])?;
        if self.guardrail.is_some() != self.guardrail_version.is_some() {
            return Err(Failure::config(
                "`guardrail` and `guardrail_version` go together; add the other",
            ));
        }
        let usual = Capabilities::chat()
            .with([Feature::MultiMessagePieces, Feature::JsonSchema])
            .with_images()
            .with_tool_history();
        Ok(TargetProfile::new(usual.clone())
            .with_model(Some(self.common.required_model()?), with_reasoning(usual))
            .with_wire(Wire::dialect(Dialect::Bedrock)))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut body = Body::new(&self.common, request);
        set_conversation(request, &mut body)?;
        body.set("inferenceConfig.maxTokens", self.max_tokens.map(u32::from))
            .set("inferenceConfig.temperature", self.common.temperature.clone())
            .set("inferenceConfig.topP", self.common.top_p.clone())
            .set("inferenceConfig.stopSequences", self.stop.clone())
            .set("guardrailConfig.guardrailIdentifier", self.guardrail.as_deref())
            .set("guardrailConfig.guardrailVersion", self.guardrail_version.as_deref())
            // Only the trace tells a block from a mask.
            .set("guardrailConfig.trace", self.guardrail.as_ref().map(|_| "enabled"))
            .set("outputConfig.textFormat", text_format(request)?);
        let endpoint = Endpoint::of(request)?;
        let model = utf8_percent_encode(self.common.required_model()?, RESERVED);
        let method = if self.stream { "converse-stream" } else { "converse" };
        let url = endpoint.url(&format!("{}/model/{model}/{method}", endpoint.path), None);
        reply::read(body.post(&url).send()?)
    }
}

fn set_conversation(request: &Request, body: &mut Body) -> Result<()> {
    let Conversation { system, messages: turns } = Conversation::of(request, block)?;
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, blocks) in turns {
        // The roles must take turns.
        match messages.last_mut().filter(|(last, _)| *last == role) {
            Some((_, content)) => content.extend(blocks),
            None => messages.push((role, blocks)),
        }
    }
    let messages = messages.into_iter().map(|(role, it)| json!({"role": role, "content": it}));
    body.set("system", (!system.is_empty()).then_some(system))
        .set("messages", messages.collect::<Value>());
    Ok(())
}

fn block(part: &Part) -> Result<Value> {
    Ok(match part {
        Part::Text(text) => json!({"text": text}),
        Part::Image(image) => {
            json!({"image": {"format": extension(image), "source": {"bytes": image.base64()}}})
        }
        Part::Audio(_) => return Err(no_audio()),
        Part::Reasoning { redacted: Some(data), .. } => {
            json!({"reasoningContent": {"redactedContent": data}})
        }
        Part::Reasoning { text, signature, .. } => {
            let mut thought = json!({"text": text});
            signature.iter().for_each(|signature| thought["signature"] = json!(signature));
            json!({"reasoningContent": {"reasoningText": thought}})
        }
        Part::Call(call) => {
            json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.object()?}})
        }
        Part::Result(result) => {
            json!({"toolResult": {"toolUseId": result.id, "content": [{"text": result.text()}]}})
        }
    })
}

fn text_format(request: &Request) -> Result<Option<Value>> {
    let Some(format) = request.json_format() else { return Ok(None) };
    let schema = format.schema.ok_or_else(|| {
        let message = "Converse has no JSON mode without a schema; give one with --json-schema";
        Failure::new(FailureKind::Unsupported, message)
    })?;
    let structure = json!({"jsonSchema": {"schema": schema.to_string(), "name": format.name}});
    Ok(Some(json!({"type": "json_schema", "structure": structure})))
}
