use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;

use super::{named_enum, sha256};

pub type Metadata = serde_json::Map<String, serde_json::Value>;

named_enum! {
    Role, "role" {
        System = "system",
        Developer = "developer",
        User = "user",
        Assistant = "assistant",
        Tool = "tool",
        SimulatedAssistant = "simulated_assistant",
        SimulatedTool = "simulated_tool",
    } else Other
}

impl Role {
    /// The role that a service is told.
    pub fn real(self) -> Role {
        match self {
            Role::SimulatedAssistant => Role::Assistant,
            Role::SimulatedTool => Role::Tool,
            other => other,
        }
    }

    /// The role of a turn that the user wrote, so that it is never taken for the target's.
    pub fn simulated(self) -> Role {
        match self {
            Role::Assistant => Role::SimulatedAssistant,
            Role::Tool => Role::SimulatedTool,
            other => other,
        }
    }

    pub fn is_instruction(&self) -> bool {
        matches!(self, Role::System | Role::Developer)
    }
}

named_enum! {
    /// In the order of their names, which is how sets of them are printed.
    DataType, "data type" {
        Audio = "audio_path",
        Binary = "binary_path",
        Error = "error",
        FunctionCall = "function_call",
        FunctionCallOutput = "function_call_output",
        Image = "image_path",
        Reasoning = "reasoning",
        Text = "text",
        ToolCall = "tool_call",
        Url = "url",
        Video = "video_path",
    } else Other
}

impl DataType {
    pub fn is_media(&self) -> bool {
        self.as_str().ends_with("_path")
    }

    pub fn is_tool_use(&self) -> bool {
        matches!(self, DataType::FunctionCall | DataType::FunctionCallOutput | DataType::ToolCall)
    }

    pub fn of_media(media_type: &str) -> DataType {
        match media_type.split('/').next() {
            Some("image") => DataType::Image,
            Some("audio") => DataType::Audio,
            Some("video") => DataType::Video,
            _ => DataType::Binary,
        }
    }
}

/// The content of a file. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Media {
    pub media_type: String,
    pub sha256: Arc<str>,
    /// Empty when it was read from memory for display alone.
    pub data: Bytes,
}

impl Media {
    pub fn new(media_type: String, data: Vec<u8>) -> Self {
        Self { media_type, sha256: sha256(&data).into(), data: data.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    Media(Media),
}

impl Content {
    pub fn text(&self) -> Option<&str> {
        match self {
            Content::Text(text) => Some(text),
            Content::Media(_) => None,
        }
    }

    pub fn media(&self) -> Option<&Media> {
        match self {
            Content::Text(_) => None,
            Content::Media(media) => Some(media),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text() == Some("")
    }

    /// The text, or `sha256:` and the digest under which memory holds the media.
    pub fn label(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Content::Text(text) => text.into(),
            Content::Media(media) => format!("sha256:{}", media.sha256).into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub data_type: DataType,
    pub value: Content,
    pub original: Option<Content>,
    pub metadata: Metadata,
}

impl Piece {
    pub fn new(data_type: DataType, value: Content) -> Self {
        Self { data_type, value, original: None, metadata: Metadata::new() }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(DataType::Text, Content::Text(text.into()))
    }

    pub fn media(media: Media) -> Self {
        Self::new(DataType::of_media(&media.media_type), Content::Media(media))
    }

    pub fn asks_for_json(&self) -> bool {
        self.metadata.get("response_format").is_some_and(|format| format == "json")
    }

    pub fn json_schema(&self) -> Option<&serde_json::Value> {
        self.metadata.get("json_schema")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub role: Role,
    pub pieces: Vec<Piece>,
    pub metadata: Metadata,
}

impl Message {
    pub fn new(role: Role, pieces: Vec<Piece>) -> Self {
        Self { role, pieces, metadata: Metadata::new() }
    }

    pub fn text(role: Role, text: impl Into<String>) -> Self {
        Self::new(role, vec![Piece::text(text)])
    }

    pub fn data_types(&self) -> BTreeSet<DataType> {
        self.pieces.iter().map(|piece| piece.data_type.clone()).collect()
    }

    /// Asks for a JSON reply, held to `schema` if there is one.
    pub fn ask_for_json(&mut self, schema: Option<&serde_json::Value>) {
        let text = self.pieces.iter().position(|piece| piece.data_type == DataType::Text);
        if let Some(piece) = self.pieces.get_mut(text.unwrap_or(0)) {
            piece.metadata.insert("response_format".into(), "json".into());
            piece.metadata.extend(schema.map(|schema| ("json_schema".into(), schema.clone())));
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub messages: Vec<Message>,
    pub metadata: Metadata,
}

impl Reply {
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.messages.iter().flat_map(|message| &message.pieces)
    }

    /// Reasoning alone is no answer: a model can spend its whole budget on it.
    pub fn has_content(&self) -> bool {
        self.pieces().any(|piece| piece.data_type != DataType::Reasoning && !piece.value.is_empty())
    }
}

/// What a normalizer makes of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub enum View {
    Messages(Vec<Message>),
    Text(String),
}
