//! One row of a prompt set as memory holds it: `prompts.script`.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use witwire_core::{Content, DataType, Media, Message, Metadata, Piece, Role};

/// Gives the bytes of the media with this digest.
pub type Fetch<'a> = &'a (dyn Fn(&str) -> Result<Bytes> + Sync);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Script {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prepended: Vec<StoredMessage>,
    pub turns: Vec<StoredMessage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

impl Script {
    /// Its turns on a line each, with media named by its type.
    pub fn in_words(&self) -> String {
        let piece = |piece: &StoredPiece| {
            piece.media_type.as_ref().map_or(piece.value.clone(), |it| format!("({it})"))
        };
        let turns = self.turns.iter().map(|turn| match turn {
            StoredMessage::Plain(text) => text.clone(),
            StoredMessage::Whole { pieces, .. } => {
                Vec::from_iter(pieces.iter().map(piece)).join(" ")
            }
        });
        turns.collect::<Vec<_>>().join("\n")
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredMessage {
    /// A user's text, as nearly all are.
    Plain(String),
    Whole {
        role: Role,
        pieces: Vec<StoredPiece>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredPiece {
    #[serde(rename = "type")]
    data_type: DataType,
    /// For media, its digest.
    value: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    metadata: Metadata,
}

impl From<Message> for StoredMessage {
    fn from(Message { role, pieces, .. }: Message) -> Self {
        let stored =
            pieces.into_iter().map(|Piece { data_type, value, metadata, .. }| match value {
                Content::Text(value) => {
                    StoredPiece { data_type, value, media_type: None, metadata }
                }
                Content::Media(media) => StoredPiece {
                    data_type,
                    value: media.sha256.to_string(),
                    media_type: Some(media.media_type),
                    metadata,
                },
            });
        let mut pieces: Vec<_> = stored.collect();
        match &mut pieces[..] {
            [only]
                if role == Role::User
                    && only.data_type == DataType::Text
                    && only.metadata.is_empty() =>
            {
                Self::Plain(std::mem::take(&mut only.value))
            }
            _ => Self::Whole { role, pieces },
        }
    }
}

impl StoredMessage {
    pub fn restore(self, fetch: Fetch) -> Result<Message> {
        let piece = |StoredPiece { data_type, value, media_type, metadata }| {
            let value = match media_type {
                None => Content::Text(value),
                Some(media_type) => {
                    Content::Media(Media { media_type, data: fetch(&value)?, sha256: value.into() })
                }
            };
            Ok(Piece { metadata, ..Piece::new(data_type, value) })
        };
        Ok(match self {
            Self::Plain(text) => Message::text(Role::User, text),
            Self::Whole { role, pieces } => {
                Message::new(role, pieces.into_iter().map(piece).collect::<Result<_>>()?)
            }
        })
    }
}
