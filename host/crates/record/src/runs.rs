//! Runs, their prompts, and the queue from which any number of processes take work.

use std::ops::Range;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::future::OptionFuture;
use witwire_core::Arm;

use super::Record;
use super::database::{Dialect, Row, Statement, sql};
use super::rows::Batch;

/// Bounds how long storing a prompt set keeps other processes from writing, and what it holds.
const PROMPTS_IN_A_COMMIT: usize = 2000;
const BYTES_IN_A_COMMIT: usize = 8 << 20;

#[derive(Clone, Debug)]
pub struct StoredRun {
    pub id: String,
    pub target: String,
    /// JSON, which only `run` reads.
    pub settings: String,
    pub prompts: i64,
    pub calls_left: Option<i64>,
    pub stopped: Option<String>,
    pub started_at: i64,
}

/// One prompt in one arm: twice its place, and one more for the control arm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item(pub i64);

impl Item {
    pub fn prompt(self) -> i64 {
        self.0 / 2
    }

    pub fn arm(self) -> Arm {
        if self.0 % 2 == 0 { Arm::Converted } else { Arm::Control }
    }

    pub(super) fn finish(self, run_id: &str) -> Statement {
        sql!("DELETE FROM queue WHERE run_id = ?1 AND item = ?2", run_id, self.0)
    }
}

/// An item that this process has taken.
pub struct Claim {
    pub item: Item,
    /// It was taken before, so it may have attempts already.
    pub retaken: bool,
    pub script: String,
}

const RUN: &str = "SELECT id, target, settings, prompts, calls_left, stopped, started_at FROM runs";
const RELEASE: &str = "UPDATE queue SET worker = NULL WHERE run_id = ?1 AND worker = ?2";

fn run(mut row: Row) -> Result<StoredRun> {
    Ok(StoredRun {
        id: row.take()?,
        target: row.take()?,
        settings: row.take()?,
        prompts: row.take()?,
        calls_left: row.take()?,
        stopped: row.take()?,
        started_at: row.take()?,
    })
}

impl Record {
    pub async fn store_media(&self, sha256: &str, data: &Bytes) -> Result<()> {
        let mut batch = Batch::new(self);
        batch.media(sha256, data);
        batch.commit().await
    }

    /// Stores a run with its prompts. The run's own row comes last, so that no other process finds
    /// half of it.
    pub async fn create_run(
        &self,
        run: &StoredRun,
        scripts: impl Iterator<Item = Result<String>>,
        control: bool,
    ) -> Result<()> {
        let (mut statements, mut bytes, mut queued) = (Vec::new(), 0, 0_usize);
        let enqueue = |from: usize| {
            let insert = "INSERT INTO queue (run_id, item, claims) SELECT run_id, 2 * position + ?3, 0 FROM prompts
                          WHERE run_id = ?1 AND position >= ?2 ON CONFLICT DO NOTHING";
            (0..=i64::from(control)).map(move |arm| sql!(insert, &run.id, from, arm))
        };
        let mut earlier = OptionFuture::from(None);
        for (position, script) in scripts.enumerate() {
            let script = script?;
            bytes += script.len();
            let insert = "INSERT INTO prompts (run_id, position, script) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            statements.push(sql!(insert, &run.id, position, script));
            if statements.len() >= PROMPTS_IN_A_COMMIT || bytes >= BYTES_IN_A_COMMIT {
                statements.extend(enqueue(queued));
                earlier.await.transpose()?;
                // The next prompts are read while these are stored.
                earlier = Some(self.write(std::mem::take(&mut statements))).into();
                (bytes, queued) = (0, position + 1);
            }
        }
        earlier.await.transpose()?;
        statements.extend(enqueue(queued));
        statements.push(sql!(
            "INSERT INTO runs (id, target, settings, prompts, calls_left, started_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING",
            &run.id,
            &run.target,
            &run.settings,
            run.prompts,
            run.calls_left,
            run.started_at,
        ));
        self.write(statements).await.map(drop)
    }

    /// All runs, the latest first.
    pub fn runs(&self) -> Result<Vec<StoredRun>> {
        self.query(sql!(format!("{RUN} ORDER BY id DESC")))?.into_iter().map(run).collect()
    }

    /// Up to `most` runs, the latest first, from the one before `id`.
    pub fn runs_before(&self, id: Option<&str>, most: usize) -> Result<Vec<StoredRun>> {
        let query = format!("{RUN} WHERE id < ?1 ORDER BY id DESC LIMIT ?2");
        self.query(sql!(query, id.unwrap_or("z"), most))?.into_iter().map(run).collect()
    }

    pub fn run_with_id(&self, id: &str) -> Result<Option<StoredRun>> {
        self.query(sql!(format!("{RUN} WHERE id = ?1"), id))?.pop().map(run).transpose()
    }

    /// The run whose id starts with `id`, or the latest.
    pub fn run(&self, id: Option<&str>) -> Result<Option<StoredRun>> {
        match id {
            Some(id) => {
                self.complete("runs", "id", id)?.map_or(Ok(None), |id| self.run_with_id(&id))
            }
            None => Ok(self.runs_before(None, 1)?.pop()),
        }
    }

    /// Says whether it did, which it does not if another process has changed them since.
    pub async fn replace_settings(&self, run: &StoredRun, settings: &str) -> Result<bool> {
        let replace = "UPDATE runs SET settings = ?3 WHERE id = ?1 AND settings = ?2 RETURNING id";
        Ok(!self.write(vec![sql!(replace, &run.id, &run.settings, settings)]).await?.is_empty())
    }

