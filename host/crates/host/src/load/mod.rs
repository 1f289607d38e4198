//! Turns SPECs and the config into loaded, configured plugins.

mod config_file;
mod contract;
mod credentials;
mod files;
mod helpers;
mod plan;
mod remote;
mod replace;
mod sources;
mod target;
mod tools;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
#[cfg(test)]
pub(crate) use config_file::edit_text;
pub use config_file::{Rewrite, read_config, read_lock};
pub use plan::Recipe;
pub use replace::Replacement;
pub use sources::{Sources, Stamp};
use witwire_core::config::{Config, PluginConfig};
use witwire_core::lockfile::Locked;
use witwire_core::spec::{Spec, component_path};
use witwire_core::{Environment, Error, Identity, Kind, Metadata, Secrets, lock, suggestion};
use witwire_record::Record;
use witwire_sandbox::settings::Schema;
use witwire_sandbox::{Cache, Catalog, Component, ConfigFile, Descriptor, Listing, Sandbox};

use crate::turn::Target;

/// How deep plugins may name other plugins. Past it, they name each other in a circle.
const DEEPEST: usize = 8;

/// Each bundled component's digest and bytes.
static BUNDLE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// A config, and the sandbox in which the plugins that it names are loaded. Hosts share nothing.
pub struct Host {
    pub config: Config,
    pub catalog: Catalog,
    pub environment: Environment,
    pub sources: Sources,
    sandbox: Arc<Sandbox>,
    components: Mutex<HashMap<PathBuf, Arc<Component>>>,
    /// One for each SPEC, so that all its users share its pace and its token.
    targets: Mutex<HashMap<String, Arc<Target>>>,
    used: Mutex<Config>,
    /// Only in a replay.
    replacements: Option<Vec<Replacement>>,
}

/// Where a SPEC was written.
#[derive(Clone, Copy)]
struct Place<'a> {
    folder: &'a Path,
    depth: usize,
}

/// A plugin that is found, with its settings gathered but not yet checked.
struct Draft {
    component: Arc<Component>,
    locked: Option<Arc<Locked>>,
    descriptor: Descriptor,
    settings: Metadata,
    /// The folder in which the paths of each setting start.
    folders: BTreeMap<String, PathBuf>,
}

impl Host {
    /// Finds the plugins. Each is compiled when it is first used.
    pub async fn new(config: Config, environment: Environment) -> Result<Self, Error> {
        let host = Self::on(Arc::new(Sandbox::new(&environment)?), config, environment).await;
        for problem in &host.catalog.problems {
            (host.environment.notify)(&format!("warning: {problem}"));
        }
        Ok(host)
    }

    /// A host with another config, which shares this one's sandbox.
    pub async fn beside(&self, config: Config, secrets: Secrets) -> Self {
        Self::on(self.sandbox.clone(), config, Environment { secrets, ..self.environment.clone() })
            .await
    }

    /// Opens the record in a SQLite file or at a `postgres://` URL, or makes one there.
    pub fn record(&self, location: &str) -> Result<Record, Error> {
        Record::create(location, &self.environment)
    }

    pub fn cache(&self) -> &Cache {
        self.sandbox.cache()
    }

    /// The plugins in a component that is in no file. `origin` names it in messages.
    pub async fn listings(&self, origin: &str, bytes: Vec<u8>) -> Result<Vec<Listing>> {
        let component = Component::of_bytes(&self.sandbox, Path::new(origin), bytes);
        let component = component.with_context(|| format!("{origin} is no Witwire plugin"))?;
        Listing::all_in(&Arc::new(component)).await
    }

