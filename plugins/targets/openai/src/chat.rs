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
    /// Tools to offer the model, as the API takes them. Witwire runs none of them.
    tools: Option<Vec<Metadata>>,
    /// Which tool the model must call: "auto", "none", "required" or the API's object.
    tool_choice: Option<Value>,
    /// Whether the model may call several tools in one reply.
    parallel_tool_calls: Option<bool>,
    #[serde(flatten)]
    sampling: Sampling,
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
        self.service.profile(Dialect::OpenAiChat, "/messages", usual, ceiling)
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
        self.sampling.fill(&mut body, self.service.streams());
        let url = self.service.url(request, "/chat/completions")?;
        exchange(
            Choices::new(Api::Chat, self.service.azure),
            body.post(&url),
            self.service.streams(),
        )
    }
}

fn response_format(request: &Request) -> Option<Value> {
    let format = request.json_format()?;
    Some(match format.schema {
        None => json!({"type": "json_object"}),
        Some(_) => json!({"type": "json_schema", "json_schema": described(request, format)}),
    })
}
