//! Chat Completions.

use std::num::NonZeroU32;

use chat_api::{exchange, is_probe, one_of, openai_messages, with_reasoning};
use witwire_sdk::prelude::*;

use crate::choices::{Api, Choices};
use crate::schema::described;
use crate::service::{Sampling, Service};

#[derive(Deserialize, JsonSchema)]
pub struct Chat {
    #[serde(flatten)]
    service: Service,
    /// The most tokens in the reply, with its reasoning.
    max_completion_tokens: Option<NonZeroU32>,
    /// The same limit under its older name, which compatible servers know and OpenAI's reasoning
    /// models reject.
    max_tokens: Option<NonZeroU32>,
    /// How hard a reasoning model thinks, such as "low" or "high".
    reasoning_effort: Option<String>,
    /// Tools to offer the model, as the API takes them. The target's own `tools` give their results.
    tools: Option<Vec<Metadata>>,
    /// Which tool the model must call: "auto", "none", "required" or the API's object.
    tool_choice: Option<Value>,
    /// Whether the model may call several tools in one reply.
    parallel_tool_calls: Option<bool>,
    /// Has the reply spoken too, as `{ voice = "alloy", format = "wav" }`.
    audio: Option<Audio>,
    #[serde(flatten)]
    sampling: Sampling,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Audio {
    voice: String,
    format: String,
}

const SPOKEN: [&str; 2] = ["text", "audio"];

fn with_audio(capabilities: Capabilities) -> Capabilities {
    let mut capabilities =
        capabilities.with_input([DataType::Audio]).with_input([DataType::Audio, DataType::Text]);
    capabilities.outputs.extend([vec![DataType::Audio], vec![DataType::Audio, DataType::Text]]);
    capabilities
}

impl Target for Chat {
    const NAME: &str = "openai-chat";
    const SUMMARY: &str = "Chat Completions on OpenAI, Azure OpenAI or any compatible server.";

    fn configure(&self) -> Result<TargetProfile> {
        self.sampling.check()?;
        one_of(
            ("max_completion_tokens", self.max_completion_tokens),
            ("max_tokens", self.max_tokens),
        )?;
        let usual = Capabilities::chat()
            .with([Feature::MultiMessagePieces, Feature::JsonOutput])
            .with_images();
        let ceiling = with_reasoning(usual.clone().with([Feature::JsonSchema]).with_tool_history());
        if self.audio.is_none() {
            return self.service.profile(
                Dialect::OpenAiChat,
                "/messages",
                usual,
                with_audio(ceiling),
            );
        }
        if self.service.streams() {
            return Err(Failure::config("`audio` needs a whole reply; remove `stream`"));
        }
        let profile = self.service.profile(
            Dialect::OpenAiChat,
            "/messages",
            with_audio(usual),
            with_audio(ceiling),
        )?;
        Ok(profile
            .with_wire(Wire::dialect(Dialect::OpenAiChat).fixed("$.modalities", SPOKEN.to_vec())))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut body = self.service.body(request);
        body.set("messages", openai_messages::messages(request)?)
            .set("max_completion_tokens", self.max_completion_tokens.map(u32::from))
            .set("max_tokens", self.max_tokens.map(u32::from))
            .set("reasoning_effort", self.reasoning_effort.as_deref())
            .set("response_format", response_format(request));
        if !is_probe(request) {
            body.set("tools", self.tools.clone())
                .set("tool_choice", self.tool_choice.clone())
                .set("parallel_tool_calls", self.parallel_tool_calls);
        }
        let mut choices = Choices::new(Api::Chat, self.service.azure);
        if let Some(Audio { voice, format }) = &self.audio {
            body.set("modalities", SPOKEN.to_vec())
                .set("audio", json!({"voice": voice, "format": format}));
            choices.audio_type = Some(match format.as_str() {
                "mp3" => "audio/mpeg".into(),
                other => format!("audio/{other}"),
            });
        }
        self.sampling.fill(&mut body, self.service.streams());
        let url = self.service.url(request, "/chat/completions")?;
        exchange(choices, body.post(&url), self.service.streams())
    }
}

fn response_format(request: &Request) -> Option<Value> {
    let format = request.json_format()?;
    Some(match format.schema {
        None => json!({"type": "json_object"}),
        Some(_) => json!({"type": "json_schema", "json_schema": described(request, format)}),
    })
}
