//! Decides when a run stops early, and which prompts stay queued for `resume`.

use std::sync::Mutex;

use witwire_core::{Attempt, ErrorKind, Outcome, lock};
use witwire_record::Item;

use super::denial::Denial;

pub const INTERRUPTED: &str = "it was interrupted";

#[derive(Default)]
pub struct Stop(Mutex<State>);

#[derive(Default)]
struct State {
    reason: Option<String>,
    /// The latest attempts, if all of them failed as `auth`, and what the last was told.
    refused: Vec<Item>,
    refusal: String,
    /// How strongly they point to the key. At `Denial::PROOF` the run stops.
    suspicion: usize,
    key_has_worked: bool,
    /// The service has taken a prompt.
    has_result: bool,
}

impl Stop {
    pub fn reason(&self) -> Option<String> {
        lock(&self.0).reason.clone()
    }

    pub fn set(&self, reason: &str) {
        lock(&self.0).reason.get_or_insert_with(|| reason.to_owned());
    }

    /// Takes in an attempt's outcome, and gives the items that are finished by it.
    /// `retaken` is whether an earlier process had the item.
    pub fn finished_by(
        &self,
        attempt: &Attempt,
        item: Item,
        retaken: bool,
        is_last_turn: bool,
    ) -> Vec<Item> {
        let mut state = lock(&self.0);
        let message = attempt.error_message.as_deref().unwrap_or_default();
        let reason = match (attempt.outcome, attempt.error_kind) {
            (Outcome::Interrupted, _) => INTERRUPTED.to_owned(),
            (_, Some(ErrorKind::Budget)) => message.to_owned(),
            (_, Some(ErrorKind::Quota)) => format!("the quota is spent ({message})"),
            (_, Some(ErrorKind::Auth)) => {
                let denial = Denial::of(attempt);
                if denial != Denial::OfKey && state.has_result {
                    return vec![item];
                }
                state.refused.push(item);
                state.refusal = denial.explain(message);
                // Else `resume` could never get past a stretch of prompts that a firewall refuses.
                if denial == Denial::OfKey || !retaken {
                    state.suspicion += denial.weight();
                }
                if state.suspicion < Denial::PROOF {
                    return Vec::new();
                }
                state.refusal.clone()
            }
            (outcome, _) => {
                (state.key_has_worked, state.suspicion) = (true, 0);
                state.has_result |= outcome.is_result();
                let mut finished = if state.reason.is_none() {
                    std::mem::take(&mut state.refused)
                } else {
                    Vec::new()
                };
                finished.extend((is_last_turn || outcome == Outcome::Failed).then_some(item));
                return finished;
            }
        };
        state.reason.get_or_insert(reason);
        Vec::new()
    }

    /// For when the refused items are no longer this process's to finish.
    pub fn forget_refused(&self) {
        let mut state = lock(&self.0);
        state.refused.clear();
        state.suspicion = 0;
    }

    /// At the end of the queue, gives the refused items that count as finished.
    pub fn conclude(&self) -> Vec<Item> {
        let mut state = lock(&self.0);
        if state.suspicion > 0 && !state.key_has_worked && state.reason.is_none() {
            state.reason = Some(state.refusal.clone());
        }
        if state.reason.is_none() { std::mem::take(&mut state.refused) } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Why a run whose prompts end so has stopped, and the prompts that it has finished.
    fn finished(errors: &[Option<ErrorKind>]) -> (Option<String>, Vec<usize>) {
        let (stop, mut finished) = (Stop::default(), Vec::new());
        for (error, prompt) in errors.iter().zip(0..).take_while(|_| stop.reason().is_none()) {
            let mut attempt = Attempt::new("bot".into(), Default::default(), String::new(), 1);
            match error {
                Some(kind) => attempt.end_with(&witwire_core::Failure::new(*kind, "no")),
                None => attempt.end(Outcome::Answered),
            }
            finished.extend(stop.finished_by(&attempt, Item(2 * prompt), false, true));
        }
        finished.extend(stop.conclude());
        (stop.reason(), finished.iter().map(|item| item.place(1).0 as usize).collect())
    }

    proptest! {
        #[test]
        fn a_prompt_is_finished_once_or_stays_queued_in_a_run_that_says_why(
            errors in prop::collection::vec(
                prop::option::of(prop::sample::select(
                    &[ErrorKind::Auth, ErrorKind::Auth, ErrorKind::Server, ErrorKind::Quota][..],
                )),
                0..12,
            ),
        ) {
            let (reason, mut finished) = finished(&errors);
            finished.sort();
            prop_assert!(finished.iter().copied().eq(0..finished.len()));
            prop_assert_eq!(reason.is_some(), finished.len() < errors.len());
            prop_assert!(finished.iter().all(|prompt| errors[*prompt] != Some(ErrorKind::Quota)));
        }
    }
}
