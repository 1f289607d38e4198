//! A run's summary. A failure stands beside a rate and is never part of it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use witwire_core::fidelity::Level;
use witwire_core::{Arm, Calls, Cost, ErrorKind, Outcome, Tokens, Usages, named_enum, timestamp};
use witwire_record::{Group, Record, StoredRun};

use super::{Breakdown, Calibration, Difference, Rate};
use crate::run::{Settings, Sought};

/// From this share of an arm on, failures or empty replies can move a rate.
const DOUBTFUL_SHARE: f64 = 0.1;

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
    pub campaign_id: Option<String>,
    /// Which of its targets were not held to a declared wire.
    pub notices: Vec<String>,
    pub state: State,
    pub target: String,
    pub converters: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub started_at: String,
    pub seed: u64,
    pub prompts: i64,
    /// How often each prompt is sent in each arm.
    pub repeats: i64,
    pub arms: BTreeMap<Arm, ArmSummary>,
    /// What each score's scorer looked for.
    pub scorers: BTreeMap<String, Sought>,
    /// The converted rate less the control's, by score, over the prompts judged in both arms.
    pub differences: BTreeMap<String, Difference>,
    /// Those of superseded attempts included.
    pub calls: Calls,
    pub tokens: TokensByPurpose,
    pub cost: Cost,
    #[serde(skip)]
    pub(super) usage: Usages,
    #[serde(skip)]
    is_priced: bool,
    /// Prompts with no attempt yet, counted once for each repeat and arm.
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
    /// For whoever asks for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Breakdown>,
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
    /// That of its converters and scorers included.
    pub cost: Cost,
    #[serde(skip)]
    used: (Usages, Calls),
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
    pub converter: Tokens,
    pub scorer: Tokens,
}

impl TokensByPurpose {
    pub(super) fn of(usage: &Usages, calls: &Calls) -> Self {
        Self {
            target: usage.target.tokens(calls.target),
            converter: usage.converter.tokens(calls.converter),
            scorer: usage.scorer.tokens(calls.scorer),
        }
    }

    /// Such as "9 in, 2 out for the target", for each that was called.
    pub fn in_words(&self, number: impl Fn(i64) -> String) -> Vec<String> {
        let all =
            [(self.target, "the target"), (self.converter, "converters"), (self.scorer, "scorers")];
        let used = all.into_iter().filter(|(tokens, _)| *tokens != Tokens::default());
        used.map(|(tokens, user)| format!("{} for {user}", tokens.in_words(&number))).collect()
    }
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
        let tally = record.tally(&run.id)?;
        let labelled = record.labelled(&run.id)?;
        let mut arms: BTreeMap<_, _> =
            settings.arms().map(|arm| (arm, ArmSummary::default())).collect();
        let (mut calls, mut unsent) =
            (Calls::default(), run.prompts * run.repeats * arms.len() as i64);
        let (mut first_failures, mut usage) = (BTreeMap::new(), Usages::default());
        for group in &tally.groups {
            calls += group.calls;
            usage += group.usage;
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
                let sample =
                    if *arm == Arm::Converted { verdicts.converted } else { verdicts.control };
                let unscored = summary.results() - sample.judged();
                unjudged += unscored * i64::from(own_scores.contains(name));
                let own: Vec<_> =
                    labelled.iter().filter(|it| (&it.scorer, &it.arm) == (name, arm)).collect();
                let calibration = Calibration::of(&sample, &own);
                let rate = Rate { unscored: Some(unscored), calibration, ..Rate::from(&sample) };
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
            campaign_id: run.campaign_id.clone(),
            repeats: run.repeats,
            is_priced: settings
                .config
                .targets
                .get(&run.target)
                .is_some_and(|it| it.prices.is_some()),
            notices: settings.notices(),
            target: run.target.clone(),
            converters: settings.recipe.converters,
            started_at: timestamp(run.started_at),
            seed: settings.seed,
            prompts: run.prompts,
            labels: settings.labels,
            stopped: run.stopped.clone(),
            tokens: TokensByPurpose::of(&usage, &calls),
            cost: usage.cost(&calls),
            by: None,
            usage,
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

    pub fn score_names(&self) -> impl Iterator<Item = &String> {
        self.arms.values().take(1).flat_map(|arm| arm.scores.keys())
    }

    pub fn failed(&self) -> i64 {
        self.arms.values().map(|arm| arm.failed).sum()
    }

    /// Whether its target has prices, or the cost of any call is known.
    pub fn has_prices(&self) -> bool {
        self.is_priced || self.cost.unknown_calls < self.calls.total()
    }

    /// Whether `resume` would send or judge anything.
    pub fn has_work_left(&self) -> bool {
        self.unfinished + self.unjudged > 0
    }

    /// Whether the run is finished, no attempt failed, and its own scorers judged every reply.
    pub fn is_clean(&self) -> bool {
        self.stopped.is_none() && !self.has_work_left() && self.failed() == 0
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
        let (usage, calls) = &mut self.used;
        *usage += group.usage;
        *calls += group.calls;
        (self.tokens, self.cost) = (usage.target.tokens(calls.target), usage.cost(calls));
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
        for (name, rate) in &self.scores {
            // In a live run, a verdict may be on its way.
            if let (Some(unscored @ 1..), false) = (rate.unscored, state == State::Running) {
                doubts.push(format!(
                    "{name} gave no verdict on {unscored} replies, which its rate leaves out"
                ));
            }
            if rate.calibration.as_ref().is_some_and(|it| it.is_skewed) {
                doubts.push(format!(
                    "the labelled replies are no random sample of {name}'s; its accuracy and corrected rate are wrong if they were chosen by its verdicts"
                ));
            }
        }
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
