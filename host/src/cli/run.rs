//! `run`, `resume` and `score`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::args::{self, Global};
use super::input::seed_or_random;
use super::terminal::{BAR, count, tell};
use super::{Held, on_interrupt, read_config, report};
use crate::memory::{Memory, Run};
use crate::model::lock;
use crate::run::report::Summary;
use crate::run::{DryRun, Prepared, Progress, Settings, Worker, rescore};
use crate::send::{Loader, Plan};
use crate::wire::Secrets;

pub async fn run(global: &Global, args: args::Run) -> Result<Held> {
    let shaping = &args.shaping;
    let secrets = if args.dry_run { Secrets::Placeholders } else { Secrets::Environment };
    let loader = global.loader(args.concurrency, secrets).await?;
    let mut settings = Settings::default();
    (settings.recipe, settings.json) = (shaping.recipe(&args.target), shaping.json_reply()?);
    (settings.objective, settings.labels) =
        (shaping.objective.clone(), shaping.labels.iter().cloned().collect());
    (settings.control, settings.concurrency, settings.seed) =
        (args.control, args.concurrency, seed_or_random(shaping.seed));
    settings.config_file = global.config_file().map(std::path::absolute).transpose()?;

    let prepared = Prepared::new(
        &loader,
        settings,
        shaping.prepended()?,
        &args.prompts,
        args.column.as_deref(),
    )
    .await?;
    prepared.notes.iter().for_each(|note| tell(note));
    if args.dry_run {
        let dry_run = DryRun::of(&prepared, args.max_calls).await?;
        dry_run.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
        global.print(&dry_run, report::dry_run)?;
        return Ok(dry_run.first_attempt.error_kind.is_none());
    }
    let memory = Memory::create(&global.memory)?;
    let run = prepared.store(&memory, args.max_calls).await?;
    work(global, memory, run, prepared.settings, prepared.plan).await
}

pub async fn resume(global: &Global, args: args::Resume) -> Result<Held> {
    let (memory, mut run) = global.run(args.run.as_deref())?;
    let mut settings = Settings::of(&run)?;
    settings.concurrency = args.concurrency.unwrap_or(settings.concurrency);
    let stored_file = || settings.config_file.clone().filter(|path| path.is_file());
    let local = global.config.clone().or_else(stored_file).or_else(|| global.config_file());
    let (config, folder) = settings
        .surroundings(local.map(|path| read_config(&path)).transpose()?, std::env::current_dir()?);
    let loader =
        Loader::new(config, folder, settings.concurrency, Secrets::Environment, Arc::new(tell))
            .await?;
    let plan = settings.recipe.load(&loader).await?;
    if !args.allow_changes {
        settings.check_unchanged(&plan)?;
    }

    if let Some(calls) = args.max_calls {
        memory.set_budget(&run.id, calls).await?;
        run.calls_left = Some(calls);
    }
    if args.retry_failed {
        memory.requeue_failed(&run.id).await?;
    }
    if args.allow_changes && Summary::of(&memory, &run)?.has_work_left() {
        settings.admit_changes(&plan, &memory, &mut run).await?;
    }
    work(global, memory, run, settings, plan).await
}

async fn work(
    global: &Global,
    memory: Memory,
    run: Run,
    settings: Settings,
    plan: Plan,
) -> Result<Held> {
    let queued = memory.unfinished(&run.id)?;
    let worker = Worker::new(memory.clone(), run, settings, plan, on_interrupt()?, Arc::new(tell))?;
    let bar = ProgressBar::new(queued as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len}  {msg}  {eta} left")?);
    *lock(&BAR) = Some(bar.clone());
    let run = tokio::select! {
        run = worker.work() => run,
        never = follow(&bar, &worker.progress), if !bar.is_hidden() => match never {},
    };
    *lock(&BAR) = None;
    bar.finish_and_clear();

    let summary = Summary::of(&memory, &run?)?;
    report::print(global, &summary)?;
    Ok(summary.is_clean())
}

async fn follow(bar: &ProgressBar, progress: &Progress) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        bar.set_position(progress.done.load(Ordering::Relaxed));
        bar.set_message(format!("{} failed", progress.failed.load(Ordering::Relaxed)));
    }
}

pub async fn score(global: &Global, args: args::Score) -> Result<Held> {
    let (memory, mut run) = global.run(Some(&args.run))?;
    let loader = global.loader(args.concurrency, Secrets::Environment).await?;
    let scorers = loader.scorers(&args.scorers).await?;
    let (interrupt, notify) = (on_interrupt()?, Arc::new(tell));
    let judged =
        rescore(&memory, &mut run, scorers, args.objective, args.concurrency, interrupt, notify)
            .await?;
    report::print(global, &Summary::of(&memory, &run)?)?;
    if let Some(first) = &judged.first_failure {
        let failures = count(judged.failures, "time");
        tell(&format!("scoring failed {failures}, and earlier verdicts are kept; first {first}"));
    }
    if let Some(reason) = &judged.stopped {
        tell(&format!("scoring stopped early: {reason}"));
    }
    Ok(judged.failures == 0 && judged.stopped.is_none())
}
