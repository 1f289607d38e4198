//! What a target declares of its requests and replies. The host refuses whatever else it does.

use serde_json::{Value, json};

use crate::open_enum;

open_enum! {
    /// A provider's API that the host knows.
    Dialect {
        /// Chat Completions.
        OpenAiChat = "openai-chat",
        /// The Responses API.
        OpenAiResponses = "openai-responses",
        /// Completions.
        OpenAiCompletion = "openai-completion",
        /// Anthropic's Messages API.
        Anthropic = "anthropic",
        /// Google's `generateContent`.
        Gemini = "gemini",
        /// Ollama's own chat API.
        Ollama = "ollama",
        /// A managed online endpoint of Azure Machine Learning.
        AzureMl = "azure-ml",
        /// Amazon Bedrock's Converse API.
        Bedrock = "bedrock",
        /// Gemini on Vertex AI.
        VertexGemini = "vertex-gemini",
        /// Anthropic's models on Vertex AI.
        VertexAnthropic = "vertex-anthropic",
        /// OpenAI's generation and editing of images.
        OpenAiImage = "openai-image",
    }
}

/// The calls that a target makes, and where the prompt and the reply stand in them.
#[derive(Clone, Debug, PartialEq)]
pub struct Wire(Value);

impl Wire {
    /// One call, in a provider's API.
    pub fn dialect(dialect: Dialect) -> Self {
        Self(json!({"dialect": dialect.as_str()}))
    }

    /// Calls of the service's own.
    pub fn calls(calls: impl IntoIterator<Item = Call>) -> Self {
        Self(json!({})).with_calls(calls)
    }

    /// Sets the calls that it makes beside its dialect's.
    pub fn with_calls(mut self, calls: impl IntoIterator<Item = Call>) -> Self {
        self.0["calls"] = calls.into_iter().map(|call| call.0).collect();
        self
    }

    /// Declares a constant in the dialect's request, at a JSONPath.
    pub fn fixed(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.0["fixed"][path] = value.into();
        self
    }
}

impl From<Wire> for Value {
    fn from(wire: Wire) -> Self {
        wire.0
    }
}

/// One kind of request.
#[derive(Clone, Debug, PartialEq)]
pub struct Call(Value);

impl Call {
    /// `route` is a method and a path from the endpoint, as in `POST sessions/{id}/say`.
    pub fn new(route: &str) -> Self {
        Self(json!({"call": route}))
    }

    /// The JSONPath of the prompt in the request.
    pub fn prompt(self, path: &str) -> Self {
        self.with("prompt", path)
    }

    /// The JSONPath of the reply in the response, or in each of its events.
    pub fn reply(self, path: &str) -> Self {
        self.with("reply", path)
    }

    /// Declares a constant in the request, at a JSONPath.
    pub fn fixed(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.0["fixed"][path] = value.into();
        self
    }

    /// Sets any other key of a call, such as `end` or `blocked`, unless the value is null.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => {}
            value => self.0[key] = value,
        }
        self
    }
}
