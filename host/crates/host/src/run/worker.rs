//! Takes prompts from a run's queue and sends them. Any number of processes can do so at once.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::task::JoinSet;
use witwire_core::{Allowance, Attempt, Error, ErrorKind, Message, Notify, Outcome, lock};
use witwire_record::{Claim, Journal, Record, StoredRun};
use witwire_wire::Budget;

use super::Settings;
use super::feed::Feed;
use super::judging::{Judging, Replies, Watch};
use super::script::Script;
use super::stop::{INTERRUPTED, Stop};
use super::upkeep;
use crate::results::Summary;
use crate::turn::{Context, Conversation, Plan};

/// How often to look for the prompts of a process that has died.
const PATROL: Duration = Duration::from_secs(2);
const IDLE_WAIT: Duration = Duration::from_millis(100);
const MOST_WARNINGS: usize = 20;

/// What this process has done so far.
#[derive(Default)]
pub struct Progress {
    /// How many prompts were left when it began.
    pub queued: i64,
    pub done: AtomicU64,
    pub failed: AtomicU64,
    /// Set once the run has one, which a process that joins later may give it.
    budget: OnceLock<Arc<Budget>>,
}

impl Progress {
    pub fn is_out_of_budget(&self) -> bool {
        self.budget.get().is_some_and(|budget| budget.is_spent())
    }
}

/// This process's part in sending a stored prompt set. Any number of processes can take part.
pub struct Run {
    record: Record,
    run: StoredRun,
    run_id: Arc<str>,
    settings: Settings,
    plan: Arc<Plan>,
    shared: Vec<Message>,
    feed: tokio::sync::Mutex<Feed>,
    stop: Stop,
    judges: Watch,
    notify: Notify,
    warned: Mutex<HashSet<String>>,
    pub progress: Arc<Progress>,
}

impl Run {
    pub(super) fn new(
        record: &Record,
        run: StoredRun,
        settings: Settings,
        mut plan: Plan,
        notify: Notify,
    ) -> Result<Self> {
        plan.converters.is_control = settings.is_control;
        let run_id: Arc<str> = run.id.as_str().into();
        let feed = Feed::new(record.clone(), run_id.clone(), settings.concurrency);
        Ok(Self {
            shared: settings.shared(&|digest| record.required_media(digest))?,
            run_id: run_id.clone(),
            feed: feed.into(),
            stop: Stop::default(),
            judges: Watch::default(),
            warned: Mutex::default(),
            progress: Arc::new(Progress {
                queued: record.unfinished(&run_id)?,
                ..Progress::default()
            }),
            record: record.clone(),
            plan: plan.into(),
            run,
            settings,
            notify,
        })
    }

    pub fn id(&self) -> &str {
        &self.run_id
    }

    /// Works until the run is finished, by this process or by others, or until it has to stop.
    pub async fn work(self) -> Result<Summary, Error> {
        let this = Arc::new(self);
        Ok(Summary::of(&this.record, &this.work_through_lapses().await?)?)
    }

    async fn work_through_lapses(self: &Arc<Self>) -> Result<StoredRun> {
        loop {
            match self.work_under_lease().await {
                Err(_) if self.record.has_lost_lease() => {
                    (self.notify)(
                        "this process was silent for so long that others took over its prompts; joining again",
                    );
                    self.feed.lock().await.forget();
                    self.stop.forget_refused();
                    self.record.rejoin()?;
                }
                result => return result,
            }
        }
    }

    async fn work_under_lease(self: &Arc<Self>) -> Result<StoredRun> {
        self.fill_in_verdicts().await?;
        let mut told = false;
        while !self.must_stop() && self.record.unfinished(&self.run_id)? > 0 {
            let is_shared = self.patrol().await?;
            let took_any = self.drain().await?;
            self.record.finish_items(&self.run_id, self.stop.conclude()).await?;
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
            self.record.free_own(&self.run_id).await?;
        }
        // Also clears the reason of another process, which stopped while this one went on.
        self.record.set_stopped(&self.run_id, stopped.as_deref()).await?;
        upkeep::at_the_end(&self.record, &self.run).await?;
        Ok(StoredRun { stopped, ..self.run.clone() })
    }

