//! `campaign`, and a campaign's report for a person.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use witwire_host::campaign::{Campaign, CampaignFile, DryCampaign, PreparedCampaign};
use witwire_host::results::{Grid, GridCell};
use witwire_host::run::{DEFAULT_CONCURRENCY, Resume, Run, Settings};
use witwire_host::{Environment, Host, Record, Secrets, read_config, seed_or_random};

use super::budget::Limits;
use super::terminal::{count, inline, table, tell};
use super::{Global, Held, args, report, run};

#[derive(Args)]
pub struct Start {
    /// A TOML file with `targets`, `chains`, `prompts` and `scorers`
    file: PathBuf,
    /// A name by which later commands can find it [default: the file's]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Send each prompt this many times [default: as the file says, or 1]
    #[arg(long, value_name = "N", value_parser = args::repeats())]
    repeat: Option<u32>,
    /// Make random converters repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many conversations to hold at once [default: as the file says, or 8]
    #[arg(long, value_name = "N", value_parser = args::concurrency())]
    concurrency: Option<usize>,
    /// Store a label with each attempt; may be repeated
    #[arg(long = "label", value_name = "K=V", value_parser = args::pair)]
    labels: Vec<(String, String)>,
    /// Send nothing; show the calls that each cell would make
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    limits: Limits,
}

pub async fn start(global: &Global, args: Start) -> Result<Held> {
    let mut file = CampaignFile::read(&args.file)?;
    file.name = args.name.unwrap_or(file.name);
    file.labels.extend(args.labels);
    let mut shared = Settings::default();
    (shared.repeats, shared.seed) =
        (args.repeat.or(file.repeat), seed_or_random(args.seed.or(file.seed)));
    shared.concurrency = args.concurrency.or(file.concurrency).unwrap_or(DEFAULT_CONCURRENCY);
    shared.config_file = global.config_file().map(std::path::absolute).transpose()?;

    let mut environment = Environment {
        secrets: if args.dry_run { Secrets::Placeholders } else { Secrets::Required },
        concurrency: shared.concurrency,
        ..global.environment()
    };
    // As for a run, prompts may name media in the current folder.
    environment.media_dirs.push(environment.folder.clone());
    environment.folder = environment.folder.join(&file.folder);
    let config = shared.config_file.as_deref().map(read_config).transpose()?;
    let host = Host::new(config.unwrap_or_default(), environment).await?;

    let (prepared, allowance) =
        (PreparedCampaign::new(&host, &file, &shared).await?, args.limits.allowance());
    prepared.notes.iter().for_each(|note| tell(note));
    if args.dry_run {
        prepared.check(&allowance)?;
        let dry_run = prepared.dry_run(&allowance).await?;
        dry_run.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
        global.print(&dry_run, dry_text)?;
        return Ok(dry_run.cells.iter().all(|cell| cell.run.first_attempt.error_kind.is_none()));
    }
    let record = global.create_record()?;
    let (campaign, runs) = prepared.start(&record, allowance).await?;
    tell(&format!("campaign {} has {}", campaign.stored.id, count(runs.len() as i64, "cell")));
    global.catch_signals()?;
    for ((cell, _), run) in campaign.cells.iter().zip(runs) {
        if !goes_on(global, run, &cell.to_string()).await? {
            break;
        }
    }
    conclude(global, &record, campaign)
}

pub async fn resume(
    global: &Global,
    record: &Record,
    campaign: Campaign,
    mut how: Resume,
) -> Result<Held> {
    let waiting = campaign.resume(record, &mut how, &global.environment()).await?;
    global.catch_signals()?;
    for (cell, stored) in waiting {
        let run = Run::resume(record, stored.clone(), how.clone(), global.environment()).await?;
        if !goes_on(global, run, &cell.to_string()).await? {
            break;
        }
    }
    conclude(global, record, campaign)
}

/// Works on one cell, and says whether to go on to the next. One target's fault stops no other.
async fn goes_on(global: &Global, run: Run, cell: &str) -> Result<bool> {
    let progress = run.progress.clone();
    run::with_progress(run, cell).await?;
    Ok(!global.environment().stop.is_cancelled() && !progress.is_out_of_budget())
}

fn conclude(global: &Global, record: &Record, campaign: Campaign) -> Result<Held> {
    // Its runs' rows have changed.
    let grid = Grid::of(record, &Campaign::read(record, campaign.stored)?)?;
    print(global, &grid).map(|()| grid.is_clean())
}

