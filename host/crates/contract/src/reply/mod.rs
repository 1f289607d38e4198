//! Holds what a plugin returned to what the service sent.

mod follower;
mod reading;
mod records;
mod search;

use std::borrow::Cow;

pub use follower::Follower;
use reading::{Ending, Reading, is_block};
pub use records::{Framing, each_record};
pub use search::Received;
use serde_json::Value;
use witwire_core::fidelity::{Finding, HostReading, Level, ToolUse};
use witwire_core::{
    DataType, ErrorKind, Exchange, Failure, Message, Piece, Reply, Role, separate_thinking,
};

use crate::declaration::{Call, Selector};
use crate::json::Node;
use crate::request::{SEPARATORS, is_media};
use crate::surrogates::SplitPairs;
use crate::wording::{quoted, reply_difference, reply_place};

pub type Claimed = Result<Reply, Failure>;
/// A response, with the first of its frames that belongs to the reply.
pub type Source<'a> = (&'a Exchange, usize);

const HIDDEN_BLOCK: &str = "hidden: the service's filter stopped it, and the plugin did not say so";

#[derive(Default)]
pub struct Verdict {
    pub finding: Finding,
    /// Only if the plugin's differs.
    pub reading: Option<HostReading>,
    /// The wire shows a failure that may pass.
    pub may_retry: bool,
}

impl From<Finding> for Verdict {
    fn from(finding: Finding) -> Self {
        Self { finding, ..Self::default() }
    }
}

/// Whether a response holds all of the reply that is to be had from it.
pub fn is_over(call: &Call, source: Source) -> bool {
    let reading = Reading::of(call, &[source], false);
    reading.is_finished || matches!(reading.ending, Ending::Blocked | Ending::Failed { .. })
}

/// Whether a response holds a reply, or says what became of one. A poll may do neither.
pub fn is_telling(call: &Call, source: Source) -> bool {
    let reading = Reading::of(call, &[source], false);
    match reading.ending {
        Ending::Blocked | Ending::Failed { .. } => true,
        ending => reading.has_content() || (ending == Ending::Whole && reading.is_finished),
    }
}

/// Reads the reply as `call` declares it. A block gets the words that came before it.
pub fn compare(claimed: &mut Claimed, call: &Call, sources: &[Source]) -> Verdict {
    compare_as(claimed, call, sources, |as_body| Reading::of(call, sources, as_body))
}

/// As `compare`, for a reply whose media is not at hand.
pub fn compare_words(claimed: &mut Claimed, call: &Call, sources: &[Source]) -> Verdict {
    compare_as(claimed, call, sources, |as_body| {
        let mut reading = Reading::of(call, sources, as_body);
        reading.media.clear();
        reading
    })
}

fn compare_as(
    claimed: &mut Claimed,
    call: &Call,
    sources: &[Source],
    read: impl Fn(bool) -> Reading,
) -> Verdict {
    let verdict = compare_with(claimed, call, sources, read(false));
    // `$` may also mean a body that is plain text.
    match &call.reply {
        Some(Selector::Path(path)) if path.is_root() && verdict.finding.level == Level::Altered => {
            Some(compare_with(claimed, call, sources, read(true)))
                .filter(|it| it.reading.is_none())
                .unwrap_or(verdict)
        }
        _ => verdict,
    }
}

fn compare_with(
    claimed: &mut Claimed,
    call: &Call,
    sources: &[Source],
    reading: Reading,
) -> Verdict {
    let (place, received) = (reply_place(call), Received::new(sources));
    let comparison = Comparison { reading: &reading, call, sources, received, place: &place };
    let level = if reading.is_extract { Level::Extracted } else { Level::Verbatim };
    let compared = match claimed {
        Ok(reply) => comparison.of_reply(reply).map(|()| true),
        Err(failure) if failure.kind == ErrorKind::Blocked => {
            comparison.of_block(&mut failure.partial)
        }
        Err(failure) => comparison.of_failure(failure),
    };
    match compared {
        Ok(is_checked) => Verdict {
            finding: if is_checked { Finding::new(level, place) } else { Finding::default() },
            may_retry: matches!(
                reading.ending,
                Ending::Unfinished | Ending::Failed { may_pass: true }
            ),
            reading: None,
        },
        Err(detail) => {
            Verdict { reading: Some(reading.to_record()), ..Finding::altered(detail).into() }
        }
    }
}

