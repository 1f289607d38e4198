//! Replays the turns of one conversation, and compares each with its record.

use std::sync::Arc;

use witwire_core::{
    Arm, Attempt, Content, Datum, ErrorKind, Exchange, Failure, Outcome, Purpose, RecordedPiece,
    Role, Section, departure,
};
use witwire_wire::Tape;

use super::{Differing, Replayed, Skipped};
use crate::turn::{self, Chain, Context, History, Plan, Turn, UNCONVERTED, turn_seed};

/// What a plugin reports of a reply that a rate or a cost rests on.
const COMPARED_METADATA: [&str; 3] = ["truncated", "finish_reason", "usage"];

/// Each stage starts from the record, so that one difference does not cause others.
#[derive(Default)]
pub struct Stages {
    /// The converters of the request, and of the response.
    pub chains: Option<[Chain; 2]>,
    /// The target with its normalizers.
    pub send: Option<Plan>,
    /// The request's converters changed the results of tools, and not the prompt.
    pub converts_results: bool,
}

/// In the request, and in the reading.
type Differences = (Option<String>, Option<String>);

impl Stages {
    pub async fn replay(self: Arc<Self>, turns: Vec<Attempt>, run_seed: u64) -> Replayed {
        let (mut replayed, mut obstacle) = (Replayed::default(), None);
        let id = turns.first().map(|first| first.conversation_id.clone());
        let (mut history, tape) = (History::new(id.unwrap_or_default()), Arc::<Tape>::default());
        for (recorded, later) in turns.iter().zip((0..turns.len()).rev()) {
            obstacle = obstacle.or(self.obstacle(recorded));
            if let Some(reason) = obstacle {
                replayed.skipped.push(Skipped { attempt_id: recorded.id.clone(), reason });
                continue;
            }
            let seed = turn_seed(
                run_seed,
                recorded.prompt.unwrap_or(0),
                recorded.repetition,
                recorded.turn,
            );
            let (mut request, mut reading) = match &self.chains {
                Some(chains) => convert(chains, self.converts_results, recorded, seed).await,
                None => (None, None),
            };
            if let Some(plan) = self.send.as_ref().filter(|_| reached_target(recorded)) {
                let sent = send(plan, &history, &tape, recorded, later == 0).await;
                (request, reading) = (request.or(sent.0), sent.1.or(reading));
            }
            history.remember(recorded);
            replayed.attempts += 1;
            if request.is_some() || reading.is_some() {
                let Attempt { id, prompt: prompt_index, turn, .. } = recorded;
                let (attempt_id, prompt_index, turn) = (id.clone(), *prompt_index, *turn);
                replayed.differing.push(Differing {
                    attempt_id,
                    prompt_index,
                    turn,
                    request,
                    reading,
                });
            }
        }
        replayed
    }

    /// Why the record does not hold enough to replay an attempt, and so any turn after it.
    fn obstacle(&self, recorded: &Attempt) -> Option<&'static str> {
        let pieces = recorded.prepended.iter().chain(&recorded.request);
        let given = pieces.flat_map(|piece| {
            let original = self.chains.as_ref().map(|_| &piece.original);
            original.into_iter().chain(self.send.as_ref().map(|_| piece.converted()))
        });
        let mut media = given.filter_map(|datum| datum.content.media());
        if matches!(recorded.outcome, Outcome::Pending | Outcome::Interrupted)
            || recorded.error_kind == Some(ErrorKind::Budget)
        {
            Some("it did not finish")
        } else if media.any(|it| it.data.is_empty()) {
            Some("an export does not hold its media")
        } else {
            (!reached_target(recorded) && self.chains.is_none())
                .then_some("it failed before any request")
        }
    }
}

fn reached_target(recorded: &Attempt) -> bool {
    recorded.outcome != Outcome::Failed
        || recorded.calls.target > 0
        || recorded.error_kind == Some(ErrorKind::Fidelity)
}

async fn convert(
    [request, response]: &[Chain; 2],
    converts_results: bool,
    recorded: &Attempt,
    seed: u64,
) -> Differences {
    let tape = Arc::<Tape>::default();
    tape.load(recorded.wire.iter().filter(|it| it.purpose == Purpose::Converter).cloned());
    let context = Context::replayed(Context::blank_attempt(), &tape);
    let journal = &context.scope.journal;
    let section = async |chain: &Chain, section: Section| {
        let then = recorded.pieces(section);
        let unconverted = |piece: &RecordedPiece| match piece.role {
            Role::SimulatedTool => piece.clone(),
            _ => RecordedPiece { steps: Vec::new(), ..piece.clone() },
        };
        journal.set_pieces(section, then.iter().map(unconverted).collect());
        let failure = chain.convert(section, seed, &context).await.err();
        let now = journal.read(|attempt| attempt.pieces(section).to_vec());
        let is_as_recorded = |it: &Failure| {
            recorded.error_kind.is_some()
                && steps(then) == steps(&now)
                && it.kind != ErrorKind::Denied
        };
        match failure {
            Some(failure) if is_as_recorded(&failure) => Err(None),
            Some(failure) => Err(Some(format!("it failed as `{}`: {failure}", failure.kind))),
            None => Ok(pieces(then, &now, RecordedPiece::converted)),
        }
    };
    let mut difference = None;
    for then in tool_results(recorded).filter(|result| !result.steps.is_empty()) {
        let mut now = [RecordedPiece { steps: Vec::new(), ..then.clone() }];
        difference =
            difference.or(match request.convert_result(&mut now[0], seed, &context).await {
                Ok(()) => pieces(std::slice::from_ref(then), &now, RecordedPiece::converted),
                Err(failure) => Some(format!("it failed as `{}`: {failure}", failure.kind)),
            });
    }
    if recorded.arm == Arm::Converted && !converts_results {
        for part in [Section::Prepended, Section::Request] {
            match section(request, part).await {
                Ok(found) => difference = difference.or(found),
                Err(failed) => return (difference.or(failed), None),
            }
        }
    }
    let was_converted = matches!(recorded.outcome, Outcome::Answered | Outcome::Empty)
        || recorded.metadata.contains_key(UNCONVERTED);
    let reading = match was_converted {
        true => section(response, Section::Response).await.unwrap_or_else(|failed| failed),
        false => None,
    };
    let of_model = tape.differences().into_iter().map(|it| format!("to a converter's model: {it}"));
    (of_model.chain(difference).next(), reading)
}

