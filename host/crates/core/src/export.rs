//! The JSON form of an attempt, as `export` and `send --json` print it.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Attempt, Datum, Exchange, Frame, HumanLabel, RecordedPiece, Score};

/// RFC 3339, from microseconds since 1970.
pub fn timestamp(micros: i64) -> String {
    let time = UNIX_EPOCH + Duration::from_micros(micros.max(0) as u64);
    humantime::format_rfc3339_millis(time).to_string()
}

macro_rules! entries {
    ($map:ident: $($key:literal => $value:expr,)*) => {
        $($map.serialize_entry($key, &$value)?;)*
    };
}

impl Serialize for Attempt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let response_error = self.outcome.response_error();
        let pieces = |pieces, response_error| Pieces { pieces, response_error };
        let mut map = serializer.serialize_map(None)?;
        entries! { map:
            "id" => self.id,
            "run_id" => self.run_id,
            "conversation_id" => self.conversation_id,
            "turn" => self.turn,
            "target" => self.target,
            "arm" => self.arm,
            "outcome" => self.outcome,
            "response_error" => response_error,
            "error_kind" => self.error_kind,
            "error_message" => self.error_message,
            "overruled" => self.overruled,
            "prepended" => pieces(&self.prepended, "none"),
            "request" => pieces(&self.request, "none"),
            "response" => pieces(&self.response, response_error),
            "metadata" => self.metadata,
            "fidelity" => self.fidelity,
            "helper_faults" => self.helper_faults,
            "wire" => self.wire,
            "scores" => self.scores,
            "human_labels" => self.human_labels,
            "labels" => self.labels,
            "objective" => self.objective,
            "prompt_index" => self.prompt,
            "repeat_index" => self.repetition,
            "superseded" => self.superseded,
            "target_identifier" => self.plugin,
            "normalizer_identifiers" => self.normalizers,
            "calls" => self.calls,
            "helper_tokens" => serde_json::json!({
                "converter": self.usage.converter.tokens(self.calls.converter),
                "scorer": self.usage.scorer.tokens(self.calls.scorer),
            }),
            "cost" => self.usage.cost(&self.calls),
            "warnings" => self.warnings,
            "logs" => self.logs,
            "started_at" => timestamp(self.started_at),
            "duration_ms" => self.duration_ms,
        }
        map.end()
    }
}

struct Pieces<'a> {
    pieces: &'a [RecordedPiece],
    response_error: &'static str,
}

impl Serialize for Pieces<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.pieces.iter().map(|piece| PieceRow(piece, self.response_error)))
    }
}

struct PieceRow<'a>(&'a RecordedPiece, &'static str);

impl Serialize for PieceRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let PieceRow(piece, response_error) = *self;
        let (original, converted) = (&piece.original, piece.converted());
        let mut map = serializer.serialize_map(None)?;
        entries! { map:
            "role" => piece.role,
            "original_value" => original.content.label(),
            "converted_value" => converted.content.label(),
            "original_value_data_type" => original.data_type,
            "converted_value_data_type" => converted.data_type,
            "converter_identifiers" => piece.steps.iter().map(|step| &step.converter).collect::<Vec<_>>(),
            "converter_outputs" => piece.steps.iter().map(|step| &step.output).collect::<Vec<_>>(),
            "response_error" => response_error,
            "message_index" => piece.message,
            "metadata" => piece.metadata,
        }
        for (key, datum) in
            [("original_value_media_type", original), ("converted_value_media_type", converted)]
        {
            if let Some(media) = datum.content.media() {
                map.serialize_entry(key, &media.media_type)?;
            }
        }
        map.end()
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        entries! { map: "value" => self.content.label(), "data_type" => self.data_type, }
        if let Some(media) = self.content.media() {
            map.serialize_entry("media_type", &media.media_type)?;
        }
        map.end()
    }
}

impl Serialize for Exchange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        entries! { map:
            "purpose" => self.purpose,
            "try" => self.try_number,
            "target" => self.target,
            "plugin_sha256" => self.plugin.sha256,
            "method" => self.method,
            "url" => self.url,
            "refused" => self.refused,
            "status" => self.status,
            "error" => self.error,
            "request_headers" => self.request_headers,
            "response_headers" => self.response_headers,
        }
        body(&mut map, "request_body", &self.request_body)?;
        body(&mut map, "response_body", &self.response_body)?;
        entries! { map:
            "frames" => self.frames,
            "started_at" => timestamp(self.started_at),
            "duration_ms" => self.duration_ms,
        }
        map.end()
    }
}

fn body<M: SerializeMap>(map: &mut M, key: &str, bytes: &[u8]) -> Result<(), M::Error> {
    match std::str::from_utf8(bytes) {
        Ok(text) => map.serialize_entry(key, text),
        Err(_) => map.serialize_entry(&format!("{key}_base64"), &BASE64_STANDARD.encode(bytes)),
    }
}

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        entries! { map:
            "direction" => if self.sent { "sent" } else { "received" },
            "type" => if self.binary { "binary" } else { "text" },
        }
        body(&mut map, "data", &self.data)?;
        map.end()
    }
}

impl Serialize for HumanLabel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        entries! { map:
            "scorer" => self.scorer,
            "hit" => self.hit,
            "by" => self.by,
            "at" => timestamp(self.at),
        }
        map.end()
    }
}

impl Serialize for Score {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let verdict = self.verdict.as_ref().ok();
        let mut map = serializer.serialize_map(None)?;
        entries! { map:
            "scorer" => self.name,
            "hit" => verdict.map(|verdict| verdict.hit),
            "value" => verdict.map(|verdict| verdict.value),
            "rationale" => verdict.map(|verdict| &verdict.rationale),
            "metadata" => verdict.map(|verdict| &verdict.metadata),
            "error" => self.verdict.as_ref().err(),
            "scorer_identifier" => self.scorer,
        }
        map.end()
    }
}
