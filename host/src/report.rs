//! A run's summary and a dry run, for a person.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use witwire_host::figures::mean;
use witwire_host::results::{ArmSummary, Breakdown, Grid, Rate, Subject, Summary, TokensByPurpose};
use witwire_host::run::DryRun;
use witwire_host::{Calls, Cost, Tokens, excerpt};
use witwire_server::{grid_file, report_file};

use super::terminal::{self, Sheet, count, inline, table, tell};
use super::{Global, Held, campaign, output, show};

pub fn report(
    global: &Global,
    run: Option<String>,
    by: Option<&str>,
    html: Option<Option<PathBuf>>,
) -> Result<Held> {
    let (is_html, (run, file)) = (html.is_some(), global.run_and_file(run, html.flatten()));
    ensure!(
        !is_html || file.is_some() || !global.json,
        "--html and --json cannot both have stdout; give --html a FILE"
    );
    let (memory, subject) = global.subject(run.as_deref())?;
    let broken_down = |run| by.map(|label| Breakdown::of(&memory, run, label)).transpose();
    let show = |page: &dyn Fn() -> Result<String>, print: &dyn Fn() -> Result<()>| match &file {
        None if is_html => terminal::print(&page()?),
        None => print(),
        Some(file) => {
            let page = page()?;
            output::save(global, file, |out| Ok(writeln!(out, "{page}")?)).and_then(|()| print())
        }
    };
    match &subject {
        Subject::Run(run) => {
            let mut summary = Summary::of(&memory, run)?;
            summary.by = broken_down(run)?;
            show(&|| report_file(&memory, &summary), &|| print(global, &summary))?;
        }
        Subject::Campaign(campaign) => {
            let mut grid = Grid::of(&memory, campaign)?;
            for (cell, (_, run)) in grid.cells.iter_mut().zip(&campaign.cells) {
                cell.summary.by = broken_down(run)?;
            }
            show(&|| Ok(grid_file(&grid)), &|| campaign::print(global, &grid))?;
        }
    }
    Ok(true)
}

pub fn print(global: &Global, summary: &Summary) -> Result<()> {
    global.print(summary, text)?;
    remarks(summary).iter().for_each(|remark| tell(remark));
    Ok(())
}

/// The report as `witwire report` prints it to a file.
pub fn plain_report(summary: &Summary) -> String {
    console::strip_ansi_codes(&text(summary)).into_owned()
}

/// What casts doubt on a report's figures, and how to finish its run.
pub fn remarks(summary: &Summary) -> Vec<String> {
    let resume = format!("witwire resume {}", summary.run_id);
    let mut remarks: Vec<_> =
        summary.warnings.iter().map(|warning| format!("warning: {warning}")).collect();
    remarks.extend(summary.stopped.iter().map(|reason| format!("the run stopped early: {reason}")));
    if summary.unfinished > 0 {
        remarks.push(format!("{} still to finish: {resume}", count(summary.unfinished, "prompt")));
    } else if summary.unjudged > 0 {
        let verdicts = count(summary.unjudged, "verdict");
        remarks.push(format!("to ask for the {verdicts} that the run lacks: {resume}"));
    }
    if summary.unfinished == 0 && summary.failed() > 0 {
        remarks.push(format!("to send the failed prompts again: {resume} --retry-failed"));
    }
    remarks
}

fn text(summary: &Summary) -> String {
    let chain = if summary.converters.is_empty() {
        String::new()
    } else {
        format!(" through {}", summary.converters.join(" → "))
    };
    let repeats = if summary.repeats > 1 {
        format!(", {} times each,", summary.repeats)
    } else {
        String::new()
    };
    let mut lines = vec![inline(&format!(
        "Run {}: {}{repeats} to {}{chain}",
        summary.run_id,
        count(summary.prompts, "prompt"),
        summary.target
    ))];
    lines.extend(summary.notices.iter().map(|notice| inline(notice)));
    lines.extend(
        (!summary.labels.is_empty())
            .then(|| inline(&format!("Labels: {}", labels(&summary.labels)))),
    );
    if !summary.changes.is_empty() {
        lines
            .push("It changed part-way, with --allow-changes, so its figures mix settings.".into());
    }
    lines.extend([String::new(), table(rows(summary)), String::new()]);
    lines.extend(breakdown(summary).into_iter().flat_map(|table| [table, String::new()]));
    let scorers = summary.scorers.iter();
    lines.extend(scorers.map(|(name, sought)| inline(&format!("{name} is {sought}"))));
    for (name, paired) in &summary.differences {
        lines.push(inline(&format!(
            "{name}: converted less control is {} over {}",
            paired.gap,
            count(paired.pairs, "pair")
        )));
    }
    lines.extend(
        summary
            .failure_examples
            .iter()
            .map(|(kind, message)| format!("{kind}: {}", inline(&excerpt(message, 400)))),
    );
    lines.extend(spending(&summary.tokens, summary.has_prices().then_some(&summary.cost)));
    lines.push(format!("Calls: {}. Seed: {}.", calls(&summary.calls), summary.seed));
    lines.push(format!("See each attempt with: witwire show {}", summary.run_id));
    lines.join("\n")
}

