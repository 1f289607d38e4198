//! A host for a replay, in which other versions stand in for some plugins.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use witwire_core::config::Config;
use witwire_core::spec::component_path;
use witwire_core::{Environment, Kind, Secrets};
use witwire_sandbox::Listing;

use super::Host;

/// Another version of a plugin.
pub struct Replacement {
    /// A name in the config, or the plugin's own.
    name: String,
    /// Those of the new component. Of several, the one with the old plugin's name is taken.
    listings: Vec<Listing>,
    /// A run that does not use it is an error, as a mistyped name would pass for no difference.
    is_demanded: bool,
    is_used: AtomicBool,
}

impl Replacement {
    pub fn new(name: &str, listings: Vec<Listing>) -> Self {
        Self { name: name.into(), listings, is_demanded: false, is_used: AtomicBool::new(false) }
    }

    pub fn demanded(self) -> Self {
        Self { is_demanded: true, ..self }
    }

    pub(crate) fn kind(&self) -> Option<Kind> {
        self.listings.first().map(|listing| listing.component.kind)
    }
}

impl Host {
    /// It needs no key, warns of nothing and downloads nothing.
    pub(crate) async fn replaying(
        &self,
        config: Config,
        folder: PathBuf,
        replacements: Vec<Replacement>,
    ) -> Self {
        let secrets = Secrets::Placeholders;
        let environment = Environment { secrets, folder, ..self.environment.clone() };
        let host = Self::on(self.sandbox.clone(), config, environment).await;
        Self { replacements: Some(replacements), ..host }
    }

    fn unused(&self) -> impl Iterator<Item = &Replacement> {
        self.replacements.iter().flatten().filter(|it| !it.is_used.load(Ordering::Relaxed))
    }

    /// Whether a replacement of this kind has stood in for nothing so far.
    pub(crate) fn has_unused(&self, kind: Kind) -> bool {
        self.unused().any(|it| it.kind() == Some(kind))
    }

    /// A replacement that had to be used and was not. At least one must be.
    pub(crate) fn missed_replacement(&self) -> Option<(&str, Kind)> {
        let is_none_used = self.unused().count() == self.replacements.iter().flatten().count();
        let missed = self.unused().find(|it| it.is_demanded || is_none_used)?;
        Some((&missed.name, missed.kind()?))
    }

    /// What stands in for `plugin`, which goes by `name`. The old file need not be there.
    pub(super) async fn replaced(
        &self,
        kind: Kind,
        name: &str,
        plugin: &str,
        folder: &Path,
    ) -> Option<Vec<Listing>> {
        let replacements = self.replacements.as_ref()?;
        let found = self.find(plugin, Some(kind), folder).await.unwrap_or_default();
        let own = match (component_path(plugin), &found[..]) {
            (_, [only]) => only.own_name.as_str(),
            (Some((_, Some(own))), _) => own,
            (Some((path, None)), _) => Path::new(path).file_stem()?.to_str()?,
            (None, _) => self.config.locked.get(plugin).map_or(plugin, |locked| &locked.plugin),
        };
        let replacement = replacements.iter().find(|it| {
            it.kind() == Some(kind) && [name, plugin, own].contains(&it.name.as_str())
        })?;
        replacement.is_used.store(true, Ordering::Relaxed);
        let same = replacement.listings.iter().find(|listing| listing.own_name == own);
        Some(same.map_or(replacement.listings.clone(), |only| vec![only.clone()]))
    }
}
