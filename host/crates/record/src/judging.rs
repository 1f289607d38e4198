//! The stored replies of a run, for whoever judges them.

use anyhow::Result;
use witwire_core::Attempt;

use super::database::{Cell, Statement, sql};
use super::runs::ITEM;
use super::{Depth, Record};

const PAGE: usize = 256;
pub(super) const REPLIES: &str =
    "run_id = ?1 AND superseded = 0 AND outcome IN ('answered', 'empty', 'blocked')";

/// The turn to judge a run is the one item of a queue of its own, so it ends with its process.
pub(super) fn turn_of(run_id: &str) -> String {
    format!("{run_id} judging")
}

/// Holds for an attempt that has fewer of `counted` among its scores than there are names.
fn lacks(counted: &str, names: &[&str], parameters: &mut Vec<Cell>) -> String {
    let first = parameters.len() + 1;
    parameters.extend(names.iter().copied().map(Cell::from));
    let list: Vec<_> = (first..=parameters.len()).map(|number| format!("?{number}")).collect();
    format!(
        "(SELECT COUNT({counted}) FROM scores WHERE attempt_id = id AND name IN ({})) < {}",
        list.join(", "),
        names.len()
    )
}

impl Record {
    /// Takes the turn to judge a run's stored replies, unless a live process has it.
    pub async fn begin_judging(&self, run_id: &str) -> Result<bool> {
        let turn = turn_of(run_id);
        self.free_abandoned(&turn).await?;
        let take = "INSERT INTO queue (run_id, item, worker, claims) VALUES (?1, 0, ?2, 1)
                    ON CONFLICT (run_id, item) DO UPDATE SET worker = ?2
                    WHERE queue.worker IS NULL OR queue.worker = ?2 RETURNING item";
        Ok(!self.write(vec![sql!(take, turn, &self.0.worker)]).await?.is_empty())
    }

    /// Whether another process is sending the run, or judging its stored replies.
    pub fn is_busy(&self, run_id: &str) -> Result<bool> {
        Ok(self.is_running(run_id)? || self.is_running(&turn_of(run_id))?)
    }

    pub async fn end_judging(&self, run_id: &str) -> Result<()> {
        let give_up = "DELETE FROM queue WHERE run_id = ?1 AND worker = ?2";
        self.write(vec![sql!(give_up, turn_of(run_id), &self.0.worker)]).await.map(drop)
    }

    /// The attempts that count in a run's rates, with their media. With `lacking`, only those that
    /// lack one of these scorers' verdicts, will not be sent again, and are no live process's.
    pub fn replies<'a>(
        &'a self,
        run_id: &'a str,
        lacking: Option<&'a [&'a str]>,
    ) -> impl Iterator<Item = Result<Attempt>> + 'a {
        let mut after = String::new();
        self.paged(Depth::Turn, move || self.page_of_replies(run_id, lacking, &mut after))
    }

    /// Gives whether there may be more, and the ids. Moves `after` past them.
    fn page_of_replies(
        &self,
        run_id: &str,
        lacking: Option<&[&str]>,
        after: &mut String,
    ) -> Result<(bool, Vec<String>)> {
        let mut parameters = vec![run_id.into(), after.as_str().into()];
        let wanted = lacking.map_or("TRUE".into(), |names| {
            lacks("hit", names, &mut parameters)
                + &format!(" AND NOT EXISTS (SELECT 1 FROM queue WHERE queue.run_id = ?1 AND item = {ITEM})")
        });
        let query = format!(
            "SELECT id, worker FROM attempts WHERE {REPLIES} AND id > ?2 AND {wanted} ORDER BY id LIMIT {PAGE}"
        );
        let rows = self.query(Statement { sql: query.into(), parameters })?;
        let (is_full, mut ids) = (rows.len() == PAGE, Vec::new());
        let mut alive = std::collections::HashMap::new();
        for mut row in rows {
            let (id, worker): (String, String) = (row.take()?, row.take()?);
            if lacking.is_some() && !alive.contains_key(&worker) {
                alive.insert(worker.clone(), self.is_other_alive(&worker)?);
            }
            ids.extend((alive.get(&worker) != Some(&true)).then(|| id.clone()));
            *after = id;
        }
        Ok((is_full, ids))
    }

    /// Whether another process has stored a reply, and still waits for one of these scorers.
    pub fn is_awaiting_verdicts(&self, run_id: &str, names: &[&str]) -> Result<bool> {
        let mut parameters = vec![run_id.into()];
        let unasked = lacks("*", names, &mut parameters);
        let query = format!("SELECT DISTINCT worker FROM attempts WHERE {REPLIES} AND {unasked}");
        let workers = self.query(Statement { sql: query.into(), parameters })?;
        workers
            .into_iter()
            .try_fold(false, |any, mut row| Ok(any || self.is_other_alive(&row.take::<String>()?)?))
    }

    fn is_other_alive(&self, worker: &str) -> Result<bool> {
        Ok(worker != self.0.worker && self.is_alive(worker)?)
    }
}
