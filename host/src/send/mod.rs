//! One attempt, from the prompt to the committed record. `perform` has its steps.

mod chain;
mod conversation;
mod dropped;
mod files;
mod invocation;
mod loader;
mod plan;
mod score;
mod target;
mod view;

use std::pin::pin;

use anyhow::Result;
use tokio::sync::watch;

use crate::memory::Journal;
use crate::model::{Arm, Failure, Message, Outcome, Purpose, RecordedPiece, Section};

pub use chain::{Chain, Converter, mix, seed_or_random};
pub use conversation::Conversation;
pub use files::read_media;
pub use invocation::{Context, Forecast, Linked, Models, PRETEND_REPLY};
pub use loader::{Loader, Stamp};
pub use plan::{Plan, check_models};
pub use score::{Scorer, number_scorers, score};
pub use target::Target;
pub use view::Normalizer;

/// Marks the metadata of an attempt that failed after its reply came. The turn stays in the history.
const UNCONVERTED: &str = "reply_unconverted";

/// Becomes true when work in flight is to be given up.
pub type Interrupt = watch::Receiver<bool>;

/// What the user wants sent.
#[derive(Clone, Debug)]
pub struct Input {
    /// Turns that the user wrote for a new conversation to start from.
    pub prepended: Vec<Message>,
    pub message: Message,
    pub seed: u64,
}

/// Makes one attempt and commits it. Its result is in the context's journal. An error means that
/// memory could not be written.
///
/// `settle` sees the attempt once its outcome is known, and may add to the commit that stores it.
/// It returns false to leave no row, which is heeded only if nothing has been stored or sent.
pub async fn attempt(
    plan: &Plan,
    conversation: &Conversation,
    input: Input,
    context: &Context,
    interrupt: Interrupt,
    settle: impl FnOnce(&Journal) -> bool,
) -> Result<()> {
    let has_row = perform(plan, conversation, input, context, interrupt, settle).await;
    if has_row { context.scope.journal.commit().await } else { Ok(()) }
}

/// All of an attempt but its last commit. Says whether there is one to make.
pub async fn perform(
    plan: &Plan,
    conversation: &Conversation,
    mut input: Input,
    context: &Context,
    mut interrupt: Interrupt,
    settle: impl FnOnce(&Journal) -> bool,
) -> bool {
    let (target, journal) = (&plan.target, &*context.scope.journal);
    let arm = journal.read(|attempt| attempt.arm);
    if input.prepended.is_empty() {
        input.prepended = conversation.history_to_convert(!plan.converters.links.is_empty());
    }
    let checked = plan.check(plan.requirements(conversation, &input, arm));
    let simulated = input
        .prepended
        .into_iter()
        .map(|message| Message { role: message.role.simulated(), ..message });
    journal.set_pieces(Section::Prepended, RecordedPiece::from_messages(simulated));
    journal.set_pieces(Section::Request, RecordedPiece::from_messages([input.message]));

    // Large futures are pinned where they are made, since passing one on copies all of it.
    let send = pin!(async {
        // 1. Refuse all that can be refused without a paid call.
        checked?;

        // 2. Run the request converters: original values become converted ones.
        for section in [Section::Prepended, Section::Request] {
            match arm {
                Arm::Converted => plan.converters.convert(section, input.seed, context).await?,
                Arm::Control => plan.converters.remove_markers(section, journal),
            }
        }

        // 3. Take the stored turns, without those that failed.
        let turns =
            journal.read(|attempt| conversation.turns_for_target(attempt, &target.capabilities));

        // 4. Build the view, and 5. validate all of it.
        let view = target.view(turns, context).await?;

        // 6. Call the plugin, and 7. judge its result against the wire, retrying as the policy says.
        let judgement = target
            .deliver(view, &conversation.session, Purpose::Target, &plan.options, context)
            .await;
        let outcome = target::record(judgement, journal)?;

        // 8. Run the response converters. If one fails, the reply is stored as it came.
        if let Err(failure) =
            plan.response_converters.convert(Section::Response, input.seed, context).await
        {
            journal.edit(|attempt| attempt.metadata.insert(UNCONVERTED.into(), true.into()));
            return Err(failure.within("the reply is stored, but its conversion failed"));
        }
        Ok::<_, Failure>(outcome)
    });
    let sent = tokio::select! {
        biased;
        sent = send => Some(sent),
        Ok(_) = interrupt.wait_for(|interrupted| *interrupted) => None,
    };

    conversation.session.save(journal);
    journal.edit(|attempt| match &sent {
        None => attempt.end(Outcome::Interrupted),
        Some(Err(failure)) => attempt.end_with(failure),
        Some(Ok(outcome)) => attempt.end(*outcome),
    });
    if !settle(journal) && !journal.is_stored() {
        return false;
    }
    let scoring = pin!(score(&plan.scorers, conversation, None, context));
    tokio::select! {
        biased;
        () = scoring => {}
        Ok(_) = interrupt.wait_for(|interrupted| *interrupted) => {}
    }
    true
}

/// Tears down a conversation's remote session. The requests are recorded with the context's attempt.
pub async fn close(target: &Target, conversation: &Conversation, context: &Context) -> Result<()> {
    let journal = &context.scope.journal;
    if !conversation.session.is_empty() {
        let nothing = view::Outgoing { messages: Vec::new(), delivered: 0 };
        let judgement = target
            .deliver(nothing, &conversation.session, Purpose::Close, &Default::default(), context)
            .await;
        if let Err(failure) = judgement.result {
            journal.edit(|attempt| {
                attempt.warnings.push(format!("the session was not closed: {failure}"))
            });
        }
    }
    conversation.session.close(journal).await;
    journal.commit().await
}
