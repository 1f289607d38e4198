//! `replay`.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use witwire_host::Secrets;
use witwire_host::plugins::Replacement;
use witwire_host::run::replay::{AT_ONCE, Recording, Replayed};
use witwire_shipping::listings_of;

use super::args::pair;
use super::terminal::{Sheet, count, inline};
use super::{Global, Held};

#[derive(Args)]
pub struct Replay {
    /// A run in memory, or a file that `export RUN` wrote
    run: String,
    /// Run SOURCE in place of the target, converter or normalizer NAME; may be repeated
    /// [default: every plugin as it is now]
    #[arg(long = "plugin", value_name = "NAME=SOURCE", value_parser = pair)]
    plugins: Vec<(String, String)>,
}

pub async fn replay(global: &Global, Replay { run, plugins }: Replay) -> Result<Held> {
    let recording = recording(global, &run)?;
    let (host, mut replacements) = (global.host(AT_ONCE, Secrets::Placeholders).await?, Vec::new());
    for (name, source) in plugins {
        let listings =
            listings_of(&host, &source).await.with_context(|| format!("--plugin {name}"))?;
        let replacement = Replacement::new(&name, listings);
        replacements.push(replacement.demanded());
    }
    let replayed = recording.replay(&host, replacements, global.config.is_some()).await?;
    global.print(&replayed, text)?;
    verdict(&replayed).map(|()| true)
}

pub fn recording(global: &Global, run: &str) -> Result<Recording> {
    if run == "-" || run.contains(['.', '/', '\\']) || Path::new(run).is_file() {
        return Ok(Recording::exported(Path::new(run))?);
    }
    let (record, run) = global.run(Some(run))?;
    Ok(Recording::stored(&record, &run)?)
}

pub fn verdict(replayed: &Replayed) -> Result<()> {
    match replayed.differing.len() {
        0 => Ok(()),
        differing => Err(super::Unmet(format!(
            "{differing} of {} replayed differently",
            count(replayed.attempts, "attempt")
        ))
        .into()),
    }
}

pub fn text(Replayed { run_id, attempts, differing, skipped }: &Replayed) -> String {
    let mut sheet = Sheet::default();
    for it in differing {
        let prompt =
            it.prompt_index.map(|index| format!("prompt {}, ", index + 1)).unwrap_or_default();
        sheet.heading(&format!("attempt {} ({prompt}turn {})", it.attempt_id, it.turn));
        for (label, difference) in [("request", &it.request), ("reading", &it.reading)] {
            difference.iter().for_each(|text| sheet.row(label, &inline(text)));
        }
    }
    sheet.heading(&format!("Replayed {} of the run {run_id}", count(*attempts, "attempt")));
    sheet.row("the same", &(attempts - differing.len() as i64).to_string());
    sheet.row("different", &differing.len().to_string());
    let mut reasons: Vec<_> = skipped.iter().map(|it| it.reason).collect();
    reasons.sort_unstable();
    for same in reasons.chunk_by(|a, b| a == b) {
        sheet.row("not replayed", &format!("{}, as {}", same.len(), same[0]));
    }
    sheet.text()
}
