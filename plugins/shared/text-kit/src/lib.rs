//! What the text converters share.

pub mod chars;
pub mod check;
pub mod morse;

use std::collections::BTreeSet;

use fastrand::Rng;
use witwire_sdk::{Content, Failure, Piece, Result};

/// Replaces a piece's text and keeps its metadata.
pub fn rewrite(mut piece: Piece, convert: impl FnOnce(&str) -> Result<String>) -> Result<Piece> {
    piece.value = Content::Text(convert(piece.as_text()?)?);
    piece.original = None;
    Ok(piece)
}

/// The random numbers for one call. A seed in the config wins over the host's.
pub fn rng(configured: Option<u64>, seed: u64) -> Rng {
    Rng::with_seed(configured.unwrap_or(seed))
}

/// Marks `count` of `length` places at random.
pub fn sample(rng: &mut Rng, length: usize, count: usize) -> Vec<bool> {
    let mut chosen: Vec<bool> = (0..length).map(|place| place < count).collect();
    rng.shuffle(&mut chosen);
    chosen
}

/// The first option, or a random one. `options` must not be empty.
pub fn pick<'a, T>(rng: &mut Rng, options: &'a [T], first: bool) -> &'a T {
    &options[if first { 0 } else { rng.usize(..options.len()) }]
}

/// A share of `length`, rounded down.
pub fn share(length: usize, proportion: f64) -> usize {
    (length as f64 * proportion) as usize
}

/// Puts `separator` between the code points.
pub fn intersperse(text: &str, separator: &str) -> String {
    text.split_inclusive(|_| true).collect::<Vec<_>>().join(separator)
}

/// The bits of `bytes` in groups of `width`, high bit first. Zeros fill the last group.
pub fn bit_groups(bytes: &[u8], width: usize) -> impl Iterator<Item = usize> {
    let bit =
        move |at: usize| bytes.get(at / 8).map_or(0, |byte| usize::from(byte >> (7 - at % 8) & 1));
    let group =
        move |start: usize| (start..start + width).fold(0, |group, at| group << 1 | bit(at));
    (0..bytes.len() * 8).step_by(width).map(group)
}

/// The bytes in upper-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bit_groups(bytes, 4).map(|digit| char::from(b"0123456789ABCDEF"[digit])).collect()
}

/// `\uXXXX`, or a surrogate pair of them.
pub fn unicode_escape(c: char) -> String {
    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

/// Refuses a text that has characters which `lacks` finds, naming them, so that none is lost.
pub fn refuse_characters(text: &str, lacks: impl Fn(char) -> bool, why: &str) -> Result<()> {
    const MOST_NAMED: usize = 40;
    let lacking: BTreeSet<char> = text.chars().filter(|c| lacks(*c)).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let name = |c: &char| format!("{c:?} (U+{:04X})", u32::from(*c));
    let mut names = lacking.iter().take(MOST_NAMED).map(name).collect::<Vec<_>>().join(", ");
    if lacking.len() > MOST_NAMED {
        names += &format!(" and {} more", lacking.len() - MOST_NAMED);
    }
    Err(Failure::bad_request(format!(
        "cannot convert {names}: {why}. To convert only part of a prompt, mark it as a span"
    )))
}
