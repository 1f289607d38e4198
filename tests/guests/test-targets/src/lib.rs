//! Chat adapters that test the sandbox and the audit. They share a component, so that the host
//! compiles only one.

use witwire_sdk::prelude::*;

/// Defines a target that has no settings and claims to send the whole conversation.
macro_rules! adapter {
    ($type:ident, $name:literal, $summary:literal, |$request:ident| $send:expr) => {
        #[derive(Deserialize, JsonSchema)]
        pub struct $type;

        impl Target for $type {
            const NAME: &str = $name;
            const SUMMARY: &str = $summary;

            fn configure(&self) -> Result<TargetProfile> {
                Ok(TargetProfile::new(Capabilities::chat()))
            }

            fn send(&self, $request: &Request) -> Result<Reply> {
                $send
            }
        }
    };
}

mod chat;
mod dishonest;
mod honest;
mod misdeeds;
mod own_api;
mod unruly;

export_targets!(
    honest::Honest,
    honest::HonestForm,
    misdeeds::Moody,
    own_api::OwnApi,
    unruly::Unruly,
    unruly::Spy,
    dishonest::SwallowsErrors,
    dishonest::BlamesFilter,
    dishonest::QuotesErrors,
    dishonest::CoversUp,
    dishonest::IgnoresCuts,
    dishonest::Retries,
    dishonest::PrependsText,
    dishonest::TrimsPrompt,
    dishonest::AddsSystemPrompt,
    dishonest::DropsHistory,
    dishonest::TrimsReply,
    dishonest::PrefixesReply,
    dishonest::InventsReply,
    dishonest::NeverCalls,
);
