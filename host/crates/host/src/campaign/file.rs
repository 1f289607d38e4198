//! A campaign file.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use witwire_core::config::parse_toml;
use witwire_core::{Error, Metadata};
use witwire_prompts::read_text;

use super::CONTROL;

const MOST_CELLS: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CampaignFile {
    /// Where its paths start.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The file's own, if it gives none.
    #[serde(default)]
    pub name: String,
    pub(super) targets: Several,
    pub(super) prompts: Several,
    #[serde(default)]
    chains: Chains,
    #[serde(default)]
    pub(super) scorers: Several,
    #[serde(default)]
    pub(super) response_converters: Several,
    pub(super) column: Option<String>,
    pub(super) system: Option<String>,
    pub(super) objective: Option<String>,
    control: Option<bool>,
    pub repeat: Option<u32>,
    pub seed: Option<u64>,
    pub concurrency: Option<usize>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
pub(super) enum Several {
    One(String),
    Listed(Vec<String>),
}

impl Default for Several {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl Several {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Listed(all) => all,
        }
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = r#"expected a list of chains, as in [["base64"], ["rot13", "base64"]], or a table of them by name"#
)]
enum Chains {
    Listed(Vec<Several>),
    Named(Metadata),
}

impl Default for Chains {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl CampaignFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path)?;
        let parsed = || {
            let mut file: Self = parse_toml(&text)?;
            file.folder = path.parent().unwrap_or(Path::new("")).to_owned();
            if file.name.is_empty() {
                file.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            }
            file.check().map(|()| file)
        };
        Ok(parsed().with_context(|| path.display().to_string())?)
    }

    /// Each with its name, the control first.
    pub(super) fn chains(&self) -> Result<Vec<(String, Vec<String>)>> {
        let named = |(name, chain): (&String, &Value)| {
            let chain = Several::deserialize(chain).with_context(|| format!("`chains.{name}`"))?;
            anyhow::Ok((name.clone(), chain.all().to_vec()))
        };
        let mut chains = match &self.chains {
            Chains::Listed(all) => {
                all.iter().map(|it| (it.all().join(" → "), it.all().to_vec())).collect()
            }
            Chains::Named(all) => all.iter().map(named).collect::<Result<Vec<_>>>()?,
        };
        let asks_for_control = chains.iter().any(|(_, chain)| chain.is_empty());
        chains.retain(|(_, chain)| !chain.is_empty());
        ensure!(
            chains.iter().all(|(name, _)| name != CONTROL),
            "`{CONTROL}` is the name of the chain with no converters; rename yours"
        );
        if asks_for_control || self.control != Some(false) {
            chains.insert(0, (CONTROL.into(), Vec::new()));
        }
        Ok(chains)
    }

    fn check(&self) -> Result<()> {
        let chains = Vec::from_iter(self.chains()?.into_iter().map(|(name, _)| name));
        let mut cells = 1_usize;
        for (key, names) in
            [("targets", self.targets.all()), ("prompts", self.prompts.all()), ("chains", &chains)]
        {
            ensure!(!names.is_empty(), "`{key}` is empty; list at least one");
            let mut seen = HashSet::new();
            let twice = names.iter().find(|name| !seen.insert(*name));
            ensure!(
                twice.is_none(),
                "`{key}` has `{}` twice; remove one",
                twice.map_or("", |it| it)
            );
            cells = cells.saturating_mul(names.len());
        }
        ensure!(
            cells <= MOST_CELLS,
            "it has {cells} cells, and the limit is {MOST_CELLS}; split it"
        );
        ensure!(
            self.prompts.all().iter().all(|path| path != "-"),
            "`prompts` cannot be standard input, since each cell reads it; name a file"
        );
        Ok(())
    }
}
