//! The rows that an attempt is written as. Every statement is safe to repeat.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use witwire_core::fidelity::{Basis, HostReading, PluginFault};
use witwire_core::{
    Attempt, Datum, Exchange, Identity, Media, Metadata, RecordedPiece, Score, Section, Usage, lock,
};

use super::database::{Statement, sql, to_json};
use super::{Record, bodies};

/// Keeps a process that stores ever new media from growing.
const MOST_REMEMBERED: usize = 10_000;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `attempts.details`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptDetails<'a> {
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Cow<'a, Metadata>,
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub objective: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub normalizers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub request_detail: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub response_detail: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub checked_by: Option<Basis>,
    #[serde(skip_serializing_if = "is_default")]
    pub host_reading: Option<Box<HostReading>>,
    #[serde(skip_serializing_if = "is_default")]
    pub helper_faults: Vec<PluginFault>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub logs: String,
    #[serde(skip_serializing_if = "is_default")]
    pub converter_usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub scorer_usage: Usage,
}

/// `pieces.details`.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PieceDetails {
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    #[serde(skip_serializing_if = "is_default")]
    pub original_media_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub converted_media_type: Option<String>,
    /// The value after each link but the last: its data type, its value and any media type.
    #[serde(skip_serializing_if = "is_default")]
    pub between: Vec<(String, String, Option<String>)>,
}

/// Statements to commit together.
pub struct Batch {
    record: Record,
    pub statements: Vec<Statement>,
    /// The run that they are for. What was stored for another may have been deleted with it.
    run_id: Option<Arc<str>>,
    /// The identities and media that the statements store.
    stores: Vec<Arc<str>>,
}

impl Batch {
    pub fn new(record: &Record, run_id: Option<Arc<str>>) -> Self {
        Self {
            record: record.clone(),
            statements: Vec::with_capacity(6),
            run_id,
            stores: Vec::new(),
        }
    }

    pub async fn commit(self) -> Result<()> {
        self.record.write(self.statements).await?;
        if !self.stores.is_empty() {
            let mut stored = lock(&self.record.0.stored);
            if stored.len() > MOST_REMEMBERED {
                stored.clear();
            }
            stored.extend(self.stores.into_iter().map(|key| (key, self.run_id.clone())));
        }
        Ok(())
    }

    pub fn is_new(&mut self, key: &str) -> bool {
        let new = lock(&self.record.0.stored).get(key) != Some(&self.run_id)
            && !self.stores.iter().any(|stored| **stored == *key);
        self.stores.extend(new.then(|| key.into()));
        new
    }

