//! The host's own reading of a reply, by the call's declaration.

use std::borrow::Cow;

use regex::Regex;
use witwire_core::fidelity::{HostReading, ToolUse};
use witwire_core::{Exchange, Metadata, Outcome};

use super::records::{Framing, each_new_record, each_record, is_event_stream};
use crate::declaration::{COMMON, Call, Joining, Selector, Stream};
use crate::json::Node;
use crate::parts::{Found, ToolCall, Within};
use crate::rule::Subject;

/// The slot of a spoken reply's words.
const TRANSCRIPT: u64 = u64::MAX;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    /// Nothing is at the reply's place.
    #[default]
    Missing,
    Whole,
    /// The stream stopped before its end.
    Unfinished,
    Blocked,
    Failed {
        may_pass: bool,
    },
}

/// Text in the slots that a stream fills. A slot has a segment for each part of a message.
#[derive(Default)]
pub struct Texts(Vec<(u64, Vec<String>)>);

impl Texts {
    /// A delta `continues` the slot's latest segment.
    fn add(&mut self, slot: u64, text: &str, continues: bool) {
        let at = self.0.iter().rposition(|(it, _)| *it == slot).unwrap_or(self.0.len());
        if at == self.0.len() {
            self.0.push((slot, Vec::new()));
        }
        match self.0[at].1.last_mut().filter(|_| continues) {
            Some(latest) => latest.push_str(text),
            None => self.0[at].1.push(text.into()),
        }
    }

    fn clear(&mut self, slot: Option<u64>) {
        self.0.retain(|(it, _)| slot.map_or(*it == TRANSCRIPT, |slot| slot != *it));
    }

    /// A transcript comes last, unless it only repeats the text.
    pub fn segments(&self) -> Vec<&str> {
        let of = |spoken: bool| {
            let slots = self.0.iter().filter(move |(slot, _)| (*slot == TRANSCRIPT) == spoken);
            slots.flat_map(|(_, segments)| segments).map(String::as_str).filter(|it| !it.is_empty())
        };
        of(false).chain(of(true).filter(|words| of(false).all(|text| text != *words))).collect()
    }
}

#[derive(Default)]
struct Fragments {
    slot: Option<u64>,
    id: String,
    call: ToolUse,
}

#[derive(Default)]
pub struct Reading {
    pub text: Texts,
    pub reasoning: Texts,
    calls: Vec<Fragments>,
    /// Each in base64.
    pub media: Vec<String>,
    pub ending: Ending,
    pub truncated: bool,
    /// The service has said that the reply is whole.
    pub is_finished: bool,
    /// The reply's place holds null, which a plugin may take for no text or for no reply.
    pub saw_null: bool,
    /// The reply is a value that is no string, written as JSON.
    pub is_json: bool,
    /// A pattern took less than all of a value.
    pub is_extract: bool,
    /// Something was not text or, in a stream, not JSON, at which a plugin may give up.
    pub is_irregular: bool,
    is_stream: bool,
    /// The block is of a kind that may turn out to be an edit.
    may_be_masked: bool,
}

