//! What a replay needs to know of a run beyond its attempts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use witwire_core::config::{Config, Span, TargetConfig};
use witwire_core::lockfile::Locked;

use crate::run::Settings;
use crate::{Host, Recipe};

/// An export holds it as `run_settings`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    #[serde(flatten)]
    pub(super) recipe: Recipe,
    pub(super) seed: u64,
    config: Config,
    locked: BTreeMap<String, Locked>,
    /// Where the paths in the SPECs start, and where those in `config` do.
    #[serde(skip)]
    folders: [PathBuf; 2],
}

impl Setup {
    pub fn of(settings: Settings) -> Self {
        let Settings { recipe, seed, mut config, locked, folder, config_folder, .. } = settings;
        config.targets.values_mut().for_each(disconnect);
        Self { recipe, seed, config, locked, folders: [folder, config_folder] }
    }

    /// The config and the folder in which to load the run's plugins.
    pub(super) fn surroundings(&self, host: &Host, prefers_local: bool) -> (Config, PathBuf) {
        let [folder, config_folder] =
            self.folders.clone().map(|it| Some(it).filter(|it| it.is_dir()));
        let (local, mut stored) = (host.config.clone(), self.config.clone());
        stored.folder = config_folder.unwrap_or(local.folder.clone());
        stored.plugin_dirs.retain(|path| stored.folder.join(path).is_dir());
        stored.locked = self.locked.clone();

        let (mut config, rest) = if prefers_local { (local, stored) } else { (stored, local) };
        config.fill_from(rest);
        config.span_markers = self.config.span_markers.clone();
        config.targets.values_mut().for_each(disconnect);
        (config, folder.unwrap_or(host.environment.folder.clone()))
    }
}

/// Removes what only a connection needs, which another machine may lack.
fn disconnect(target: &mut TargetConfig) {
    (target.proxy, target.no_proxy) = (Some(String::new()), None);
    (target.ca_file, target.client_cert, target.client_key) = (None, None, None);
    (target.requests_per_minute, target.retry_delay) = (None, Span(Default::default()));
    // A replay asks for no token, so it runs no command.
    target.auth.command.iter_mut().for_each(|words| *words = vec![String::new()]);
}
