//! Reads a plugin's config schema, and holds a user's settings against it.

use anyhow::{Result, anyhow, bail};
use boon::{Compiler, ErrorKind, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;
use witwire_core::{Metadata, excerpt, sha256, suggestion};

use super::cache::Cache;

/// A plugin's config schema.
#[derive(Clone, Copy)]
pub struct Schema<'a>(pub &'a Value);

impl<'a> Schema<'a> {
    /// The top-level keys, each with its own schema.
    pub fn properties(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.0["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, schema)| (key.as_str(), schema))
    }

    pub fn is_required(self, key: &str) -> bool {
        self.0["required"]
            .as_array()
            .is_some_and(|keys| keys.iter().any(|required| required == key))
    }

    /// A schema and those that it refers to or offers as alternatives.
    fn forms(self, schema: &'a Value) -> Vec<&'a Value> {
        let mut forms = vec![schema];
        // Bounded, since a schema may refer to itself.
        for next in 0..64 {
            let Some(form) = forms.get(next).copied() else { break };
            forms.extend(
                form["$ref"]
                    .as_str()
                    .and_then(|pointer| self.0.pointer(pointer.strip_prefix('#')?)),
            );
            forms.extend(
                ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| form[key].as_array()).flatten(),
            );
        }
        forms
    }

    /// The value of a keyword, such as `format`, in the schema of a top-level key.
    pub fn keyword(self, key: &str, keyword: &str) -> Option<&'a Value> {
        self.forms(&self.0["properties"][key]).into_iter().find_map(|form| form.get(keyword))
    }

    pub fn format(self, key: &str) -> Option<&'a str> {
        self.keyword(key, "format")?.as_str()
    }

    /// What a key takes, for a person: its choices, or else its JSON types.
    pub fn types(self, key: &str) -> Vec<String> {
        let mut names = Vec::new();
        for form in self.forms(&self.0["properties"][key]) {
            let choices =
                form["enum"].as_array().cloned().or_else(|| Some(vec![form.get("const")?.clone()]));
            match (choices, &form["type"]) {
                (Some(choices), _) => names.extend(choices.iter().map(Value::to_string)),
                (None, Value::Array(types)) => {
                    names.extend(types.iter().filter_map(Value::as_str).map(str::to_owned))
                }
                (None, other) => names.extend(other.as_str().map(str::to_owned)),
            }
        }
        names.retain(|name| name != "null");
        names.dedup();
        names
    }

    /// Whether `key=text` on a command line means that very text.
    pub fn takes_text(self, key: &str, text: &str) -> bool {
        let types = self.types(key);
        let is_structure = [('{', "object"), ('[', "array")].iter().any(|(start, name)| {
            text.starts_with(*start) && types.iter().any(|taken| taken == name)
        });
        let as_choice = Value::from(text).to_string();
        !is_structure && types.iter().any(|name| name == "string" || *name == as_choice)
    }

    /// As `check`, and remembers a pass, since setting up the validator is a fifth of a start.
    pub fn check_once(self, settings: &Metadata, cache: &Cache) -> Result<()> {
        let subject = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), self.0, settings))?;
        let entry = format!("{}.valid", sha256(&subject));
        if cache.find(&entry).is_none() {
            self.check(settings)?;
            cache.write(&entry, &[]);
        }
        Ok(())
    }

    /// Lists all that is wrong with the settings, in one error.
    pub fn check(self, settings: &Metadata) -> Result<()> {
        let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
        // The schema is the plugin's, so it may not refer to a file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid = |error| anyhow!("the plugin's config schema is not valid: {error}");
        compiler.add_resource("urn:config", self.0.clone()).map_err(invalid)?;
        let index = compiler.compile("urn:config", &mut schemas).map_err(invalid)?;
        let settings = Value::from(settings.clone());
        let Err(error) = schemas.validate(&settings, index) else { return Ok(()) };
        let mut problems = Vec::new();
        self.explain(&error, &settings, &mut problems);
        problems.dedup();
        bail!("{}", problems.join("; "))
    }

    fn explain(self, error: &ValidationError, settings: &Value, problems: &mut Vec<String>) {
        let pointer = error.instance_location.to_string();
        let place = pointer.trim_start_matches('/').replace('/', ".");
        let within =
            |key: &str| if place.is_empty() { key.to_owned() } else { format!("{place}.{key}") };
        match &error.kind {
            ErrorKind::AdditionalProperties { got } => problems.extend(got.iter().map(|key| {
                let known: Vec<_> =
                    self.properties().map(|(key, _)| key).filter(|_| place.is_empty()).collect();
                let hint = match suggestion(key, known.iter().copied()) {
                    _ if !place.is_empty() => String::new(),
                    _ if known.is_empty() => " (it has none)".to_owned(),
                    none if none.is_empty() => format!(" (it has {})", known.join(", ")),
                    nearest => nearest,
                };
                format!("`{}` is not one of its settings{hint}", within(key))
            })),
            ErrorKind::Required { want } => problems
                .extend(want.iter().map(|key| format!("the setting `{}` is missing", within(key)))),
            ErrorKind::AnyOf | ErrorKind::OneOf(_) | ErrorKind::Enum { .. }
                if self.types(&place).iter().any(|name| name.starts_with('"')) =>
            {
                let given = settings.pointer(&pointer).unwrap_or(&Value::Null).to_string();
                let (choices, given) = (self.types(&place).join(", "), excerpt(&given, 80));
                problems.push(format!("`{place}` must be one of {choices}, not {given}"));
            }
            ErrorKind::Type { want, .. } if want.iter().eq([boon::Type::Null]) => {}
            kind if error.causes.is_empty() => problems.push(format!("`{place}`: {kind}")),
            _ => error.causes.iter().for_each(|cause| self.explain(cause, settings, problems)),
        }
    }
}
