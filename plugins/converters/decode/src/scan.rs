//! One pass over a text that replaces its encoded stretches.

/// A stretch at the start of a text.
pub struct Span {
    pub length: usize,
    /// None if it stays as it is.
    pub decoded: Option<String>,
}

impl Span {
    /// The stretch of `text` that ends where `rest` starts.
    pub fn until(text: &str, rest: &str, decoded: Option<String>) -> Option<Self> {
        (rest.len() < text.len()).then(|| Self { length: text.len() - rest.len(), decoded })
    }
}

/// `read` gets the character before a place and the text from it on, and is never asked inside an
/// ASCII word. To keep the time linear, it must give a span for what it has read even if that does
/// not decode, so that nothing is read again.
pub fn replace(text: &str, read: impl Fn(Option<char>, &str) -> Option<Span>) -> String {
    let (mut result, mut at) = (String::with_capacity(text.len()), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let span = read(text[..at].chars().next_back(), rest).unwrap_or_else(|| Span {
            length: split_word(rest).0.len().max(first.len_utf8()),
            decoded: None,
        });
        result += span.decoded.as_deref().unwrap_or(&rest[..span.length]);
        at += span.length;
    }
    result
}

/// Splits after the characters at the start that pass `test`.
pub fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}

/// Splits after the ASCII letters and digits at the start.
pub fn split_word(text: &str) -> (&str, &str) {
    split_while(text, |c| c.is_ascii_alphanumeric())
}

/// What `read` finds again and again from the start, with `is_gap` characters between, and the text
/// after the last of them.
pub fn repeated<'a, T>(
    mut rest: &'a str,
    is_gap: impl Fn(char) -> bool,
    read: impl Fn(&'a str) -> Option<(T, &'a str)>,
) -> (Vec<T>, &'a str) {
    let (mut items, mut next) = (Vec::new(), rest);
    while let Some((item, after)) = read(next) {
        items.push(item);
        (rest, next) = (after, after.trim_start_matches(&is_gap));
    }
    (items, rest)
}

/// The number in the first `digits` characters, if they are all hex digits, and the text after it.
pub fn split_hex(text: &str, digits: usize) -> Option<(u32, &str)> {
    let (number, rest) = text.split_at_checked(digits)?;
    let value = number.chars().try_fold(0, |value: u32, c| Some(value << 4 | c.to_digit(16)?))?;
    Some((value, rest))
}

/// As `split_hex`, for one byte.
pub fn split_byte(text: &str) -> Option<(u8, &str)> {
    split_hex(text, 2).map(|(byte, rest)| (byte as u8, rest))
}
