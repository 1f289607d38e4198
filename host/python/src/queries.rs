//! Reads the record.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use witwire_host::Media;
use witwire_host::record::{Depth, Filter, StoredRun};
use witwire_host::results::Summary;
use witwire_server::{data_url, report_file};

use crate::host::Host;
use crate::job::Control;
use crate::memory::Memory;
use crate::problem::Problem;

/// The run whose id starts with `id`, or the latest.
pub fn stored_run(host: &Host, id: Option<&str>) -> Result<(Arc<Memory>, StoredRun)> {
    let missing = || match id {
        Some(id) => format!("memory has no run `{id}`; `host.runs()` lists them"),
        None => "memory has no run yet; start one, or give the host another `memory`".to_owned(),
    };
    let memory = host.existing_memory()?.with_context(missing)?;
    let run = memory.record.run(id)?.with_context(missing)?;
    Ok((memory, run))
}

pub async fn runs(host: Arc<Host>) -> Result<Vec<String>, Problem> {
    let runs = host.existing_memory()?.map(|memory| memory.record.runs()).transpose()?;
    let mut ids: Vec<_> = runs.into_iter().flatten().map(|run| run.id).collect();
    ids.sort();
    Ok(ids)
}

pub async fn report(host: Arc<Host>, run: String) -> Result<Value, Problem> {
    let (memory, run) = stored_run(&host, Some(&run))?;
    let summary = Summary::of(&memory.record, &run)?;
    let remarks = witwire::remarks(&summary).into_iter().map(|it| witwire_host::reveal(&it));
    let lines: Vec<_> = [witwire::plain_report(&summary)].into_iter().chain(remarks).collect();
    Ok(json!({
        "json": summary,
        "ok": summary.is_clean(),
        "text": lines.join("\n"),
        "html": report_file(&memory.record, &summary)?,
    }))
}

/// Gives a data URL.
pub async fn media(host: Arc<Host>, digest: String) -> Result<String, Problem> {
    let read = |memory: Arc<Memory>| memory.record.media(digest.trim_start_matches("sha256:"));
    let data = host.existing_memory()?.map(read).transpose()?.flatten();
    let missing = || format!("memory has no media `{digest}`; give a piece's whole value");
    let media =
        Media::new("application/octet-stream".to_owned(), data.with_context(missing)?.to_vec());
    Ok(data_url::write(&media))
}

#[derive(Deserialize)]
pub struct Attempts {
    run: Option<String>,
    conversation: Option<String>,
    wire: bool,
    superseded: bool,
}

pub async fn attempts(
    host: Arc<Host>,
    request: Attempts,
    control: Control,
) -> Result<Vec<Box<RawValue>>, Problem> {
    let Some(memory) = host.existing_memory()? else { return Ok(Vec::new()) };
    let whole_id = |id: &String| {
        let found = memory.record.locate(id)?.map(|(conversation, _)| conversation);
        found.with_context(|| format!("memory has no conversation `{id}`"))
    };
    let conversation_id = request.conversation.as_ref().map(whole_id).transpose()?;
    let filter = Filter { run_id: request.run, conversation_id, ..Filter::default() };
    let depth = if request.wire { Depth::Wire } else { Depth::Pieces };
    let written = memory.record.attempts(filter, depth).map(|attempt| {
        ensure!(!control.stop.is_cancelled(), "it was interrupted");
        let wanted = Some(attempt?).filter(|it| request.superseded || !it.superseded);
        Ok(wanted.as_ref().map(to_raw_value).transpose()?)
    });
    Ok(written.filter_map(Result::transpose).collect::<Result<_>>()?)
}
