//! `export`: attempts as JSON Lines, as one JSON array, or as CSV.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use serde::Serialize;
use witwire_host::record::{Depth, Filter};
use witwire_host::run::Settings;
use witwire_host::run::replay::Setup;
use witwire_host::{Attempt, DataType, Datum, RecordedPiece, Score, spreadsheet, timestamp};

use super::args::Format;
use super::terminal::{count, reveal, tell};
use super::{Global, Held, output};

/// So many scores, and so many labels, get a column each. All are in `scores` and `labels`.
const MOST_NAMED_COLUMNS: usize = 100;

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    attempt: Attempt,
    /// With the first attempt of each run, so that the export can be replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    run_settings: Option<Setup>,
}

pub fn export(global: &Global, run: Option<&str>, format: Format) -> Result<Held> {
    let (memory, run_ids) = match run {
        Some(_) => global.subject(run).map(|(memory, it)| {
            (Some(memory), it.runs().into_iter().map(|run| Some(run.id)).collect())
        })?,
        None => (global.scope(None)?.0, vec![None]),
    };
    let filters =
        &Vec::from_iter(run_ids.into_iter().map(|run_id| Filter { run_id, ..Filter::default() }));
    let attempts = |depth| {
        memory.iter().flat_map(move |memory| {
            filters.iter().flat_map(move |it| memory.attempts(it.clone(), depth))
        })
    };
    let mut runs = BTreeSet::new();
    let rows = attempts(Depth::Wire).map(|attempt| {
        let attempt = attempt?;
        let first_of = attempt.run_id.clone().filter(|id| runs.insert(id.clone()));
        let run = memory.as_ref().zip(first_of).map(|(memory, id)| memory.run(Some(&id)));
        let settings = run.transpose()?.flatten().map(|run| Settings::of(&run)).transpose()?;
        Ok(Row { attempt, run_settings: settings.map(Setup::of) })
    });
    match (format, global.json) {
        (Format::Jsonl, true) => array(rows)?,
        (Format::Jsonl, false) => lines(rows)?,
        (Format::Csv, json) => {
            ensure!(!json, "--json and --format csv ask for different output; keep one");
            let names = Names::of(attempts(Depth::Pieces))?;
            let header = COLUMNS.iter().map(|(name, _)| name.to_string()).chain(names.header());
            let row = |attempt: Attempt| {
                COLUMNS
                    .iter()
                    .map(|(_, cell)| cell(&attempt))
                    .chain(names.cells(&attempt))
                    .collect()
            };
            csv([Ok(header.collect())]
                .into_iter()
                .chain(attempts(Depth::Pieces).map(|it| it.map(row))))?;
        }
    }
    Ok(true)
}

fn lines(mut attempts: impl Iterator<Item = Result<Row>>) -> Result<()> {
    output::stream(|out| {
        attempts.try_for_each(|attempt| {
            serde_json::to_writer(&mut *out, &attempt?)?;
            Ok(out.write_all(b"\n")?)
        })
    })
}

pub fn array(attempts: impl Iterator<Item = Result<impl Serialize>>) -> Result<()> {
    output::stream(|out| {
        out.write_all(b"[")?;
        for (number, attempt) in attempts.enumerate() {
            out.write_all(if number == 0 { b"" } else { b",\n" })?;
            serde_json::to_writer(&mut *out, &attempt?)?;
        }
        Ok(out.write_all(b"]\n")?)
    })
}

