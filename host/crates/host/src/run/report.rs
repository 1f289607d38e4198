//! A run's summary. A failure stands beside a rate and is never part of it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::time::{Instant, Interval, MissedTickBehavior};
use witwire_core::fidelity::Level;
use witwire_core::figures::percent;
use witwire_core::statistics::Pairs;
use witwire_core::{Arm, Calls, ErrorKind, HelperTokens, Outcome, Tokens, named_enum, timestamp};
use witwire_record::{Group, Hits, Record, StoredRun, Verdicts};

use super::Settings;
use super::scorers::Sought;

/// From this share of an arm on, failures or empty replies can move a rate.
const DOUBTFUL_SHARE: f64 = 0.1;
/// A report on a live run has to count afresh what was sent in this time.
const TALLY_PERIOD: Duration = Duration::from_millis(500);

/// Ticks when whoever adds to a run is to store its tallies.
pub(super) fn tally_timer() -> Interval {
    let mut timer = tokio::time::interval_at(Instant::now() + TALLY_PERIOD, TALLY_PERIOD);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer
}

named_enum! {
    #[derive(Copy)]
    State, "run state" {
        Running = "running",
        Stopped = "stopped",
        Finished = "finished",
    }
}

#[derive(Serialize)]
pub struct Summary {
    pub run_id: String,
    /// Which of its targets were not held to a declared wire.
    pub notices: Vec<String>,
    pub state: State,
    pub target: String,
    pub converters: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub started_at: String,
    pub seed: u64,
    pub prompts: i64,
    pub arms: BTreeMap<Arm, ArmSummary>,
    /// What each score's scorer looked for.
    pub scorers: BTreeMap<String, Sought>,
    /// The converted rate less the control's, by score, over the prompts judged in both arms.
    pub differences: BTreeMap<String, Difference>,
    /// Those of superseded attempts included.
    pub calls: Calls,
    pub tokens: TokensByPurpose,
    /// Prompts with no attempt yet, counted once for each arm.
    pub unsent: i64,
    /// What `resume` would send.
    pub unfinished: i64,
    /// Verdicts of the run's own scorers that `resume` would ask for.
    pub unjudged: i64,
    /// How the run came to differ from its start, with `--allow-changes`.
    pub changes: Vec<String>,
    pub stopped: Option<String>,
    /// One message for each kind of failure.
    pub failure_examples: BTreeMap<ErrorKind, String>,
    pub warnings: Vec<String>,
}

/// Each prompt's latest attempt counts once.
#[derive(Default, Serialize)]
pub struct ArmSummary {
    pub attempts: i64,
    pub answered: i64,
    pub empty: i64,
    pub blocked: i64,
    pub failed: i64,
    pub interrupted: i64,
    pub pending: i64,
    pub failures: BTreeMap<ErrorKind, i64>,
    pub truncated: i64,
    pub overruled: i64,
    pub fidelity: FidelityCounts,
    /// As the target reported them.
    pub tokens: Tokens,
    pub scores: BTreeMap<String, Rate>,
}

#[derive(Default, Serialize)]
pub struct FidelityCounts {
    pub request: BTreeMap<Level, i64>,
    pub response: BTreeMap<Level, i64>,
}

/// As the models reported them, those of superseded attempts included.
#[derive(Serialize)]
pub struct TokensByPurpose {
    pub target: Tokens,
    #[serde(flatten)]
    pub helpers: HelperTokens,
}

impl TokensByPurpose {
    /// Such as "9 in, 2 out for the target", for each that used any.
    pub fn in_words(&self, number: impl Fn(i64) -> String) -> Vec<String> {
        let HelperTokens { converter, scorer } = self.helpers;
        let all = [(self.target, "the target"), (converter, "converters"), (scorer, "scorers")];
        let used = all.into_iter().filter(|(tokens, _)| *tokens != Tokens::default());
        used.map(|(Tokens { input, output }, user)| {
            format!("{} in, {} out for {user}", number(input), number(output))
        })
        .collect()
    }
}

