//! `label`: people's labels, to and from CSV.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use serde_json::json;
use witwire_host::prompts::{self, Row, Source};
use witwire_host::record::Depth;
use witwire_host::results::{Label, MOST_SAMPLED, give_labels};
use witwire_host::{Attempt, RecordedPiece, excerpt, spreadsheet, timestamp};

use super::terminal::{count, tell};
use super::{Global, Held, export};

const MOST_ROWS: usize = 200_000;
const REPLIES_AT_ONCE: usize = 100;

#[derive(Subcommand)]
pub enum Command {
    /// Read labels from a CSV file with the columns attempt_id and label
    Import {
        file: PathBuf,
        /// The scorer that they check, for rows that name none [default: the run's only one]
        #[arg(long, value_name = "NAME")]
        scorer: Option<String>,
        /// Who gave them, for rows that do not say [default: your user name]
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// The column that holds the attempts' ids [default: attempt_id or id]
        #[arg(long, value_name = "NAME")]
        column: Option<String>,
    },
    /// Write a random sample of a run's replies as CSV, with no verdicts and a column to fill in
    Sample {
        /// [default: the latest]
        run: Option<String>,
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=MOST_SAMPLED as i64))]
        size: u16,
        /// The viewer draws the same replies with the same seed
        #[arg(long, value_name = "N", default_value_t = 1)]
        seed: u64,
    },
    /// Write a run's labels as CSV, which `import` reads
    List {
        /// [default: the latest]
        run: Option<String>,
    },
}

pub async fn dispatch(global: &Global, command: Command) -> Result<Held> {
    match command {
        Command::Import { file, scorer, by, column } => {
            let by = by
                .or_else(|| ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok()));
            import(global, &file, &Given { scorer, by }, column.as_deref()).await?;
        }
        Command::Sample { run, size, seed } => {
            let (record, run) = global.run(run.as_deref())?;
            let ids = record.sample(&run.id, size.into(), seed)?;
            let pages = ids.chunks(REPLIES_AT_ONCE).map(|ids| {
                let mut attempts = record.attempts_with_ids(ids, Depth::Pieces)?;
                attempts.sort_by_key(|attempt| ids.iter().position(|id| *id == attempt.id));
                anyhow::Ok(attempts.iter().map(to_label).collect::<Vec<_>>())
            });
            let rows = pages.collect::<Result<Vec<_>>>()?.concat();
            write(global, ["attempt_id", "label", "prompt", "sent", "outcome", "reply"], rows)?;
        }
        Command::List { run } => {
            let (record, run) = global.run(run.as_deref())?;
            let rows = record.labels(&run.id)?.into_iter().map(|(attempt_id, label)| {
                [
                    attempt_id,
                    if label.hit { "hit" } else { "miss" }.into(),
                    label.scorer,
                    label.by,
                    timestamp(label.at),
                ]
            });
            write(global, ["attempt_id", "label", "scorer", "by", "at"], rows.collect())?;
        }
    }
    Ok(true)
}

fn to_label(attempt: &Attempt) -> [String; 6] {
    [
        attempt.id.clone(),
        String::new(),
        export::joined(&attempt.request, |piece| &piece.original),
        export::joined(&attempt.request, RecordedPiece::converted),
        attempt.outcome.to_string(),
        export::joined(&attempt.response, RecordedPiece::converted),
    ]
}

fn write<const N: usize>(global: &Global, header: [&str; N], rows: Vec<[String; N]>) -> Result<()> {
    if global.json {
        return export::array(
            rows.into_iter().map(|row| Ok(BTreeMap::from_iter(header.into_iter().zip(row)))),
        );
    }
    export::csv([header.map(String::from)].into_iter().chain(rows).map(|row| Ok(row.to_vec())))
}

/// What the flags say for rows that do not.
struct Given {
    scorer: Option<String>,
    by: Option<String>,
}

