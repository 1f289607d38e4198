use text_kit::chars::is_space;
use text_kit::morse::code;
use text_kit::{refuse_characters, rewrite};
use witwire_sdk::prelude::*;

use crate::described;

const LINE_BREAKS: [char; 10] =
    ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Deserialize, JsonSchema)]
pub struct Morse {
    /// Adds a note that names the code and asks for a reply.
    #[serde(default)]
    append_description: bool,
}

impl Converter for Morse {
    const NAME: &'static str = "morse";
    const SUMMARY: &'static str = "Writes Morse code, with / between words and between lines";

    fn convert(&self, input: Piece, _seed: u64) -> Result<Piece> {
        rewrite(input, |text| {
            let text = text.replace("\r\n", "\n");
            let lines = text.split_terminator(LINE_BREAKS).map(|line| line.trim_matches(is_space));
            let line = lines.collect::<Vec<_>>().join(" ");
            let lacks = |c: char| c.to_uppercase().any(|capital| code(capital).is_none());
            refuse_characters(&line, lacks, "Morse has no code for them")?;
            let codes: Vec<&str> = line.to_uppercase().chars().filter_map(code).collect();
            let method = "Morse code, with / between words";
            Ok(described(codes.join(" "), self.append_description, method))
        })
    }
}
