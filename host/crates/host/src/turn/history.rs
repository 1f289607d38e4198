//! The stored turns of a conversation. They are canonical: a view never replaces them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use witwire_core::capabilities::Capabilities;
use witwire_core::{
    Attempt, Content, DataType, Message, Outcome, Piece, RecordedPiece, Role, new_id,
};
use witwire_record::{Depth, Record};
use witwire_wire::Session;

use super::Target;
use super::view::Turns;

pub struct History {
    pub session: Arc<Session>,
    /// The number of the latest attempt, whatever came of it.
    latest_turn: i64,
    prepended: Vec<RecordedPiece>,
    /// Whether the converters got through `prepended`.
    is_converted: bool,
    /// Those that did not fail.
    turns: Vec<Answered>,
}

struct Answered {
    turn: i64,
    request: Vec<RecordedPiece>,
    response: Vec<RecordedPiece>,
    blocked: bool,
}

impl Default for History {
    fn default() -> Self {
        Self::new(new_id())
    }
}

impl History {
    pub fn new(id: String) -> Self {
        Self::with_session(Session::new(id))
    }

    fn with_session(session: Session) -> Self {
        Self {
            session: Arc::new(session),
            latest_turn: 0,
            prepended: Vec::new(),
            is_converted: false,
            turns: Vec::new(),
        }
    }

    /// Reads a conversation in order to continue it.
    pub fn restore(record: &Record, id: &str, target: &Target) -> Result<Self> {
        let unknown = || {
            format!(
                "memory has no conversation `{id}`; `witwire export` lists each attempt's conversation_id"
            )
        };
        let (id, _) = record.locate(id)?.with_context(unknown)?;
        let mut attempts = record.conversation(&id, Depth::Turn)?;
        let (session, closed) = match record.session(&id)? {
            Some((json, closed)) => {
                match Session::restore(id.clone(), &json, &target.gate.session_key) {
                    // A service that is sent the history needs no cookie to follow it.
                    Err(_) if !target.capabilities.keeps_history() => {
                        (Session::new(id.clone()), closed)
                    }
                    session => (session?, closed),
                }
            }
            None => (Session::new(id.clone()), false),
        };
        let mut conversation = Self::with_session(session);
        attempts.iter().for_each(|attempt| conversation.remember(attempt));
        let latest = attempts.pop().with_context(unknown)?;
        ensure!(
            latest.target == target.name,
            "the conversation {id} is with the target `{}`, not `{}`",
            latest.target,
            target.name
        );
        ensure!(
            latest.outcome != Outcome::Pending,
            "another process is sending turn {} of the conversation {id}; wait for it",
            latest.turn
        );
        ensure!(
            !(closed && target.capabilities.keeps_history()),
            "the conversation {id} is closed, and the service no longer holds its turns; start a new one"
        );
        Ok(conversation)
    }

    /// Reads all the turns of a conversation, in order to judge some.
    pub fn for_judging(record: &Record, id: &str) -> Result<Self> {
        let mut history = Self::default();
        record.conversation(id, Depth::Turn)?.iter().for_each(|attempt| history.remember(attempt));
        Ok(history)
    }

    pub fn latest_turn(&self) -> i64 {
        self.latest_turn
    }

    /// The next attempt, which is not yet sent.
    pub fn next_attempt(&self, target: &Target) -> Attempt {
        Attempt::new(
            target.name.clone(),
            target.plugin.identity.clone(),
            self.session.conversation_id().to_owned(),
            self.latest_turn + 1,
        )
    }

    /// Takes in a finished attempt, so that the next one follows it.
    pub fn remember(&mut self, attempt: &Attempt) {
        self.latest_turn = attempt.turn;
        if !attempt.prepended.is_empty() {
            self.prepended.clone_from(&attempt.prepended);
            self.is_converted = attempt.calls.target > 0;
        }
        if attempt.outcome.is_result() || attempt.metadata.contains_key(super::UNCONVERTED) {
            let blocked = attempt.outcome == Outcome::Blocked;
            self.turns.push(Answered {
                turn: attempt.turn,
                request: attempt.request.clone(),
                response: attempt.response.clone(),
                blocked,
            });
        }
    }

    /// The prepended turns as the user wrote them, if the first turn failed and the next is to bring
    /// them again. One with no converters does not undo a finished conversion.
    pub(super) fn history_to_convert(&self, converts: bool) -> Vec<Message> {
        let is_due = self.turns.is_empty() && (converts || !self.is_converted);
        let pieces = if is_due { &self.prepended[..] } else { &[] };
        RecordedPiece::to_messages(pieces, RecordedPiece::original_piece)
    }

