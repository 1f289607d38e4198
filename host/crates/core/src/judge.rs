//! What came of one try, once the host has held the plugin's result against the wire.

use std::time::Duration;

use super::fidelity::Fidelity;
use super::{Failure, Reply};

/// A service that asks for a longer wait is out of quota, not busy.
pub const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Judgement {
    pub result: Result<Reply, Failure>,
    pub fidelity: Fidelity,
    pub overruled: Option<String>,
}

impl Judgement {
    /// A result that no wire bears on.
    pub fn unseen(result: Result<Reply, Failure>) -> Self {
        Self { result, fidelity: Fidelity::default(), overruled: None }
    }

    /// What the plugin did wrong, if anything.
    pub fn concern(&self) -> Option<&str> {
        self.overruled.as_deref().or(self.fidelity.alteration())
    }
}
