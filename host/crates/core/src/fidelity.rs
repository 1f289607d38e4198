//! How an attempt compares with the wire. `docs/fidelity.md` says what each verdict means.

use serde::{Deserialize, Serialize};

use super::{Outcome, Purpose, named_enum};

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

named_enum! {
    /// What a verdict rests on. A search proves less than a declaration.
    #[derive(Copy)]
    Basis, "kind of check" {
        Declaration = "declaration",
        Search = "search",
    }
}

/// The verdict on one direction, with where the value was found or how it differs.
#[derive(Clone, Debug)]
pub struct Finding {
    pub level: Level,
    pub detail: Option<String>,
}

impl Default for Finding {
    fn default() -> Self {
        Self { level: Level::Unverified, detail: None }
    }
}

impl Finding {
    pub fn new(level: Level, detail: impl Into<String>) -> Self {
        Self { level, detail: Some(detail.into()) }
    }

    pub fn altered(detail: impl Into<String>) -> Self {
        Self::new(Level::Altered, detail)
    }
}

/// What the host read in a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostReading {
    pub outcome: Outcome,
    pub text: String,
    pub tool_calls: Vec<ToolUse>,
    pub truncated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fidelity {
    pub request: Level,
    pub response: Level,
    pub request_detail: Option<String>,
    pub response_detail: Option<String>,
    /// None if nothing was on the wire.
    pub checked_by: Option<Basis>,
    /// Only where it differs from the plugin's, which is the attempt's response.
    pub host_reading: Option<Box<HostReading>>,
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
            checked_by: None,
            host_reading: None,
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

    /// How the request, or else the response, was altered.
    pub fn alteration(&self) -> Option<&str> {
        let sides = [(self.request, &self.request_detail), (self.response, &self.response_detail)];
        sides.into_iter().find(|(level, _)| *level == Level::Altered)?.1.as_deref()
    }
}

/// What the target plugin of a converter's or a scorer's model did wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginFault {
    pub purpose: Purpose,
    pub target: String,
    pub plugin: String,
    pub version: String,
    pub sha256: String,
    pub fidelity: Fidelity,
    pub overruled: Option<String>,
}

impl std::fmt::Display for PluginFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let concern = self.overruled.as_deref().or(self.fidelity.alteration()).unwrap_or_default();
        write!(f, "the {} model `{}`: {concern}", self.purpose, self.target)
    }
}
