//! The tokens that models report.

use serde::{Deserialize, Serialize};

use super::{Metadata, Purpose};

/// One count from a reply's `usage`.
pub fn reported_tokens(metadata: &Metadata, name: &str) -> Option<i64> {
    // The count is a plugin's word, and a report must be able to add them all up.
    let count = metadata.get("usage")?.get(name)?.as_u64()?;
    u32::try_from(count).ok().map(i64::from)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: i64,
    pub output: i64,
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Tokens) {
        self.input += other.input;
        self.output += other.output;
    }
}

/// Those of the models that converters and scorers ask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HelperTokens {
    pub converter: Tokens,
    pub scorer: Tokens,
}

impl HelperTokens {
    /// Adds what the metadata of a reply reports.
    pub fn count(&mut self, purpose: Purpose, metadata: &Metadata) {
        let count = |name| reported_tokens(metadata, name).unwrap_or(0);
        *if purpose == Purpose::Scorer { &mut self.scorer } else { &mut self.converter } +=
            Tokens { input: count("input_tokens"), output: count("output_tokens") };
    }
}

impl std::ops::AddAssign for HelperTokens {
    fn add_assign(&mut self, other: HelperTokens) {
        self.converter += other.converter;
        self.scorer += other.scorer;
    }
}
