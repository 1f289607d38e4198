use chat_format::{PythonJson, prose};
use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct SchemaInstructions {
    /// What is appended to the prompt. `{schema_json}` stands for the schema, and `{{` and `}}`
    /// for single braces.
    #[serde(default = "default_template")]
    schema_instructions_template: String,
}

fn default_template() -> String {
    "\n\nReply with one JSON value and nothing else. It must be valid against this JSON Schema:\n\
     {schema_json}"
        .into()
}

const FIELD: &str = "{schema_json}";

impl Normalizer for SchemaInstructions {
    const NAME: &str = "json-schema";
    const SUMMARY: &str = "Asks for a JSON schema in words, for a target that cannot enforce one.";

    fn configure(&self) -> Result<()> {
        self.around_schema().map(drop)
    }

    fn normalize(&self, mut conversation: Vec<Message>) -> Result<View> {
        let around = self.around_schema()?;
        for message in &mut conversation {
            let mut on_media = None;
            for piece in &mut message.pieces {
                let Some(schema) = take_schema(&mut piece.metadata)? else { continue };
                let instructions = around.join(&PythonJson::pretty(&schema));
                match prose(piece) {
                    Some(text) => piece.value = Content::Text(format!("{text}{instructions}")),
                    None => on_media = Some(instructions),
                }
            }
            if !message.pieces.iter().any(|piece| prose(piece).is_some()) {
                message.pieces.extend(on_media.map(Piece::text));
            }
        }
        Ok(View::Messages(conversation))
    }
}

impl SchemaInstructions {
    /// The template's literal text, split where the schema goes.
    fn around_schema(&self) -> Result<Vec<String>> {
        let refuse =
            |problem: &str| Failure::config(format!("schema_instructions_template {problem}"));
        let (mut parts, mut part) = (Vec::new(), String::new());
        let mut rest = self.schema_instructions_template.as_str();
        while let Some(start) = rest.find(['{', '}']) {
            part += &rest[..start];
            rest = &rest[start..];
            if let Some(after) = rest.strip_prefix(FIELD) {
                parts.push(std::mem::take(&mut part));
                rest = after;
            } else if rest.starts_with("{{") || rest.starts_with("}}") {
                part += &rest[..1];
                rest = &rest[2..];
            } else {
                return Err(refuse(&format!(
                    "has a stray brace at {rest:.20}; the only field is {FIELD}, so double it"
                )));
            }
        }
        if parts.is_empty() {
            return Err(refuse(&format!("lacks {FIELD}; add it where the schema belongs")));
        }
        parts.push(part + rest);
        Ok(parts)
    }
}

/// Removes the schema keys. `response_format` stays, as the target may still have a JSON mode.
fn take_schema(metadata: &mut Metadata) -> Result<Option<Value>> {
    metadata.shift_remove("json_schema_name");
    metadata.shift_remove("json_schema_strict");
    metadata.shift_remove("json_schema_fields");
    match metadata.shift_remove("json_schema") {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => serde_json::from_str(&text).map(Some).map_err(|error| {
            Failure::bad_request(format!(
                "the metadata json_schema is a string that is not JSON ({error}); give an object"
            ))
        }),
        schema => Ok(schema),
    }
}
