//! The plugins that have a name: the bundle's, those in the user's folders, and added ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use witwire_core::config::Config;
use witwire_core::lockfile::Locked;

use super::component::{Component, Descriptor, read_file};
use super::engine::Sandbox;

#[derive(Clone)]
pub struct Listing {
    pub name: String,
    /// Its name in its component, which differs if it was added under another.
    pub own_name: String,
    /// If it was added.
    pub locked: Option<Arc<Locked>>,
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
            "reference": self.locked.as_ref().map(|locked| locked.reference()),
            "signer": self.locked.as_ref().and_then(|locked| locked.signer()),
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
    /// The problem of each name that is taken twice, or was added and does not load.
    unusable: BTreeMap<String, String>,
}

impl Catalog {
    /// `bundle` has each bundled component's digest and bytes.
    pub async fn load(
        sandbox: &Arc<Sandbox>,
        bundle: &[(&str, &'static [u8])],
        folders: &[PathBuf],
        config: &Config,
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
        for name in config.plugins.keys().chain(config.locked.keys()).collect::<BTreeSet<_>>() {
            match Listing::added(sandbox, name, config.locked.get(name)).await {
                Ok(listing) => catalog.list(listing),
                Err(error) => catalog.refuse(name, format!("the added plugin `{name}`: {error:#}")),
            }
        }
        catalog
    }

    /// The plugin of this name. It fails where two have it, as either might be the wrong one.
    pub fn named(&self, name: &str) -> Result<Option<&Listing>> {
        match self.unusable.get(name) {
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
        listings.into_iter().for_each(|listing| self.list(listing));
        true
    }

    fn list(&mut self, listing: Listing) {
        let Some(first) = self.plugins.get(&listing.name) else {
            self.plugins.insert(listing.name.clone(), listing);
            return;
        };
        let [first, second] = [first, &listing].map(|it| match &it.locked {
            Some(locked) => locked.reference().to_owned(),
            None => it.component.origin(),
        });
        let name = &listing.name;
        self.refuse(
            name,
            format!(
                "two plugins are named `{name}`, in {first} and in {second}; rename or remove one"
            ),
        );
    }

    fn refuse(&mut self, name: &str, problem: String) {
        self.problems.push(problem.clone());
        self.unusable.insert(name.into(), problem);
    }
}

impl Listing {
    /// The locked version and no other. Its digest is checked before any of its code runs.
    async fn added(sandbox: &Arc<Sandbox>, name: &str, locked: Option<&Locked>) -> Result<Self> {
        const SYNC: &str = "run `witwire plugin sync`";
        let locked = locked.with_context(|| {
            format!(
                "the lock does not have it from this source; restore the lock, or run `witwire plugin update {name}` if you changed the source"
            )
        })?;
        let path = locked.file.clone().or(sandbox.cache.component_path(&locked.sha256));
        let path = path.filter(|path| path.is_file());
        let path = path.with_context(|| format!("it is not in the cache; {SYNC}"))?;
        let bytes = read_file(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let component = Component::of_bytes(sandbox, &path, bytes).ok();
        let component = component.filter(|component| component.sha256 == locked.sha256);
        let component = component.with_context(|| {
            format!("{} does not have the locked digest; {SYNC}", path.display())
        })?;
        let mut listings = Self::all_in(&Arc::new(component)).await?.into_iter();
        let listing = listings.find(|listing| listing.name == locked.plugin);
        let listing = listing.with_context(|| format!("it holds no plugin `{}`", locked.plugin))?;
        Ok(Self { name: name.into(), locked: Some(Arc::new(locked.clone())), ..listing })
    }

    /// What the plugin says of itself. `pin` is checked before any of its code runs for that.
    pub async fn descriptor(&self, pin: Option<&str>) -> Result<Descriptor> {
        let Self { own_name: name, component, .. } = self;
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
            own_name: name.to_owned(),
            locked: None,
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
