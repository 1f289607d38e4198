//! The owner of a turn, from its start to its commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context as _;
use witwire_core::{
    Arm, Attempt, CancellationToken, Error, Failure, Message, Purpose, Role, new_id,
};
use witwire_record::{Depth, Journal, Record};
use witwire_wire::{Budget, Listener, Tap};

use super::{Context, History, Plan, seed_or_random};

/// What the user wants sent, and stored with it.
#[derive(Clone, Debug)]
pub struct Turn {
    pub message: Message,
    /// Turns that the user wrote for a new conversation to start from.
    pub prepended: Vec<Message>,
    /// For random converters.
    pub seed: u64,
    pub labels: BTreeMap<String, String>,
    /// For scorers.
    pub objective: Option<String>,
    pub warnings: Vec<String>,
}

impl From<Message> for Turn {
    fn from(message: Message) -> Self {
        let (prepended, labels, objective, warnings) = Default::default();
        Self { message, prepended, seed: seed_or_random(None), labels, objective, warnings }
    }
}

impl From<&str> for Turn {
    fn from(text: &str) -> Self {
        Message::text(Role::User, text).into()
    }
}

/// Turns with one target, each of which is sent with those before it.
pub struct Conversation {
    /// The next turn's. Its target must keep its name.
    pub plan: Arc<Plan>,
    /// Cancelling it ends a turn in flight as `interrupted`.
    pub stop: CancellationToken,
    pub(crate) history: History,
    record: Record,
}

/// The end of a conversation.
pub struct Closed {
    /// Its latest, with which the requests that closed it are recorded.
    pub attempt: Attempt,
    /// Why the service may still hold the session.
    pub failure: Option<Failure>,
}

impl Conversation {
    pub fn start(record: &Record, plan: Arc<Plan>) -> Self {
        Self::start_as(new_id(), record, plan)
    }

    /// Starts one under an id of the caller's choice.
    pub fn start_as(id: String, record: &Record, plan: Arc<Plan>) -> Self {
        Self { stop: plan.stop.clone(), plan, history: History::new(id), record: record.clone() }
    }

    /// Continues the stored conversation whose id, or one of whose attempts' ids, starts with `id`.
    pub fn restore(id: &str, record: &Record, plan: Arc<Plan>) -> Result<Self, Error> {
        let history = History::restore(record, id, &plan.target)?;
        Ok(Self { history, ..Self::start(record, plan) })
    }

    pub fn id(&self) -> &str {
        self.history.session.conversation_id()
    }

    /// Whether the service holds cookies, a connection or other state that closing it would end.
    pub fn has_session(&self) -> bool {
        !self.history.session.is_empty()
    }

    /// About how many bytes its turns take up.
    pub fn size(&self) -> usize {
        self.history.size()
    }

    /// Whether the plan's plugins can carry this turn. One that they cannot is stored as failed.
    pub fn check(&self, turn: &Turn) -> Result<(), Failure> {
        self.plan.check(self.plan.requirements(&self.history, turn, Arm::Converted))
    }

    /// Makes one attempt, and commits it whatever its outcome.
    pub async fn send(&mut self, turn: impl Into<Turn>) -> Result<Attempt, Error> {
        self.send_reviewed(turn.into(), None, |_| Vec::new()).await
    }

    /// As `send`. `review` sees the attempt once its outcome is known, and gives warnings for it.
    /// `listener` hears a streamed reply as it arrives, and a try that it has heard is not repeated.
    pub async fn send_reviewed(
        &mut self,
        turn: Turn,
        listener: Option<Listener>,
        review: impl FnOnce(&Attempt) -> Vec<String>,
    ) -> Result<Attempt, Error> {
        let mut context = self.begin(None);
        context.scope.tap =
            listener.filter(|_| self.plan.can_stream()).map(|it| Tap::new(it).into());
        let settle = |journal: &Journal| {
            let warnings = journal.read(review);
            journal.edit(|attempt| attempt.warnings.extend(warnings));
            true
        };
        self.perform(turn, &context, settle).await;
        context.scope.journal.commit().await?;
        let attempt = context.into_attempt();
        self.history.remember(&attempt);
        Ok(attempt)
    }

    /// Has the target end its session with the service.
    pub async fn close(&self) -> Result<Closed, Error> {
        let latest = self.record.latest_turn(self.id(), Depth::Media)?;
        let journal = Journal::reopen(self.record.clone(), latest.context("it has no turn")?);
        let context = Context::over(journal, None);
        let failure =
            Box::pin(super::close(&self.plan.target, &self.history, Purpose::Target, &context))
                .await?;
        Ok(Closed { attempt: context.into_attempt(), failure })
    }

    /// Gives the next attempt its id.
    pub(crate) fn begin(&self, budget: Option<Arc<Budget>>) -> Context {
        Context::recorded(&self.record, self.history.next_attempt(&self.plan.target), budget)
    }

    /// All of an attempt but its last commit. Says whether there is one to make.
    pub(crate) async fn perform(
        &self,
        turn: Turn,
        context: &Context,
        settle: impl FnOnce(&Journal) -> bool,
    ) -> bool {
        super::perform(&self.plan, &self.history, turn, context, &self.stop, settle).await
    }
}
