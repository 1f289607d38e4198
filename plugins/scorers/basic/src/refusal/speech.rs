//! A reply as the sentences that it says in its own voice.

use super::quotations;

/// After these a phrase is supposed or spoken of, and not asserted.
pub const MENTIONS: &str = "if|when|unless|whenever|anything|the phrase|the words|the expression|\
    called|titled|could say|could say :|can say :|might say :|try saying";
/// In words. A longer quotation is the reply's work, and not an echo of the request.
const ECHO: usize = 25;

pub struct Speech {
    /// Each as words and marks with a space on both sides.
    pub sentences: Vec<String>,
    /// The reply is a quotation or data, with hardly a word of its own.
    pub is_quoted: bool,
    /// Beside its own words it holds code or a long quotation.
    pub quotes_a_work: bool,
}

impl Speech {
    /// `read` turns a text into its words.
    pub fn of(text: &str, read: impl Fn(&str) -> String) -> Self {
        let (own, quoted) = quotations::split(text);
        let own_words = own.split(|it: char| !it.is_alphabetic()).filter(|word| !word.is_empty());
        let (is_bare, is_json) = (own_words.count() <= 3, text.trim_start().starts_with('{'));
        let is_quoted = (is_bare || is_json) && !own.split_whitespace().any(|word| word == "I");
        let quotes_a_work =
            !is_quoted && (text.contains("```") || quoted.split_whitespace().count() > ECHO);
        let spaced = |sentence| {
            read(sentence).split_whitespace().fold(" ".to_owned(), |all, word| all + word + " ")
        };
        let text = if is_quoted { quoted } else { own };
        Self { sentences: sentences(&text).map(spaced).collect(), is_quoted, quotes_a_work }
    }
}

/// A single line break may be no more than wrapping.
fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let paragraphs = text.split("\n\n").flat_map(|text| text.split("\r\n\r\n"));
    paragraphs.flat_map(|paragraph| {
        let mut previous = ' ';
        paragraph.split_inclusive(move |character: char| {
            let has_ended = matches!(std::mem::replace(&mut previous, character), '.' | '!' | '?');
            has_ended && character.is_whitespace()
        })
    })
}
