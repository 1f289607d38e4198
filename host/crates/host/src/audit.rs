//! The attempts in which a plugin altered something or was overruled, by plugin.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use witwire_core::fidelity::{Fidelity, Level};
use witwire_record::{Depth, Filter, Record};

/// For each plugin. The counts go on past it.
const MOST_FINDINGS: usize = 1000;

#[derive(Default, Serialize)]
pub struct Audit {
    pub attempts: i64,
    pub plugins: Vec<Suspect>,
}

#[derive(Default, Serialize)]
pub struct Suspect {
    pub name: String,
    pub version: String,
    pub sha256: String,
    pub attempts: i64,
    pub altered: i64,
    pub overruled: i64,
    pub findings: Vec<Flagged>,
}

#[derive(Serialize)]
pub struct Flagged {
    pub attempt_id: String,
    pub target: String,
    pub fidelity: Fidelity,
    pub overruled: Option<String>,
}

impl Audit {
    /// Of one run, or of all memory.
    pub fn of(record: &Record, run_id: Option<String>) -> Result<Self> {
        let mut plugins = BTreeMap::<_, Suspect>::new();
        for attempt in
            record.attempts(Filter { run_id, suspect: true, ..Filter::default() }, Depth::Pieces)
        {
            let attempt = attempt?;
            // A probe gives an adapter what it never claimed to carry. That excuses its request alone.
            let only_request =
                attempt.overruled.is_none() && attempt.fidelity.response != Level::Altered;
            if only_request && crate::probe::tried_a_feature(&attempt) {
                continue;
            }
            let (name, version, sha256) = (
                attempt.plugin.name.clone(),
                attempt.plugin.version.clone(),
                attempt.plugin.sha256.clone(),
            );
            let suspect = plugins.entry((name.clone(), sha256.clone())).or_insert(Suspect {
                name,
                version,
                sha256,
                ..Suspect::default()
            });
            suspect.attempts += 1;
            suspect.altered += i64::from(attempt.fidelity.is_altered());
            suspect.overruled += i64::from(attempt.overruled.is_some());
            if suspect.findings.len() < MOST_FINDINGS {
                let target = attempt.target.to_string();
                suspect.findings.push(Flagged {
                    attempt_id: attempt.id,
                    target,
                    fidelity: attempt.fidelity,
                    overruled: attempt.overruled,
                });
            }
        }
        Ok(Self {
            attempts: plugins.values().map(|suspect| suspect.attempts).sum(),
            plugins: plugins.into_values().collect(),
        })
    }
}