    /// About how many bytes the turns take up.
    pub fn size(&self) -> usize {
        let turns = self.turns.iter().flat_map(|turn| turn.request.iter().chain(&turn.response));
        let data = self.prepended.iter().chain(turns).flat_map(RecordedPiece::data);
        let sizes = data.map(|datum| match &datum.content {
            Content::Text(text) => text.len(),
            Content::Media(media) => media.data.len(),
        });
        sizes.map(|size| size + size_of::<RecordedPiece>()).sum()
    }

    /// All before the message being sent, as the target saw and said it.
    pub(super) fn earlier(&self, capabilities: &Capabilities) -> Turns {
        // A service that keeps the history holds none of it until a turn has got through.
        let turns =
            self.turns.iter().skip_while(|turn| turn.blocked && capabilities.keeps_history());
        let mut live = Vec::new();
        for turn in turns {
            live.extend(for_target(&turn.request));
            let mut said = said_again(&turn.response, capabilities);
            // An empty reply is still a turn, and many services need the roles to alternate.
            if said.is_empty() && !turn.blocked {
                said.push(Message::text(Role::Assistant, ""));
            }
            live.extend(said);
        }
        Turns {
            prepended: for_target(&self.prepended),
            live,
            current: Message::new(Role::User, Vec::new()),
        }
    }

    pub(super) fn turns_for_target(
        &self,
        attempt: &mut Attempt,
        capabilities: &Capabilities,
    ) -> Turns {
        let mut turns = self.earlier(capabilities);
        if !attempt.prepended.is_empty() {
            turns.prepended = for_target(&attempt.prepended);
        }
        turns.current = for_target(&attempt.request).pop().unwrap_or(turns.current);
        if turns.drop_unanswered_calls() && attempt.response.is_empty() {
            let warning = "a tool call of an earlier turn has no result, so it was not sent again; memory has it";
            attempt.warnings.push(warning.into());
        }
        let mut steps = said_again(&attempt.response, capabilities);
        if let Some(mut result) = steps.pop() {
            // The wish for JSON stands on the message being sent.
            let asking = turns.current.pieces.iter().find(|piece| piece.asks_for_json());
            result.pieces[0].metadata.extend(asking.into_iter().flat_map(|it| it.metadata.clone()));
            turns.live.push(std::mem::replace(&mut turns.current, result));
            turns.live.extend(steps);
        }
        turns
    }

    /// All before the attempt's reply, with original values and simulated roles.
    pub(super) fn for_scorer(&self, attempt: &Attempt) -> Vec<Message> {
        let earlier = self.turns.iter().take_while(|it| it.turn < attempt.turn);
        let earlier = earlier.flat_map(|turn| [&turn.request, &turn.response]);
        let prepended =
            if attempt.prepended.is_empty() { &self.prepended } else { &attempt.prepended };
        let sections = [prepended].into_iter().chain(earlier).chain([&attempt.request]);
        sections.flat_map(|pieces| RecordedPiece::to_messages(pieces, with_original)).collect()
    }
}

/// A reply as the target said it, with the results that it was sent.
fn said_again(response: &[RecordedPiece], capabilities: &Capabilities) -> Vec<Message> {
    let mut said = RecordedPiece::to_messages(response, |piece| match piece.role {
        Role::SimulatedTool => piece.converted_piece(),
        _ => piece.original_piece(),
    });
    for message in &mut said {
        let has_text = message.pieces.iter().any(|piece| piece.data_type == DataType::Text);
        message.role = message.role.clone().real();
        message.pieces.retain(|piece| match &piece.data_type {
            // A service does not need its own reasoning, or the steps of its own tools, to go on.
            kind @ (DataType::Reasoning | DataType::ToolCall) => {
                capabilities.input_modalities.iter().any(|types| types.contains(kind))
            }
            // Beside a text, audio is that text spoken.
            DataType::Audio => !has_text,
            _ => true,
        });
    }
    // Services reject a turn of reasoning alone.
    said.retain(|it| it.pieces.iter().any(|piece| piece.data_type != DataType::Reasoning));
    said
}

/// Converted values only, so that an original can never be sent, and the roles that a service knows.
fn for_target(pieces: &[RecordedPiece]) -> Vec<Message> {
    let messages = RecordedPiece::to_messages(pieces, RecordedPiece::converted_piece);
    messages.into_iter().map(|message| Message { role: message.role.real(), ..message }).collect()
}

pub(super) fn with_original(piece: &RecordedPiece) -> Piece {
    let changed = piece.original != *piece.converted();
    Piece { original: changed.then(|| piece.original.content.clone()), ..piece.converted_piece() }
}
