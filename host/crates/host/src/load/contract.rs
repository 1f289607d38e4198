//! What a target is held to: the user's declaration or else the plugin's, and the user's settings.

use anyhow::{Context, Result, bail};
use witwire_contract::{Contract, Terms, Wire};
use witwire_core::Metadata;
use witwire_core::config::TargetConfig;
use witwire_sandbox::ConfigFile;
use witwire_wire::Slots;

use super::Draft;

/// `profile` is the metadata of the plugin's profile.
pub fn wire(config: &TargetConfig, profile: &Metadata, slots: &Slots) -> Result<Option<Wire>> {
    match (&config.wire, profile.get("wire").filter(|it| !it.is_null())) {
        (Some(written), _) => Wire::parse(written.clone()).context("`wire`").map(Some),
        (None, Some(declared)) => {
            // A template in it holds the markers that stand for secrets in the plugin's settings.
            let wire = Wire::parse(serde_json::from_str(&slots.shown(&declared.to_string()))?);
            let mend = "the plugin declares a wire that is not valid; give the target's `wire` in the config";
            wire.context(mend).map(Some)
        }
        (None, None) => Ok(None),
    }
}

/// A plugin can declare other calls with other settings, or on another day, than those it was added with.
pub fn check_consent(contract: &Contract, draft: &Draft, name: &str) -> Result<()> {
    match draft.locked.as_ref().and_then(|locked| contract.call_beyond(&locked.wire)) {
        Some(call) => bail!(
            "it {call}, which the lock does not allow; review that with `witwire plugin update {name}`"
        ),
        None => Ok(()),
    }
}

pub fn of(terms: Terms, draft: &Draft, files: &[ConfigFile]) -> Contract {
    let schema = draft.schema();
    let default = |(key, _): (&str, _)| Some((key.into(), schema.keyword(key, "default")?.clone()));
    let files = files.iter().map(|file| &file.content.data[..]);
    Contract::new(terms, &draft.settings, schema.properties().filter_map(default).collect(), files)
}
