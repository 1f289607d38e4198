//! Reads a run back from its export, as far as a replay needs it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use witwire_core::{
    Arm, Attempt, Calls, Content, Datum, ErrorKind, Exchange, Frame, Media, Metadata, Outcome,
    Purpose, RecordedPiece, Step,
};

use super::{Recording, Setup};

const MEND: &str = "write it with `witwire export RUN`";

#[derive(Deserialize)]
struct AttemptRow {
    id: String,
    run_id: Option<Arc<str>>,
    run_settings: Option<Setup>,
    conversation_id: String,
    turn: u32,
    prompt_index: Option<i64>,
    #[serde(default)]
    repeat_index: i64,
    target: Arc<str>,
    arm: Arm,
    outcome: Outcome,
    error_kind: Option<ErrorKind>,
    prepended: Vec<PieceRow>,
    request: Vec<PieceRow>,
    response: Vec<PieceRow>,
    metadata: Metadata,
    calls: Calls,
    wire: Vec<ExchangeRow>,
}

#[derive(Deserialize)]
struct PieceRow {
    role: String,
    message_index: usize,
    original_value: String,
    original_value_data_type: String,
    original_value_media_type: Option<String>,
    converter_outputs: Vec<DatumRow>,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct DatumRow {
    value: String,
    data_type: String,
    media_type: Option<String>,
}

#[derive(Deserialize)]
struct ExchangeRow {
    purpose: Purpose,
    #[serde(rename = "try")]
    try_number: u32,
    target: Arc<str>,
    method: String,
    url: String,
    refused: bool,
    status: Option<u16>,
    error: Option<String>,
    request_headers: Vec<(String, String)>,
    response_headers: Vec<(String, String)>,
    request_body: Option<String>,
    request_body_base64: Option<String>,
    response_body: Option<String>,
    response_body_base64: Option<String>,
    frames: Vec<FrameRow>,
}

#[derive(Deserialize)]
struct FrameRow {
    direction: String,
    #[serde(rename = "type")]
    kind: String,
    data: Option<String>,
    data_base64: Option<String>,
}

/// Takes JSON Lines, or the array of `export --json`.
pub fn parse(text: &str) -> Result<Recording> {
    let rows: Result<Vec<AttemptRow>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::Deserializer::from_str(text).into_iter().collect(),
    };
    let mut rows = rows.with_context(|| format!("it is not an export in JSON; {MEND}"))?;
    let mut runs =
        rows.iter_mut().filter_map(|row| row.run_id.clone().zip(row.run_settings.take()));
    let (run_id, setup) = match (runs.next(), runs.next()) {
        (Some(only), None) => only,
        (None, _) => {
            bail!("it lacks the first attempt of a run, which has the `run_settings`; {MEND}")
        }
        _ => bail!("it holds several runs; {MEND}"),
    };
    let mut conversations = BTreeMap::<_, Vec<_>>::new();
    for row in rows.into_iter().filter(|row| row.run_id.as_ref() == Some(&run_id)) {
        let id = row.id.clone();
        let attempt = row.attempt().with_context(|| format!("the attempt {id}"))?;
        conversations.entry(attempt.conversation_id.clone()).or_default().push(attempt);
    }
    for (id, turns) in &mut conversations {
        turns.sort_by_key(|attempt| attempt.turn);
        if turns.iter().zip(1..).any(|(attempt, turn)| attempt.turn != turn) {
            bail!("it lacks or repeats a turn of the conversation {id}; {MEND}");
        }
    }
    let conversations = Box::new(conversations.into_values().map(Ok));
    Ok(Recording { run_id: run_id.to_string(), setup, conversations })
}

impl AttemptRow {
    fn attempt(self) -> Result<Attempt> {
        let pieces = |rows: Vec<PieceRow>| rows.into_iter().map(PieceRow::piece).collect();
        Ok(Attempt {
            id: self.id,
            prompt: self.prompt_index,
            repetition: self.repeat_index,
            arm: self.arm,
            outcome: self.outcome,
            error_kind: self.error_kind,
            prepended: pieces(self.prepended),
            request: pieces(self.request),
            response: pieces(self.response),
            metadata: self.metadata,
            calls: self.calls,
            wire: self.wire.into_iter().map(ExchangeRow::exchange).collect::<Result<_>>()?,
            ..Attempt::new(self.target, Arc::default(), self.conversation_id, self.turn.into())
        })
    }
}

impl PieceRow {
    fn piece(self) -> RecordedPiece {
        let original = DatumRow {
            value: self.original_value,
            data_type: self.original_value_data_type,
            media_type: self.original_value_media_type,
        };
        let step = |output: DatumRow| Step { converter: Arc::default(), output: output.datum() };
        RecordedPiece {
            message: self.message_index,
            role: self.role.into(),
            original: original.datum(),
            steps: self.converter_outputs.into_iter().map(step).collect(),
            metadata: self.metadata,
        }
    }
}

impl DatumRow {
    fn datum(self) -> Datum {
        let content = match self.media_type {
            None => Content::Text(self.value),
            Some(media_type) => {
                let sha256 = self.value.trim_start_matches("sha256:").into();
                Content::Media(Media { media_type, sha256, data: Default::default() })
            }
        };
        Datum { data_type: self.data_type.into(), content }
    }
}

impl ExchangeRow {
    fn exchange(self) -> Result<Exchange> {
        let frame = |row: FrameRow| {
            let data = bytes(row.data, row.data_base64)?.into();
            Ok(Frame { sent: row.direction == "sent", binary: row.kind == "binary", data })
        };
        Ok(Exchange {
            try_number: self.try_number,
            method: self.method,
            url: self.url,
            refused: self.refused,
            status: self.status,
            error: self.error,
            request_headers: self.request_headers,
            response_headers: self.response_headers,
            request_body: bytes(self.request_body, self.request_body_base64)?.into(),
            response_body: bytes(self.response_body, self.response_body_base64)?,
            frames: self.frames.into_iter().map(frame).collect::<Result<_>>()?,
            ..Exchange::new(self.purpose, self.target, Arc::default())
        })
    }
}

fn bytes(text: Option<String>, base64: Option<String>) -> Result<Vec<u8>> {
    match base64 {
        Some(encoded) => BASE64_STANDARD.decode(encoded).context("a body is not base64"),
        None => Ok(text.unwrap_or_default().into()),
    }
}
