//! What a Python `Host` holds: where its config is, the plugins that it has loaded, and its record.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};
use witwire_host::config::Config;
use witwire_host::lockfile::Lockfile;
use witwire_host::plugins::{Chain, Normalizer, Scorer, Sources};
use witwire_host::{Environment, Error, Plan, Secrets, Shelf, lock, read_config};

use crate::job::warn;
use crate::memory::{Location, Memory};
use crate::problem::Problem;
use crate::turns::Chat;
use crate::written;

#[derive(Deserialize)]
pub struct Options {
    config_file: Option<PathBuf>,
    config: Option<Value>,
    memory: Option<String>,
    env: HashMap<String, String>,
    concurrency: usize,
}

pub enum Origin {
    File(PathBuf),
    /// `witwire.toml`, which need not exist.
    Usual(PathBuf),
    Tables(Box<Config>),
}

pub struct Host {
    pub origin: Origin,
    pub environment: Environment,
    pub location: Location,
    /// One for each send that may be under way.
    pub permits: Semaphore,
    loaded: Mutex<Option<Arc<Loaded>>>,
    loading: tokio::sync::Mutex<()>,
    memory: Mutex<Option<Arc<Memory>>>,
    /// Each holds the record while it is open.
    chats: Mutex<Vec<Weak<Chat>>>,
}

/// One version of the config and the plugins.
pub struct Loaded {
    pub host: witwire_host::Host,
    pub plans: Shelf<Arc<Plan>>,
    pub chains: Shelf<Chain>,
    pub normalizers: Shelf<Normalizer>,
    pub scorers: Shelf<Scorer>,
    keyless: OnceCell<witwire_host::Host>,
    config_files: Sources,
}

impl Host {
    /// Checks the config, and starts no thread.
    pub fn new(options: Options) -> Result<Self, Problem> {
        let (own, process) = (options.env, witwire::process::environment());
        let inherited = process.variables.clone();
        let environment = Environment {
            variables: Arc::new(move |name| own.get(name).cloned().or_else(|| inherited(name))),
            notify: Arc::new(warn),
            concurrency: written::concurrency(options.concurrency)?,
            ..process
        };
        let folder = &environment.folder;
        let origin = match (options.config, options.config_file) {
            (Some(tables), _) => Origin::Tables(Config::from_json(&tables, folder)?.into()),
            (None, Some(path)) => Origin::File(folder.join(path)),
            (None, None) => Origin::Usual(folder.join("witwire.toml")),
        };
        let memory = options.memory.or_else(|| environment.variable("WITWIRE_MEMORY"));
        let host = Self {
            location: Location::new(memory.as_deref().unwrap_or("witwire.db"), folder)?,
            permits: Semaphore::new(environment.concurrency),
            loaded: Mutex::default(),
            loading: Default::default(),
            memory: Mutex::default(),
            chats: Mutex::default(),
            origin,
            environment,
        };
        host.config()?;
        Ok(host)
    }

    pub fn config_file(&self) -> Option<PathBuf> {
        match &self.origin {
            Origin::File(path) => Some(path.clone()),
            Origin::Usual(path) => path.exists().then(|| path.clone()),
            Origin::Tables(_) => None,
        }
    }

    pub fn config(&self) -> Result<Config, Error> {
        match &self.origin {
            Origin::Tables(config) => Ok(Config::clone(config)),
            _ => self.config_file().map_or(Ok(Config::default()), |path| read_config(&path)),
        }
    }

    /// Loads anew if a file has changed, so that a notebook never tests a plugin's earlier build.
    pub async fn loaded(&self) -> Result<Arc<Loaded>, Error> {
        let _alone = self.loading.lock().await;
        let earlier = lock(&self.loaded).clone();
        if let Some(loaded) = earlier.clone().filter(|loaded| !loaded.has_changed()) {
            return Ok(loaded);
        }
        let config_files = Sources::default();
        if let Origin::File(path) | Origin::Usual(path) = &self.origin {
            config_files.note(path);
            config_files.note(&Lockfile::beside(path));
        }
        let (config, environment) = (self.config()?, self.environment.clone());
        let (plans, chains, normalizers, scorers, keyless) = Default::default();
        let host = Box::pin(witwire_host::Host::new(config, environment)).await?;
        let loaded = Loaded { host, plans, chains, normalizers, scorers, keyless, config_files };
        Ok(lock(&self.loaded).insert(Arc::new(loaded)).clone())
    }

    /// The record, which is made if there is none.
    pub fn memory(&self) -> Result<Arc<Memory>, Error> {
        let mut memory = lock(&self.memory);
        if let Some(open) = memory.take().filter(|open| open.is_usable()) {
            return Ok(memory.insert(open).clone());
        }
        Ok(memory.insert(self.location.open(&self.environment)?.into()).clone())
    }

    /// None if nothing was ever sent.
    pub fn existing_memory(&self) -> Result<Option<Arc<Memory>>, Error> {
        self.location.may_exist().then(|| self.memory()).transpose()
    }

    pub fn chat(&self, id: Option<String>) -> Arc<Chat> {
        let (chat, mut chats) = (Arc::new(Chat::new(id)), lock(&self.chats));
        if chats.len() == chats.capacity() {
            chats.retain(|chat| chat.strong_count() > 0);
        }
        chats.push(Arc::downgrade(&chat));
        chat
    }

    /// Lets go of the record and the plugins, until the next call.
    pub fn close(&self) {
        let chats: Vec<_> = lock(&self.chats).iter().filter_map(Weak::upgrade).collect();
        chats.iter().for_each(|chat| chat.let_go());
        drop((lock(&self.memory).take(), lock(&self.loaded).take()));
    }
}

impl Loaded {
    /// For calls that send nothing, and so need no key.
    pub async fn keyless(&self) -> &witwire_host::Host {
        let load = || Box::pin(self.host.beside(self.host.config.clone(), Secrets::Placeholders));
        self.keyless.get_or_init(load).await
    }

    fn has_changed(&self) -> bool {
        let hosts = [&self.host].into_iter().chain(self.keyless.get());
        hosts.map(|host| &host.sources).chain([&self.config_files]).any(Sources::have_changed)
    }
}
