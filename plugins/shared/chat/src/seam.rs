//! A service that cuts its text by UTF-16 units may send a surrogate pair in two parts.

const HALF: char = char::REPLACEMENT_CHARACTER;

/// Where one part of a stream meets the next. Parsing has made U+FFFD of each half there.
#[derive(Default)]
pub struct Seam {
    first_half: Option<u16>,
    /// The character that the latest part completes.
    split: Option<char>,
}

impl Seam {
    /// Takes in the next part, as the JSON that the service sent.
    pub fn advance(&mut self, json: &str) {
        let mut first_half = self.first_half;
        self.split = None;
        if !json.contains('\\') {
            return;
        }
        for (at, _) in json.match_indices(r"\u") {
            let unit = json.get(at + 2..at + 6).and_then(|it| u16::from_str_radix(it, 16).ok());
            match unit {
                Some(low @ 0xDC00..0xE000) if json[..at].ends_with('"') => {
                    let pair = self.first_half.into_iter().chain([low]);
                    self.split = char::decode_utf16(pair).find_map(Result::ok);
                }
                Some(0xD800..0xDC00) if json[at + 6..].starts_with('"') => first_half = unit,
                _ => {}
            }
        }
        self.first_half = first_half;
    }

    /// Adds text of the latest part to what came before it.
    pub fn join(&self, text: &mut String, part: &str) {
        match (self.split, part.strip_prefix(HALF)) {
            (Some(whole), Some(rest)) if text.ends_with(HALF) => {
                text.pop();
                text.push(whole);
                text.push_str(rest);
            }
            _ => text.push_str(part),
        }
    }
}
