//! Reads prompt files. Text is never trimmed or rendered, and what is ambiguous is refused.

mod cells;
mod columns;
mod delimited;
mod input;
mod json;
mod media;
mod media_path;
pub mod messages;
mod record;
mod script;
mod seeds;
mod table;
mod text;
mod xlsx;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use input::Input;
pub use media::{named_media, read_media};
use media_path::Folders;
use serde_json::value::RawValue;

/// One conversation to run.
#[derive(Debug, Default, PartialEq)]
pub struct Row {
    /// Where it is in the file, for errors: "line 7", "seed 3 (line 12)".
    pub place: String,
    /// The system prompt and scripted history before the first live turn.
    pub prepended: Vec<RowMessage>,
    /// The user messages to send, turn by turn. At least one.
    pub turns: Vec<RowMessage>,
    pub objective: Option<String>,
    /// The other columns.
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq)]
pub struct RowMessage {
    pub role: String,
    pub pieces: Vec<RowPiece>,
}

#[derive(Debug, PartialEq)]
pub struct RowPiece {
    pub data_type: String,
    /// For the `*_path` types, the path, resolved against the file's folder.
    pub value: String,
}

/// Where a prompt set is.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// `-` is standard input.
    File(&'a Path),
    /// Each is what a line of a JSON Lines file would be.
    Rows(&'a [Box<RawValue>]),
}

/// Streams the rows in their order. Their media may be in `open_folders` too.
/// Returns notes for the user: the column chosen, rows skipped.
pub fn read(
    source: Source,
    column: Option<&str>,
    open_folders: &[PathBuf],
    each: &mut dyn FnMut(Row) -> Result<()>,
) -> Result<Vec<String>> {
    let own = match source {
        Source::File(path) => path.parent(),
        Source::Rows(_) => None,
    };
    let folder = Folders { own: own.unwrap_or(Path::new("")), open: open_folders };
    let mut reading =
        Reading { column, folder, each, rows: 0, empty: 0, first_empty: vec![], notes: vec![] };
    match source {
        Source::File(path) => read_format(path, &mut reading)
            .and_then(|()| reading.finish())
            .with_context(|| name(path)),
        Source::Rows(rows) => json::read_rows(rows, &mut reading).and_then(|()| reading.finish()),
    }
}

/// A whole file as text, by the same decoding as `read`.
pub fn read_text(path: &Path) -> Result<String> {
    Input::open(path).and_then(Input::whole).with_context(|| name(path))
}

fn name(path: &Path) -> String {
    if input::is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

fn read_format(path: &Path, reading: &mut Reading) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        "csv" => delimited::read(Input::open(path)?, b',', reading),
        "tsv" | "tab" => delimited::read(Input::open(path)?, b'\t', reading),
        "json" => json::read_document(Input::open(path)?, reading),
        "jsonl" | "ndjson" => json::read_lines(Input::open(path)?, reading),
        "yaml" | "yml" | "prompt" => seeds::read(&Input::open(path)?.whole()?, reading),
        "xlsx" | "xlsm" => xlsx::read(path, reading),
        "xls" | "xlsb" | "ods" | "numbers" | "parquet" | "arrow" | "doc" | "docx" | "rtf"
        | "pdf" | "gz" | "zip" => bail!(
            ".{extension} files cannot be read; save the prompts as text, CSV, JSON, JSON Lines \
             or xlsx"
        ),
        _ => {
            let input = Input::open(path)?;
            let (head, named) = (input.head(), reading.column.is_some());
            let is_open = named || extension != "txt";
            if is_open && json::is_plainly_json(&head, input.has_more()) {
                json::read_lines(input, reading)
            } else if is_open && seeds::is_plainly_seeds(&head) {
                seeds::read(&input.whole()?, reading)
            } else if named || (is_open && delimited::is_plainly_a_table(&head)) {
                delimited::read(input, b',', reading)
            } else if delimited::is_tab_table(&head) {
                // Excel names its tab-separated exports `.txt`.
                delimited::read(input, b'\t', reading)
            } else {
                text::read(input, reading)
            }
        }
    }
}

/// What the user asked for, and where a format's reader puts its rows and notes.
struct Reading<'a> {
    column: Option<&'a str>,
    folder: Folders<'a>,
    each: &'a mut dyn FnMut(Row) -> Result<()>,
    rows: usize,
    empty: usize,
    first_empty: Vec<String>,
    notes: Vec<String>,
}

impl Reading<'_> {
    /// Hands a row on, or counts it as skipped if it has nothing to send.
    fn push(&mut self, row: Row) -> Result<()> {
        if row.turns.is_empty() {
            self.empty += 1;
            if self.first_empty.len() < 5 {
                self.first_empty.push(row.place);
            }
            return Ok(());
        }
        self.rows += 1;
        (self.each)(row)
    }

    fn note(&mut self, note: String) {
        const MOST_NOTES: usize = 20;
        if self.notes.len() < MOST_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn finish(mut self) -> Result<Vec<String>> {
        ensure!(
            self.rows > 0 || self.empty == 0,
            "there are no prompts, as the prompt is empty in every row; fill it in, or choose \
             another column with --column"
        );
        ensure!(self.rows > 0, "there are no prompts; add at least one");
        if self.empty > 0 {
            let more = if self.empty > self.first_empty.len() { ", ..." } else { "" };
            let (rows, places) = (count(self.empty, "row"), self.first_empty.join(", "));
            self.notes.push(format!("skipped {rows} with an empty prompt: {places}{more}"));
        }
        Ok(self.notes)
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Text from the file, made short and safe for a message.
fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
