//! An attempt in the making. Changes gather here, and `commit` makes all of them durable.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use witwire_core::{
    Attempt, Error, Exchange, Fault, Media, Outcome, RecordedPiece, Score, Section, lock,
};

use super::database::{Statement, sql};
use super::rows::Batch;
use super::writer::Open;
use super::{Item, Record, tally};

pub struct Journal {
    /// None for work that is not recorded, which may then send nothing.
    record: Option<Record>,
    state: Mutex<State>,
    _open: Option<Open>,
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
    broken: Option<(Fault, String)>,
}

#[derive(Default)]
struct Saved {
    request: bool,
    response_changed: bool,
    frames: usize,
}

impl Journal {
    pub fn new(record: Option<Record>, attempt: Attempt) -> Self {
        let state = State {
            is_new: true,
            changed_sections: Vec::new(),
            saved_outcome: attempt.outcome,
            exchanges: Vec::new(),
            new_scores: Vec::new(),
            media: Vec::new(),
            others: Vec::new(),
            broken: None,
            attempt,
        };
        let _open = record.as_ref().map(|record| Open::among(&record.0.open_attempts));
        Self { record, state: Mutex::new(state), _open }
    }

    /// Continues an attempt that was read from memory with its exchanges.
    pub fn reopen(record: Record, attempt: Attempt) -> Self {
        let saved = |exchange: &Exchange| Saved {
            request: true,
            response_changed: false,
            frames: exchange.frames.len(),
        };
        let exchanges = attempt.wire.iter().map(saved).collect();
        let journal = Self::new(Some(record), attempt);
        {
            let mut state = lock(&journal.state);
            (state.is_new, state.exchanges) = (false, exchanges);
        }
        journal
    }

    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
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
            "UPDATE attempts SET superseded = 1 WHERE run_id = ?1 AND prompt = ?2 AND arm = ?3 AND conversation_id <> ?4
             AND repetition = ?5",
            attempt.run_id.as_ref(),
            attempt.prompt,
            attempt.arm.as_str(),
            &attempt.conversation_id,
            attempt.repetition,
        );
        let outdate = tally::outdate(attempt);
        state.others.extend(std::iter::once(statement).chain(outdate));
    }

    /// Takes the item off its run's queue, in the same commit as the result.
    pub fn finish_item(&self, run_id: &str, item: Item) {
        lock(&self.state).others.push(item.finish(run_id));
    }

    pub async fn commit(&self) -> Result<()> {
        let Some(record) = &self.record else { return Ok(()) };
        let (is_first, batch) = {
            let mut state = lock(&self.state);
            (state.is_new, state.changes(record)?)
        };
        let Err(error) = batch.commit().await else {
            record.0.has_committed.store(true, Ordering::Relaxed);
            return Ok(());
        };
        let mut broken = (Fault::Storage, error.to_string());
        let (id, conversation, turn) =
            self.read(|it| (it.id.clone(), it.conversation_id.clone(), it.turn));
        // Each database words a conflict otherwise. The first to store a turn has it.
        let other = "SELECT 1 FROM attempts WHERE conversation_id = ?1 AND turn = ?2 AND id <> ?3";
        if is_first
            && record.query(sql!(other, &conversation, turn, id)).is_ok_and(|rows| !rows.is_empty())
        {
            let message = format!(
                "another process has taken turn {turn} of the conversation {conversation}, so this one was not sent; wait for its reply, and send again"
            );
            broken = (Fault::Conflict, message);
        }
        lock(&self.state).broken = Some(broken.clone());
        Err(Error::new(broken.0, broken.1).into())
    }

    pub fn into_attempt(self: Arc<Self>) -> Attempt {
        match Arc::try_unwrap(self) {
            Ok(own) => own.state.into_inner().unwrap_or_else(PoisonError::into_inner).attempt,
            Err(shared) => shared.read(Attempt::clone),
        }
    }
}

impl State {
    fn changes(&mut self, record: &Record) -> Result<Batch> {
        if let Some((fault, message)) = self.broken.clone() {
            return Err(Error::new(fault, message).into());
        }
        let (attempt, mut batch) = (&self.attempt, Batch::new(record, self.attempt.run_id.clone()));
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
