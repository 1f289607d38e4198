//! The attempts in which a plugin altered something or was overruled, by plugin. It needs only the
//! record, and reads each declared reply again in place of trusting its stored verdict.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Serialize;
use witwire_contract::{Wire, reread};
use witwire_core::fidelity::{Fidelity, Level, PluginFault};
use witwire_core::{Attempt, Purpose};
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
    /// Whether that is the attempt's own target, or a converter's or a scorer's model.
    pub purpose: Purpose,
    pub fidelity: Fidelity,
    pub overruled: Option<String>,
}

impl Audit {
    /// Of one run, or of all memory.
    pub fn of(record: &Record, run_id: Option<String>) -> Result<Self> {
        let (mut plugins, mut wires) = (BTreeMap::<_, Suspect>::new(), HashMap::new());
        let mut attempts = 0;
        for attempt in record.attempts(Filter { run_id, ..Filter::default() }, Depth::Wire) {
            let attempt = attempt?;
            let parse = || Wire::parse(attempt.plugin.wire.clone()?).ok();
            let wire = wires.entry(attempt.plugin.id.clone()).or_insert_with(parse);
            let own = own_fault(&attempt, wire.as_ref());
            attempts += i64::from(own.is_some() || !attempt.helper_faults.is_empty());
            for fault in own.into_iter().chain(attempt.helper_faults) {
                let PluginFault {
                    purpose,
                    target,
                    plugin: name,
                    version,
                    sha256,
                    fidelity,
                    overruled,
                } = fault;
                let blank = Suspect { name, version, sha256, ..Suspect::default() };
                let suspect =
                    plugins.entry((blank.name.clone(), blank.sha256.clone())).or_insert(blank);
                suspect.attempts += 1;
                suspect.altered += i64::from(fidelity.is_altered());
                suspect.overruled += i64::from(overruled.is_some());
                if suspect.findings.len() < MOST_FINDINGS {
                    let attempt_id = attempt.id.clone();
                    suspect.findings.push(Flagged {
                        attempt_id,
                        target,
                        purpose,
                        fidelity,
                        overruled,
                    });
                }
            }
        }
        Ok(Self { attempts, plugins: plugins.into_values().collect() })
    }
}

fn own_fault(attempt: &Attempt, wire: Option<&Wire>) -> Option<PluginFault> {
    let of_helper =
        |text: &&String| attempt.helper_faults.iter().any(|it| it.to_string() == **text);
    let overruled = attempt.overruled.as_ref().filter(|text| !of_helper(text)).cloned();
    let found = wire
        .filter(|_| attempt.fidelity.response != Level::Altered)
        .and_then(|it| reread(attempt, it));
    let fidelity = found.unwrap_or_else(|| attempt.fidelity.clone());
    // A probe gives an adapter what it never claimed to carry. That excuses its request alone.
    let is_request_amiss =
        fidelity.request == Level::Altered && !crate::probe::tried_a_feature(attempt);
    let is_amiss = is_request_amiss || fidelity.response == Level::Altered || overruled.is_some();
    is_amiss.then(|| PluginFault {
        purpose: Purpose::Target,
        target: attempt.target.to_string(),
        plugin: attempt.plugin.name.clone(),
        version: attempt.plugin.version.clone(),
        sha256: attempt.plugin.sha256.clone(),
        fidelity,
        overruled,
    })
}
