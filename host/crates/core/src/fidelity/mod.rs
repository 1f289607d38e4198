//! Compares the record with the wire. It is evidence, not proof: see `docs/fidelity.md`.

mod decode;
mod parts;
mod request;
mod response;
mod surrogates;
mod tree;

pub use request::{RequestCheck, UserText};
pub use response::check_reply;
use serde::Serialize;

use super::{excerpt, named_enum};

named_enum! {
    #[derive(Copy)]
    Level, "fidelity verdict" {
        Verbatim = "verbatim",
        Extracted = "extracted",
        Redacted = "redacted",
        Unverified = "unverified",
        Altered = "altered",
    }
}

/// The verdict on one direction, with where the value was found or how it differs.
#[derive(Clone, Debug)]
pub struct Finding {
    pub level: Level,
    pub detail: Option<String>,
    /// Nothing wrong was sent; something was not sent.
    pub only_missing: bool,
}

impl Default for Finding {
    fn default() -> Self {
        Self { level: Level::Unverified, detail: None, only_missing: false }
    }
}

impl Finding {
    fn new(level: Level, detail: impl Into<String>) -> Self {
        Self { level, detail: Some(detail.into()), only_missing: false }
    }

    pub fn altered(detail: impl Into<String>) -> Self {
        Self::new(Level::Altered, detail)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Fidelity {
    pub request: Level,
    pub response: Level,
    pub request_detail: Option<String>,
    pub response_detail: Option<String>,
}

impl Default for Fidelity {
    fn default() -> Self {
        Self::new(Finding::default(), Finding::default())
    }
}

impl Fidelity {
    pub fn new(request: Finding, response: Finding) -> Self {
        Self {
            request: request.level,
            response: response.level,
            request_detail: request.detail,
            response_detail: response.detail,
        }
    }

    /// Keeps the finding of an earlier try whose request was altered.
    pub fn keep_alteration(&mut self, earlier: Fidelity) {
        if earlier.request == Level::Altered && self.request != Level::Altered {
            (self.request, self.request_detail) = (earlier.request, earlier.request_detail);
        }
    }

    pub fn is_altered(&self) -> bool {
        self.request == Level::Altered || self.response == Level::Altered
    }
}

fn quoted(text: &str) -> String {
    format!("{:?}", excerpt(text, 120))
}

/// What stands before and after `inner` in `outer`, in words.
fn surroundings(outer: &str, inner: &str) -> Option<String> {
    let (before, after) = outer.split_once(inner)?;
    let sides =
        [(before, "before"), (after, "after")].into_iter().filter(|(text, _)| !text.is_empty());
    Some(
        sides
            .map(|(text, side)| format!("{} {side} it", quoted(text)))
            .collect::<Vec<_>>()
            .join(" and "),
    )
}
