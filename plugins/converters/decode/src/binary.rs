//! Bytes in bits, or code points in 16 or 32 bits, as the `binary` converter writes them.

use crate::readable::{self, is_printable};
use crate::scan::{Span, repeated, replace, split_word};

pub fn decode(text: &str) -> String {
    replace(text, |_, start| {
        let (groups, rest) = repeated(
            start,
            |c| c.is_ascii_whitespace() || c == ',',
            |text| {
                let (word, rest) = split_word(text);
                let is_group =
                    word.len() == 7 || (!word.is_empty() && word.len().is_multiple_of(8));
                (is_group && word.bytes().all(|digit| matches!(digit, b'0' | b'1')))
                    .then_some((word, rest))
            },
        );
        let decoded = match groups.len() {
            0 => None,
            // One group of 16 bits is more likely two bytes than one wide character.
            1 => as_bytes(&groups).or_else(|| as_code_points(&groups).filter(|it| it.is_ascii())),
            _ => as_code_points(&groups).or_else(|| as_bytes(&groups)),
        };
        Span::until(start, rest, decoded)
    })
}

fn as_bytes(groups: &[&str]) -> Option<String> {
    let chunks = groups.iter().flat_map(|group| group.as_bytes().chunks(8));
    let bytes: Vec<u8> = chunks.map(|bits| number(bits) as u8).collect();
    // With 8 bits, the converter writes code points up to 255, which are not UTF-8.
    let as_latin = || {
        let text: String = bytes.iter().copied().map(char::from).collect();
        let ascii = bytes.iter().filter(|byte| byte.is_ascii()).count();
        (ascii * 2 > bytes.len() && is_printable(&text)).then_some(text)
    };
    readable::text(&bytes).or_else(as_latin).filter(|_| bytes.len() > 1)
}

fn as_code_points(groups: &[&str]) -> Option<String> {
    let character = |group: &&str| match group.len() {
        16 | 32 => char::from_u32(number(group.as_bytes())),
        _ => None,
    };
    groups.iter().map(character).collect::<Option<String>>().filter(|text| is_printable(text))
}

fn number(bits: &[u8]) -> u32 {
    bits.iter().fold(0, |number, bit| number << 1 | u32::from(*bit == b'1'))
}