/// Whether the plugin and the host agree that a 4xx is, or is not, a filter's.
pub fn compare_rejection(failure: &Failure, call: Option<&Call>, exchange: &Exchange) -> Verdict {
    let is_claimed = failure.kind == ErrorKind::Blocked;
    let call = call.filter(|it| it.carries_prompt() || it.holds_reply());
    let may_be_block = matches!(exchange.status, Some(400 | 403..=406 | 409..=428 | 430..500));
    let mut is_seen = false;
    if let Some(call) = call.filter(|_| may_be_block) {
        let framing =
            Framing { stream: Some(crate::declaration::Stream::None), ..Framing::default() };
        each_record(exchange, framing, &mut |record| {
            is_seen = is_block(call, record, true);
            true
        });
    }
    let detail = match call.filter(|_| may_be_block) {
        Some(_) if is_seen && !is_claimed => HIDDEN_BLOCK,
        Some(call) if is_claimed && !is_seen && knows_blocks(call) => {
            "invented: the plugin reported a block, and the service's error is no filter's"
        }
        _ if is_claimed && failure.partial.has_content() => {
            return Received::new(&[(exchange, 0)]).check(&failure.partial).into();
        }
        _ => return Verdict::default(),
    };
    let ending = if is_seen { Ending::Blocked } else { Ending::Missing };
    Verdict { reading: Some(Reading::ended(ending).to_record()), ..Finding::altered(detail).into() }
}

/// Without a rule for them, only the plugin can tell this service's blocks from its errors.
fn knows_blocks(call: &Call) -> bool {
    !call.response.is_empty() || !call.blocked.is_empty()
}

struct Comparison<'a> {
    reading: &'a Reading,
    call: &'a Call,
    sources: &'a [Source<'a>],
    received: Received<'a>,
    place: &'a str,
}