    /// Judges the replies that were left without a verdict. It comes before any send, so that a
    /// judge that still fails costs no call of the target.
    async fn fill_in_verdicts(&self) -> Result<()> {
        if !self.lacks_verdicts()? {
            return Ok(());
        }
        self.patrol().await?;
        let judging = Judging {
            record: self.record.clone(),
            run: self.run.clone(),
            scorers: self.plan.scorers.clone(),
            replies: Replies::Unjudged,
            objective: None,
            budget: self.progress.budget.get().cloned(),
            concurrency: self.settings.concurrency,
            stop: self.plan.stop.clone(),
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
            && !self.plan.stop.is_cancelled()
            && self.record.is_awaiting_verdicts(&self.run_id, &names)?
        {
            tokio::time::sleep(IDLE_WAIT).await;
        }
        Ok(())
    }

    fn lacks_verdicts(&self) -> Result<bool> {
        Ok(!self.plan.scorers.is_empty() && Summary::of(&self.record, &self.run)?.unjudged > 0)
    }

    fn must_stop(&self) -> bool {
        if self.plan.stop.is_cancelled() {
            self.stop.set(INTERRUPTED);
        } else if let Some(refusal) = self.progress.budget.get().and_then(|budget| budget.refusal())
        {
            self.stop.set(refusal);
        }
        self.stop.reason().is_some() || self.record.has_lost_lease()
    }

    /// Stops the run for an error, unless joining again will mend it.
    fn halt(&self, error: &anyhow::Error) {
        if !self.record.has_lost_lease() {
            self.stop.set(&error.to_string());
        }
    }

    /// Catches up with the other processes, and says whether any holds items.
    async fn patrol(&self) -> Result<bool> {
        let limits = self.record.allowance(self.run.budget_id())?;
        if limits != Allowance::default() || self.progress.budget.get().is_some() {
            self.progress
                .budget
                .get_or_init(|| Arc::new(Budget::new(self.run.budget_id())))
                .note_limits(limits);
        }
        self.record.free_abandoned(&self.run_id).await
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
        let mut tally = upkeep::timer();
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
                _ = tally.tick() => upkeep::on_the_way(&self.record, &self.run).await.map(|()| false),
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

    /// Holds one conversation after another, and says whether there was any.
    async fn lane(self: Arc<Self>) -> Result<bool> {
        let mut took_any = false;
        while let Some((claim, conversation, first)) = self.next().await? {
            self.converse(claim, conversation, first).await.inspect_err(|it| self.halt(it))?;
            took_any = true;
        }
        Ok(took_any)
    }

    /// The first attempt gets its id under the lock, so that ids are in the order of the prompts.
    async fn next(&self) -> Result<Option<(Claim, Conversation, Context)>> {
        let mut feed = self.feed.lock().await;
        if self.must_stop() {
            return Ok(None);
        }
        let claim = feed.next().await?.filter(|_| !self.must_stop());
        Ok(claim.map(|claim| {
            let conversation = Conversation::start(&self.record, self.plan.clone());
            let first = conversation.begin(self.progress.budget.get().cloned());
            (claim, conversation, first)
        }))
    }

    /// Sends one script, turn by turn, until a turn fails.
    async fn converse(
        &self,
        Claim { item, retaken, script }: Claim,
        mut conversation: Conversation,
        first: Context,
    ) -> Result<()> {
        let mut script: Script = serde_json::from_str(&script)
            .context("memory holds a prompt that this version cannot read")?;
        let place @ (prompt, repetition) = item.place(self.run.repeats);
        let inputs = self.settings.inputs(&mut script, place, &self.shared, &|digest| {
            self.record.required_media(digest)
        })?;

        let (turns, mut first, mut latest) = (inputs.len() as i64, Some(first), None::<Context>);
        for input in inputs {
            let context = first
                .take()
                .unwrap_or_else(|| conversation.begin(self.progress.budget.get().cloned()));
            let journal = context.scope.journal.clone();
            let turn = journal.edit(|attempt| {
                (attempt.run_id, attempt.prompt, attempt.repetition, attempt.arm) =
                    (Some(self.run_id.clone()), Some(prompt), repetition, item.arm());
                attempt.turn
            });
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
            let has_row = conversation.perform(input, &context, settle).await;
            if !self.plan.scorers.is_empty()
                && let Some(reason) = journal.read(|attempt| self.judges.take(&attempt.scores))
            {
                self.stop.set(&reason);
            }
            if has_row {
                journal.commit().await?;
            }
            if has_row || latest.is_none() {
                latest = Some(context);
            }
            if turn == turns || !journal.read(|attempt| attempt.outcome.is_result()) {
                break;
            }
            journal.read(|attempt| conversation.history.remember(attempt));
        }

        let Some(context) = latest else { return Ok(()) };
        if conversation.has_session() && context.scope.journal.is_stored() {
            self.count(&conversation.close().await?.attempt);
        } else {
            context.scope.journal.read(|attempt| self.count(attempt));
        }
        Ok(())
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
