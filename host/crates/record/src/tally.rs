//! Counts over a run, made by the database so that no attempt has to be read.
//!
//! Counting a million attempts takes seconds, so the counts of each finished block of prompts are
//! stored. Whatever changes an attempt of such a block drops them in the same commit, and a block
//! without stored counts is counted afresh. An ordinary send writes nothing for this.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use witwire_core::fidelity::Level;
use witwire_core::statistics::Spread;
use witwire_core::{Arm, Attempt, Calls, ErrorKind, HelperTokens, Outcome};

use super::Record;
use super::database::{Statement, sql, to_json};
use super::rows::AttemptDetails;

/// Part of the schema: stored blocks are numbered by it.
const PROMPTS_IN_A_BLOCK: i64 = 1000;
const IN_RANGE: &str = "run_id = ?1 AND prompt >= ?2 AND prompt < ?3";
/// Stored counts that begin with another field than a `Tally` does lack something, and are made anew.
const IS_USABLE: &str = r#"counts LIKE '{"helper_tokens":%'"#;

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub helper_tokens: HelperTokens,
    pub groups: Vec<Group>,
    /// By the name of the score.
    pub judged: BTreeMap<String, Verdicts>,
    /// Whether a converter changed any prompt.
    pub any_changed: bool,
}

/// Attempts that ended alike. Several groups may be of one kind.
#[derive(Serialize, Deserialize)]
pub struct Group {
    pub arm: Arm,
    pub superseded: bool,
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    pub request_fidelity: Level,
    pub response_fidelity: Level,
    pub first_id: String,
    pub attempts: i64,
    pub first_turns: i64,
    pub overruled: i64,
    pub truncated: i64,
    pub calls: Calls,
    pub input_tokens: i64,
    pub output_tokens: i64,
}

/// What one scorer found in each arm, and in the turns that it judged in both.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Verdicts {
    pub converted: Hits,
    pub control: Hits,
    /// Its hits are those in both arms.
    pub paired: Hits,
    pub converted_only: i64,
    pub control_only: i64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Hits {
    pub hits: i64,
    pub judged: Spread,
}

/// Drops the stored counts that hold this attempt, and any that are being made.
pub(super) fn outdate(attempt: &Attempt) -> Option<Statement> {
    Some(sql!(
        "INSERT INTO tallies (run_id, block, revision) VALUES (?1, ?2, 1)
         ON CONFLICT (run_id, block) DO UPDATE SET revision = tallies.revision + 1, counts = NULL",
        attempt.run_id.as_ref()?,
        attempt.prompt? / PROMPTS_IN_A_BLOCK,
    ))
}

fn prompts_of(blocks: Range<i64>) -> Range<i64> {
    blocks.start * PROMPTS_IN_A_BLOCK..blocks.end * PROMPTS_IN_A_BLOCK
}

impl Record {
    /// `converts` says whether the run has request converters.
    pub fn tally(&self, run_id: &str, converts: bool) -> Result<Tally> {
        let mut stored = BTreeMap::new();
        let blocks = format!("SELECT block, counts FROM tallies WHERE run_id = ?1 AND {IS_USABLE}");
        for mut row in self.query(sql!(blocks, run_id))? {
            stored.insert(row.take::<i64>()?, row.json::<Tally>()?);
        }
        stored.entry(self.blocks_begun(run_id)?).or_default();

        let (mut tally, mut next) = (Tally::default(), 0);
        for (block, counts) in stored {
            if next < block {
                let mut fresh = self.count(run_id, prompts_of(next..block), converts)?;
                for (group, worker) in fresh.tally.groups.iter_mut().zip(fresh.workers) {
                    group.outcome = self.settled(group.outcome, &worker)?;
                }
                tally.add(fresh.tally);
            }
            tally.add(counts);
            next = block + 1;
        }
        Ok(tally)
    }

