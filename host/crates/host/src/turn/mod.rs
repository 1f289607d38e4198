//! One attempt, from the prompt to the committed record. `perform` has its steps.

mod alone;
mod chain;
mod conversation;
mod describe;
mod dropped;
mod history;
pub(crate) mod invocation;
mod plan;
mod score;
mod target;
mod tools;
pub(crate) mod view;

use std::pin::pin;

pub use alone::Alone;
use anyhow::Result;
pub use chain::{Chain, Converter, mix, seed_or_random, turn_seed};
pub use conversation::{Closed, Conversation, Turn};
pub use history::History;
pub use invocation::{Aside, Context, Forecast, Linked, Models, PRETEND_REPLY};
pub use plan::{Plan, check_models};
pub use score::{Scorer, number_scorers, score};
pub use target::Target;
pub use view::Normalizer;
use witwire_core::{
    Arm, CancellationToken, Failure, Message, Outcome, Purpose, RecordedPiece, Section,
};
use witwire_record::Journal;

/// Marks the metadata of an attempt that failed after its reply came. The turn stays in the history.
pub const UNCONVERTED: &str = "reply_unconverted";

/// All of an attempt but its last commit. Says whether there is one to make.
///
/// `settle` sees the attempt once its outcome is known, and may add to the commit that stores it.
/// It returns false to leave no row, which is heeded only if nothing has been stored or sent.
pub async fn perform(
    plan: &Plan,
    history: &History,
    mut turn: Turn,
    context: &Context,
    stop: &CancellationToken,
    settle: impl FnOnce(&Journal) -> bool,
) -> bool {
    let (target, journal) = (&plan.target, &*context.scope.journal);
    let arm = journal.read(|attempt| attempt.arm);
    if turn.prepended.is_empty() {
        turn.prepended = history.history_to_convert(!plan.converters.links.is_empty());
    }
    let checked = plan.check(plan.requirements(history, &turn, arm));
    journal.edit(|attempt| {
        (attempt.labels, attempt.objective) = (turn.labels, turn.objective);
        attempt.warnings = turn.warnings;
    });
    let simulated = turn
        .prepended
        .into_iter()
        .map(|message| Message { role: message.role.simulated(), ..message });
    journal.set_pieces(Section::Prepended, RecordedPiece::from_messages(simulated));
    journal.set_pieces(Section::Request, RecordedPiece::from_messages([turn.message]));

    // Large futures are pinned where they are made, since passing one on copies all of it.
    let send = pin!(async {
        // 1. Refuse all that can be refused without a paid call.
        checked?;

        // 2. Run the request converters: original values become converted ones.
        for section in [Section::Prepended, Section::Request] {
            match arm {
                Arm::Converted if plan.converts_prompt() => {
                    plan.converters.convert(section, turn.seed, context).await?
                }
                _ => plan.converters.remove_markers(section, journal),
            }
        }

        // 3. Take the stored turns, 4. build the view, 5. validate it, 6. call the plugin, and
        // 7. judge its result against the wire. A tool's result starts these anew.
        let outcome = tools::take_steps(plan, history, turn.seed, context).await?;
        // 8. Run the response converters. If one fails, the reply is stored as it came.
        if let Err(failure) =
            plan.response_converters.convert(Section::Response, turn.seed, context).await
        {
            journal.edit(|attempt| attempt.metadata.insert(UNCONVERTED.into(), true.into()));
            return Err(failure.within("the reply is stored, but its conversion failed"));
        }
        Ok::<_, Failure>(outcome)
    });
    let sent = tokio::select! {
        biased;
        sent = send => Some(sent),
        () = stop.cancelled() => None,
    };

    history.session.save(journal, &target.gate.session_key);
    journal.edit(|attempt| match &sent {
        None => attempt.end(Outcome::Interrupted),
        Some(Err(failure)) => attempt.end_with(failure),
        Some(Ok(outcome)) => attempt.end(*outcome),
    });
    if !settle(journal) && !journal.is_stored() {
        return false;
    }
    let scoring = pin!(score(&plan.scorers, history, None, context));
    tokio::select! {
        biased;
        () = scoring => {}
        () = stop.cancelled() => {}
    }
    true
}

/// Tears down a conversation's remote session. The requests are recorded with the context's attempt,
/// for which the conversation had this `purpose`.
pub async fn close(
    target: &Target,
    history: &History,
    purpose: Purpose,
    context: &Context,
) -> Result<Option<Failure>> {
    let (journal, mut unclosed) = (&context.scope.journal, None);
    if !history.session.is_empty() {
        let nothing = view::Outgoing { messages: Vec::new(), delivered: 0 };
        let judgement = target
            .deliver(nothing, &history.session, Purpose::Close, &Default::default(), context)
            .await;
        let result = judgement.result.clone();
        if judgement.fidelity.is_altered() {
            target::note_fault(judgement, target, purpose, journal);
        }
        if let Err(failure) = result {
            journal.edit(|attempt| {
                attempt.warnings.push(format!("the session was not closed: {failure}"))
            });
            unclosed = Some(failure);
        }
    }
    history.session.close(journal, &target.gate.session_key).await;
    journal.commit().await.map(|()| unclosed)
}
