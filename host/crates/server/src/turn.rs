//! A request's turn in a conversation: finds the conversation, sends, and keeps or closes it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::StreamExt;
use tokio::sync::oneshot;
use witwire_host::record::Depth;
use witwire_host::{Attempt, Conversation, Listener, Plan, Turn, lock};

use super::Server;
use super::admission::Slot;
use super::conversations::{Kept, Lease};
use super::error::{ApiError, ApiResult};
use super::fields::Fields;
use super::library::Model;

const CLOSED_AT_ONCE: usize = 32;

/// A conversation that one request has to itself.
pub struct Opened {
    pub lease: Lease,
    pub kept: Kept,
    pub is_new: bool,
}

/// A turn as a request asks for it.
pub struct Asked {
    pub plan: Arc<Plan>,
    pub turn: Turn,
    pub fields: Fields,
    /// Close the conversation afterwards.
    pub close: bool,
    pub listener: Option<Listener>,
}

impl Asked {
    pub fn new(model: &Model, plan: Arc<Plan>, mut turn: Turn) -> Self {
        if model.is_route
            && let Some(own) = turn.labels.insert("route".into(), model.name.clone())
            && own != model.name
        {
            turn.warnings.push("not kept, as a route sets it: the label route".into());
        }
        Self { plan, turn, fields: Fields::default(), close: false, listener: None }
    }
}

impl Server {
    pub(super) fn start(&self, plan: &Arc<Plan>) -> ApiResult<Opened> {
        let kept = Kept::new(Conversation::start(&self.record, plan.clone()));
        let (lease, _) = self.conversations.by_id(kept.id())?;
        Ok(Opened { lease, kept, is_new: true })
    }

    /// The conversation with this id, from here or from memory, or else a new one that has it.
    pub(super) fn open(&self, id: &str, plan: &Arc<Plan>) -> ApiResult<Opened> {
        let (lease, kept) = self.conversations.by_id(id)?;
        let (kept, is_new) = match kept {
            Some(kept) => (kept, false),
            None if self.record.latest_turn(id, Depth::Pieces)?.is_none() => {
                (Kept::new(Conversation::start_as(id.into(), &self.record, plan.clone())), true)
            }
            None => {
                let conversation = Conversation::restore(id, &self.record, plan.clone())
                    .map_err(|error| ApiError::conflict(format!("{error:#}")))?;
                (Kept::new(conversation), false)
            }
        };
        let (own, name) = (kept.conversation.plan.target.name.clone(), &plan.target.name);
        let opened = Opened { lease, kept, is_new };
        if own == *name {
            return Ok(opened);
        }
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
        mut opened: Opened,
        Asked { plan, turn, fields, close, listener }: Asked,
        conclude: impl FnOnce(&Attempt, &mut Kept) -> T + Send + 'static,
    ) -> ApiResult<T> {
        let conversation = &mut opened.kept.conversation;
        let earlier = std::mem::replace(&mut conversation.plan, plan);
        if let Err(failure) = conversation.check(&turn) {
            conversation.plan = earlier;
            return Err(self.refuse(opened, ApiError::of_failure(failure.kind, failure.message)));
        }
        let (reply, replied) = oneshot::channel();
        tokio::spawn(async move {
            let Opened { lease, mut kept, .. } = opened;
            let (mut evicted, sent) = (
                Vec::new(),
                self.attempt(&mut kept.conversation, turn, listener, fields, close).await,
            );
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

    async fn attempt(
        &self,
        conversation: &mut Conversation,
        turn: Turn,
        listener: Option<Listener>,
        fields: Fields,
        close: bool,
    ) -> Result<Attempt> {
        conversation.stop = lock(&self.give_up).clone();
        let attempt =
            conversation.send_reviewed(turn, listener, |attempt| fields.report(attempt)).await?;
        self.metrics.count_attempt(&attempt);
        Ok(if close { conversation.close().await?.attempt } else { attempt })
    }

    async fn expire(&self, (_lease, kept): (Lease, Kept)) {
        if let Err(error) = kept.conversation.close().await {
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
