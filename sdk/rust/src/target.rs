use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Capabilities, Failure, Message, Metadata, Reply, Result, Wire};

/// An adapter for one kind of endpoint. The struct's fields are its config.
pub trait Target: DeserializeOwned + JsonSchema {
    /// What users type: lower-case letters, digits and hyphens.
    const NAME: &'static str;
    /// One line for `witwire plugin list`.
    const SUMMARY: &'static str;

    /// Checks the config and declares what the endpoint supports under it. The default is one
    /// turn of text.
    fn configure(&self) -> Result<TargetProfile> {
        Ok(TargetProfile::new(Capabilities::text()))
    }

    /// Delivers the turn once and returns what the service said, unedited. Never retry here.
    fn send(&self, request: &Request) -> Result<Reply>;

    /// Tears down the conversation's remote session, if it left session values or cookies.
    fn close(&self, _request: &Request) -> Result<()> {
        Ok(())
    }
}

/// What a target is like under one config.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TargetProfile {
    /// What it supports when the host does not know the model.
    pub capabilities: Capabilities,
    /// All that the adapter can translate, if the profiles of known models should apply.
    pub ceiling: Option<Capabilities>,
    /// The model that the config names.
    pub model: Option<String>,
    /// Whether the user must give an `endpoint`.
    pub needs_endpoint: bool,
    /// Further declarations.
    pub metadata: Metadata,
}

impl TargetProfile {
    /// A target with an endpoint, whose key goes in `Authorization: Bearer`.
    pub fn new(capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            ceiling: None,
            model: None,
            needs_endpoint: true,
            metadata: Metadata::new(),
        }
    }

    /// Declares that the target needs no endpoint.
    pub fn offline(mut self) -> Self {
        self.needs_endpoint = false;
        self
    }

    /// Lets the host use the profile of a known model, cut down to what the adapter can translate.
    pub fn with_model(mut self, model: Option<&str>, ceiling: Capabilities) -> Self {
        self.model = model.map(str::to_owned);
        self.ceiling = Some(ceiling);
        self
    }

    /// Declares what it sends and where the reply is. Without that, the host can check less, and
    /// allows no call with the user's key but the prompt's.
    pub fn with_wire(mut self, wire: Wire) -> Self {
        self.metadata.insert("wire".into(), wire.into());
        self
    }

    /// Has the host put the bare key in this header.
    pub fn with_key_header(mut self, header: &str) -> Self {
        self.metadata.insert("auth".into(), json!({"header": header, "prefix": ""}));
        self
    }
}

/// One turn to deliver.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The same for every turn of a conversation.
    pub conversation_id: String,
    /// The granted base URL, if the user gave one.
    pub endpoint: Option<String>,
    /// The normalized view. The last message is the one being sent. Empty in `close`.
    pub conversation: Vec<Message>,
    /// How many leading messages the service already holds.
    pub delivered: usize,
    /// `capability_probe` is true during discovery, when configured tools should be left out.
    pub options: Metadata,
}

impl Request {
    /// A request as the host would make it, for a unit test.
    pub fn new(endpoint: &str, conversation: Vec<Message>) -> Self {
        let (endpoint, options) = (Some(endpoint.into()), Metadata::new());
        Self { conversation_id: String::new(), endpoint, conversation, delivered: 0, options }
    }

    /// The endpoint as the user wrote it.
    pub fn endpoint(&self) -> Result<&str> {
        let missing = || Failure::config("the target has no `endpoint`; add one to its table");
        self.endpoint.as_deref().ok_or_else(missing)
    }

    /// The endpoint with `path` added before any query, unless it already ends in `path`.
    pub fn url(&self, path: &str) -> Result<String> {
        let endpoint = self.endpoint()?;
        let (base, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
        let base = base.trim_end_matches('/');
        let path = format!("/{}", path.trim_start_matches('/'));
        Ok(format!("{}{path}{query}", base.strip_suffix(&path).unwrap_or(base)))
    }

    /// The message being sent.
    pub fn last(&self) -> Result<&Message> {
        self.conversation.last().ok_or_else(|| Failure::bad_request("the conversation is empty"))
    }

    /// The text being sent, for a target that takes one piece of text.
    pub fn prompt(&self) -> Result<&str> {
        self.last()?.as_text()
    }

    /// The JSON reply that the message being sent asks for, if any.
    pub fn json_format(&self) -> Option<JsonFormat> {
        let mut pieces = self.conversation.last()?.pieces.iter();
        let asked = &pieces
            .find(|piece| piece.metadata.get("response_format") == Some(&json!("json")))?
            .metadata;
        let name = asked.get("json_schema_name").and_then(Value::as_str);
        Some(JsonFormat {
            schema: asked.get("json_schema").cloned(),
            name: name.unwrap_or("CustomSchema").to_owned(),
            strict: asked.get("json_schema_strict").and_then(Value::as_bool).unwrap_or(true),
        })
    }
}

/// A request for a JSON reply.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JsonFormat {
    /// The schema to enforce. None asks for any JSON.
    pub schema: Option<Value>,
    /// The schema's name, for services that want one.
    pub name: String,
    /// Whether the service must hold the reply to the schema.
    pub strict: bool,
}
