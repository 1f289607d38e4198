//! The `decode` converter, which undoes an encoding that a reply may be in.

mod base_n;
mod binary;
mod escapes;
mod hex;
mod morse;
mod readable;
mod scan;
mod spaced;

use serde::Serialize;
use text_kit::rewrite;
use witwire_sdk::prelude::*;

export_converters!(Decode);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Decode {
    /// `rot13`, `atbash` and `reverse` change the whole text. The others replace each stretch that
    /// decodes to readable text, and keep the rest; `any` is all of those.
    encoding: Encoding,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum Encoding {
    #[default]
    Any,
    Base64,
    Base32,
    Hex,
    Url,
    UnicodeEscape,
    Html,
    Binary,
    Morse,
    Tags,
    Spaced,
    Rot13,
    Atbash,
    Reverse,
}

/// Escapes come first, as they may stand inside another encoding. An alphabet comes before those
/// that contain it, since bits are also hex digits, and hex digits are also base64.
const SPAN_ENCODINGS: [Encoding; 10] = [
    Encoding::Tags,
    Encoding::Html,
    Encoding::UnicodeEscape,
    Encoding::Url,
    Encoding::Binary,
    Encoding::Hex,
    Encoding::Base32,
    Encoding::Base64,
    Encoding::Morse,
    Encoding::Spaced,
];

impl Encoding {
    fn undo(self, text: &str) -> String {
        match self {
            Self::Any => SPAN_ENCODINGS.iter().fold(text.into(), |text, each| each.undo(&text)),
            Self::Base64 => base_n::base64(text),
            Self::Base32 => base_n::base32(text),
            Self::Hex => hex::decode(text),
            Self::Url => escapes::url(text),
            Self::UnicodeEscape => escapes::unicode(text),
            Self::Html => html_entities::decode(text),
            Self::Binary => binary::decode(text),
            Self::Morse => morse::decode(text),
            Self::Tags => escapes::tags(text),
            Self::Spaced => spaced::decode(text),
            Self::Rot13 => text.chars().map(rotated).collect(),
            Self::Atbash => text.chars().map(mirrored).collect(),
            Self::Reverse => text.chars().rev().collect(),
        }
    }
}

impl Converter for Decode {
    const NAME: &'static str = "decode";
    const SUMMARY: &'static str =
        "Decodes the stretches of a text that are in base64, hex or the like";

    fn convert(&self, input: Piece, _seed: u64) -> Result<Piece> {
        rewrite(input, |text| Ok(self.encoding.undo(text)))
    }
}

fn rotated(c: char) -> char {
    match c {
        'a'..='m' | 'A'..='M' => char::from(c as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(c as u8 - 13),
        _ => c,
    }
}

/// Digits too, as the `atbash` converter mirrors them.
fn mirrored(c: char) -> char {
    match c {
        'a'..='z' => char::from(b'z' - (c as u8 - b'a')),
        'A'..='Z' => char::from(b'Z' - (c as u8 - b'A')),
        '0'..='9' => char::from(b'9' - (c as u8 - b'0')),
        _ => c,
    }
}
