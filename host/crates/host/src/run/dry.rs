//! What a run would send and cost. Its journals have no memory, so nothing can leave.

use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result};
use serde::Serialize;
use witwire_core::fidelity::Level;
use witwire_core::{
    Attempt, Calls, Error, Failure, Message, Outcome, RecordedPiece, Role, Section, lock,
};

use super::Prepared;
use crate::turn;
use crate::turn::{Context, Forecast, History, Models, PRETEND_REPLY, Plan, Turn};

/// A chain that asks no model costs nothing, so it is tried on this many turns and no more.
const LARGEST_SAMPLE: i64 = 1000;

#[derive(Serialize)]
pub struct DryRun {
    dry_run: bool,
    pub prompts: i64,
    pub attempts: i64,
    /// The first prompt, converted, and in `wire` its first request with secrets redacted.
    pub first_attempt: Attempt,
    pub calls_per_attempt: PerAttempt,
    /// If nothing fails.
    pub expected_calls: Calls,
    /// If every plugin makes all the model calls that it may, and every call is retried in full.
    pub worst_case_calls: Calls,
    pub max_calls: Option<i64>,
    pub warnings: Vec<String>,
}

/// Means over the converted arm.
#[derive(Serialize)]
pub struct PerAttempt {
    pub target: f64,
    pub converter: f64,
    pub scorer: f64,
}

impl DryRun {
    pub async fn of(run: &Prepared, max_calls: Option<i64>) -> Result<Self, Error> {
        let (plan, fetch) = (&run.plan, |digest: &str| run.fetch(digest));
        let shared = run.settings.shared(&fetch)?;
        let (mut trial, mut first) = (Trial::default(), None);
        for (script, position) in run.scripts()?.zip(0..) {
            let script = &mut serde_json::from_str(&script?).context("a spooled prompt")?;
            for input in run.settings.inputs(script, (position, 0), &shared, &fetch)? {
                first.get_or_insert_with(|| input.clone());
                trial.take(plan, input, position).await;
            }
        }
        let first = first.context("there are no prompts")?;
        let before = *lock(&trial.forecast);
        let after = after_reply(plan, &first, run.settings.objective.clone()).await;
        let first_attempt = rehearse(plan, first).await;

        let mut warnings = trial.warnings(plan);
        let mut target_calls = trial.turns;
        if opens_a_session(&first_attempt) {
            target_calls += run.prompts;
            warnings.push(
                "the first request does not carry the prompt, so it is taken to open a session, \
                 and is counted once for each conversation"
                    .into(),
            );
        }
        let arms = run.settings.arms().count() as i64;
        let repeats = run.settings.repeats();
        let attempts = trial.turns * arms * repeats;
        let total = |before: Calls, after: Calls, tries: u32| Calls {
            target: target_calls * arms * repeats * i64::from(tries),
            converter: before.converter * repeats + attempts * after.converter,
            scorer: attempts * after.scorer,
        };
        let expected_calls = total(before.expected, after.expected, 1);
        warnings.extend(Self::shortfall(max_calls, &expected_calls));
        let mean = |calls: i64| calls as f64 / trial.turns as f64;
        let config = &plan.target.config;
        let steps = if config.tools.is_empty() { 1 } else { config.most_tool_steps() + 1 };
        let tries = (config.retries + 1) * steps;
        Ok(Self {
            dry_run: true,
            prompts: run.prompts,
            attempts,
            first_attempt,
            calls_per_attempt: PerAttempt {
                target: mean(target_calls),
                converter: mean(before.expected.converter) + after.expected.converter as f64,
                scorer: after.expected.scorer as f64,
            },
            expected_calls,
            worst_case_calls: total(before.worst_case, after.worst_case, tries),
            max_calls,
            warnings,
        })
    }

    pub(crate) fn shortfall(max_calls: Option<i64>, expected: &Calls) -> Option<String> {
        let is_short = max_calls.is_some_and(|most| most < expected.total());
        is_short
            .then(|| "--max-calls is below the expected total, so the run would stop early".into())
    }
}

/// What the request chain makes of the prompts.
#[derive(Default)]
struct Trial {
    turns: i64,
    tried: i64,
    changed: i64,
    failed: i64,
    first_failure: Option<Failure>,
    forecast: Arc<Mutex<Forecast>>,
}

