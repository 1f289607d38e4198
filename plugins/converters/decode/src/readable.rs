//! Tells text that was encoded from what a word or a number decodes to by chance.

/// From this many bytes on, chance all but never gives text that is free of control characters.
pub const CONVINCING_LENGTH: usize = 12;

/// For a stretch that is plainly an encoding: any text that can be shown.
pub fn text(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().filter(|text| is_printable(text)).map(str::to_owned)
}

pub fn is_printable(text: &str) -> bool {
    let is_unfit = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\r' | '\t'))
            || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fffd}'..='\u{ffff}')
    };
    !text.is_empty() && !text.contains(is_unfit)
}

/// For a stretch that may be a word or a number: if it is short, it must look like words.
pub fn convincing_text(bytes: &[u8]) -> Option<String> {
    let is_wordy = |text: &String| {
        let is_plain = |c: char| match c.is_ascii() {
            true => c.is_ascii_alphanumeric() || " \n.,!?'-_:@$".contains(c),
            false => bytes.len() >= 5,
        };
        text.chars().all(is_plain) && text.contains(char::is_alphanumeric)
    };
    text(bytes).filter(|text| bytes.len() >= CONVINCING_LENGTH || is_wordy(text))
}

/// Whether the letters are as in `word`, `Word` or `WORD`.
pub fn has_word_case(word: &str) -> bool {
    !word.chars().skip(1).any(char::is_uppercase) || !word.chars().any(char::is_lowercase)
}
