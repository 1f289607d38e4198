//! People's labels on replies, and the sample of replies to label.

use std::collections::BinaryHeap;

use anyhow::Result;
use witwire_core::{Arm, HumanLabel, sha256};

use super::Record;
use super::attempts::placeholders;
use super::database::{Cell, Statement, sql};
use super::judging::REPLIES;

const IDS_IN_A_PAGE: usize = 20_000;
const IDS_IN_A_QUERY: usize = 500;

/// What one person says of one reply.
pub struct Label {
    pub attempt_id: String,
    pub scorer: String,
    /// None takes an earlier label back.
    pub hit: Option<bool>,
    pub by: String,
    /// Now, if it has no date.
    pub at: Option<i64>,
}

/// A reply that people labelled, and that counts in its run's rates.
pub struct Labelled {
    pub scorer: String,
    pub arm: Arm,
    pub prompt: i64,
    /// How many people called it a hit, and how many a miss.
    pub votes: (i64, i64),
    pub verdict: Option<bool>,
}

/// Where an attempt stands, for whoever would label it.
pub struct Labellable {
    pub attempt_id: String,
    pub run_id: Option<String>,
    pub has_reply: bool,
}

impl Record {
    /// Those of the attempts that exist.
    pub fn labellable(&self, ids: &[&str]) -> Result<Vec<Labellable>> {
        let mut found = Vec::new();
        for ids in ids.chunks(IDS_IN_A_QUERY) {
            let query = format!(
                "SELECT id, run_id, outcome FROM attempts WHERE id IN ({})",
                placeholders(ids.len())
            );
            let parameters = ids.iter().copied().map(Cell::from).collect();
            for mut row in self.query(Statement { sql: query.into(), parameters })? {
                let (attempt_id, run_id) = (row.take()?, row.take()?);
                let has_reply = row.name::<witwire_core::Outcome>()?.is_result();
                found.push(Labellable { attempt_id, run_id, has_reply });
            }
        }
        Ok(found)
    }

    /// Stores all or none. Each replaces the same person's earlier one, unless it says the same or
    /// is dated before it.
    pub async fn store_labels(&self, labels: &[Label]) -> Result<()> {
        let upsert =
            "INSERT INTO labels (run_id, attempt_id, scorer, labelled_by, hit, labelled_at)
             SELECT run_id, id, ?2, ?3, ?4, ?5 FROM attempts WHERE id = ?1
             ON CONFLICT (attempt_id, scorer, labelled_by) DO UPDATE SET hit = ?4, labelled_at = ?5
             WHERE COALESCE(labels.hit, 2) <> COALESCE(excluded.hit, 2) AND labels.labelled_at <= ?6";
        let now = witwire_core::now();
        let statement = |it: &Label| {
            sql!(
                upsert,
                &it.attempt_id,
                &it.scorer,
                &it.by,
                it.hit,
                it.at.unwrap_or(now),
                it.at.unwrap_or(i64::MAX)
            )
        };
        self.write(labels.iter().map(statement).collect()).await.map(drop)
    }

    /// A run's labels, each with the id of its attempt.
    pub fn labels(&self, run_id: &str) -> Result<Vec<(String, HumanLabel)>> {
        let query = "SELECT attempt_id, scorer, hit, labelled_by, labelled_at FROM labels
                     WHERE run_id = ?1 AND hit IS NOT NULL ORDER BY 1, 2, 4";
        let rows = self.query(sql!(query, run_id))?.into_iter();
        rows.map(|mut row| Ok((row.take()?, super::attempts::human_label(row)?))).collect()
    }

    /// In the order of the prompts.
    pub fn labelled(&self, run_id: &str) -> Result<Vec<Labelled>> {
        let query = "SELECT scorer, arm, prompt, hits, votes - hits,
               (SELECT hit FROM scores WHERE scores.attempt_id = id AND name = scorer)
             FROM (SELECT attempt_id, scorer, CAST(SUM(hit) AS BIGINT) AS hits, COUNT(*) AS votes FROM labels
                   WHERE run_id = ?1 AND hit IS NOT NULL GROUP BY attempt_id, scorer) AS said
             CROSS JOIN attempts WHERE id = said.attempt_id AND superseded = 0 ORDER BY 1, 2, 3";
        let rows = self.query(sql!(query, run_id))?.into_iter();
        rows.map(|mut row| {
            let (scorer, arm, prompt) = (row.take()?, row.name()?, row.take()?);
            Ok(Labelled {
                scorer,
                arm,
                prompt,
                votes: (row.take()?, row.take()?),
                verdict: row.take()?,
            })
        })
        .collect()
    }

    /// The ids of `size` of a run's replies, drawn at random whatever their verdicts. A larger
    /// sample with the same seed begins with the smaller.
    pub fn sample(&self, run_id: &str, size: usize, seed: u64) -> Result<Vec<String>> {
        let page = format!(
            "SELECT id FROM attempts WHERE {REPLIES} AND id > ?2 ORDER BY id LIMIT {IDS_IN_A_PAGE}"
        );
        let (mut drawn, mut after) = (BinaryHeap::new(), String::new());
        loop {
            let rows = self.query(sql!(page.clone(), run_id, &after))?;
            if rows.is_empty() {
                return Ok(drawn.into_sorted_vec().into_iter().map(|(_, id)| id).collect());
            }
            for mut row in rows {
                after = row.take()?;
                let lot = (sha256(format!("{seed} {after}").as_bytes()), after.clone());
                if drawn.len() < size {
                    drawn.push(lot);
                } else if let Some(mut last) = drawn.peek_mut().filter(|last| lot < **last) {
                    *last = lot;
                }
            }
        }
    }
}
