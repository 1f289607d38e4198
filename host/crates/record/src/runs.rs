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
const REPEATS_IN_A_COMMIT: usize = 50_000;
const BYTES_IN_A_COMMIT: usize = 8 << 20;

#[derive(Clone, Debug)]
pub struct StoredRun {
    pub id: String,
    pub target: String,
    /// JSON, which only `run` reads.
    pub settings: String,
    pub prompts: i64,
    /// How often each is sent.
    pub repeats: i64,
    pub campaign_id: Option<String>,
    pub stopped: Option<String>,
    pub started_at: i64,
}

impl StoredRun {
    /// That of its budget, which the runs of a campaign share.
    pub fn budget_id(&self) -> &str {
        self.campaign_id.as_ref().unwrap_or(&self.id)
    }

    /// The items of these prompts.
    pub(super) fn items(&self, prompts: &Range<i64>) -> Range<i64> {
        2 * self.repeats * prompts.start..2 * self.repeats * prompts.end
    }
}

/// One repeat of one prompt in one arm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item(pub i64);

/// The item of a row of `attempts` in the run `?1`.
pub(super) const ITEM: &str =
    "2 * (prompt * (SELECT repeats FROM runs WHERE runs.id = ?1) + repetition)
    + CASE WHEN arm = 'control' THEN 1 ELSE 0 END";

impl Item {
    /// Its prompt, and which of that prompt's `repeats` it is.
    pub fn place(self, repeats: i64) -> (i64, i64) {
        (self.0 / 2 / repeats, self.0 / 2 % repeats)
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

pub(super) const RUN: &str =
    "SELECT id, target, settings, prompts, repeats, campaign_id, stopped, started_at FROM runs";
const RELEASE: &str = "UPDATE queue SET worker = NULL WHERE run_id = ?1 AND worker = ?2";

pub(super) fn run(mut row: Row) -> Result<StoredRun> {
    Ok(StoredRun {
        id: row.take()?,
        target: row.take()?,
        settings: row.take()?,
        prompts: row.take()?,
        repeats: row.take()?,
        campaign_id: row.take()?,
        stopped: row.take()?,
        started_at: row.take()?,
    })
}

impl Record {
    /// Stores a run with its prompts and media. A delete removes media that nothing names, so media
    /// follows the prompts. The run's own row comes last, with the media that its settings name, so
    /// that no other process finds half of it.
    pub async fn create_run(
        &self,
        run: &StoredRun,
        scripts: impl Iterator<Item = Result<String>>,
        control: bool,
        media_of_prompts: &mut (dyn Iterator<Item = Result<(&str, Bytes)>> + Send),
        media_of_settings: Vec<(&str, Bytes)>,
    ) -> Result<()> {
        let (mut statements, mut bytes, mut queued) = (Vec::new(), 0, 0_usize);
        let most = PROMPTS_IN_A_COMMIT.min(REPEATS_IN_A_COMMIT / run.repeats as usize);
        let enqueue = |from: usize| {
            let insert = "WITH RECURSIVE series (repetition) AS (SELECT CAST(0 AS BIGINT) UNION ALL
                            SELECT repetition + 1 FROM series WHERE repetition + 1 < ?4)
                          INSERT INTO queue (run_id, item, claims) SELECT run_id, 2 * (position * ?4 + repetition) + ?3, 0
                          FROM prompts CROSS JOIN series WHERE run_id = ?1 AND position >= ?2 ON CONFLICT DO NOTHING";
            (0..=i64::from(control)).map(move |arm| sql!(insert, &run.id, from, arm, run.repeats))
        };
        let mut earlier = OptionFuture::from(None);
        for (position, script) in scripts.enumerate() {
            let script = script?;
            bytes += script.len();
            let insert = "INSERT INTO prompts (run_id, position, script) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            statements.push(sql!(insert, &run.id, position, script));
            if statements.len() >= most || bytes >= BYTES_IN_A_COMMIT {
                statements.extend(enqueue(queued));
                earlier.await.transpose()?;
                // The next prompts are read while these are stored.
                earlier = Some(self.write(std::mem::take(&mut statements))).into();
                (bytes, queued) = (0, position + 1);
            }
        }
        earlier.await.transpose()?;
        statements.extend(enqueue(queued));
        let mut batch = Batch::new(self, None);
        batch.statements = statements;
        for media in media_of_prompts {
            let (digest, data) = media?;
            batch.part(digest, data);
            std::mem::replace(&mut batch, Batch::new(self, None)).commit().await?;
        }
        media_of_settings.into_iter().for_each(|(digest, data)| batch.part(digest, data));
        batch.statements.push(sql!(
            "INSERT INTO runs (id, target, settings, prompts, repeats, campaign_id, started_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
            &run.id,
            &run.target,
            &run.settings,
            run.prompts,
            run.repeats,
            run.campaign_id.as_ref(),
            run.started_at,
        ));
        batch.commit().await
    }

    /// The scripts of these prompts of a run, in order.
    pub fn scripts(&self, run_id: &str, prompts: Range<i64>) -> Result<Vec<String>> {
        let query = "SELECT script FROM prompts WHERE run_id = ?1 AND position >= ?2 AND position < ?3 ORDER BY position";
        let rows = self.query(sql!(query, run_id, prompts.start, prompts.end))?;
        rows.into_iter().map(|mut row| row.take()).collect()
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
             RETURNING item, claims, (SELECT script FROM prompts WHERE prompts.run_id = ?1 
             AND position = item / 2 / (SELECT repeats FROM runs WHERE id = ?1))"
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
        let requeue = format!(
            "INSERT INTO queue (run_id, item, claims) SELECT DISTINCT run_id, {ITEM}, 1 FROM attempts
             WHERE run_id = ?1 AND outcome = 'failed' AND superseded = 0 ON CONFLICT DO NOTHING"
        );
        self.write(vec![sql!(requeue, run_id)]).await.map(drop)
    }

    pub(super) fn any_queued(&self, run: &StoredRun, prompts: &Range<i64>) -> Result<bool> {
        let items = run.items(prompts);
        let any = "SELECT item FROM queue WHERE run_id = ?1 AND item >= ?2 AND item < ?3 LIMIT 1";
        Ok(!self.query(sql!(any, &run.id, items.start, items.end))?.is_empty())
    }

    /// How many items a run has still to finish.
    pub fn unfinished(&self, run_id: &str) -> Result<i64> {
        let count = self.query(sql!("SELECT COUNT(*) FROM queue WHERE run_id = ?1", run_id))?.pop();
        count.context("a count has no row")?.take()
    }
}
