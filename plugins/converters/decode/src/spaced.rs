//! Words that are spelled out, as `P E A R`, `P-E-A-R` or `P - E - A - R`.

use crate::scan::{Span, replace, split_while};

/// Fewer letters in a row are taken for prose, as in "plan B a day later".
const SHORTEST_WORD: usize = 3;

pub fn decode(text: &str) -> String {
    // Spaces first, or the short words that the dashes leave would be joined to each other.
    [" - ", " ", "-"].iter().fold(text.into(), |text, joint| {
        replace(&text, |before, start| spelled_words(before, start, joint))
    })
}

/// Short words count too, beside one that is long enough.
fn spelled_words(before: Option<char>, start: &str, joint: &str) -> Option<Span> {
    let is_inside_word =
        before.is_some_and(|c| c.is_alphanumeric() || matches!(c, '\'' | '’' | '.'));
    // An apostrophe before these letters ends a word such as "it's".
    let opens_quotation = before == Some('\'') && !start.starts_with(['s', 't', 'd', 'm']);
    if !start.starts_with(char::is_alphanumeric) || (is_inside_word && !opens_quotation) {
        return None;
    }
    let (mut decoded, mut rest, mut next, mut gap) = (String::new(), start, start, "");
    let (mut in_a_row, mut is_spelled) = (0, false);
    while let Some((character, after)) = split_single(next, joint) {
        in_a_row = if !character.is_alphanumeric() {
            0
        } else if gap.is_empty() {
            in_a_row + 1
        } else {
            1
        };
        is_spelled |= in_a_row >= SHORTEST_WORD;
        decoded += gap;
        decoded.push(character);
        rest = after;
        (gap, next) = match (after.strip_prefix(joint), split_while(after, |c| c == ' ')) {
            (Some(joined), _) if !joined.starts_with(' ') => ("", joined),
            (_, ("", _)) => break,
            (_, (_, next_word)) => (" ", next_word),
        };
    }
    Span::until(start, rest, is_spelled.then_some(decoded))
}

/// A character that is not the start of an ordinary word.
fn split_single<'a>(text: &'a str, joint: &str) -> Option<(char, &'a str)> {
    let character = text.chars().next().filter(|c| !c.is_whitespace())?;
    let rest = &text[character.len_utf8()..];
    let ends_here = match character.is_alphanumeric() {
        // A point continues a number such as 0.5.
        true => !rest.strip_prefix('.').unwrap_or(rest).starts_with(char::is_alphanumeric),
        false => {
            rest.is_empty() || rest.starts_with(joint) || rest.starts_with(char::is_whitespace)
        }
    };
    ends_here.then_some((character, rest))
}
