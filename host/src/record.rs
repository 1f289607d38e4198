//! `show`, `audit` and `media`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use witwire_host::Purpose;
use witwire_host::audit::Audit;
use witwire_host::fidelity::Level;
use witwire_host::record::{Depth, Filter};

use super::terminal::{self, Sheet, count};
use super::{Global, Held, export, output, show};

/// For each plugin, in text. JSON has more.
const FINDINGS_SHOWN: usize = 20;

/// With `--json`, an attempt is an object, and a conversation or a run an array of them.
pub fn show(global: &Global, id: &str, wire: bool) -> Result<Held> {
    let unknown = || {
        format!(
            "memory has no run, conversation or attempt `{id}`; `witwire runs` and `witwire export` list them"
        )
    };
    let memory = global.open_record()?.with_context(unknown)?;
    let depth = if wire || global.json { Depth::Wire } else { Depth::Pieces };
    let filter = match memory.run(Some(id))? {
        Some(run) => Filter { run_id: Some(run.id), ..Filter::default() },
        None => match memory.locate(id)?.with_context(unknown)? {
            (conversation_id, None) => {
                Filter { conversation_id: Some(conversation_id), ..Filter::default() }
            }
            (_, Some(id)) => {
                let attempt = memory.attempts_with_ids(&[id], depth)?.pop();
                global.print(&attempt.with_context(unknown)?, |attempt| {
                    show::attempt(attempt, wire)
                })?;
                return Ok(true);
            }
        },
    };
    let mut attempts = memory.attempts(filter, depth);
    if global.json {
        export::array(attempts)?;
        return Ok(true);
    }
    output::stream(|out| {
        attempts.try_for_each(|attempt| Ok(writeln!(out, "{}\n", show::attempt(&attempt?, wire))?))
    })?;
    Ok(true)
}

pub fn audit(global: &Global, run: Option<&str>) -> Result<Held> {
    let (memory, run_id) = global.scope(run)?;
    let audit = memory.map(|memory| Audit::of(&memory, run_id)).transpose()?.unwrap_or_default();
    global.print(&audit, audit_text)?;
    Ok(audit.attempts == 0)
}

fn audit_text(audit: &Audit) -> String {
    if audit.plugins.is_empty() {
        return "No attempt was altered or overruled.".into();
    }
    let mut sheet = Sheet::default();
    for plugin in &audit.plugins {
        let counts = format!("{} altered, {} overruled", plugin.altered, plugin.overruled);
        sheet.heading(&format!(
            "{} {} ({:.12}): {counts}",
            plugin.name, plugin.version, plugin.sha256
        ));
        for finding in plugin.findings.iter().take(FINDINGS_SHOWN) {
            let place = match finding.purpose {
                Purpose::Target => format!(" to {}", finding.target),
                purpose => format!(", as its {purpose}'s model {}", finding.target),
            };
            sheet.row("attempt", &format!("{}{place}", finding.attempt_id));
            let fidelity = &finding.fidelity;
            for (label, detail) in [
                (
                    "  request altered",
                    fidelity.request_detail.as_ref().filter(|_| fidelity.request == Level::Altered),
                ),
                (
                    "  response altered",
                    fidelity
                        .response_detail
                        .as_ref()
                        .filter(|_| fidelity.response == Level::Altered),
                ),
                ("  overruled", finding.overruled.as_ref()),
            ] {
                detail.into_iter().for_each(|detail| sheet.row(label, detail));
            }
        }
        if let more @ 1.. = plugin.attempts - FINDINGS_SHOWN as i64 {
            sheet.row("", &format!("and {}", count(more, "other attempt")));
        }
    }
    sheet.text()
}

pub fn media(global: &Global, digest: &str, file: &Path) -> Result<Held> {
    let stored = global
        .open_record()?
        .map(|memory| memory.media(digest.trim_start_matches("sha256:")))
        .transpose()?
        .flatten();
    let data = stored.with_context(|| {
        format!("memory has no media `{digest}`; give a piece's whole value, as `show` prints it")
    })?;
    std::fs::write(file, &data).with_context(|| format!("cannot write {}", file.display()))?;
    global.print(&json!({"path": file.to_string_lossy(), "bytes": data.len()}), |_| {
        terminal::inline(&format!("Wrote {}", file.display()))
    })?;
    Ok(true)
}