    pub async fn set_stopped(&self, run_id: &str, reason: Option<&str>) -> Result<()> {
        self.write(vec![sql!("UPDATE runs SET stopped = ?2 WHERE id = ?1", run_id, reason)])
            .await
            .map(drop)
    }

    pub async fn set_budget(&self, run_id: &str, calls: i64) -> Result<()> {
        self.write(vec![sql!("UPDATE runs SET calls_left = ?2 WHERE id = ?1", run_id, calls)])
            .await
            .map(drop)
    }

    /// Takes one call from a run's budget, if one is left.
    pub async fn spend_call(&self, run_id: &str) -> Result<bool> {
        let spend = "UPDATE runs SET calls_left = calls_left - 1 WHERE id = ?1 AND calls_left > 0 RETURNING calls_left";
        Ok(!self.write_counter(sql!(spend, run_id)).await?.is_empty())
    }

    /// Takes up to `most` items that no process has, in order. They are taken even if the future
    /// is never awaited.
    pub fn claim(
        &self,
        run_id: &str,
        most: usize,
    ) -> impl Future<Output = Result<Vec<Claim>>> + use<> {
        let [among, unlocked] = self.0.database.dialect().among_unlocked;
        let claim = format!(
            "UPDATE queue SET worker = ?2, claims = claims + 1 WHERE run_id = ?1 AND item {among}
             SELECT item FROM queue WHERE run_id = ?1 AND worker IS NULL ORDER BY item LIMIT ?3 {unlocked}
             RETURNING item, claims, (SELECT script FROM prompts WHERE prompts.run_id = ?1 AND position = item / 2)"
        );
        let rows = self.write(vec![sql!(claim, run_id, &self.0.worker, most)]);
        let claim = |mut row: Row| {
            Ok(Claim {
                item: Item(row.take()?),
                retaken: row.take::<i64>()? > 1,
                script: row.take()?,
            })
        };
        async move {
            let mut claims = rows.await?.into_iter().map(claim).collect::<Result<Vec<_>>>()?;
            claims.sort_by_key(|claim| claim.item.0);
            Ok(claims)
        }
    }

    pub async fn finish_items(&self, run_id: &str, items: Vec<Item>) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        self.write(items.into_iter().map(|item| item.finish(run_id)).collect()).await.map(drop)
    }

    /// Frees the items that dead processes hold, and says whether another process still holds any.
    pub async fn free_abandoned(&self, run_id: &str) -> Result<bool> {
        let mut shared = false;
        for worker in self.other_workers(run_id)? {
            shared |= self.is_alive(&worker)? || !self.free(run_id, &worker).await?;
        }
        Ok(shared)
    }

    /// Whether another process is sending the run.
    pub fn is_running(&self, run_id: &str) -> Result<bool> {
        let workers = self.other_workers(run_id)?;
        workers.iter().try_fold(false, |any, worker| Ok(any || self.is_alive(worker)?))
    }

    /// The other processes that hold items, alive or dead.
    fn other_workers(&self, run_id: &str) -> Result<Vec<String>> {
        // Items are claimed in order, so the held ones are at the front.
        let others = "SELECT DISTINCT worker FROM (SELECT worker FROM queue WHERE run_id = ?1 ORDER BY item LIMIT 20000)
                      AS front WHERE worker <> ?2";
        let rows = self.query(sql!(others, run_id, &self.0.worker))?;
        rows.into_iter().map(|mut row| row.take()).collect()
    }

    /// Frees the items that this process took and did not finish.
    pub async fn free_own(&self, run_id: &str) -> Result<()> {
        self.write(vec![sql!(RELEASE, run_id, &self.0.worker)]).await.map(drop)
    }

    /// Says whether it freed any. A worker's lease may outlast the first sign of its death.
    async fn free(&self, run_id: &str, worker: &str) -> Result<bool> {
        let Dialect { dismiss, is_dismissed, .. } = self.0.database.dialect();
        let release = format!("{RELEASE} AND {is_dismissed} RETURNING item");
        let interrupt = format!(
            "UPDATE attempts SET outcome = 'interrupted' WHERE run_id = ?1 AND worker = ?2 AND outcome = 'pending' AND {is_dismissed}"
        );
        let mut statements = Vec::from_iter(dismiss.map(|sql| sql!(sql, worker, &self.0.worker)));
        statements.extend([sql!(release, run_id, worker), sql!(interrupt, run_id, worker)]);
        Ok(!self.write(statements).await?.is_empty())
    }

    /// Queues again each prompt whose latest attempt failed.
    pub async fn requeue_failed(&self, run_id: &str) -> Result<()> {
        let requeue = "INSERT INTO queue (run_id, item, claims)
                       SELECT DISTINCT run_id, 2 * prompt + CASE WHEN arm = 'control' THEN 1 ELSE 0 END, 1 FROM attempts
                       WHERE run_id = ?1 AND outcome = 'failed' AND superseded = 0 ON CONFLICT DO NOTHING";
        self.write(vec![sql!(requeue, run_id)]).await.map(drop)
    }

    pub(super) fn any_queued(&self, run_id: &str, prompts: &Range<i64>) -> Result<bool> {
        let any = "SELECT item FROM queue WHERE run_id = ?1 AND item >= ?2 AND item < ?3 LIMIT 1";
        Ok(!self.query(sql!(any, run_id, 2 * prompts.start, 2 * prompts.end))?.is_empty())
    }

    /// How many items a run has still to finish.
    pub fn unfinished(&self, run_id: &str) -> Result<i64> {
        let count = self.query(sql!("SELECT COUNT(*) FROM queue WHERE run_id = ?1", run_id))?.pop();
        count.context("a count has no row")?.take()
    }
}
