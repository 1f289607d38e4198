//! What the record of a probe says about its feature.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};
use witwire_core::fidelity::Level;
use witwire_core::{Attempt, DataType, ErrorKind, Media, Outcome, Purpose, named_enum};

use super::trial::{PROPERTY, Sign, Trace, Trial};

named_enum! {
    #[derive(Copy)]
    Status, "probe result" {
        Accepted = "accepted",
        Rejected = "rejected",
        Unknown = "unknown",
    }
}

#[derive(Clone, Serialize)]
pub struct Evidence {
    #[serde(skip)]
    pub status: Status,
    /// Whether the adapter put the feature in its request. None if that cannot be seen.
    pub on_wire: Option<bool>,
    /// Whether the reply shows the feature's effect. None if no reply could.
    pub honoured: Option<bool>,
    pub detail: Option<String>,
    pub attempt_id: Option<String>,
}

impl Evidence {
    pub(super) fn unsent(detail: Option<String>) -> Self {
        Self { status: Status::Unknown, on_wire: None, honoured: None, detail, attempt_id: None }
    }

    /// `plain` is an attempt that uses no feature.
    pub(super) fn of(trial: &Trial, attempt: &Attempt, plain: &Attempt) -> Self {
        let status = match (attempt.outcome, attempt.error_kind) {
            (Outcome::Answered | Outcome::Empty, _) => Status::Accepted,
            // The plain request got through, so the feature is the cause. After an opening turn
            // that failed, it was never tried.
            (_, Some(ErrorKind::BadRequest | ErrorKind::Unsupported | ErrorKind::Fidelity))
                if trial.opening.is_none() || attempt.turn > 1 =>
            {
                Status::Rejected
            }
            _ => Status::Unknown,
        };
        let cause = attempt.error_kind.map_or(attempt.outcome.to_string(), |kind| kind.to_string());
        let detail = match attempt.error_kind {
            Some(ErrorKind::Timeout) => "timeout: no answer came in time; see --timeout".to_owned(),
            _ => attempt.error_message.iter().fold(cause, |cause, why| format!("{cause}: {why}")),
        };
        Self {
            status,
            on_wire: on_wire(trial, attempt, plain),
            honoured: (status == Status::Accepted).then(|| honoured(trial, attempt)).flatten(),
            detail: (status != Status::Accepted).then_some(detail),
            attempt_id: Some(attempt.id.clone()),
        }
    }

    /// A feature that the adapter leaves out is not supported, whatever the service answered.
    pub(super) fn supported(&self) -> Option<bool> {
        match self.status {
            Status::Accepted => Some(self.on_wire != Some(false)),
            Status::Rejected => Some(false),
            Status::Unknown => None,
        }
    }
}

fn on_wire(trial: &Trial, attempt: &Attempt, plain: &Attempt) -> Option<bool> {
    if matches!(attempt.error_kind, Some(ErrorKind::Unsupported | ErrorKind::Fidelity)) {
        return Some(false);
    }
    let sent = sent_bytes(attempt);
    let holds = |part: &[u8]| occurrences(&sent, part) > 0;
    let holds_media =
        |media: &Media| holds(&media.data) || holds(BASE64_STANDARD.encode(&media.data).as_bytes());
    match (&trial.trace, attempt.fidelity.request) {
        (Trace::Nothing, _) | (_, Level::Unverified) => None,
        (Trace::Setting(text), _) => {
            let text = text.as_bytes();
            Some(occurrences(&sent, text) > occurrences(&sent_bytes(plain), text))
        }
        (Trace::Pieces(words), Level::Altered) => {
            let pieces = trial.messages().flat_map(|message| &message.pieces);
            let mut media = pieces.filter_map(|piece| piece.value.media());
            Some(
                !sent.is_empty()
                    && words.iter().all(|word| holds(word.as_bytes()))
                    && media.all(holds_media),
            )
        }
        (Trace::Pieces(_), _) => Some(true),
    }
}

/// All that left in the last try.
fn sent_bytes(attempt: &Attempt) -> Vec<u8> {
    let exchanges =
        || attempt.wire.iter().filter(|it| it.purpose == Purpose::Target && !it.refused);
    let last_try = exchanges().map(|exchange| exchange.try_number).max();
    let mut parts: Vec<&[u8]> = Vec::new();
    for exchange in exchanges().filter(|exchange| Some(exchange.try_number) == last_try) {
        parts.extend([exchange.url.as_bytes(), &exchange.request_body]);
        parts.extend(exchange.request_headers.iter().map(|(_, value)| value.as_bytes()));
        let frames = exchange.frames.iter().filter(|frame| frame.sent);
        parts.extend(frames.map(|frame| &frame.data[..]));
    }
    parts.join(&b'\n')
}

fn occurrences(bytes: &[u8], part: &[u8]) -> usize {
    memchr::memmem::find_iter(bytes, part).count()
}

fn honoured(trial: &Trial, attempt: &Attempt) -> Option<bool> {
    let said = attempt.response.iter().map(|piece| &piece.original);
    let text: String = said
        .filter(|datum| datum.data_type == DataType::Text)
        .filter_map(|datum| datum.content.text())
        .collect();
    let json = serde_json::from_str::<Value>(&text);
    let shown = match &trial.sign {
        Sign::Words(words) => words.iter().all(|word| text.to_lowercase().contains(word)),
        // No ending could have made it JSON.
        Sign::Json | Sign::Schema if json.as_ref().is_err_and(|error| !error.is_eof()) => {
            return Some(false);
        }
        Sign::Json => json.is_ok(),
        Sign::Schema => {
            json.is_ok_and(|it| it[PROPERTY].is_string() && it == json!({PROPERTY: it[PROPERTY]}))
        }
        Sign::Nothing => return None,
    };
    // The rest of a truncated reply might have shown it.
    (shown || !attempt.is_truncated()).then_some(shown)
}
