//! Does the target do what its wire declares, and if it declares none, what could it declare?

use anyhow::Result;
use serde_json::Value;
use witwire_host::contract::propose;
use witwire_host::fidelity::Basis;

use super::rig::{Rig, prompt};
use super::stand_in::Scene;
use crate::check::finding::{Checked, Rule, Seen, Status};
use crate::check::inputs::PROMPT;

const WIRE: Rule = Rule {
    expected: "A conversation makes only the declared calls, with the prompt and the reply at their places.",
    mend: "Change what it sends or returns, or declare what it does: in the profile's `wire`, or under \
           [targets.NAME.wire] in the config.",
};

/// Gives the finding, and a declaration that fits what it did if its own does not.
pub async fn check(rig: &Rig<'_>) -> Result<(Checked, Option<Value>)> {
    rig.stand_in.play(Scene::of(rig.sample.clone()));
    let mut conversation = rig.conversation();
    conversation.send(prompt(PROMPT)).await?;
    let (attempt, contract) = (conversation.close().await?.attempt, &rig.target().contract);
    let fault = attempt.fidelity.alteration().or(attempt.overruled.as_deref());
    let seen = match (contract.terms().wire.is_some(), fault) {
        (true, Some(fault)) => Seen::failed(fault),
        _ if contract.basis() == Basis::Declaration => Seen::passed("it did as it declares"),
        _ => Seen::skipped("it does not declare where the prompt and the reply stand"),
    };
    let proposal = (seen.0 != Status::Passed).then(|| propose(contract, &attempt)).flatten();
    Ok((WIRE.finding("wire", seen), proposal))
}
