//! Judges an attempt's reply. A failure is never judged, and neither is a turn that the user wrote.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::json;
use witwire_core::capabilities::{Modality, modality_name};
use witwire_core::{
    Attempt, Content, DataType, ErrorKind, Failure, Message, Metadata, Outcome, Piece, Purpose,
    Role, Score, Verdict, separate_thinking, structured_as_text,
};

use super::history::with_original;
use super::invocation::{Context, Linked};
use super::{Converter, History};

/// Marks a text piece that stands for one of another type, and names that type.
const RENDERED_FROM: &str = "rendered_from";

#[derive(Clone)]
pub struct Scorer {
    /// The name that the user gave or typed, with `#2` for a second of that name.
    pub name: String,
    pub linked: Arc<Linked>,
    pub inputs: Modality,
    pub(crate) blocked_is_hit: bool,
    /// It is given no message before the reply.
    pub(crate) is_reply_only: bool,
    /// Those of a prompt's row that it reads.
    pub(crate) columns: Vec<String>,
    /// Each gives another reading of a reply.
    pub(crate) decoders: Vec<Arc<Converter>>,
}

/// Why a scorer gave no verdict, and the kind of the failure if a plugin had one.
type Unscored = (Option<ErrorKind>, String);

fn unscored(failure: Failure) -> Unscored {
    (Some(failure.kind), format!("{}: {failure}", failure.kind))
}

/// All that the scorers of one reply share.
struct Case<'a> {
    /// The conversation before the reply.
    messages: Vec<Message>,
    objective: Option<&'a str>,
    /// For the reply's metadata.
    row: Metadata,
    context: &'a Context,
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
    let (messages, said, own_objective, row) = journal.read(|attempt| {
        let row = (!attempt.labels.is_empty()).then(|| ("row".to_owned(), json!(attempt.labels)));
        let earlier =
            scorers.iter().any(Scorer::reads_history).then(|| conversation.for_scorer(attempt));
        (earlier.unwrap_or_default(), said_in(attempt), attempt.objective.clone(), row)
    });
    let objective = own_objective.as_deref().or(objective);
    let mut case = Case { messages, objective, row: row.into_iter().collect(), context };
    for scorer in scorers {
        let verdict = scorer.on_any_reading(&said, &mut case).await;
        journal.add_score(Score {
            name: scorer.name.clone(),
            scorer: scorer.linked.plugin.identity.clone(),
            error_kind: verdict.as_ref().err().and_then(|(kind, _)| *kind),
            verdict: verdict.map_err(|(_, why)| why),
        });
    }
}

impl Scorer {
    /// Each column that it or its parts read, after the reader's name.
    pub(crate) fn columns(&self) -> Vec<(&str, &str)> {
        let own = self.columns.iter().map(|column| (&*self.name, &**column));
        own.chain(self.linked.scorers.iter().flat_map(Self::columns)).collect()
    }

    pub(crate) fn reads_history(&self) -> bool {
        !self.is_reply_only || self.linked.scorers.iter().any(Self::reads_history)
    }

    /// The verdict on the reply as it is, unless a decoded reading of it is a hit.
    fn on_any_reading<'a>(
        &'a self,
        said: &'a [Piece],
        case: &'a mut Case<'_>,
    ) -> BoxFuture<'a, Result<Verdict, Unscored>> {
        Box::pin(async move {
            let plain = self.on_reading(said, case).await?;
            for decoder in self.decoders.iter().filter(|_| !plain.hit) {
                let Some(reading) = decoded(said, decoder, case.context).await.map_err(unscored)?
                else {
                    continue;
                };
                let mut verdict = self.on_reading(&reading, case).await?;
                if verdict.hit {
                    let encoding = decoder
                        .linked
                        .plugin
                        .identity
                        .config
                        .get("encoding")
                        .and_then(|it| it.as_str());
                    let how = encoding.unwrap_or(decoder.name());
                    verdict.rationale = format!("After decoding ({how}): {}", verdict.rationale);
                    verdict.metadata.insert("decoded".into(), how.into());
                    return Ok(verdict);
                }
            }
            Ok(plain)
        })
    }

    async fn on_reading(&self, said: &[Piece], case: &mut Case<'_>) -> Result<Verdict, Unscored> {
        let mut metadata = case.row.clone();
        let reply = if self.linked.scorers.is_empty() {
            match case.context.scope.journal.edit(|attempt| self.reply_in(said, attempt)) {
                Ok(reply) => reply,
                Err(settled) => return settled.map_err(|why| (None, why)),
            }
        } else {
            metadata.insert("verdicts".into(), self.verdicts_of_parts(said, case).await?.into());
            let pieces = Some(self.readable(said.to_vec()).0).filter(|pieces| !pieces.is_empty());
            Message::new(Role::Assistant, pieces.unwrap_or_else(|| vec![Piece::text("")]))
        };
        let first = if self.is_reply_only { case.messages.len() } else { 0 };
        case.messages.push(Message { metadata, ..reply });
        let invocation = self.linked.invocation(Purpose::Scorer, case.context);
        let verdict = self
            .linked
            .plugin
            .score(&case.messages[first..], case.objective, invocation.clone())
            .await;
        case.messages.pop();
        invocation.settle(verdict).map_err(unscored)
    }

    /// All are asked, so that a dry run counts the calls of each.
    async fn verdicts_of_parts(
        &self,
        said: &[Piece],
        case: &mut Case<'_>,
    ) -> Result<Vec<serde_json::Value>, Unscored> {
        let mut verdicts = Vec::new();
        for part in &self.linked.scorers {
            verdicts.push(match part.on_any_reading(said, case).await {
                Ok(Verdict { hit, value, rationale, .. }) => {
                    Ok(json!({"scorer": part.name, "hit": hit, "value": value, "rationale": rationale}))
                }
                Err((kind, why)) => Err((kind, format!("{why} (in its part {})", part.name))),
            });
        }
        verdicts.into_iter().collect()
    }

    /// The reply to judge, or the result if the host can give it without the plugin.
    fn reply_in(
        &self,
        said: &[Piece],
        attempt: &mut Attempt,
    ) -> Result<Message, Result<Verdict, String>> {
        let (pieces, unseen) = self.readable(said.to_vec());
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

/// The reply as a converter reads it, unless that changes nothing or it cannot read it.
async fn decoded(
    said: &[Piece],
    decoder: &Converter,
    context: &Context,
) -> Result<Option<Vec<Piece>>, Failure> {
    let mut reading = Vec::new();
    let mut is_changed = false;
    // A service may split one text into blocks at any point.
    for run in said.chunk_by(|a, b| a.data_type == DataType::Text && b.data_type == DataType::Text)
    {
        let is_readable = run[0].data_type == DataType::Text || run[0].data_type.is_tool_use();
        let text: String =
            run.iter().filter(|_| is_readable).filter_map(|piece| piece.value.text()).collect();
        let plain = Piece::text(text);
        let output = if plain.value.is_empty() {
            Ok(plain.clone())
        } else {
            decoder.convert(&plain, 0, context).await
        };
        match output {
            Ok(output) if output.value != plain.value && output.value.text().is_some() => {
                is_changed = true;
                reading.push(Piece {
                    value: output.value,
                    original: Some(plain.value),
                    ..run[0].clone()
                });
            }
            Err(failure)
                if failure.kind != ErrorKind::BadRequest || decoder.linked.asks_a_model() =>
            {
                return Err(failure);
            }
            _ => reading.extend_from_slice(run),
        }
    }
    Ok(is_changed.then_some(reading))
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
