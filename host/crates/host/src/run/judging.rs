//! Judges the stored replies of a run. The target is not called.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::task::JoinSet;
use witwire_core::{Attempt, CancellationToken, ErrorKind, Notify, Score, lock};
use witwire_record::{Journal, Record, StoredRun};
use witwire_wire::Budget;

use super::stop::INTERRUPTED;
use super::upkeep;
use crate::turn;
use crate::turn::{Context, History, Scorer};

/// After this many refusals in a row, a judge's key is at fault and not the replies.
const MOST_AUTH_FAILURES: usize = 5;
/// The bytes of the conversations that are kept for their later turns.
const MOST_KEPT: usize = 256 << 20;
const TURN_WAIT: Duration = Duration::from_millis(200);

/// Follows the scorers' results, to see when asking further is of no use.
#[derive(Default)]
pub struct Watch(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    refusals_in_a_row: HashMap<String, usize>,
    failures: i64,
    first_failure: Option<String>,
    hopeless: Option<String>,
}

impl Watch {
    /// Takes in the scores just made, and gives the reason to stop if there is one.
    pub fn take(&self, scores: &[Score]) -> Option<String> {
        let mut seen = lock(&self.0);
        for Score { name, verdict, error_kind, .. } in scores {
            if *error_kind != Some(ErrorKind::Auth) {
                seen.refusals_in_a_row.remove(name);
            }
            let Err(error) = verdict else { continue };
            seen.failures += 1;
            seen.first_failure.get_or_insert_with(|| format!("{name}: {error}"));
            let reason = match error_kind {
                Some(ErrorKind::Budget) => error.trim_start_matches("budget: ").to_owned(),
                Some(ErrorKind::Quota) => format!("the quota of {name} is spent ({error})"),
                Some(ErrorKind::Auth) => {
                    let refusals = seen.refusals_in_a_row.entry(name.clone()).or_default();
                    *refusals += 1;
                    if *refusals < MOST_AUTH_FAILURES {
                        continue;
                    }
                    format!("the key of {name} keeps failing ({error})")
                }
                _ => continue,
            };
            seen.hopeless.get_or_insert(reason);
        }
        seen.hopeless.clone()
    }
}

/// The conversations that are being judged, so that each is read once.
#[derive(Default)]
struct Histories {
    open: HashMap<String, (Arc<History>, usize)>,
    size: usize,
}

impl Histories {
    fn of(&mut self, record: &Record, attempt: &Attempt) -> Result<Arc<History>> {
        let id = &attempt.conversation_id;
        let (history, size) = match self.open.remove(id) {
            Some((history, size)) => {
                self.size -= size;
                (history, size)
            }
            None => {
                let history = History::for_judging(record, id)?;
                let size = history.size();
                (Arc::new(history), size)
            }
        };
        if self.size > MOST_KEPT {
            *self = Self::default();
        }
        if attempt.turn < history.latest_turn() {
            self.open.insert(id.clone(), (history.clone(), size));
            self.size += size;
        }
        Ok(history)
    }
}

/// Which of a run's replies to judge.
#[derive(Clone, Copy, PartialEq)]
pub enum Replies {
    All,
    /// Those on which a scorer has failed or not run.
    Unjudged,
}

pub struct Judging {
    pub record: Record,
    pub run: StoredRun,
    pub scorers: Vec<Scorer>,
    pub replies: Replies,
    /// For the attempts that have none.
    pub objective: Option<String>,
    pub budget: Option<Arc<Budget>>,
    pub concurrency: usize,
    pub stop: CancellationToken,
    pub notify: Notify,
}

/// What came of it.
#[derive(Default)]
pub struct Judged {
    /// Why it ended before the last reply.
    pub stopped: Option<String>,
    pub failures: i64,
    pub first_failure: Option<String>,
}

impl Judged {
    /// Takes in what came of the next run.
    pub fn add(&mut self, next: Self) {
        self.failures += next.failures;
        (self.first_failure, self.stopped) =
            (self.first_failure.take().or(next.first_failure), next.stopped);
    }
}

impl Judging {
    pub async fn run(self) -> Result<Judged> {
        let (this, watch) = (Arc::new(self), Arc::<Watch>::default());
        if this.wait_for_turn().await? {
            let judged = this.judge_all(&watch).await;
            this.record.end_judging(&this.run.id).await?;
            judged?;
            this.record.store_tallies(&this.run).await?;
        }
        let Seen { failures, first_failure, hopeless, .. } = std::mem::take(&mut *lock(&watch.0));
        let stopped = this.stop.is_cancelled().then(|| INTERRUPTED.to_owned()).or(hopeless);
        Ok(Judged { stopped, failures, first_failure })
    }

    /// Two processes that added to one attempt would number their exchanges alike.
    async fn wait_for_turn(&self) -> Result<bool> {
        let mut told = false;
        while !self.stop.is_cancelled() {
            if self.record.begin_judging(&self.run.id).await? {
                return Ok(true);
            }
            if !std::mem::replace(&mut told, true) {
                (self.notify)("another process is judging this run's replies; waiting for it");
            }
            tokio::time::sleep(TURN_WAIT).await;
        }
        Ok(false)
    }

    async fn judge_all(self: &Arc<Self>, watch: &Arc<Watch>) -> Result<()> {
        let names: Vec<_> = self.scorers.iter().map(|scorer| scorer.name.as_str()).collect();
        let lacking = (self.replies == Replies::Unjudged).then_some(&names[..]);
        let (mut tasks, mut tally) = (JoinSet::new(), upkeep::timer());
        let reads_history = self.scorers.iter().any(Scorer::reads_history);
        let (mut histories, no_turns) = (Histories::default(), Arc::<History>::default());
        for attempt in self.record.replies(&self.run.id, lacking) {
            if self.stop.is_cancelled() || watch.take(&[]).is_some() {
                break;
            }
            let attempt = attempt?;
            let history = match reads_history && attempt.turn > 1 {
                true => histories.of(&self.record, &attempt)?,
                false => no_turns.clone(),
            };
            tasks.spawn(self.clone().judge(attempt, history, watch.clone()));
            if tasks.len() >= self.concurrency {
                tasks.join_next().await.transpose()?.transpose()?;
            }
            if tally.tick().now_or_never().is_some() {
                self.record.store_tallies(&self.run).await?;
            }
        }
        while let Some(judged) = tasks.join_next().await {
            judged??;
        }
        Ok(())
    }

    async fn judge(
        self: Arc<Self>,
        mut attempt: Attempt,
        conversation: Arc<History>,
        watch: Arc<Watch>,
    ) -> Result<()> {
        let (stored, mut scorers) = (std::mem::take(&mut attempt.scores), self.scorers.clone());
        if self.replies == Replies::Unjudged {
            let verdicts = || stored.iter().filter(|score| score.verdict.is_ok());
            scorers.retain(|scorer| verdicts().all(|score| score.name != scorer.name));
        }
        let context =
            Context::over(Journal::reopen(self.record.clone(), attempt), self.budget.clone());
        tokio::select! {
            biased;
            () = self.stop.cancelled() => {}
            () = turn::score(&scorers, &conversation, self.objective.as_deref(), &context) => {}
        }
        context.scope.journal.commit().await?;
        context.scope.journal.read(|attempt| watch.take(&attempt.scores));
        Ok(())
    }
}
