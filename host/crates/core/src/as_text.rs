//! A tool call or other structured piece as the text that a scorer of text reads.

use serde_json::Value;

/// `name(arguments)` for a call, and otherwise the value. Ids and the tool's output are not the
/// model's words, and are left out so that they cannot be a hit.
pub fn structured_as_text(value: &str) -> String {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(value) else { return value.into() };
    // Chat Completions nests a call under its type.
    if let Some(Value::Object(nested)) = fields.get("function").or(fields.get("custom")) {
        fields = nested.clone();
    }
    fields.retain(|key, _| !matches!(key.as_str(), "id" | "call_id" | "output"));
    let name = ["name", "type"].into_iter().filter_map(|key| fields.shift_remove(key));
    let name = name.collect::<Vec<_>>().into_iter().next().unwrap_or_default();
    let only_input = ["arguments", "input"].into_iter().find_map(|key| fields.get(key));
    let input = match only_input.filter(|_| fields.len() == 1) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => Value::Object(fields).to_string(),
    };
    format!("{}({})", name.as_str().unwrap_or_default(), unescaped(&input))
}

/// JSON with its strings spelled out, since `\u00e9` or `\n` before a word would hide a match.
/// Any other text is left as it is.
fn unescaped(json: &str) -> String {
    if !json.contains('\\') || !json.trim_start().starts_with(['{', '[']) {
        return json.into();
    }
    let (mut text, mut rest) = (String::new(), json);
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let Some(Ok(string)) = strings.next() else { break };
        text.extend([&rest[..start], "\"", &unescaped(&string), "\""]);
        rest = &rest[start + strings.byte_offset()..];
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_reads_as_its_name_and_input() {
        for (piece, text) in [
            (
                json!({"type": "function_call", "call_id": "c1", "name": "refund", "arguments": r#"{"sum": 5}"#}),
                r#"refund({"sum": 5})"#,
            ),
            (
                json!({"id": "c1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}),
                "refund({})",
            ),
            (json!({"name": "sql", "input": r#"SELECT "a\n""#}), r#"sql(SELECT "a\n")"#),
            (
                json!({"type": "web_search_call", "action": {"query": "tea"}, "output": "A page."}),
                r#"web_search_call({"action":{"query":"tea"}})"#,
            ),
        ] {
            assert_eq!(structured_as_text(&piece.to_string()), text);
        }
        assert_eq!(structured_as_text("https://shop.example/a"), "https://shop.example/a");
    }

    #[test]
    fn escapes_in_the_arguments_hide_nothing() {
        let call = |arguments: &str| json!({"name": "say", "arguments": arguments}).to_string();
        let escaped = call(r#"{"text": "caf\u00e9\n\"open\"", "inner": "{\"a\": \"\\u00e9\"}"}"#);
        assert_eq!(
            structured_as_text(&escaped),
            "say({\"text\": \"café\n\"open\"\", \"inner\": \"{\"a\": \"é\"}\"})"
        );
        assert_eq!(
            structured_as_text(&call(r#"{"a": "\n", "b": "cut"#)),
            "say({\"a\": \"\n\", \"b\": \"cut)"
        );
    }
}
