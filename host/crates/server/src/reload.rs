//! Loads the config and the plugins again when their files change.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use witwire_host::config::Config;
use witwire_host::lockfile::Lockfile;
use witwire_host::plugins::Stamp;
use witwire_host::{Secrets, lock};

use super::Server;
use super::library::Library;

const INTERVAL: Duration = Duration::from_millis(200);

type Stamps = BTreeMap<PathBuf, Stamp>;

pub struct Watcher {
    read_config: Box<dyn Fn() -> Result<Config> + Send + Sync>,
    /// The files as they were at the latest try, so that a broken one is reported once.
    tried: Stamps,
}

impl Watcher {
    /// To be made before the config is first read. `config_file` need not exist yet.
    pub fn new(
        config_file: PathBuf,
        read_config: impl Fn() -> Result<Config> + Send + Sync + 'static,
    ) -> Self {
        let files = [Lockfile::beside(&config_file), config_file];
        let tried = files.map(|path| (path.clone(), Stamp::of(&path))).into();
        Self { read_config: Box::new(read_config), tried }
    }

    pub(super) async fn watch(mut self, server: &Server) {
        let mut previous = Stamps::new();
        loop {
            tokio::time::sleep(INTERVAL).await;
            for (path, stamp) in server.library().host.sources.stamps() {
                self.tried.entry(path).or_insert(stamp);
            }
            let now: Stamps =
                self.tried.keys().map(|path| (path.clone(), Stamp::of(path))).collect();
            // A file that is still being written is left for the next round.
            if now != self.tried && now == previous {
                self.tried = now.clone();
                let reloaded = self.reload(server).await;
                (server.notify)(&match &reloaded {
                    Ok(()) => "reloaded the config and the plugins".to_owned(),
                    Err(error) => {
                        format!("error: not reloaded, so the old version stays: {error:#}")
                    }
                });
                server.metrics.count_reload(reloaded.is_ok());
            }
            previous = now;
        }
    }

    async fn reload(&mut self, server: &Server) -> Result<()> {
        let old = server.library();
        let new = Library::new(old.host.beside((self.read_config)()?, Secrets::Required).await);
        new.host.catalog.problems.iter().for_each(|problem| server.warn(problem));
        let filled = new.fill(Some(&old)).await;
        self.tried.extend(new.host.sources.stamps());
        let mut problems = filled?;
        // No request has used these yet, but the next may.
        for listing in new.host.catalog.plugins.values() {
            if listing.component.path.is_some()
                && let Err(error) = listing.component.descriptors().await
            {
                problems.push(format!("{error:#}"));
            }
        }
        problems.dedup();
        problems.iter().for_each(|problem| server.warn(problem));
        *lock(&server.library) = Arc::new(new);
        Ok(())
    }
}
