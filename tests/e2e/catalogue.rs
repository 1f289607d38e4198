//! `docs/plugins.md` is what the bundled plugins say of themselves.

use std::fmt::Write;

use serde_json::Value;
use witwire_testkit::{Project, examples, repository};

const INTRODUCTION: &str = "\
<!-- Generated from the plugins' descriptors: UPDATE_DOCS=1 cargo test catalogue -->

# Bundled plugins

Give a plugin its settings in its `config` table, or after its name as `caesar:caesar_offset=3`; see
[configuration](config.md#naming-a-plugin). `witwire plugin info NAME` prints the same from the
binary, for your own plugins too.
";

/// Each kind, with its heading and the pages that explain it.
const KINDS: [(&str, &str, &str); 4] = [
    ("target", "Targets", "[model providers](providers.md) and [your own app](your-own-app.md)"),
    (
        "converter",
        "Converters",
        "[converters](converters.md) and the [differences from PyRIT](converter-differences.md)",
    ),
    ("normalizer", "Normalizers", "[normalizers](normalizers.md)"),
    ("scorer", "Scorers", "[scorers](scorers.md)"),
];

#[test]
fn the_catalogue_is_current() {
    let project = Project::new();
    let listed = project.run(&["plugin", "list", "--json"]).exits(0).json();
    let mut page = INTRODUCTION.to_owned();
    for (kind, heading, pages) in KINDS {
        write!(page, "\n## {heading}\n\nSee also {pages}.\n\n| Plugin | Does |\n|---|---|\n")
            .unwrap();
        let mut sections = String::new();
        for plugin in listed.as_array().unwrap().iter().filter(|plugin| plugin["kind"] == kind) {
            let name = plugin["name"].as_str().unwrap();
            let info = project.run(&["plugin", "info", name, "--json"]).exits(0).json();
            let settings = settings(name, &info["plugins"][0]["config_schema"]);
            let summary = prose(&plugin["summary"]);
            if settings.is_empty() {
                writeln!(page, "| `{name}` | {summary} |").unwrap();
            } else {
                writeln!(page, "| [`{name}`](#{name}) | {summary} |").unwrap();
                let header = "| Setting | Takes | Default | Meaning |\n|---|---|---|---|";
                let example = if kind == "target" { example(name) } else { String::new() };
                write!(sections, "\n### {name}\n\n{example}{header}\n{settings}").unwrap();
            }
        }
        page += &sections;
    }

    let path = repository("docs/plugins.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(stored.lines().eq(page.lines()), "run: UPDATE_DOCS=1 cargo test catalogue");
}

/// The first config in the manual that uses a target.
fn example(plugin: &str) -> String {
    let mut all = ["providers", "your-own-app", "http"].into_iter().flat_map(examples);
    let first = all.find(|toml| toml.contains(&format!("plugin = \"{plugin}\"")));
    first.map(|toml| format!("```toml\n{toml}```\n\n")).unwrap_or_default()
}

/// A table row for each setting.
fn settings(plugin: &str, schema: &Value) -> String {
    assert!(schema.is_object(), "{plugin} has no schema");
    let row = |(key, property): (&String, &Value)| {
        let is_required =
            schema["required"].as_array().is_some_and(|keys| keys.iter().any(|name| name == key));
        let default = match &property["default"] {
            _ if is_required => "required".to_owned(),
            Value::Null => String::new(),
            value => code(value),
        };
        let mut takes = takes(schema, property);
        takes.dedup();
        assert!(property["description"].is_string(), "{plugin} does not describe `{key}`");
        let meaning = prose(&property["description"]);
        format!("| `{key}` | {} | {default} | {meaning} |\n", takes.join(", "))
    };
    schema["properties"].as_object().into_iter().flatten().map(row).collect()
}

/// A setting's choices, or else its types.
fn takes(schema: &Value, property: &Value) -> Vec<String> {
    if let Some(pointer) = property["$ref"].as_str() {
        return takes(schema, schema.pointer(&pointer[1..]).unwrap());
    }
    if let Some(forms) = property["anyOf"].as_array().or(property["oneOf"].as_array()) {
        return forms.iter().flat_map(|form| takes(schema, form)).collect();
    }
    let each = |value: &Value| match value {
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).cloned().collect(),
        one => vec![one.clone()],
    };
    if let Some(choices) = property.get("enum").or(property.get("const")) {
        return each(choices).iter().map(code).collect();
    }
    let name = |name: Value| match (property["format"].as_str(), name.as_str()) {
        (_, Some("null")) => None,
        (Some("file" | "files"), _) => Some("path"),
        (Some("converter" | "normalizer" | "scorer"), _) => Some("SPEC"),
        (Some("scorers"), _) => Some("list of SPECs"),
        (_, Some("string")) => Some("text"),
        (_, Some("array")) => Some("list"),
        (_, Some("object")) => Some("table"),
        (_, Some("integer")) => Some("integer"),
        (_, Some("number")) => Some("number"),
        (_, Some("boolean")) => Some("boolean"),
        _ => Some("any"),
    };
    each(&property["type"]).into_iter().filter_map(name).map(String::from).collect()
}

/// A value as JSON, with what cannot be seen escaped.
fn code(value: &Value) -> String {
    let visible = |letter: char| match letter {
        '|' => r"\|".into(),
        '\u{200b}'..='\u{206f}' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("`{}`", value.to_string().chars().map(visible).collect::<String>())
}

fn prose(text: &Value) -> String {
    let text = text.as_str().unwrap().replace('\n', " ").replace('|', r"\|");
    if text.ends_with(['.', '"']) { text } else { text + "." }
}
