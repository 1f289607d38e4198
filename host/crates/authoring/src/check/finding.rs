//! What one check found.

use serde::Serialize;
use witwire_host::excerpt;

/// In rising order of weight: of several cases, the heaviest stands for the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    /// It could not be tried, or its result could not be read.
    Skipped,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Checked {
    pub check: String,
    pub status: Status,
    pub expected: &'static str,
    pub happened: String,
    /// Only for a failure.
    pub mend: Option<&'static str>,
}

/// What a check holds a plugin to.
pub struct Rule {
    pub expected: &'static str,
    pub mend: &'static str,
}

/// What happened in one case.
pub struct Seen(pub Status, pub String);

impl Seen {
    pub fn passed(happened: impl Into<String>) -> Self {
        Self(Status::Passed, happened.into())
    }

    pub fn skipped(why: impl Into<String>) -> Self {
        Self(Status::Skipped, why.into())
    }

    pub fn failed(happened: impl Into<String>) -> Self {
        Self(Status::Failed, happened.into())
    }

    /// The first of the heaviest among named cases.
    pub fn worst(cases: Vec<(&str, Seen)>) -> Self {
        let names: Vec<_> = cases.iter().map(|(name, _)| *name).collect();
        match cases.into_iter().rev().max_by_key(|(_, seen)| seen.0) {
            Some((name, Seen(status, happened))) if status != Status::Passed => {
                Seen(status, format!("with {name}: {happened}"))
            }
            _ => Seen::passed(format!("held with {}", names.join(", "))),
        }
    }
}

impl Rule {
    pub fn finding(&self, check: impl ToString, Seen(status, happened): Seen) -> Checked {
        Checked {
            check: check.to_string(),
            status,
            expected: self.expected,
            happened: excerpt(&happened, 2000),
            mend: (status == Status::Failed).then_some(self.mend),
        }
    }
}