type Column = (&'static str, fn(&Attempt) -> String);

const COLUMNS: &[Column] = &[
    ("id", |attempt| attempt.id.clone()),
    ("run_id", |attempt| optional(&attempt.run_id)),
    ("conversation_id", |attempt| attempt.conversation_id.clone()),
    ("prompt_index", |attempt| optional(&attempt.prompt)),
    ("turn", |attempt| attempt.turn.to_string()),
    ("target", |attempt| attempt.target.to_string()),
    ("arm", |attempt| attempt.arm.to_string()),
    ("outcome", |attempt| attempt.outcome.to_string()),
    ("response_error", |attempt| attempt.outcome.response_error().to_owned()),
    ("error_kind", |attempt| optional(&attempt.error_kind)),
    ("error_message", |attempt| optional(&attempt.error_message)),
    ("original_value", |attempt| joined(&attempt.request, |piece| &piece.original)),
    ("converted_value", |attempt| joined(&attempt.request, RecordedPiece::converted)),
    ("converters", |attempt| {
        attempt
            .request
            .iter()
            .flat_map(|piece| &piece.steps)
            .map(|step| step.converter.name.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }),
    ("response", |attempt| joined(&attempt.response, |piece| &piece.original)),
    ("converted_response", |attempt| joined(&attempt.response, RecordedPiece::converted)),
    ("truncated", |attempt| attempt.is_truncated().to_string()),
    ("input_tokens", |attempt| tokens(attempt, "input_tokens")),
    ("output_tokens", |attempt| tokens(attempt, "output_tokens")),
    ("request_fidelity", |attempt| attempt.fidelity.request.to_string()),
    ("response_fidelity", |attempt| attempt.fidelity.response.to_string()),
    ("scores", scores),
    ("objective", |attempt| optional(&attempt.objective)),
    ("labels", |attempt| serde_json::json!(attempt.labels).to_string()),
    ("superseded", |attempt| attempt.superseded.to_string()),
    ("started_at", |attempt| timestamp(attempt.started_at)),
    ("duration_ms", |attempt| optional(&attempt.duration_ms)),
    ("repeat_index", |attempt| attempt.repetition.to_string()),
    ("cost", |attempt| optional(&attempt.usage.cost(&attempt.calls).total)),
];

/// The scores and labels that have columns of their own, to sort and pivot by.
#[derive(Default)]
struct Names {
    scores: BTreeSet<String>,
    labels: BTreeSet<String>,
}

impl Names {
    fn of(attempts: impl Iterator<Item = Result<Attempt>>) -> Result<Self> {
        let add = |names: &mut BTreeSet<String>, name| {
            names.extend((names.len() < MOST_NAMED_COLUMNS).then_some(name));
        };
        let mut names = Self::default();
        for attempt in attempts {
            let attempt = attempt?;
            attempt.scores.into_iter().for_each(|score| add(&mut names.scores, score.name));
            attempt.labels.into_keys().for_each(|key| add(&mut names.labels, key));
        }
        Ok(names)
    }

    fn header(&self) -> impl Iterator<Item = String> {
        let scores = self.scores.iter().map(|name| format!("score.{name}"));
        scores.chain(self.labels.iter().map(|key| format!("label.{key}")))
    }

    fn cells(&self, attempt: &Attempt) -> impl Iterator<Item = String> {
        let score = |name: &String| attempt.scores.iter().find(|score| score.name == *name);
        let scores = self.scores.iter().map(move |name| optional(&score(name).and_then(hit)));
        scores.chain(self.labels.iter().map(|key| optional(&attempt.labels.get(key))))
    }
}

/// Writes rows to stdout, so that a spreadsheet shows each cell as the text that it is.
pub fn csv(rows: impl Iterator<Item = Result<Vec<String>>>) -> Result<()> {
    output::stream(|out| write_csv(out, rows))
}

fn write_csv(out: &mut impl Write, rows: impl Iterator<Item = Result<Vec<String>>>) -> Result<()> {
    let (on_terminal, mut too_long) = (std::io::stdout().is_terminal(), 0);
    let mut safe = |cell: String| {
        too_long += i64::from(!spreadsheet::fits(&cell));
        spreadsheet::escape(if on_terminal { reveal(&cell) } else { cell })
    };
    if !on_terminal {
        // Without the byte-order mark, Excel reads the file in the system's code page.
        out.write_all("\u{feff}".as_bytes())?;
    }
    // Every cell is quoted, so that a spreadsheet which splits at semicolons starts no new one.
    let mut out = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(out);
    for row in rows {
        out.write_record(row?.into_iter().map(&mut safe))?;
    }
    if too_long > 0 {
        let cells = count(too_long, "cell");
        tell(&format!(
            "warning: the file is whole, but Excel cannot show {cells} of more than 32,767 characters"
        ));
    }
    Ok(out.flush()?)
}

fn optional(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

pub fn joined(pieces: &[RecordedPiece], pick: fn(&RecordedPiece) -> &Datum) -> String {
    let said = pieces.iter().map(pick).filter(|datum| datum.data_type != DataType::Reasoning);
    said.map(|datum| datum.content.label()).collect::<Vec<_>>().join("\n")
}

/// A JSON object of hits by name, with null where the scorer failed.
fn scores(attempt: &Attempt) -> String {
    let hits = attempt.scores.iter().map(|score| (score.name.clone(), hit(score).into()));
    serde_json::Value::Object(hits.collect()).to_string()
}

fn hit(score: &Score) -> Option<bool> {
    score.verdict.as_ref().ok().map(|verdict| verdict.hit)
}

fn tokens(attempt: &Attempt, key: &str) -> String {
    optional(&attempt.metadata.get("usage").and_then(|usage| usage[key].as_i64()))
}
