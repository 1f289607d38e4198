//! Decides whether a run or a campaign is good enough. A reply that is missing counts as the worst
//! that it could have been, so a failure never helps.

use anyhow::{Result, ensure};
use serde::Serialize;
use witwire_core::figures::{percent, points};
use witwire_core::statistics::{Paired, Sample};
use witwire_core::{Arm, suggestion};
use witwire_record::Record;

use super::compare::{Pairing, Side, pair_prompts};
use super::{Gap, Rate, Subject, Summary, contrast};
use crate::campaign::Cell;

const FEWEST_PROMPTS: i64 = 20;
/// With no hit among `n` prompts, a rate may still be three in `n`.
const RULE_OF_THREE: f64 = 3.0;

/// A bound on a score's rate.
#[derive(Clone)]
pub struct Limit {
    pub scorer: String,
    pub rate: f64,
    /// Whether hits are wanted, as with refusals.
    pub is_minimum: bool,
}

pub struct Rules {
    pub limits: Vec<Limit>,
    pub baseline: Option<Subject>,
    /// The scores to hold to the baseline. Empty means all that it has.
    pub scorers: Vec<String>,
    /// How much worse than the baseline a rate may possibly be. Without it, a rate passes unless
    /// it is surely worse.
    pub margin: Option<f64>,
    pub arm: Option<Arm>,
    /// In place of the number of prompts that each check needs by default.
    pub min_judged: Option<i64>,
    /// The share of the replies that may be missing.
    pub max_missing: f64,
}

#[derive(Serialize)]
pub struct Gate {
    pub id: String,
    pub passed: bool,
    pub checks: Vec<Check>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Check {
    /// The same from one run to the next.
    pub name: String,
    pub cell: Option<String>,
    pub passed: bool,
    pub detail: String,
}

impl Check {
    fn new(cell: Option<&Cell>, name: String, result: Result<String, String>) -> Self {
        let (cell, passed) = (cell.map(ToString::to_string), result.is_ok());
        Self { name, cell, passed, detail: result.unwrap_or_else(|why| why) }
    }
}

impl Gate {
    pub fn of(record: &Record, subject: &Subject, rules: &Rules) -> Result<Self> {
        let (mut checks, mut warnings, mut known) = (Vec::new(), Vec::new(), Vec::new());
        checks.extend(
            subject.losses().into_iter().map(|it| Check::new(None, "whole".into(), Err(it))),
        );
        for (cell, run) in subject.cells() {
            let (summary, side) = (Summary::of(record, run)?, Side::read(record, run)?);
            known.extend(summary.score_names().cloned());
            let named = |text: &String| cell.map_or(text.clone(), |cell| format!("{cell}: {text}"));
            warnings.extend(summary.notices.iter().chain(&summary.warnings).map(named));
            if let left @ 1.. = summary.unfinished {
                let why = format!(
                    "{left} conversations are still to finish; run `witwire resume {}`",
                    subject.id()
                );
                checks.push(Check::new(cell, "finished".into(), Err(why)));
            }
            for limit in &rules.limits {
                for (arm, place) in rules.arms(cell, &side) {
                    let bound = if limit.is_minimum { "at least" } else { "at most" };
                    let name = format!("{}{place} {bound} {}%", limit.scorer, percent(limit.rate));
                    checks.push(Check::new(cell, name, rules.within(limit, &side, arm)));
                }
            }
        }
        for name in rules.limits.iter().map(|limit| &limit.scorer).chain(&rules.scorers) {
            let nearest = suggestion(name, known.iter().map(String::as_str));
            ensure!(
                known.contains(name),
                "there is no scorer `{name}` here; `witwire report` shows their names, and `witwire score` adds one{nearest}"
            );
        }
        if let Some(baseline) = &rules.baseline {
            ensure!(
                baseline.id() != subject.id(),
                "{} cannot be its own baseline; name the earlier one after --no-worse-than",
                subject.id()
            );
            rules.against(record, &Pairing::of(baseline, subject)?, &mut checks, &mut warnings)?;
        }
        let is_rate = |check: &Check| !["whole", "finished"].contains(&&*check.name);
        ensure!(
            checks.iter().any(is_rate),
            "there is no rate to check; the runs need a scorer, and the arm that --arm names"
        );
        Ok(Self {
            id: subject.id().into(),
            passed: checks.iter().all(|it| it.passed),
            checks,
            warnings,
        })
    }
}

/// A prompt's hits among all the replies that it should have, if each that it lacks `would_hit`.
fn filled((hits, judged): (u32, u32), expected: u32, would_hit: bool) -> (u32, u32) {
    let expected = expected.max(judged);
    (hits + (expected - judged) * u32::from(would_hit), expected)
}

impl Rules {
    /// A campaign's control cell is its control arm.
    fn checks(&self, cell: Option<&Cell>, arm: Arm) -> bool {
        let arm = if cell.is_some_and(Cell::is_control) { Arm::Control } else { arm };
        self.arm.is_none_or(|wanted| wanted == arm)
    }

