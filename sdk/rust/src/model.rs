//! The one target that the user assigned to a converter or scorer.

use crate::bindings::{host, list};
use crate::testing::faked;
use crate::{Capabilities, Message, Metadata, Reply, Result};

/// Declares that a plugin asks a model, so that the host can check and price it beforehand.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelUse {
    /// What the assigned target must support, natively or through a normalizer.
    pub requires: Capabilities,
    /// The most calls in one invocation. None when it depends on the input.
    pub calls: Option<u32>,
    /// `native`: a list of flags that the target must support without a normalizer.
    pub metadata: Metadata,
}

impl ModelUse {
    /// At most `calls` calls to a target that supports `requires`.
    pub fn new(requires: Capabilities, calls: Option<u32>) -> Self {
        Self { requires, calls, metadata: Metadata::new() }
    }
}

/// Sends a new conversation to the model. A blocked or truncated reply is a failure.
pub fn ask(conversation: Vec<Message>) -> Result<Reply> {
    faked(|script| script.answer(&conversation))
        .unwrap_or_else(|| Ok(host::model::ask(&list(conversation), &[])?.into()))
}
