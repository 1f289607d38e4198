//! A reply as it arrives.

use std::collections::BTreeMap;

use witwire_sdk::prelude::*;

use crate::block::Block;
use crate::history::json_text;
use crate::{Kind, Seam, Tool, is_filter_reason, malformed};

/// What a finish reason means.
#[derive(Clone, PartialEq)]
pub enum Ending {
    Complete,
    Truncated,
    Blocked,
    Failed(FailureKind),
    Unknown,
}

#[derive(Default)]
pub struct Usage {
    pub input: Option<u64>,
    /// With the reasoning tokens.
    pub output: Option<u64>,
    pub reasoning: Option<u64>,
}

/// A block is named by its kind and a slot, and what arrives for one name is joined.
#[derive(Default)]
pub struct Draft {
    blocks: Vec<Block>,
    places: BTreeMap<(Kind, u64), usize>,
    finish: Option<(String, Ending)>,
    pub media: Vec<Piece>,
    pub usage: Usage,
    pub metadata: Metadata,
    /// The service has said that nothing more will come.
    pub closed: bool,
    pub seam: Seam,
}

impl Draft {
    fn place(&mut self, kind: Kind, slot: u64) -> usize {
        let place = *self.places.entry((kind, slot)).or_insert(self.blocks.len());
        if place == self.blocks.len() {
            self.blocks.push(Block::new(kind));
        }
        place
    }

    fn block(&mut self, kind: Kind, slot: u64) -> &mut Block {
        let place = self.place(kind, slot);
        &mut self.blocks[place]
    }

    fn extend(&mut self, kind: Kind, slot: u64, text: &str) {
        let place = self.place(kind, slot);
        self.seam.join(&mut self.blocks[place].text, text);
    }

    pub fn has(&self, kind: Kind, slot: u64) -> bool {
        self.places.contains_key(&(kind, slot))
    }

    pub fn text(&self, kind: Kind, slot: u64) -> Option<&str> {
        self.places.get(&(kind, slot)).map(|place| self.blocks[*place].text.as_str())
    }

    /// A slot that no block has, provided that all slots of its kind come from here.
    pub fn fresh_slot(&self) -> u64 {
        self.blocks.len() as u64
    }

    /// A slot that lasts until the next call, so that the text before and after one is not fused.
    pub fn passage(&self) -> u64 {
        self.calls().count() as u64
    }

    /// The calls so far, each with its slot.
    pub(crate) fn calls(&self) -> impl DoubleEndedIterator<Item = (u64, &Block)> {
        let places = self.places.range((Kind::Call, 0)..=(Kind::Call, u64::MAX));
        places.map(|((_, slot), place)| (*slot, &self.blocks[*place]))
    }

    /// Adds a string to a block. Null adds nothing, and any other value is a bad response.
    pub fn append(&mut self, kind: Kind, slot: u64, text: &Value) -> Result<()> {
        match text {
            Value::String(text) if !text.is_empty() => self.extend(kind, slot, text),
            Value::String(_) | Value::Null => {}
            other => return Err(malformed("a string of text", other)),
        }
        Ok(())
    }

    /// Adds a tool call or a fragment of one. `arguments` is text or an object.
    pub fn call(&mut self, slot: u64, tool: Tool, id: &Value, name: &Value, arguments: &Value) {
        let block = self.block(Kind::Call, slot);
        if block.name.is_empty() {
            block.tool = tool;
        }
        for (field, value) in [(&mut block.call_id, id), (&mut block.name, name)] {
            if field.is_empty() {
                field.push_str(value.as_str().unwrap_or_default());
            }
        }
        if !arguments.is_null() {
            self.extend(Kind::Call, slot, &json_text(arguments));
        }
    }

    /// Gives a call that has no arguments an empty object of them.
    pub fn end_call(&mut self, slot: u64) {
        if self.text(Kind::Call, slot) == Some("") {
            self.extend(Kind::Call, slot, "{}");
        }
    }

