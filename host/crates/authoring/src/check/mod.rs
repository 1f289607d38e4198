//! `plugin check`: holds a plugin to what it declares and to the contract of its kind.

mod finding;
mod helpers;
mod inputs;
mod targets;

use std::path::PathBuf;

use anyhow::{Result, ensure};
pub use finding::{Checked, Status};
use serde::Serialize;
use serde_json::Value;
use witwire_host::{Host, Kind, Metadata, Record};

use super::subject::Subject;

/// Where a target's sample replies come from, or what another plugin's sample input is.
pub enum Source {
    Default,
    File(PathBuf),
    /// One conversation is held with the service, and recorded in this memory.
    Endpoint {
        url: String,
        record: Record,
    },
    Recorded {
        id: String,
        record: Record,
    },
}

#[derive(Serialize)]
pub struct Report {
    pub name: String,
    pub kind: Kind,
    pub version: String,
    pub sha256: String,
    pub made_up_settings: Metadata,
    pub findings: Vec<Checked>,
    /// A declaration that fits what a target did, if it has none or a false one.
    pub proposed_wire: Option<Value>,
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.findings.iter().filter(|finding| finding.status == status).count()
    }
}

/// A report for each plugin that the SPECs stand for. An error means that one could not be checked.
pub async fn check(host: &Host, specs: &[String], source: &Source) -> Result<Vec<Report>> {
    let mut subjects = Vec::new();
    for spec in specs {
        subjects.extend(Subject::all(host, spec).await?);
    }
    if matches!(source, Source::Endpoint { .. } | Source::Recorded { .. }) {
        ensure!(
            matches!(&subjects[..], [only] if only.component.kind == Kind::Target),
            "--endpoint and --recorded are for one target; name it alone, as NAME or FILE.wasm#NAME"
        );
    }
    let mut reports = Vec::new();
    for subject in subjects {
        let (findings, proposed_wire) = match subject.component.kind {
            Kind::Target => targets::check(host, &subject, source).await?,
            _ => (helpers::check(&subject.helper(host).await?, source).await?, None),
        };
        reports.push(Report {
            name: subject.name,
            kind: subject.component.kind,
            version: subject.descriptor.version,
            sha256: subject.component.sha256.clone(),
            made_up_settings: subject.made_up,
            findings,
            proposed_wire,
        });
    }
    Ok(reports)
}
