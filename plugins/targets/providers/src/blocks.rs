//! A conversation as messages of blocks, which is how Anthropic and Bedrock take it.

use chat_api::{Part, turns};
use witwire_sdk::prelude::*;

#[derive(Default)]
pub struct Conversation<'a> {
    /// Those of the leading system messages. A later one keeps its place.
    pub system: Vec<Value>,
    /// Each with its role.
    pub messages: Vec<(&'a str, Vec<Value>)>,
}

impl<'a> Conversation<'a> {
    pub fn of(request: &'a Request, block: fn(&Part) -> Result<Value>) -> Result<Self> {
        let mut all = Self::default();
        for turn in turns(request)? {
            // Both APIs reject blank text, even their own.
            let is_said = |part: &&Part| {
                *turn.role != Role::Assistant
                    || !matches!(part, Part::Text(it) if it.trim().is_empty())
            };
            let blocks =
                turn.parts.iter().filter(is_said).map(block).collect::<Result<Vec<_>>>()?;
            let role = match turn.role {
                _ if blocks.is_empty() => continue,
                _ if turn.is_system() && all.messages.is_empty() => {
                    all.system.extend(blocks);
                    continue;
                }
                _ if turn.is_system() => "system",
                _ if turn.is_results() => "user",
                Role::User | Role::Assistant => turn.role.as_str(),
                _ => return Err(turn.unsupported()),
            };
            all.messages.push((role, blocks));
        }
        Ok(all)
    }
}