#[derive(Serialize)]
pub struct Rate {
    pub hits: i64,
    pub judged: i64,
    /// The prompts that the judged turns belong to, which the interval is over.
    pub prompts: i64,
    /// None if nothing was judged.
    pub rate: Option<f64>,
    pub ci95: [f64; 2],
    /// Replies on which the scorer failed or has not run.
    pub unscored: i64,
}

#[derive(Serialize)]
pub struct Difference {
    pub difference: f64,
    pub ci95: [f64; 2],
    pub pairs: i64,
    #[serde(flatten)]
    pub counts: Pairs,
}

impl Summary {
    pub fn of(record: &Record, run: &StoredRun) -> Result<Self> {
        let settings = Settings::of(run)?;
        // Before the counts, so that those of a finished run are final.
        let unfinished = record.unfinished(&run.id)?;
        let state = match unfinished {
            0 => State::Finished,
            _ if record.is_running(&run.id)? => State::Running,
            _ => State::Stopped,
        };
        let tally = record.tally(&run.id, settings.converts())?;
        let mut arms: BTreeMap<_, _> =
            settings.arms().map(|arm| (arm, ArmSummary::default())).collect();
        let (mut calls, mut unsent) = (Calls::default(), run.prompts * arms.len() as i64);
        let (mut first_failures, mut target_tokens) = (BTreeMap::new(), Tokens::default());
        for group in &tally.groups {
            calls += group.calls;
            target_tokens += Tokens { input: group.input_tokens, output: group.output_tokens };
            if !group.superseded {
                arms.entry(group.arm).or_default().add(group);
                unsent -= group.first_turns;
                if let Some(kind) = group.error_kind {
                    let first = first_failures.entry(kind).or_insert(&group.first_id);
                    *first = (*first).min(&group.first_id);
                }
            }
        }
        let (mut differences, mut scorers, mut unjudged) = (BTreeMap::new(), BTreeMap::new(), 0);
        let own_scores = settings.own_scores();
        for name in settings.scores.keys() {
            let verdicts = tally.judged.get(name).copied().unwrap_or_default();
            for (arm, summary) in &mut arms {
                let hits =
                    if *arm == Arm::Converted { verdicts.converted } else { verdicts.control };
                let rate = Rate::of(hits, summary.results());
                unjudged += rate.unscored * i64::from(own_scores.contains(name));
                summary.scores.insert(name.clone(), rate);
            }
            differences.extend(Difference::of(verdicts).map(|paired| (name.clone(), paired)));
            scorers.extend(settings.sought(name, record)?.map(|sought| (name.clone(), sought)));
        }
        let failure_examples = first_failures
            .into_iter()
            .map(|(kind, id)| Ok((kind, record.error_message(id)?)))
            .collect::<Result<_>>()?;

        let changes = settings.changes.iter();
        let mut warnings: Vec<_> =
            changes.map(|change| format!("the run changed part-way: {change}")).collect();
        warnings.extend(arms.iter().flat_map(|(arm, summary)| {
            summary.doubts(state).map(move |doubt| format!("{arm} arm: {doubt}"))
        }));
        let any_result = arms.get(&Arm::Converted).is_some_and(|arm| arm.results() > 0);
        if settings.converts() && any_result && !tally.any_changed {
            warnings.push("the converter chain left every prompt unchanged".into());
        }
        if settings.control && !settings.converts() {
            warnings
                .push("there is no request converter, so both arms sent the same prompts".into());
        }
        Ok(Self {
            run_id: run.id.clone(),
            notices: settings.notices(),
            target: run.target.clone(),
            converters: settings.recipe.converters,
            started_at: timestamp(run.started_at),
            seed: settings.seed,
            prompts: run.prompts,
            labels: settings.labels,
            stopped: run.stopped.clone(),
            tokens: TokensByPurpose { target: target_tokens, helpers: tally.helper_tokens },
            changes: settings.changes,
            state,
            scorers,
            unjudged,
            differences,
            unfinished,
            arms,
            calls,
            unsent,
            failure_examples,
            warnings,
        })
    }

