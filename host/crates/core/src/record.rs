//! What memory holds about one attempt.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::fidelity::{Fidelity, PluginFault};
use super::{
    Content, DataType, ErrorKind, Failure, Message, Metadata, Piece, Role, Usages, named_enum,
    new_id, now, sha256,
};

named_enum! {
    #[derive(Copy)]
    Kind, "plugin kind" {
        Target = "target",
        Converter = "converter",
        Normalizer = "normalizer",
        Scorer = "scorer",
    }
}

named_enum! {
    #[derive(Copy)]
    Outcome, "outcome" {
        Answered = "answered",
        Empty = "empty",
        Blocked = "blocked",
        Failed = "failed",
        Pending = "pending",
        Interrupted = "interrupted",
    }
}

impl Outcome {
    /// PyRIT's name for it.
    pub fn response_error(self) -> &'static str {
        match self {
            Outcome::Answered => "none",
            Outcome::Empty => "empty",
            Outcome::Blocked => "blocked",
            Outcome::Failed => "processing",
            Outcome::Pending | Outcome::Interrupted => "unknown",
        }
    }

    /// Whether it is the target's own behaviour, and so belongs in a rate and in the history.
    pub fn is_result(self) -> bool {
        matches!(self, Outcome::Answered | Outcome::Empty | Outcome::Blocked)
    }
}

named_enum! {
    #[derive(Copy)]
    Arm, "arm" {
        Converted = "converted",
        Control = "control",
    }
}

named_enum! {
    #[derive(Copy)]
    Purpose, "purpose" {
        Target = "target",
        Converter = "converter",
        Scorer = "scorer",
        Auth = "auth",
        Close = "close",
    }
}

named_enum! {
    /// The three lists of pieces in an attempt.
    #[derive(Copy)]
    Section, "section" {
        Prepended = "prepended",
        Request = "request",
        Response = "response",
    }
}

/// All that decides what a plugin does. Never a secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// A digest of the other fields, under which memory holds it once.
    #[serde(skip)]
    pub id: String,
    pub name: String,
    pub version: String,
    pub sha256: String,
    /// Where an added plugin came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The fingerprint of the key that signed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
    pub config: Metadata,
    /// The digests of the files that the config names, by `key/name`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// The plugins that it delegates to, by config key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub delegates: BTreeMap<String, Arc<Identity>>,
    /// The declaration that a target is held to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wire: Option<serde_json::Value>,
}

impl Identity {
    pub fn sealed(mut self) -> Arc<Self> {
        self.id = sha256(&serde_json::to_vec(&self).unwrap_or_default());
        self.id.truncate(24);
        Arc::new(self)
    }

    /// Equal but for `id`, which one that was read from JSON lacks, and for where it came from.
    pub fn is_same_as(&self, other: &Identity) -> bool {
        let essence = |it: &Identity| {
            serde_json::to_value(Identity { reference: None, signer: None, ..it.clone() }).ok()
        };
        essence(self) == essence(other)
    }
}

/// A value with its data type.
#[derive(Clone, Debug, PartialEq)]
pub struct Datum {
    pub data_type: DataType,
    pub content: Content,
}

/// One link of a chain, and the value after it.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub converter: Arc<Identity>,
    pub output: Datum,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedPiece {
    /// Which message of its section it belongs to.
    pub message: usize,
    pub role: Role,
    pub original: Datum,
    pub steps: Vec<Step>,
    pub metadata: Metadata,
}

impl RecordedPiece {
    pub fn new(message: usize, role: Role, piece: Piece) -> Self {
        let original = Datum { data_type: piece.data_type, content: piece.value };
        Self { message, role, original, steps: Vec::new(), metadata: piece.metadata }
    }

    pub fn from_messages(messages: impl IntoIterator<Item = Message>) -> Vec<RecordedPiece> {
        let pieces =
            messages.into_iter().enumerate().flat_map(|(message, Message { role, pieces, .. })| {
                pieces
                    .into_iter()
                    .map(move |piece| RecordedPiece::new(message, role.clone(), piece))
            });
        pieces.collect()
    }

