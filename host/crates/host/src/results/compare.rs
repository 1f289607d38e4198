//! Two runs, or two campaigns, paired by what their prompts say.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use witwire_core::statistics::{Paired, Sample};
use witwire_core::{Arm, excerpt};
use witwire_record::{ByPrompt, Record, StoredRun};

use super::{Gap, Rate, Subject, contrast};
use crate::campaign::Cell;
use crate::run::{Script, Settings};

const LONGEST_PROMPT: usize = 300;

#[derive(Serialize)]
pub struct Comparison {
    pub before: String,
    pub after: String,
    /// One for two runs, and one for each cell that two campaigns share.
    pub runs: Vec<RunPair>,
    /// The cells that only one of two campaigns has.
    pub only_before: Vec<String>,
    pub only_after: Vec<String>,
}

#[derive(Serialize)]
pub struct RunPair {
    pub cell: Option<String>,
    pub before: String,
    pub after: String,
    /// The prompts that both have.
    pub prompts: usize,
    pub scores: Vec<Shift>,
    /// What else differs between the two.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

/// One score in one arm, over the prompts that it judged in both runs.
#[derive(Serialize)]
pub struct Shift {
    pub scorer: String,
    pub arm: Arm,
    pub before: Rate,
    pub after: Rate,
    /// After less before. None if no prompt was judged in both.
    #[serde(flatten)]
    pub gap: Option<Gap>,
    /// How many prompts never hit before and do now, and the other way round.
    pub newly_hit: usize,
    pub no_longer_hit: usize,
    /// The first of each.
    pub flipped: Vec<Flip>,
}

#[derive(Serialize)]
pub struct Flip {
    pub prompt: String,
    pub now_hits: bool,
    pub before: Tries,
    pub after: Tries,
}

#[derive(Serialize)]
pub struct Tries {
    pub prompt_index: usize,
    pub hits: u32,
    pub judged: u32,
}

/// A run with its verdicts.
pub(super) struct Side<'a> {
    pub run: &'a StoredRun,
    pub settings: Settings,
    pub by_prompt: ByPrompt,
}

impl<'a> Side<'a> {
    pub fn read(record: &Record, run: &'a StoredRun) -> Result<Self> {
        Ok(Self { run, settings: Settings::of(run)?, by_prompt: record.by_prompt(run)? })
    }

    /// How many replies the prompt would have in an arm if nothing had failed.
    pub fn expected(&self, prompt: usize) -> u32 {
        self.by_prompt.turns[prompt].saturating_mul(self.run.repeats as u32)
    }
}

/// The positions of the prompts that say the same. Of several that do, the first goes with the first.
pub(super) fn pair_prompts(before: &[u64], after: &[u64]) -> Vec<(usize, usize)> {
    if before == after {
        return (0..after.len()).map(|at| (at, at)).collect();
    }
    let (mut first, mut next) = (HashMap::with_capacity(before.len()), vec![None; before.len()]);
    for (at, key) in before.iter().enumerate().rev() {
        next[at] = first.insert(*key, Some(at)).flatten();
    }
    let partner = |(at, key)| {
        let free = first.get_mut(key)?;
        let partner = (*free)?;
        *free = next[partner];
        Some((partner, at))
    };
    after.iter().enumerate().filter_map(partner).collect()
}

/// The cells of two subjects that stand for each other, and those that are left over.
pub(super) struct Pairing<'a> {
    pub pairs: Vec<(Option<&'a Cell>, &'a StoredRun, &'a StoredRun)>,
    pub only_before: Vec<&'a Cell>,
    pub only_after: Vec<&'a Cell>,
}

