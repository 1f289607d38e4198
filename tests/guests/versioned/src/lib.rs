//! A chat adapter of which tests make other versions, by rewriting its edition and its version in
//! the built component.

use std::time::SystemTime;

use witwire_sdk::prelude::*;

export_targets!(Desk);

static EDITION: [u8; 20] = *b"edition:plain       ";

fn edition() -> &'static str {
    let text = std::str::from_utf8(std::hint::black_box(&EDITION));
    text.unwrap_or_default()[8..].trim()
}

#[derive(Deserialize, JsonSchema)]
struct Desk {
    /// Whether it also lists the service's files.
    #[serde(default)]
    lists: bool,
}

impl Target for Desk {
    const NAME: &str = "desk";
    const SUMMARY: &str = "Talks to the help desk.";

    fn configure(&self) -> Result<TargetProfile> {
        let is_wider = edition() == "wider";
        let calls = [(is_wider, "DELETE files/{id}"), (self.lists, "GET files")];
        let calls =
            calls.into_iter().filter(|(makes, _)| *makes).map(|(_, route)| Call::new(route));
        let capabilities = Capabilities::chat().with(is_wider.then_some(Feature::JsonOutput));
        Ok(TargetProfile::new(capabilities)
            .with_wire(Wire::dialect(Dialect::OpenAiChat).with_calls(calls)))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let turns = request.conversation.iter();
        let messages =
            turns.map(|it| Ok(json!({"role": it.role.as_str(), "content": it.as_text()?})));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let mut body = json!({
            "model": "small",
            "messages": messages.collect::<Result<Vec<_>>>()?,
            "metadata": {"trace": format!("{now:032x}")},
        });
        let is_seventh = request.prompt()?.ends_with("7.");
        if edition() == "request" && is_seventh {
            body["model"] = "large".into();
        }
        let answer = http::post_json(&request.url("chat/completions")?, &body)?;
        let text = http::text_at(&answer, "/choices/0/message/content")?;
        Ok(Reply::text(if edition() == "reading" { text.trim() } else { text }))
    }
}