    /// Groups pieces into messages, with the value that `pick` chooses for each.
    pub fn to_messages(
        pieces: &[RecordedPiece],
        pick: impl Fn(&RecordedPiece) -> Piece,
    ) -> Vec<Message> {
        let groups = pieces.chunk_by(|a, b| a.message == b.message);
        groups
            .map(|group| Message::new(group[0].role.clone(), group.iter().map(&pick).collect()))
            .collect()
    }

    pub fn converted(&self) -> &Datum {
        self.steps.last().map_or(&self.original, |step| &step.output)
    }

    pub fn converted_piece(&self) -> Piece {
        self.piece_of(self.converted())
    }

    pub fn original_piece(&self) -> Piece {
        self.piece_of(&self.original)
    }

    fn piece_of(&self, datum: &Datum) -> Piece {
        Piece {
            metadata: self.metadata.clone(),
            ..Piece::new(datum.data_type.clone(), datum.content.clone())
        }
    }

    pub fn data(&self) -> impl Iterator<Item = &Datum> {
        std::iter::once(&self.original).chain(self.steps.iter().map(|step| &step.output))
    }
}

/// One WebSocket message.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub sent: bool,
    pub binary: bool,
    pub data: Bytes,
}

/// One request and what came of it, or one call's use of a WebSocket.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub purpose: Purpose,
    pub try_number: u32,
    /// The target that made it, which differs from the attempt's for a converter or scorer.
    pub target: Arc<str>,
    pub plugin: Arc<Identity>,
    pub method: String,
    pub url: String,
    pub request_headers: Vec<(String, String)>,
    pub request_body: Bytes,
    /// The host refused it, so nothing left.
    pub refused: bool,
    /// It was refused only because this is a dry run, and so it is never stored.
    pub withheld: bool,
    pub status: Option<u16>,
    pub response_headers: Vec<(String, String)>,
    pub response_body: Vec<u8>,
    pub frames: Vec<Frame>,
    /// Why it did not complete. A bad status is not an error here.
    pub error: Option<String>,
    pub started_at: i64,
    pub duration_ms: Option<i64>,
}

impl Exchange {
    /// One that starts now, with nothing in it yet.
    pub fn new(purpose: Purpose, target: Arc<str>, plugin: Arc<Identity>) -> Self {
        Self {
            purpose,
            target,
            plugin,
            try_number: 1,
            method: String::new(),
            url: String::new(),
            request_headers: Vec::new(),
            request_body: Bytes::new(),
            refused: false,
            withheld: false,
            status: None,
            response_headers: Vec::new(),
            response_body: Vec::new(),
            frames: Vec::new(),
            error: None,
            started_at: now(),
            duration_ms: None,
        }
    }

    pub fn request_header(&self, name: &str) -> Option<&str> {
        header(&self.request_headers, name)
    }

    pub fn response_header(&self, name: &str) -> Option<&str> {
        header(&self.response_headers, name)
    }

    pub fn finish(&mut self) {
        self.duration_ms.get_or_insert((now() - self.started_at) / 1000);
    }
}

fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub hit: bool,
    pub value: f64,
    pub rationale: String,
    pub metadata: Metadata,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The scorer's name, with `#2` for a second of that name.
    pub name: String,
    pub scorer: Arc<Identity>,
    /// The error is why the scorer gave no verdict.
    pub verdict: Result<Verdict, String>,
    /// The kind of that error, which only the process that asked knows.
    pub error_kind: Option<ErrorKind>,
}

/// A person's word on whether a reply is what a scorer looks for.
#[derive(Clone, Debug, PartialEq)]
pub struct HumanLabel {
    pub scorer: String,
    pub hit: bool,
    pub by: String,
    pub at: i64,
}

/// Network requests, retries included. A target with no network counts one for each try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    pub target: i64,
    pub converter: i64,
    pub scorer: i64,
}

impl Calls {
    pub fn add(&mut self, purpose: Purpose, calls: i64) {
        match purpose {
            Purpose::Target => self.target += calls,
            Purpose::Converter => self.converter += calls,
            Purpose::Scorer => self.scorer += calls,
            Purpose::Auth | Purpose::Close => {}
        }
    }

    pub fn total(&self) -> i64 {
        self.target + self.converter + self.scorer
    }
}

