//! A request's turn in a conversation: finds the conversation, sends, and keeps or closes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::StreamExt;
use tokio::sync::oneshot;

use super::Server;
use super::admission::Slot;
use super::conversations::{Kept, Lease};
use super::error::{ApiError, ApiResult};
use super::fields::Fields;
use super::library::Model;
use crate::memory::{Depth, Journal};
use crate::model::{Arm, Attempt};
use crate::send::{self, Context, Conversation, Input, Plan, Target};
use crate::wire::Session;

const CLOSED_AT_ONCE: usize = 32;

/// A conversation that one request has to itself.
pub struct Opened {
    pub lease: Lease,
    pub kept: Kept,
    pub is_new: bool,
}

pub struct Turn {
    pub plan: Plan,
    pub input: Input,
    pub labels: BTreeMap<String, String>,
    pub objective: Option<String>,
    pub warnings: Vec<String>,
    pub fields: Fields,
    /// Close the conversation afterwards.
    pub close: bool,
}

impl Turn {
    pub fn new(model: &Model, plan: Plan, input: Input, labels: BTreeMap<String, String>) -> Self {
        let (warnings, fields) = Default::default();
        let mut turn =
            Self { plan, input, labels, objective: None, warnings, fields, close: false };
        if model.is_route
            && let Some(own) = turn.labels.insert("route".into(), model.name.clone())
            && own != model.name
        {
            turn.warnings.push("not kept, as a route sets it: the label route".into());
        }
        turn
    }
}

impl Server {
    pub(super) fn start(&self, target: &Arc<Target>) -> ApiResult<Opened> {
        let kept = Kept::new(Conversation::default(), target.clone());
        let (lease, _) = self.conversations.by_id(kept.id())?;
        Ok(Opened { lease, kept, is_new: true })
    }

    /// The conversation with this id, from here or from memory, or else a new one that has it.
    pub(super) fn open(&self, id: &str, target: &Arc<Target>) -> ApiResult<Opened> {
        let (lease, kept) = self.conversations.by_id(id)?;
        let (kept, is_new) = match kept {
            Some(kept) => (kept, false),
            None if self.memory.conversation(id, Depth::Pieces)?.is_empty() => {
                let conversation = Conversation::with_session(Session::new(id.to_owned()));
                (Kept::new(conversation, target.clone()), true)
            }
            None => {
                let (conversation, _) = Conversation::restore(&self.memory, id, target)
                    .map_err(|error| ApiError::conflict(format!("{error:#}")))?;
                (Kept::new(conversation, target.clone()), false)
            }
        };
        let (opened, name) = (Opened { lease, kept, is_new }, &target.name);
        if opened.kept.target.name == *name {
            return Ok(opened);
        }
        let own = &opened.kept.target.name;
        let message = format!("the conversation {id} is with the target `{own}`, not `{name}`");
        Err(self.refuse(opened, ApiError::conflict(message)))
    }

    /// Gives a conversation back without a turn.
    pub(super) fn refuse(&self, opened: Opened, error: ApiError) -> ApiError {
        if !opened.is_new {
            self.conversations.give_back(opened.lease, opened.kept);
        }
        error
    }

    /// Makes the attempt, and gives what `conclude` makes of it. That may set the transcript by
    /// which the conversation is continued. A client that hangs up does not stop any of it.
    pub(super) async fn send<T: Send + 'static>(
        self: Arc<Self>,
        slot: Slot,
        opened: Opened,
        turn: Turn,
        conclude: impl FnOnce(&Attempt, &mut Kept) -> T + Send + 'static,
    ) -> ApiResult<T> {
        let (plan, conversation) = (&turn.plan, &opened.kept.conversation);
        let requirements = plan.requirements(conversation, &turn.input, Arm::Converted);
        if let Err(failure) = plan.check(requirements) {
            return Err(self.refuse(opened, ApiError::of_failure(failure.kind, failure.message)));
        }
        let (reply, replied) = oneshot::channel();
        tokio::spawn(async move {
            let (Opened { lease, mut kept, .. }, close) = (opened, turn.close);
            let (mut evicted, sent) = (Vec::new(), self.attempt(&mut kept, turn).await);
            let concluded = sent.map(|attempt| conclude(&attempt, &mut kept));
            // After a conflict or a fault of memory, only memory knows which turns the conversation has.
            match concluded.is_ok() && !close {
                true => evicted = self.conversations.keep(lease, kept),
                false => drop(lease),
            }
            drop(reply.send(concluded));
            // In this slot, so that sessions are never opened faster than they are closed.
            for conversation in evicted {
                self.expire(conversation).await;
            }
            drop(slot);
        });
        Ok(replied.await.context("the attempt ended without a result")??)
    }

    async fn attempt(&self, kept: &mut Kept, turn: Turn) -> Result<Attempt> {
        let Turn { plan, input, labels, objective, warnings, fields, close } = turn;
        kept.target = plan.target.clone();
        let conversation = &kept.conversation;
        let attempt =
            Attempt { labels, objective, warnings, ..conversation.next_attempt(&plan.target) };
        let (context, give_up) =
            (Context::recorded(&self.memory, attempt, None), self.give_up.subscribe());
        let settle = |journal: &Journal| {
            journal.edit(|attempt| fields.report(attempt));
            true
        };
        send::attempt(&plan, conversation, input, &context, give_up, settle).await?;
        if close {
            Box::pin(send::close(&plan.target, conversation, &context)).await?;
        }
        let attempt = context.into_attempt();
        self.metrics.count_attempt(&attempt);
        kept.conversation.remember(&attempt);
        Ok(attempt)
    }

    /// Runs the target's `close`, and gives the latest attempt, with which that is recorded.
    pub(super) async fn close(&self, kept: &Kept) -> Result<Attempt> {
        let latest = self.memory.conversation(kept.id(), Depth::Wire)?.pop();
        let latest = latest.context("memory has no turn of it")?;
        let context = Context::over(Journal::reopen(self.memory.clone(), latest), None);
        Box::pin(send::close(&kept.target, &kept.conversation, &context)).await?;
        Ok(context.into_attempt())
    }

    async fn expire(&self, (_lease, kept): (Lease, Kept)) {
        if let Err(error) = self.close(&kept).await {
            self.warn(&format!("the conversation {} was not closed: {error:#}", kept.id()));
        }
    }

    /// Ends the conversations that have been idle for this long.
    pub(super) async fn expire_idle(&self, timeout: Duration) {
        let expired = std::iter::from_fn(|| self.conversations.next_expired(timeout));
        let expired = futures_util::stream::iter(expired);
        expired.for_each_concurrent(CLOSED_AT_ONCE, |expired| self.expire(expired)).await;
    }
}