    async fn on(sandbox: Arc<Sandbox>, config: Config, environment: Environment) -> Self {
        let own = config.plugin_dirs.iter().map(|path| config.folder.join(path));
        let mut folders: Vec<_> = own.chain(environment.plugin_dirs.iter().cloned()).collect();
        folders.dedup();
        let sources = Sources::default();
        folders.iter().for_each(|folder| sources.note(folder));
        let added =
            config.locked.values().filter_map(|it| sandbox.cache().component_path(&it.sha256));
        added.for_each(|path| sources.note(&path));
        let used = Config {
            plugin_dirs: config.plugin_dirs.clone(),
            span_markers: config.span_markers.clone(),
            ..Config::default()
        };
        Self {
            catalog: Catalog::load(&sandbox, BUNDLE, &folders, &config).await,
            components: Mutex::default(),
            targets: Mutex::default(),
            used: Mutex::new(used),
            replacements: None,
            config,
            environment,
            sources,
            sandbox,
        }
    }

    /// The part of the config that has been loaded, without any entry that holds a credential, and
    /// with every token command emptied.
    pub(crate) fn used_config(&self) -> Config {
        lock(&self.used).clone()
    }

    fn typed(&self) -> Place<'_> {
        Place { folder: &self.environment.folder, depth: 0 }
    }

    /// The plugins that a name or a path stands for: one, or all of a file's. `kind` shapes the errors.
    pub async fn find(
        &self,
        name: &str,
        kind: Option<Kind>,
        folder: &Path,
    ) -> Result<Vec<Listing>> {
        let listings = match component_path(name) {
            Some((path, wanted)) => {
                let mut listings = Listing::all_in(&self.component(&folder.join(path))?).await?;
                if let Some(wanted) = wanted {
                    let names: Vec<_> =
                        listings.iter().map(|listing| listing.name.clone()).collect();
                    listings.retain(|listing| listing.name == wanted);
                    let nearest = suggestion(wanted, names.iter().map(String::as_str));
                    ensure!(
                        !listings.is_empty(),
                        "{path} has no plugin `{wanted}` (it has {}){nearest}",
                        names.join(", ")
                    );
                }
                listings
            }
            None => {
                vec![self.catalog.named(name)?.with_context(|| self.unknown(name, kind))?.clone()]
            }
        };
        if let Some((kind, found)) =
            kind.zip(listings.first().map(|listing| listing.component.kind))
        {
            ensure!(
                found == kind,
                "`{name}` is a {found}, and a {kind} is needed here; `witwire plugin list` shows each plugin's kind"
            );
        }
        Ok(listings)
    }

    fn unknown(&self, name: &str, kind: Option<Kind>) -> String {
        if self.config.targets.get(name).is_some_and(|target| target.plugin == name) {
            return format!("its plugin `{name}` is not there; add it with `witwire plugin add`");
        }
        let plugins = self
            .catalog
            .plugins
            .values()
            .filter(|listing| kind.is_none_or(|kind| listing.component.kind == kind));
        let targets = self.config.targets.keys().filter(|_| kind == Some(Kind::Target));
        let configured =
            kind.into_iter().flat_map(|kind| self.config.named(kind).keys()).chain(targets);
        let nearest = suggestion(
            name,
            plugins
                .map(|listing| &listing.name)
                .chain(configured)
                .map(String::as_str)
                .filter(|known| *known != name),
        );
        let what = kind.map_or("plugin".to_owned(), |kind| kind.to_string());
        format!(
            "there is no {what} named `{name}` in the config or in `witwire plugin list`{nearest}"
        )
    }

    fn component(&self, path: &Path) -> Result<Arc<Component>> {
        if let Some(component) = lock(&self.components).get(path) {
            return Ok(component.clone());
        }
        self.sources.note(path);
        let component = Arc::new(Component::read(&self.sandbox, path)?);
        lock(&self.components).insert(path.to_owned(), component.clone());
        Ok(component)
    }

    /// Finds the plugin of `entry`, and lays the SPEC's settings over the entry's.
    async fn draft(
        &self,
        kind: Kind,
        entry: &PluginConfig,
        is_configured: bool,
        spec: &Spec,
        place: Place<'_>,
    ) -> Result<Draft> {
        ensure!(
            place.depth <= DEEPEST,
            "plugins name each other in a circle, or more than {DEEPEST} deep"
        );
        let folder = if is_configured { &self.config.folder } else { place.folder };
        let (listings, pin) = match self.replaced(kind, &spec.name, &entry.plugin, folder).await {
            Some(listings) => (listings, None),
            None => (self.find(&entry.plugin, Some(kind), folder).await?, entry.sha256.as_deref()),
        };
        let [listing] = listings.as_slice() else {
            let names: Vec<_> = listings.iter().map(|listing| listing.name.as_str()).collect();
            bail!(
                "{} holds several plugins ({}); pick one as {0}#NAME",
                entry.plugin,
                names.join(", ")
            );
        };
        let descriptor = listing.descriptor(pin).await?;
        if let Some(locked) = &listing.locked {
            // As it may be stored.
            let locked = Locked { source: locked.reference().into(), ..Locked::clone(locked) };
            lock(&self.used).locked.insert(listing.name.clone(), locked);
        }

        let schema = Schema(&descriptor.config_schema);
        let typed =
            spec.settings(|key, text| key.ends_with("_target") || schema.takes_text(key, text));
        let folders = entry.config.keys().map(|key| (key.clone(), folder.to_owned()));
        let folders =
            folders.chain(typed.keys().map(|key| (key.clone(), place.folder.to_owned()))).collect();
        Ok(Draft {
            component: listing.component.clone(),
            locked: listing.locked.clone(),
            settings: entry.config.clone().into_iter().chain(typed).collect(),
            descriptor,
            folders,
        })
    }

    /// Checks the settings, and reads the files that they name.
    async fn files(&self, draft: &Draft) -> Result<Vec<ConfigFile>> {
        let (schema, name) = (draft.schema(), &draft.descriptor.name);
        let needs_none = draft.settings.is_empty() && schema.0.get("required").is_none();
        if !needs_none {
            schema.check_once(&draft.settings, self.sandbox.cache()).map_err(|error| {
                anyhow::anyhow!("{error} (`witwire plugin info {name}` lists its settings)")
            })?;
        }
        let mut read = Vec::new();
        for (key, value) in &draft.settings {
            let files = files::for_setting(schema, key, value, draft.folder(key), self).await;
            read.extend(files.with_context(|| format!("`{key}`"))?);
        }
        Ok(read)
    }
}

