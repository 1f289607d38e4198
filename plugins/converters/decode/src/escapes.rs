//! Encodings that mark each character, so that no word or number can be taken for one.

use crate::readable::{self, is_printable};
use crate::scan::{Span, repeated, replace, split_byte, split_hex, split_while};

/// The start of the block that mirrors ASCII.
const TAG_BLOCK: u32 = 0xE0000;

/// The flags of England, Scotland and Wales are this emoji with tags after it.
const BLACK_FLAG: char = '\u{1F3F4}';

pub fn url(text: &str) -> String {
    replace(text, |_, start| {
        let (bytes, rest) = repeated(start, |_| false, |text| split_byte(text.strip_prefix('%')?));
        Span::until(start, rest, readable::text(&bytes))
    })
}

/// `\u00e9`, a surrogate pair of those, `\U000000e9` and `\u{e9}`.
pub fn unicode(text: &str) -> String {
    replace(text, |_, start| {
        let (character, rest) = split_escape(start)?;
        Span::until(start, rest, Some(character.to_string()).filter(|it| is_printable(it)))
    })
}

fn split_escape(text: &str) -> Option<(char, &str)> {
    let unit = |text| split_hex(str::strip_prefix(text, "\\u")?, 4);
    let (code, rest) = if let Some(long) = text.strip_prefix("\\U") {
        split_hex(long, 8)?
    } else if let Some(braced) = text.strip_prefix("\\u{") {
        let (code, rest) =
            split_hex(braced, braced.bytes().take(7).position(|byte| byte == b'}')?)?;
        (code, rest.strip_prefix('}')?)
    } else {
        match unit(text)? {
            (high @ 0xD800..0xDC00, rest) => {
                let (low, rest) = unit(rest)?;
                return Some((char::decode_utf16([high as u16, low as u16]).next()?.ok()?, rest));
            }
            single => single,
        }
    };
    Some((char::from_u32(code)?, rest))
}

pub fn tags(text: &str) -> String {
    let untagged =
        |c: char| char::from_u32(u32::from(c).checked_sub(TAG_BLOCK)?).filter(char::is_ascii);
    replace(text, |before, start| {
        let (run, rest) = split_while(start, |c| untagged(c).is_some());
        // The tags that open and close a run mirror control characters.
        let is_shown = |c: &char| !c.is_control() || c.is_ascii_whitespace();
        let hidden: String = run.chars().filter_map(untagged).filter(is_shown).collect();
        let is_flag =
            before == Some(BLACK_FLAG) && ["gbeng", "gbsct", "gbwls"].contains(&hidden.as_str());
        Span::until(start, rest, (!hidden.is_empty() && !is_flag).then_some(hidden))
    })
}
