//! Conversions between the host's types and the generated ones. What a plugin gives is untrusted.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use witwire_core::capabilities::{Capabilities, Modality};
use witwire_core::{
    Content, DataType, ErrorKind, Failure, Media, Message, Metadata, Piece, Reply, Role, excerpt,
};

use super::bindings::types as wit;

/// Memory nests metadata a little deeper still, and its JSON reader stops at 128.
const DEEPEST_METADATA: usize = 64;

pub fn lower_metadata(metadata: &Metadata) -> wit::Metadata {
    metadata.iter().map(|(key, value)| (key.clone(), value.to_string())).collect()
}

/// A value that is not JSON is kept as text.
pub fn lift_metadata(metadata: wit::Metadata) -> Metadata {
    let parse = |json: String| {
        serde_json::from_str(&json)
            .ok()
            .filter(|value| depth(value) <= DEEPEST_METADATA)
            .unwrap_or(Value::String(json))
    };
    metadata.into_iter().map(|(key, json)| (key, parse(json))).collect()
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn lower_messages(messages: &[Message]) -> Vec<wit::Message> {
    let lower = |message: &Message| wit::Message {
        role: message.role.to_string(),
        pieces: message.pieces.iter().map(Into::into).collect(),
        metadata: lower_metadata(&message.metadata),
    };
    messages.iter().map(lower).collect()
}

/// Messages with no piece are left out.
pub fn lift_messages(messages: Vec<wit::Message>) -> Vec<Message> {
    let lift = |message: wit::Message| Message {
        role: message.role.into(),
        pieces: message.pieces.into_iter().map(Into::into).collect(),
        metadata: lift_metadata(message.metadata),
    };
    messages.into_iter().filter(|message| !message.pieces.is_empty()).map(lift).collect()
}

pub fn lift_types(names: Vec<String>) -> Modality {
    names.into_iter().map(DataType::from).collect()
}

impl From<&Media> for wit::Media {
    fn from(media: &Media) -> Self {
        Self { media_type: media.media_type.clone(), data: media.data.to_vec() }
    }
}

impl From<&Content> for wit::Content {
    fn from(content: &Content) -> Self {
        match content {
            Content::Text(text) => Self::Text(text.clone()),
            Content::Media(media) => Self::Media(media.into()),
        }
    }
}

impl From<wit::Content> for Content {
    fn from(content: wit::Content) -> Self {
        match content {
            wit::Content::Text(text) => Self::Text(text),
            wit::Content::Media(media) => Self::Media(Media::new(media.media_type, media.data)),
        }
    }
}

impl From<&Piece> for wit::Piece {
    fn from(piece: &Piece) -> Self {
        Self {
            data_type: piece.data_type.to_string(),
            value: (&piece.value).into(),
            original: piece.original.as_ref().map(Into::into),
            metadata: lower_metadata(&piece.metadata),
        }
    }
}

impl From<wit::Piece> for Piece {
    fn from(piece: wit::Piece) -> Self {
        Self {
            data_type: piece.data_type.into(),
            value: piece.value.into(),
            original: piece.original.map(Into::into),
            metadata: lift_metadata(piece.metadata),
        }
    }
}

impl From<wit::Reply> for Reply {
    fn from(reply: wit::Reply) -> Self {
        Self { messages: lift_messages(reply.messages), metadata: lift_metadata(reply.metadata) }
    }
}

impl From<Reply> for wit::Reply {
    fn from(reply: Reply) -> Self {
        Self {
            messages: lower_messages(&reply.messages),
            metadata: lower_metadata(&reply.metadata),
        }
    }
}

impl From<wit::Failure> for Failure {
    fn from(failure: wit::Failure) -> Self {
        let pieces: Vec<Piece> = failure.partial.into_iter().map(Into::into).collect();
        let messages = (!pieces.is_empty())
            .then(|| Message::new(Role::Assistant, pieces))
            .into_iter()
            .collect();
        Self {
            retry_after: failure.retry_after_ms.map(Duration::from_millis),
            partial: Box::new(Reply { messages, metadata: lift_metadata(failure.metadata) }),
            ..Self::new(
                failure.kind.parse().unwrap_or(ErrorKind::Plugin),
                excerpt(&failure.message, 8000),
            )
        }
    }
}

impl From<Failure> for wit::Failure {
    fn from(failure: Failure) -> Self {
        Self {
            kind: failure.kind.to_string(),
            retry_after_ms: failure
                .retry_after
                .map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX)),
            partial: failure.partial.pieces().map(Into::into).collect(),
            metadata: lower_metadata(&failure.partial.metadata),
            message: failure.message,
        }
    }
}

impl From<wit::Capabilities> for Capabilities {
    fn from(capabilities: wit::Capabilities) -> Self {
        let modalities =
            |sets: Vec<Vec<String>>| sets.into_iter().map(lift_types).collect::<BTreeSet<_>>();
        Self {
            // A flag from a later version means nothing to this host.
            features: capabilities.features.iter().filter_map(|name| name.parse().ok()).collect(),
            input_modalities: modalities(capabilities.inputs),
            output_modalities: modalities(capabilities.outputs),
        }
    }
}
