//! `compare`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use witwire_host::excerpt;
use witwire_host::results::Comparison;
use witwire_server::comparison_file;

use super::terminal::{count, inline, table, tell};
use super::{Global, Held, output};

/// For each score and direction.
const FLIPS_IN_TEXT: usize = 10;
const FLIPS_OTHERWISE: usize = 1000;

#[derive(Args)]
pub struct Compare {
    /// The earlier run or campaign
    #[arg(value_name = "A")]
    before: String,
    /// The later one
    #[arg(value_name = "B")]
    after: String,
    /// How many flipped prompts to list each way [default: 10, or 1000 with --json or --html]
    #[arg(long, value_name = "N")]
    flips: Option<usize>,
    /// Also write it as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn compare(global: &Global, args: Compare) -> Result<Held> {
    let (record, before) = global.subject(Some(&args.before))?;
    let (_, after) = global.subject(Some(&args.after))?;
    let usual = if global.json || args.html.is_some() { FLIPS_OTHERWISE } else { FLIPS_IN_TEXT };
    let comparison = Comparison::of(&record, &before, &after, args.flips.unwrap_or(usual))?;
    if let Some(file) = &args.html {
        output::save(global, file, |out| Ok(writeln!(out, "{}", comparison_file(&comparison))?))?;
    }
    global.print(&comparison, |it| text(it, args.flips.unwrap_or(FLIPS_IN_TEXT)))?;
    comparison.warnings().for_each(|warning| tell(&format!("warning: {warning}")));
    Ok(true)
}

fn text(comparison: &Comparison, most_flips: usize) -> String {
    let has_cells = comparison.runs.iter().any(|pair| pair.cell.is_some());
    let shifts = || {
        comparison.runs.iter().flat_map(|pair| pair.scores.iter().map(move |shift| (pair, shift)))
    };
    let rows = shifts().map(|(pair, shift)| {
        let [before, after] =
            [&shift.before, &shift.after].map(|rate| format!("{}/{}", rate.hits, rate.judged));
        let gap = shift
            .gap
            .map_or(String::new(), |gap| format!("{gap} over {}", count(gap.prompts, "prompt")));
        vec![pair.name_of(shift), before, after, gap, shift.verdict().into()]
    });
    let headings = ["", "A", "B", "B less A", ""].map(String::from).to_vec();
    let kind = if has_cells { "campaign" } else { "run" };
    let mut blocks = vec![
        format!("A is the {kind} {}, and B is {}.", comparison.before, comparison.after),
        table([headings].into_iter().chain(rows)),
    ];
    for (pair, shift) in shifts().filter(|(_, shift)| shift.newly_hit + shift.no_longer_hit > 0) {
        let title = format!(
            "{}: {} newly hit, {} no longer",
            pair.name_of(shift),
            shift.newly_hit,
            shift.no_longer_hit
        );
        let each_way = [true, false].map(|hits| {
            shift.flipped.iter().filter(move |it| it.now_hits == hits).take(most_flips)
        });
        let lines = each_way.into_iter().flatten().map(|flip| {
            let [before, after] =
                [&flip.before, &flip.after].map(|it| format!("{}/{}", it.hits, it.judged));
            format!(
                "  {before} → {after}  #{} {}",
                flip.after.prompt_index + 1,
                inline(&excerpt(&flip.prompt, 100))
            )
        });
        blocks.push([inline(&title)].into_iter().chain(lines).collect::<Vec<_>>().join("\n"));
    }
    let changes: Vec<_> =
        comparison.changes().iter().map(|change| format!("  - {}", inline(change))).collect();
    blocks.push(match changes.is_empty() {
        true => "Nothing else differs: the plugins, their settings, the scorers and the prompts are the same.".into(),
        false => format!("What else differs in B:\n{}", changes.join("\n")),
    });
    blocks.join("\n\n")
}