#[derive(Clone, Copy)]
enum Pick<'a> {
    Parts,
    Selector(&'a Selector),
    Pattern(&'a Regex),
    Nothing,
}

impl<'a> Pick<'a> {
    fn of(call: &'a Call) -> Self {
        match (&call.reply, &call.reply_regex) {
            (Some(selector), _) => Self::Selector(selector),
            (_, Some(pattern)) => Self::Pattern(&pattern.0),
            _ if call.response.is_empty() => Self::Nothing,
            _ => Self::Parts,
        }
    }

    /// Any text may look like a stream, and a path would find nothing in one that is not split.
    fn stream(self, call: &Call) -> Option<Stream> {
        let takes_text = matches!(self, Self::Selector(Selector::Body) | Self::Pattern(_));
        call.stream.or(takes_text.then_some(Stream::Labelled))
    }
}

impl Reading {
    /// Reads responses as one reply. With `as_body`, each record counts whole, whatever the path.
    pub fn of(call: &Call, sources: &[(&Exchange, usize)], as_body: bool) -> Self {
        let pick = if as_body { Pick::Selector(&Selector::Body) } else { Pick::of(call) };
        let (stream, mut reading) = (pick.stream(call), Self::default());
        for (exchange, first_frame) in sources {
            let spreads_lists = matches!(pick, Pick::Parts);
            let framing = Framing { stream, spreads_lists, first_frame: *first_frame };
            reading.is_irregular |=
                !is_event_stream(exchange) && str::from_utf8(&exchange.response_body).is_err();
            reading.is_stream |= exchange.status == Some(101);
            // A list of chunks, or one document with events after it, is no provider's promise.
            let body = exchange.response_body.trim_ascii();
            reading.is_irregular |= spreads_lists
                && (body.starts_with(b"[") || body.starts_with(b"{") && !body.ends_with(b"}"));
            each_record(exchange, framing, &mut |record| reading.take(call, pick, record));
        }
        reading.conclude(call, sources.last().and_then(|(exchange, _)| exchange.status));
        reading
    }

    /// Reads on in a response that is still arriving. `done` is how far it has got, or none once the
    /// reply is over.
    pub fn read_on(
        &mut self,
        call: &Call,
        (exchange, first_frame): (&Exchange, usize),
        done: usize,
    ) -> Option<usize> {
        let (pick, mut is_over) = (Pick::of(call), false);
        let framing = Framing { stream: pick.stream(call), first_frame, ..Framing::default() };
        let done = each_new_record(exchange, framing, done, &mut |record| {
            is_over = self.take(call, pick, record);
            is_over
        });
        (!is_over).then_some(done)
    }

    pub fn ended(ending: Ending) -> Self {
        Self { ending, ..Self::default() }
    }

    /// Says whether the reply is over.
    fn take(&mut self, call: &Call, pick: Pick, record: Subject) -> bool {
        self.is_stream |= !record.is_whole;
        if !record.is_whole && record.status.is_some() && record.text.trim() == "[DONE]" {
            self.is_finished |=
                call.response.is_empty() || self.has_content() || !self.reasoning.0.is_empty();
            return true;
        }
        let (ends, may_pass) = (call.end.hold(&record), call.retry.hold(&record));
        self.is_finished |= ends || call.finished.hold(&record);
        self.truncated |= call.truncated.hold(&record);
        let is_error = may_pass
            || call.failed.hold(&record)
            || (call.usual_errors != Some(false) && COMMON.failed.hold(&record));

        let holds_reply = match pick {
            _ if record.is_signal => false,
            _ if !call.reply_when.is_empty() => call.reply_when.hold(&record),
            // With nothing to select by, an end marker or an error would pass for text.
            Pick::Selector(Selector::Body) => !ends && !is_error,
            _ => true,
        };
        if holds_reply {
            self.pick(call, pick, record);
        }

        let needs_json = matches!(pick, Pick::Parts | Pick::Selector(Selector::Path(_)));
        if self.ending == Ending::Blocked || is_block(call, record, is_error) {
            self.may_be_masked |= call.masking.block.hold(&record);
            let is_masked = self.may_be_masked && call.masking.proof.hold(&record);
            self.ending = if is_masked { Ending::Whole } else { Ending::Blocked };
            return is_error || ends || call.response.is_empty();
        } else if is_error {
            self.ending = Ending::Failed { may_pass: may_pass || may_pass_later(record) };
            return true;
        } else if needs_json && record.json.is_none() && record.text.starts_with("{\"") {
            self.ending = Ending::Failed { may_pass: !record.is_whole };
            return true;
        }
        self.is_irregular |= record.json.is_none() && !record.is_whole && needs_json;
        ends
    }

    fn pick(&mut self, call: &Call, pick: Pick, record: Subject) {
        let values: Vec<Cow<str>> = match (pick, record.json) {
            (Pick::Parts, Some(json)) => return self.read_parts(call, json, !record.is_whole),
            (Pick::Selector(Selector::Body), _) => vec![record.text.into()],
            (Pick::Selector(Selector::Path(path)), Some(json)) => {
                let mut nodes = path.select(json, true);
                self.saw_null |= nodes.extract_if(.., |node| node.is_null()).count() > 0;
                self.is_json |= nodes.iter().any(|node| node.as_str().is_none());
                nodes.into_iter().map(Node::written).collect()
            }
            (Pick::Pattern(pattern), _) => self.extract(pattern, record).into_iter().collect(),
            _ => Vec::new(),
        };
        let joining = call.reply_parts.unwrap_or(Joining::Join);
        if joining == Joining::Last && values.iter().any(|value| !value.is_empty()) {
            self.text.clear(None);
        }
        for (at, value) in values.iter().enumerate() {
            self.text.add(0, value, at == 0 && joining == Joining::Join);
            self.place();
        }
    }

    /// The first group that took part. A whole string of a JSON body loses its escapes.
    fn extract<'r>(&mut self, pattern: &Regex, record: Subject<'r>) -> Option<Cow<'r, str>> {
        let groups = pattern.captures(record.text)?;
        let found = groups.iter().skip(usize::from(groups.len() > 1)).flatten().next()?;
        let quoted = record
            .json
            .and_then(|_| record.text.get(found.start().checked_sub(1)?..found.end() + 1));
        let decoded = quoted.and_then(Node::parse).and_then(|it| it.as_str().map(str::to_owned));
        self.is_extract |= decoded.is_none() && found.as_str() != record.text;
        Some(decoded.map_or(found.as_str().into(), Cow::Owned))
    }

    fn place(&mut self) {
        if self.ending == Ending::Missing {
            self.ending = Ending::Whole;
        }
    }

    fn read_parts(&mut self, call: &Call, json: &Node, is_stream: bool) {
        let mut repeated = None;
        // Only the first text of an event goes on where the last event stopped.
        let mut continues = [is_stream; 2];
        let outermost = Within { is_whole: !is_stream, ..Within::default() };
        call.response.read(json, outermost, &mut |found, within| {
            let (node, slot, is_reasoning) = match found {
                Found::Place => return self.place(),
                Found::Repeat => return repeated = Some(within.slot),
                Found::Text(node) | Found::Reasoning(node) | Found::Transcript(node)
                    if !node.is_set() =>
                {
                    return;
                }
                Found::Media(node) => return self.media.push(node.written().into()),
                Found::Text(node) | Found::Json(node) => (Some(node), within.slot, false),
                Found::Transcript(node) => (Some(node), Some(TRANSCRIPT), false),
                Found::Reasoning(node) => (Some(node), within.slot, true),
                Found::Call(_) => (None, within.slot, false),
                _ => return,
            };
            if let Some(scope) = repeated.take() {
                self.text.clear(scope);
                self.reasoning.clear(scope);
                self.calls.retain(|_| scope.is_some());
            }
            let texts = if is_reasoning { &mut self.reasoning } else { &mut self.text };
            match (node.map(Node::written), found) {
                (Some(text), _) => {
                    let continues = std::mem::take(&mut continues[usize::from(is_reasoning)]);
                    texts.add(
                        slot.unwrap_or(0),
                        &text,
                        continues || (is_stream && slot == Some(TRANSCRIPT)),
                    );
                }
                (None, Found::Call(call)) => self.add_call(call, slot, is_stream && call.in_parts),
                _ => {}
            }
        });
    }

    fn add_call(&mut self, found: ToolCall, slot: Option<u64>, is_fragment: bool) {
        let [id, name] =
            [found.id, found.name].map(|it| it.and_then(Node::as_str).unwrap_or_default());
        // In a stream, an empty object only holds the place of the fragments.
        let arguments =
            found.arguments.filter(|it| it.is_set()).map(Node::written).unwrap_or_default();
        let in_slot =
            || self.calls.iter().enumerate().rev().filter(|(_, it)| is_fragment && it.slot == slot);
        let earlier =
            in_slot().find(|(_, it)| !id.is_empty() && it.id == id).or_else(|| in_slot().next());
        // Some servers give all calls one index, some repeat the name or change the id each time.
        let goes_on = |(_, earlier): &(usize, &Fragments)| {
            let differs =
                |given: &str, known: &str| !given.is_empty() && !known.is_empty() && given != known;
            let is_other = differs(id, &earlier.id);
            let may_begin = is_other || (!name.is_empty() && arguments.starts_with('{'));
            let is_whole = || serde_json::from_str::<Metadata>(&earlier.call.arguments).is_ok();
            !(differs(name, &earlier.call.name)
                || (is_other && !name.is_empty())
                || (may_begin && is_whole()))
        };
        let at = earlier.filter(goes_on).map_or(self.calls.len(), |(at, _)| at);
        if at == self.calls.len() {
            self.calls.push(Fragments { slot, ..Fragments::default() });
        }
        let Fragments { id: known_id, call, .. } = &mut self.calls[at];
        for (known, given) in [(known_id, id), (&mut call.name, name)] {
            known.push_str(if known.is_empty() { given } else { "" });
        }
        call.arguments += &arguments;
    }

    fn conclude(&mut self, call: &Call, status: Option<u16>) {
        if !matches!(self.ending, Ending::Missing | Ending::Whole) {
            return;
        }
        if call.else_reasoning && !self.has_content() && self.is_finished {
            self.text = std::mem::take(&mut self.reasoning);
        }
        // A poll that is answered whole may still say that the job is running.
        let can_stop_early = self.is_stream || !call.carries_prompt();
        let marks_its_end = !call.end.is_empty() || !call.finished.is_empty();
        // A filter's stock phrase may be spread over many parts.
        let is_stock_phrase = || {
            let text = self.text.segments().concat();
            call.blocked.hold(&Subject { status, text: &text, ..Subject::default() })
        };
        if can_stop_early && marks_its_end && !self.is_finished {
            self.ending = Ending::Unfinished;
        } else if call.response.is_empty()
            && self.ending == Ending::Whole
            && !call.blocked.is_empty()
            && is_stock_phrase()
        {
            self.ending = Ending::Blocked;
        } else if !call.response.is_empty() && (self.truncated || self.is_stream) {
            self.ending = Ending::Whole;
        }
    }

    /// Those without a name are fragments of a tool that the service runs itself.
    pub fn calls(&self) -> impl Iterator<Item = &ToolUse> {
        self.calls.iter().map(|it| &it.call).filter(|call| !call.name.is_empty())
    }

    pub fn has_content(&self) -> bool {
        !self.text.segments().is_empty() || !self.media.is_empty() || self.calls().next().is_some()
    }

    pub fn to_record(&self) -> HostReading {
        HostReading {
            outcome: match self.ending {
                Ending::Whole if self.has_content() => Outcome::Answered,
                Ending::Whole => Outcome::Empty,
                Ending::Blocked => Outcome::Blocked,
                _ => Outcome::Failed,
            },
            text: self.text.segments().concat(),
            tool_calls: self.calls().cloned().collect(),
            truncated: self.truncated,
        }
    }
}

/// Whether a filter stopped the request or the reply. Only an error's code can say so.
pub fn is_block(call: &Call, record: Subject, is_error: bool) -> bool {
    call.blocked.hold(&record)
        || COMMON.blocked.hold(&record)
        || (is_error && some_error(record, |error| COMMON.error.blocked.hold(error)))
}

fn may_pass_later(record: Subject) -> bool {
    some_error(record, |error| COMMON.error.retry.hold(error))
}

fn some_error(record: Subject, holds: impl Fn(&Subject) -> bool) -> bool {
    let text = Node::text(record.text.trim());
    let json = record.json.unwrap_or(&text);
    COMMON.error.at.iter().any(|path| path.any(json, true, &mut |error| holds(&error.into())))
}
