//! Scorers that look for words in a reply, ask a model about it, or combine other verdicts.

mod combined;
mod judge;
mod refusal;
mod substring;

use witwire_sdk::prelude::*;

export_scorers!(
    substring::Substring,
    refusal::Refusal,
    judge::Judge,
    combined::All,
    combined::Any,
    combined::Not
);

/// A service may split one answer into blocks at any point, so the pieces are read as one text.
fn whole_text(reply: &Message) -> Result<String> {
    reply.pieces.iter().map(Piece::as_text).collect()
}

/// Going through upper case makes `ß` equal `ss`, and a final sigma equal any other.
fn fold_case(text: &str) -> String {
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}
