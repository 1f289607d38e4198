//! A SPEC: a name or a `.wasm` path, then optionally `:key=value,...` or `:{json}`.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::Metadata;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub name: String,
    /// Settings that were given as JSON.
    pub json: Metadata,
    /// Settings that were given as text, whose type the plugin's schema decides.
    pub pairs: Vec<(String, String)>,
}

impl Spec {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn parse(text: &str) -> Result<Self> {
        // A path may hold a colon, as after a drive letter, so its settings start after `.wasm`.
        let is_settings = |rest: &str| rest.trim_start().starts_with('{') || starts_with_key(rest);
        let colons = || text.match_indices(':').map(|(at, _)| at);
        let path_end = text.find(".wasm").unwrap_or(0);
        let Some(colon) = colons().find(|at| *at >= path_end || is_settings(&text[at + 1..]))
        else {
            return Ok(Self::named(text));
        };
        let (mut spec, settings) = (Self::named(&text[..colon]), &text[colon + 1..]);
        if settings.trim_start().starts_with('{') {
            spec.json = serde_json::from_str(settings).with_context(|| {
                format!("the settings of `{}` are not a JSON object", spec.name)
            })?;
            return Ok(spec);
        }
        for part in settings.split(',') {
            match (part.split_once('=').filter(|_| starts_with_key(part)), spec.pairs.last_mut()) {
                (Some((key, value)), _) => {
                    spec.pairs.push((key.trim_start().to_owned(), value.to_owned()))
                }
                (None, Some((_, value))) => value.extend([",", part]),
                (None, None) => bail!(
                    "`{text}`: write the settings as {0}:key=value or {0}:{{\"key\": \"value\"}}",
                    spec.name
                ),
            }
        }
        Ok(spec)
    }

    /// All settings as JSON. `takes_text` says whether a key's schema takes a value as text.
    pub fn settings(&self, takes_text: impl Fn(&str, &str) -> bool) -> Metadata {
        let typed = self.pairs.iter().map(|(key, text)| {
            let parsed = if takes_text(key, text) { None } else { serde_json::from_str(text).ok() };
            (key.clone(), parsed.unwrap_or_else(|| Value::from(text.as_str())))
        });
        self.json.clone().into_iter().chain(typed).collect()
    }
}

fn starts_with_key(text: &str) -> bool {
    text.trim_start().split_once('=').is_some_and(|(key, _)| {
        key.starts_with(|first: char| first.is_ascii_alphabetic())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    })
}

/// The file and the plugin in it, if `name` is `file.wasm` or `file.wasm#plugin`.
pub fn component_path(name: &str) -> Option<(&str, Option<&str>)> {
    match name.rsplit_once('#') {
        Some((path, plugin)) if path.ends_with(".wasm") => Some((path, Some(plugin))),
        _ => (name.ends_with(".wasm") || name.contains(['/', '\\'])).then_some((name, None)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parsed(text: &str) -> (String, Value) {
        let spec = Spec::parse(text).unwrap();
        (spec.name.clone(), spec.settings(|key, _| key == "text").into())
    }

    #[test]
    fn values_keep_their_commas_colons_and_types() {
        assert_eq!(parsed("a:text=7,n=7"), ("a".into(), json!({"text": "7", "n": 7})));
        assert_eq!(
            parsed("a:text=Hi, you: x.wasm,n=[1,2]"),
            ("a".into(), json!({"text": "Hi, you: x.wasm", "n": [1, 2]}))
        );
        assert_eq!(parsed(r#"a:{"text": "b,c=d"}"#), ("a".into(), json!({"text": "b,c=d"})));
    }

    #[test]
    fn a_path_may_hold_a_colon() {
        assert_eq!(parsed(r"C:\p\x.wasm#y:n=1"), (r"C:\p\x.wasm#y".into(), json!({"n": 1})));
        assert_eq!(parsed("a:b/x.wasm"), ("a:b/x.wasm".into(), json!({})));
    }

    #[test]
    fn settings_without_a_key_are_refused() {
        assert!(Spec::parse("caesar:3").unwrap_err().to_string().contains("caesar:key=value"));
    }

    proptest! {
        #[test]
        fn any_text_is_a_spec_that_starts_with_its_name_or_an_error(
            text in r#"([a-cé:=,{}" #/\\]|\.wasm){0,20}"#,
        ) {
            prop_assert!(Spec::parse(&text).ok().is_none_or(|spec| text.starts_with(&spec.name)));
        }

        #[test]
        fn a_value_comes_back_as_it_was_typed(value in r"[^=]{0,20}") {
            let spec = Spec::parse(&format!("plugin:text={value}")).unwrap();
            prop_assert_eq!(spec.pairs, [("text".to_owned(), value)]);
        }
    }
}
