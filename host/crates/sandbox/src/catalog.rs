//! The plugins that have a name: the bundle's, and those in the user's plugin folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::component::{Component, Descriptor};
use super::engine::Sandbox;

#[derive(Clone)]
pub struct Listing {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub component: Arc<Component>,
}

/// As `plugin list --json` prints it. A bundled plugin has no path.
impl serde::Serialize for Listing {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let component = &self.component;
        let listing = serde_json::json!({
            "name": self.name, "kind": component.kind, "version": self.version, "sha256": component.sha256,
            "summary": self.summary, "path": component.path.as_ref().map(|path| path.to_string_lossy()),
        });
        listing.serialize(serializer)
    }
}

#[derive(Default)]
pub struct Catalog {
    pub plugins: BTreeMap<String, Listing>,
    /// Folders and files that did not load, and names that are taken twice. The rest still work.
    pub problems: Vec<String>,
    /// The files that did not load.
    pub broken: Vec<PathBuf>,
    /// The problem of each name that is taken twice.
    ambiguous: BTreeMap<String, String>,
}

impl Catalog {
    /// `bundle` has each bundled component's digest and bytes.
    pub async fn load(
        sandbox: &Arc<Sandbox>,
        bundle: &[(&str, &'static [u8])],
        folders: &[PathBuf],
    ) -> Self {
        let mut catalog = Self::default();
        for (sha256, bytes) in bundle {
            catalog.add(Component::bundled(sandbox, sha256, bytes)).await;
        }
        for folder in folders {
            match components_in(folder) {
                Ok(paths) => {
                    for path in paths {
                        let has_loaded = catalog.add(Component::read(sandbox, &path)).await;
                        catalog.broken.extend((!has_loaded).then_some(path));
                    }
                }
                Err(error) => catalog.problems.push(format!("{error:#}")),
            }
        }
        catalog
    }

    /// The plugin of this name. It fails where two have it, as either might be the wrong one.
    pub fn named(&self, name: &str) -> Result<Option<&Listing>> {
        match self.ambiguous.get(name) {
            Some(problem) => bail!("{problem}"),
            None => Ok(self.plugins.get(name)),
        }
    }

    /// Says whether the component loaded.
    async fn add(&mut self, component: Result<Component>) -> bool {
        let listings = match component {
            Ok(component) => Listing::all_in(&Arc::new(component)).await,
            Err(error) => Err(error),
        };
        let listings = listings.map_err(|error| self.problems.push(format!("{error:#}")));
        let Ok(listings) = listings else { return false };
        for listing in listings {
            let Some(first) = self.plugins.get(&listing.name) else {
                self.plugins.insert(listing.name.clone(), listing);
                continue;
            };
            let problem = format!(
                "two plugins are named `{}`, in {} and in {}; rename or remove one",
                listing.name,
                first.component.origin(),
                listing.component.origin()
            );
            self.problems.push(problem.clone());
            self.ambiguous.insert(listing.name, problem);
        }
        true
    }
}

impl Listing {
    /// What the plugin says of itself. `pin` is checked before any of its code runs for that.
    pub async fn descriptor(&self, pin: Option<&str>) -> Result<Descriptor> {
        let Self { name, component, .. } = self;
        if let Some(pin) = pin {
            ensure!(
                pin.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(&component.sha256),
                "`{name}` in {} has the sha256 {}, not the pinned {pin}; if you trust the new file, update `sha256`",
                component.origin(),
                component.sha256
            );
        }
        let descriptor =
            component.descriptors().await?.into_iter().find(|descriptor| descriptor.name == *name);
        descriptor.with_context(|| {
            format!("{} lists `{name}` but does not describe it; rebuild it", component.origin())
        })
    }

    /// From the component's index if it has one, which spares compiling it.
    pub async fn all_in(component: &Arc<Component>) -> Result<Vec<Listing>> {
        let listing = |name: &str, version: &str, summary: &str| Listing {
            name: name.to_owned(),
            version: version.to_owned(),
            summary: summary.to_owned(),
            component: component.clone(),
        };
        let lines = component.index.iter().flat_map(|index| index.lines());
        let indexed = lines.filter_map(|line| match line.splitn(4, '\t').collect::<Vec<_>>()[..] {
            [_kind, name, version, summary] => Some(listing(name, version, summary)),
            _ => None,
        });
        let indexed: Vec<_> = indexed.collect();
        if !indexed.is_empty() {
            return Ok(indexed);
        }
        Ok(component
            .descriptors()
            .await?
            .iter()
            .map(|plugin| listing(&plugin.name, &plugin.version, &plugin.summary))
            .collect())
    }
}

pub fn components_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.with_context(|| {
        format!("cannot read the plugin folder {}; mend `plugin_dirs`", folder.display())
    })?;
    // Hidden files are an editor's or a copy's leftovers.
    let is_hidden = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == "wasm") && !is_hidden(path)
    });
    paths.sort();
    Ok(paths)
}