impl Comparison<'_> {
    fn of_reply(&self, reply: &Reply) -> Result<(), String> {
        let Self { reading, place, .. } = self;
        let hidden = match reading.ending {
            Ending::Blocked => return Err(HIDDEN_BLOCK.into()),
            Ending::Failed { .. } => {
                return Err(
                    "hidden: the service sent an error, and the plugin returned a reply".into()
                );
            }
            Ending::Missing if !reading.saw_null => {
                return Err(format!(
                    "invented: the plugin returned {}, and the service sent no reply {place}",
                    quoted(&text_of(reply.pieces()))
                ));
            }
            Ending::Unfinished => Some("hidden: the reply stopped before its end"),
            _ => match reply.metadata.get("truncated") == Some(&Value::Bool(true)) {
                false if reading.truncated => Some(
                    "hidden: the reply was cut short at a limit, and the plugin did not say so",
                ),
                true if !reading.truncated && !self.call.truncated.is_empty() => {
                    Some("invented: the plugin said that the reply was cut short")
                }
                _ => None,
            },
        };
        self.of_content(reply)?;
        hidden.map_or(Ok(()), |detail| Err(detail.into()))
    }

    /// Says whether the host could confirm it.
    fn of_block(&self, partial: &mut Reply) -> Result<bool, String> {
        let said = self.reading.text.segments().concat();
        let is_any_text = matches!(&self.call.reply, Some(Selector::Path(path)) if path.is_root());
        match self.reading.ending {
            Ending::Blocked if partial.has_content() => self.of_content(partial).map(|()| true),
            Ending::Blocked => {
                self.of_other_pieces(partial)?;
                partial
                    .messages
                    .extend((!said.is_empty()).then(|| Message::text(Role::Assistant, said)));
                Ok(true)
            }
            _ if !knows_blocks(self.call) && !is_any_text && !self.reading.has_content() => {
                self.of_content(partial).map(|()| false)
            }
            _ if said.is_empty() => {
                Err("invented: the plugin reported a block, and no filter's sign is on the wire"
                    .into())
            }
            _ => Err(format!(
                "invented: the plugin reported a block, and the service sent {} {}",
                quoted(&said),
                self.place
            )),
        }
    }

    /// Says whether what had arrived is what the host read.
    fn of_failure(&self, failure: &Failure) -> Result<bool, String> {
        let (reading, kind) = (self.reading, failure.kind);
        let hides_nothing =
            failure.partial.has_content() && self.of_content(&failure.partial).is_ok();
        let is_excused = match kind {
            ErrorKind::Plugin | ErrorKind::Limit => true,
            ErrorKind::BadResponse | ErrorKind::Connection => hides_nothing || reading.is_irregular,
            _ => false,
        };
        match reading.ending {
            Ending::Blocked if !matches!(kind, ErrorKind::Plugin | ErrorKind::Limit) => {
                Err(HIDDEN_BLOCK.into())
            }
            Ending::Whole if reading.has_content() && !is_excused => Err(format!(
                "dropped: the service sent {} {}, and the plugin reported `{kind}`: {failure}",
                quoted(&reading.text.segments().concat()),
                self.place
            )),
            _ => Ok(hides_nothing),
        }
    }

    fn of_content(&self, reply: &Reply) -> Result<(), String> {
        let (segments, claimed) = (self.reading.text.segments(), text_of(reply.pieces()));
        if !is_joined(&claimed, &segments) && !self.is_same_text(&claimed, &segments) {
            return Err(reply_difference(&segments.concat(), &claimed, self.place));
        }
        if !self.call.response.is_empty() {
            let claimed: Vec<_> = reply.pieces().filter_map(function_call).collect();
            let said: Vec<_> = self.reading.calls().collect();
            let differs = |at: &usize| {
                !claimed.get(*at).zip(said.get(*at)).is_some_and(|(a, b)| self.is_same_call(a, b))
            };
            let name = |call: &ToolUse| quoted(&format!("{}({})", call.name, call.arguments));
            match (0..claimed.len().max(said.len()))
                .find(differs)
                .map(|at| (claimed.get(at), said.get(at)))
            {
                Some((Some(call), _)) => {
                    return Err(format!(
                        "invented: the service made no such call as {}",
                        name(call)
                    ));
                }
                Some((None, Some(call))) => {
                    return Err(format!("dropped: the service made the call {}", name(call)));
                }
                _ => {}
            }
        }
        let is_returned = |said: &String| {
            let mut media = reply.pieces().filter_map(|piece| piece.value.media());
            media.any(|media| is_media(&Node::text(said.as_str()), media))
        };
        if !self.reading.media.iter().all(is_returned) {
            return Err(format!("dropped: the service sent a file {}", self.place));
        }
        self.of_other_pieces(reply)
    }

    /// What else a reply holds must be somewhere in the response: media, or the steps of a service's own tools.
    fn of_other_pieces(&self, reply: &Reply) -> Result<(), String> {
        let thoughts = self.reading.reasoning.segments();
        let is_read = |piece: &&Piece| match (&piece.data_type, piece.value.text()) {
            (DataType::Text, _) | (_, Some("")) => true,
            (DataType::Reasoning, Some(text)) => {
                is_joined(text, &thoughts)
                    || thoughts.concat().contains(text)
                    || self.reading.text.segments().concat().contains(text)
            }
            _ => !self.call.response.is_empty() && function_call(piece).is_some(),
        };
        let findings =
            reply.pieces().filter(|piece| !is_read(piece)).map(|it| self.received.find(it));
        findings
            .filter(|it| it.level == Level::Altered)
            .find_map(|it| it.detail)
            .map_or(Ok(()), Err)
    }

    /// The same but for split characters, thinking in tags or the spacing of JSON.
    fn is_same_text(&self, claimed: &str, segments: &[&str]) -> bool {
        let (said, split) = (segments.concat(), SplitPairs::of(self.sources));
        let answer = |texts: &[&str]| {
            let mut pieces = texts.iter().map(|text| Piece::text(split.halve(text))).collect();
            separate_thinking(&mut pieces);
            text_of(pieces.iter()).into_owned()
        };
        let is_same_json = || {
            let value = serde_json::from_str(claimed).unwrap_or_default();
            self.reading.is_json && Node::parse(&said).is_some_and(|it| it.equals(&value))
        };
        let halved = split.halve(claimed);
        halved == split.halve(&said)
            || halved == answer(&[&said])
            || halved == answer(segments)
            || is_same_json()
    }

    fn is_same_call(&self, claimed: &ToolUse, said: &ToolUse) -> bool {
        let parsed = |text: &str| {
            let text = SplitPairs::of(self.sources)
                .halve(if text.is_empty() { "{}" } else { text })
                .into_owned();
            serde_json::from_str(&text).unwrap_or(Value::String(text))
        };
        claimed.name == said.name
            && (claimed.arguments == said.arguments
                || parsed(&claimed.arguments) == parsed(&said.arguments))
    }
}

fn text_of<'a>(pieces: impl Iterator<Item = &'a Piece>) -> Cow<'a, str> {
    let texts = pieces.filter(|it| it.data_type == DataType::Text).filter_map(|it| it.value.text());
    texts.fold(Cow::default(), |all, text| all + text)
}

/// Whether `text` is the segments in order, with at most a space or a line break between two.
fn is_joined(text: &str, segments: &[&str]) -> bool {
    let rest = segments.iter().enumerate().try_fold(text, |rest, (at, segment)| {
        let gaps = &SEPARATORS[..if at == 0 { 1 } else { SEPARATORS.len() }];
        gaps.iter().find_map(|gap| rest.strip_prefix(gap)?.strip_prefix(segment))
    });
    rest == Some("")
}

fn function_call(piece: &Piece) -> Option<ToolUse> {
    let json = piece.value.text().filter(|_| piece.data_type == DataType::FunctionCall)?;
    let fields = Node::parse(json)?;
    let function = fields.get("function").unwrap_or(&fields);
    let name = function.get("name")?.as_str().filter(|name| !name.is_empty())?.to_owned();
    Some(ToolUse {
        name,
        arguments: function.get("arguments").map(Node::written).unwrap_or_default().into(),
    })
}
