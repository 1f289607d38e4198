//! A request for a JSON schema, as both of OpenAI's chat APIs word it.

use witwire_sdk::JsonFormat;
use witwire_sdk::prelude::*;

/// The schema and the fields beside it. Those of a gateway's client go on as it gave them.
pub fn described(request: &Request, format: JsonFormat) -> Value {
    let mut pieces = request.conversation.last().into_iter().flat_map(|message| &message.pieces);
    let mut fields = json!({"name": format.name, "schema": format.schema});
    match pieces.find_map(|piece| piece.metadata.get("json_schema_fields")?.as_object()) {
        Some(given) => given.iter().for_each(|(key, value)| fields[key] = value.clone()),
        None => fields["strict"] = format.strict.into(),
    }
    fields
}