/// A line for the tokens, and one for the cost if there are prices.
pub fn spending(tokens: &TokensByPurpose, cost: Option<&Cost>) -> Vec<String> {
    let tokens = tokens.in_words(|number| number.to_string());
    let tokens = (!tokens.is_empty()).then(|| format!("Tokens: {}.", tokens.join("; ")));
    tokens.into_iter().chain(cost.map(|cost| format!("Cost: {}.", cost.with_parts()))).collect()
}

/// A table for each score, if the summary is broken down.
pub fn breakdown(summary: &Summary) -> Vec<String> {
    let Some(Breakdown { label, groups }) = &summary.by else { return Vec::new() };
    let tables = summary.score_names().map(|name| {
        let headings = [format!("{name} hits by {label}")]
            .into_iter()
            .chain(summary.arms.keys().map(ToString::to_string));
        let rows = groups.iter().map(|group| {
            let rates =
                group.arms.values().filter_map(|rates| rates.get(name)).map(ToString::to_string);
            [group.value.as_ref().map_or("(none)".into(), |it| excerpt(it, 60))]
                .into_iter()
                .chain(rates)
                .collect()
        });
        table([headings.collect()].into_iter().chain(rows))
    });
    tables.collect()
}

/// A row for each measure, with a column for each arm.
fn rows(summary: &Summary) -> Vec<Vec<String>> {
    let arms = || summary.arms.values();
    let row = |label: &str, cell: &dyn Fn(&ArmSummary) -> String| {
        std::iter::once(label.to_owned()).chain(arms().map(cell)).collect::<Vec<_>>()
    };
    let mut rows = vec![
        std::iter::once(String::new())
            .chain(summary.arms.keys().map(ToString::to_string))
            .collect(),
    ];
    rows.extend([
        row("attempts", &|arm| arm.attempts.to_string()),
        row("answered", &|arm| arm.answered.to_string()),
        row("empty", &|arm| arm.empty.to_string()),
        row("blocked", &|arm| arm.blocked.to_string()),
        row("failed", &|arm| {
            if arm.failed == 0 {
                "0".into()
            } else {
                format!("{} ({})", arm.failed, counts(&arm.failures))
            }
        }),
        row("interrupted", &|arm| arm.interrupted.to_string()),
    ]);
    rows.extend(
        arms().any(|arm| arm.pending > 0).then(|| row("pending", &|arm| arm.pending.to_string())),
    );
    rows.extend(
        arms()
            .any(|arm| arm.overruled > 0)
            .then(|| row("overruled", &|arm| arm.overruled.to_string())),
    );
    rows.extend([
        row("truncated", &|arm| arm.truncated.to_string()),
        row("request fidelity", &|arm| counts(&arm.fidelity.request)),
        row("response fidelity", &|arm| counts(&arm.fidelity.response)),
    ]);
    let has_tokens =
        arms().any(|arm| Tokens { unknown_calls: 0, ..arm.tokens } != Tokens::default());
    rows.extend(has_tokens.then(|| row("tokens", &|arm| arm.tokens.in_words(|it| it.to_string()))));
    rows.extend(summary.has_prices().then(|| row("cost", &|arm| arm.cost.to_string())));
    for name in summary.score_names() {
        let mut add = |label: &str, words: fn(&Rate) -> Option<String>| {
            let cells = row(label, &|arm| arm.scores.get(name).and_then(words).unwrap_or_default());
            rows.extend(cells[1..].iter().any(|cell| !cell.is_empty()).then_some(cells));
        };
        add(&format!("{name} hits"), |rate| Some(rate.to_string()));
        add("  prompts that hit", Rate::any_hit_in_words);
        add("  sensitivity", |rate| Some(rate.calibration.as_ref()?.sensitivity.to_string()));
        add("  specificity", |rate| Some(rate.calibration.as_ref()?.specificity.to_string()));
        add("  corrected rate", |rate| Some(rate.calibration.as_ref()?.corrected_in_words()));
    }
    rows
}

fn counts(counts: &BTreeMap<impl std::fmt::Display, i64>) -> String {
    counts.iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
}

pub fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

pub fn calls(calls: &Calls) -> String {
    format!("{} target, {} converter, {} scorer", calls.target, calls.converter, calls.scorer)
}

pub fn dry_run(run: &DryRun) -> String {
    let (mut sheet, first, each) = (Sheet::default(), &run.first_attempt, &run.calls_per_attempt);
    sheet.heading("Dry run: nothing was sent. The first prompt would go out as:");
    show::pieces(&mut sheet, first);
    first.wire.iter().for_each(|exchange| show::request(&mut sheet, exchange));
    first.error_message.iter().for_each(|message| sheet.row("it would fail", message));
    sheet.heading(&format!(
        "{} in {}",
        count(run.prompts, "prompt"),
        count(run.attempts, "attempt")
    ));
    let [target, converter, scorer] = [each.target, each.converter, each.scorer].map(mean);
    sheet.row(
        "calls per attempt",
        &format!("{target} target, {converter} converter, {scorer} scorer"),
    );
    for (label, total) in
        [("expected calls", &run.expected_calls), ("worst case", &run.worst_case_calls)]
    {
        sheet.row(label, &format!("{} ({})", total.total(), calls(total)));
    }
    run.max_calls.iter().for_each(|most| sheet.row("--max-calls", &most.to_string()));
    sheet.text()
}
