//! Takes prompts from a run's queue and sends them. Any number of processes can do so at once.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::future::join;
use tokio::task::JoinSet;

use super::Settings;
use super::feed::Feed;
use super::judging::{Judging, Replies, Watch};
use super::report::{Summary, tally_timer};
use super::script::Script;
use super::stop::{BUDGET_SPENT, INTERRUPTED, Stop};
use crate::memory::{Claim, Journal, Memory, Run};
use crate::model::{Attempt, ErrorKind, Message, Notify, Outcome, lock};
use crate::send::{self, Context, Conversation, Interrupt, Plan};
use crate::wire::{Budget, end_stage};

/// How often to look for the prompts of a process that has died.
const PATROL: Duration = Duration::from_secs(2);
const IDLE_WAIT: Duration = Duration::from_millis(100);
const MOST_WARNINGS: usize = 20;

/// What this process has done so far.
#[derive(Default)]
pub struct Progress {
    pub done: AtomicU64,
    pub failed: AtomicU64,
}

pub struct Worker {
    memory: Memory,
    run: Run,
    run_id: Arc<str>,
    settings: Settings,
    plan: Plan,
    shared: Vec<Message>,
    /// Set once the run has one, which a process that joins later may give it.
    budget: OnceLock<Arc<Budget>>,
    feed: tokio::sync::Mutex<Feed>,
    stop: Stop,
    judges: Watch,
    interrupt: Interrupt,
    notify: Notify,
    warned: Mutex<HashSet<String>>,
    pub progress: Progress,
}

impl Worker {
    pub fn new(
        memory: Memory,
        run: Run,
        settings: Settings,
        plan: Plan,
        interrupt: Interrupt,
        notify: Notify,
    ) -> Result<Arc<Self>> {
        let run_id: Arc<str> = run.id.as_str().into();
        let feed = Feed::new(memory.clone(), run_id.clone(), settings.concurrency);
        Ok(Arc::new(Self {
            shared: settings.shared(&|digest| memory.required_media(digest))?,
            budget: OnceLock::new(),
            run_id,
            feed: feed.into(),
            stop: Stop::default(),
            judges: Watch::default(),
            warned: Mutex::default(),
            progress: Progress::default(),
            memory,
            run,
            settings,
            plan,
            interrupt,
            notify,
        }))
    }

    /// Works until the run is finished, by this process or by others, or until it has to stop.
    pub async fn work(self: &Arc<Self>) -> Result<Run> {
        loop {
            match self.work_under_lease().await {
                Err(_) if self.memory.has_lost_lease() => {
                    (self.notify)(
                        "this process was silent for so long that others took over its prompts; joining again",
                    );
                    self.feed.lock().await.forget();
                    self.stop.forget_refused();
                    self.memory.rejoin()?;
                }
                result => return result,
            }
        }
    }

    async fn work_under_lease(self: &Arc<Self>) -> Result<Run> {
        self.fill_in_verdicts().await?;
        let mut told = false;
        while !self.must_stop() && self.memory.unfinished(&self.run_id)? > 0 {
            let is_shared = self.patrol().await?;
            let took_any = self.drain().await?;
            self.memory.finish_items(&self.run_id, self.stop.conclude()).await?;
            if !took_any {
                if is_shared && !std::mem::replace(&mut told, true) {
                    (self.notify)("other processes are sending the last prompts; waiting for them");
                }
                tokio::time::sleep(IDLE_WAIT).await;
            }
        }
        self.wait_for_verdicts().await?;
        let stopped = self.stop.reason();
        if stopped.is_some() {
            self.memory.free_own(&self.run_id).await?;
        }
        // Also clears the reason of another process, which stopped while this one went on.
        self.memory.set_stopped(&self.run_id, stopped.as_deref()).await?;
        self.store_tallies().await?;
        Ok(Run { stopped, ..self.run.clone() })
    }

    /// Judges the replies that were left without a verdict. It comes before any send, so that a
    /// judge that still fails costs no call of the target.
    async fn fill_in_verdicts(&self) -> Result<()> {
        if !self.lacks_verdicts()? {
            return Ok(());
        }
        self.patrol().await?;
        let judging = Judging {
            memory: self.memory.clone(),
            run_id: self.run_id.clone(),
            converts: self.settings.converts(),
            scorers: self.plan.scorers.clone(),
            replies: Replies::Unjudged,
            objective: None,
            budget: self.budget.get().cloned(),
            concurrency: self.settings.concurrency,
            interrupt: self.interrupt.clone(),
            notify: self.notify.clone(),
        };
        judging.run().await?.stopped.iter().for_each(|reason| self.stop.set(reason));
        Ok(())
    }

