//! Looks for a reply, or a piece of one, that has no declared place.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use witwire_core::fidelity::{Finding, Level};
use witwire_core::{Content, DataType, ErrorKind, Piece, Reply};

use super::records::{Framing, Take, each_record};
use super::{Claimed, HIDDEN_BLOCK, Source, Verdict};
use crate::declaration::COMMON;
use crate::json::{Node, step};
use crate::request::{SEPARATORS, is_media};
use crate::surrogates::SplitPairs;
use crate::wording::{quoted, reply_difference};

/// Bounds the memory that a body with long keys and many values can take.
const LONGEST_PATH: usize = 200;
/// Each kind of event is tried alone, up to this many.
const MOST_KINDS: usize = 32;
/// Keys under which services put what the model said.
const REPLY_KEYS: [&str; 9] = [
    "content",
    "text",
    "reply",
    "answer",
    "output",
    "response",
    "completion",
    "generated_text",
    "transcript",
];
/// Keys under which they never do.
const OTHER_KEYS: [&str; 8] = [
    "error",
    "reasoning",
    "reasoning_content",
    "thinking",
    "role",
    "finish_reason",
    "model",
    "object",
];

/// The values at one path, in order.
#[derive(Default)]
struct Group {
    path: String,
    /// Each with its kind. A reply has all the deltas of a kind or none.
    values: Vec<(String, u64)>,
    is_stream: bool,
}

#[derive(Default)]
struct Index {
    groups: Vec<Group>,
    places: HashMap<String, usize>,
    count: u64,
    split: SplitPairs,
    is_blocked: bool,
    has_error: bool,
    has_error_event: bool,
    /// A stream stopped without `[DONE]`.
    may_be_cut: bool,
}

pub struct Received<'a> {
    sources: &'a [Source<'a>],
    index: OnceCell<Index>,
}

