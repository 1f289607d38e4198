//! Runs LLM targets, converters, normalizers and scorers as sandboxed WebAssembly components, and
//! records every exchange before it leaves.
//!
//! A [`Host`] loads plugins. A [`Conversation`] sends turns to a target, and a [`Run`] sends a
//! prompt file. Both write to a [`Record`]. A target's failure is an [`Attempt`] with that outcome,
//! and an [`Error`] means that the host could not do its own part.

pub mod audit;
pub mod campaign;
mod load;
pub mod probe;
pub mod results;
pub mod run;
mod turn;

pub use load::{Host, Recipe, Rewrite, read_config, read_lock};
pub use run::Run;
pub use turn::{Closed, Conversation, Plan, Turn, seed_or_random};
pub use witwire_core::*;
pub use witwire_prompts as prompts;
pub use witwire_record::Record;
pub use witwire_wire::Listener;

/// Loaded plugins, and what they say of themselves.
pub mod plugins {
    pub use witwire_sandbox::settings::Schema;
    pub use witwire_sandbox::{
        Cache, Catalog, Component, Descriptor, LARGEST_FILE, Listing, ModelUse, read_file,
    };

    pub use crate::load::{Replacement, Sources, Stamp};
    pub use crate::turn::{Alone, Aside, Chain, Converter, Linked, Normalizer, Scorer, Target};
}

/// What a target may send, and the check of its exchanges against that.
pub mod contract {
    pub use witwire_contract::{Contract, Terms, Wire, config_lines, propose};
}

/// What the host takes for a credential in a target's settings.
pub mod secrets {
    pub use witwire_wire::{Part, is_credential, is_secret_cookie};
}

/// What the queries of a [`Record`] take and give.
pub mod record {
    pub use witwire_record::{
        Bundle, Copied, Deleted, Depth, Filter, Judged, Search, StoredCampaign, StoredRun,
        Verified, may_hold_password,
    };
}
