use witwire_sdk::prelude::*;

export_normalizers!(Plugin);

#[derive(Deserialize, JsonSchema)]
pub struct Plugin {}

impl Normalizer for Plugin {
    const NAME: &str = "PLUGIN-NAME";
    const SUMMARY: &str = "Writes the conversation as lines of \"role: text\".";

    fn normalize(&self, conversation: Vec<Message>) -> Result<View> {
        let mut lines = Vec::new();
        for message in &conversation {
            for piece in &message.pieces {
                lines.push(format!("{}: {}", message.role.real(), piece.as_text()?));
            }
        }
        Ok(View::Text(lines.join("\n")))
    }
}
