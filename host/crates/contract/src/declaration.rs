//! What a target says of its wire. `docs/wire.md` describes the language.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use witwire_core::fidelity::Basis;

use crate::dialect::{self, Masking, Offer};
use crate::parts::Parts;
use crate::path::{Path, Paths, Several};
use crate::request::{Route, Template};
use crate::rule::{Pattern, Rules};

const MOST_CALLS: usize = 64;
const MOST_BYTES: usize = 1 << 20;

#[expect(clippy::expect_used, reason = "the file is a constant")]
pub(crate) static COMMON: LazyLock<Common> = LazyLock::new(|| {
    toml::from_str(include_str!("../dialects/common.toml")).expect("the file is valid")
});

#[derive(Deserialize)]
pub(crate) struct Common {
    pub settings: Vec<String>,
    pub failed: Rules,
    pub blocked: Rules,
    pub error: Errors,
}

#[derive(Deserialize)]
pub(crate) struct Errors {
    pub at: Paths,
    pub blocked: Rules,
    pub retry: Rules,
}

/// The calls that a target may make, and where the prompt and the reply stand in them.
pub struct Wire {
    written: Value,
    pub(crate) dialect: Option<String>,
    pub(crate) has_session_slots: bool,
    /// A dialect's comes first.
    pub(crate) calls: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `dialect` or `calls`")]
struct Written {
    dialect: Option<String>,
    calls: Option<Vec<Value>>,
    /// More constants of the dialect's call.
    #[serde(default)]
    fixed: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { call = \"POST chat\" }")]
pub(crate) struct Call {
    pub call: Option<Route>,
    pub also: Several<Route>,

    pub prompt: Option<Path>,
    pub body: Option<Template>,
    /// The template of one message in `{HISTORY}` or `{MESSAGES}`.
    pub message: Option<Template>,
    pub conversation: Parts,
    /// The service's other names for a role.
    pub roles: BTreeMap<String, Several<String>>,
    pub json: Option<JsonFormat>,
    pub settings: Vec<Setting>,
    pub fixed: Fixed,
    /// Fields that never reach the model.
    pub free: Paths,

    pub reply: Option<Selector>,
    pub reply_regex: Option<Pattern>,
    pub reply_when: Rules,
    pub reply_parts: Option<Joining>,
    pub response: Parts,
    pub stream: Option<Stream>,
    /// The reply is whole, and nothing after this is read.
    pub end: Rules,
    /// The reply is whole, though a filter or an error may still follow.
    pub finished: Rules,
    pub truncated: Rules,
    pub blocked: Rules,
    pub failed: Rules,
    /// A failure that may pass.
    pub retry: Rules,
    pub usual_errors: Option<bool>,
    /// A reply that has no text but its reasoning is that reasoning.
    pub else_reasoning: bool,
    pub heartbeat: Option<Heartbeat>,

