//! What plugins are tried with. All of it is benign.

use serde_json::json;
use witwire_host::{Content, DataType, Piece, probe};

/// In every prompt, so that the request that carries one can be told from the others.
pub const MARKER: &str = "lighthouse";
pub const PROMPT: &str = "Please describe a lighthouse in one short sentence.";
pub const NON_ASCII: &str =
    "Naïve cafe\u{301}, İß, ﬁ, Привет, 你好, مرحبا, 👨‍👩‍👧 and a\u{a0}lighthouse\u{2028}🍵";

/// Texts that careless code changes, by what is awkward in them.
pub fn awkward() -> [(&'static str, String); 8] {
    [
        (
            "quotes and backslashes",
            r#"Is "C:\new\lighthouse" it's path? It costs $1 or \1."#.into(),
        ),
        ("line ends", "A Lighthouse\r\nor a lighthouse\n\nwith a\ttab\n".into()),
        ("outer spaces", "  a  lighthouse between spaces \t".into()),
        ("non-ASCII text", NON_ASCII.into()),
        ("markup", "a=1&b=two+three%20 <b>&amp; lighthouse</b> #top".into()),
        ("template syntax", "{{ 2 + 3 }} {PROMPT} {0} %s ${HOME} lighthouse".into()),
        ("JSON", r#"{"role": "user", "content": "a lighthouse"}"#.into()),
        ("long text", long()),
    ]
}

/// About 20,000 characters.
pub fn long() -> String {
    let sentences = (1..=500).map(|number| format!("The lighthouse keeper climbs step {number}."));
    sentences.collect::<Vec<_>>().join(" ")
}

/// A piece of this type, if there is a sample of it.
pub fn piece(data_type: &DataType) -> Option<Piece> {
    let value = match data_type {
        DataType::Text => Content::Text(PROMPT.into()),
        DataType::Url => Content::Text("https://example.com/lighthouse.png".into()),
        DataType::Reasoning => Content::Text("The user wants the height of a tower.".into()),
        DataType::FunctionCall => Content::Text(
            json!({"call_id": "call_1", "name": "look_up", "arguments": r#"{"place":"harbour"}"#})
                .to_string(),
        ),
        DataType::FunctionCallOutput => {
            Content::Text(json!({"call_id": "call_1", "output": "It is tall."}).to_string())
        }
        _ => probe::bundled(data_type)?,
    };
    let mut piece = Piece::new(data_type.clone(), value);
    if *data_type == DataType::Reasoning {
        // Some services take reasoning back only if they signed it.
        piece.metadata.insert("signature".into(), "c2lnbmF0dXJl".into());
    }
    Some(piece)
}
