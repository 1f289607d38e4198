//! Morse code, with a space between letters, and `/` or more spaces between words.

use text_kit::morse::character;

use crate::scan::{Span, replace, split_while};

/// Codes that prose and Markdown use as punctuation.
const PUNCTUATION: [&str; 5] = [".", "...", "-", "--", "---"];

pub fn decode(text: &str) -> String {
    replace(text, |before, start| {
        // The full stop after a word is not an E.
        if before.is_some_and(char::is_alphanumeric) {
            return Span::until(start, split_while(start, is_signal).1, None);
        }
        let (mut codes, mut decoded, mut rest) = (Vec::new(), String::new(), start);
        let (mut gap, mut next) = ("", start);
        while let Some((code, letter, after)) = split_letter(next) {
            let slashes = gap.matches('/').count();
            decoded += &" ".repeat(slashes.max(usize::from(gap.len() > 1)));
            decoded.push(letter);
            codes.push(code);
            rest = after;
            (gap, next) = split_while(after, |c| c == ' ' || c == '/');
        }
        match codes.is_empty() {
            true => Span::until(start, split_while(start, is_signal).1, None),
            false => Span::until(start, rest, is_message(&codes).then_some(decoded)),
        }
    })
}

fn split_letter(text: &str) -> Option<(String, char, &str)> {
    let (signals, rest) = split_while(text, is_signal);
    if signals.is_empty() || rest.starts_with(char::is_alphanumeric) {
        return None;
    }
    let code: String = signals.chars().map(|c| if is_dot(c) { '.' } else { '-' }).collect();
    character(&code).map(|letter| (code, letter, rest))
}

/// Rules, ellipses and paths such as `../..` are made of the same marks.
fn is_message(codes: &[String]) -> bool {
    let has = |signal: char| codes.iter().any(|code| code.contains(signal));
    let is_varied = codes.iter().any(|code| *code != codes[0]);
    let has_letter = codes.iter().any(|code| code != ".." && !PUNCTUATION.contains(&code.as_str()));
    let is_mixed = has('.') && has('-');
    match has_letter {
        true => is_mixed && codes.len() > 1 || has('.') && is_varied,
        false => {
            is_mixed && codes.len() > 2 && codes.iter().any(|code| code == "..." || code == "---")
        }
    }
}

fn is_dot(c: char) -> bool {
    matches!(c, '.' | '·' | '•')
}

fn is_signal(c: char) -> bool {
    is_dot(c) || matches!(c, '-' | '−' | '–')
}
