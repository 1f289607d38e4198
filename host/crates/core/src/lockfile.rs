//! `witwire.lock`: the one version of each added plugin that may run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::sha256;

const FORMAT: u32 = 1;
const HEADING: &str =
    "# Written by `witwire plugin add` and `update`. Commit it beside the config.\n";

#[derive(Default, Deserialize, Serialize)]
pub struct Lockfile {
    version: u32,
    #[serde(default)]
    pub plugins: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    /// As the config has it.
    pub source: String,
    /// The plugin's own name in its component.
    pub plugin: String,
    pub version: String,
    /// Of the component.
    pub sha256: String,
    /// The digest of the registry's manifest, which is what a signature covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// The public key that must have signed each version, as base64 DER.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// What the user agreed that a target may send.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wire: Vec<String>,
    /// Where a version that is still under review lies, in place of the cache.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Lockfile {
    /// The lock that belongs to a config file.
    pub fn beside(config: &Path) -> PathBuf {
        config.with_extension("lock")
    }

    pub fn parse(text: &str) -> Result<Self> {
        const MEND: &str = "it is damaged; restore it from version control";
        let table: toml::Table = toml::from_str(text).context(MEND)?;
        let version = table.get("version").and_then(toml::Value::as_integer).context(MEND)?;
        ensure!(version <= FORMAT.into(), "a newer Witwire wrote it; upgrade Witwire");
        let lockfile: Self = table.try_into().context(MEND)?;
        for (name, locked) in &lockfile.plugins {
            let manifest = locked.manifest.as_ref().map(|it| it.trim_start_matches("sha256:"));
            ensure!(
                is_sha256(&locked.sha256) && manifest.is_none_or(is_sha256),
                "a digest of `{name}` is not 64 hexadecimal digits, so {MEND}"
            );
        }
        Ok(lockfile)
    }

    pub fn into_text(self) -> Result<String> {
        Ok(HEADING.to_owned() + &toml::to_string_pretty(&Self { version: FORMAT, ..self })?)
    }
}

impl Locked {
    /// Where it came from, without a URL's query, which may hold a token.
    pub fn reference(&self) -> &str {
        self.source.split('?').next().unwrap_or_default()
    }

    /// The fingerprint of its key.
    pub fn signer(&self) -> Option<String> {
        let der = BASE64_STANDARD.decode(self.key.as_ref()?).ok()?;
        Some(format!("sha256:{}", sha256(&der)))
    }
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text_of(locked: Locked) -> String {
        let plugins = [("desk".into(), locked)].into();
        Lockfile { plugins, ..Lockfile::default() }.into_text().unwrap()
    }

    #[test]
    fn a_damaged_or_newer_lock_is_refused() {
        let sound = text_of(Locked { sha256: sha256(b""), ..Locked::default() });
        for (text, expected) in [
            (sound.replace("e3b0", "../."), "a digest of `desk`"),
            (sound.replace("version = 1", "version = 2"), "newer Witwire"),
            (format!("<<<<<<< HEAD\n{sound}"), "version control"),
            (sound.clone() + "kee = 'x'", "unknown field `kee`"),
        ] {
            let error = format!("{:#}", Lockfile::parse(&text).err().unwrap());
            assert!(error.contains(expected), "{error}");
        }
    }

    proptest! {
        #[test]
        fn a_plugins_words_stay_text(version in "(?s:.){0,20}", line in "(?s:.){0,40}") {
            let locked = Locked { version, wire: vec![line], sha256: sha256(b""), ..Locked::default() };
            let read = Lockfile::parse(&text_of(locked.clone())).unwrap();
            prop_assert_eq!(&read.plugins["desk"], &locked);
        }
    }
}
