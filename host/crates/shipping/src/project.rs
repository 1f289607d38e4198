//! A config and its lock, and the changes to them that a user can accept.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use toml_edit::{DocumentMut, Item, Table, TableLike, value};
use witwire_authoring::info::{Info, info};
use witwire_host::lockfile::{Locked, Lockfile, is_sha256};
use witwire_host::{Host, Kind, Rewrite, Secrets, is_plugin_name, read_lock, suggestion};

use crate::source::{Place, Source};
use crate::{Candidate, Changes, PublicKey};

pub struct Project<'a> {
    host: &'a Host,
    /// The config file, which need not exist yet.
    path: PathBuf,
    lock: Lockfile,
}

/// A version of a plugin that is ready to be accepted.
pub struct Addition {
    pub name: String,
    pub candidate: Candidate,
    pub info: Info,
    /// None if the plugin is new here.
    pub changes: Option<Changes>,
    pub connection: Connection,
}

/// Keys for the table of a target with the plugin's name.
#[derive(Default)]
pub struct Connection {
    pub endpoint: Option<String>,
    pub api_key_env: Option<String>,
}

impl<'a> Project<'a> {
    /// `host` has the config at `path`.
    pub fn open(host: &'a Host, path: PathBuf) -> Result<Self> {
        Ok(Self { lock: read_lock(&path)?, host, path })
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// The plugins that the config has added: all, or the one with this name.
    pub fn names(&self, only: Option<&str>) -> Result<Vec<String>> {
        let all = self.host.config.plugins.keys();
        match only {
            Some(name) if !self.host.config.plugins.contains_key(name) => {
                let nearest = suggestion(name, all.map(String::as_str));
                bail!("{} has no `{name}` under [plugins]{nearest}", self.path.display())
            }
            _ => Ok(all.filter(|name| only.is_none_or(|only| only == *name)).cloned().collect()),
        }
    }

    /// The entries of the config that use a plugin.
    pub fn users(&self, plugin: &str) -> Vec<String> {
        let entries = self.entries().filter(|(_, _, used)| *used == plugin);
        entries.map(|(kind, name, _)| format!("[{kind}s.{name}]")).collect()
    }

    /// The kind, the name and the plugin of each.
    fn entries(&self) -> impl Iterator<Item = (Kind, &str, &str)> {
        let config = &self.host.config;
        let targets = config.targets.iter().map(|(name, it)| (Kind::Target, &**name, &*it.plugin));
        let others = [Kind::Converter, Kind::Normalizer, Kind::Scorer].into_iter();
        targets.chain(others.flat_map(move |kind| {
            config.named(kind).iter().map(move |(name, it)| (kind, &**name, &*it.plugin))
        }))
    }

    /// Under a name that is added already, this is an update from another source.
    pub async fn addition(
        &self,
        source: &str,
        name: Option<&str>,
        key: Option<PublicKey>,
        sha256: Option<&str>,
        connection: Connection,
    ) -> Result<Addition> {
        ensure!(
            name.is_none_or(is_plugin_name),
            "--as takes up to 64 lower-case letters, digits and hyphens"
        );
        let is_url = |text: &str| url::Url::parse(text).is_ok_and(|url| url.has_host());
        ensure!(
            connection.endpoint.as_deref().is_none_or(is_url),
            "--endpoint takes a whole URL, such as https://example.com/v1"
        );
        let pin = sha256.map(|it| it.trim().trim_start_matches("sha256:").to_ascii_lowercase());
        ensure!(pin.as_deref().is_none_or(is_sha256), "--sha256 takes 64 hexadecimal digits");
        let mut wanted = Locked {
            source: self.as_in_config(source)?,
            plugin: name.unwrap_or_default().into(),
            sha256: pin.unwrap_or_default(),
            key: key.map(|key| key.to_base64()),
            ..Locked::default()
        };
        // The name may show only in the component, and with the name its key.
        let mut candidate = Candidate::fetch(self.host, self.folder(), &wanted).await?;
        let name = name.map_or(candidate.locked.plugin.clone(), str::to_owned);
        self.check_free(&name)?;
        if let Some(locked) =
            self.lock.plugins.get(&name).filter(|it| it.key.is_some() && it.key != wanted.key)
        {
            ensure!(
                wanted.key.is_none(),
                "the lock has another key for `{name}`; if its publisher has changed keys, run `witwire plugin remove {name}` first"
            );
            wanted.key = locked.key.clone();
            candidate = Candidate::fetch(self.host, self.folder(), &wanted).await?;
        }
        ensure!(
            connection.keys().next().is_none() || candidate.listing.component.kind == Kind::Target,
            "only a target has an endpoint or a key, and `{name}` is a {}",
            candidate.listing.component.kind
        );
        Ok(Addition { connection, ..self.review(&name, candidate).await? })
    }

    /// A typed path starts where the user is, and one in the config where the config is.
    fn as_in_config(&self, source: &str) -> Result<String> {
        let (here, folder) = (&self.host.environment.folder, self.folder());
        let Source { place: Place::File(path), plugin } = Source::parse(source)? else {
            return Ok(source.into());
        };
        let (path, folder) = (std::path::absolute(here.join(path))?, std::path::absolute(folder)?);
        let path =
            path.strip_prefix(folder).map_or(path.clone(), |inner| Path::new(".").join(inner));
        let path = path.to_str().context("the path is not UTF-8")?;
        Ok(plugin.map_or(path.into(), |plugin| format!("{path}#{plugin}")))
    }

    /// An added plugin must not take the place of another.
    fn check_free(&self, name: &str) -> Result<()> {
        let is_listed = self.host.catalog.plugins.get(name).is_some_and(|it| it.locked.is_none());
        let is_entry = self.entries().any(|(_, own, plugin)| own == name && plugin != name);
        ensure!(
            !is_listed && !is_entry && !self.host.config.routes.contains_key(name),
            "the name `{name}` is taken here; choose another with --as NAME"
        );
        Ok(())
    }

    /// What the plugin's source has now, unless that is locked already and may do no more.
    pub async fn update(&self, name: &str) -> Result<Option<Addition>> {
        let source = &self.host.config.plugins[name];
        // Without its entry, the key and the wire that the user accepted are unknown.
        let old = self.lock.plugins.get(name).with_context(|| {
            format!(
                "the lock does not have it; restore the lock, or run `witwire plugin add {source} --as {name}`, with --key if it is signed"
            )
        })?;
        let (source, plugin, key) = (source.clone(), old.plugin.clone(), old.key.clone());
        let wanted = Locked { source, plugin, key, ..Locked::default() };
        self.check_free(name)?;
        let addition =
            self.review(name, Candidate::fetch(self.host, self.folder(), &wanted).await?).await?;
        let (new, is_wider) =
            (&addition.candidate.locked, addition.changes.as_ref().is_some_and(Changes::is_wider));
        let is_locked =
            (&old.source, &old.sha256, &old.manifest) == (&new.source, &new.sha256, &new.manifest);
        if is_locked && !is_wider {
            return addition.candidate.keep(self.host).map(|()| None);
        }
        Ok(Some(addition))
    }

    async fn review(&self, name: &str, mut candidate: Candidate) -> Result<Addition> {
        let (info, wire) = self.describe(name, &candidate.locked).await?;
        candidate.locked.wire = wire;
        let mut changes = None;
        if let Some((old, new)) = self.lock.plugins.get(name).zip(info.plugins.first()) {
            let before = async {
                let fetched = match self.host.cache().has_component(&old.sha256) {
                    true => None,
                    false => Some(Candidate::fetch(self.host, self.folder(), old).await?),
                };
                self.describe(name, fetched.as_ref().map_or(old, |it| &it.locked)).await
            };
            let before = before.await.ok().map(|(info, _)| info);
            if let Some(before) = &before {
                ensure!(
                    before.kind == info.kind,
                    "`{name}` is a {}, and the new version a {}; add that under another name",
                    before.kind,
                    info.kind
                );
            }
            let before = before.as_ref().and_then(|it| it.plugins.first());
            changes = Some(Changes::between((old, before), (&candidate.locked, new)));
        }
        Ok(Addition {
            name: name.into(),
            candidate,
            info,
            changes,
            connection: Connection::default(),
        })
    }

    /// What a version says of itself, and all that it may send under any entry that uses it.
    async fn describe(&self, name: &str, locked: &Locked) -> Result<(Info, Vec<String>)> {
        let mut config = self.host.config.clone();
        config.locked.insert(name.into(), locked.clone());
        config.targets.values_mut().for_each(|target| target.wire = None);
        let host = self.host.beside(config, Secrets::Placeholders).await;
        let (own, mut wire) = (info(&host, name).await?, Vec::new());
        wire.extend(own.plugins.iter().flat_map(|it| it.permissions.clone()));
        for (kind, entry, _) in self.entries().filter(|(_, _, plugin)| *plugin == name) {
            for plugin in info(&host, entry).await?.plugins {
                if let Some(error) = plugin.error {
                    bail!(
                        "version {} does not load with [{kind}s.{entry}], so mend that first: {error}",
                        locked.version
                    );
                }
                wire.extend(plugin.permissions);
            }
        }
        let mut seen = BTreeSet::new();
        wire.retain(|line| seen.insert(line.clone()));
        Ok((own, wire))
    }

    /// Fetches what the lock names and the cache lacks. Gives each plugin, and whether it was fetched.
    pub async fn sync(&self) -> Result<Vec<(&str, &Locked, bool)>> {
        let (mut synced, mut fetched) = (Vec::new(), Vec::new());
        for name in self.host.config.plugins.keys() {
            let locked = self.host.config.locked.get(name).with_context(|| {
                format!("the lock does not have `{name}` from this source; restore the lock, or run `witwire plugin update {name}` if you changed the source")
            })?;
            let is_missing = !self.host.cache().has_component(&locked.sha256);
            if is_missing {
                fetched.push(Candidate::fetch(self.host, self.folder(), locked).await?);
            }
            synced.push((name.as_str(), locked, is_missing));
        }
        fetched.iter().try_for_each(|candidate| candidate.keep(self.host))?;
        Ok(synced)
    }

    pub fn accept(&self, additions: &[Addition]) -> Result<()> {
        let edit = |config: &mut DocumentMut, lock: &mut Lockfile| {
            for Addition { name, candidate, connection, .. } in additions {
                ensure!(
                    lock.plugins.get(name) == self.lock.plugins.get(name),
                    "another command has changed `{name}` meanwhile; run this one again"
                );
                lock.plugins.insert(name.clone(), candidate.locked.clone());
                set(table(config.as_table_mut(), "plugins")?, name, &candidate.locked.source);
                for (key, text) in connection.keys() {
                    let target = table(table(config.as_table_mut(), "targets")?, name)?;
                    set(target, "plugin", name);
                    set(target, key, text);
                }
            }
            Ok(())
        };
        self.rewrite(edit, || additions.iter().try_for_each(|it| it.candidate.keep(self.host)))
    }

    /// Entries that use it stay, as they hold the user's own settings.
    pub fn remove(&self, name: &str) -> Result<()> {
        if !self.lock.plugins.contains_key(name) {
            self.names(Some(name))?;
        }
        let edit = |config: &mut DocumentMut, lock: &mut Lockfile| {
            lock.plugins.remove(name);
            config.get_mut("plugins").and_then(Item::as_table_like_mut).map(|it| it.remove(name));
            Ok(())
        };
        self.rewrite(edit, || Ok(()))
    }

    /// Both files are written out before `prepare` runs, and only then put in place.
    fn rewrite(
        &self,
        edit: impl FnOnce(&mut DocumentMut, &mut Lockfile) -> Result<()>,
        prepare: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Where a folder can be locked, commands that run at once do not undo each other.
        let _turn = File::open(self.folder()).ok().filter(|folder| folder.lock().is_ok());
        let mut lock = read_lock(&self.path)?;
        let config = Rewrite::of_config(&self.path, |config| edit(config, &mut lock))?;
        let lock = Rewrite::new(&Lockfile::beside(&self.path), &lock.into_text()?)?;
        prepare()?;
        lock.commit()?;
        config.commit()
    }
}

impl Connection {
    fn keys(&self) -> impl Iterator<Item = (&str, &str)> {
        let keys = [("endpoint", &self.endpoint), ("api_key_env", &self.api_key_env)];
        keys.into_iter().filter_map(|(key, text)| Some((key, text.as_deref()?)))
    }
}

fn table<'t>(parent: &'t mut dyn TableLike, key: &str) -> Result<&'t mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut blank = Table::new();
        blank.set_implicit(true);
        parent.insert(key, Item::Table(blank));
    }
    parent
        .get_mut(key)
        .and_then(Item::as_table_like_mut)
        .with_context(|| format!("`{key}` is not a table"))
}

/// Keeps the comments around a key that is there.
fn set(table: &mut dyn TableLike, key: &str, text: &str) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) if old.as_str() == Some(text) => {}
        Some(old) => {
            let decor = old.decor().clone();
            *old = text.into();
            *old.decor_mut() = decor;
        }
        None => drop(table.insert(key, value(text))),
    }
}
