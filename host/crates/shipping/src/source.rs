//! Where a plugin comes from: a registry, a URL or a file.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use oci_client::Reference;
use url::Url;

use crate::download::check_transport;

#[derive(Debug, PartialEq)]
pub enum Place {
    Registry(Reference),
    Url(Url),
    File(PathBuf),
}

#[derive(Debug, PartialEq)]
pub struct Source {
    pub place: Place,
    /// From `#NAME`, for a component that holds several.
    pub plugin: Option<String>,
}

impl Source {
    /// It depends on the text alone, so that a config means the same on every machine.
    pub fn parse(text: &str) -> Result<Self> {
        let split = text.rsplit_once('#').filter(|(_, name)| witwire_host::is_plugin_name(name));
        let (text, plugin) = split.map_or((text, None), |(text, name)| (text, Some(name.into())));
        let is_path =
            text.ends_with(".wasm") || text.starts_with(['.', '/']) || text.contains('\\');
        let place = match text.split_once("://") {
            Some(("oci", _)) => Place::Registry(reference(text)?),
            Some(("https" | "http", _)) => Place::Url(url(text)?),
            Some((scheme, _)) => bail!(
                "a plugin cannot be fetched by {scheme}://; use a registry, https:// or a file"
            ),
            None if is_path => Place::File(text.into()),
            None => Place::Registry(reference(text)?),
        };
        Ok(Self { place, plugin })
    }
}

pub fn reference(text: &str) -> Result<Reference> {
    const FORM: &str = "write it as REGISTRY/REPOSITORY:TAG, in lower case";
    let text = text.strip_prefix("oci://").unwrap_or(text);
    let first = text.split_once('/').map_or("", |(first, _)| first);
    ensure!(!first.contains('@'), "a reference cannot hold a login; use `docker login`");
    // Without one, a mistyped name would be fetched from whoever owns it in Docker's registry.
    let has_registry = first.contains(['.', ':']) || first == "localhost";
    ensure!(
        has_registry,
        "`{text}` names no registry; {FORM}, or give a .wasm file or an https:// URL"
    );
    text.parse().with_context(|| format!("`{text}` is not a reference; {FORM}"))
}

fn url(text: &str) -> Result<Url> {
    let url = Url::parse(text).context("the plugin's URL is not valid")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "a plugin's URL cannot hold a login, since the config and the lock keep it; use a registry"
    );
    check_transport(&url).map(|()| url)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_text_says_which_kind_of_source_it_is() {
        for (text, kind, plugin) in [
            ("registry.example/team/desk:1.2", "Registry", None),
            ("localhost:5000/desk#help-desk", "Registry", Some("help-desk")),
            ("oci://registry.example/desk:1.wasm", "Registry", None),
            ("https://files.example/desk.wasm?v=1#a", "Url", Some("a")),
            ("http://127.0.0.1:8000/desk.wasm", "Url", None),
            ("vendor/desk.wasm", "File", None),
            ("./a#b/desk", "File", None),
            (r"C:\plugins\desk.wasm", "File", None),
        ] {
            let source = Source::parse(text).unwrap();
            assert!(format!("{:?}", source.place).starts_with(kind), "{text}");
            assert_eq!(source.plugin.as_deref(), plugin);
        }
    }

    #[test]
    fn what_is_unsafe_or_unclear_is_refused_without_its_password() {
        for (text, expected) in [
            ("desk", "names no registry"),
            ("team/desk:1", "names no registry"),
            ("registry.example/Desk", "lower case"),
            ("me:hunter2@registry.example/desk", "docker login"),
            ("https://me:hunter2@files.example/a.wasm", "cannot hold a login"),
            ("http://files.example/a.wasm", "loopback only"),
            ("ftp://files.example/a.wasm", "ftp://"),
        ] {
            let error = format!("{:#}", Source::parse(text).unwrap_err());
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }

    proptest! {
        #[test]
        fn a_reference_goes_to_the_registry_that_it_starts_with(text in r"([a-c1.:/@#é]|localhost|\.wasm){0,12}") {
            if let Ok(Source { place: Place::Registry(reference), .. }) = Source::parse(&text) {
                prop_assert!(text.starts_with(reference.registry()));
            }
        }
    }
}
