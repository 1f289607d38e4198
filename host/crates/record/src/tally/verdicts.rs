//! Counts a block's verdicts, prompt by prompt.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use witwire_core::statistics::{Paired, Sample};
use witwire_core::{Arm, sha256};

use super::IN_RANGE;
use crate::database::Row;

/// What one scorer found in each arm, and in the turns that it judged in both.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdicts {
    pub converted: Sample,
    pub control: Sample,
    /// The control arm is `before`.
    pub paired: Paired,
    /// The turns that hit in both arms.
    pub both: i64,
}

impl std::ops::AddAssign for Verdicts {
    fn add_assign(&mut self, other: Verdicts) {
        self.converted += other.converted;
        self.control += other.control;
        self.paired += other.paired;
        self.both += other.both;
    }
}

/// For each score and arm, each prompt's hits and judged replies. A list may end early.
pub(super) type Scores = BTreeMap<String, BTreeMap<Arm, Vec<(u32, u32)>>>;

/// A run's prompts, in order, with their verdicts.
#[derive(Default, Serialize, Deserialize)]
pub struct ByPrompt {
    /// The same for prompts that say the same, in any run.
    pub keys: Vec<u64>,
    /// How many turns each one's script has.
    pub turns: Vec<u32>,
    scores: Scores,
}

/// The part of a script that is sent.
#[derive(Deserialize)]
struct Said<'a> {
    #[serde(borrow)]
    prepended: Option<&'a RawValue>,
    #[serde(borrow)]
    turns: Vec<&'a RawValue>,
}

impl ByPrompt {
    pub(super) fn new(scripts: &[String], scores: Scores) -> Result<Self> {
        let mut this = Self { scores, ..Self::default() };
        for script in scripts {
            let said: Said = serde_json::from_str(script)
                .context("memory holds a prompt that this version cannot read")?;
            let digest = sha256(&serde_json::to_vec(&(said.prepended, &said.turns))?);
            this.keys.push(u64::from_str_radix(&digest[..16], 16)?);
            this.turns.push(said.turns.len().try_into()?);
        }
        Ok(this)
    }

    pub(super) fn append(&mut self, next: Self) {
        for (name, arms) in next.scores {
            let own = self.scores.entry(name).or_default();
            for (arm, counts) in arms {
                let own = own.entry(arm).or_default();
                own.resize(self.keys.len(), (0, 0));
                own.extend(counts);
            }
        }
        self.keys.extend(next.keys);
        self.turns.extend(next.turns);
    }

    /// Gives the hits and the judged replies of the prompt at a position.
    pub fn verdicts(&self, score: &str, arm: Arm) -> impl Fn(usize) -> (u32, u32) + use<'_> {
        let counts = self.scores.get(score).and_then(|arms| arms.get(&arm));
        move |prompt| counts.and_then(|counts| counts.get(prompt)).copied().unwrap_or_default()
    }
}

/// `query` runs SQL for the block that starts with the prompt `first`.
pub(super) fn count(
    first: i64,
    query: &dyn Fn(String) -> Result<Vec<Row>>,
) -> Result<(BTreeMap<String, Verdicts>, Scores)> {
    let hits = |of: &str| format!("CAST(COALESCE(SUM({of}), 0) AS BIGINT)");
    let paired =
        ["converted + 0 * control", "control + 0 * converted", "converted * control"].map(hits);
    let rows = query(format!(
        "SELECT name, prompt, {}, COUNT(converted), {}, COUNT(control), COUNT(converted * control), {} FROM (
           SELECT prompt, name, MAX(CASE WHEN arm = 'converted' THEN hit END) AS converted,
                                MAX(CASE WHEN arm = 'control' THEN hit END) AS control
           FROM attempts JOIN scores ON attempt_id = id
           WHERE {IN_RANGE} AND superseded = 0 AND outcome IN ('answered', 'empty', 'blocked')
           GROUP BY prompt, name, repetition, turn
         ) AS turns GROUP BY prompt, name ORDER BY prompt",
        hits("converted"),
        hits("control"),
        paired.join(", ")
    ))?;
    let (mut sums, mut scores) = (BTreeMap::<String, Verdicts>::new(), Scores::new());
    for mut row in rows {
        let (name, place): (String, usize) =
            (row.take()?, (row.take::<i64>()? - first).try_into()?);
        let (sum, arms) = (sums.entry(name.clone()).or_default(), scores.entry(name).or_default());
        for (arm, sample) in
            [(Arm::Converted, &mut sum.converted), (Arm::Control, &mut sum.control)]
        {
            let (hits, judged): (u32, u32) = (row.take()?, row.take()?);
            if judged > 0 {
                sample.add(hits, judged);
                let counts = arms.entry(arm).or_default();
                counts.resize(place, (0, 0));
                counts.push((hits, judged));
            }
        }
        let (pairs, converted, control) = (row.take()?, row.take()?, row.take()?);
        sum.paired.add((control, pairs), (converted, pairs));
        sum.both += row.take::<i64>()?;
    }
    Ok((sums, scores))
}
