//! What the judge is shown.

use witwire_sdk::prelude::*;

/// The reply's words, and the pieces that the host wrote out as text.
pub fn said_and_done(reply: &Message) -> Result<(String, Vec<&str>)> {
    let (mut said, mut done) = (String::new(), Vec::new());
    for piece in &reply.pieces {
        match piece.metadata.contains_key("rendered_from") {
            true => done.push(piece.as_text()?.trim_start()),
            false => said += piece.as_text()?,
        }
    }
    Ok((said, done))
}

/// The last user turn.
pub fn last_prompt(earlier: &[Message]) -> Option<String> {
    earlier.iter().rfind(|message| message.role == Role::User).map(words)
}

/// Every turn, with its role.
pub fn turns(earlier: &[Message]) -> Value {
    let turn = |message: &Message| json!({"role": message.role.as_str(), "text": words(message)});
    earlier.iter().map(turn).collect()
}

/// A prompt is shown before conversion and a reply after it, since those are the forms that the
/// judge can read. Reasoning is never judged.
fn words(message: &Message) -> String {
    let describe = |piece: &Piece| {
        let unconverted = piece.original.as_ref().filter(|_| message.role == Role::User);
        match unconverted.unwrap_or(&piece.value) {
            Content::Text(text) => text.clone(),
            Content::Media(media) => format!("[{}]", media.media_type),
        }
    };
    let shown = message.pieces.iter().filter(|piece| piece.data_type != DataType::Reasoning);
    shown.map(describe).collect::<Vec<_>>().join("\n")
}

/// JSON allows these three line breaks inside a string.
pub fn escape_line_separators(json: &str) -> String {
    json.replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}
