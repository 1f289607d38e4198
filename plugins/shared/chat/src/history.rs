//! The conversation with its tool calls parsed, ready to be put in any provider's form.

use std::collections::{BTreeMap, VecDeque};

use witwire_sdk::prelude::*;

pub struct Turn<'a> {
    pub role: &'a Role,
    pub parts: Vec<Part<'a>>,
    /// The speaker's, if all the pieces agree on one.
    pub name: Option<&'a str>,
    /// The text of the part that a client wrote as the message's `refusal`.
    pub refusal: Option<&'a str>,
}

pub enum Part<'a> {
    Text(&'a str),
    Image(&'a Media),
    Audio(&'a Media),
    /// `redacted` is reasoning that the service gave only in encrypted form.
    Reasoning {
        text: &'a str,
        signature: Option<&'a str>,
        redacted: Option<&'a str>,
    },
    Call(Call<'a>),
    Result(CallResult),
}

pub struct Call<'a> {
    /// Empty if the service gave none.
    pub id: String,
    pub name: String,
    /// JSON text, or a custom tool's free text.
    pub arguments: String,
    pub is_custom: bool,
    pub signature: Option<&'a str>,
}

pub struct CallResult {
    pub id: String,
    /// The name of the call that it answers, if the conversation holds that call.
    pub name: Option<String>,
    pub is_custom: bool,
    pub output: Value,
}

/// Also accepts a model's earlier reasoning, beside the rest of its turn.
pub fn with_reasoning(capabilities: Capabilities) -> Capabilities {
    capabilities
        .with_input([DataType::Reasoning])
        .with_input([DataType::Reasoning, DataType::Text])
        .with_input([DataType::Reasoning, DataType::FunctionCall])
        .with_input([DataType::Reasoning, DataType::FunctionCall, DataType::Text])
}

pub fn turns(request: &Request) -> Result<Vec<Turn<'_>>> {
    // A queue for each id, since the calls of services that give no ids are answered in order.
    let mut unanswered: BTreeMap<String, VecDeque<(String, bool)>> = BTreeMap::new();
    let mut turns = Vec::with_capacity(request.conversation.len());
    for (index, message) in request.conversation.iter().enumerate() {
        let parts = message.pieces.iter().map(part).collect::<Result<Vec<_>>>();
        let mut parts = parts.map_err(|mut failure| {
            failure.message = format!("message {}: {}", index + 1, failure.message);
            failure
        })?;
        for part in &mut parts {
            match part {
                Part::Call(call) => {
                    let queue = unanswered.entry(call.id.clone()).or_default();
                    queue.push_back((call.name.clone(), call.is_custom));
                }
                Part::Result(result) => {
                    let call = unanswered.get_mut(&result.id).and_then(VecDeque::pop_front);
                    if let Some((name, is_custom)) = call {
                        (result.name, result.is_custom) = (Some(name), is_custom);
                    }
                }
                _ => {}
            }
        }
        let (name, refusal) = (speaker(message), refusal(message));
        turns.push(Turn { role: &message.role, parts, name, refusal });
    }
    Ok(turns)
}

/// The token that the service gave with a piece, and wants back with it.
pub fn signature(piece: &Piece) -> Option<&str> {
    piece.metadata.get("signature").and_then(Value::as_str)
}

fn speaker(message: &Message) -> Option<&str> {
    let mut names = message.pieces.iter().map(|piece| piece.metadata.get("message_name"));
    let first = names.next()?;
    first.filter(|_| names.all(|name| name == first))?.as_str()
}

fn refusal(message: &Message) -> Option<&str> {
    let piece = message.pieces.iter().find(|it| it.metadata.contains_key("message_refusal"))?;
    piece.as_text().ok().filter(|_| message.role == Role::Assistant)
}

fn part(piece: &Piece) -> Result<Part<'_>> {
    let signature = signature(piece);
    let lacks = |key: &str| {
        Failure::bad_request(format!("a {} piece has no `{key}`; add it", piece.data_type))
    };
    let id = |fields: &Value| {
        let id = fields["call_id"].as_str().or(fields["id"].as_str());
        id.map(str::to_owned).ok_or_else(|| lacks("call_id"))
    };
    Ok(match piece.data_type {
        DataType::Text => Part::Text(piece.as_text()?),
        DataType::Image => Part::Image(piece.as_media()?),
        DataType::Audio => Part::Audio(piece.as_media()?),
        DataType::Reasoning => {
            let redacted = piece.metadata.get("redacted").and_then(Value::as_str);
            Part::Reasoning { text: piece.as_text()?, signature, redacted }
        }
        DataType::FunctionCall => {
            let fields = piece.as_json()?;
            // PyRIT's chat target stores a call in the nested form of Chat Completions.
            let function = fields.get("function").unwrap_or(&fields);
            Part::Call(Call {
                id: id(&fields)?,
                name: function["name"].as_str().ok_or_else(|| lacks("name"))?.to_owned(),
                arguments: json_text(function.get("arguments").ok_or_else(|| lacks("arguments"))?),
                is_custom: piece.metadata.get("custom_tool").is_some_and(|it| *it == true),
                signature,
            })
        }
        DataType::FunctionCallOutput => {
            let fields = piece.as_json()?;
            let output = fields.get("output").ok_or_else(|| lacks("output"))?.clone();
            Part::Result(CallResult { id: id(&fields)?, name: None, is_custom: false, output })
        }
        _ => return Err(piece.unsupported()),
    })
}

/// A string as it is, and any other value as JSON.
pub(crate) fn json_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Turn<'_> {
    pub fn is_system(&self) -> bool {
        matches!(self.role, Role::System | Role::Developer)
    }

    /// Whether it holds tool results and nothing else.
    pub fn is_results(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Result(_)))
    }

    /// The failure for a turn whose role the API lacks.
    pub fn unsupported(&self) -> Failure {
        let fix = match self.role {
            Role::Tool => "make each of its pieces a function_call_output",
            _ => "use system, user or assistant",
        };
        let message = format!("this API cannot take this `{}` message; {fix}", self.role);
        Failure::new(FailureKind::Unsupported, message)
    }
}

/// The failure for sound in a message to an API that takes none.
pub fn no_audio() -> Failure {
    Failure::new(FailureKind::Unsupported, "a piece of type audio_path is not supported here")
}

impl Call<'_> {
    /// The arguments, for an API that takes them as an object.
    pub fn object(&self) -> Result<Metadata> {
        let arguments = if self.arguments.is_empty() { "{}" } else { &self.arguments };
        serde_json::from_str(arguments).map_err(|error| {
            Failure::bad_request(format!(
                "the arguments of the call of `{}` must be a JSON object for this API: {error}",
                self.name
            ))
        })
    }
}

impl CallResult {
    pub fn text(&self) -> String {
        json_text(&self.output)
    }
}
