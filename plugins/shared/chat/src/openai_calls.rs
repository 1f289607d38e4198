//! Reads the tool calls of a Chat Completions message, whole or in fragments.

use witwire_sdk::prelude::*;

use crate::block::Block;
use crate::{Draft, Fields, Kind, Tool, items};

/// Remembers which call each `index` of a stream stands for.
#[derive(Default)]
pub struct Calls {
    /// The index and the slot of each call, oldest first.
    begun: Vec<(Option<u64>, u64)>,
    /// The service runs the tools itself.
    built_in: bool,
}

impl Calls {
    pub fn built_in() -> Self {
        Self { built_in: true, ..Self::default() }
    }

    pub fn read(&mut self, message: &Value, is_delta: bool, draft: &mut Draft) {
        for call in items(message.at("tool_calls")) {
            self.read_call(call, is_delta, draft);
        }
        if message.at("function_call").is_object() {
            self.read_call(message.at("function_call"), is_delta, draft);
        }
    }

    fn read_call(&mut self, call: &Value, is_delta: bool, draft: &mut Draft) {
        let (tool, name, input) = parts(call);
        let (index, id) = (call["index"].as_u64(), &call["id"]);
        let earlier = is_delta.then(|| self.continued(index, id, draft)).flatten();
        let slot = match earlier.filter(|(_, earlier)| !begins_anew(earlier, id, name, input)) {
            Some((slot, _)) => slot,
            None => {
                self.begun.push((index, draft.fresh_slot()));
                draft.fresh_slot()
            }
        };
        draft.call(slot, if self.built_in { Tool::BuiltIn } else { tool }, id, name, input);
        let signature = &call["extra_content"]["google"]["thought_signature"];
        draft.keep(Kind::Call, slot, "signature", signature);
    }

    /// Of the calls at a fragment's index, the one with its id, or else the latest.
    fn continued<'a>(
        &self,
        index: Option<u64>,
        id: &Value,
        draft: &'a Draft,
    ) -> Option<(u64, &'a Block)> {
        let at_index = || {
            draft.calls().rev().filter(|(slot, _)| {
                self.begun
                    .iter()
                    .any(|(at, begun)| begun == slot && (index.is_none() || *at == index))
            })
        };
        let has_id = |call: &Block| !call.call_id.is_empty() && *id == call.call_id;
        at_index().find(|(_, call)| has_id(call)).or_else(|| at_index().next())
    }
}

/// A call's tool, name and input.
fn parts(call: &Value) -> (Tool, &Value, &Value) {
    let (function, custom) = (&call["function"], &call["custom"]);
    match call["type"].as_str() {
        _ if custom.is_object() => (Tool::Custom, &custom["name"], &custom["input"]),
        _ if function.is_object() => (Tool::Function, &function["name"], &function["arguments"]),
        Some(kind) if call[kind].is_object() => (Tool::BuiltIn, &call["type"], &call[kind]),
        _ => (Tool::Function, &call["name"], call.get("arguments").unwrap_or(&call["args"])),
    }
}

/// Some servers give all calls one index, some repeat the name or change the id in each fragment.
fn begins_anew(earlier: &Block, id: &Value, name: &Value, input: &Value) -> bool {
    let differs = |given: &Value, known: &str| {
        given.as_str().is_some_and(|given| !given.is_empty() && !known.is_empty() && given != known)
    };
    let is_named = name.as_str().is_some_and(|name| !name.is_empty());
    let other_id = differs(id, &earlier.call_id);
    let opens = input.is_object() || input.as_str().is_some_and(|text| text.starts_with('{'));
    let is_whole = || serde_json::from_str::<Metadata>(&earlier.text).is_ok();
    differs(name, &earlier.name)
        || (is_named && other_id)
        || ((other_id || (is_named && opens)) && is_whole())
}