impl Draft {
    fn schema(&self) -> Schema<'_> {
        Schema(&self.descriptor.config_schema)
    }

    fn folder(&self, key: &str) -> &Path {
        self.folders.get(key).map_or(Path::new(""), PathBuf::as_path)
    }

    /// Takes out a setting that is meant for the host, unless the plugin has one of that name.
    fn take<T: serde::de::DeserializeOwned>(&mut self, key: &str, into: &mut T) -> Result<()> {
        if self.schema().properties().all(|(own, _)| own != key)
            && let Some(value) = self.settings.shift_remove(key)
        {
            let listed = || serde_json::from_value(serde_json::Value::Array(vec![value.clone()]));
            *into = serde_json::from_value(value.clone())
                .or_else(|error| listed().map_err(|_| error))
                .with_context(|| format!("`{key}`"))?;
        }
        Ok(())
    }

    fn identity(
        &self,
        files: &[ConfigFile],
        delegates: BTreeMap<String, Arc<Identity>>,
    ) -> Arc<Identity> {
        let identity = Identity {
            id: String::new(),
            name: self.descriptor.name.clone(),
            version: self.descriptor.version.clone(),
            sha256: self.component.sha256.clone(),
            reference: self.locked.as_ref().map(|locked| locked.reference().into()),
            signer: self.locked.as_ref().and_then(|locked| locked.signer()),
            config: self.settings.clone(),
            files: files
                .iter()
                .map(|file| {
                    (format!("{}/{}", file.key, file.name), file.content.sha256.to_string())
                })
                .collect(),
            delegates,
            wire: None,
        };
        identity.sealed()
    }
}

/// "converter `french` (translation)", for the start of an error.
fn title(kind: Kind, name: &str, plugin: &str) -> String {
    if name == plugin { format!("{kind} `{name}`") } else { format!("{kind} `{name}` ({plugin})") }
}
