//! Reads attempts back, a page at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use witwire_core::fidelity::Fidelity;
use witwire_core::{
    Attempt, Calls, Content, Datum, Exchange, Frame, HumanLabel, Identity, Media, Outcome,
    RecordedPiece, Score, Step, Usage, Usages, Verdict, lock,
};

use super::Record;
use super::copy::firsts;
use super::database::{Cell, Row, Statement, sql};
use super::rows::{AttemptDetails, PieceDetails};

const PAGE: usize = 256;
/// Large attempts are read so many at a time. They have a text of this many bytes, or a body that is
/// not stored as it is.
const LARGE_IN_A_PAGE: usize = 8;
const LARGE_TEXT: usize = 16 << 10;
/// The condition of the index `attempts_amiss`, which a query must repeat to use it.
pub(super) const AMISS: &str = "(outcome NOT IN ('answered', 'pending')
    OR request_fidelity = 'altered' OR response_fidelity = 'altered' OR overruled IS NOT NULL)";

/// Which attempts to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub run_id: Option<String>,
    pub conversation_id: Option<String>,
    /// Only those after this id.
    pub after: Option<String>,
}

/// How much of each attempt to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// Its pieces and scores.
    Pieces,
    /// Those and its exchanges.
    Wire,
    /// Those, its exchanges and the bytes of its media.
    Media,
    /// As `Media`, but without the exchanges' bodies and frames, which may repeat all earlier turns.
    Turn,
}

impl Depth {
    fn has_bodies(self) -> bool {
        matches!(self, Self::Wire | Self::Media)
    }

    fn has_media(self) -> bool {
        matches!(self, Self::Media | Self::Turn)
    }
}

impl Filter {
    /// A condition on `attempts`, with its parameters.
    fn condition(&self) -> (String, Vec<Cell>) {
        let mut parameters = vec![Cell::from(self.after.as_deref().unwrap_or_default())];
        let mut condition = "id > ?1".to_owned();
        for (column, value) in
            [("run_id", &self.run_id), ("conversation_id", &self.conversation_id)]
        {
            if let Some(value) = value {
                parameters.push(value.into());
                condition += &format!(" AND {column} = ?{}", parameters.len());
            }
        }
        (condition, parameters)
    }
}

pub(super) fn placeholders(count: usize) -> String {
    (1..=count).map(|number| format!("?{number}")).collect::<Vec<_>>().join(", ")
}

pub(super) fn human_label(mut row: Row) -> Result<HumanLabel> {
    Ok(HumanLabel { scorer: row.take()?, hit: row.take()?, by: row.take()?, at: row.take()? })
}

/// Reads `input_tokens`, `output_tokens`, `cost`, `metered_calls` and `priced_calls`.
pub(super) fn target_usage(row: &mut Row) -> Result<Usage> {
    let (input, output): (Option<i64>, Option<i64>) = (row.take()?, row.take()?);
    let (cost, metered_calls, priced_calls) = (row.take()?, row.take()?, row.take()?);
    Ok(Usage {
        input: input.unwrap_or(0),
        output: output.unwrap_or(0),
        cost,
        metered_calls,
        priced_calls,
    })
}

impl Record {
    /// The matching attempts in order of start, read as they are needed.
    pub fn attempts(
        &self,
        mut filter: Filter,
        depth: Depth,
    ) -> impl Iterator<Item = Result<Attempt>> + use<> {
        let record = self.clone();
        self.paged(depth, move || {
            let (condition, parameters) = filter.condition();
            let sql = format!("SELECT id FROM attempts WHERE {condition} ORDER BY id LIMIT {PAGE}");
            let ids: Vec<String> =
                firsts(record.query(Statement { sql: sql.into(), parameters })?)?;
            filter.after = ids.last().cloned();
            Ok((ids.len() == PAGE, ids))
        })
    }

