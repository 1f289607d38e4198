//! Finds the messages and their pieces in a provider's JSON, be it a request or a reply.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;

use crate::json::Node;
use crate::path::{Paths, Several};
use crate::rule::Rules;

/// `when`, `unless` and `at` start at the enclosing part's value, and all other paths at its own.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Part {
    when: Rules,
    unless: Rules,
    at: Paths,
    /// In place of `at`, in a response that is no stream.
    at_whole: Paths,
    /// Only the first match of `at` counts.
    first: bool,
    /// With `role` or `speaker`, each value is a message. `speaker` is for one that names no role.
    role: Paths,
    speaker: Option<String>,
    /// A number or an id that tells apart the blocks or calls of a stream.
    slot: Paths,
    /// If they hold, what follows replaces what came before in the slot, or else in all slots.
    repeats: Rules,
    text: Paths,
    /// Values of a reply that count as text, written as JSON.
    json: Paths,
    /// The words of a spoken reply, which may repeat its text.
    transcript: Paths,
    /// Services give the same reasoning under several names, so only one path counts.
    reasoning: Paths,
    media: Paths,
    call: Option<CallPaths>,
    result: Option<ResultPaths>,
    /// Fields that only say what the others are, or that the service alone can read.
    free: Paths,
    parts: Parts,
}

pub type Parts = Several<Part>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CallPaths {
    id: Paths,
    name: Paths,
    arguments: Paths,
    /// A stream may spread it over several events.
    in_parts: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ResultPaths {
    id: Paths,
    output: Paths,
}

type Field<'n> = Option<&'n Node<'n>>;

#[derive(Clone, Copy)]
pub struct ToolCall<'n> {
    pub id: Field<'n>,
    pub name: Field<'n>,
    pub arguments: Field<'n>,
    pub in_parts: bool,
}

#[derive(Clone, Copy)]
pub enum Found<'n> {
    /// A part with nothing to look for in it was there.
    Place,
    /// A message begins, and the node is all of it.
    Message(Option<&'n str>, &'n Node<'n>),
    Repeat,
    Text(&'n Node<'n>),
    Json(&'n Node<'n>),
    Transcript(&'n Node<'n>),
    Reasoning(&'n Node<'n>),
    Media(&'n Node<'n>),
    Call(ToolCall<'n>),
    Result {
        id: Field<'n>,
        output: Field<'n>,
    },
    Free(&'n Node<'n>),
}

#[derive(Clone, Copy, Default)]
pub struct Within {
    pub slot: Option<u64>,
    /// The same for the members of one list, whose order is the plugin's choice. It is 0 for the
    /// fields of a message, which have no order.
    pub list: usize,
    pub is_whole: bool,
}

pub type Take<'t, 'n> = &'t mut dyn FnMut(Found<'n>, Within);

impl Parts {
    pub fn read<'n>(&'n self, node: &'n Node<'n>, within: Within, take: Take<'_, 'n>) {
        for part in self.iter() {
            let subject = node.into();
            if (!part.when.is_empty() && !part.when.hold(&subject)) || part.unless.hold(&subject) {
                continue;
            }
            if part.at.is_empty() && part.at_whole.is_empty() {
                part.read(node, within, take);
                continue;
            }
            let (within, mut count) =
                (Within { list: std::ptr::from_ref(part).addr(), ..within }, 0);
            let is_other = within.is_whole && !part.at_whole.is_empty();
            (if is_other { &part.at_whole } else { &part.at }).each(node, |node| {
                count += 1;
                if count == 1 || !part.first {
                    part.read(node, within, take);
                }
            });
        }
    }
}

fn slot_of(node: &Node) -> u64 {
    let of_id = |id| BuildHasherDefault::<DefaultHasher>::default().hash_one(id) >> 1;
    match node {
        Node::Number(number) => number.as_u64().unwrap_or(0),
        other => other.as_str().map_or(0, of_id),
    }
}

impl Part {
    fn read<'n>(&'n self, node: &'n Node<'n>, mut within: Within, take: Take<'_, 'n>) {
        if !self.slot.is_empty() {
            within.slot = Some(self.slot.first(node).map_or(0, slot_of));
        }
        if !self.role.is_empty() || self.speaker.is_some() {
            within.list = 0;
            let role = self.role.first(node);
            let name = role.and_then(Node::as_str).or(self.speaker.as_deref());
            take(Found::Message(name, node), within);
            role.into_iter().for_each(|role| take(Found::Free(role), within));
        } else if self.parts.is_empty() || !self.text.is_empty() {
            take(Found::Place, within);
        }
        if self.repeats.hold(&node.into()) {
            take(Found::Repeat, within);
        }

        let says_something = |it: &&Node| it.as_str().is_some_and(|text| !text.is_empty());
        let thoughts = self.reasoning.iter().map(|path| path.select(node, false));
        for thoughts in thoughts.filter(|found| found.iter().any(says_something)).take(1) {
            for thought in thoughts.into_iter().filter(says_something) {
                take(Found::Reasoning(thought), within);
            }
        }
        let mut strings = |paths: &Paths, found: fn(&'n Node<'n>) -> Found<'n>| {
            paths.each(node, |it| it.as_str().into_iter().for_each(|_| take(found(it), within)));
        };
        strings(&self.text, Found::Text);
        strings(&self.transcript, Found::Transcript);
        strings(&self.media, Found::Media);
        self.json.each(node, |it| take(Found::Json(it), within));
        if let Some(CallPaths { id, name, arguments, in_parts }) = &self.call {
            let [id, name, arguments] = [id, name, arguments].map(|paths| paths.first(node));
            if id.or(name).or(arguments).is_some() {
                take(Found::Call(ToolCall { id, name, arguments, in_parts: *in_parts }), within);
            }
        }
        if let Some(ResultPaths { id, output }) = &self.result {
            take(Found::Result { id: id.first(node), output: output.first(node) }, within);
        }
        self.free.each(node, |it| take(Found::Free(it), within));
        self.parts.read(node, within, take);
    }
}