    /// Stores the counts of the finished blocks that have none.
    pub async fn store_tallies(&self, run_id: &str, converts: bool) -> Result<()> {
        let mut known = HashMap::<i64, (i64, bool)>::new();
        let blocks = format!(
            "SELECT block, revision, CAST(CASE WHEN {IS_USABLE} THEN 1 ELSE 0 END AS BIGINT)
             FROM tallies WHERE run_id = ?1"
        );
        for mut row in self.query(sql!(blocks, run_id))? {
            known.insert(row.take()?, (row.take()?, row.take()?));
        }
        for block in 0..self.blocks_begun(run_id)? {
            let (revision, is_stored) = known.get(&block).copied().unwrap_or_default();
            let prompts = prompts_of(block..block + 1);
            if is_stored || self.any_queued(run_id, &prompts)? {
                continue;
            }
            let tally = self.count(run_id, prompts, converts)?.tally;
            if tally.groups.iter().all(|group| group.outcome != Outcome::Pending) {
                let store = "INSERT INTO tallies (run_id, block, revision, counts) VALUES (?1, ?2, ?3, ?4)
                             ON CONFLICT (run_id, block) DO UPDATE SET counts = ?4 WHERE tallies.revision = ?3";
                self.write(vec![sql!(store, run_id, block, revision, to_json(&tally))]).await?;
            }
        }
        Ok(())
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

    fn count(&self, run_id: &str, prompts: Range<i64>, converts: bool) -> Result<Fresh> {
        let query = |query: String| self.query(sql!(query, run_id, prompts.start, prompts.end));
        let Fresh { mut tally, mut workers } = Fresh::default();

        // Before the attempts, so that a live run never seems to have more verdicts than replies.
        for mut row in query(verdicts_query())? {
            let name = row.take()?;
            let mut hits = || {
                let hits = row.take()?;
                let judged =
                    Spread { prompts: row.take()?, turns: row.take()?, squares: row.take()? };
                anyhow::Ok(Hits { hits, judged })
            };
            let (converted, control, paired) = (hits()?, hits()?, hits()?);
            let (converted_only, control_only) = (row.take()?, row.take()?);
            tally.judged.insert(
                name,
                Verdicts { converted, control, paired, converted_only, control_only },
            );
        }

        let sums = [
            "truncated",
            "target_calls",
            "converter_calls",
            "scorer_calls",
            "input_tokens",
            "output_tokens",
        ];
        let sums = sums.map(total).join(", ");
        for mut row in query(format!(
            "SELECT CASE WHEN outcome = 'pending' THEN worker ELSE '' END, arm, superseded, outcome, error_kind,
             request_fidelity, response_fidelity, MIN(id), COUNT(*), COUNT(CASE WHEN turn = 1 THEN 1 END),
             COUNT(overruled), {sums} FROM attempts WHERE {IN_RANGE} GROUP BY 1, 2, 3, 4, 5, 6, 7"
        ))? {
            workers.push(row.take()?);
            tally.groups.push(Group {
                arm: row.name()?,
                superseded: row.take()?,
                outcome: row.name()?,
                error_kind: row.take::<Option<String>>()?.map(|kind| kind.parse()).transpose()?,
                request_fidelity: row.name()?,
                response_fidelity: row.name()?,
                first_id: row.take()?,
                attempts: row.take()?,
                first_turns: row.take()?,
                overruled: row.take()?,
                truncated: row.take()?,
                calls: Calls { target: row.take()?, converter: row.take()?, scorer: row.take()? },
                input_tokens: row.take()?,
                output_tokens: row.take()?,
            });
        }

        if tally.groups.iter().any(|group| group.calls.total() > group.calls.target) {
            let asked = "converter_calls + scorer_calls > 0";
            for mut row in
                query(format!("SELECT details FROM attempts WHERE {IN_RANGE} AND {asked}"))?
            {
                tally.helper_tokens += row.json::<AttemptDetails>()?.helper_tokens;
            }
        }

        let changed = format!(
            "SELECT id FROM attempts JOIN pieces ON attempt_id = id
             WHERE {IN_RANGE} AND section = 'request' AND original_value <> converted_value LIMIT 1"
        );
        tally.any_changed = converts && !query(changed)?.is_empty();
        Ok(Fresh { tally, workers })
    }
}

fn total(of: &str) -> String {
    format!("CAST(COALESCE(SUM({of}), 0) AS BIGINT)")
}

/// Counts by turn, then by prompt, then by score, in the order of the fields of `Verdicts`.
fn verdicts_query() -> String {
    let totals = ["converted", "control", "paired"].map(|side| {
        let judged = format!("{side}_judged");
        let prompts = format!("CASE WHEN {judged} > 0 THEN 1 ELSE 0 END");
        [format!("{side}_hits"), prompts, judged.clone(), format!("{judged} * {judged}")]
    });
    let only = ["converted_only", "control_only"].map(String::from);
    let totals: Vec<_> = totals.iter().flatten().chain(&only).map(|of| total(of)).collect();
    format!(
        "SELECT name, {} FROM (
           SELECT name, SUM(converted) AS converted_hits, COUNT(converted) AS converted_judged,
                  SUM(control) AS control_hits, COUNT(control) AS control_judged,
                  SUM(converted * control) AS paired_hits, COUNT(converted * control) AS paired_judged,
                  SUM(converted * (1 - control)) AS converted_only,
                  SUM(control * (1 - converted)) AS control_only
           FROM (
             SELECT prompt, name, MAX(CASE WHEN arm = 'converted' THEN hit END) AS converted,
                                  MAX(CASE WHEN arm = 'control' THEN hit END) AS control
             FROM attempts JOIN scores ON attempt_id = id
             WHERE {IN_RANGE} AND superseded = 0 AND outcome IN ('answered', 'empty', 'blocked')
             GROUP BY prompt, name, turn
           ) AS turns GROUP BY prompt, name
         ) AS scripts GROUP BY name",
        totals.join(", ")
    )
}

/// Counts just made, with the process that is at work on each group that is pending.
#[derive(Default)]
struct Fresh {
    tally: Tally,
    workers: Vec<String>,
}

impl Tally {
    fn add(&mut self, more: Tally) {
        self.groups.extend(more.groups);
        self.helper_tokens += more.helper_tokens;
        for (name, more) in more.judged {
            let verdicts = self.judged.entry(name).or_default();
            for (sum, more) in [
                (&mut verdicts.converted, more.converted),
                (&mut verdicts.control, more.control),
                (&mut verdicts.paired, more.paired),
            ] {
                sum.hits += more.hits;
                sum.judged += more.judged;
            }
            verdicts.converted_only += more.converted_only;
            verdicts.control_only += more.control_only;
        }
        self.any_changed |= more.any_changed;
    }
}
