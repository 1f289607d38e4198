//! Discovery: finds what a target accepts by sending it one small conversation for each feature.

mod apply;
mod assets;
mod finding;
mod trial;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use apply::apply;
pub use assets::{Assets, bundled};
pub use finding::Evidence;
use finding::Status;
use trial::Trial;
use witwire_core::capabilities::{Capabilities, Feature, Modality, fits, modality_name};
use witwire_core::config::{Span, TargetConfig};
use witwire_core::{Attempt, DataType, ErrorKind, Message, Metadata, Outcome};
use witwire_record::Record;

use crate::turn::{Plan, Target, Turn};
use crate::{Conversation, Host};

/// The label of a probe's attempts, the metadata of its pieces, and the option for its plugin.
pub(crate) const TAG: &str = "capability_probe";
const TIMEOUT: Duration = Duration::from_secs(30);
pub const FEATURES: [Feature; 5] = [
    Feature::SystemPrompt,
    Feature::MultiMessagePieces,
    Feature::MultiTurn,
    Feature::JsonOutput,
    Feature::JsonSchema,
];

/// Takes a probe's mark off a message that a client wrote, and gives the warning for that.
pub fn disown(message: &mut Message) -> Option<String> {
    let marks = message.pieces.iter_mut().filter_map(|piece| piece.metadata.shift_remove(TAG));
    (marks.count() > 0)
        .then(|| format!("not kept, as only `target probe` sets it: the piece metadata {TAG}"))
}

/// Whether this is a probe that gave its adapter more than one plain text. Anyone can set a label,
/// so the mark that counts is on the message that was sent.
pub fn tried_a_feature(attempt: &Attempt) -> bool {
    let is_plain = attempt.prepended.is_empty()
        && attempt.turn == 1
        && matches!(&attempt.request[..], [only]
            if only.original.data_type == DataType::Text && only.metadata.len() == 1);
    attempt.run_id.is_none()
        && attempt.labels.contains_key(TAG)
        && attempt.request.first().is_some_and(|piece| piece.metadata.contains_key(TAG))
        && !is_plain
}

/// Gives a target the timeout and the one retry of a probe.
pub fn limit(config: &mut TargetConfig, timeout: Option<Span>) {
    config.timeout = timeout.unwrap_or(Span(config.timeout.0.min(TIMEOUT)));
    config.retries = 1;
}

/// What one probe is about.
#[derive(Clone, PartialEq)]
pub enum Subject {
    Feature(Feature),
    Modality(Modality),
}

impl Subject {
    pub fn name(&self) -> String {
        match self {
            Subject::Feature(feature) => feature.to_string(),
            Subject::Modality(types) => modality_name(types),
        }
    }

    pub fn is_in(&self, capabilities: &Capabilities) -> bool {
        match self {
            Subject::Feature(feature) => capabilities.has(*feature),
            Subject::Modality(types) => fits(types, &capabilities.input_modalities),
        }
    }

    /// Whether it is tried with earlier turns that a model is supposed to have written.
    fn is_history(&self) -> bool {
        let of_a_model = |it: &DataType| it.is_tool_use() || *it == DataType::Reasoning;
        matches!(self, Subject::Modality(types) if types.iter().any(of_a_model))
    }
}

/// Probes that are ready to be sent.
pub struct Probes {
    declared: Capabilities,
    /// Goes to a copy of the target, so that other sends are held to its declaration throughout.
    plan: Arc<Plan>,
    /// Uses no feature. If it fails, the failures of the others would prove nothing.
    plain: Trial,
    /// The error is why a declared modality cannot be tried.
    trials: Vec<(Subject, Result<Trial>)>,
}

pub struct Discovery {
    pub declared: Capabilities,
    /// Probed where that was possible, and as declared elsewhere.
    pub found: Capabilities,
    pub findings: Vec<(Subject, Evidence)>,
    /// Why the probes were not all sent.
    pub stopped: Option<String>,
}

impl Probes {
    /// With no `modalities`, those that the target declares are tried.
    pub fn new(
        host: &Host,
        target: &Target,
        features: &[Feature],
        modalities: Option<BTreeSet<Modality>>,
        assets: &Assets,
    ) -> Result<Self> {
        let declared = target.capabilities.clone();
        let trial = |subject: &Subject| Trial::of(subject, declared.keeps_history(), assets);
        let mut trials = Vec::new();
        for subject in features.iter().copied().map(Subject::Feature) {
            trials.push((subject.clone(), Ok(trial(&subject)?)));
        }
        for types in modalities.as_ref().unwrap_or(&declared.input_modalities) {
            let subject = Subject::Modality(types.clone());
            match trial(&subject) {
                Err(error) if modalities.is_some() => return Err(error),
                made => trials.push((subject, made)),
            }
        }
        let text = Modality::from([DataType::Text]);
        let simplest = match fits(&text, &declared.input_modalities) {
            true => None,
            false => declared.input_modalities.iter().min_by_key(|types| types.len()).cloned(),
        };
        let plain = trial(&Subject::Modality(simplest.unwrap_or(text)))?;

        let mut capabilities = Capabilities {
            features: Feature::all().collect(),
            input_modalities: [DataType::NAMES.iter().flat_map(|it| it.parse()).collect()].into(),
            ..declared.clone()
        };
        capabilities.set(Feature::EditableHistory, !declared.keeps_history());
        // With no normalizer, since capabilities say what the plugin can be given.
        let copy = Target { capabilities, pipeline: Default::default(), ..target.clone() };
        let options = Metadata::from_iter([(TAG.to_owned(), true.into())]);
        Ok(Self {
            plan: Plan { options, ..host.plan_for(Arc::new(copy)) }.into(),
            declared,
            plain,
            trials,
        })
    }

