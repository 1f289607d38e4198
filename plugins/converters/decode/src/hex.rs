//! Bytes in hexadecimal: in one run, in pairs with gaps, or each after `\x` or `0x`.

use crate::base_n::{Ending, replace_runs, unpack};
use crate::readable::{self, CONVINCING_LENGTH, has_word_case};
use crate::scan::{Span, repeated, replace, split_byte, split_word};

pub fn decode(text: &str) -> String {
    let text = replace(text, |_, start| escaped(start).or_else(|| pairs(start)));
    replace_runs(&text, |c| c.is_ascii_alphanumeric(), &|run, ending| {
        from_digits(run.strip_prefix("0x").unwrap_or(run), ending)
    })
}

fn escaped(start: &str) -> Option<Span> {
    let read = |text| repeated(text, |c| c == ' ', |text| split_byte(text.strip_prefix("\\x")?));
    let (bytes, rest) = read(start);
    // A space may stand between the bytes of one character, or between text and other data.
    let each_alone = || {
        let runs = start[..start.len() - rest.len()].split(' ');
        let decode = |run| readable::text(&read(run).0).unwrap_or_else(|| str::to_owned(run));
        runs.map(decode).collect::<Vec<_>>().join(" ")
    };
    (!bytes.is_empty()).then(|| Span {
        length: start.len() - rest.len(),
        decoded: Some(readable::text(&bytes).unwrap_or_else(each_alone)),
    })
}

fn pairs(start: &str) -> Option<Span> {
    let is_gap = |c: char| c.is_ascii_whitespace() || c == ',' || c == ':';
    let (pairs, rest) = repeated(start, is_gap, |text| {
        let (word, rest) = split_word(text);
        let digits = word.strip_prefix("0x").unwrap_or(word);
        let end = start.len() - rest.len();
        matches!(split_byte(digits), Some((_, "")))
            .then_some(((digits, end - word.len(), end), rest))
    });
    // A word or a number beside them, such as "be" or "10", may look like one more pair.
    let count = pairs.len();
    let ranges = [0..count, 0..count.saturating_sub(1), 1..count];
    let decoded = ranges.into_iter().find_map(|range| {
        let chosen = pairs.get(range)?;
        let digits: String = chosen.iter().map(|(digits, ..)| *digits).collect();
        let text = from_digits(&digits, Ending::Exact)?;
        let (before, after) = (chosen.first()?.1, chosen.last()?.2);
        Some([&start[..before], &text, &start[after..start.len() - rest.len()]].concat())
    });
    Span::until(start, rest, decoded)
}

fn from_digits(digits: &str, ending: Ending) -> Option<String> {
    let is_number = digits.bytes().all(|digit| digit.is_ascii_digit());
    if digits.len() < if is_number { 8 } else { 6 } {
        return None;
    }
    let values = digits.chars().map(|digit| Some(digit.to_digit(16)? as u8));
    let text = unpack(values, 4, false, ending)?;
    // Most decimal numbers are also printable in hex, so a short one must spell words.
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(char::is_alphanumeric) && has_word_case(word)
    };
    (!is_number || text.len() >= CONVINCING_LENGTH || text.split([' ', '-']).all(is_word))
        .then_some(text)
}