    /// Reads the attempts whose ids `next` gives, with whether it has more, and holds few at once.
    pub(super) fn paged<F: FnMut() -> Result<(bool, Vec<String>)>>(
        &self,
        depth: Depth,
        mut next: F,
    ) -> impl Iterator<Item = Result<Attempt>> + use<F> {
        let (record, mut portions, mut has_more) =
            (self.clone(), Vec::<Vec<_>>::new().into_iter(), true);
        let mut read = move || loop {
            if let Some(ids) = portions.next() {
                return record.attempts_with_ids(&ids, depth).map(Some);
            } else if !std::mem::take(&mut has_more) {
                return Ok(None);
            }
            let (goes_on, ids) = next()?;
            (portions, has_more) = (record.portions(ids, depth)?.into_iter(), goes_on);
        };
        std::iter::from_fn(move || read().transpose()).flat_map(|portion| match portion {
            Ok(attempts) => attempts.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    fn portions(&self, ids: Vec<String>, depth: Depth) -> Result<Vec<Vec<String>>> {
        if ids.len() <= LARGE_IN_A_PAGE {
            return Ok(vec![ids]);
        }
        let (list, mut large) = (
            placeholders(ids.len()),
            format!("octet_length(original_value) + octet_length(converted_value) > {LARGE_TEXT}"),
        );
        if depth.has_media() {
            large += " OR details LIKE '%media_type%'";
        }
        let mut sql =
            format!("SELECT attempt_id FROM pieces WHERE attempt_id IN ({list}) AND ({large})");
        if depth.has_bodies() {
            sql += &format!(
                " UNION ALL SELECT attempt_id FROM exchanges WHERE attempt_id IN ({list})
                 AND (request_parts IS NOT NULL OR response_parts IS NOT NULL)"
            );
        }
        let query = Statement { sql: sql.into(), parameters: ids.iter().map(Cell::from).collect() };
        let (large, mut seen) = (HashSet::<String>::from_iter(firsts(self.query(query)?)?), 0);
        let ends_portion = |id: &String| {
            large.contains(id) && {
                seen += 1;
                seen % LARGE_IN_A_PAGE == 0
            }
        };
        Ok(ids.split_inclusive(ends_portion).map(Vec::from).collect())
    }

    /// The last turn of a conversation, if it has one.
    pub fn latest_turn(&self, id: &str, depth: Depth) -> Result<Option<Attempt>> {
        let latest =
            "SELECT id FROM attempts WHERE conversation_id = ?1 ORDER BY turn DESC LIMIT 1";
        Ok(self.attempts_with_ids(&firsts(self.query(sql!(latest, id))?)?, depth)?.pop())
    }

    /// A conversation's attempts, by turn.
    pub fn conversation(
        &self,
        id: &str,
        depth: Depth,
    ) -> Result<Vec<Attempt>, witwire_core::Error> {
        let filter = Filter { conversation_id: Some(id.to_owned()), ..Filter::default() };
        let mut turns = self.attempts(filter, depth).collect::<Result<Vec<_>>>()?;
        turns.sort_by_key(|attempt| attempt.turn);
        Ok(turns)
    }

    /// The conversation whose id starts with `id`, or else the one with such an attempt, and that attempt.
    pub fn locate(&self, id: &str) -> Result<Option<(String, Option<String>)>> {
        if let Some(conversation) = self.complete("attempts", "conversation_id", id)? {
            return Ok(Some((conversation, None)));
        }
        let Some(attempt) = self.complete("attempts", "id", id)? else { return Ok(None) };
        let row =
            self.query(sql!("SELECT conversation_id FROM attempts WHERE id = ?1", &attempt))?.pop();
        row.map(|mut row| Ok((row.take()?, Some(attempt)))).transpose()
    }

    /// The one value in a column that starts with `start`.
    pub(super) fn complete(
        &self,
        table: &str,
        column: &str,
        start: &str,
    ) -> Result<Option<String>> {
        let query = format!(
            "SELECT DISTINCT {column} FROM {table} WHERE {column} >= ?1 AND {column} < ?2 LIMIT 2"
        );
        let mut rows = self.query(sql!(query, start, format!("{start}z")))?;
        if rows.len() > 1 {
            bail!("several ids start with `{start}`; give more of it");
        }
        rows.pop().map(|mut row| row.take()).transpose()
    }

    /// Those that exist, in order of start.
    pub fn attempts_with_ids(&self, ids: &[String], depth: Depth) -> Result<Vec<Attempt>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (list, ids) = (placeholders(ids.len()), Vec::from_iter(ids.iter().map(Cell::from)));
        let query = format!(
            "SELECT id, run_id, prompt, arm, conversation_id, turn, target, plugin, worker, started_at, superseded,
             outcome, error_kind, request_fidelity, response_fidelity, target_calls, converter_calls, scorer_calls,
             duration_ms, overruled, error_message, repetition, input_tokens, output_tokens, cost, metered_calls,
             priced_calls, details FROM attempts WHERE id IN ({list}) ORDER BY id"
        );
        let rows = self.query(Statement { sql: query.into(), parameters: ids })?;
        let mut attempts =
            rows.into_iter().map(|row| self.attempt(row)).collect::<Result<Vec<_>>>()?;
        if attempts.is_empty() {
            return Ok(attempts);
        }

        let ids: Vec<Cell> = attempts.iter().map(|attempt| Cell::from(&attempt.id)).collect();
        let places: HashMap<String, usize> =
            attempts.iter().map(|attempt| attempt.id.clone()).zip(0..).collect();
        let list = placeholders(ids.len());
        let mut each = |columns: &str,
                        order: &str,
                        add: &dyn Fn(&mut Attempt, Row) -> Result<()>| {
            let query = format!(
                "SELECT attempt_id, {columns} WHERE attempt_id IN ({list}) ORDER BY attempt_id, {order}"
            );
            self.query(Statement { sql: query.into(), parameters: ids.clone() })?
                .into_iter()
                .try_for_each(|mut row| {
                    let place =
                        places.get(&row.take::<String>()?).context("a row of another attempt")?;
                    add(&mut attempts[*place], row)
                })
        };
        each(
            "section, message, role, original_value_data_type, original_value, converted_value_data_type,
             converted_value, converter_identifiers, details FROM pieces",
            "section, position",
            &|attempt, mut row| {
                attempt.pieces_mut(row.name()?).push(self.piece(row, depth)?);
                Ok(())
            },
        )?;
        each(
            "name, plugin, hit, value, rationale, metadata FROM scores",
            "name",
            &|attempt, row| {
                attempt.scores.push(self.score(row)?);
                Ok(())
            },
        )?;
        each(
            "scorer, hit, labelled_by, labelled_at FROM (SELECT * FROM labels WHERE hit IS NOT NULL) AS given",
            "scorer, labelled_by",
            &|attempt, row| {
                attempt.human_labels.push(human_label(row)?);
                Ok(())
            },
        )?;
        let [request, response] = match depth.has_bodies() {
            true => ["request_parts, request_body", "response_parts, response_body"],
            false => ["NULL, NULL"; 2],
        };
        if depth != Depth::Pieces {
            each(
                &format!("purpose, try, target, plugin, method, url, refused, started_at, request_headers, {request},
                 status, error, duration_ms, response_headers, {response} FROM exchanges"),
                "position",
                &|attempt, row| {
                    attempt.wire.push(self.exchange(row)?);
                    Ok(())
                },
            )?;
        }
        if depth.has_bodies() {
            each(
                "exchange, sent, is_binary, parts, data FROM frames",
                "exchange, position",
                &|attempt, mut row| {
                    // A live process may have added an exchange since they were read.
                    if let Some(exchange) = attempt.wire.get_mut(row.take::<usize>()?) {
                        exchange.frames.push(Frame {
                            sent: row.take()?,
                            binary: row.take()?,
                            data: self.body(&mut row)?,
                        });
                    }
                    Ok(())
                },
            )?;
        }
        Ok(attempts)
    }

    /// An attempt that a dead process left `pending` was interrupted.
    pub(super) fn settled(&self, outcome: Outcome, worker: &str) -> Result<Outcome> {
        Ok(if outcome == Outcome::Pending && !self.is_alive(worker)? {
            Outcome::Interrupted
        } else {
            outcome
        })
    }

    pub(super) fn identity(&self, id: String) -> Result<Arc<Identity>> {
        self.stored_identity(&id)?.with_context(|| format!("memory lacks the plugin {id}"))
    }

    /// None for a plugin that has had no part in any attempt.
    pub fn stored_identity(&self, id: &str) -> Result<Option<Arc<Identity>>> {
        if let Some(identity) = lock(&self.0.identities).get(id) {
            return Ok(Some(identity.clone()));
        }
        let row = self.query(sql!("SELECT identity FROM plugins WHERE id = ?1", id))?.pop();
        let Some(mut row) = row else { return Ok(None) };
        let identity = Arc::new(Identity { id: id.into(), ..row.json()? });
        lock(&self.0.identities).insert(id.into(), identity.clone());
        Ok(Some(identity))
    }

    fn attempt(&self, mut row: Row) -> Result<Attempt> {
        let (id, run_id, prompt, arm) =
            (row.take()?, row.take::<Option<String>>()?, row.take()?, row.name()?);
        let (conversation_id, turn, target) = (row.take()?, row.take()?, row.take::<String>()?);
        let (plugin, worker) = (self.identity(row.take()?)?, row.take::<String>()?);
        let (started_at, superseded, outcome) =
            (row.take()?, row.take()?, self.settled(row.name()?, &worker)?);
        let error_kind = row.take::<Option<String>>()?.map(|kind| kind.parse()).transpose()?;
        let (request, response) = (row.name()?, row.name()?);
        let calls = Calls { target: row.take()?, converter: row.take()?, scorer: row.take()? };
        let (duration_ms, overruled, error_message) = (row.take()?, row.take()?, row.take()?);
        let (repetition, used) = (row.take()?, target_usage(&mut row)?);
        let AttemptDetails {
            metadata,
            labels,
            objective,
            normalizers,
            request_detail,
            response_detail,
            checked_by,
            host_reading,
            helper_faults,
            warnings,
            logs,
            converter_usage,
            scorer_usage,
        } = row.json()?;
        Ok(Attempt {
            id,
            run_id: run_id.map(Into::into),
            prompt,
            repetition,
            arm,
            conversation_id,
            turn,
            target: target.into(),
            plugin,
            normalizers: normalizers
                .into_iter()
                .map(|id| self.identity(id))
                .collect::<Result<_>>()?,
            outcome,
            error_kind,
            error_message,
            overruled,
            superseded,
            prepended: Vec::new(),
            request: Vec::new(),
            response: Vec::new(),
            metadata: metadata.into_owned(),
            fidelity: Fidelity {
                request,
                response,
                request_detail,
                response_detail,
                checked_by,
                host_reading,
            },
            helper_faults,
            wire: Vec::new(),
            scores: Vec::new(),
            human_labels: Vec::new(),
            calls,
            usage: Usages { target: used, converter: converter_usage, scorer: scorer_usage },
            labels,
            objective,
            warnings,
            logs,
            started_at,
            duration_ms,
        })
    }

    fn piece(&self, mut row: Row, depth: Depth) -> Result<RecordedPiece> {
        let (message, role) = (row.take()?, row.take::<String>()?.into());
        let (original, converted) = ((row.take()?, row.take()?), (row.take()?, row.take()?));
        let (converters, details): (Vec<String>, PieceDetails) = (row.json()?, row.json()?);
        let outputs = details.between.into_iter().chain([(
            converted.0,
            converted.1,
            details.converted_media_type,
        )]);
        let steps = converters.into_iter().zip(outputs).map(|(converter, output)| {
            Ok(Step { converter: self.identity(converter)?, output: self.datum(output, depth)? })
        });
        Ok(RecordedPiece {
            message,
            role,
            original: self.datum((original.0, original.1, details.original_media_type), depth)?,
            steps: steps.collect::<Result<_>>()?,
            metadata: details.metadata,
        })
    }

    fn datum(
        &self,
        (data_type, value, media_type): (String, String, Option<String>),
        depth: Depth,
    ) -> Result<Datum> {
        let content = match media_type {
            None => Content::Text(value),
            Some(media_type) => {
                let sha256 = value.trim_start_matches("sha256:");
                let data = if depth.has_media() {
                    self.required_media(sha256)?
                } else {
                    Default::default()
                };
                Content::Media(Media { media_type, sha256: sha256.into(), data })
            }
        };
        Ok(Datum { data_type: data_type.into(), content })
    }

    fn exchange(&self, mut row: Row) -> Result<Exchange> {
        Ok(Exchange {
            purpose: row.name()?,
            try_number: row.take()?,
            target: row.take::<String>()?.into(),
            plugin: self.identity(row.take()?)?,
            method: row.take()?,
            url: row.take()?,
            refused: row.take()?,
            withheld: false,
            started_at: row.take()?,
            request_headers: row.json()?,
            request_body: self.body(&mut row)?,
            status: row.take()?,
            error: row.take()?,
            duration_ms: row.take()?,
            response_headers: row.json()?,
            response_body: self.body(&mut row)?.into(),
            frames: Vec::new(),
        })
    }

    fn score(&self, mut row: Row) -> Result<Score> {
        let (name, scorer) = (row.take()?, self.identity(row.take()?)?);
        let (hit, value, rationale): (Option<bool>, Option<f64>, String) =
            (row.take()?, row.take()?, row.take()?);
        let verdict = match hit.zip(value) {
            Some((hit, value)) => Ok(Verdict { hit, value, rationale, metadata: row.json()? }),
            None => Err(rationale),
        };
        Ok(Score { name, scorer, verdict, error_kind: None })
    }
}
