//! Reads a reply while it arrives.

use witwire_core::Words;

use super::Source;
use super::reading::{Ending, Reading, Texts};
use crate::declaration::{Call, Joining};

/// Gives only words with which a faithful plugin's reply must begin.
pub struct Follower {
    reading: Reading,
    /// How much of the response it has read, until there is no more to give.
    done: Option<usize>,
    text_given: usize,
    reasoning_given: usize,
}

impl Default for Follower {
    fn default() -> Self {
        Self { reading: Reading::default(), done: Some(0), text_given: 0, reasoning_given: 0 }
    }
}

impl Follower {
    pub(crate) fn next(&mut self, call: &Call, source: Source) -> Option<Words> {
        // In these, a later part may take the place of an earlier one.
        if call.reply_parts == Some(Joining::Last) || call.else_reasoning {
            return None;
        }
        self.done = self.reading.read_on(call, source, self.done?);
        let Reading { text, reasoning, ending, is_json, .. } = &self.reading;
        (matches!(ending, Ending::Missing | Ending::Whole) && !is_json).then(|| Words {
            text: more_of(text, &mut self.text_given),
            reasoning: more_of(reasoning, &mut self.reasoning_given),
        })
    }
}

/// A plugin may put a space before a second segment, and join the halves of a split character.
fn more_of(texts: &Texts, given: &mut usize) -> String {
    let segments = texts.segments();
    let new = segments.first().and_then(|first| first.get(*given..)).unwrap_or_default();
    let new = new.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    *given += new.len();
    new.into()
}
