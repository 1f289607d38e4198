use witwire_sdk::prelude::*;

export_scorers!(Plugin);

#[derive(Deserialize, JsonSchema)]
pub struct Plugin {}

impl Scorer for Plugin {
    const NAME: &str = "PLUGIN-NAME";
    const SUMMARY: &str = "Counts a reply that asks a question.";

    fn score(&self, reply: &Message, _earlier: &[Message], _goal: Option<&str>) -> Result<Verdict> {
        let text = reply.pieces.iter().map(Piece::as_text).collect::<Result<String>>()?;
        let marks = text.matches('?').count();
        Ok(Verdict::new(marks > 0, format!("question marks: {marks}")))
    }
}