    /// Gives a built-in tool's output to its call. Without that call, it takes `slot` and `name`.
    pub fn result(&mut self, slot: u64, id: &Value, name: &Value, output: Value) {
        let awaits = |call: &Block| {
            call.tool == Tool::BuiltIn
                && call.output.is_null()
                && call.call_id == id.as_str().unwrap_or_default()
        };
        let slot = self.calls().rfind(|(_, call)| awaits(call)).map_or(slot, |(slot, _)| slot);
        self.call(slot, Tool::BuiltIn, id, name, &Value::Null);
        self.set_output(slot, output);
    }

    pub fn set_output(&mut self, slot: u64, output: Value) {
        self.block(Kind::Call, slot).output = output;
    }

    /// Keeps a token that the service wants back with this block in later turns.
    pub fn keep(&mut self, kind: Kind, slot: u64, key: &str, token: &Value) {
        if token.as_str().is_some_and(|token| !token.is_empty()) {
            self.block(kind, slot).tokens.insert(key.into(), token.clone());
        }
    }

    /// Forgets the blocks, when the service is about to repeat them whole.
    pub fn restart(&mut self) {
        self.blocks.clear();
        self.places.clear();
    }

    /// Sets a metadata entry, unless the value is null or blank.
    pub fn note(&mut self, key: &str, value: &Value) {
        if !value.is_null() && *value != "" && self.metadata.get(key) != Some(value) {
            self.metadata.insert(key.to_owned(), value.clone());
        }
    }

    /// Sets the finish reason, if the value is one. Nothing that follows undoes a block.
    pub fn finish(&mut self, reason: &Value, meaning: impl FnOnce(&str) -> Ending) {
        if let Some(reason) = reason.as_str().filter(|it| !it.is_empty() && !self.is_blocked()) {
            let ending = if is_filter_reason(reason) { Ending::Blocked } else { meaning(reason) };
            self.finish = Some((reason.to_owned(), ending));
        }
    }

    pub fn is_finished(&self) -> bool {
        self.finish.is_some()
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.finish, Some((_, Ending::Blocked)))
    }

    pub fn is_blank(&self) -> bool {
        self.media.is_empty() && !self.blocks.iter().any(Block::has_content)
    }

    /// The reply, or the failure that its finish reason stands for.
    pub fn conclude(self) -> Result<Reply> {
        let failure = match &self.finish {
            Some((reason, Ending::Blocked)) => {
                Failure::blocked(format!("the service's filter stopped it ({reason})"))
            }
            Some((reason, Ending::Failed(kind))) => {
                Failure::new(kind.clone(), format!("the service gave up on the reply ({reason})"))
            }
            Some((reason, Ending::Unknown)) if self.is_blank() => Failure::bad_response(format!(
                "the reply has no content and an unknown finish reason ({reason})"
            )),
            _ => return Ok(self.into_reply()),
        };
        Err(self.fail(failure))
    }

    /// The failure with all that had arrived.
    pub fn fail(mut self, failure: Failure) -> Failure {
        if failure.kind == FailureKind::Blocked {
            self.metadata.entry("blocked_side").or_insert("output".into());
        }
        if !self.is_finished() {
            // Counts from the middle of a stream are too low.
            self.usage = Usage::default();
        }
        failure.with_partial(self.into_reply())
    }

    /// The text and the calls so far.
    pub fn pieces(&self) -> Vec<Piece> {
        self.blocks.iter().filter(|block| block.is_kept()).cloned().map(Block::into_piece).collect()
    }

    fn into_reply(self) -> Reply {
        let refused = self.blocks.iter().any(|block| block.kind == Kind::Refusal);
        let pieces = self.blocks.into_iter().filter(Block::is_kept).map(Block::into_piece);
        let mut reply = Reply::new(pieces.chain(self.media).collect());
        reply.metadata = self.metadata;
        if let Some((reason, ending)) = self.finish {
            let truncated = match ending {
                Ending::Complete => Some(false),
                Ending::Truncated => Some(true),
                _ => None,
            };
            reply = reply.with("finish_reason", reason).with("truncated", truncated);
        }
        let Usage { input, output, reasoning } = self.usage;
        reply.with("refusal", refused.then_some(true)).with_usage(input, output, reasoning)
    }
}
