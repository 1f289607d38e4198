//! Writes what was found into the config file, and leaves the rest of it as the user wrote it.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value as Json;
use toml_edit::{DocumentMut, InlineTable, Item, Value};
use witwire_core::Metadata;

use crate::Rewrite;

/// Sets these keys in the `capabilities` of a target. The file is read again, since the user may
/// have edited it while the probes ran.
pub fn apply(path: &Path, target: &str, changes: &Metadata) -> Result<()> {
    Rewrite::of_config(path, |document| edit(document, target, changes))?.commit()
}

fn edit(document: &mut DocumentMut, target: &str, changes: &Metadata) -> Result<()> {
    let entry = document
        .get_mut("targets")
        .and_then(|targets| targets.as_table_like_mut()?.get_mut(target)?.as_table_like_mut())
        .with_context(|| format!("it no longer has [targets.{target}]"))?;
    let capabilities =
        entry.entry("capabilities").or_insert(Item::Value(InlineTable::new().into()));
    for (key, value) in changes {
        let table = capabilities.as_table_like_mut().context("`capabilities` is not a table")?;
        let value = toml_value(value);
        if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
            replace(old, value);
            continue;
        }
        // The space before the closing brace would otherwise stand before the new comma.
        let last = table.iter_mut().last().and_then(|(_, item)| item.as_value_mut());
        if let Some(decor) = last.map(Value::decor_mut)
            && decor.suffix().and_then(|suffix| suffix.as_str()) == Some(" ")
        {
            decor.set_suffix("");
        }
        table.insert(key, Item::Value(value));
    }
    Ok(())
}

/// Keeps the comments around the old value, and those inside a list at the end of the new one.
fn replace(old: &mut Value, mut new: Value) {
    *new.decor_mut() = old.decor().clone();
    if let (Value::Array(old), Value::Array(new)) = (&mut *old, &mut new) {
        old.decor_mut().clear();
        // The name of a data type holds no `#`.
        let written = old.to_string();
        let comments = written.lines().filter_map(|line| Some(&line[line.find('#')?..]));
        let trailing: String = comments.map(|comment| format!(" {comment}\n")).collect();
        new.set_trailing(trailing);
    }
    *old = new;
}

/// A flag, or a list of lists of names.
fn toml_value(value: &Json) -> Value {
    match value {
        Json::Array(items) => items.iter().map(toml_value).collect(),
        Json::String(name) => name.into(),
        flag => (*flag == true).into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use witwire_core::config::Config;

    use super::*;
    use crate::load::edit_text;

    fn edited(text: &str) -> String {
        let changes = json!({"supports_multi_turn": true, "input_modalities": [["text"]]});
        edit_text(text, |document| edit(document, "a.b", changes.as_object().unwrap())).unwrap()
    }

    #[test]
    fn each_way_to_write_the_table_keeps_its_form_and_comments() {
        let head = "# Ours.\n[targets.\"a.b\"] # The bot.\nplugin = 'echo'\n";
        let tail = "\n# Theirs.\n[targets.other]\nplugin = 'echo'\n";
        for (before, after) in [
            (
                "",
                "capabilities = { supports_multi_turn = true, input_modalities = [[\"text\"]] }\n",
            ),
            (
                "capabilities = { supports_multi_turn = false } # Why.\n",
                "capabilities = { supports_multi_turn = true, input_modalities = [[\"text\"]] } # Why.\n",
            ),
            (
                "capabilities.supports_multi_turn = false # Why.\n",
                "capabilities.supports_multi_turn = true # Why.\ncapabilities.input_modalities = [[\"text\"]]\n",
            ),
            (
                "[targets.\"a.b\".capabilities]\n# Above.\nsupports_multi_turn = false # Why.\n",
                "[targets.\"a.b\".capabilities]\n# Above.\nsupports_multi_turn = true # Why.\ninput_modalities = [[\"text\"]]\n",
            ),
        ] {
            let [before, after] = [before, after].map(|lines| format!("{head}{lines}{tail}"));
            assert_eq!(edited(&before), after);
            assert_eq!(edited(&before.replace('\n', "\r\n")), after.replace('\n', "\r\n"));
        }
    }

    #[test]
    fn inline_and_dotted_targets_are_edited_too() {
        for text in [
            "targets = { 'a.b' = { plugin = 'echo' } } # Why.",
            "[targets]\n'a.b'.plugin = 'echo' # Why.",
            "[targets.'a.b']\nplugin = 'echo'\ncapabilities = {\n  supports_json_output = true, # Why.\n}",
            "[targets.'a.b']\nplugin = 'echo'\ncapabilities = {\n  supports_json_output = true # Why.\n}",
            "[targets.'a.b']\nplugin = 'echo'\ncapabilities.input_modalities = [\n  ['url'], # Why.\n]",
        ] {
            let text = edited(text);
            let config = Config::parse(&text, Path::new("")).unwrap();
            let capabilities = &config.targets["a.b"].capabilities;
            assert_eq!(capabilities["supports_multi_turn"], true, "{text}");
            assert_eq!(capabilities["input_modalities"], json!([["text"]]), "{text}");
            assert!(text.contains("# Why."), "{text}");
        }
    }
}