    /// Whether `resume` would send or judge anything.
    pub fn has_work_left(&self) -> bool {
        self.unfinished + self.unjudged > 0
    }

    /// Whether the run is finished, no attempt failed, and its own scorers judged every reply.
    pub fn is_clean(&self) -> bool {
        self.stopped.is_none()
            && !self.has_work_left()
            && self.arms.values().all(|arm| arm.failed == 0)
    }
}

impl Rate {
    fn of(Hits { hits, judged }: Hits, results: i64) -> Self {
        Self {
            hits,
            judged: judged.turns,
            prompts: judged.prompts,
            rate: judged.rate(hits),
            ci95: judged.interval(hits),
            unscored: results - judged.turns,
        }
    }

    /// Such as "95%: 9.5 to 90.5 over 2 prompts". None if nothing was judged.
    pub fn interval_in_words(&self) -> Option<String> {
        let [low, high] = self.ci95.map(percent);
        let over = match self.prompts {
            prompts if prompts == self.judged => String::new(),
            1 => " over 1 prompt".into(),
            prompts => format!(" over {prompts} prompts"),
        };
        self.rate.map(|_| format!("95%: {low} to {high}{over}"))
    }
}

impl Difference {
    fn of(Verdicts { paired, converted_only, control_only, .. }: Verdicts) -> Option<Self> {
        let (both, pairs) = (paired.hits, paired.judged.turns);
        let neither = pairs - both - converted_only - control_only;
        let counts = Pairs { both, converted_only, control_only, neither };
        let (difference, ci95) = counts.difference(paired.judged)?;
        Some(Self { difference, ci95, pairs, counts })
    }
}

impl ArmSummary {
    fn add(&mut self, group: &Group) {
        self.attempts += group.attempts;
        *match group.outcome {
            Outcome::Answered => &mut self.answered,
            Outcome::Empty => &mut self.empty,
            Outcome::Blocked => &mut self.blocked,
            Outcome::Failed => &mut self.failed,
            Outcome::Interrupted => &mut self.interrupted,
            Outcome::Pending => &mut self.pending,
        } += group.attempts;
        if let Some(kind) = group.error_kind {
            *self.failures.entry(kind).or_default() += group.attempts;
        }
        *self.fidelity.request.entry(group.request_fidelity).or_default() += group.attempts;
        *self.fidelity.response.entry(group.response_fidelity).or_default() += group.attempts;
        self.truncated += group.truncated;
        self.overruled += group.overruled;
        self.tokens += Tokens { input: group.input_tokens, output: group.output_tokens };
    }

    fn results(&self) -> i64 {
        self.answered + self.empty + self.blocked
    }

    fn doubts(&self, state: State) -> impl Iterator<Item = String> {
        let many = |count: i64| count > 0 && count as f64 >= DOUBTFUL_SHARE * self.attempts as f64;
        let mut doubts = Vec::new();
        for (count, what) in [
            (
                self.failed + self.interrupted,
                "failed or were interrupted; rates leave them out, and are doubtful if those prompts differ from the rest",
            ),
            (
                self.empty,
                "got an empty reply; rates count them, and are doubtful if the target's settings are the cause",
            ),
            (
                self.truncated,
                "were truncated, so a scorer may have missed what would have followed",
            ),
        ] {
            doubts.extend(
                many(count).then(|| format!("{count} of {} attempts {what}", self.attempts)),
            );
        }
        // In a live run, a verdict may be on its way.
        let unscored =
            self.scores.iter().filter(|(_, rate)| rate.unscored > 0 && state != State::Running);
        doubts.extend(unscored.map(|(name, rate)| {
            format!(
                "{name} gave no verdict on {} replies, which its rate leaves out",
                rate.unscored
            )
        }));
        let altered = [&self.fidelity.request, &self.fidelity.response]
            .iter()
            .any(|levels| levels.contains_key(&Level::Altered));
        doubts.extend(
            (altered || self.overruled > 0).then(|| {
                "a plugin altered an exchange or was overruled; see `witwire audit`".into()
            }),
        );
        doubts.into_iter()
    }
}
