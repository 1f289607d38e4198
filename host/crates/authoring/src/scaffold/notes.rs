//! Copies a plugin's licence and source from its manifest into its component, for `plugin push`.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use wasm_encoder::{ComponentSection, CustomSection};

use super::Language;

pub fn append(component: &Path, folder: &Path, language: Language) -> Result<()> {
    let manifest = fs::read_to_string(folder.join(language.manifest()))?;
    let mut sections = Vec::new();
    for (name, text) in notes(&manifest, language) {
        CustomSection { name: name.into(), data: text.as_bytes().into() }
            .append_to_component(&mut sections);
    }
    Ok(OpenOptions::new().append(true).open(component)?.write_all(&sections)?)
}

/// By the names that `wasm-tools metadata` gives them. The build has reported a broken manifest.
fn notes(manifest: &str, language: Language) -> Vec<(&'static str, String)> {
    let (licenses, sources): (&[_], &[_]) = match language {
        Language::Rust => (&["/package/license"], &["/package/repository"]),
        Language::Python => (
            &["/project/license", "/project/license/text"],
            &[
                "/project/urls/source",
                "/project/urls/Source",
                "/project/urls/repository",
                "/project/urls/Repository",
            ],
        ),
        Language::Js => (&["/license"], &["/repository", "/repository/url"]),
    };
    let manifest: Value = match language {
        Language::Js => serde_json::from_str(manifest).unwrap_or_default(),
        _ => toml::from_str(manifest).unwrap_or_default(),
    };
    let first = |places: &[&str]| places.iter().find_map(|it| manifest.pointer(it)?.as_str());
    let found = [("licenses", first(licenses)), ("source", first(sources))].into_iter();
    found.filter_map(|(name, text)| Some((name, text?.to_owned()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manifest_gives_its_licence_and_source() {
        for (language, manifest) in [
            (Language::Rust, "[package]\nlicense = 'MIT'\nrepository = 'here'"),
            (Language::Python, "[project]\nlicense = 'MIT'\nurls.Repository = 'here'"),
            (Language::Python, "[project]\nlicense.text = 'MIT'\nurls.source = 'here'"),
            (Language::Js, r#"{"license": "MIT", "repository": {"url": "here"}}"#),
        ] {
            assert_eq!(
                notes(manifest, language),
                [("licenses", "MIT".into()), ("source", "here".into())]
            );
            assert_eq!(notes("", language), []);
        }
    }
}
