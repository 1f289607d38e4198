//! A run's limits on calls, tokens and money. Memory keeps the counts, so they hold across processes.

use std::sync::{Mutex, OnceLock};

use witwire_core::{Allowance, ErrorKind, Failure, Usage, lock};
use witwire_record::Record;

use super::unrecorded;

pub struct Budget {
    id: String,
    /// As last seen. Only which limits there are matters here.
    limits: Mutex<Allowance>,
    /// Why no further call can be allowed, though something is left.
    blind: OnceLock<String>,
    refusal: OnceLock<String>,
    /// The most tokens and the most money that a try is known to have used.
    dearest: Mutex<(Option<i64>, Option<f64>)>,
}

impl Budget {
    pub fn new(id: &str) -> Self {
        let (limits, blind, refusal, dearest) = Default::default();
        Self { id: id.to_owned(), limits, blind, refusal, dearest }
    }

    /// Another process may add a limit at any time.
    pub fn note_limits(&self, limits: Allowance) {
        *lock(&self.limits) = limits;
    }

    /// Why a call has been refused, if one has.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.get().map(String::as_str)
    }

    pub fn is_spent(&self) -> bool {
        self.refusal().is_some()
    }

    pub(super) async fn spend(&self, record: &Record) -> Result<(), Failure> {
        let reason = match self.refusal.get().or(self.blind.get()) {
            Some(reason) => reason.clone(),
            None if record.spend_call(&self.id).await.map_err(unrecorded)? => return Ok(()),
            None => spent(record.allowance(&self.id).map_err(unrecorded)?).into(),
        };
        Err(Failure::new(ErrorKind::Budget, self.refusal.get_or_init(|| reason)))
    }

    /// Takes what a try of `target` used from the limits. One that failed with no word of its usage,
    /// as after a timeout, counts as the dearest so far.
    pub async fn charge(&self, record: &Record, target: &str, usage: &Usage, has_failed: bool) {
        let tokens = (usage.metered_calls > 0).then_some(usage.input + usage.output);
        let cost = (usage.priced_calls > 0).then_some(usage.cost);
        let (tokens, cost) = {
            let (most_tokens, most_cost) = &mut *lock(&self.dearest);
            // A request that was turned down says nothing of what a reply costs.
            if !has_failed {
                *most_tokens = tokens.max(*most_tokens);
                *most_cost = cost.into_iter().chain(*most_cost).reduce(f64::max);
            }
            (
                tokens.or(most_tokens.filter(|_| has_failed)),
                cost.or(most_cost.filter(|_| has_failed)),
            )
        };
        let limits = *lock(&self.limits);
        let unknown = [
            (limits.tokens.is_some() && tokens.is_none(), "--max-tokens"),
            (limits.cost.is_some() && cost.is_none(), "--max-cost"),
        ];
        if let Some((_, flag)) = unknown.iter().find(|it| it.0) {
            let fix = match has_failed {
                true => "`resume` tries the next",
                false => {
                    "give it `prices` for a `request` and use --max-cost, or go on with `resume --no-limits`"
                }
            };
            self.blind.get_or_init(|| {
                format!(
                    "the usage of a call of `{target}` is unknown, so {flag} cannot be kept; {fix}"
                )
            });
        }
        if limits.tokens.is_some() || limits.cost.is_some() {
            // A memory that cannot be written shows in the next commit, before anything is sent.
            let _ = record.charge(&self.id, tokens.unwrap_or(0), cost.unwrap_or(0.0)).await;
        }
    }
}

fn spent(left: Allowance) -> &'static str {
    match left {
        Allowance { tokens: Some(..=0), .. } => {
            "the run has used all the tokens that --max-tokens allows; `resume --max-tokens N` allows N more"
        }
        Allowance { cost: Some(..=0.0), .. } => {
            "the run has spent all that --max-cost allows; `resume --max-cost AMOUNT` allows that much more"
        }
        _ => {
            "the run has made all the calls that --max-calls allows; `resume --max-calls N` allows N more"
        }
    }
}