    /// A prompt leaves the queue with its reply, so another process may still be asking its judge.
    async fn wait_for_verdicts(&self) -> Result<()> {
        let names: Vec<_> = self.plan.scorers.iter().map(|scorer| scorer.name.as_str()).collect();
        while self.plan.scorers.iter().any(|scorer| scorer.linked.asks_a_model())
            && self.stop.reason().is_none()
            && !*self.interrupt.borrow()
            && self.memory.is_awaiting_verdicts(&self.run_id, &names)?
        {
            tokio::time::sleep(IDLE_WAIT).await;
        }
        Ok(())
    }

    fn lacks_verdicts(&self) -> Result<bool> {
        Ok(!self.plan.scorers.is_empty() && Summary::of(&self.memory, &self.run)?.unjudged > 0)
    }

    async fn store_tallies(&self) -> Result<()> {
        self.memory.store_tallies(&self.run_id, self.settings.converts()).await
    }

    fn must_stop(&self) -> bool {
        if *self.interrupt.borrow() {
            self.stop.set(INTERRUPTED);
        } else if self.budget.get().is_some_and(|budget| budget.is_spent()) {
            self.stop.set(BUDGET_SPENT);
        }
        self.stop.reason().is_some() || self.memory.has_lost_lease()
    }

    /// Stops the run for an error, unless joining again will mend it.
    fn halt(&self, error: &anyhow::Error) {
        if !self.memory.has_lost_lease() {
            self.stop.set(&error.to_string());
        }
    }

    /// Catches up with the other processes, and says whether any holds items.
    async fn patrol(&self) -> Result<bool> {
        if self.budget.get().is_none()
            && self.memory.run_with_id(&self.run_id)?.is_some_and(|run| run.calls_left.is_some())
        {
            self.budget.get_or_init(|| Arc::new(Budget::new(&self.run_id)));
        }
        self.memory.free_abandoned(&self.run_id).await
    }

    /// Starts as many lanes as are missing, which look for free items anew.
    async fn fill(self: &Arc<Self>, lanes: &mut JoinSet<Result<bool>>) {
        self.feed.lock().await.look_anew();
        for _ in lanes.len()..self.settings.concurrency.max(1) {
            lanes.spawn(self.clone().lane());
        }
    }

    /// Sends until no item is free, and says whether any was.
    async fn drain(self: &Arc<Self>) -> Result<bool> {
        let mut lanes = JoinSet::new();
        self.fill(&mut lanes).await;
        let (mut took_any, mut error) = (false, None);
        let mut patrol = tokio::time::interval_at(tokio::time::Instant::now() + PATROL, PATROL);
        patrol.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut tally = tally_timer();
        loop {
            let result = tokio::select! {
                lane = lanes.join_next() => match lane {
                    Some(lane) => lane?,
                    None => return error.map_or(Ok(took_any), Err),
                },
                _ = patrol.tick() => {
                    let patrolled = self.patrol().await;
                    // What is freed must not wait for the slowest reply.
                    self.fill(&mut lanes).await;
                    patrolled.map(|_| false)
                }
                _ = tally.tick() => self.store_tallies().await.map(|()| false),
            };
            match result {
                Ok(took) => took_any |= took,
                Err(cause) => {
                    self.halt(&cause);
                    error.get_or_insert(cause);
                }
            }
        }
    }

    /// Holds one conversation after another. Each result is committed while the next is begun. It
    /// is queued first, so it is durable by the time that the next request leaves.
    async fn lane(self: Arc<Self>) -> Result<bool> {
        let (mut result, mut unstored) = (Ok(false), None::<Arc<Journal>>);
        loop {
            end_stage().await;
            let next = self.next().await;
            // If this one made a request, the next will too, and its commit takes this along.
            if let (Ok(Some(_)), Some(journal)) = (&next, &unstored)
                && journal.read(|attempt| !attempt.wire.is_empty())
            {
                journal.defer();
            }
            let next = pin!(async {
                let Some((claim, conversation, first)) = next? else { return Ok(None) };
                self.converse(claim, conversation, first).await.map(Some)
            });
            let (stored, next) = join(self.store(unstored.take()), next).await;
            result = stored.and(result);
            match next.inspect_err(|error| self.halt(error))? {
                Some(last) => (result, unstored) = (result.map(|_| true), last),
                None => return result,
            }
        }
    }

