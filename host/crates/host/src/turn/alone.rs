//! A converter, a normalizer or a scorer by itself, outside any attempt.

use std::sync::{Arc, Mutex};

use witwire_core::{
    ErrorKind, Failure, Message, Outcome, Piece, RecordedPiece, Role, Score, Section, Verdict,
    View, lock,
};

use super::{Aside, Chain, Context, Converter, Forecast, History, Models, Normalizer, Scorer, mix};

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
    aside: Option<Aside>,
    work: impl AsyncFnOnce(&Context) -> Result<T, Failure>,
) -> Alone<T> {
    let forecast = Arc::<Mutex<Forecast>>::default();
    let context = Context::scratch(aside.map_or(Models::Pretend(forecast.clone()), Models::Apart));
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
        aside: Option<Aside>,
    ) -> Alone<RecordedPiece> {
        let has_record = aside.is_some();
        alone(aside, async |context| {
            if !has_record && self.asks_a_model() {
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
    /// Judges the last message as a target's reply to those before it. A scorer that asks a model
    /// needs a record, in which each call is an attempt of its own.
    pub async fn score_alone(
        &self,
        messages: Vec<Message>,
        is_blocked: bool,
        objective: Option<&str>,
        aside: Option<Aside>,
    ) -> Alone<Score> {
        let has_record = aside.is_some();
        alone(aside, async |context| {
            if !has_record && self.linked.asks_a_model() {
                let message = "the scorer asks a model, and has no record";
                return Err(Failure::new(ErrorKind::Config, message));
            }
            super::check_models([&self.linked].into_iter())?;
            let outcome = if is_blocked { Outcome::Blocked } else { Outcome::Answered };
            self.judge(messages, outcome, objective, context).await
        })
        .await
    }

    /// Judges a reply with a pretended model.
    pub async fn rehearse(&self, prompt: Piece, reply: Piece, objective: &str) -> Alone<Verdict> {
        let messages = vec![
            Message::new(Role::User, vec![prompt]),
            Message::new(Role::Assistant, vec![reply]),
        ];
        let row = self
            .columns()
            .into_iter()
            .map(|(_, column)| (column.to_owned(), "a sample".to_owned()));
        let row = row.collect();
        alone(None, async |context| {
            context.scope.journal.edit(|attempt| attempt.labels = row);
            let score = self.judge(messages, Outcome::Answered, Some(objective), context).await?;
            verdict_of(&score)
        })
        .await
    }

    /// Gives a score that has a verdict.
    async fn judge(
        &self,
        mut messages: Vec<Message>,
        outcome: Outcome,
        objective: Option<&str>,
        context: &Context,
    ) -> Result<Score, Failure> {
        let reply =
            messages.pop().filter(|reply| reply.role == Role::Assistant).ok_or_else(|| {
                Failure::new(
                    ErrorKind::Unsupported,
                    "the last message must be the assistant's reply",
                )
            })?;
        let journal = &context.scope.journal;
        journal.set_pieces(Section::Request, RecordedPiece::from_messages(messages));
        journal.set_pieces(Section::Response, RecordedPiece::from_messages([reply]));
        journal.edit(|attempt| attempt.end(outcome));
        super::score(std::slice::from_ref(self), &History::default(), objective, context).await;
        let score = journal.edit(|attempt| attempt.scores.remove(0));
        verdict_of(&score).map(|_| score)
    }
}

fn verdict_of(score: &Score) -> Result<Verdict, Failure> {
    let kind = score.error_kind.unwrap_or(ErrorKind::Unsupported);
    let verdict = score.verdict.clone();
    verdict.map_err(|error| Failure::new(kind, error.trim_start_matches(&format!("{kind}: "))))
}