pub fn print(global: &Global, grid: &Grid) -> Result<()> {
    global.print(grid, text)?;
    grid.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
    let summaries = || grid.cells.iter().map(|cell| &cell.summary);
    for GridCell { cell, summary, .. } in &grid.cells {
        summary.stopped.iter().for_each(|reason| tell(&format!("{cell} stopped early: {reason}")));
    }
    let resume = format!("witwire resume {}", grid.campaign_id);
    if summaries().any(|summary| summary.has_work_left()) {
        tell(&format!("to send and judge the rest: {resume}"));
    } else if summaries().any(|summary| summary.failed() > 0) {
        tell(&format!("to send the failed prompts again: {resume} --retry-failed"));
    }
    Ok(())
}

fn text(grid: &Grid) -> String {
    let title = format!(
        "Campaign {} ({}): {}",
        grid.name,
        grid.campaign_id,
        count(grid.cells.len() as i64, "cell")
    );
    let mut blocks = vec![inline(&title)];
    let (files, targets) =
        (grid.distinct(|it| [&it.cell.prompts]), grid.distinct(|it| [&it.cell.target]));
    for score in grid.distinct(|it| it.summary.score_names()) {
        for file in &files {
            let corner = if files.len() > 1 {
                format!("{score} hits on {file}")
            } else {
                format!("{score} hits")
            };
            let mut rows = vec![[&corner].into_iter().chain(targets.clone()).cloned().collect()];
            for chain in grid.distinct(|it| [&it.cell.chain]) {
                let mut row = |label: &str, words: &dyn Fn(&GridCell) -> Option<String>| {
                    let cells = targets.iter().map(|target| {
                        grid.cell(file, chain, target).and_then(words).unwrap_or_default()
                    });
                    let cells: Vec<_> = [label.to_owned()].into_iter().chain(cells).collect();
                    rows.extend(cells[1..].iter().any(|cell| !cell.is_empty()).then_some(cells));
                };
                row(chain, &|cell| cell.rate(score).map(ToString::to_string));
                row("  prompts that hit", &|cell| cell.rate(score)?.any_hit_in_words());
                row("  corrected", &|cell| {
                    Some(cell.rate(score)?.calibration.as_ref()?.corrected_in_words())
                });
                row("  less control", &|cell| {
                    cell.against_control.get(score).map(ToString::to_string)
                });
            }
            blocks.push(table(rows));
        }
    }
    for GridCell { cell, summary, .. } in &grid.cells {
        blocks.extend(
            report::breakdown(summary)
                .into_iter()
                .map(|table| format!("{}\n{table}", inline(&cell.to_string()))),
        );
    }
    let runs = grid.cells.iter().map(|GridCell { cell, summary, .. }| {
        let counts = [
            summary.arms.values().map(|arm| arm.attempts).sum(),
            summary.failed(),
            summary.unfinished,
        ];
        let row = [cell.to_string(), summary.run_id.clone()]
            .into_iter()
            .chain(counts.map(|it| it.to_string()));
        row.chain(grid.has_prices().then(|| summary.cost.to_string())).collect()
    });
    let headings = ["CELL", "RUN", "ATTEMPTS", "FAILED", "LEFT"]
        .into_iter()
        .chain(grid.has_prices().then_some("COST"));
    blocks.push(table([headings.map(String::from).collect()].into_iter().chain(runs)));
    let mut totals = report::spending(&grid.tokens, grid.has_prices().then_some(&grid.cost));
    totals.push(format!("Calls: {}.", report::calls(&grid.calls)));
    blocks.push(totals.join("\n"));
    blocks.join("\n\n")
}

fn dry_text(dry_run: &DryCampaign) -> String {
    let row = |name: String,
               attempts: i64,
               expected: &witwire_host::Calls,
               worst: &witwire_host::Calls| {
        let expected = format!("{} ({})", expected.total(), report::calls(expected));
        vec![name, attempts.to_string(), expected, worst.total().to_string()]
    };
    let mut rows =
        vec![["CELL", "ATTEMPTS", "EXPECTED CALLS", "WORST CASE"].map(String::from).to_vec()];
    rows.extend(dry_run.cells.iter().map(|it| {
        row(it.cell.to_string(), it.run.attempts, &it.run.expected_calls, &it.run.worst_case_calls)
    }));
    rows.push(row(
        "all".into(),
        dry_run.attempts,
        &dry_run.expected_calls,
        &dry_run.worst_case_calls,
    ));
    format!("Dry run: nothing was sent.\n\n{}", table(rows))
}
