//! What follows from a stored attempt alone: whether its reply is the wire's, and a declaration
//! that its exchanges fit.

use std::sync::Arc;

use serde_json::{Value, json};
use url::Url;
use witwire_core::config::FidelityMode;
use witwire_core::fidelity::{Fidelity, Level};
use witwire_core::{Attempt, Exchange, Outcome, Purpose, RecordedPiece, Reply, Role};

use crate::dialect::DIALECTS;
use crate::reply::{self, Source, Verdict};
use crate::{Check, Contract, Duty, Observation, Request, Wire};

fn last_try(attempt: &Attempt) -> Vec<&Exchange> {
    let own = || attempt.wire.iter().filter(|it| it.purpose == Purpose::Target);
    // Each step of a tool loop counts its tries anew.
    let has_steps = attempt.response.iter().any(|piece| piece.role == Role::SimulatedTool);
    let last = own().map(|exchange| exchange.try_number).max();
    own().filter(|exchange| has_steps || Some(exchange.try_number) == last).collect()
}

fn reply_of(attempt: &Attempt, pieces: &[RecordedPiece]) -> Reply {
    let messages = RecordedPiece::to_messages(pieces, RecordedPiece::original_piece);
    Reply { messages, metadata: attempt.metadata.clone() }
}

/// Reads an answered attempt's bytes again. Gives its fidelity if its reply is not in them.
pub fn reread(attempt: &Attempt, wire: &Wire) -> Option<Fidelity> {
    if !matches!(attempt.outcome, Outcome::Answered | Outcome::Empty) || !wire.places_reply() {
        return None;
    }
    let mut exchanges = last_try(attempt);
    exchanges.retain(|it| it.error.is_none() && it.status.is_some_and(|status| status < 300));
    // The record does not say which response held the reply, so each is tried.
    let mut choices = Vec::new();
    for exchange in exchanges.iter().copied().rev() {
        let sent = exchange.frames.iter().enumerate().rev().filter(|(_, frame)| frame.sent);
        choices.extend(sent.map(|(at, _)| at).chain([0]).map(|first| vec![(exchange, first)]));
    }
    choices.push(exchanges.iter().map(|exchange| (*exchange, 0)).collect());

    let steps = attempt.response.split(|piece| piece.role == Role::SimulatedTool);
    let is_whole = |step: &[RecordedPiece]| step.len() == attempt.response.len();
    let mut steps = steps.filter(|step| !step.is_empty() || is_whole(step));
    let Verdict { finding, reading, .. } = steps.find_map(|step| {
        let mut reply = reply_of(attempt, step);
        if step.as_ptr_range().end != attempt.response.as_ptr_range().end {
            reply.metadata.remove("truncated");
        }
        misreading(reply, wire, &choices)
    })?;
    Some(Fidelity {
        response: finding.level,
        response_detail: finding.detail,
        host_reading: reading.map(Box::new),
        ..attempt.fidelity.clone()
    })
}

/// The verdict on a reply that is in none of these choices of responses.
fn misreading(mut reply: Reply, wire: &Wire, choices: &[Vec<Source>]) -> Option<Verdict> {
    // Media is stored apart, and is not read for this.
    reply.messages.iter_mut().for_each(|it| it.pieces.retain(|piece| piece.value.text().is_some()));
    let (mut claimed, mut first) = (Ok(reply), None);
    for sources in choices {
        for call in wire.calls.iter().filter(|call| call.holds_reply()) {
            let verdict = reply::compare_words(&mut claimed, call, sources);
            if verdict.finding.level != Level::Altered {
                return None;
            }
            first.get_or_insert(verdict);
        }
    }
    first
}

