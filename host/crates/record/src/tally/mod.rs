//! Counts over a run, for which no attempt has to be read.
//!
//! Counting a million attempts takes seconds, so the counts of each finished block of prompts are
//! stored. Whatever changes an attempt of such a block drops them in the same commit, and a block
//! without stored counts is counted afresh. An ordinary send writes nothing for this.

mod groups;
mod verdicts;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Context, Result};
pub use groups::Group;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use verdicts::{ByPrompt, Verdicts};
use witwire_core::{Attempt, Outcome};

use super::database::{Statement, sql, to_json};
use super::{Record, StoredRun};

/// Part of the schema: stored blocks are numbered by it.
const PROMPTS_IN_A_BLOCK: i64 = 1000;
const IN_RANGE: &str = "run_id = ?1 AND prompt >= ?2 AND prompt < ?3";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub groups: Vec<Group>,
    /// By the name of the score.
    pub judged: BTreeMap<String, Verdicts>,
    /// Whether a converter changed any prompt.
    pub any_changed: bool,
}

impl Tally {
    fn add(&mut self, more: Tally) {
        self.groups.extend(more.groups);
        more.judged
            .into_iter()
            .for_each(|(name, more)| *self.judged.entry(name).or_default() += more);
        self.any_changed |= more.any_changed;
    }
}

/// Drops the stored counts that hold this attempt, and any that are being made.
pub(super) fn outdate(attempt: &Attempt) -> Option<Statement> {
    Some(sql!(
        "INSERT INTO tallies (run_id, block, revision) VALUES (?1, ?2, 1)
         ON CONFLICT (run_id, block) DO UPDATE SET revision = tallies.revision + 1, counts = NULL, by_prompt = NULL",
        attempt.run_id.as_ref()?,
        attempt.prompt? / PROMPTS_IN_A_BLOCK,
    ))
}

fn prompts_of(block: i64) -> Range<i64> {
    block * PROMPTS_IN_A_BLOCK..(block + 1) * PROMPTS_IN_A_BLOCK
}

impl Record {
    pub fn tally(&self, run_id: &str) -> Result<Tally> {
        let (mut stored, mut tally) = (self.stored::<Tally>(run_id, "counts")?, Tally::default());
        for block in 0..self.blocks_begun(run_id)? {
            tally.add(match stored.remove(&block) {
                Some(counts) => counts,
                None => self.count(run_id, block)?.0,
            });
        }
        for group in &mut tally.groups {
            group.outcome = self.settled(group.outcome, &group.worker)?;
        }
        Ok(tally)
    }

    pub fn by_prompt(&self, run: &StoredRun) -> Result<ByPrompt> {
        let (mut stored, mut all) =
            (self.stored::<ByPrompt>(&run.id, "by_prompt")?, ByPrompt::default());
        for block in (0..).take_while(|block| prompts_of(*block).start < run.prompts) {
            all.append(match stored.remove(&block) {
                Some(by_prompt) => by_prompt,
                None => self.count_by_prompt(&run.id, block)?,
            });
        }
        Ok(all)
    }

    fn stored<T: DeserializeOwned + Default>(
        &self,
        run_id: &str,
        column: &str,
    ) -> Result<HashMap<i64, T>> {
        let blocks =
            format!("SELECT block, {column} FROM tallies WHERE run_id = ?1 AND counts IS NOT NULL");
        let rows = self.query(sql!(blocks, run_id))?.into_iter();
        rows.map(|mut row| Ok((row.take()?, row.json()?))).collect()
    }

    /// Stores the counts of the finished blocks that have none.
    pub async fn store_tallies(&self, run: &StoredRun) -> Result<()> {
        let mut known = HashMap::<i64, (i64, bool)>::new();
        let blocks = "SELECT block, revision, counts IS NOT NULL FROM tallies WHERE run_id = ?1";
        for mut row in self.query(sql!(blocks, &run.id))? {
            known.insert(row.take()?, (row.take()?, row.take()?));
        }
        for block in 0..self.blocks_begun(&run.id)? {
            let (revision, is_stored) = known.get(&block).copied().unwrap_or_default();
            if is_stored || self.any_queued(run, &prompts_of(block))? {
                continue;
            }
            let (tally, scores) = self.count(&run.id, block)?;
            if tally.groups.iter().all(|group| group.outcome != Outcome::Pending) {
                let by_prompt = ByPrompt::new(&self.scripts(&run.id, prompts_of(block))?, scores)?;
                let store = "INSERT INTO tallies (run_id, block, revision, counts, by_prompt) VALUES (?1, ?2, ?3, ?4, ?5)
                             ON CONFLICT (run_id, block) DO UPDATE SET counts = ?4, by_prompt = ?5 WHERE tallies.revision = ?3";
                self.write(vec![sql!(
                    store,
                    &run.id,
                    block,
                    revision,
                    to_json(&tally),
                    to_json(&by_prompt)
                )])
                .await?;
            }
        }
        Ok(())
    }

    /// Whether every stored count is what the run's attempts come to.
    pub(super) fn are_tallies_true(&self, run_id: &str) -> Result<bool> {
        let blocks =
            "SELECT block, counts, by_prompt FROM tallies WHERE run_id = ?1 AND counts IS NOT NULL";
        for mut row in self.query(sql!(blocks, run_id))? {
            let (block, counts, by_prompt): (i64, String, Option<String>) =
                (row.take()?, row.take()?, row.take()?);
            let (tally, scores) = self.count(run_id, block)?;
            let fresh = ByPrompt::new(&self.scripts(run_id, prompts_of(block))?, scores)?;
            if counts != to_json(&tally) || by_prompt != Some(to_json(&fresh)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn error_message(&self, attempt_id: &str) -> Result<String> {
        let message = sql!("SELECT error_message FROM attempts WHERE id = ?1", attempt_id);
        let message = self.query(message)?.pop().map(|mut row| row.take::<Option<String>>());
        Ok(message.transpose()?.flatten().unwrap_or_default())
    }

    /// The number of the first block from which on none has an attempt.
    fn blocks_begun(&self, run_id: &str) -> Result<i64> {
        let last =
            self.query(sql!("SELECT MAX(prompt) FROM attempts WHERE run_id = ?1", run_id))?;
        let last: Option<i64> = last.into_iter().next().context("a count has no row")?.take()?;
        Ok(last.map_or(0, |prompt| prompt / PROMPTS_IN_A_BLOCK + 1))
    }

    fn count(&self, run_id: &str, block: i64) -> Result<(Tally, verdicts::Scores)> {
        let prompts = prompts_of(block);
        let query = |query: String| self.query(sql!(query, run_id, prompts.start, prompts.end));
        // Before the attempts, so that a live run never seems to have more verdicts than replies.
        let (judged, scores) = verdicts::count(prompts.start, &query)?;
        let changed = format!(
            "SELECT id FROM attempts JOIN pieces ON attempt_id = id
             WHERE {IN_RANGE} AND (section = 'request' OR role = 'simulated_tool')
             AND original_value <> converted_value LIMIT 1"
        );
        let (groups, any_changed) = (groups::count(&query)?, !query(changed)?.is_empty());
        Ok((Tally { groups, judged, any_changed }, scores))
    }

    fn count_by_prompt(&self, run_id: &str, block: i64) -> Result<ByPrompt> {
        let prompts = prompts_of(block);
        let query = |query: String| self.query(sql!(query, run_id, prompts.start, prompts.end));
        let (_, scores) = verdicts::count(prompts.start, &query)?;
        ByPrompt::new(&self.scripts(run_id, prompts.clone())?, scores)
    }
}