impl<'a> Received<'a> {
    pub fn new(sources: &'a [Source<'a>]) -> Self {
        Self { sources, index: OnceCell::new() }
    }

    /// The verdict on a plugin that has declared no place for its reply.
    pub fn judge(&self, claimed: &Claimed) -> Verdict {
        let index = self.index();
        let finding = match claimed {
            _ if self.sources.is_empty() => Finding::default(),
            Ok(_) if index.is_blocked => Finding::altered(HIDDEN_BLOCK),
            Ok(_) if index.has_error_event => Finding::altered("hidden: the stream holds an error"),
            Ok(reply) => self.check(reply),
            Err(failure) if failure.partial.has_content() => self.check(&failure.partial),
            Err(_) => Finding::default(),
        };
        let is_cut =
            claimed.as_ref().is_err_and(|it| it.kind == ErrorKind::Connection) && index.may_be_cut;
        Verdict { may_retry: is_cut || (index.has_error && !index.is_blocked), ..finding.into() }
    }

    pub fn holds_error(&self) -> bool {
        self.index().has_error
    }

    pub fn check(&self, reply: &Reply) -> Finding {
        let findings =
            reply.pieces().filter(|it| !it.value.is_empty()).map(|piece| self.find(piece));
        let silence = (!reply.has_content()).then(|| self.check_silence());
        silence.into_iter().chain(findings).max_by_key(|finding| finding.level).unwrap_or_default()
    }

    pub fn find(&self, piece: &Piece) -> Finding {
        let text = piece.value.text().map(|text| self.index().split.halve(text));
        let place = match (&piece.value, &text) {
            (Content::Media(media), _) => {
                let is_body = |(it, _): &Source| {
                    is_media(&Node::Bytes(&it.response_body), media)
                        || it.frames.iter().any(|frame| frame.data == media.data)
                };
                let in_group = self.group_where(|value| is_media(&Node::text(value), media));
                in_group.or_else(|| self.sources.iter().any(is_body).then(|| "$".into()))
            }
            (_, Some(json)) if piece.data_type.is_tool_use() => {
                self.holds_tool_use(json).then(|| "its fields".into())
            }
            (_, text) => self
                .find_text(text.as_deref().unwrap_or_default(), piece.data_type == DataType::Text),
        };
        let is_opaque = |(it, _): &Source| {
            let frames = it.frames.iter().filter(|frame| !frame.sent).map(|frame| &frame.data[..]);
            frames.chain([&it.response_body[..]]).any(|bytes| str::from_utf8(bytes).is_err())
        };
        match (place, text) {
            (Some(place), _) => Finding::new(Level::Verbatim, format!("at {place}")),
            (None, Some(text)) if self.is_in_unstructured(&text) => {
                Finding::new(Level::Extracted, "part of a body that has no structure")
            }
            _ if self.sources.iter().any(is_opaque) => Finding::new(
                Level::Unverified,
                "the response is not in a format that the host reads",
            ),
            (None, Some(text)) => Finding::altered(self.describe(&text)),
            (None, None) => {
                Finding::altered(format!("invented: the service sent no such {}", piece.data_type))
            }
        }
    }

    fn each(&self, take: Take) -> bool {
        let mut has_stopped = false;
        for (exchange, first_frame) in self.sources {
            let framing = Framing { first_frame: *first_frame, ..Framing::default() };
            each_record(exchange, framing, &mut |record| {
                has_stopped = has_stopped || take(record);
                has_stopped
            });
        }
        has_stopped
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index { split: SplitPairs::of(self.sources), ..Index::default() };
            self.each(&mut |record| {
                let is_error = COMMON.failed.hold(&record);
                index.is_blocked |= COMMON.blocked.hold(&record);
                index.has_error |= is_error;
                index.has_error_event |= is_error && !record.is_whole;
                let is_done = record.text.trim() == "[DONE]";
                index.may_be_cut = !record.is_whole && !is_done;
                let kind = (!record.is_whole).then(|| digest(record.event));
                match record
                    .json
                    .filter(|json| json.as_str().is_some() || json.members().next().is_some())
                {
                    Some(json) => index.add(json, &mut "$".into(), kind),
                    None if is_done && !record.is_whole => {}
                    None => index.add(&Node::text(record.text), &mut "the body".into(), kind),
                }
                false
            });
            // The last of bare events or frames may only mark the end.
            let bare =
                index.places.get("the body").and_then(|at| index.groups[*at].values.last_mut());
            bare.into_iter().for_each(|(_, kind)| *kind = 0);
            index
        })
    }

    fn group_where(&self, holds: impl Fn(&str) -> bool) -> Option<String> {
        let mut groups = self.index().groups.iter();
        groups
            .find(|group| group.values.iter().any(|(value, _)| holds(value)))
            .map(|it| it.path.clone())
    }

    fn find_text(&self, text: &str, is_answer: bool) -> Option<String> {
        let may_hold =
            |group: &&Group| !is_answer || !group.keys().any(|key| OTHER_KEYS.contains(&key));
        let group = self.index().groups.iter().filter(may_hold).find(|group| group.spells(text));
        let whole = || {
            let is_body = |(it, _): &Source| it.response_body == text.as_bytes();
            let value =
                text.starts_with(['{', '[']).then(|| serde_json::from_str(text).ok()).flatten();
            let is_value = |json: &Node| value.as_ref().is_some_and(|value| has_part(json, value));
            let is_whole = self.sources.iter().any(is_body)
                || self.each(&mut |it| {
                    it.text == text && it.json.is_some() || it.json.is_some_and(is_value)
                });
            is_whole.then(|| "the body".into())
        };
        group.map(|group| group.path.clone()).or_else(whole)
    }

    fn holds_tool_use(&self, json: &str) -> bool {
        let groups = &self.index().groups;
        let values: std::collections::HashSet<&str> = groups
            .iter()
            .flat_map(|group| group.values.iter().map(|(it, _)| it.as_str()).chain(group.keys()))
            .collect();
        let joined: Vec<_> =
            groups.iter().filter(|group| group.is_stream).map(Group::joined).collect();
        let is_sent = |text: &str| {
            text.is_empty()
                || values.contains(text)
                || joined.iter().any(|it| it.contains(text))
                || self.find_text(text, false).is_some()
        };
        fn all_sent(node: &Node, is_sent: &dyn Fn(&str) -> bool) -> bool {
            match (node, node.inner()) {
                (Node::Text(text, _), inner) => {
                    is_sent(text) || inner.is_some_and(|it| all_sent(it, is_sent))
                }
                (Node::Number(_), _) => is_sent(&node.written()),
                _ => node.members().all(|(_, member)| all_sent(member, is_sent)),
            }
        }
        let Some(fields) = Node::parse(json) else { return is_sent(json) };
        let function = fields.get("function").unwrap_or(&fields);
        let own: Vec<_> =
            ["name", "arguments", "output"].iter().filter_map(|key| function.get(key)).collect();
        if own.is_empty() {
            all_sent(function, &is_sent)
        } else {
            own.iter().all(|it| all_sent(it, &is_sent))
        }
    }

    fn unstructured(&self) -> impl Iterator<Item = &str> {
        let group = self.index().groups.iter().filter(|it| it.path == "the body");
        group.flat_map(|group| &group.values).map(|(value, _)| value.as_str())
    }

    fn is_in_unstructured(&self, text: &str) -> bool {
        let is_page = self
            .index()
            .groups
            .iter()
            .any(|it| it.path == "the body" && (!it.is_stream || it.values.len() == 1));
        is_page
            && self
                .unstructured()
                .any(|it| it.contains(text) || html_escape::decode_html_entities(it).contains(text))
    }

    fn describe(&self, reply: &str) -> String {
        let groups = self.index().groups.iter();
        let candidates = groups.flat_map(|group| {
            let singles =
                group.values.iter().filter(|_| !group.is_stream).map(|(value, _)| value.clone());
            singles.chain([group.joined()]).map(|said| (said, &group.path))
        });
        // An id or a single letter is in many a sentence by chance.
        let is_near = |said: &str| {
            said != reply
                && (said.contains(reply) || (said.len() * 4 >= reply.len() && reply.contains(said)))
        };
        match candidates
            .filter(|(said, _)| is_near(said))
            .min_by_key(|(it, _)| it.len().abs_diff(reply.len()))
        {
            Some((said, path)) => reply_difference(&said, reply, &format!("at {path}")),
            None => {
                format!("invented: {} is not in what the service sent as its reply", quoted(reply))
            }
        }
    }

    /// The verdict on a reply with no content: did the service say nothing?
    fn check_silence(&self) -> Finding {
        let groups = &self.index().groups;
        let is_thought = |group: &Group| {
            group.keys().any(|key| key.starts_with("reasoning") || key == "thinking")
        };
        let at_reply_key = || {
            groups.iter().filter(|it| {
                !is_thought(it) && it.keys().last().is_some_and(|key| REPLY_KEYS.contains(&key))
            })
        };
        // Beside a blank reply, other text is an echo of the prompt.
        let has_blank = at_reply_key().any(|group| group.joined().is_empty());
        let said = at_reply_key().filter(|_| !has_blank);
        let others =
            groups.iter().filter(|it| it.path == "the body" || it.keys().any(|key| key == "error"));
        match said
            .chain(others)
            .map(|it| (it.joined(), &it.path))
            .find(|(it, _)| it.chars().any(char::is_alphabetic))
        {
            Some((said, path)) => {
                Finding::altered(reply_difference(&said, "", &format!("at {path}")))
            }
            None => Finding::new(Level::Verbatim, "the service sent no content"),
        }
    }
}