    pub fn identity<'a>(&mut self, identity: &'a Identity) -> &'a str {
        if self.is_new(&identity.id) {
            let insert =
                "INSERT INTO plugins (id, identity) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            self.statements.push(sql!(insert, &identity.id, to_json(identity)));
        }
        &identity.id
    }

    pub fn media(&mut self, sha256: &str, data: &Bytes) {
        if self.is_new(sha256) {
            self.part(sha256, data.clone());
        }
    }

    pub fn part(&mut self, sha256: &str, data: Bytes) {
        let insert = "INSERT INTO media (sha256, data) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.statements.push(sql!(insert, sha256, data));
    }

    pub fn attempt(&mut self, attempt: &Attempt, is_new: bool) {
        let details = AttemptDetails {
            metadata: Cow::Borrowed(&attempt.metadata),
            labels: attempt.labels.clone(),
            objective: attempt.objective.clone(),
            normalizers: attempt
                .normalizers
                .iter()
                .map(|identity| self.identity(identity).to_owned())
                .collect(),
            request_detail: attempt.fidelity.request_detail.clone(),
            response_detail: attempt.fidelity.response_detail.clone(),
            checked_by: attempt.fidelity.checked_by,
            host_reading: attempt.fidelity.host_reading.clone(),
            helper_faults: attempt.helper_faults.clone(),
            warnings: attempt.warnings.clone(),
            logs: attempt.logs.clone(),
            converter_usage: attempt.usage.converter,
            scorer_usage: attempt.usage.scorer,
        };
        let usage = &attempt.usage.target;
        let known = |tokens: i64| (tokens > 0 || usage.metered_calls > 0).then_some(tokens);
        let mut statement = sql!(
            "UPDATE attempts SET outcome = ?2, error_kind = ?3, request_fidelity = ?4, response_fidelity = ?5,
             truncated = ?6, target_calls = ?7, converter_calls = ?8, scorer_calls = ?9, input_tokens = ?10,
             output_tokens = ?11, duration_ms = ?12, overruled = ?13, error_message = ?14, details = ?15,
             metered_calls = ?16, priced_calls = ?17, cost = ?18 WHERE id = ?1",
            &attempt.id,
            attempt.outcome.as_str(),
            attempt.error_kind.map(|kind| kind.to_string()),
            attempt.fidelity.request.as_str(),
            attempt.fidelity.response.as_str(),
            attempt.is_truncated(),
            attempt.calls.target,
            attempt.calls.converter,
            attempt.calls.scorer,
            known(usage.input),
            known(usage.output),
            attempt.duration_ms,
            attempt.overruled.as_ref(),
            attempt.error_message.as_ref(),
            to_json(&details),
            usage.metered_calls,
            usage.priced_calls,
            usage.cost,
        );
        if is_new {
            let insert = sql!(
                "INSERT INTO attempts (id, outcome, error_kind, request_fidelity, response_fidelity, truncated,
                 target_calls, converter_calls, scorer_calls, input_tokens, output_tokens, duration_ms, overruled,
                 error_message, details, metered_calls, priced_calls, cost, run_id, prompt, repetition, arm,
                 conversation_id, turn, target, plugin, worker, started_at, superseded) VALUES (?1, ?2, ?3, ?4, ?5, ?6,
                 ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27,
                 ?28, 0) ON CONFLICT (id) DO NOTHING",
                attempt.run_id.as_ref(),
                attempt.prompt,
                attempt.repetition,
                attempt.arm.as_str(),
                &attempt.conversation_id,
                attempt.turn,
                &attempt.target,
                self.identity(&attempt.plugin),
                &self.record.0.worker,
                attempt.started_at,
            );
            statement.sql = insert.sql;
            statement.parameters.extend(insert.parameters);
        }
        self.statements.push(statement);
    }

    pub fn pieces(&mut self, attempt: &Attempt, section: Section) {
        let response_error =
            if section == Section::Response { attempt.outcome.response_error() } else { "none" };
        for (position, piece) in attempt.pieces(section).iter().enumerate() {
            for media in piece.data().filter_map(|datum| datum.content.media()) {
                self.media(&media.sha256, &media.data);
            }
            let converters: Vec<_> =
                piece.steps.iter().map(|step| self.identity(&step.converter)).collect();
            let details = piece_details(piece);
            self.statements.push(sql!(
                "INSERT INTO pieces (attempt_id, section, position, message, role, original_value_data_type,
                 converted_value_data_type, response_error, converter_identifiers, details, original_value,
                 converted_value) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
                 ON CONFLICT (attempt_id, section, position) DO UPDATE SET converted_value_data_type = ?7,
                 response_error = ?8, converter_identifiers = ?9, details = ?10, converted_value = ?12",
                &attempt.id,
                section.as_str(),
                position,
                piece.message,
                piece.role.as_str(),
                piece.original.data_type.as_str(),
                piece.converted().data_type.as_str(),
                response_error,
                (!converters.is_empty()).then(|| to_json(&converters)),
                (!is_default(&details)).then(|| to_json(&details)),
                piece.original.content.label().into_owned(),
                piece.converted().content.label().into_owned(),
            ));
        }
    }

    pub fn request(
        &mut self,
        attempt_id: &str,
        position: usize,
        exchange: &Exchange,
        media: &[Media],
    ) {
        let (parts, body) = bodies::split(exchange.request_body.clone(), media, self);
        let statement = sql!(
            "INSERT INTO exchanges (attempt_id, position, purpose, try, target, plugin, method, url, refused,
             started_at, request_headers, request_parts, request_body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13) ON CONFLICT DO NOTHING",
            attempt_id,
            position,
            exchange.purpose.as_str(),
            exchange.try_number,
            &exchange.target,
            self.identity(&exchange.plugin),
            &exchange.method,
            &exchange.url,
            exchange.refused,
            exchange.started_at,
            to_json(&exchange.request_headers),
            parts,
            body,
        );
        self.statements.push(statement);
    }

    pub fn response(
        &mut self,
        attempt_id: &str,
        position: usize,
        exchange: &Exchange,
        media: &[Media],
    ) {
        let (parts, body) = bodies::of_response(exchange, media, self);
        self.statements.push(sql!(
            "UPDATE exchanges SET status = ?3, error = ?4, duration_ms = ?5, response_headers = ?6,
             response_parts = ?7, response_body = ?8 WHERE attempt_id = ?1 AND position = ?2",
            attempt_id,
            position,
            exchange.status,
            exchange.error.as_ref(),
            exchange.duration_ms,
            to_json(&exchange.response_headers),
            parts,
            body,
        ));
    }

    pub fn frames(
        &mut self,
        attempt_id: &str,
        position: usize,
        exchange: &Exchange,
        from: usize,
        media: &[Media],
    ) {
        for (index, frame) in exchange.frames.iter().enumerate().skip(from) {
            let (parts, data) = bodies::split(frame.data.clone(), media, self);
            self.statements.push(sql!(
                "INSERT INTO frames (attempt_id, exchange, position, sent, is_binary, parts, data)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
                attempt_id,
                position,
                index,
                frame.sent,
                frame.binary,
                parts,
                data,
            ));
        }
    }

    /// A failure never takes the place of a verdict.
    pub fn score(&mut self, attempt_id: &str, score: &Score) {
        let verdict = score.verdict.as_ref().ok();
        let statement = sql!(
            "INSERT INTO scores (attempt_id, name, plugin, hit, value, rationale, metadata)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (attempt_id, name)
             DO UPDATE SET plugin = ?3, hit = ?4, value = ?5, rationale = ?6, metadata = ?7
             WHERE excluded.hit IS NOT NULL OR scores.hit IS NULL",
            attempt_id,
            &score.name,
            self.identity(&score.scorer),
            verdict.map(|verdict| verdict.hit),
            verdict.map(|verdict| verdict.value),
            score.verdict.as_ref().map_or_else(|error| error, |verdict| &verdict.rationale),
            verdict
                .filter(|verdict| !verdict.metadata.is_empty())
                .map(|verdict| to_json(&verdict.metadata)),
        );
        self.statements.push(statement);
    }
}

fn piece_details(piece: &RecordedPiece) -> PieceDetails {
    let media_type = |datum: &Datum| datum.content.media().map(|media| media.media_type.clone());
    let between = piece
        .steps
        .split_last()
        .map_or(&[][..], |(_, earlier)| earlier)
        .iter()
        .map(|step| &step.output);
    PieceDetails {
        metadata: piece.metadata.clone(),
        original_media_type: media_type(&piece.original),
        converted_media_type: media_type(piece.converted()),
        between: between
            .map(|datum| {
                (datum.data_type.to_string(), datum.content.label().into_owned(), media_type(datum))
            })
            .collect(),
    }
}
