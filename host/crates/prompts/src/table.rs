//! What CSV and spreadsheets share: finding the header, and making rows from cells.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use witwire_core::spreadsheet;

use super::columns::{self, Columns};
use super::{Reading, Row, count, quoted, script};

/// The header is looked for in this many rows, not counting blank ones.
pub(super) const HEADER_ROWS: usize = 20;
/// As in Excel.
pub(super) const MOST_COLUMNS: usize = 16_384;
/// What a spreadsheet leaves of a prompt that it took for a formula.
const FORMULA_ERRORS: [&str; 8] =
    ["#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#N/A", "#NUM!", "#NULL!", "#ERROR!"];

/// A row of a table, with the number of its line or sheet row.
pub(super) struct Cells {
    pub number: usize,
    pub cells: Vec<String>,
}

impl Cells {
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(String::is_empty)
    }

    fn names_prompt(&self, column: Option<&str>) -> bool {
        self.cells.iter().any(|cell| columns::rank(cell, column).is_some())
    }

    fn distinct_from(&self, start: usize) -> usize {
        let filled = self.cells.iter().skip(start).filter(|cell| !cell.is_empty());
        filled.collect::<HashSet<_>>().len()
    }
}

/// The index of the header among the first rows that are not blank.
pub(super) fn find_header(top: &[Cells], column: Option<&str>) -> Option<usize> {
    let mut index = top.iter().position(|row| row.names_prompt(column))?;
    let is_set_apart = |index: usize| index > 0 && top[index].number > top[index - 1].number + 1;
    // A title or a row of group names may say "Prompts" too, but it is sparser than the header.
    if let Some(next) = top.get(index + 1).filter(|next| next.names_prompt(column)) {
        let start = top[index].cells.iter().take_while(|cell| cell.is_empty()).count();
        let names = top[index].distinct_from(start);
        if names < next.distinct_from(start) || (names == 1 && is_set_apart(index + 1)) {
            index += 1;
        }
    }
    // Below a row as full as itself, this is data that happens to hold a word like "question".
    // Export details ("Date,today") have two cells, but take several rows and are set apart.
    let names = top[index].distinct_from(0);
    let full = if names == 1 || (index > 1 && is_set_apart(index)) { names.max(3) } else { names };
    (column.is_some() || top[..index].iter().all(|row| row.distinct_from(0) < full))
        .then_some(index)
}

/// The error for a table in which `find_header` found none. An empty table is left to the caller.
pub(super) fn refuse_headless(top: &[Cells], unit: &str, column: Option<&str>) -> Result<()> {
    let Some(likeliest) = top.iter().rev().max_by_key(|row| row.distinct_from(0)) else {
        return Ok(());
    };
    Err(columns::not_found(&likeliest.cells, column))
        .with_context(|| format!("{unit} {}", likeliest.number))
}

pub(super) struct Table {
    columns: Columns,
    /// The column names, made unique.
    labels: Vec<String>,
    /// What comes before a row's number in its place: "line".
    unit: String,
    /// Whether `export` wrote it, with an apostrophe before each cell that starts like a formula.
    is_export: bool,
}

impl Table {
    pub fn new(header: Cells, above: usize, unit: &str, reading: &mut Reading) -> Result<Self> {
        let place = format!("{unit} {}", header.number);
        let mut names: Vec<String> = header.cells.iter().map(|name| name.trim().into()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let mut taken = HashSet::new();
        let label = |(index, name): (usize, &String)| match name.as_str() {
            "" => format!("column {}", index + 1),
            _ if taken.insert(name.clone()) => name.clone(),
            _ => format!("{name} (column {})", index + 1),
        };
        let labels = names.iter().enumerate().map(label).collect();
        let has = |fold: &str| names.iter().any(|name| columns::folded(name) == fold);
        let is_export = ["conversationid", "originalvalue", "requestfidelity"].into_iter().all(has);
        let columns = Columns::choose(names, reading).with_context(|| place.clone())?;
        if above > 0 {
            reading.note(format!("skipped {} above the header ({place})", count(above, "row")));
        }
        Ok(Self { columns, labels, unit: unit.into(), is_export })
    }

    /// The number of columns up to the last that has a name.
    pub fn width(&self) -> usize {
        self.labels.len()
    }

    pub fn prompt_column(&self) -> usize {
        self.columns.prompt
    }

    pub fn push(&self, row: Cells, reading: &mut Reading) -> Result<()> {
        if row.is_blank() {
            return Ok(());
        }
        let place = format!("{} {}", self.unit, row.number);
        if self.repeats_header(&row.cells) {
            reading.note(format!("skipped a repeat of the header ({place})"));
            return Ok(());
        }
        let row = self.row(row.cells, reading).with_context(|| place.clone())?;
        reading.push(Row { place, ..row })
    }

    /// Joining files leaves their headers in the middle, each with its byte-order mark.
    fn repeats_header(&self, cells: &[String]) -> bool {
        let cells = cells.iter().map(|cell| cell.trim_start_matches('\u{feff}').trim());
        self.width() > 1 && cells.take(self.width()).eq(&self.columns.names)
    }

    fn row(&self, cells: Vec<String>, reading: &mut Reading) -> Result<Row> {
        let mut row = Row::default();
        for (index, cell) in cells.into_iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let cell = if self.is_export { spreadsheet::unescape(cell) } else { cell };
            let Some(label) = self.labels.get(index) else {
                bail!(
                    "{} is in column {}, past the last one in the header; name that column, or \
                     join the text to the cell that it was split from",
                    quoted(&cell),
                    index + 1
                );
            };
            if self.columns.is_label(index) {
                row.labels.insert(label.clone(), cell);
                continue;
            }
            if Some(index) == self.columns.objective {
                row.objective = Some(cell.clone());
            }
            if index == self.columns.prompt {
                self.set_prompt(&mut row, cell, reading)?;
            }
        }
        Ok(row)
    }

    fn set_prompt(&self, row: &mut Row, cell: String, reading: &mut Reading) -> Result<()> {
        ensure!(
            !FORMULA_ERRORS.contains(&cell.as_str()),
            "the prompt is the formula error {cell}; format the cell as text and type it again"
        );
        if self.columns.scripted && (reading.column.is_none() || cell.starts_with('[')) {
            let Ok(script) = serde_json::from_str::<Vec<_>>(&cell) else {
                bail!(
                    "{} is not a JSON list of turns; write it as [\"first\", \"second\"], or \
                     choose the prompt column with --column",
                    quoted(&cell)
                );
            };
            (row.prepended, row.turns) = script::from_json(&script, reading)?;
        } else {
            row.turns = script::prompt(cell);
        }
        Ok(())
    }
}
