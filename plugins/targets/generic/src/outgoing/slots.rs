//! Finds the slots in a template.

use witwire_sdk::prelude::*;

use crate::settings::invalid;

/// Stands for a slot while a template's format is worked out. Unicode keeps it for internal use.
pub const MARK: char = '\u{fdd0}';

const SLOTS: &str = "{PROMPT}, {HISTORY}, {MESSAGES}, {CONVERSATION_ID}, {TURN_ID}, {FILE}, \
                     {FILE_NAME}, {FILE_TYPE}, {SESSION.name} and {SECRET.name}";

/// A name in capitals that starts with one of these was meant as a slot.
const STEMS: [&str; 5] = ["PROMPT", "HISTORY", "MESSAGE", "CONVERSATION", "SESSION"];

#[derive(Clone, PartialEq)]
pub enum Slot {
    Prompt,
    /// The turns before the prompt.
    History,
    /// Those turns and the prompt.
    Messages,
    ConversationId,
    /// A UUID that is new in each turn.
    TurnId,
    /// The file of the message being sent.
    File,
    FileName,
    FileType,
    Session(String),
    /// Only in `history_message`, as is `Content`.
    Role,
    Content,
}

impl Slot {
    /// As it stands between braces.
    pub fn name(&self) -> String {
        match self {
            Slot::Prompt => "PROMPT".into(),
            Slot::History => "HISTORY".into(),
            Slot::Messages => "MESSAGES".into(),
            Slot::ConversationId => "CONVERSATION_ID".into(),
            Slot::TurnId => "TURN_ID".into(),
            Slot::File => "FILE".into(),
            Slot::FileName => "FILE_NAME".into(),
            Slot::FileType => "FILE_TYPE".into(),
            Slot::Session(name) => format!("SESSION.{name}"),
            Slot::Role => "ROLE".into(),
            Slot::Content => "CONTENT".into(),
        }
    }

    pub fn carries_prompt(&self) -> bool {
        matches!(self, Slot::Prompt | Slot::Messages)
    }

    pub fn carries_history(&self) -> bool {
        matches!(self, Slot::History | Slot::Messages)
    }

    pub fn carries_turns(&self) -> bool {
        self.carries_prompt() || self.carries_history() || *self == Slot::File
    }

    /// Reads a name in a request or a frame. Other text in braces, as GraphQL has, is no slot.
    pub fn in_request(name: &str) -> Result<Option<Slot>, String> {
        Ok(Some(match (name, name.strip_prefix("SESSION.")) {
            ("PROMPT", _) => Slot::Prompt,
            ("HISTORY", _) => Slot::History,
            ("MESSAGES", _) => Slot::Messages,
            ("CONVERSATION_ID", _) => Slot::ConversationId,
            ("TURN_ID", _) => Slot::TurnId,
            ("FILE", _) => Slot::File,
            ("FILE_NAME", _) => Slot::FileName,
            ("FILE_TYPE", _) => Slot::FileType,
            (_, Some(name)) if is_session_name(name) => Slot::Session(name.into()),
            _ if STEMS.iter().any(|stem| name.starts_with(stem)) => {
                return Err(format!("{{{name}}} is not a slot; the slots are {SLOTS}"));
            }
            _ if name.starts_with("session.") => {
                return Err(format!("{{{name}}} is not a slot; write SESSION in capitals"));
            }
            _ => return Ok(None),
        }))
    }

    /// Reads a name in `history_message`.
    pub fn in_message(name: &str) -> Result<Option<Slot>, String> {
        match name {
            "ROLE" => Ok(Some(Slot::Role)),
            "CONTENT" => Ok(Some(Slot::Content)),
            _ if Slot::in_request(name) == Ok(None) => Ok(None),
            _ => Err(format!("{{{name}}} is not a slot here; use {{ROLE}} and {{CONTENT}}")),
        }
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

pub fn is_session_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_name_character)
}

/// Refuses a session slot that none of the `known` values fills. `sources` names their settings.
pub fn check_session_slots<'a>(
    key: &str,
    slots: impl IntoIterator<Item = &'a Slot>,
    known: &[&str],
    sources: &str,
) -> Result<()> {
    for slot in slots {
        if let Slot::Session(name) = slot
            && !known.contains(&name.as_str())
        {
            let fix = format!("say where to read it, as {{ {name} = \"data.id\" }} in {sources}");
            return Err(invalid(key, format!("nothing sets {{SESSION.{name}}}; {fix}")));
        }
    }
    Ok(())
}

/// A template's text with a [`MARK`] in place of each slot.
pub struct Marked {
    pub text: String,
    pub slots: Vec<Slot>,
}

impl Marked {
    pub fn new(key: &str, template: &str) -> Result<Self> {
        Self::with_names(key, template, Slot::in_request)
    }

    pub fn with_names(
        key: &str,
        template: &str,
        slot_named: fn(&str) -> Result<Option<Slot>, String>,
    ) -> Result<Self> {
        let (mut text, mut slots, mut rest) = (String::new(), Vec::new(), template);
        while let Some((before, after)) = rest.split_once('{') {
            text += before;
            let tail = after.trim_start_matches(|c| is_name_character(c) || c == '.');
            let name = &after[..after.len() - tail.len()];
            let slot = if tail.starts_with('}') { slot_named(name) } else { Ok(None) };
            match slot.map_err(|problem| invalid(key, problem))? {
                Some(_) if text.ends_with('{') && tail.starts_with("}}") => {
                    return Err(invalid(key, format!("write {{{name}}} with single braces")));
                }
                Some(slot) => {
                    slots.push(slot);
                    text.push(MARK);
                    rest = &tail[1..];
                }
                None => {
                    text.push('{');
                    rest = after;
                }
            }
        }
        Ok(Self { text: text + rest, slots })
    }
}
