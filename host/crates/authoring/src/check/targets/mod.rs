//! The checks of a target. It talks to a stand-in for its service, on the loopback interface.

mod capabilities;
mod conversations;
mod declaration;
mod dialects;
mod faults;
mod fidelity;
mod reword;
mod rig;
mod sample;
mod stand_in;

use anyhow::{Result, ensure};
use rig::{Rig, prompt, reply_text, summary};
use sample::Sample;
use serde_json::Value;
use witwire_host::config::TargetConfig;
use witwire_host::{Attempt, Conversation, ErrorKind, Host, Outcome, Record, Secrets};

use super::finding::{Checked, Rule, Seen, Status};
use super::{Source, inputs};
use crate::subject::Subject;

const SERVICE: Rule = Rule {
    expected: "The service at --endpoint answers one prompt.",
    mend: "See that the service is up, and that the target's key and settings suit it. \
           `witwire show ID --wire` prints what was exchanged.",
};
const ANSWER: Rule = Rule {
    expected: "It answers when the service does.",
    mend: "If the service's replies have another shape than the sample, give the check a real one \
           with --endpoint URL, --recorded ID or --sample FILE.",
};

/// Gives the findings, and a declaration to use if the target lacks a true one.
pub async fn check(
    host: &Host,
    subject: &Subject,
    source: &Source,
) -> Result<(Vec<Checked>, Option<Value>)> {
    let endpoint = match source {
        Source::Endpoint { url, .. } => Some(url),
        _ => subject.entry.endpoint.as_ref(),
    };
    let mut rig = Rig::start(host, subject, endpoint).await?;
    let mut findings = Vec::new();
    let samples = match source {
        Source::Default => dialects::samples(subject),
        Source::File(path) => vec![Sample::read(path)?],
        Source::Recorded { id, record } => vec![Sample::recorded(record, id)?],
        Source::Endpoint { url, record } => {
            let attempt = ask_the_service(host, subject, url, record).await?;
            let happened = format!("the attempt {} {}", attempt.id, summary(&attempt));
            if attempt.outcome != Outcome::Answered {
                return Ok((vec![SERVICE.finding("service", Seen::failed(happened))], None));
            }
            findings.push(SERVICE.finding("service", Seen::passed(happened)));
            vec![Sample::of_attempt(&serde_json::to_value(&attempt)?)?]
        }
    };

    let first = find_sample(&mut rig, samples).await?;
    let seen = match first.outcome {
        Outcome::Answered if rig.is_offline() => Seen::passed("it answered, with no network"),
        Outcome::Answered => Seen::passed(format!("it answered, given {}", rig.sample.title)),
        _ => Seen::failed(format!("given {}, it {}", rig.sample.title, summary(&first))),
    };
    let can_go_on = seen.0 == Status::Passed;
    findings.push(ANSWER.finding("answer", seen));
    let mut proposal = None;
    if can_go_on && !rig.is_offline() {
        let finding;
        (finding, proposal) = declaration::check(&rig).await?;
        findings.push(finding);
    }
    if can_go_on {
        findings.extend(fidelity::check(&rig, &first).await?);
        if !rig.is_offline() {
            findings.extend(faults::check(&rig, &first).await?);
            findings.extend(conversations::check(&rig).await?);
        }
        findings.extend(capabilities::check(&rig).await?);
    }
    Ok((findings, proposal))
}

/// The only request that leaves the machine. Like any other, it is recorded in the user's memory.
async fn ask_the_service(
    host: &Host,
    subject: &Subject,
    url: &str,
    record: &Record,
) -> Result<Attempt> {
    ensure!(
        subject.made_up.is_empty(),
        "a real service is not sent made-up settings; give {} as SPEC:key=value, or in the config",
        subject.made_up.keys().cloned().collect::<Vec<_>>().join(", ")
    );
    let entry = TargetConfig { endpoint: Some(url.to_owned()), ..subject.entry.clone() };
    let target = subject.target(host, entry, Secrets::Required).await?;
    let mut conversation = Conversation::start(record, host.plan_for(target).into());
    conversation.send(prompt(inputs::PROMPT)).await?;
    Ok(conversation.close().await?.attempt)
}

/// Leaves the rig with the first sample that the plugin reads, and gives the attempt made with it.
async fn find_sample(rig: &mut Rig<'_>, samples: Vec<Sample>) -> Result<Attempt> {
    let mut fallback: Option<(Sample, Attempt)> = None;
    for sample in samples {
        rig.sample = sample;
        let mut attempt = rig.ask(prompt(inputs::PROMPT)).await?;
        let wants_another_scheme =
            attempt.error_kind == Some(ErrorKind::Config) && attempt.wire.is_empty();
        if wants_another_scheme && rig.guess_websocket().await? {
            attempt = rig.ask(prompt(inputs::PROMPT)).await?;
        }
        if reply_text(&attempt).contains(dialects::REPLY) {
            return Ok(attempt);
        }
        let is_hopeless = attempt.wire.is_empty() || attempt.error_kind == Some(ErrorKind::Timeout);
        let answered = |attempt: &Attempt| attempt.outcome == Outcome::Answered;
        if fallback.as_ref().is_none_or(|(_, best)| answered(&attempt) && !answered(best)) {
            fallback = Some((rig.sample.clone(), attempt));
        }
        if is_hopeless {
            break;
        }
    }
    let attempt;
    (rig.sample, attempt) = anyhow::Context::context(fallback, "there is no sample")?;
    Ok(attempt)
}
