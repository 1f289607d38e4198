//! JSON may hold half of a surrogate pair, which plugins read as U+FFFD.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::reply::Source;

/// Any escape, so that an escaped backslash starts none. The group is a lone surrogate.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u([dD][89a-fA-F][[:xdigit:]]{2})|\\.";
    Regex::new(pattern).expect("the pattern is valid")
});

fn may_hold_one(json: &str) -> bool {
    json.contains(r"\ud") || json.contains(r"\uD")
}

/// The JSON with U+FFFD for each lone surrogate, if it may have any.
pub fn replace_lone(json: &str) -> Option<Cow<'_, str>> {
    let mend = |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned();
    may_hold_one(json).then(|| ESCAPE.replace_all(json, mend))
}

/// The characters whose halves came in separate values, as in two deltas of a stream.
#[derive(Default)]
pub struct SplitPairs {
    first_half: Option<u16>,
    characters: BTreeSet<char>,
}

impl SplitPairs {
    pub fn of(sources: &[Source]) -> Self {
        let mut split = Self::default();
        for (exchange, _) in sources {
            split.learn(&exchange.response_body);
            exchange.frames.iter().filter(|it| !it.sent).for_each(|it| split.learn(&it.data));
        }
        split
    }

    fn learn(&mut self, data: &[u8]) {
        let Some(json) = str::from_utf8(data).ok().filter(|json| may_hold_one(json)) else {
            return;
        };
        let halves = ESCAPE.captures_iter(json).filter_map(|found| found.get(1));
        for half in halves.filter_map(|digits| u16::from_str_radix(digits.as_str(), 16).ok()) {
            if half < 0xDC00 {
                self.first_half = Some(half);
            } else {
                let pair = self.first_half.into_iter().chain([half]);
                self.characters.extend(char::decode_utf16(pair).flatten());
            }
        }
    }

    /// The text with each such character as the two halves that it was decoded to.
    pub fn halve<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let is_split = |character: char| self.characters.contains(&character);
        match !self.characters.is_empty() && text.contains(is_split) {
            true => text.replace(is_split, "\u{fffd}\u{fffd}").into(),
            false => text.into(),
        }
    }
}