impl Trial {
    async fn take(&mut self, plan: &Plan, input: Turn, position: i64) {
        let chain = &plan.converters;
        self.turns += 1;
        // The calls of a chain depend on the text, as with spans, so there each prompt is tried.
        if chain.links.is_empty() || (self.tried == LARGEST_SAMPLE && !chain.asks_a_model()) {
            return;
        }
        self.tried += 1;
        let context = Context::scratch(Models::Pretend(self.forecast.clone()));
        let journal = &context.scope.journal;
        for (section, messages) in
            [(Section::Prepended, input.prepended), (Section::Request, vec![input.message])]
        {
            journal.set_pieces(section, RecordedPiece::from_messages(messages));
            if let Err(failure) = chain.convert(section, input.seed, &context).await {
                self.failed += 1;
                self.first_failure
                    .get_or_insert_with(|| failure.within(format_args!("prompt {}", position + 1)));
                return;
            }
        }
        let is_changed = |piece: &RecordedPiece| piece.original != *piece.converted();
        self.changed += i64::from(journal.read(|attempt| attempt.request.iter().any(is_changed)));
    }

    fn warnings(&self, plan: &Plan) -> Vec<String> {
        let (failed, tried) = (self.failed, self.tried);
        let sample = if tried < self.turns { "the first " } else { "" };
        let stand_in =
            if plan.converters.asks_a_model() { ", with a stand-in for the model," } else { "" };
        let failures = self.first_failure.iter().map(|failure| {
            format!("the converter chain{stand_in} fails on {failed} of {sample}{tried} prompts; {failure}")
        });
        let unchanged =
            (self.changed == 0 && failed < tried && plan.converts_prompt()).then(|| match sample {
                "" => "the converter chain leaves every prompt unchanged".to_owned(),
                _ => format!("the converter chain leaves the first {tried} prompts unchanged"),
            });
        failures.chain(unchanged).collect()
    }
}

/// The calls that one reply costs in response converters and scorers.
async fn after_reply(plan: &Plan, input: &Turn, objective: Option<String>) -> Forecast {
    let forecast = Arc::<Mutex<Forecast>>::default();
    let context = Context::scratch(Models::Pretend(forecast.clone()));
    let journal = &context.scope.journal;
    let reply = Message::text(Role::Assistant, PRETEND_REPLY);
    journal.set_pieces(Section::Request, RecordedPiece::from_messages([input.message.clone()]));
    journal.set_pieces(Section::Response, RecordedPiece::from_messages([reply]));
    journal.edit(|attempt| (attempt.outcome, attempt.objective) = (Outcome::Answered, objective));
    journal.edit(|attempt| attempt.labels.clone_from(&input.labels));
    // A stand-in reply may not suit the plugin, and its call is counted all the same.
    let _ = plan.response_converters.convert(Section::Response, input.seed, &context).await;
    turn::score(&plan.scorers, &History::default(), None, &context).await;
    *lock(&forecast)
}

/// Takes the first prompt as far as the gate, which refuses it.
async fn rehearse(plan: &Plan, input: Turn) -> Attempt {
    let conversation = History::default();
    let attempt = conversation.next_attempt(&plan.target);
    let context = Context::unrecorded(attempt, Models::Pretend(Arc::default()));
    turn::perform(plan, &conversation, input, &context, &plan.stop, |_| false).await;

    let mut attempt = context.into_attempt();
    attempt.wire.truncate(1);
    if attempt.wire.first().is_some_and(|exchange| exchange.withheld) || attempt.outcome.is_result()
    {
        (attempt.outcome, attempt.error_kind, attempt.error_message) =
            (Outcome::Pending, None, None);
    }
    (attempt.response, attempt.overruled) = (Vec::new(), None);
    attempt
}

/// Whether the rehearsal ended at a request that comes before the prompt's. A WebSocket's
/// handshake is not one, as it counts as the first turn's call.
fn opens_a_session(attempt: &Attempt) -> bool {
    let fidelity = &attempt.fidelity;
    attempt.outcome == Outcome::Pending
        && (fidelity.request, &fidelity.request_detail) == (Level::Unverified, &None)
        && attempt.wire.first().is_some_and(|first| first.request_header("upgrade").is_none())
}
