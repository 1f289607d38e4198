//! `runs` and `runs delete`.

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;
use witwire_host::run::Settings;
use witwire_host::{Error, Fault, timestamp};

use super::terminal::{count, table};
use super::{Global, Held, report};

#[derive(Subcommand)]
pub enum Command {
    /// Remove runs or campaigns for good, with their bodies and media, and give the space back
    Delete {
        #[arg(required = true, value_name = "RUN", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        runs: Vec<String>,
    },
}

pub async fn dispatch(global: &Global, command: Option<Command>) -> Result<Held> {
    match command {
        None => list(global),
        Some(Command::Delete { runs }) => delete(global, &runs).await,
    }
}

fn list(global: &Global) -> Result<Held> {
    let (mut documents, mut rows) = (
        Vec::new(),
        vec![
            ["RUN", "STARTED", "TARGET", "PROMPTS", "STATE", "CONVERTERS", "CAMPAIGN", "LABELS"]
                .map(String::from)
                .to_vec(),
        ],
    );
    if let (Some(memory), _) = global.scope(None)? {
        for run in memory.runs()? {
            let (settings, unfinished, started_at) =
                (Settings::of(&run)?, memory.unfinished(&run.id)?, timestamp(run.started_at));
            documents.push(json!({
                "run_id": run.id, "target": run.target, "started_at": started_at, "prompts": run.prompts,
                "converters": settings.recipe.converters, "scorers": settings.recipe.scorers, "control": settings.control,
                "labels": settings.labels, "unfinished": unfinished, "stopped": run.stopped,
                "changes": settings.changes, "repeats": run.repeats, "campaign_id": run.campaign_id,
            }));
            let mut state =
                if unfinished == 0 { "finished".to_owned() } else { format!("{unfinished} left") };
            if !settings.changes.is_empty() {
                state += ", changed";
            }
            let campaign =
                run.campaign_id.as_ref().map(|id| memory.campaign(id)).transpose()?.flatten();
            rows.push(vec![
                run.id,
                format!("{started_at:.19}Z"),
                run.target,
                run.prompts.to_string(),
                state,
                settings.recipe.converters.join(" → "),
                campaign.map(|it| it.name).unwrap_or_default(),
                report::labels(&settings.labels),
            ]);
        }
    }
    global.print(&documents, |runs| {
        if runs.is_empty() { "Memory has no run yet.".into() } else { table(rows) }
    })?;
    Ok(true)
}

async fn delete(global: &Global, ids: &[String]) -> Result<Held> {
    let mut runs = Vec::new();
    for id in ids {
        let (record, subject) = global.subject(Some(id))?;
        subject.check_idle(&record)?;
        runs.extend(subject.runs());
    }
    runs.sort_by(|a, b| a.id.cmp(&b.id));
    runs.dedup_by(|a, b| a.id == b.id);
    let record = global.open_record()?.context("memory is gone")?;
    let deleted = record.delete(&runs).await?;
    global.print(&deleted, |it| {
        format!(
            "Deleted {} with {}.",
            count(it.runs.len() as i64, "run"),
            count(it.attempts as i64, "attempt")
        )
    })?;
    record.compact().map_err(|error| {
        let message = format!("the deleted rows may still be in memory's files, until `witwire memory compact` succeeds: {error:#}");
        Error::new(Fault::Storage, message)
    })?;
    Ok(true)
}