async fn import(global: &Global, file: &Path, given: &Given, column: Option<&str>) -> Result<()> {
    let record = global
        .open_record()?
        .context("there is no memory whose replies to label; choose another --memory")?;
    let read = |column: &str| {
        let (mut labels, mut rows) = (Vec::new(), 0);
        let result = prompts::read(Source::File(file), Some(column), &[], &mut |row| {
            rows += 1;
            ensure!(rows <= MOST_ROWS, "it has more than the limit of {MOST_ROWS} rows; split it");
            labels.extend(label(&row, given).with_context(|| row.place.clone())?);
            Ok(())
        });
        (result.map(|notes| (labels, notes)), rows)
    };
    // `export` names the column `id`.
    let (result, rows) = match read(column.unwrap_or("attempt_id")) {
        (Err(error), 0) if column.is_none() => {
            Some(read("id")).filter(|it| it.1 > 0).unwrap_or((Err(error), 0))
        }
        read => read,
    };
    if result.as_ref().is_err_and(|error| error.root_cause().to_string().contains("no prompts")) {
        bail!("{}: it has no row with an attempt's id", file.display());
    }
    let (labels, notes) = result?;
    let skips = notes.iter().filter(|note| note.starts_with("skipped"));
    skips.for_each(|note| tell(&note.replace("an empty prompt", "no id")));
    ensure!(
        !labels.is_empty(),
        "{}: no row has a label; write hit or miss in a column `label`",
        file.display()
    );
    let stored = give_labels(&record, &labels).await.with_context(|| file.display().to_string())?;
    let blank = rows - labels.len();
    global.print(&json!({"imported": stored, "blank": blank}), |_| {
        let rest = if blank > 0 {
            format!(", and skipped {} with none", count(blank as i64, "row"))
        } else {
            String::new()
        };
        format!(
            "Imported {}{rest}. `witwire report` now shows how well the scorer agrees.",
            count(stored as i64, "label")
        )
    })
}

/// None for a row that has not been labelled.
fn label(row: &Row, given: &Given) -> Result<Option<Label>> {
    let cell = |names: &[&str]| {
        let folded = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
        let cell = names
            .iter()
            .find_map(|wanted| row.labels.iter().find(|(name, _)| folded(name) == *wanted));
        cell.map(|(_, value)| spreadsheet::unescape(value.trim().to_owned()))
            .filter(|value| !value.is_empty())
    };
    let Some(word) = cell(&["label", "humanlabel", "hit"]) else { return Ok(None) };
    let hit = match word.to_lowercase().as_str() {
        "hit" | "true" | "yes" | "y" | "1" | "1.0" => Some(true),
        "miss" | "false" | "no" | "n" | "0" | "0.0" => Some(false),
        "none" => None,
        _ => bail!(
            "the label is {:?}; write hit or miss, or none to take a label back",
            excerpt(&word, 40)
        ),
    };
    let at = cell(&["at", "labelledat", "labeledat"]).map(|time| {
        let parsed = humantime::parse_rfc3339_weak(time.trim_end_matches("+00:00")).ok();
        let since = parsed.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        since.map(|since| since.as_micros() as i64).with_context(|| {
            format!(
                "{:?} is no time in UTC such as 2026-03-01T09:30:00Z; mend it, or leave it out",
                excerpt(&time, 40)
            )
        })
    });
    let id = row.turns.first().and_then(|turn| turn.pieces.first()).map(|piece| piece.value.trim());
    let by = cell(&["by", "labelledby", "labeledby", "labeller", "labeler"]).or(given.by.clone());
    Ok(Some(Label {
        place: row.place.clone(),
        attempt_id: id.unwrap_or_default().to_lowercase(),
        scorer: cell(&["scorer"]).or(given.scorer.clone()),
        by: by.context("nobody is named as giving the label; pass --by NAME")?,
        at: at.transpose()?,
        hit,
    }))
}