/// The most telling declaration that the first turn of a conversation, and its closing, fit.
pub fn propose(contract: &Contract, attempt: &Attempt) -> Option<Value> {
    let mut calls: Vec<Value> = Vec::new();
    let mut note = |check: &Check, request: &Request, is_after_prompt: bool| {
        let mut call = check.call_for(request);
        if call.get("prompt").is_some() || is_after_prompt {
            call["reply"] = Value::Null;
        }
        calls.extend((!calls.contains(&call)).then_some(call));
    };
    let searched = follow(contract, None, attempt, &mut note)?;
    let place = searched.response_detail.as_ref()?.strip_prefix("at ");
    let place = place.map(|place| if place.starts_with('$') { place } else { "body" });

    let with_reply_in = |chosen: Option<usize>| {
        let mut calls = calls.clone();
        for (at, call) in
            calls.iter_mut().enumerate().filter_map(|(at, it)| Some((at, it.as_object_mut()?)))
        {
            match place.filter(|_| chosen == Some(at)) {
                Some(place) => call.insert("reply".into(), place.into()),
                None => call.shift_remove("reply"),
            };
        }
        calls
    };
    let mut others = with_reply_in(None);
    others.retain(|call| call.get("prompt").is_none());
    let dialects = DIALECTS.iter().map(|(name, _)| match &others[..] {
        [] => json!({"dialect": name}),
        calls => json!({"dialect": name, "calls": calls}),
    });
    let may_hold_reply = (0..calls.len()).rev().filter(|at| calls[*at].get("reply").is_some());
    let own = may_hold_reply.map(Some).chain([None]).map(|at| json!({"calls": with_reply_in(at)}));
    dialects.chain(own).find(|written| {
        let wire = Wire::parse(written.clone()).ok();
        let fidelity = wire.and_then(|it| follow(contract, Some(it), attempt, &mut |_, _, _| {}));
        fidelity.is_some_and(|fidelity| !fidelity.is_altered())
    })
}

/// Holds an attempt's exchanges to `wire`, as the host would have. `note` sees each request.
fn follow(
    contract: &Contract,
    wire: Option<Wire>,
    attempt: &Attempt,
    note: &mut dyn FnMut(&Check, &Request, bool),
) -> Option<Fidelity> {
    let mut contract = contract.clone();
    let terms = &mut contract.terms;
    (terms.wire, terms.mode, terms.has_credential) =
        (wire.map(Arc::new), FidelityMode::Flag, false);
    let endpoint = terms.endpoint.clone()?;
    let (contract, given) = (Arc::new(contract), vec![attempt.conversation_id.clone()]);
    let view = RecordedPiece::to_messages(&attempt.request, RecordedPiece::converted_piece);
    let mut check =
        Check::new(contract.clone(), Duty { view: view.into(), ..Duty::default() }, given.clone());
    let mut closing = Check::new(contract, Duty::default(), given);

    let (mut observed, mut is_after_prompt) = (Vec::new(), false);
    let closes = attempt.wire.iter().filter(|exchange| exchange.purpose == Purpose::Close);
    for exchange in last_try(attempt).into_iter().chain(closes) {
        let url = Url::parse(&exchange.url).ok()?;
        let is_own = url.host() == endpoint.host()
            && url.port_or_known_default() == endpoint.port_or_known_default();
        let is_target = exchange.purpose == Purpose::Target;
        let (own, mut seen) =
            (if is_target { &mut check } else { &mut closing }, Observation::default());
        let mut requests = Vec::new();
        if exchange.status == Some(101) {
            own.hear(exchange);
            let sent = exchange.frames.iter().enumerate().filter(|(_, frame)| frame.sent);
            requests
                .extend(sent.map(|(at, frame)| (at, Request::frame(&frame.data, &url, is_own))));
        } else {
            requests.push((0, Request::http(exchange, &url, is_own)));
        }
        for (at, request) in requests {
            note(own, &request, is_after_prompt && is_target);
            let passage = own.examine(request);
            if !seen.carried_prompt {
                (seen.call, seen.carried_prompt, seen.first_frame) =
                    (passage.call, passage.carries_prompt, at);
            }
            is_after_prompt |= passage.carries_prompt;
            own.admit(passage).ok()?;
        }
        [&mut check, &mut closing].into_iter().for_each(|it| it.hear(exchange));
        observed.extend(is_target.then_some((exchange, seen)));
    }
    let exchanges: Vec<_> = observed.iter().map(|(exchange, seen)| (*exchange, seen)).collect();
    closing
        .breach
        .is_none()
        .then(|| check.judge(Ok(reply_of(attempt, &attempt.response)), &exchanges).fidelity)
}