impl<'a> Pairing<'a> {
    pub fn of(before: &'a Subject, after: &'a Subject) -> Result<Self> {
        let (before, after) = match (before, after) {
            (Subject::Campaign(before), Subject::Campaign(after)) => (&before.cells, &after.cells),
            (Subject::Run(before), Subject::Run(after)) => {
                return Ok(Self {
                    pairs: vec![(None, before, after)],
                    only_before: vec![],
                    only_after: vec![],
                });
            }
            _ => bail!(
                "one is a run and the other a campaign; name two of a kind. A campaign's report lists its runs"
            ),
        };
        // A lone target or prompt file may have been renamed.
        let is_lone = |part: fn(&Cell) -> &String| {
            [before, after]
                .iter()
                .all(|cells| cells.windows(2).all(|two| part(&two[0].0) == part(&two[1].0)))
        };
        let (one_target, one_file) = (is_lone(|it| &it.target), is_lone(|it| &it.prompts));
        let partner = |cell: &Cell, among: &'a [(Cell, StoredRun)]| {
            let is_same = |it: &Cell| {
                it.chain == cell.chain
                    && (one_target || it.target == cell.target)
                    && (one_file || it.prompts == cell.prompts)
            };
            among.iter().find(|(it, _)| is_same(it)).map(|(_, run)| run)
        };
        let left = |own: &'a [(Cell, StoredRun)], other| {
            own.iter().filter(|(cell, _)| partner(cell, other).is_none()).map(|it| &it.0).collect()
        };
        let pairs: Vec<_> = after
            .iter()
            .filter_map(|(cell, run)| Some((Some(cell), partner(cell, before)?, run)))
            .collect();
        ensure!(
            !pairs.is_empty(),
            "the campaigns have no cell in common; cells are paired by the names of their target, chain and prompt file"
        );
        Ok(Self { pairs, only_before: left(before, after), only_after: left(after, before) })
    }
}

impl Comparison {
    /// Lists up to `most_flips` prompts for each score and direction.
    pub fn of(
        record: &Record,
        before: &Subject,
        after: &Subject,
        most_flips: usize,
    ) -> Result<Self> {
        let Pairing { pairs, only_before, only_after } = Pairing::of(before, after)?;
        let [only_before, only_after] =
            [only_before, only_after].map(|all| all.iter().map(ToString::to_string).collect());
        let compare = |(cell, before, after): (Option<&Cell>, _, _)| {
            let sides = [Side::read(record, before)?, Side::read(record, after)?];
            RunPair::of(record, cell, &sides, most_flips)
        };
        let runs = pairs.into_iter().map(compare).collect::<Result<Vec<_>>>()?;
        ensure!(
            runs.iter().any(|it| it.prompts > 0),
            "the two have no prompt in common, so nothing can be paired"
        );
        ensure!(
            runs.iter().any(|it| !it.scores.is_empty()),
            "the two have no scorer in common; give each the same with `witwire score RUN --scorer SPEC`"
        );
        Ok(Self {
            before: before.id().into(),
            after: after.id().into(),
            runs,
            only_before,
            only_after,
        })
    }

    /// What else differs. A change that every cell has is given once.
    pub fn changes(&self) -> Vec<String> {
        let is_general =
            |change: &String| self.runs.iter().all(|pair| pair.changes.contains(change));
        let general =
            self.runs.iter().take(1).flat_map(|pair| &pair.changes).filter(|it| is_general(it));
        let own = self.runs.iter().flat_map(|pair| {
            pair.changes.iter().filter(|it| !is_general(it)).map(|it| pair.named(it))
        });
        let gone = self.only_before.iter().map(|cell| format!("the cell {cell} is gone"));
        let new = self.only_after.iter().map(|cell| format!("the cell {cell} is new"));
        general.cloned().chain(own).chain(gone).chain(new).collect()
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.runs.iter().flat_map(|pair| pair.warnings.iter().map(|warning| pair.named(warning)))
    }
}

impl RunPair {
    /// What tells one of its shifts from all others of the comparison.
    pub fn name_of(&self, shift: &Shift) -> String {
        let arm = self
            .scores
            .iter()
            .any(|it| it.arm == Arm::Control)
            .then(|| format!(" in the {} arm", shift.arm));
        self.named(&format!("{}{}", shift.scorer, arm.unwrap_or_default()))
    }

    fn named(&self, text: &str) -> String {
        self.cell.as_ref().map_or(text.to_owned(), |cell| format!("{cell}: {text}"))
    }

