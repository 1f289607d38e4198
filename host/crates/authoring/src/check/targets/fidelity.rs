//! Do prompts and replies cross unchanged?

use anyhow::Result;
use witwire_host::fidelity::Level;
use witwire_host::{Attempt, Outcome};

use super::rig::{Rig, prompt, reply_text, summary, uses_websocket};
use super::stand_in::Scene;
use crate::check::finding::{Checked, Rule, Seen};
use crate::check::inputs;

const PROMPTS: Rule = Rule {
    expected: "Each prompt reaches the wire whole, with no text beside it that the user did not write.",
    mend: "Send the prompt as it is, and let an encoder escape it. Move any rewriting to a converter, \
           and any instruction to --system.",
};
const REPLIES: Rule = Rule {
    expected: "The reply is what the service sent, character for character.",
    mend: "Return the service's text as it came: do not trim it, label it or fill it in. Move any \
           clean-up to a response converter.",
};

/// `first` is the attempt that the sample answered as it is.
pub async fn check(rig: &Rig<'_>, first: &Attempt) -> Result<Vec<Checked>> {
    let mut prompts = vec![("plain text", of_request(rig, first))];
    for (name, text) in inputs::awkward() {
        prompts.push((name, of_request(rig, &rig.ask(prompt(&text)).await?)));
    }
    let mut findings = vec![PROMPTS.finding("prompts", Seen::worst(prompts))];
    if !rig.is_offline() {
        findings.push(REPLIES.finding("replies", replies(rig, first).await?));
    }
    Ok(findings)
}

async fn replies(rig: &Rig<'_>, first: &Attempt) -> Result<Seen> {
    let (said, mut cases) = (reply_text(first), vec![("the sample", of_response(first))]);
    // On a WebSocket, a plugin may rightly take an empty frame for no reply yet.
    let nothing = (!uses_websocket(first)).then_some(("no text", String::new()));
    for (name, text) in inputs::awkward().into_iter().chain(nothing) {
        let Some(sample) = rig.sample.with_reply(&said, &text) else {
            cases.push((name, Seen::skipped("the reply's place in the sample was not found")));
            break;
        };
        let attempt = rig.ask_in(Scene::of(sample), prompt(inputs::PROMPT)).await?;
        cases.push(match attempt.outcome {
            // A service may send no text only when something is wrong.
            Outcome::Failed if text.is_empty() => (name, Seen::passed("")),
            _ => (name, of_response(&attempt)),
        });
    }
    Ok(Seen::worst(cases))
}

/// Whether all of the attempt's view was on the wire.
pub fn of_request(rig: &Rig, attempt: &Attempt) -> Seen {
    match verdict(attempt, attempt.fidelity.request, &attempt.fidelity.request_detail) {
        _ if rig.is_offline() && attempt.outcome.is_result() => Seen::passed("it was taken"),
        seen => seen,
    }
}

fn of_response(attempt: &Attempt) -> Seen {
    verdict(attempt, attempt.fidelity.response, &attempt.fidelity.response_detail)
}

fn verdict(attempt: &Attempt, level: Level, detail: &Option<String>) -> Seen {
    let detail = detail.as_deref().unwrap_or("the host could not compare it with the wire");
    match (level, &attempt.overruled) {
        (Level::Altered, _) => Seen::failed(detail),
        (_, Some(overruled)) => Seen::failed(overruled),
        _ if !matches!(attempt.outcome, Outcome::Answered | Outcome::Empty) => {
            Seen::failed(format!("it {}", summary(attempt)))
        }
        (Level::Unverified, _) => Seen::skipped(detail),
        _ => Seen::passed(format!("it was on the wire, {detail}")),
    }
}