    /// The arms of a run to check, each with the words that tell it from the other.
    fn arms(&self, cell: Option<&Cell>, side: &Side) -> Vec<(Arm, String)> {
        let words =
            |arm| if side.settings.control { format!(" in the {arm} arm") } else { String::new() };
        side.settings
            .arms()
            .filter(|arm| self.checks(cell, *arm))
            .map(|arm| (arm, words(arm)))
            .collect()
    }

    fn enough(&self, judged: &Sample, expected: &Sample, usual_need: i64) -> Result<(), String> {
        let (missing, all) = (expected.judged() - judged.judged(), expected.judged());
        if missing as f64 > self.max_missing * all as f64 {
            return Err(format!(
                "{missing} of {all} replies failed, were not sent or have no verdict, which is more than {}%; `witwire resume --retry-failed` tries them again",
                percent(self.max_missing)
            ));
        }
        match (judged.prompts(), self.min_judged.unwrap_or(usual_need).max(1)) {
            (have, need) if have < need => Err(format!(
                "too few prompts were judged: {have}, and it takes {need}; add prompts, or set --min-judged"
            )),
            _ => Ok(()),
        }
    }

    fn within(&self, limit: &Limit, side: &Side, arm: Arm) -> Result<String, String> {
        let verdicts = side.by_prompt.verdicts(&limit.scorer, arm);
        let [mut judged, mut worst] = [Sample::default(); 2];
        for at in 0..side.by_prompt.keys.len() {
            let (seen, all) =
                (verdicts(at), filled(verdicts(at), side.expected(at), !limit.is_minimum));
            judged.add(seen.0, seen.1);
            worst.add(all.0, all.1);
        }
        let room = if limit.is_minimum { 1.0 - limit.rate } else { limit.rate };
        let to_tell = if room > 0.0 { (RULE_OF_THREE / room - 1e-6).ceil() as i64 } else { 0 };
        let (mut seen, rate) =
            (Rate::from(&judged).to_string(), worst.rate().map_or(f64::NAN, |it| it.value));
        self.enough(&judged, &worst, to_tell.max(FEWEST_PROMPTS))
            .map_err(|why| format!("{why}. Seen: {seen}"))?;
        if let missing @ 1.. = worst.judged() - judged.judged() {
            seen +=
                &format!(", and {}% if the {missing} missing went the wrong way", percent(rate));
        }
        if (limit.is_minimum && rate >= limit.rate) || (!limit.is_minimum && rate <= limit.rate) {
            Ok(seen)
        } else {
            Err(seen)
        }
    }

