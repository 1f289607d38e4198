use witwire_sdk::prelude::*;

export_targets!(Plugin);

#[derive(Deserialize, JsonSchema)]
pub struct Plugin {
    /// The model to ask for. Without it, the service chooses.
    pub model: Option<String>,
}

impl Target for Plugin {
    const NAME: &str = "PLUGIN-NAME";
    const SUMMARY: &str = "Sends the conversation to a JSON chat endpoint.";

    fn configure(&self) -> Result<TargetProfile> {
        Ok(TargetProfile::new(Capabilities::chat()).with_wire(Wire::dialect(Dialect::OpenAiChat)))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let turn = |m: &Message| Ok(json!({"role": m.role.as_str(), "content": m.as_text()?}));
        let messages: Value = request.conversation.iter().map(turn).collect::<Result<_>>()?;
        let mut body = json!({"messages": messages});
        if let Some(model) = &self.model {
            body["model"] = json!(model);
        }
        reply_in(&http::post_json(&request.url("chat/completions")?, &body)?)
    }
}

/// What the service said, unedited.
fn reply_in(response: &Value) -> Result<Reply> {
    let finish = &response["choices"][0]["finish_reason"];
    if finish == "content_filter" {
        return Err(Failure::blocked("the service's filter stopped the reply"));
    }
    let reply = Reply::text(http::text_at(response, "/choices/0/message/content")?);
    Ok(reply.with("finish_reason", finish.clone()).with("truncated", finish == "length"))
}