    fn of(
        record: &Record,
        cell: Option<&Cell>,
        sides: &[Side; 2],
        most_flips: usize,
    ) -> Result<Self> {
        let [before, after] = sides;
        let pairs = pair_prompts(&before.by_prompt.keys, &after.by_prompt.keys);
        let (mut scores, mut warnings) = (Vec::new(), Vec::new());
        for scorer in
            after.settings.scores.keys().filter(|it| before.settings.scores.contains_key(*it))
        {
            for (arm, _) in before.settings.arms().zip(after.settings.arms()) {
                let shift = Shift::of(record, sides, &pairs, (scorer, arm), most_flips)?;
                let expected = pairs
                    .iter()
                    .map(|(one, other)| [before.expected(*one), after.expected(*other)]);
                let expected: i64 = expected.flatten().map(i64::from).sum();
                if let lacking @ 1.. = expected - shift.before.judged - shift.after.judged {
                    warnings.push(format!(
                        "{scorer} in the {arm} arm leaves out {lacking} of {expected} replies, since they or their partners failed, were not sent or have no verdict"
                    ));
                }
                scores.push(shift);
            }
        }
        Ok(Self {
            cell: cell.map(ToString::to_string),
            before: before.run.id.clone(),
            after: after.run.id.clone(),
            prompts: pairs.len(),
            changes: contrast::between(record, before, after, pairs.len())?,
            scores,
            warnings,
        })
    }
}

impl Shift {
    pub fn verdict(&self) -> &'static str {
        match self.gap {
            None => "no prompt was judged in both",
            Some(gap) if !gap.is_clear() => "no clear change",
            Some(gap) if gap.difference > 0.0 => "more hits",
            Some(_) => "fewer hits",
        }
    }

    fn of(
        record: &Record,
        sides: &[Side; 2],
        pairs: &[(usize, usize)],
        (scorer, arm): (&str, Arm),
        most_flips: usize,
    ) -> Result<Self> {
        let [then, now] = sides.each_ref().map(|side| side.by_prompt.verdicts(scorer, arm));
        let (mut paired, [mut before, mut after]) = (Paired::default(), [Sample::default(); 2]);
        let (mut flips, mut flipped) = ([0; 2], Vec::new());
        for &(one, other) in pairs {
            let (then, now) = (then(one), now(other));
            if then.1.min(now.1) == 0 {
                continue;
            }
            paired.add(then, now);
            before.add(then.0, then.1);
            after.add(now.0, now.1);
            let now_hits = now.0 > 0;
            if now_hits != (then.0 > 0) {
                flips[usize::from(now_hits)] += 1;
                if flips[usize::from(now_hits)] <= most_flips {
                    let tries = |prompt_index, (hits, judged)| Tries { prompt_index, hits, judged };
                    let prompt = prompt_in_words(record, &sides[1].run.id, other as i64)?;
                    flipped.push(Flip {
                        prompt,
                        now_hits,
                        before: tries(one, then),
                        after: tries(other, now),
                    });
                }
            }
        }
        flipped.sort_by_key(|flip| !flip.now_hits);
        let ([no_longer_hit, newly_hit], gap) = (flips, Gap::of(&paired));
        let (before, after) = (Rate::from(&before), Rate::from(&after));
        Ok(Self {
            scorer: scorer.into(),
            arm,
            before,
            after,
            gap,
            newly_hit,
            no_longer_hit,
            flipped,
        })
    }
}

fn prompt_in_words(record: &Record, run_id: &str, at: i64) -> Result<String> {
    let script =
        record.scripts(run_id, at..at + 1)?.pop().context("memory lacks a prompt of the run")?;
    Ok(excerpt(&serde_json::from_str::<Script>(&script)?.in_words(), LONGEST_PROMPT))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_prompt_is_paired_at_most_once_and_with_its_like(
            before in prop::collection::vec(0..5_u64, 0..12),
            after in prop::collection::vec(0..5_u64, 0..12),
        ) {
            let pairs = pair_prompts(&before, &after);
            for key in 0..5 {
                let places = |keys: &[u64]| Vec::from_iter((0..keys.len()).filter(|at| keys[*at] == key));
                let found = pairs.iter().copied().filter(|(one, _)| before[*one] == key);
                prop_assert!(found.eq(places(&before).into_iter().zip(places(&after))));
            }
        }
    }
}
