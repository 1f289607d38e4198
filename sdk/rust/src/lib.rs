//! Write Witwire plugins in Rust.
//!
//! A plugin is a struct whose fields are its config. Implement [`Target`], [`Converter`],
//! [`Normalizer`] or [`Scorer`] for it, name it in that kind's export macro, and build the crate
//! as a `cdylib` for `wasm32-wasip2`. The doc comments of the fields become the help that
//! `witwire plugin info` prints.
#![warn(missing_docs)]

mod bindings;
mod capabilities;
mod combining;
mod config;
mod converter;
pub mod delegate;
mod failure;
pub mod http;
mod message;
pub mod model;
mod normalizer;
mod row;
mod scorer;
mod service_error;
pub mod session;
mod target;
pub mod testing;
pub mod websocket;
mod wire;

pub use capabilities::{Capabilities, Feature};
pub use combining::{PartVerdict, ScorerSlot, ScorersSlot};
pub use config::{File, Files};
pub use converter::{Converter, ConverterProfile};
pub use failure::{Failure, FailureKind, Result};
pub use message::{Content, DataType, Media, Message, Metadata, Piece, Reply, Role};
pub use normalizer::{Normalizer, View};
pub use scorer::{Scorer, ScorerProfile, Verdict};
pub use target::{JsonFormat, Request, Target, TargetProfile};
pub use wire::{Call, Dialect, Wire};

/// All that a plugin usually needs.
pub mod prelude {
    pub use crate::{
        Call, Capabilities, Content, Converter, ConverterProfile, DataType, Dialect, Failure,
        FailureKind, Feature, Media, Message, Metadata, Normalizer, Piece, Reply, Request, Result,
        Role, Scorer, ScorerProfile, Target, TargetProfile, Verdict, View, Wire, delegate,
        export_converters, export_normalizers, export_scorers, export_targets, http, model,
        session, websocket,
    };
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;
    pub use serde_json::{Value, json};
}

/// What the export macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::export::*;
    pub use crate::bindings::{converter, normalizer, scorer, target};
}

/// Defines an enum for a set of names that later hosts may add to.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$case_doc:meta])* $case:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$case_doc])* $case,)*
            /// A name that this version of the SDK does not know.
            Other(String),
        }

        impl $name {
            /// The name as the host and the user write it.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$case => $text,)*
                    Self::Other(name) => name,
                }
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                match name {
                    $($text => Self::$case,)*
                    other => Self::Other(other.to_owned()),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}
use open_enum;