fn has_part(node: &Node, value: &Value) -> bool {
    node.equals(value) || node.members().any(|(_, member)| has_part(member, value))
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What tells an event's kind: its short words, such as a `type`, and its indexes.
fn mark(key: &str, value: &Node) -> u64 {
    let is_word = |text: &str| {
        !text.is_empty() && text.len() <= 40 && !text.contains(|c: char| c == ' ' || c.is_numeric())
    };
    match value {
        // The first and the last delta alone have these.
        Node::Text(text, _) if *text == "assistant" || key.ends_with("reason") => 0,
        Node::Text(text, _) if is_word(text) && !REPLY_KEYS.contains(&key) => digest((key, text)),
        Node::Number(number) if key.ends_with("index") => digest((key, number)),
        Node::Bool(true) => digest(key),
        _ => 0,
    }
}

impl Index {
    /// Outside a stream there is no `kind`, and each value is one of its own.
    fn add(&mut self, node: &Node, path: &mut String, kind: Option<u64>) {
        if matches!(node, Node::Text(..) | Node::Number(_) | Node::Null) {
            let at = self.places.get(path).copied().unwrap_or_else(|| {
                self.places.insert(path.clone(), self.groups.len());
                self.groups.push(Group { path: path.clone(), ..Group::default() });
                self.groups.len() - 1
            });
            self.count += 1;
            let text = if node.is_null() {
                String::new()
            } else {
                self.split.halve(&node.written()).into()
            };
            self.groups[at].values.push((text, kind.unwrap_or(self.count)));
            self.groups[at].is_stream |= kind.is_some();
        }
        let holder = node.inner().filter(|_| path != "the body").unwrap_or(node);
        let marks = holder.members().map(|(key, value)| key.map_or(0, |key| mark(key, value)));
        let marks: Vec<u64> = marks.take(if kind.is_some() { usize::MAX } else { 0 }).collect();
        let (sum, length) = (marks.iter().fold(0u64, |sum, it| sum.wrapping_add(*it)), path.len());
        for (at, (key, member)) in holder.members().enumerate() {
            if length + key.map_or(0, str::len) < LONGEST_PATH {
                path.push_str(&key.map_or("[*]".into(), step));
            }
            self.add(member, path, kind.map(|kind| kind.wrapping_add(sum).wrapping_sub(marks[at])));
            path.truncate(length);
        }
    }
}

impl Group {
    fn keys(&self) -> impl Iterator<Item = &str> {
        self.path.split(['.', '[']).skip(1).filter(|key| !key.ends_with(']'))
    }

    fn joined(&self) -> String {
        self.values.iter().map(|(value, _)| value.as_str()).collect()
    }

    /// Whether `text` is all the values of some kinds, in order.
    fn spells(&self, text: &str) -> bool {
        let values = || self.values.iter().filter(|(value, _)| !value.is_empty());
        let spell = |takes: &mut dyn FnMut(u64, bool) -> bool| {
            let rest = values().try_fold(text, |rest, (value, kind)| {
                let gaps = match (rest.len() == text.len(), self.is_stream) {
                    (true, _) => &[""][..],
                    (false, true) => &["", "\n"],
                    (false, false) => &SEPARATORS,
                };
                let after = gaps
                    .iter()
                    .find_map(|gap| rest.strip_prefix(gap)?.strip_prefix(value.as_str()));
                if takes(*kind, after.is_some()) { after } else { Some(rest) }
            });
            rest == Some("")
        };
        let mut taken = HashMap::new();
        // Each event may repeat the text so far, or the last one all of it.
        let latest: HashMap<_, _> = values().map(|(value, kind)| (*kind, value)).collect();
        let is_cumulative = |kind: u64| {
            values()
                .filter(|(_, it)| *it == kind)
                .all(|(value, _)| text.starts_with(value.as_str()))
        };
        latest.iter().any(|(kind, value)| *value == text && is_cumulative(*kind))
            || spell(&mut |kind, fits| *taken.entry(kind).or_insert(fits))
            || (latest.len() <= MOST_KINDS
                && latest.keys().any(|only| spell(&mut |kind, _| kind == *only)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::records::tests::response;
    use super::*;

    /// The level of a reply to a stream with an event for each `op:text`.
    fn level(events: &[&str], reply: &str) -> Level {
        let event = |(number, event): (usize, &&str)| {
            let (op, text) = event.split_once(':').unwrap();
            format!(
                "data: {}\n\n",
                serde_json::json!({"op": op, "seq": number, "data": {"text": text}})
            )
        };
        let body: String = events.iter().enumerate().map(event).collect();
        Received::new(&[(&response("text/event-stream", &body), 0)]).find(&Piece::text(reply)).level
    }

    #[test]
    fn all_the_deltas_of_some_kinds_are_a_reply() {
        let events = ["wait:one", "say:one ", "say:two ", "note:(sic) ", "say:three"];
        for reply in ["one two three", "one two (sic) three", "one \ntwo \nthree"] {
            assert_eq!(level(&events[1..], reply), Level::Verbatim, "{reply:?}");
        }
        assert_eq!(level(&events, "one two three"), Level::Verbatim);
        assert_eq!(level(&["say:one", "say:one two"], "one two"), Level::Verbatim);
    }

    #[test]
    fn a_lost_cut_or_moved_delta_is_not() {
        let events = ["say: ", "say:one ", "say:two ", "say:three", "say:."];
        for reply in [" ", ".", " one three.", "ne two ", " two one three.", "one two three"] {
            assert_eq!(level(&events, reply), Level::Altered, "{reply:?}");
        }
    }
}
