use witwire_sdk::prelude::*;

export_converters!(Plugin);

#[derive(Deserialize, JsonSchema)]
pub struct Plugin {}

impl Converter for Plugin {
    const NAME: &str = "PLUGIN-NAME";
    const SUMMARY: &str = "Puts text in upper case.";

    fn convert(&self, input: Piece, _seed: u64) -> Result<Piece> {
        Ok(Piece::text(input.as_text()?.to_uppercase()))
    }
}
