//! A converter, a normalizer or a scorer by itself, outside any attempt.

use std::sync::{Arc, Mutex};

use witwire_core::{
    ErrorKind, Failure, Message, Outcome, Piece, RecordedPiece, Role, Section, Verdict, View, lock,
};
use witwire_record::Record;

use super::{Chain, Context, Converter, Forecast, History, Models, Normalizer, Scorer, mix};

/// What came of running a plugin by itself.
pub struct Alone<T> {
    pub result: Result<T, Failure>,
    /// What it wrote to stdout and stderr.
    pub logs: String,
    /// How often it asked a model that was only pretended.
    pub pretended_calls: i64,
}

/// Without a record to store its calls in, a plugin's model is pretended.
async fn alone<T>(
    record: Option<&Record>,
    work: impl AsyncFnOnce(&Context) -> Result<T, Failure>,
) -> Alone<T> {
    let forecast = Arc::<Mutex<Forecast>>::default();
    let context =
        Context::scratch(record.cloned().map_or(Models::Pretend(forecast.clone()), Models::Apart));
    let result = work(&context).await;
    let pretended_calls = lock(&forecast).expected.total();
    Alone { result, logs: context.into_attempt().logs, pretended_calls }
}

impl Chain {
    /// Converts one piece, whose steps are then in the result. A chain that asks a model needs a
    /// record, in which each call is an attempt of its own.
    pub async fn convert_alone(
        &self,
        piece: Piece,
        seed: u64,
        record: Option<&Record>,
    ) -> Alone<RecordedPiece> {
        alone(record, async |context| {
            if record.is_none() && self.asks_a_model() {
                return Err(Failure::new(
                    ErrorKind::Config,
                    "the chain asks a model, and has no record",
                ));
            }
            let mut piece = RecordedPiece::new(0, Role::User, piece);
            let seed = mix(seed, &[Section::Request as u64, 0, 0]);
            self.convert_piece(&mut piece, 0, Section::Request, seed, context).await.map(|()| piece)
        })
        .await
    }
}

impl Converter {
    /// Converts a piece with a pretended model.
    pub async fn rehearse(&self, piece: &Piece, seed: u64) -> Alone<Piece> {
        alone(None, async |context| self.convert(piece, seed, context).await).await
    }
}

impl Normalizer {
    pub async fn normalize_alone(&self, messages: &[Message]) -> Alone<View> {
        let context = Context::scratch(Models::Within);
        let result = self.normalize(messages, &context).await;
        Alone { result, logs: context.into_attempt().logs, pretended_calls: 0 }
    }
}

impl Scorer {
    /// Judges a reply with a pretended model.
    pub async fn rehearse(&self, prompt: Piece, reply: Piece, objective: &str) -> Alone<Verdict> {
        alone(None, async |context| {
            let journal = &context.scope.journal;
            journal.set_pieces(Section::Request, vec![RecordedPiece::new(0, Role::User, prompt)]);
            journal
                .set_pieces(Section::Response, vec![RecordedPiece::new(0, Role::Assistant, reply)]);
            journal.edit(|attempt| attempt.end(Outcome::Answered));
            super::score(std::slice::from_ref(self), &History::default(), Some(objective), context)
                .await;
            let score = journal.edit(|attempt| attempt.scores.remove(0));
            let kind = score.error_kind.unwrap_or(ErrorKind::Unsupported);
            score
                .verdict
                .map_err(|error| Failure::new(kind, error.trim_start_matches(&format!("{kind}: "))))
        })
        .await
    }
}
