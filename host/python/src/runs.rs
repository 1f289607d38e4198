//! `run`, `resume` and a run's `score`. Each loads its plugins and joins the record anew, as a
//! process of the command line does, so that it can be stopped alone and leaves no claim behind.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;
use serde_json::value::RawValue;
use witwire_host::prompts::Source;
use witwire_host::run::{Prepared, Resume, Run, Settings};
use witwire_host::{Allowance, Environment, seed_or_random};

use crate::host::{Host, Origin};
use crate::job::{Control, warn};
use crate::problem::{Class, Problem};
use crate::queries::stored_run;
use crate::written::{self, Shaping};

fn environment(host: &Host, control: &Control, concurrency: usize) -> Result<Environment, Problem> {
    let (stop, concurrency) = (control.stop.clone(), written::concurrency(concurrency)?);
    Ok(Environment { stop, concurrency, ..host.environment.clone() })
}

/// Gives the run's id.
async fn work(run: Run, control: &Control) -> Result<String, Problem> {
    control.progress.get_or_init(|| run.progress.clone());
    let summary = run.work().await?;
    if !summary.is_clean() {
        witwire::remarks(&summary).iter().for_each(|remark| warn(remark));
    }
    Ok(summary.run_id)
}

#[derive(Deserialize)]
pub struct Start {
    shaping: Shaping,
    file: Option<PathBuf>,
    prompts: Vec<Box<RawValue>>,
    column: Option<String>,
    control: bool,
    repeat: u32,
    concurrency: usize,
    limits: Limits,
}

#[derive(Deserialize)]
struct Limits {
    max_calls: Option<u32>,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
}

impl Limits {
    fn allowance(&self) -> anyhow::Result<Allowance> {
        anyhow::ensure!(
            self.max_cost.is_none_or(|cost| cost >= 0.0),
            "`max_cost` cannot be negative"
        );
        let tokens = self.max_tokens.map(i64::try_from).transpose().context("`max_tokens`")?;
        Ok(Allowance { calls: self.max_calls.map(i64::from), tokens, cost: self.max_cost })
    }
}

pub async fn run(host: Arc<Host>, mut request: Start, control: Control) -> Result<String, Problem> {
    let (config, shaping) = (host.config()?, &mut request.shaping);
    let mut settings = Settings::default();
    (settings.recipe, settings.labels) = (shaping.recipe(&config), shaping.labels(&config));
    (settings.json, settings.seed) = (shaping.json_reply(), seed_or_random(shaping.seed));
    (settings.control, settings.concurrency) = (request.control, request.concurrency);
    settings.repeats = Some(request.repeat);
    (settings.objective, settings.config_file) = (shaping.objective.take(), host.config_file());

    let environment = environment(&host, &control, request.concurrency)?;
    let prepare = async {
        let own = witwire_host::Host::new(config, environment.clone()).await?;
        let source = request.file.as_deref().map_or(Source::Rows(&request.prompts), Source::File);
        let prepended = request.shaping.take_prepended()?;
        Prepared::new(&own, settings, prepended, source, request.column.as_deref()).await
    };
    let prepared = control.unless_stopped(prepare).await?;
    drop(request.prompts);
    prepared.notes.iter().for_each(|note| warn(note));
    let memory = host.location.open(&environment)?;
    work(prepared.start(&memory.record, request.limits.allowance()?).await?, &control).await
}

#[derive(Deserialize)]
pub struct Continue {
    run: Option<String>,
    retry_failed: bool,
    allow_changes: bool,
    concurrency: Option<usize>,
    limits: Limits,
    no_limits: bool,
}

pub async fn resume(
    host: Arc<Host>,
    request: Continue,
    control: Control,
) -> Result<String, Problem> {
    let (_, run) = stored_run(&host, request.run.as_deref())?;
    let is_given = !matches!(host.origin, Origin::Usual(_));
    let how = Resume {
        config: is_given.then(|| host.config()).transpose()?,
        fallback_file: host.config_file(),
        concurrency: request.concurrency,
        allowance: request.limits.allowance()?,
        lifts_limits: request.no_limits,
        retry_failed: request.retry_failed,
        allow_changes: request.allow_changes,
    };
    let environment = environment(&host, &control, request.concurrency.unwrap_or(1))?;
    let memory = host.location.open(&environment)?;
    work(Run::resume(&memory.record, run, how, environment).await?, &control).await
}

#[derive(Deserialize)]
pub struct Rescore {
    run: String,
    scorers: Vec<String>,
    objective: Option<String>,
    concurrency: usize,
}

pub async fn rescore(host: Arc<Host>, request: Rescore, control: Control) -> Result<(), Problem> {
    request.scorers.first().context("`scorers` is empty; name at least one")?;
    let (_, mut run) = stored_run(&host, Some(&request.run))?;
    let environment = environment(&host, &control, request.concurrency)?;
    let memory = host.location.open(&environment)?;
    let own = witwire_host::Host::new(host.config()?, environment).await?;
    let judged = own.rescore(&memory.record, &mut run, &request.scorers, request.objective).await?;
    let failed = judged.first_failure.map(|first| {
        format!(
            "{} of the verdicts failed, and earlier ones are kept; first {first}",
            judged.failures
        )
    });
    let stopped = judged.stopped.map(|reason| format!("scoring stopped early: {reason}"));
    stopped.or(failed).map_or(Ok(()), |message| Err(Problem::new(Class::Plugin, &message)))
}