    async fn store(&self, journal: Option<Arc<Journal>>) -> Result<()> {
        let Some(journal) = journal else { return Ok(()) };
        journal.commit().await.inspect_err(|error| self.halt(error))
    }

    /// The first attempt gets its id under the lock, so that ids are in the order of the prompts.
    async fn next(&self) -> Result<Option<(Claim, Conversation, Attempt)>> {
        let mut feed = self.feed.lock().await;
        if self.must_stop() {
            return Ok(None);
        }
        let claim = feed.next().await?.filter(|_| !self.must_stop());
        Ok(claim.map(|claim| {
            let conversation = Conversation::default();
            let first = conversation.next_attempt(&self.plan.target);
            (claim, conversation, first)
        }))
    }

    /// Sends one script, turn by turn, until a turn fails. Gives what is left to commit.
    async fn converse(
        &self,
        Claim { item, retaken, script }: Claim,
        mut conversation: Conversation,
        first: Attempt,
    ) -> Result<Option<Arc<Journal>>> {
        let mut script: Script = serde_json::from_str(&script)
            .context("memory holds a prompt that this version cannot read")?;
        let inputs = self.settings.inputs(&mut script, item.prompt(), &self.shared, &|digest| {
            self.memory.required_media(digest)
        })?;
        script.labels.extend(self.settings.labels.clone());
        let objective = script.objective.or_else(|| self.settings.objective.clone());

        let (turns, mut first, mut latest) = (inputs.len() as i64, Some(first), None::<Context>);
        let mut unstored = None;
        for input in inputs {
            self.store(unstored.take()).await?;
            let mut attempt =
                first.take().unwrap_or_else(|| conversation.next_attempt(&self.plan.target));
            (attempt.run_id, attempt.prompt, attempt.arm) =
                (Some(self.run_id.clone()), Some(item.prompt()), item.arm());
            (attempt.labels, attempt.objective) = (script.labels.clone(), objective.clone());
            let (turn, context) = (
                attempt.turn,
                Context::recorded(&self.memory, attempt, self.budget.get().cloned()),
            );
            let journal = context.scope.journal.clone();
            if retaken && turn == 1 {
                journal.supersede_earlier();
            }
            let settle = |journal: &Journal| {
                for finished in journal
                    .read(|attempt| self.stop.finished_by(attempt, item, retaken, turn == turns))
                {
                    journal.finish_item(&self.run_id, finished);
                }
                journal.read(|attempt| {
                    attempt.outcome != Outcome::Interrupted
                        && attempt.error_kind != Some(ErrorKind::Budget)
                })
            };
            let (plan, interrupt) = (&self.plan, self.interrupt.clone());
            let has_row =
                send::perform(plan, &conversation, input, &context, interrupt, settle).await;
            if !plan.scorers.is_empty()
                && let Some(reason) = journal.read(|attempt| self.judges.take(&attempt.scores))
            {
                self.stop.set(&reason);
            }
            unstored = has_row.then(|| journal.clone());
            if has_row || latest.is_none() {
                latest = Some(context);
            }
            if turn == turns || !journal.read(|attempt| attempt.outcome.is_result()) {
                break;
            }
            journal.read(|attempt| conversation.remember(attempt));
        }

        let Some(context) = latest else { return Ok(None) };
        if !conversation.session.is_empty() {
            self.store(unstored.take()).await?;
            Box::pin(send::close(&self.plan.target, &conversation, &context)).await?;
        }
        context.scope.journal.read(|attempt| self.count(attempt));
        Ok(unstored)
    }

    fn count(&self, attempt: &Attempt) {
        self.progress.done.fetch_add(1, Ordering::Relaxed);
        if attempt.outcome == Outcome::Failed {
            self.progress.failed.fetch_add(1, Ordering::Relaxed);
        }
        for warning in &attempt.warnings {
            let mut warned = lock(&self.warned);
            if warned.len() < MOST_WARNINGS && warned.insert(warning.clone()) {
                (self.notify)(&format!("warning: {warning}"));
            }
        }
    }
}