fn tool_results(attempt: &Attempt) -> impl Iterator<Item = &RecordedPiece> {
    attempt.response.iter().filter(|piece| piece.role == Role::SimulatedTool)
}

fn steps(pieces: &[RecordedPiece]) -> usize {
    pieces.iter().map(|piece| piece.steps.len()).sum()
}

async fn send(
    plan: &Plan,
    history: &History,
    tape: &Arc<Tape>,
    recorded: &Attempt,
    is_last: bool,
) -> Differences {
    let is_own = |it: &&Exchange| {
        it.target == recorded.target && matches!(it.purpose, Purpose::Target | Purpose::Close)
    };
    tape.load(recorded.wire.iter().filter(is_own).cloned());
    let messages = |pieces| RecordedPiece::to_messages(pieces, RecordedPiece::converted_piece);
    let Some(message) = messages(&recorded.request).pop() else { return (None, None) };
    let (prepended, labels) = (messages(&recorded.prepended), recorded.labels.clone());
    let turn = Turn { prepended, labels, ..message.into() };
    let mut context = Context::replayed(history.next_attempt(&plan.target), tape);
    context.tool_results = tool_results(recorded).cloned().collect();
    turn::perform(plan, history, turn, &context, &plan.stop, |_| false).await;
    if is_last {
        // What comes of it is on the tape, or among the refused requests.
        let _ = turn::close(&plan.target, history, Purpose::Target, &context).await;
    }
    let now = context.into_attempt();

    let refusals = |attempt: &Attempt| {
        let refused = attempt.wire.iter().filter(is_own).filter(|it| it.refused);
        refused.map(|it| it.error.clone().unwrap_or_default()).collect::<Vec<_>>()
    };
    let refused = refusals(&now).into_iter().nth(refusals(recorded).len());
    (refused.or(tape.differences().into_iter().next()), reading(recorded, &now))
}

fn reading(then: &Attempt, now: &Attempt) -> Option<String> {
    let last = then.wire.iter().rfind(|it| it.purpose == Purpose::Target && !it.refused);
    // The record does not say how the connection failed, and the host decides such an outcome.
    if then.outcome == Outcome::Failed && last.is_some_and(|it| it.error.is_some()) {
        return None;
    }
    let result = |it: &Attempt| match it.error_kind {
        Some(kind) => format!("failed as `{kind}`"),
        None => it.outcome.to_string(),
    };
    let is_same = match then.metadata.contains_key(UNCONVERTED) {
        true => now.outcome.is_result(),
        false => result(then) == result(now),
    };
    if !is_same {
        let cause = now.error_message.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        return Some(format!("{} in place of {}{cause}", result(now), result(then)));
    }
    pieces(&then.response, &now.response, |piece| &piece.original).or_else(|| {
        let changed = |key: &&str| then.metadata.get(*key) != now.metadata.get(*key);
        let key = COMPARED_METADATA.into_iter().find(changed)?;
        let [old, new] = [then, now].map(|it| it.metadata.get(key).cloned().unwrap_or_default());
        Some(format!("{new} in place of {old} as `{key}`"))
    })
}

fn pieces(
    then: &[RecordedPiece],
    now: &[RecordedPiece],
    pick: fn(&RecordedPiece) -> &Datum,
) -> Option<String> {
    // An export has only the digest of media.
    let value = |pieces: &[RecordedPiece], at: usize| {
        let datum = pick(pieces.get(at)?);
        Some((datum.data_type.clone(), Content::label(&datum.content).into_owned()))
    };
    let at = (0..then.len().max(now.len())).find(|at| value(then, *at) != value(now, *at))?;
    let (old, new) = (value(then, at), value(now, at));
    let [old, new] = [(&old, &new), (&new, &old)].map(|(it, other)| match (it, other) {
        (None, _) => "nothing".to_owned(),
        (Some((kind, text)), Some((other_kind, other))) if kind == other_kind => {
            departure(text, other)
        }
        (Some((kind, text)), _) => format!("the {kind} {}", departure(text, "")),
    });
    Some(format!("{new} in place of {old}"))
}
