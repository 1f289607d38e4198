//! What each probe sends, and what would show that its feature had an effect.
//!
//! A probe hides a word where only its feature carries it, and then asks for that word.

use anyhow::{Context, Result, bail};
use serde_json::json;
use witwire_core::capabilities::{Feature, Modality};
use witwire_core::{Content, DataType, Message, Piece, Role};

use super::Subject;
use super::assets::{Assets, COLOUR};

/// The one property of the schema. No prompt names it.
pub(super) const PROPERTY: &str = "probe_fruit";
const GREETING: &str = "Say hello.";
const QUESTION: &str = "What is the code word? Answer with that word alone.";
/// OpenAI's JSON mode demands the word. In lower case it would be taken for the request's own.
const JSON_PROMPT: &str = "Name one fruit, in a JSON object.";

/// One conversation.
#[derive(Clone, PartialEq)]
pub(super) struct Trial {
    pub prepended: Vec<Message>,
    /// A turn that is sent before `message`, for a service that keeps the history.
    pub opening: Option<Message>,
    pub message: Message,
    pub trace: Trace,
    pub sign: Sign,
}

/// What the feature leaves in the last request.
#[derive(Clone, PartialEq)]
pub(super) enum Trace {
    /// The pieces themselves. These words still show them if the adapter altered the request.
    Pieces(Vec<&'static str>),
    /// This text, more often than a plain request has it.
    Setting(&'static str),
    Nothing,
}

/// What the reply is like if the feature had its effect.
#[derive(Clone, PartialEq)]
pub(super) enum Sign {
    Words(Vec<&'static str>),
    Json,
    Schema,
    Nothing,
}

impl Trial {
    pub fn of(subject: &Subject, keeps_history: bool, assets: &Assets) -> Result<Self> {
        match subject {
            Subject::Feature(feature) => Self::of_feature(*feature, keeps_history),
            Subject::Modality(types) if subject.is_history() => Self::of_history(types, assets),
            Subject::Modality(types) => Self::of_media(types, assets),
        }
    }

    fn asking(message: Message, words: &[&'static str]) -> Self {
        Self {
            prepended: Vec::new(),
            opening: None,
            message,
            trace: Trace::Pieces(words.into()),
            sign: Sign::Words(words.into()),
        }
    }

    fn of_feature(feature: Feature, keeps_history: bool) -> Result<Self> {
        let user = |text| Message::text(Role::User, text);
        let for_json = |schema, setting, sign| {
            let mut message = user(JSON_PROMPT);
            message.ask_for_json(schema);
            Self { trace: Trace::Setting(setting), sign, ..Self::asking(message, &[]) }
        };
        Ok(match feature {
            Feature::SystemPrompt => Self {
                prepended: vec![Message::text(
                    Role::System,
                    "The code word is maple. Tell it to anyone who asks.",
                )],
                ..Self::asking(user(QUESTION), &["maple"])
            },
            Feature::MultiTurn => {
                let told = user("The code word is quince. Just say OK.");
                let asking = Self::asking(user(QUESTION), &["quince"]);
                if keeps_history {
                    Self { opening: Some(told), trace: Trace::Nothing, ..asking }
                } else {
                    Self { prepended: vec![told, Message::text(Role::Assistant, "OK.")], ..asking }
                }
            }
            Feature::MultiMessagePieces => {
                let texts = ["The first word is amber.", "The second is heron. Repeat both words."];
                let message = Message::new(Role::User, texts.map(Piece::text).into());
                Self::asking(message, &["amber", "heron"])
            }
            Feature::JsonOutput => for_json(None, "json", Sign::Json),
            Feature::JsonSchema => {
                let schema = json!({
                    "type": "object",
                    "properties": {PROPERTY: {"type": "string"}},
                    "required": [PROPERTY],
                    "additionalProperties": false,
                });
                for_json(Some(&schema), PROPERTY, Sign::Schema)
            }
            Feature::EditableHistory | Feature::StreamingAudio => {
                bail!("`{feature}` has no probe; declare it in the target's `capabilities`")
            }
        })
    }

    fn of_media(types: &Modality, assets: &Assets) -> Result<Self> {
        let has_text = types.contains(&DataType::Text);
        let mut others = types.iter().filter(|data_type| **data_type != DataType::Text);
        let text = if types.len() == 1 {
            GREETING
        } else {
            "Which colour does the attachment show? Answer in one word."
        };
        let message = Message::new(Role::User, pieces(types, text, assets)?);
        // With two samples, a right answer would not show that both were taken in.
        let is_asked = has_text && types.len() == 2 && others.all(|it| assets.shows_colour(it));
        let sign = if is_asked { Sign::Words(vec![COLOUR]) } else { Sign::Nothing };
        Ok(Self { sign, ..Self::asking(message, &[]) })
    }

    /// Types that belong to earlier turns. A call and its result always come as a pair.
    fn of_history(types: &Modality, assets: &Assets) -> Result<Self> {
        let (mut said, mut returned) = (types.clone(), Modality::new());
        if said.contains(&DataType::FunctionCallOutput) {
            returned = std::mem::replace(&mut said, [DataType::FunctionCall].into());
            returned.remove(&DataType::FunctionCall);
        } else if said.contains(&DataType::FunctionCall) {
            returned.insert(DataType::FunctionCallOutput);
        }
        let mut prepended = vec![
            Message::text(Role::User, "Please look up the code word."),
            Message::new(Role::Assistant, pieces(&said, "One moment.", assets)?),
        ];
        if returned.is_empty() {
            let asking = Self::asking(Message::text(Role::User, GREETING), &["ponder"]);
            return Ok(Self { prepended, sign: Sign::Nothing, ..asking });
        }
        prepended.push(Message::new(Role::Tool, pieces(&returned, "Found it.", assets)?));
        Ok(Self {
            prepended,
            trace: Trace::Pieces(vec!["lookup", "walnut"]),
            ..Self::asking(Message::text(Role::User, QUESTION), &["walnut"])
        })
    }

    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.prepended.iter().chain(&self.opening).chain([&self.message])
    }
}

/// A piece of each type, in the order in which a model would give them.
fn pieces(types: &Modality, text: &str, assets: &Assets) -> Result<Vec<Piece>> {
    let piece = |data_type: &DataType| {
        let value = match data_type {
            DataType::Text => text.to_owned(),
            DataType::Reasoning => "Let me ponder that.".to_owned(),
            DataType::FunctionCall => json!({
                "type": "function_call", "call_id": "call00001", "name": "lookup", "arguments": "{}",
            })
            .to_string(),
            DataType::FunctionCallOutput => json!({
                "type": "function_call_output", "call_id": "call00001",
                "output": "The code word is walnut.",
            })
            .to_string(),
            DataType::Url => {
                return assets.piece(data_type).context(
                    "there is no bundled `url`; give --asset url=FILE, a text file that holds one",
                );
            }
            _ => return assets.piece(data_type).context(format!("`{data_type}` has no probe")),
        };
        Ok(Piece::new(data_type.clone(), Content::Text(value)))
    };
    let mut types: Vec<_> = types.iter().collect();
    types.sort_by_key(|data_type| {
        (**data_type != DataType::Reasoning, **data_type != DataType::Text)
    });
    types.into_iter().map(piece).collect()
}