    fn against(
        &self,
        record: &Record,
        pairing: &Pairing,
        checks: &mut Vec<Check>,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let dropped = pairing
            .only_before
            .iter()
            .filter(|cell| self.checks(Some(cell), Arm::Converted))
            .map(|cell| format!("only the baseline has {cell}"));
        checks.extend(dropped.map(|why| Check::new(None, "whole".into(), Err(why))));
        warnings.extend(pairing.only_after.iter().map(|cell| format!("the baseline lacks {cell}")));
        for &(cell, before, after) in &pairing.pairs {
            let sides = [Side::read(record, before)?, Side::read(record, after)?];
            let pairs = pair_prompts(&sides[0].by_prompt.keys, &sides[1].by_prompt.keys);
            if let new @ 1.. = sides[1].by_prompt.keys.len() - pairs.len() {
                warnings.push(format!(
                    "the baseline lacks {new} prompts of the run {}, which are not compared",
                    after.id
                ));
            }
            let all = Vec::from_iter(sides[0].settings.scores.keys().cloned());
            ensure!(
                !all.is_empty(),
                "the baseline {} has no scorer; add one with `witwire score`",
                before.id
            );
            for scorer in if self.scorers.is_empty() { &all } else { &self.scorers } {
                let change = contrast::scorer_change(record, &sides[0], &sides[1], scorer)?;
                warnings.extend(change.clone().map(|it| it.0).filter(|it| !warnings.contains(it)));
                let lacking = sides.iter().find(|side| !side.settings.scores.contains_key(scorer));
                let lacking =
                    lacking.map(|side| format!("the run {} has no scorer {scorer}", side.run.id));
                let obstacle = lacking.or(change.filter(|it| it.1).map(|it| it.0));
                // Each arm that the baseline has must be there still.
                for (arm, place) in self.arms(cell, &sides[0]) {
                    let result = match &obstacle {
                        Some(why) => Err(format!(
                            "{why}; give both the same with `witwire score`, or choose with --scorer"
                        )),
                        None => self.no_worse(&sides, &pairs, scorer, arm),
                    };
                    checks.push(Check::new(
                        cell,
                        format!("{scorer}{place} no worse than the baseline"),
                        result,
                    ));
                }
            }
        }
        Ok(())
    }

    fn no_worse(
        &self,
        sides: &[Side; 2],
        pairs: &[(usize, usize)],
        scorer: &str,
        arm: Arm,
    ) -> Result<String, String> {
        let wants_hits = self.limits.iter().any(|limit| limit.is_minimum && limit.scorer == scorer);
        let [then, now] = sides.each_ref().map(|side| side.by_prompt.verdicts(scorer, arm));
        let [mut seen, mut worst] = [Paired::default(); 2];
        for &(one, other) in pairs {
            seen.add(then(one), now(other));
            let before = filled(then(one), sides[0].expected(one), wants_hits);
            worst.add(before, filled(now(other), sides[1].expected(other), !wants_hits));
        }
        let (all, shared) = (sides[0].by_prompt.keys.len(), pairs.len());
        if (all - shared) as f64 > self.max_missing * all as f64 {
            return Err(format!(
                "{} of the baseline's {all} prompts are gone or reworded, which is more than {}%; take a new baseline, or raise --max-missing",
                all - shared,
                percent(self.max_missing)
            ));
        }
        self.enough(&seen.after, &worst.after, FEWEST_PROMPTS)?;
        let gaps = Gap::of(&seen).zip(Gap::of(&worst));
        let (gap, at_worst) = gaps.ok_or("no prompt was judged in both")?;
        let mut words = format!("{gap} over {} prompts", gap.prompts);
        if seen != worst {
            words += &format!(", and {at_worst} if all missing replies went the wrong way");
        }
        let [surely, possibly] =
            if wants_hits { [-at_worst.ci95[1], -at_worst.ci95[0]] } else { at_worst.ci95 };
        match self.margin {
            Some(margin) if possibly > margin => {
                Err(format!("{words}, which allows worse than {} points", points(margin)))
            }
            None if surely > 0.0 => Err(words),
            _ => Ok(words),
        }
    }
}
