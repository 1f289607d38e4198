//! An attempt in the making. Changes gather here, and `commit` makes all of them durable.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::database::{Statement, sql};
use super::rows::Batch;
use super::writer::Urgency;
use super::{Conflict, Item, Memory, WriteError, tally};
use crate::model::{Attempt, Exchange, Media, Outcome, RecordedPiece, Score, Section, lock};

static HAS_COMMITTED: AtomicBool = AtomicBool::new(false);

/// Whether this process has stored any part of an attempt. No request leaves before that.
pub fn may_have_sent() -> bool {
    HAS_COMMITTED.load(Ordering::Relaxed)
}

pub struct Journal {
    /// None for work that is not recorded, which may then send nothing.
    memory: Option<Memory>,
    state: Mutex<State>,
}

struct State {
    attempt: Attempt,
    is_new: bool,
    changed_sections: Vec<Section>,
    saved_outcome: Outcome,
    exchanges: Vec<Saved>,
    new_scores: Vec<Score>,
    /// Media that the bodies may hold.
    media: Vec<Media>,
    others: Vec<Statement>,
    /// After a failed commit the marks above are wrong, so no later commit may succeed.
    broken: Option<String>,
    /// Why the first commit failed, if another send had the turn.
    conflict: Option<Conflict>,
    /// Counts it among the open attempts, until it is deferred.
    open: Option<Arc<()>>,
}

#[derive(Default)]
struct Saved {
    request: bool,
    response_changed: bool,
    frames: usize,
}

impl Journal {
    pub fn new(memory: Option<Memory>, attempt: Attempt) -> Self {
        let state = State {
            is_new: true,
            changed_sections: Vec::new(),
            saved_outcome: attempt.outcome,
            exchanges: Vec::new(),
            new_scores: Vec::new(),
            media: Vec::new(),
            others: Vec::new(),
            broken: None,
            conflict: None,
            open: memory.as_ref().map(|memory| memory.0.open_attempts.clone()),
            attempt,
        };
        Self { memory, state: Mutex::new(state) }
    }

    /// Continues an attempt that was read from memory with its exchanges.
    pub fn reopen(memory: Memory, attempt: Attempt) -> Self {
        let saved = |exchange: &Exchange| Saved {
            request: true,
            response_changed: false,
            frames: exchange.frames.len(),
        };
        let exchanges = attempt.wire.iter().map(saved).collect();
        let journal = Self::new(Some(memory), attempt);
        {
            let mut state = lock(&journal.state);
            (state.is_new, state.exchanges) = (false, exchanges);
        }
        journal
    }

    pub fn memory(&self) -> Option<&Memory> {
        self.memory.as_ref()
    }

    /// Whether anything of the attempt has been committed.
    pub fn is_stored(&self) -> bool {
        !lock(&self.state).is_new
    }

    pub fn read<T>(&self, read: impl FnOnce(&Attempt) -> T) -> T {
        read(&lock(&self.state).attempt)
    }

    /// Changes the attempt's own fields. Its pieces, exchanges and scores have methods of their own.
    pub fn edit<T>(&self, edit: impl FnOnce(&mut Attempt) -> T) -> T {
        edit(&mut lock(&self.state).attempt)
    }

    /// Sets a section. Later calls may convert its pieces further, but not change their number.
    pub fn set_pieces(&self, section: Section, pieces: Vec<RecordedPiece>) {
        let mut state = lock(&self.state);
        *state.attempt.pieces_mut(section) = pieces;
        if !state.changed_sections.contains(&section) {
            state.changed_sections.push(section);
        }
    }

