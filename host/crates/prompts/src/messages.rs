//! A messages file, and the same form as output.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use witwire_core::{Content, DataType, Media, Message, Metadata, Piece, RecordedPiece, Role, View};

use crate::read_media;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `role`, and `content` or `pieces`")]
pub struct WrittenMessage {
    role: Role,
    content: Option<String>,
    pieces: Option<Vec<WrittenPiece>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `type` and `value`")]
pub struct WrittenPiece {
    #[serde(rename = "type")]
    data_type: DataType,
    value: String,
    original: Option<String>,
    metadata: Option<Metadata>,
}

/// As `normalize --json` prints them, and as chat data sets hold them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapped {
    messages: Vec<WrittenMessage>,
}

/// The path that a messages file gave for each media file, by digest.
type WrittenPaths = HashMap<Arc<str>, String>;

pub fn read(path: &Path) -> Result<(Vec<Message>, WrittenPaths)> {
    let (text, mut paths) = (crate::read_text(path)?, HashMap::new());
    let mut load = |written: &str| {
        let media = read_media(&path.parent().unwrap_or(Path::new("")).join(written))?;
        paths.insert(media.sha256.clone(), written.to_owned());
        Ok(media)
    };
    let written = match text.trim_start().starts_with('{') {
        true => serde_json::from_str(&text).map(|Wrapped { messages }| messages),
        false => serde_json::from_str(&text),
    };
    let written = written.context("it is not a JSON array of messages");
    let messages = written.and_then(|written| resolve(written, &mut load));
    Ok((messages.with_context(|| path.display().to_string())?, paths))
}

/// `load` gives the media that a piece's value names.
pub fn resolve(
    written: Vec<WrittenMessage>,
    load: &mut dyn FnMut(&str) -> Result<Media>,
) -> Result<Vec<Message>> {
    ensure!(!written.is_empty(), "there are no messages; add at least one");
    let numbered = written.into_iter().zip(1..);
    numbered
        .map(|(message, number)| message.resolve(load).with_context(|| format!("message {number}")))
        .collect()
}

impl WrittenMessage {
    fn resolve(self, load: &mut dyn FnMut(&str) -> Result<Media>) -> Result<Message> {
        let pieces = match (self.content, self.pieces) {
            (Some(text), None) => vec![Piece::text(text)],
            (None, None) => bail!("it has neither `content` nor `pieces`; add one"),
            (content, Some(pieces)) => {
                // `normalize` prints both for plain text, and its output can be read back.
                let repeats = |text: &String| matches!(&pieces[..], [only] if only.value == *text);
                ensure!(
                    content.as_ref().is_none_or(repeats),
                    "it has both `content` and `pieces`; keep one"
                );
                ensure!(!pieces.is_empty(), "it has no piece; add at least one");
                pieces.into_iter().map(|piece| piece.resolve(load)).collect::<Result<_>>()?
            }
        };
        Ok(Message::new(self.role, pieces))
    }
}

impl WrittenPiece {
    pub fn resolve(self, load: &mut dyn FnMut(&str) -> Result<Media>) -> Result<Piece> {
        let value = if self.data_type.is_media() {
            Content::Media(load(&self.value)?)
        } else {
            Content::Text(self.value.clone())
        };
        let original = self.original.filter(|original| *original != self.value).map(Content::Text);
        Ok(Piece {
            data_type: self.data_type,
            value,
            original,
            metadata: self.metadata.unwrap_or_default(),
        })
    }
}

/// What a chain made of a piece, with each step. `name` gives the value that stands for media.
pub fn converted_json(piece: &RecordedPiece, name: &dyn Fn(&Media) -> String) -> Value {
    let steps = piece.steps.iter().map(|step| {
        let (converter, output) = (&step.converter.name, &step.output);
        json!({"converter": converter, "value": output.content.label(), "data_type": output.data_type})
    });
    let result = piece.converted();
    let value = result.content.media().map_or_else(|| result.content.label().into_owned(), name);
    json!({"value": value, "data_type": result.data_type, "steps": steps.collect::<Value>()})
}

/// `{"messages": [...]}` or `{"text": "..."}`. `name` gives the value that stands for media.
pub fn view_json(view: &View, name: &dyn Fn(&Media) -> String) -> Value {
    let value = |content: &Content| match content {
        Content::Text(text) => text.clone(),
        Content::Media(media) => name(media),
    };
    let piece = |piece: &Piece| {
        let mut written = json!({"type": piece.data_type, "value": value(&piece.value)});
        if let Some(original) = &piece.original {
            written["original"] = value(original).into();
        }
        if !piece.metadata.is_empty() {
            written["metadata"] = piece.metadata.clone().into();
        }
        written
    };
    let message = |message: &Message| {
        let mut written = json!({"role": message.role});
        if let [Piece { data_type: DataType::Text, value: text, .. }] = &message.pieces[..] {
            written["content"] = value(text).into();
        }
        written["pieces"] = message.pieces.iter().map(piece).collect();
        written
    };
    match view {
        View::Text(text) => json!({"text": text}),
        View::Messages(messages) => {
            json!({"messages": messages.iter().map(message).collect::<Value>()})
        }
    }
}