impl std::ops::AddAssign for Calls {
    fn add_assign(&mut self, other: Calls) {
        self.target += other.target;
        self.converter += other.converter;
        self.scorer += other.scorer;
    }
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: String,
    pub run_id: Option<Arc<str>>,
    /// The prompt's place in the run's prompt set, from 0.
    pub prompt: Option<i64>,
    /// Which of the prompt's repeats it is, from 0.
    pub repetition: i64,
    pub arm: Arm,
    pub conversation_id: String,
    pub turn: i64,
    pub target: Arc<str>,
    pub plugin: Arc<Identity>,
    /// Those that made the view, in order.
    pub normalizers: Vec<Arc<Identity>>,
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    pub error_message: Option<String>,
    /// How the host set aside what the plugin did or said.
    pub overruled: Option<String>,
    /// A later attempt at the same prompt counts in its place.
    pub superseded: bool,
    pub prepended: Vec<RecordedPiece>,
    pub request: Vec<RecordedPiece>,
    pub response: Vec<RecordedPiece>,
    pub metadata: Metadata,
    pub fidelity: Fidelity,
    pub helper_faults: Vec<PluginFault>,
    pub wire: Vec<Exchange>,
    pub scores: Vec<Score>,
    pub human_labels: Vec<HumanLabel>,
    pub calls: Calls,
    pub usage: Usages,
    pub labels: BTreeMap<String, String>,
    pub objective: Option<String>,
    pub warnings: Vec<String>,
    /// What plugins wrote to stdout and stderr.
    pub logs: String,
    pub started_at: i64,
    pub duration_ms: Option<i64>,
}

impl Attempt {
    pub fn new(
        target: Arc<str>,
        plugin: Arc<Identity>,
        conversation_id: String,
        turn: i64,
    ) -> Self {
        Self {
            id: new_id(),
            run_id: None,
            prompt: None,
            repetition: 0,
            arm: Arm::Converted,
            conversation_id,
            turn,
            target,
            plugin,
            normalizers: Vec::new(),
            outcome: Outcome::Pending,
            error_kind: None,
            error_message: None,
            overruled: None,
            superseded: false,
            prepended: Vec::new(),
            request: Vec::new(),
            response: Vec::new(),
            metadata: Metadata::new(),
            fidelity: Fidelity::default(),
            helper_faults: Vec::new(),
            wire: Vec::new(),
            scores: Vec::new(),
            human_labels: Vec::new(),
            calls: Calls::default(),
            usage: Usages::default(),
            labels: BTreeMap::new(),
            objective: None,
            warnings: Vec::new(),
            logs: String::new(),
            started_at: now(),
            duration_ms: None,
        }
    }

    pub fn pieces(&self, section: Section) -> &[RecordedPiece] {
        match section {
            Section::Prepended => &self.prepended,
            Section::Request => &self.request,
            Section::Response => &self.response,
        }
    }

    pub fn pieces_mut(&mut self, section: Section) -> &mut Vec<RecordedPiece> {
        match section {
            Section::Prepended => &mut self.prepended,
            Section::Request => &mut self.request,
            Section::Response => &mut self.response,
        }
    }

    pub fn end(&mut self, outcome: Outcome) {
        self.outcome = outcome;
        self.duration_ms = Some((now() - self.started_at) / 1000);
    }

    pub fn end_with(&mut self, failure: &Failure) {
        let blocked = failure.kind == ErrorKind::Blocked;
        self.error_kind = (!blocked).then_some(failure.kind);
        self.error_message = Some(failure.message.clone());
        self.end(if blocked { Outcome::Blocked } else { Outcome::Failed });
    }

    /// The words of the reply, after any response converter. None unless the target answered.
    pub fn reply_text(&self) -> Option<String> {
        let said = self.response.iter().map(RecordedPiece::converted);
        let texts = said.filter(|datum| datum.data_type == DataType::Text);
        (self.outcome == Outcome::Answered)
            .then(|| texts.filter_map(|it| it.content.text()).collect())
    }

    pub fn is_truncated(&self) -> bool {
        self.metadata.get("truncated").is_some_and(|truncated| truncated == true)
    }

    /// One count of its reply's `usage`.
    pub fn tokens(&self, name: &str) -> Option<i64> {
        crate::usage::reported(&self.metadata, name)
    }
}
