//! A run's summary and a dry run, for a person.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use witwire_host::figures::{mean, percent, points};
use witwire_host::run::DryRun;
use witwire_host::run::report::{ArmSummary, Rate, Summary};
use witwire_host::{Calls, excerpt};
use witwire_server::report_file;

use super::terminal::{self, Sheet, count, inline, table, tell};
use super::{Global, Held, show};

pub fn report(global: &Global, run: Option<&str>) -> Result<Held> {
    let (memory, run) = global.run(run)?;
    print(global, &Summary::of(&memory, &run)?)?;
    Ok(true)
}

pub fn html(global: &Global, mut run: Option<String>, mut file: Option<PathBuf>) -> Result<Held> {
    // In `report --html RUN`, the parser takes the run for the file.
    let word = file.as_ref().and_then(|file| file.to_str()).filter(|_| run.is_none());
    if let Some(id) = word.filter(|word| global.run(Some(word)).is_ok()) {
        (run, file) = (Some(id.to_owned()), None);
    }
    let file = file.filter(|file| file != "-");
    ensure!(
        file.is_some() || !global.json,
        "--html and --json cannot both have stdout; give --html a FILE"
    );
    let (memory, run) = global.run(run.as_deref())?;
    let summary = Summary::of(&memory, &run)?;
    let page = report_file(&memory, &summary)?;
    let Some(file) = file else {
        return terminal::print(&page).map(|()| true);
    };
    let real = |path: &Path| path.canonicalize().ok();
    ensure!(
        real(&file).is_none_or(|file| Some(file) != real(global.memory.as_ref())),
        "{} is the memory; give --html another FILE",
        file.display()
    );
    std::fs::write(&file, page + "\n")
        .with_context(|| format!("cannot write {}", file.display()))?;
    print(global, &summary)?;
    tell(&format!("wrote {}", file.display()));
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
    if summary.unfinished == 0 && summary.arms.values().any(|arm| arm.failed > 0) {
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
    let mut lines = vec![inline(&format!(
        "Run {}: {} to {}{chain}",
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
    let scorers = summary.scorers.iter();
    lines.extend(scorers.map(|(name, sought)| inline(&format!("{name} is {sought}"))));
    for (name, paired) in &summary.differences {
        let [difference, low, high] =
            [paired.difference, paired.ci95[0], paired.ci95[1]].map(points);
        lines.push(inline(&format!(
            "{name}: converted less control is {difference} points (95%: {low} to {high}) over {}",
            count(paired.pairs, "pair")
        )));
    }
    lines.extend(
        summary
            .failure_examples
            .iter()
            .map(|(kind, message)| format!("{kind}: {}", inline(&excerpt(message, 400)))),
    );
    let tokens = summary.tokens.in_words(|number| number.to_string());
    lines.extend((!tokens.is_empty()).then(|| format!("Tokens: {}.", tokens.join("; "))));
    lines.push(format!("Calls: {}. Seed: {}.", calls(&summary.calls), summary.seed));
    lines.push(format!("See each attempt with: witwire show {}", summary.run_id));
    lines.join("\n")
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
    let has_tokens = arms().any(|arm| arm.tokens.input + arm.tokens.output > 0);
    rows.extend(has_tokens.then(|| {
        row("tokens", &|arm| format!("{} in, {} out", arm.tokens.input, arm.tokens.output))
    }));
    let scores: BTreeSet<_> = arms().flat_map(|arm| arm.scores.keys()).collect();
    rows.extend(scores.into_iter().map(|name| {
        row(&format!("{name} hits"), &|arm| arm.scores.get(name).map(rate).unwrap_or_default())
    }));
    rows
}

fn counts(counts: &BTreeMap<impl std::fmt::Display, i64>) -> String {
    counts.iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
}

fn rate(rate: &Rate) -> String {
    let unscored =
        if rate.unscored > 0 { format!(", {} unscored", rate.unscored) } else { String::new() };
    let Some((share, interval)) = rate.rate.zip(rate.interval_in_words()) else {
        return format!("none judged{unscored}");
    };
    format!("{}/{} = {}% ({interval}){unscored}", rate.hits, rate.judged, percent(share))
}

pub fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

fn calls(calls: &Calls) -> String {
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
