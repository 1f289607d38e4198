//! Do two conversations stay apart, and is each torn down?

use std::collections::BTreeSet;

use anyhow::Result;
use witwire_host::capabilities::Feature;
use witwire_host::{Attempt, Exchange, Purpose};

use super::fidelity::of_request;
use super::rig::{Rig, prompt, sent_text, uses_websocket};
use super::stand_in::Scene;
use crate::check::finding::{Checked, Rule, Seen};
use crate::check::inputs::PROMPT;

const APART: Rule = Rule {
    expected: "Each turn of two interleaved conversations continues its own conversation.",
    mend: "Send every earlier turn; or, if the service keeps them, send the id that it gave this \
           conversation, kept in `session`. If neither is possible, do not declare multi-turn.",
};
const TEARDOWN: Rule = Rule {
    expected: "Closing a conversation ends its own session at the service.",
    mend: "In `close`, send the service's logout for the id that is kept in `session`.",
};
const FOLLOW_UP: &str = "And how tall is that lighthouse?";

/// The two conversations say the same, so that only what binds their turns can tell them apart.
pub async fn check(rig: &Rig<'_>) -> Result<Vec<Checked>> {
    let continues = rig.target().capabilities.has(Feature::MultiTurn);
    let mut conversations = [rig.conversation(), rig.conversation()];
    let (mut turns, mut number) = ([Vec::new(), Vec::new()], 0);
    let mut left_a_session = false;
    for text in if continues { &[PROMPT, FOLLOW_UP][..] } else { &[PROMPT] } {
        for (conversation, turns) in conversations.iter_mut().zip(&mut turns) {
            number += 1;
            rig.stand_in.play(Scene::of(rig.sample.with_ids(number)));
            let attempt = conversation.send(prompt(text)).await?;
            turns.push(match continues && *text == PROMPT {
                true => attempt,
                false => conversation.close().await?.attempt,
            });
            left_a_session |= conversation.has_session();
        }
    }

    let [first, second] = &turns;
    let pairs = [("the first conversation", first, second), ("the second", second, first)];
    let mut findings = Vec::new();
    if continues {
        let cases = pairs.map(|(name, own, other)| (name, continued(rig, own, other)));
        findings.push(APART.finding("conversations", Seen::worst(cases.into())));
    }
    findings.push(TEARDOWN.finding("teardown", torn_down(first, second, left_a_session)));
    Ok(findings)
}

fn continued(rig: &Rig, own: &[Attempt], other: &[Attempt]) -> Seen {
    let [opening, latest] = own else { return Seen::skipped("it has one turn") };
    let reuses_socket = latest.wire.iter().any(|exchange| exchange.method == "WEBSOCKET");
    let seen = of_request(rig, latest);
    if !rig.target().capabilities.keeps_history() || reuses_socket || !latest.outcome.is_result() {
        return seen;
    }
    match is_bound(&latest.wire, Purpose::Target, &opening.wire, other) {
        true => seen,
        false => Seen::failed(
            "its second turn carried nothing of its first that the other conversation lacked, so \
             the service would mix the two or start over",
        ),
    }
}

fn torn_down(own: &[Attempt], other: &[Attempt], left_a_session: bool) -> Seen {
    let Some(latest) = own.last() else { return Seen::skipped("it has no turn") };
    let (closing, earlier): (Vec<_>, Vec<_>) = own
        .iter()
        .flat_map(|turn| turn.wire.clone())
        .partition(|exchange| exchange.purpose == Purpose::Close);
    let failure = latest.warnings.iter().find(|warning| warning.contains("not closed"));
    match (failure, closing.first()) {
        (Some(failure), _) => Seen::failed(failure),
        _ if uses_websocket(latest) => Seen::passed("its connection was closed"),
        (None, None) if left_a_session => {
            Seen::skipped("it keeps a session, and sends nothing to end it")
        }
        (None, None) => Seen::passed("it leaves no session to end"),
        (None, Some(request)) if is_bound(&closing, Purpose::Close, &earlier, other) => {
            Seen::passed(format!("it sent {} {}", request.method, request.url))
        }
        (None, Some(request)) => Seen::failed(format!(
            "{} {} carried nothing that the other conversation lacked",
            request.method, request.url
        )),
    }
}

/// Whether the requests made for `purpose` repeat a word of `earlier` that the other conversation
/// never saw.
fn is_bound(later: &[Exchange], purpose: Purpose, earlier: &[Exchange], other: &[Attempt]) -> bool {
    let sent = words(later.iter().filter(|exchange| exchange.purpose == purpose).map(sent_text));
    let elsewhere = words(other.iter().flat_map(|turn| &turn.wire).map(all_text));
    let earlier = words(earlier.iter().map(all_text));
    sent.intersection(&earlier).any(|word| !elsewhere.contains(word))
}

fn all_text(exchange: &Exchange) -> String {
    let headers = exchange.response_headers.iter().map(|(_, value)| value.as_bytes());
    let frames = exchange.frames.iter().map(|frame| &frame.data[..]);
    let received = headers.chain(frames).chain([&exchange.response_body[..]]);
    received.fold(sent_text(exchange), |text, part| text + "\n" + &String::from_utf8_lossy(part))
}

fn words(texts: impl Iterator<Item = String>) -> BTreeSet<String> {
    let text = texts.collect::<Vec<_>>().join("\n");
    let text = percent_encoding::percent_decode_str(&text).decode_utf8_lossy();
    text.split(|character: char| !character.is_alphanumeric()).map(str::to_owned).collect()
}