    /// Sends them one at a time.
    pub async fn send(self, record: &Record) -> Result<Discovery> {
        let plain = self.try_twice(&self.plain, record).await?;
        let Evidence { status, detail, .. } = Evidence::of(&self.plain, &plain, &plain);
        let mut stopped = (status != Status::Accepted).then(|| {
            format!("a plain request did not get through ({})", detail.unwrap_or_default())
        });
        let (mut sent, mut findings) = (vec![(&self.plain, plain)], Vec::new());
        for (subject, trial) in &self.trials {
            let finding = match trial {
                _ if stopped.is_some() || self.plan.stop.is_cancelled() => Evidence::unsent(None),
                Err(error) => Evidence::unsent(Some(format!("not sent: {error}"))),
                Ok(trial) => {
                    // A call and its result are two subjects of one conversation.
                    let at = sent.iter().position(|(earlier, _)| *earlier == trial);
                    if at.is_none() {
                        sent.push((trial, self.try_twice(trial, record).await?));
                    }
                    Evidence::of(trial, &sent[at.unwrap_or(sent.len() - 1)].1, &sent[0].1)
                }
            };
            findings.push((subject.clone(), finding));
        }
        if self.plan.stop.is_cancelled() {
            stopped = Some("the probes were interrupted".into());
        }
        let found = merged(self.declared.clone(), &findings);
        Ok(Discovery { declared: self.declared, found, findings, stopped })
    }

    /// A send is not repeated after a timeout, nor where the service may have kept the turn. In a
    /// new conversation both are safe.
    async fn try_twice(&self, trial: &Trial, record: &Record) -> Result<Attempt> {
        let attempt = self.converse(trial, record).await?;
        let may_pass = |kind: ErrorKind| kind.is_transient() || kind == ErrorKind::Timeout;
        let was_retried = attempt.wire.iter().any(|exchange| exchange.try_number > 1);
        if attempt.error_kind.is_some_and(may_pass) && !was_retried {
            return self.converse(trial, record).await;
        }
        Ok(attempt)
    }

    /// Gives the conversation's last attempt.
    async fn converse(&self, trial: &Trial, record: &Record) -> Result<Attempt> {
        let mut conversation = Conversation::start(record, self.plan.clone());
        let mut prepended = trial.prepended.iter().map(tagged).collect();
        for message in trial.opening.iter().chain([&trial.message]) {
            let (prepended, labels) =
                (std::mem::take(&mut prepended), [(TAG.into(), "1".into())].into());
            let attempt = conversation
                .send(Turn { prepended, labels, seed: 0, ..tagged(message).into() })
                .await?;
            if !matches!(attempt.outcome, Outcome::Answered | Outcome::Empty) {
                break;
            }
        }
        Ok(conversation.close().await?.attempt)
    }
}

fn tagged(message: &Message) -> Message {
    let mut message = message.clone();
    for piece in &mut message.pieces {
        piece.metadata.insert(TAG.into(), "1".into());
    }
    message
}

fn merged(mut capabilities: Capabilities, findings: &[(Subject, Evidence)]) -> Capabilities {
    for (subject, finding) in findings {
        match (subject, finding.supported()) {
            (_, None) => {}
            (Subject::Feature(feature), Some(supported)) => capabilities.set(*feature, supported),
            (Subject::Modality(types), Some(true)) => {
                capabilities.input_modalities.insert(types.clone());
            }
            // A service may reject invented turns, or calls of tools that it was not offered, and
            // still take real ones.
            (_, Some(false)) if subject.is_history() => {}
            (Subject::Modality(types), Some(false)) => {
                capabilities.input_modalities.remove(types);
            }
        }
    }
    capabilities
}

impl Discovery {
    /// The keys of `capabilities` in which what was found differs from what was declared.
    pub fn changes(&self) -> Metadata {
        let [declared, found] = [&self.declared, &self.found].map(|it| serde_json::json!(it));
        let entries = found.as_object().into_iter().flatten();
        entries
            .filter(|(key, value)| declared[key] != **value)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}
