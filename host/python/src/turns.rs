//! `send`, alone or in a conversation, and `close`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use witwire_host::prompts::messages::WrittenMessage;
use witwire_host::prompts::read_media;
use witwire_host::{
    Attempt, Conversation, Error, Message, Piece, Plan, Recipe, Role, Turn, lock, probe,
    seed_or_random,
};

use crate::host::{Host, Loaded};
use crate::job::{Control, warn};
use crate::memory::Memory;
use crate::problem::{Class, Problem};
use crate::written::{self, Shaping};

/// What a Python `Conversation` holds.
#[derive(Default)]
pub struct Chat {
    /// None until a turn is stored.
    id: Mutex<Option<String>>,
    /// None before the first turn, after a close, and when only the record knows its turns.
    open: tokio::sync::Mutex<Option<Open>>,
}

struct Open {
    conversation: Conversation,
    _memory: Arc<Memory>,
}

impl Chat {
    pub fn new(id: Option<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    pub fn id(&self) -> Option<String> {
        lock(&self.id).clone()
    }

    /// Its next turn starts from the record.
    pub fn let_go(&self) {
        drop(self.open.try_lock().map(|mut open| open.take()));
    }

    fn take_turn(&self) -> Result<tokio::sync::MutexGuard<'_, Option<Open>>, Problem> {
        let message = "the conversation is in the middle of another call, so this one sent nothing; \
            wait for each turn, or give each task a conversation of its own";
        self.open.try_lock().map_err(|_| Problem::new(Class::Conflict, message))
    }

    fn open(&self, host: &Host, plan: Arc<Plan>) -> Result<Open, Error> {
        let memory = host.memory()?;
        let conversation = match self.id() {
            Some(id) => Conversation::restore(&id, &memory.record, plan)?,
            None => Conversation::start(&memory.record, plan),
        };
        Ok(Open { conversation, _memory: memory })
    }
}

#[derive(Deserialize)]
pub struct Send {
    shaping: Shaping,
    text: Option<String>,
    message: Option<WrittenMessage>,
    attach: Vec<PathBuf>,
}

impl Send {
    fn turn(mut self, is_first: bool, loaded: &Loaded) -> Result<Turn> {
        let mut message = match self.message {
            Some(message) => written::messages("prompt", vec![message])?.remove(0),
            None => Message::new(Role::User, self.text.map(Piece::text).into_iter().collect()),
        };
        for path in &self.attach {
            message.pieces.push(Piece::media(read_media(path)?));
        }
        ensure!(!message.pieces.is_empty(), "there is nothing to send; give a prompt or `attach`");
        ensure!(
            matches!(message.role, Role::User | Role::Tool),
            "a prompt must be the user's or a tool's; put any other message in `history`"
        );
        Ok(Turn {
            warnings: probe::disown(&mut message).into_iter().collect(),
            message: self.shaping.json_reply().apply(message),
            prepended: if is_first { self.shaping.take_prepended()? } else { Vec::new() },
            seed: seed_or_random(self.shaping.seed),
            labels: self.shaping.labels(&loaded.host.config),
            objective: self.shaping.objective,
        })
    }
}

async fn plan(loaded: &Loaded, recipe: Recipe) -> Result<Arc<Plan>, Error> {
    let load = || async {
        let plan = loaded.host.plan(&recipe).await?;
        plan.doubts().for_each(warn);
        Ok(Arc::new(plan))
    };
    loaded.plans.get_or(&serde_json::json!(recipe).to_string(), load).await
}

/// Without a `chat`, the turn is a conversation of its own, and any session is closed after it.
pub async fn send(
    host: Arc<Host>,
    chat: Option<Arc<Chat>>,
    request: Send,
    control: Control,
) -> Result<Attempt, Problem> {
    let (is_alone, chat) = (chat.is_none(), chat.unwrap_or_default());
    let mut slot = chat.take_turn()?;
    let permit = async { host.permits.acquire().await.context("the host is closed") };
    let _permit = control.unless_stopped(permit).await?;
    let loaded = control.unless_stopped(host.loaded()).await?;
    let recipe = request.shaping.recipe(&loaded.host.config);
    let turn = request.turn(chat.id().is_none(), &loaded)?;
    let open = match &mut *slot {
        Some(open) => open,
        none => {
            let plan = control.unless_stopped(plan(&loaded, recipe)).await?;
            if chat.id().is_none() {
                plan.check_first(&turn).map_err(Problem::refused)?;
            }
            none.insert(chat.open(&host, plan)?)
        }
    };
    let conversation = &mut open.conversation;
    if chat.id().is_some() {
        conversation.check(&turn).map_err(Problem::refused)?;
    }
    conversation.stop = control.stop;
    let attempt = match Box::pin(conversation.send(turn)).await {
        Ok(_) if is_alone && conversation.has_session() => conversation.close().await?.attempt,
        Ok(attempt) => attempt,
        Err(error) => {
            *slot = None;
            return Err(error.into());
        }
    };
    *lock(&chat.id) = Some(attempt.conversation_id.clone());
    attempt.warnings.iter().for_each(|warning| warn(warning));
    Ok(attempt)
}

pub async fn close(
    host: Arc<Host>,
    chat: Option<Arc<Chat>>,
    shaping: Shaping,
    control: Control,
) -> Result<(), Problem> {
    let chat = chat.unwrap_or_default();
    let after_any_turn = async { anyhow::Ok(chat.open.lock().await) };
    let mut slot = control.unless_stopped(after_any_turn).await?;
    let open = match slot.take() {
        _ if chat.id().is_none() => return Ok(()),
        Some(open) => open,
        None => {
            let loaded = control.unless_stopped(host.loaded()).await?;
            let recipe = shaping.recipe(&loaded.host.config);
            chat.open(&host, control.unless_stopped(plan(&loaded, recipe)).await?)?
        }
    };
    let failure = open.conversation.close().await?.failure;
    failure.map_or(Ok(()), |it| Err(Problem::failed(it.within("the session was not closed"))))
}
