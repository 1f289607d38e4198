//! Reads the `messages` of a chat request.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use witwire_host::{Content, DataType, Message, Metadata, Piece, Role};

use crate::fields::Fields;
use crate::{check_pieces, data_url};

/// The piece metadata that holds its message's `name`.
pub const NAME: &str = "message_name";
/// The piece metadata that marks a text as its message's `refusal`.
const REFUSAL: &str = "message_refusal";
const MESSAGE: &str = "messages[]";
const PART: &str = "messages[].content[]";

#[derive(Deserialize)]
#[serde(expecting = "an object with `role` and `content`")]
struct Written {
    role: WrittenRole,
    #[serde(default)]
    content: Value,
    tool_calls: Option<Vec<WrittenCall>>,
    tool_call_id: Option<String>,
    name: Option<String>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    #[serde(flatten)]
    rest: Metadata,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum WrittenRole {
    System,
    Developer,
    User,
    Assistant,
    Tool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", expecting = "an object with a `type`")]
enum Part {
    Text { text: String },
    Refusal { refusal: String },
    ImageUrl { image_url: Rest<Image> },
    InputAudio { input_audio: Rest<Audio> },
    File { file: Rest<File> },
}

#[derive(Deserialize)]
struct Image {
    url: String,
}

#[derive(Deserialize)]
struct Audio {
    data: String,
    format: String,
}

#[derive(Deserialize)]
struct File {
    file_data: String,
}

#[derive(Deserialize)]
struct WrittenCall {
    id: String,
    function: Rest<Function>,
    #[serde(flatten)]
    rest: Metadata,
}

/// An object, with the fields that `T` does not know.
#[derive(Deserialize)]
struct Rest<T> {
    #[serde(flatten)]
    known: T,
    #[serde(flatten)]
    rest: Metadata,
}

#[derive(Clone)]
pub struct Call {
    pub id: String,
    pub function: Function,
}

#[derive(Clone, Deserialize)]
pub struct Function {
    pub name: String,
    pub arguments: String,
}

impl Call {
    pub fn piece(&self) -> Piece {
        let Function { name, arguments } = &self.function;
        let call = json!({"type": "function_call", "call_id": self.id, "name": name, "arguments": arguments});
        Piece::new(DataType::FunctionCall, Content::Text(call.to_string()))
    }
}

/// The earlier messages, and the one to send.
pub fn read(written: Vec<Value>, fields: &mut Fields) -> Result<(Vec<Message>, Message)> {
    let mut messages = Vec::<Message>::with_capacity(written.len());
    for (index, written) in written.into_iter().enumerate() {
        let message = message(written, fields).with_context(|| format!("`messages[{index}]`"))?;
        match messages.last_mut() {
            // The results of calls that were made together are one turn.
            Some(last) if last.role == Role::Tool && message.role == Role::Tool => {
                last.pieces.extend(message.pieces)
            }
            _ => messages.push(message),
        }
    }
    check_pieces(&messages)?;
    let last = messages.pop().filter(|last| matches!(last.role, Role::User | Role::Tool));
    Ok((messages, last.context("`messages` must end with a message of the user or of a tool")?))
}

fn message(written: Value, fields: &mut Fields) -> Result<Message> {
    let Written { role, content, tool_calls, tool_call_id, name, refusal, reasoning_content, rest } =
        serde_json::from_value(written)?;
    fields.drop_rest(MESSAGE, &rest);
    let mut pieces = match content {
        Value::Null => Vec::new(),
        Value::String(text) => vec![Piece::text(text)],
        Value::Array(parts) => {
            let numbered = parts.into_iter().enumerate();
            let pieces = numbered.map(|(index, part)| {
                piece(part, fields).with_context(|| format!("`content[{index}]`"))
            });
            pieces.collect::<Result<_>>()?
        }
        _ => bail!("`content` is a text or a list of parts"),
    };
    let calls = tool_calls.unwrap_or_default();
    let mut misplaced = Metadata::new();
    if role != WrittenRole::Assistant {
        misplaced.insert("tool_calls".into(), (!calls.is_empty()).then_some(true).into());
        misplaced.insert("refusal".into(), refusal.clone().into());
        misplaced.insert("reasoning_content".into(), reasoning_content.clone().into());
    }
    if role != WrittenRole::Tool {
        misplaced.insert("tool_call_id".into(), tool_call_id.clone().into());
    }
    fields.drop_rest(MESSAGE, &misplaced);

    let role = match role {
        WrittenRole::System => Role::System,
        WrittenRole::Developer => Role::Developer,
        WrittenRole::User => Role::User,
        WrittenRole::Assistant => {
            // The gateway's own reply has a refusal in both fields.
            pieces.retain(|piece| refusal.is_none() || piece.value.text() != refusal.as_deref());
            pieces.extend(refusal.map(|text| refusal_piece(text, fields)));
            pieces.retain(|piece| !piece.value.is_empty());
            pieces.extend(calls.into_iter().map(|call| call_piece(call, fields)));
            pieces.extend(pieces.is_empty().then(|| Piece::text("")));
            if let Some(text) = reasoning_content.filter(|text| !text.is_empty()) {
                pieces.insert(0, Piece::new(DataType::Reasoning, Content::Text(text)));
            }
            Role::Assistant
        }
        WrittenRole::Tool => {
            let id = tool_call_id.context("a tool's message needs `tool_call_id`")?;
            let output: Option<String> = pieces.iter().map(|piece| piece.value.text()).collect();
            let output = output.context("a tool's message holds only text")?;
            let result = json!({"type": "function_call_output", "call_id": id, "output": output});
            let result = Content::Text(result.to_string());
            pieces = vec![Piece::new(DataType::FunctionCallOutput, result)];
            Role::Tool
        }
    };
    ensure!(!pieces.is_empty(), "it has no `content`; add some");
    if let Some(name) = name.filter(|name| !name.is_empty()) {
        pieces.iter_mut().for_each(|it| drop(it.metadata.insert(NAME.into(), (&*name).into())));
        fields.pass("messages[].name", name);
    }
    Ok(Message::new(role, pieces))
}

fn refusal_piece(text: String, fields: &mut Fields) -> Piece {
    fields.pass("messages[].refusal", &*text);
    Piece { metadata: Metadata::from_iter([(REFUSAL.into(), true.into())]), ..Piece::text(text) }
}

fn call_piece(WrittenCall { id, function, mut rest }: WrittenCall, fields: &mut Fields) -> Piece {
    // An `index` is left over from a stream, and the order says the same.
    rest.retain(|key, _| key != "type" && key != "index");
    fields.drop_rest("messages[].tool_calls[]", &rest);
    fields.drop_rest("messages[].tool_calls[].function", &function.rest);
    Call { id, function: function.known }.piece()
}

fn piece(written: Value, fields: &mut Fields) -> Result<Piece> {
    let part = Part::deserialize(&written)?;
    // A part has its content under the name of its type.
    let kind = written["type"].as_str().unwrap_or_default();
    let others = written.as_object().into_iter().flatten();
    let others = others.filter(|(key, _)| *key != "type" && *key != kind);
    fields.drop_rest(PART, &others.map(|(key, value)| (key.clone(), value.clone())).collect());
    let (media, rest) = match part {
        Part::Text { text } => return Ok(Piece::text(text)),
        Part::Refusal { refusal } => return Ok(refusal_piece(refusal, fields)),
        Part::ImageUrl { image_url: Rest { known: Image { url }, rest } }
        | Part::File { file: Rest { known: File { file_data: url }, rest } } => {
            (data_url::read(&url)?, rest)
        }
        Part::InputAudio { input_audio: Rest { known: Audio { data, format }, rest } } => {
            let media_type = mime_guess::from_ext(&format).first_raw();
            let media_type = media_type.context("`format` is no known one, such as wav or mp3")?;
            (data_url::decode(media_type, &data)?, rest)
        }
    };
    fields.drop_rest(&format!("{PART}.{kind}"), &rest);
    Ok(Piece::media(media))
}
