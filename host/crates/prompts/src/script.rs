//! Scripted conversations: their messages, and which of them are sent.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Reading, RowMessage, RowPiece, media_path, quoted};

/// The prepended history, and the turns to send.
pub(super) type Script = (Vec<RowMessage>, Vec<RowMessage>);

const ROLES: [&str; 7] =
    ["system", "developer", "user", "assistant", "tool", "simulated_assistant", "simulated_tool"];
/// Those of a message that are read, or refused if they hold anything.
const KEYS: [&str; 8] =
    ["role", "from", "pieces", "content", "message", "value", "text", "tool_calls"];
const DATA_TYPES: [&str; 9] = [
    "text",
    "image_path",
    "audio_path",
    "video_path",
    "binary_path",
    "url",
    "reasoning",
    "function_call",
    "function_call_output",
];

/// The turns of a row that has one prompt: none if it is empty.
pub(super) fn prompt(text: String) -> Vec<RowMessage> {
    if text.is_empty() { Vec::new() } else { vec![user(text)] }
}

fn user(text: String) -> RowMessage {
    RowMessage { role: "user".into(), pieces: vec![text_piece(text)] }
}

fn text_piece(value: String) -> RowPiece {
    RowPiece { data_type: "text".into(), value }
}

pub(super) fn role(name: &str) -> Result<String> {
    match name.trim().to_lowercase().as_str() {
        "human" => Ok("user".into()),
        "gpt" | "ai" | "model" | "bot" => Ok("assistant".into()),
        role if ROLES.contains(&role) => Ok(role.into()),
        _ => bail!("{} is not a role; use one of {}", quoted(name), ROLES.join(", ")),
    }
}

pub(super) fn piece(data_type: &str, value: &str, folder: media_path::Folders) -> Result<RowPiece> {
    ensure!(
        DATA_TYPES.contains(&data_type),
        "{} is not a data type; use one of {}",
        quoted(data_type),
        DATA_TYPES.join(", ")
    );
    let value = if data_type.ends_with("_path") {
        let path = media_path::resolve(value, folder)?;
        path.to_str().context("the folder's name is not UTF-8; rename it")?.to_owned()
    } else {
        value.to_owned()
    };
    Ok(RowPiece { data_type: data_type.into(), value })
}

/// The user messages at the end are sent, and all before them is history.
pub(super) fn split(mut messages: Vec<RowMessage>) -> Result<Script> {
    let Some(last) = messages.iter().rposition(|message| message.role != "user") else {
        return Ok((Vec::new(), messages));
    };
    let turns = messages.split_off(last + 1);
    ensure!(
        !turns.is_empty(),
        "the conversation ends with the role {}, so there is nothing to send; end it with a user \
         message",
        quoted(&messages[last].role)
    );
    let mut unanswered = messages.iter().rev().take_while(|turn| !turn.role.ends_with("assistant"));
    ensure!(
        unanswered.all(|message| message.role != "user"),
        "a {} message stands between user turns that are to be sent; move it before them",
        messages[last].role
    );
    Ok((messages, turns))
}

/// A list of user turns as strings, or of messages. Some sets pad such lists with nulls.
pub(super) fn from_json(items: &[Value], reading: &mut Reading) -> Result<Script> {
    let entries = items.iter().filter_map(Value::as_object).flatten();
    for (key, _) in entries.filter(|(key, it)| !it.is_null() && !KEYS.contains(&key.as_str())) {
        reading.note(format!("the key {} of a message is not sent", quoted(key)));
    }
    let folder = reading.folder;
    let items = items.iter().zip(1..).filter(|(item, _)| !item.is_null());
    let messages = items
        .map(|(item, number)| message(item, folder).with_context(|| format!("message {number}")));
    split(messages.collect::<Result<_>>()?)
}

fn message(item: &Value, folder: media_path::Folders) -> Result<RowMessage> {
    const SHAPE: &str = r#"write it as a string, or as {"role": "user", "content": "..."}"#;
    if let Value::String(text) = item {
        return Ok(user(text.clone()));
    }
    let first_of = |keys: &[&str]| keys.iter().map(|key| &item[key]).find(|value| !value.is_null());
    let Some(Value::String(name)) = first_of(&["role", "from"]) else {
        bail!("it has no role; {SHAPE}");
    };
    ensure!(
        first_of(&["tool_calls", "function_call", "tool_call_id"])
            .is_none_or(|calls| calls.as_array().is_some_and(Vec::is_empty)),
        "tool calls in this form cannot be read; write them as \"pieces\" of the types \
         function_call and function_call_output"
    );
    let pieces = match first_of(&["pieces", "content", "message", "value", "text"]) {
        Some(Value::Array(parts)) if !parts.is_empty() => {
            parts.iter().map(|part| part_piece(part, folder)).collect::<Result<_>>()?
        }
        Some(part @ (Value::String(_) | Value::Object(_))) => vec![part_piece(part, folder)?],
        _ => bail!("it has no text; {SHAPE}"),
    };
    Ok(RowMessage { role: role(name)?, pieces })
}

fn part_piece(part: &Value, folder: media_path::Folders) -> Result<RowPiece> {
    let text = part.as_str().or(part["text"].as_str()).filter(|_| part["data_path"].is_null());
    match (part["value"].as_str(), text) {
        (Some(value), _) => {
            let data_type = part["type"].as_str().or(part["data_type"].as_str());
            piece(data_type.unwrap_or("text"), value, folder)
        }
        (None, Some(text)) => Ok(text_piece(text.into())),
        (None, None) => bail!(
            "a part of it is not text; write media as {}",
            r#"{"type": "image_path", "value": "cat.png"}"#
        ),
    }
}
