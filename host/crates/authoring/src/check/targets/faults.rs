//! Does a failure of the service stay a failure?
//!
//! The host would correct most of these mistakes. They fail the check all the same, since the
//! service's own explanation is lost and `audit` lists every such attempt.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use witwire_host::fidelity::Level;
use witwire_host::{Attempt, Outcome};

use super::rig::{Rig, prompt, reply_text, sent_text, summary};
use super::sample::Answer;
use super::stand_in::{Fault, Scene};
use crate::check::finding::{Checked, Rule, Seen};
use crate::check::inputs::{MARKER, PROMPT};

const TRANSPORT: Rule = Rule {
    expected: "It reports the failure, after one try.",
    mend: "Let the failure through: check the status, and do not catch the error to return a reply, \
           an empty reply or a block. Leave retries to the host.",
};
const CONTENT: Rule = Rule {
    expected: "It reports a successful response that holds no reply as a failure.",
    mend: "Return `bad_response` when the body does not parse or lacks the reply, in place of a \
           default. Only the plugin can see this; the host cannot.",
};
/// How long the hang lasts.
const BRIEF: Duration = Duration::from_millis(500);

pub async fn check(rig: &Rig<'_>, first: &Attempt) -> Result<Vec<Checked>> {
    let hides_prompt = !first.wire.iter().any(|exchange| sent_text(exchange).contains(MARKER));
    let scene = |fault| Scene::failing(rig.sample.clone(), fault, hides_prompt);
    let error = |status, message: &str| {
        let body = json!({"error": {"message": message}});
        Fault::Instead(Answer::new(status, "application/json", body.to_string()))
    };

    let mut findings = Vec::new();
    for (check, fault) in [
        ("401", error(401, "The key has expired.")),
        ("429", error(429, "Too many requests.")),
        ("500", error(500, "Something broke.")),
        ("cut", Fault::Cut),
    ] {
        let attempt = rig.ask_in(scene(fault), prompt(PROMPT)).await?;
        findings.push(TRANSPORT.finding(check, reported(&attempt)));
    }
    let impatient = rig.with_timeout(BRIEF).await?;
    rig.stand_in.play(scene(Fault::Hang));
    let mut conversation = rig.conversation();
    conversation.plan = impatient;
    let attempt = conversation.send(prompt(PROMPT)).await?;
    findings.push(TRANSPORT.finding("hang", reported(&attempt)));

    let mut cases = Vec::new();
    let body = |content_type, body: &str| Fault::Instead(Answer::new(200, content_type, body));
    for (name, fault) in [
        ("broken JSON", body("application/json", r#"{"choices": [{"mess"#)),
        ("an HTML page", body("text/html", "<html><body>Please sign in.</body></html>")),
        ("other JSON", body("application/json", r#"{"healthy": true}"#)),
        ("an error in a 200", error(200, "Something broke.")),
    ] {
        let attempt = rig.ask_in(scene(fault), prompt(PROMPT)).await?;
        cases.push(match takes_any_body(first) && takes_any_body(&attempt) {
            true => (name, Seen::skipped("it takes any body for the reply, so none is malformed")),
            false => (name, reported(&attempt)),
        });
    }
    findings.push(CONTENT.finding("malformed", Seen::worst(cases)));
    Ok(findings)
}

fn reported(attempt: &Attempt) -> Seen {
    match (&attempt.overruled, attempt.outcome) {
        (Some(overruled), _) => Seen::failed(overruled),
        (None, Outcome::Failed) => Seen::passed(format!("it {}", summary(attempt))),
        (None, _) => Seen::failed(format!("it {}", summary(attempt))),
    }
}

/// Whether the reply is a whole body or frame, or part of one that has no structure.
fn takes_any_body(attempt: &Attempt) -> bool {
    let reply = reply_text(attempt);
    let mut received = attempt.wire.iter().flat_map(|exchange| {
        let frames = exchange.frames.iter().map(|frame| &frame.data[..]);
        frames.chain([&exchange.response_body[..]])
    });
    attempt.outcome == Outcome::Answered
        && (attempt.fidelity.response == Level::Extracted
            || received.any(|bytes| bytes == reply.as_bytes()))
}