    /// Names media that bodies may hold, so that it is stored only once.
    pub fn expect_media<'a>(&self, media: impl Iterator<Item = &'a Media>) {
        let mut state = lock(&self.state);
        for media in media {
            if !state.media.iter().any(|known| known.sha256 == media.sha256) {
                state.media.push(media.clone());
            }
        }
    }

    pub fn add_exchange(&self, exchange: Exchange) -> usize {
        let mut state = lock(&self.state);
        state
            .exchanges
            .push(Saved { response_changed: exchange.error.is_some(), ..Saved::default() });
        state.attempt.wire.push(exchange);
        state.attempt.wire.len() - 1
    }

    /// Changes what came of an exchange, at a position that `add_exchange` gave.
    pub fn edit_exchange<T>(&self, position: usize, edit: impl FnOnce(&mut Exchange) -> T) -> T {
        let mut state = lock(&self.state);
        state.exchanges[position].response_changed = true;
        edit(&mut state.attempt.wire[position])
    }

    pub fn add_score(&self, score: Score) {
        let mut state = lock(&self.state);
        state.attempt.scores.retain(|earlier| earlier.name != score.name);
        state.attempt.scores.push(score.clone());
        state.new_scores.push(score);
    }

    pub fn save_session(&self, conversation_id: &str, session: String, closed: bool) {
        let upsert = "INSERT INTO conversations (id, session, closed) VALUES (?1, ?2, ?3)
                      ON CONFLICT (id) DO UPDATE SET session = ?2, closed = ?3";
        lock(&self.state).others.push(sql!(upsert, conversation_id, session, closed));
    }

    /// Has this attempt count in place of the earlier ones at its prompt.
    pub fn supersede_earlier(&self) {
        let mut state = lock(&self.state);
        let attempt = &state.attempt;
        let statement = sql!(
            "UPDATE attempts SET superseded = 1 WHERE run_id = ?1 AND prompt = ?2 AND arm = ?3 AND conversation_id <> ?4",
            attempt.run_id.as_ref(),
            attempt.prompt,
            attempt.arm.as_str(),
            &attempt.conversation_id,
        );
        let outdate = tally::outdate(attempt);
        state.others.extend(std::iter::once(statement).chain(outdate));
    }

    /// Takes the item off its run's queue, in the same commit as the result.
    pub fn finish_item(&self, run_id: &str, item: Item) {
        lock(&self.state).others.push(item.finish(run_id));
    }

    /// Lets the last commit wait a moment for another that is soon to come.
    pub fn defer(&self) {
        lock(&self.state).open = None;
    }

    pub async fn commit(&self) -> Result<()> {
        let Some(memory) = &self.memory else { return Ok(()) };
        let (is_first, batch, urgency) = {
            let mut state = lock(&self.state);
            let urgency = if state.open.is_some() { memory.awaited() } else { Urgency::Deferred };
            (state.is_new, state.changes(memory)?, urgency)
        };
        let Err(error) = batch.commit(urgency).await else {
            HAS_COMMITTED.store(true, Ordering::Relaxed);
            return Ok(());
        };
        lock(&self.state).broken = Some(
            error
                .downcast_ref()
                .map_or_else(|| error.to_string(), |WriteError(cause)| cause.clone()),
        );
        let (id, conversation_id, turn) =
            self.read(|it| (it.id.clone(), it.conversation_id.clone(), it.turn));
        let conflict = is_first.then(|| memory.conflict(&id, &conversation_id, turn)).flatten();
        lock(&self.state).conflict.clone_from(&conflict);
        Err(conflict.map_or(error, Into::into))
    }

    pub fn into_attempt(self: Arc<Self>) -> Attempt {
        match Arc::try_unwrap(self) {
            Ok(journal) => {
                journal
                    .state
                    .into_inner()
                    .unwrap_or_else(std::sync::PoisonError::into_inner)
                    .attempt
            }
            Err(shared) => shared.read(Attempt::clone),
        }
    }
}

impl State {
    fn changes(&mut self, memory: &Memory) -> Result<Batch> {
        if let Some(conflict) = &self.conflict {
            return Err(conflict.clone().into());
        }
        if let Some(cause) = &self.broken {
            return Err(WriteError(cause.clone()).into());
        }
        let (attempt, mut batch) = (&self.attempt, Batch::new(memory));
        batch.attempt(attempt, std::mem::take(&mut self.is_new));
        // Once it was stored as ended, it may have been counted.
        if self.saved_outcome != Outcome::Pending {
            self.others.extend(tally::outdate(attempt));
        }
        // The reply's rows repeat the outcome.
        let outcome_changed =
            std::mem::replace(&mut self.saved_outcome, attempt.outcome) != attempt.outcome;
        if outcome_changed && !self.changed_sections.contains(&Section::Response) {
            self.changed_sections.push(Section::Response);
        }
        for section in self.changed_sections.drain(..) {
            batch.pieces(attempt, section);
        }
        for (position, (exchange, saved)) in
            attempt.wire.iter().zip(&mut self.exchanges).enumerate()
        {
            if !std::mem::replace(&mut saved.request, true) {
                batch.request(&attempt.id, position, exchange, &self.media);
            }
            if std::mem::take(&mut saved.response_changed) {
                batch.response(&attempt.id, position, exchange, &self.media);
                let from = std::mem::replace(&mut saved.frames, exchange.frames.len());
                batch.frames(&attempt.id, position, exchange, from, &self.media);
            }
        }
        for score in self.new_scores.drain(..) {
            batch.score(&attempt.id, &score);
        }
        batch.statements.append(&mut self.others);
        Ok(batch)
    }
}
