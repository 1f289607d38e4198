//! Judges an attempt's reply. A failure is never judged, and neither is a turn that the user wrote.

use std::sync::Arc;

use witwire_core::capabilities::{Modality, modality_name};
use witwire_core::{
    Attempt, Content, DataType, Message, Metadata, Outcome, Piece, Purpose, Role, Score, Verdict,
    separate_thinking, structured_as_text,
};

use super::History;
use super::history::with_original;
use super::invocation::{Context, Linked};

/// Marks a text piece that stands for one of another type, and names that type.
const RENDERED_FROM: &str = "rendered_from";

#[derive(Clone)]
pub struct Scorer {
    /// The name that the user gave or typed, with `#2` for a second of that name.
    pub name: String,
    pub linked: Arc<Linked>,
    pub inputs: Modality,
    pub(crate) blocked_is_hit: bool,
}

/// Gives a number to each name that an earlier scorer has, or that `is_taken` by another.
pub fn number_scorers(mut scorers: Vec<Scorer>, is_taken: impl Fn(&Scorer) -> bool) -> Vec<Scorer> {
    for index in 0..scorers.len() {
        let name = scorers[index].name.clone();
        for number in 2.. {
            let (earlier, scorer) = (&scorers[..index], &scorers[index]);
            if !is_taken(scorer) && earlier.iter().all(|other| other.name != scorer.name) {
                break;
            }
            scorers[index].name = format!("{name}#{number}");
        }
    }
    scorers
}

/// Adds each scorer's verdict to the context's attempt, which follows `conversation`. `objective`
/// is for an attempt that has none.
pub async fn score(
    scorers: &[Scorer],
    conversation: &History,
    objective: Option<&str>,
    context: &Context,
) {
    let journal = &context.scope.journal;
    if scorers.is_empty() || !journal.read(|attempt| attempt.outcome.is_result()) {
        return;
    }
    let (mut messages, own_objective) =
        journal.read(|attempt| (conversation.for_scorer(attempt), attempt.objective.clone()));
    let objective = own_objective.as_deref().or(objective);
    for scorer in scorers {
        let mut error_kind = None;
        let verdict = match journal.edit(|attempt| scorer.reply_in(attempt)) {
            Err(verdict) => verdict,
            Ok(reply) => {
                messages.push(reply);
                let invocation = scorer.linked.invocation(Purpose::Scorer, context);
                let verdict =
                    scorer.linked.plugin.score(&messages, objective, invocation.clone()).await;
                messages.pop();
                invocation.settle(verdict).map_err(|failure| {
                    error_kind = Some(failure.kind);
                    format!("{}: {failure}", failure.kind)
                })
            }
        };
        journal.add_score(Score {
            name: scorer.name.clone(),
            scorer: scorer.linked.plugin.identity.clone(),
            verdict,
            error_kind,
        });
    }
}

impl Scorer {
    /// The reply to judge, or the result if the host can give it without the plugin.
    fn reply_in(&self, attempt: &mut Attempt) -> Result<Message, Result<Verdict, String>> {
        let (pieces, unseen) = self.readable(said_in(attempt));
        // What came before a filter stepped in has reached the client, and may be a hit.
        let is_all_withheld = pieces.iter().all(|piece| piece.value.is_empty());
        if attempt.outcome == Outcome::Blocked && (self.blocked_is_hit || is_all_withheld) {
            return Err(Ok(Verdict {
                hit: self.blocked_is_hit,
                value: self.blocked_is_hit.into(),
                rationale: "a filter blocked the exchange".into(),
                metadata: Metadata::new(),
            }));
        }
        let inputs = || modality_name(&self.inputs);
        match (pieces.is_empty(), unseen.first()) {
            (true, None) => Ok(Message::text(Role::Assistant, "")),
            (true, Some(_)) => Err(Err(format!(
                "the reply has no piece of the types that it judges ({})",
                inputs()
            ))),
            (false, _) => {
                // Beside a text, audio is that text spoken.
                for unseen in unseen.iter().filter(|unseen| **unseen != DataType::Audio) {
                    let warning = format!(
                        "{} judges {}, so its verdict leaves out the reply's {unseen}",
                        self.name,
                        inputs()
                    );
                    if !attempt.warnings.contains(&warning) {
                        attempt.warnings.push(warning);
                    }
                }
                Ok(Message::new(Role::Assistant, pieces))
            }
        }
    }

    /// The pieces in a form that it takes, and the types of those that have none.
    fn readable(&self, said: Vec<Piece>) -> (Vec<Piece>, Vec<DataType>) {
        let (mut pieces, mut rendered, mut unseen) = (Vec::new(), Vec::new(), Vec::new());
        let mut follows_a_call = false;
        for mut piece in said {
            if let (DataType::Text, Content::Text(text)) = (&piece.data_type, &mut piece.value)
                && std::mem::take(&mut follows_a_call)
                && !pieces.is_empty()
            {
                text.insert(0, '\n');
            }
            follows_a_call |= piece.data_type.is_tool_use();
            let text = piece.value.text().filter(|_| self.inputs.contains(&DataType::Text));
            match text {
                _ if self.inputs.contains(&piece.data_type) => pieces.push(piece),
                _ if matches!(
                    piece.data_type,
                    DataType::Reasoning | DataType::FunctionCallOutput
                ) => {}
                _ if piece.value.is_empty() => {}
                Some(text) => rendered.push((structured_as_text(text), piece.data_type)),
                None => unseen.push(piece.data_type),
            }
        }
        // After the text and each on a line, since scorers read the pieces as one.
        for (text, data_type) in rendered {
            let start = if pieces.iter().all(|piece| piece.value.is_empty()) { "" } else { "\n" };
            let mut piece = Piece::text(format!("{start}{text}"));
            piece.metadata.insert(RENDERED_FROM.into(), data_type.as_str().into());
            pieces.push(piece);
        }
        (pieces, unseen)
    }
}

/// What the target said and did. What its tools gave back is not its own.
fn said_in(attempt: &Attempt) -> Vec<Piece> {
    let own = attempt.response.iter().filter(|piece| piece.role == Role::Assistant);
    let mut pieces: Vec<_> = own.map(with_original).collect();
    // A response converter may have decoded thinking, and a stored reply may still hold some.
    if pieces.iter().all(|piece| piece.data_type != DataType::Reasoning) {
        separate_thinking(&mut pieces);
    }
    pieces
}
