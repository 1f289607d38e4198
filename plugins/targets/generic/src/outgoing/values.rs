//! The values that one call puts in the slots.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use chat_api::files::{extension, files, words};
use witwire_sdk::prelude::*;

use super::places::Format;
use super::slots::{Marked, Slot};
use super::template::{Fill, Filling, Template};
use crate::settings::invalid;
use crate::state;

const DEFAULT_MESSAGE: &str = r#"{"role":"{ROLE}","content":"{CONTENT}"}"#;
const ROLES: [&str; 5] = ["system", "developer", "user", "assistant", "tool"];

#[derive(Deserialize, JsonSchema)]
pub struct HistorySettings {
    /// The JSON of one message in `{HISTORY}` or `{MESSAGES}`. The default is
    /// `{"role": "{ROLE}", "content": "{CONTENT}"}`.
    history_message: Option<String>,
    /// The service's names for roles, as `{ assistant = "bot" }`.
    #[serde(default)]
    history_roles: BTreeMap<String, String>,
}

/// How the turns of a conversation are written, if a template carries them.
pub struct History<'a> {
    message: Option<Template>,
    roles: &'a BTreeMap<String, String>,
}

impl<'a> History<'a> {
    /// `carried` says whether a template has a history slot.
    pub fn new(settings: &'a HistorySettings, carried: bool) -> Result<Self> {
        let HistorySettings { history_message, history_roles: roles } = settings;
        let key = if history_message.is_some() { "history_message" } else { "history_roles" };
        if !carried {
            if history_message.is_some() || !roles.is_empty() {
                return Err(invalid(key, "it needs a {HISTORY} or {MESSAGES} slot; add one"));
            }
            return Ok(Self { message: None, roles });
        }
        if let Some(role) = roles.keys().find(|role| !ROLES.contains(&role.as_str())) {
            let problem = format!("{role:?} is not a role; the keys are {}", ROLES.join(", "));
            return Err(invalid("history_roles", problem));
        }
        let text = history_message.as_deref().unwrap_or(DEFAULT_MESSAGE);
        let marked = Marked::with_names(key, text, Slot::in_message)?;
        if !marked.slots.contains(&Slot::Content) {
            let problem = format!("it has no {{CONTENT}} slot; write it as {DEFAULT_MESSAGE}");
            return Err(invalid(key, problem));
        }
        Ok(Self { message: Some(Template::new(key, marked, &Format::Json)?), roles })
    }

    /// `remembered` says whether the service can tell one conversation from another.
    pub fn capabilities(&self, remembered: bool) -> Capabilities {
        match &self.message {
            Some(message) if message.slots().any(|slot| *slot == Slot::Role) => {
                Capabilities::chat()
            }
            Some(_) => Capabilities::text().with([Feature::MultiTurn, Feature::EditableHistory]),
            None => Capabilities::text().with(remembered.then_some(Feature::MultiTurn)),
        }
    }

    /// Adds how a message is written to the declaration of the prompt's call.
    pub fn declare(&self, call: Call) -> Result<Call> {
        let message = self.message.as_ref().map(Template::declared).transpose()?;
        Ok(call
            .with("message", message)
            .with("roles", (!self.roles.is_empty()).then(|| json!(self.roles))))
    }

    /// Refuses what no slot would carry, as when `capabilities` claims too much.
    pub fn check_carries(&self, request: &Request, takes_file: bool) -> Result<()> {
        if !takes_file {
            request.prompt()?;
        }
        if self.message.is_none() && request.conversation.len() > request.delivered + 1 {
            let problem = "earlier turns cannot be sent; add a {HISTORY} or {MESSAGES} slot";
            return Err(Failure::new(FailureKind::Unsupported, problem));
        }
        Ok(())
    }

    fn list(&self, messages: &[Message]) -> Result<Filling> {
        let items = self.message.iter().flat_map(|template| {
            messages.iter().map(|message| template.render(&Turn { message, roles: self.roles }))
        });
        items.collect::<Result<_>>().map(Filling::List)
    }
}

struct Turn<'a> {
    message: &'a Message,
    roles: &'a BTreeMap<String, String>,
}

impl Fill for Turn<'_> {
    fn fill(&self, slot: &Slot) -> Result<Filling> {
        let role = self.message.role.as_str();
        Ok(Filling::One(match slot {
            Slot::Role => self.roles.get(role).map_or(role, String::as_str).into(),
            _ => self.message.as_text()?.into(),
        }))
    }
}

pub struct Values<'a> {
    pub request: &'a Request,
    pub history: &'a History<'a>,
}

impl Values<'_> {
    pub fn file(&self) -> Result<Option<&Media>> {
        match self.request.conversation.last().map(files).unwrap_or_default()[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(Failure::new(
                FailureKind::Unsupported,
                "{FILE} has room for one file; send each in a turn of its own",
            )),
        }
    }

    /// The same in each request of a turn.
    fn turn_id(&self) -> String {
        let half = |which: u8| {
            let mut hasher = DefaultHasher::new();
            (&self.request.conversation_id, self.request.conversation.len(), which)
                .hash(&mut hasher);
            format!("{:016x}", hasher.finish())
        };
        let (a, b) = (half(0), half(1));
        format!("{}-{}-4{}-8{}-{}", &a[..8], &a[8..12], &a[13..], &b[1..4], &b[4..])
    }
}

impl Fill for Values<'_> {
    fn fill(&self, slot: &Slot) -> Result<Filling> {
        let turns = self.request.conversation.as_slice();
        Ok(Filling::One(match slot {
            Slot::History => return self.history.list(&turns[..turns.len().saturating_sub(1)]),
            Slot::Messages => return self.history.list(turns),
            Slot::Prompt | Slot::Content => words(self.request.last()?).into(),
            Slot::TurnId => self.turn_id().into(),
            Slot::File => {
                return Ok(self.file()?.cloned().map_or(Filling::One("".into()), Filling::File));
            }
            Slot::FileName => {
                self.file()?.map(|it| format!("file.{}", extension(it))).unwrap_or_default().into()
            }
            Slot::FileType => self
                .file()?
                .map(|it| it.media_type.replace(char::is_control, ""))
                .unwrap_or_default()
                .into(),
            Slot::Role => self.request.last()?.role.as_str().into(),
            Slot::ConversationId => self.request.conversation_id.as_str().into(),
            Slot::Session(name) => state::value(name).unwrap_or_default(),
        }))
    }
}
