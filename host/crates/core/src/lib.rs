//! Messages, capabilities, outcomes, fidelity and statistics. Nothing here does I/O.

mod as_text;
pub mod capabilities;
pub mod certificate;
pub mod config;
mod environment;
mod error;
mod export;
mod failure;
pub mod fidelity;
pub mod figures;
mod invisible;
pub mod judge;
pub mod lockfile;
mod message;
mod record;
pub mod requirements;
mod shelf;
pub mod spec;
pub mod spreadsheet;
pub mod statistics;
mod thinking;
mod usage;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use as_text::structured_as_text;
pub use environment::{Environment, Notify, Secrets, Variables};
pub use error::{Error, Fault};
pub use export::timestamp;
pub use failure::{ErrorKind, Failure, Retry};
pub use invisible::reveal;
pub use message::{Content, DataType, Media, Message, Metadata, Piece, Reply, Role, View};
pub use record::{
    Arm, Attempt, Calls, Datum, Exchange, Frame, HumanLabel, Identity, Kind, Outcome, Purpose,
    RecordedPiece, Score, Section, Step, Verdict,
};
pub use shelf::Shelf;
pub use thinking::{ThinkingFilter, Words, separate_thinking};
pub use tokio_util::sync::CancellationToken;
pub use usage::{Allowance, Cost, PARTS_IN_A_UNIT, Prices, Tokens, Usage, Usages};

/// A new identifier. Those made later sort later.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Microseconds since 1970.
pub fn now() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO);
    elapsed.as_micros() as i64
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

/// "; did you mean `x`?" for the nearest of `known`, or nothing if none is near.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let name = name.to_lowercase();
    let scored = known.into_iter().map(|candidate| {
        let edits = strsim::normalized_damerau_levenshtein(&name, candidate);
        let part = name.len() > 2 && (candidate.contains(&name) || name.contains(candidate));
        (edits + if part { 0.3 } else { 0.0 }, candidate)
    });
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score >= 0.5 => format!("; did you mean `{nearest}`?"),
        _ => String::new(),
    }
}

/// The start of a text, for a message.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A text in quotes, for a message, from shortly before it departs from `other`.
pub fn departure(text: &str, other: &str) -> String {
    let shared = text.chars().zip(other.chars()).take_while(|(ours, theirs)| ours == theirs);
    let skipped = shared.count().saturating_sub(40);
    let rest: String = text.chars().skip(skipped).take(101).collect();
    format!("{}{:?}", if skipped > 0 { "…" } else { "" }, excerpt(&rest, 100))
}

/// Whether a plugin can have this name.
pub fn is_plugin_name(name: &str) -> bool {
    let is_valid = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    (1..=64).contains(&name.len()) && name.bytes().all(is_valid)
}

/// Locks a mutex whose data stays sound even if another thread panicked while holding it.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Defines an enum whose cases have the names that users, plugins and memory know them by.
/// With `else Other`, any name parses, so that values from newer plugins survive.
#[doc(hidden)]
#[macro_export]
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($case:ident = $text:literal,)* } $(else $other:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $($case,)*
            $($other(String),)?
        }

        impl $name {
            pub const NAMES: &[&str] = &[$($text),*];

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$case => $text,)*
                    $(Self::$other(name) => name,)?
                }
            }
        }

        /// Takes only the known names, as what a user types must be.
        impl std::str::FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(name: &str) -> anyhow::Result<Self> {
                match name {
                    $($text => Ok(Self::$case),)*
                    _ => anyhow::bail!(
                        "`{name}` is not a known {} ({}){}",
                        $what,
                        Self::NAMES.join(", "),
                        $crate::suggestion(name, Self::NAMES.iter().copied()),
                    ),
                }
            }
        }

        $(impl From<String> for $name {
            fn from(name: String) -> Self {
                name.parse().unwrap_or(Self::$other(name))
            }
        })?

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
