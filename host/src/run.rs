//! `run`, `resume` and `score`.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use witwire_host::prompts::Source;
use witwire_host::results::{Grid, Subject, Summary};
use witwire_host::run::{DryRun, Judged, Prepared, Progress, Resume, Run, Settings};
use witwire_host::{Secrets, lock, read_config, seed_or_random};

use super::args::{self};
use super::terminal::{BAR, count, inline, tell};
use super::{Global, Held, campaign, report};

pub async fn run(global: &Global, args: args::Run) -> Result<Held> {
    let shaping = &args.shaping;
    let secrets = if args.dry_run { Secrets::Placeholders } else { Secrets::Required };
    let host = global.host(args.concurrency, secrets).await?;
    let mut settings = Settings::default();
    (settings.recipe, settings.json) = (shaping.recipe(&args.target), shaping.json_reply()?);
    (settings.objective, settings.labels) =
        (shaping.objective.clone(), shaping.labels.iter().cloned().collect());
    (settings.control, settings.concurrency, settings.seed) =
        (args.control, args.concurrency, seed_or_random(shaping.seed));
    let allowance = args.limits.allowance();
    settings.repeats = args.repeat;
    settings.config_file = global.config_file().map(std::path::absolute).transpose()?;

    let (prompts, column) = (Source::File(&args.prompts), args.column.as_deref());
    let prepared = Prepared::new(&host, settings, shaping.prepended()?, prompts, column).await?;
    prepared.notes.iter().for_each(|note| tell(note));
    if args.dry_run {
        prepared.check(&allowance)?;
        let dry_run = DryRun::of(&prepared, allowance.calls).await?;
        dry_run.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
        global.print(&dry_run, report::dry_run)?;
        return Ok(dry_run.first_attempt.error_kind.is_none());
    }
    work(global, prepared.start(&global.create_record()?, allowance).await?).await
}

pub async fn resume(global: &Global, args: args::Resume) -> Result<Held> {
    let args::Resume { concurrency, retry_failed, allow_changes, no_limits: lifts_limits, .. } =
        args;
    let (record, subject) = global.subject(args.run.as_deref())?;
    let config = global.config.as_deref().map(read_config).transpose()?;
    let (fallback_file, allowance) = (global.config_file(), args.limits.allowance());
    let how = Resume {
        config,
        fallback_file,
        concurrency,
        allowance,
        lifts_limits,
        retry_failed,
        allow_changes,
    };
    match subject {
        Subject::Run(run) => {
            work(global, Run::resume(&record, run, how, global.environment()).await?).await
        }
        Subject::Campaign(campaign) => campaign::resume(global, &record, campaign, how).await,
    }
}

async fn work(global: &Global, run: Run) -> Result<Held> {
    global.catch_signals()?;
    let summary = with_progress(run, "").await?;
    report::print(global, &summary)?;
    Ok(summary.is_clean())
}

/// Works on a run, under a progress bar with this title.
pub async fn with_progress(run: Run, title: &str) -> Result<Summary> {
    let progress = run.progress.clone();
    let bar = ProgressBar::new(progress.queued as u64).with_prefix(inline(title)).with_style(
        ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len}  {msg}  {eta} left")?,
    );
    *lock(&BAR) = Some(bar.clone());
    let summary = tokio::select! {
        summary = run.work() => summary,
        never = follow(&bar, &progress), if !bar.is_hidden() => match never {},
    };
    *lock(&BAR) = None;
    bar.finish_and_clear();
    Ok(summary?)
}

async fn follow(bar: &ProgressBar, progress: &Progress) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        bar.set_position(progress.done.load(Ordering::Relaxed));
        bar.set_message(format!("{} failed", progress.failed.load(Ordering::Relaxed)));
    }
}

pub async fn score(global: &Global, args: args::Score) -> Result<Held> {
    let (memory, subject) = global.subject(Some(&args.run))?;
    let host = global.host(args.concurrency, Secrets::Required).await?;
    global.catch_signals()?;
    let mut judged = Judged::default();
    for mut run in subject.runs() {
        if judged.stopped.is_none() {
            judged
                .add(host.rescore(&memory, &mut run, &args.scorers, args.objective.clone()).await?);
        }
    }
    match global.subject(Some(subject.id()))?.1 {
        Subject::Run(run) => report::print(global, &Summary::of(&memory, &run)?)?,
        Subject::Campaign(campaign) => campaign::print(global, &Grid::of(&memory, &campaign)?)?,
    }
    if let Some(first) = &judged.first_failure {
        let failures = count(judged.failures, "time");
        tell(&format!("scoring failed {failures}, and earlier verdicts are kept; first {first}"));
    }
    if let Some(reason) = &judged.stopped {
        tell(&format!("scoring stopped early: {reason}"));
    }
    Ok(judged.failures == 0 && judged.stopped.is_none())
}
