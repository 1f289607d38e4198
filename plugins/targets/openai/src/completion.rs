//! Completions: the model continues one text.

use std::num::NonZeroU32;

use chat_api::exchange;
use witwire_sdk::prelude::*;

use crate::choices::{Api, Choices};
use crate::service::{Sampling, Service};

#[derive(Deserialize, JsonSchema)]
pub struct Completion {
    #[serde(flatten)]
    service: Service,
    /// The most tokens in the reply. Without it, OpenAI stops after 16.
    max_tokens: Option<NonZeroU32>,
    #[serde(flatten)]
    sampling: Sampling,
}

impl Target for Completion {
    const NAME: &str = "openai-completion";
    const SUMMARY: &str = "OpenAI's Completions API: continues raw text, as from chat-template.";

    fn configure(&self) -> Result<TargetProfile> {
        self.sampling.check()?;
        self.service.profile(
            Dialect::OpenAiCompletion,
            "/prompt",
            Capabilities::text(),
            Capabilities::text(),
        )
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        if request.conversation.len() > 1 || request.json_format().is_some() {
            return Err(Failure::new(
                FailureKind::Unsupported,
                "the Completions API takes one text and has no JSON mode; to send a conversation, \
                 add `chat-template` to the target's `normalizers`",
            ));
        }
        let mut body = self.service.body(request);
        body.set("prompt", request.prompt()?).set("max_tokens", self.max_tokens.map(u32::from));
        self.sampling.fill(&mut body, self.service.streams());
        let url = self.service.url(request, "/completions")?;
        exchange(
            Choices::new(Api::Completion, self.service.azure),
            body.post(&url),
            self.service.streams(),
        )
    }
}
