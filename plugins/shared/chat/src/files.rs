//! A message as words and files, for a service that takes the two apart.

use witwire_sdk::prelude::*;

/// Its texts, with a blank line between two.
pub fn words(message: &Message) -> String {
    Vec::from_iter(message.pieces.iter().flat_map(Piece::as_text)).join("\n\n")
}

pub fn files(message: &Message) -> Vec<&Media> {
    message.pieces.iter().flat_map(Piece::as_media).collect()
}

/// Also accepts a file of any kind, alone or beside text.
pub fn with_files(capabilities: Capabilities) -> Capabilities {
    let kinds = [DataType::Image, DataType::Audio, DataType::Video, DataType::Binary];
    kinds.into_iter().fold(capabilities.with([Feature::MultiMessagePieces]), |all, kind| {
        all.with_input([kind.clone()]).with_input([kind, DataType::Text])
    })
}

/// What the name of such a file ends in, by which services often judge its type.
pub fn extension(media: &Media) -> &str {
    let kind = media.media_type.split(';').next().unwrap_or_default();
    match kind.rsplit(['/', '.']).next().unwrap_or_default().trim_start_matches("x-") {
        "mpeg" if kind.starts_with("audio") => "mp3",
        "wave" => "wav",
        "plain" => "txt",
        "markdown" => "md",
        "svg+xml" => "svg",
        "quicktime" => "mov",
        "document" => "docx",
        "sheet" => "xlsx",
        own if (1..=5).contains(&own.len()) && own.chars().all(|c| c.is_ascii_alphanumeric()) => {
            own
        }
        _ => "bin",
    }
}
