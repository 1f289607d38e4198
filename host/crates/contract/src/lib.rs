//! Holds a target to its declared wire: each request before it leaves, and the reply after it came.
//! What a target leaves undeclared is searched for, which proves less. Nothing here does I/O.

mod declaration;
mod dialect;
mod json;
mod judge;
mod parts;
mod path;
mod recorded;
mod reply;
mod request;
mod rule;
mod sources;
mod surrogates;
mod wording;

use std::sync::Arc;

pub use declaration::{Heartbeat, Wire};
pub use judge::Observation;
pub use recorded::{propose, reread};
pub use reply::Follower;
pub use request::{Check, Duty, Likeness, Passage, Request};
use url::Url;
use witwire_core::Metadata;
use witwire_core::config::FidelityMode;
use witwire_core::fidelity::Basis;
pub use wording::config_lines;

/// What one target is held to.
#[derive(Clone)]
pub struct Contract {
    terms: Terms,
    configured: sources::Configured,
}

/// What the config and the plugin settle about a target, apart from its settings.
#[derive(Clone)]
pub struct Terms {
    pub target: Arc<str>,
    pub wire: Option<Arc<Wire>>,
    pub endpoint: Option<Url>,
    pub has_credential: bool,
    pub mode: FidelityMode,
}

impl Contract {
    /// `defaults` are the plugin's own, and `files` the contents of those that the settings name.
    pub fn new<'a>(
        terms: Terms,
        settings: &Metadata,
        defaults: Metadata,
        files: impl IntoIterator<Item = &'a [u8]>,
    ) -> Self {
        let mut configured = sources::Configured::default();
        configured.defaults = defaults;
        configured.add(settings);
        files.into_iter().for_each(|bytes| configured.add_file(bytes));
        Self { terms, configured }
    }

    /// The same contract with more of the user's settings.
    pub fn with_settings(&self, added: &Metadata) -> Self {
        let mut contract = self.clone();
        contract.configured.add(added);
        contract
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn heartbeat(&self) -> Option<Heartbeat> {
        self.terms.wire.as_ref()?.calls.iter().find_map(|call| call.heartbeat)
    }

    pub fn basis(&self) -> Basis {
        self.terms.wire.as_ref().map_or(Basis::Search, |wire| wire.basis())
    }

    /// All that a user agrees to by running the target. A wider wire has a line that this lacks.
    pub fn permissions(&self) -> Vec<String> {
        let undeclared = || [wording::ANYWHERE, wording::SEARCHED].map(String::from).into();
        self.terms.wire.as_ref().map_or_else(undeclared, |wire| wire.permissions())
    }

    /// The first call that is not among these permissions.
    pub fn call_beyond(&self, agreed: &[String]) -> Option<String> {
        self.permissions().into_iter().find(|it| it.starts_with("may ") && !agreed.contains(it))
    }

    /// What the target may do, a sentence for each call.
    pub fn in_words(&self, has_key: bool) -> Vec<String> {
        let mut lines = match &self.terms.wire {
            Some(wire) => wire.in_words(has_key),
            None => vec![
                "declares nothing, so the host can only search for the prompt and the reply".into(),
                "with your key, may only send the prompt to its endpoint".into(),
            ],
        };
        if self.terms.mode == FidelityMode::Flag {
            lines.push("is not held to this, since its `fidelity` is \"flag\"".into());
        }
        lines
    }
}
