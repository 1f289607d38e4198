//! Decides when a run stops early, and which prompts stay queued for `resume`.

use std::sync::Mutex;

use super::denial::Denial;
use crate::memory::Item;
use crate::model::{Attempt, ErrorKind, Outcome, lock};

pub const INTERRUPTED: &str = "it was interrupted";
pub const BUDGET_SPENT: &str =
    "it has made all the calls that --max-calls allows; `resume --max-calls N` allows N more";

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
            (_, Some(ErrorKind::Budget)) => BUDGET_SPENT.to_owned(),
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