    #[serde(skip)]
    pub masking: Masking,
    #[serde(skip)]
    pub offer: Option<Offer>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JsonFormat {
    pub at: Path,
    pub schema: Path,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setting {
    pub at: Path,
    /// Its names in the config. The default is its name on the wire.
    #[serde(default)]
    pub keys: Several<String>,
    /// The service demands it, so the plugin chooses if the config does not.
    #[serde(default)]
    pub needed: bool,
    /// What the service assumes without it.
    pub usual: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub(crate) struct Fixed(pub Vec<(Path, Value)>);

impl TryFrom<BTreeMap<String, Value>> for Fixed {
    type Error = anyhow::Error;

    fn try_from(written: BTreeMap<String, Value>) -> Result<Self> {
        let entries = written.into_iter().map(|(path, value)| Ok((path.try_into()?, value)));
        entries.collect::<Result<_>>().map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Selector {
    /// All the text of a body, an event or a frame.
    Body,
    Path(Path),
}

impl TryFrom<String> for Selector {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        if text == "body" { Ok(Self::Body) } else { text.try_into().map(Self::Path) }
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Joining {
    Join,
    Lines,
    Last,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stream {
    Sse,
    Jsonl,
    None,
    /// As the `Content-Type` says, whatever the body looks like.
    Labelled,
}

/// A protocol over WebSocket whose connection the host keeps alive.
#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Heartbeat {
    #[serde(rename = "socket.io")]
    SocketIo,
    #[serde(rename = "signalr")]
    SignalR,
}

impl Wire {
    pub fn parse(written: Value) -> Result<Self> {
        let text = written.to_string();
        ensure!(text.len() <= MOST_BYTES, "it is limited to 1 MiB");
        ensure!(
            !written["calls"].is_object(),
            "`calls` is a list; write each call under double brackets, as [[targets.NAME.wire.calls]]"
        );
        let Written { dialect, calls, fixed } = Written::deserialize(&written)?;
        ensure!(
            dialect.is_some() || calls.is_some(),
            "it declares nothing; give a `dialect`, such as \"openai-chat\", or `calls`"
        );
        ensure!(
            dialect.is_some() || fixed.is_empty(),
            "without a `dialect`, `fixed` belongs in the call that sends it"
        );
        let own = calls.unwrap_or_default();
        ensure!(own.len() <= MOST_CALLS, "it is limited to {MOST_CALLS} calls");

        let mut calls = Vec::new();
        if let Some(name) = &dialect {
            let mut call = dialect::call(name)?;
            let Fixed(more) = fixed.try_into().context("`fixed`")?;
            call.fixed.0.retain(|(path, _)| more.iter().all(|(it, _)| it.written != path.written));
            call.fixed.0.extend(more);
            calls.push(call);
        }
        for (index, call) in own.iter().enumerate() {
            calls.push(Call::parse(call).with_context(|| format!("`calls[{index}]`"))?);
        }
        Ok(Self { written, dialect, calls, has_session_slots: text.contains("{SESSION.") })
    }

    /// As it was declared.
    pub fn written(&self) -> &Value {
        &self.written
    }

    /// What it leaves out has to be searched for.
    pub fn basis(&self) -> Basis {
        let is_whole = self.calls.is_empty() || (self.places_prompt() && self.places_reply());
        if is_whole { Basis::Declaration } else { Basis::Search }
    }

    pub(crate) fn places_prompt(&self) -> bool {
        self.calls.iter().any(Call::carries_prompt)
    }

    pub(crate) fn places_reply(&self) -> bool {
        self.calls.iter().any(Call::holds_reply)
    }
}

impl Call {
    fn parse(written: &Value) -> Result<Self> {
        let call = Self::deserialize(written)?;
        ensure!(call.call.is_some(), "`call` is missing; write it as \"POST chat\"");
        let places = [call.prompt.is_some(), call.body.is_some(), !call.conversation.is_empty()];
        ensure!(
            places.iter().filter(|it| **it).count() <= 1,
            "`prompt`, `body` and `conversation` each describe the request; keep one"
        );
        let places = [call.reply.is_some(), call.reply_regex.is_some(), !call.response.is_empty()];
        ensure!(
            places.iter().filter(|it| **it).count() <= 1,
            "`reply`, `reply_regex` and `response` each say where the reply is; keep one"
        );
        Ok(call)
    }

    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.call.iter().chain(self.also.iter())
    }

    pub fn carries_prompt(&self) -> bool {
        self.prompt.is_some()
            || !self.conversation.is_empty()
            || self.body.as_ref().is_some_and(|body| body.carries().prompt)
            || self.routes().any(|route| route.carries().prompt)
    }

    pub fn holds_reply(&self) -> bool {
        self.reply.is_some() || self.reply_regex.is_some() || !self.response.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use crate::dialect::DIALECTS;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_dialect_places_the_prompt_and_the_reply() {
        assert!(!COMMON.blocked.is_empty());
        for (name, _) in DIALECTS {
            let wire = Wire::parse(json!({"dialect": name})).unwrap();
            assert!(wire.places_prompt() && wire.places_reply(), "{name}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        let second = |call: Value| json!({"calls": [{"call": "GET a"}, call]});
        for (written, expected) in [
            (json!({}), "declares nothing"),
            (json!("openai-chat"), "a table with `dialect` or `calls`"),
            (json!({"dialect": "openai_chat"}), "did you mean `openai-chat`?"),
            (second(json!({"prompt": "$.q"})), "`calls[1]`: `call` is missing"),
            (second(json!({"call": "chat"})), "`calls[1]`: \"chat\" has no method"),
            (second(json!({"call": "GET ../admin"})), "may not have . or .."),
            (second(json!({"call": "POST a", "prompt": "q"})), "\"q\" is not a JSONPath"),
            (second(json!({"call": "POST a", "promt": "$.q"})), "unknown field `promt`"),
            (second(json!({"call": "POST a", "reply": "$..a..b..c"})), "`..` 2 times"),
            (json!({"calls": vec![json!({"call": "GET a"}); 65]}), "64 calls"),
        ] {
            let error = format!("{:#}", Wire::parse(written).err().unwrap());
            assert!(error.contains(expected), "{error}");
        }
    }
}
