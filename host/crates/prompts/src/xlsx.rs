//! Excel workbooks: the one visible sheet that has a prompt column.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::input::{MOST_FILE_BYTES, too_large};
use super::table::{self, Cells, HEADER_ROWS, MOST_COLUMNS, Table};
use super::{Reading, quoted};

type Workbook = Xlsx<BufReader<File>>;

const UNREADABLE: &str = "it is not a readable xlsx workbook; save it again, with no password";

pub(super) fn read(path: &Path, reading: &mut Reading) -> Result<()> {
    let file = File::open(path).context("cannot open the file")?;
    ensure!(file.metadata()?.len() <= MOST_FILE_BYTES as u64, too_large());
    let mut workbook = Xlsx::new(BufReader::new(file)).context(UNREADABLE)?;
    let Some((sheet, mut top, index)) = choose_sheet(&mut workbook, reading)? else {
        return Ok(());
    };
    let (header, unit) = (top.swap_remove(index), unit(&sheet));
    let header_row = header.number;
    let table = Table::new(header, index, &unit, reading)?;
    each_row(&mut workbook, &sheet, |SheetRow { row, faults }| {
        if row.number > header_row {
            let fault = (faults.iter())
                .find(|(column, fault)| *column == table.prompt_column() || fault.spoils_label());
            if let Some((column, fault)) = fault {
                bail!("{unit} {}: column {} {}", row.number, letters(*column), fault.explain());
            }
            table.push(row, reading)?;
        }
        Ok(true)
    })
}

/// The sheet's name, its first rows, and which of them is the header. None if all are empty.
fn choose_sheet(
    workbook: &mut Workbook,
    reading: &mut Reading,
) -> Result<Option<(String, Vec<Cells>, usize)>> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let (mut chosen, mut headless) = (None::<(String, _, _)>, None);
    for sheet in sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let mut top = Vec::new();
        each_row(workbook, &sheet.name, |found| {
            top.push(found.row);
            Ok(top.len() < HEADER_ROWS)
        })?;
        match (table::find_header(&top, reading.column), &chosen) {
            (Some(_), Some((first, ..))) => bail!(
                "the sheets {} and {} both have a prompt column; hide all but the one to run",
                quoted(first),
                quoted(&sheet.name)
            ),
            (Some(index), None) => chosen = Some((sheet.name.clone(), top, index)),
            (None, _) if headless.is_none() => {
                headless = table::refuse_headless(&top, &unit(&sheet.name), reading.column).err();
            }
            (None, _) => {}
        }
    }
    match (&chosen, headless) {
        (None, Some(error)) => return Err(error),
        (Some((name, ..)), _) if sheets.len() > 1 => {
            reading.note(format!("only the sheet {} is read", quoted(name)));
        }
        _ => {}
    }
    Ok(chosen)
}

fn unit(sheet: &str) -> String {
    format!("sheet {}, row", quoted(sheet))
}

struct SheetRow {
    row: Cells,
    /// The columns whose text may not be what the user sees.
    faults: Vec<(usize, Fault)>,
}

enum Fault {
    Error(String),
    Uncalculated,
    /// A date or a fraction, which is shown through a format: "1/2" or "50%".
    Formatted,
}

impl Fault {
    fn spoils_label(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    fn explain(&self) -> String {
        match self {
            Self::Error(error) => format!(
                "holds the formula error {}; correct the formula, or format the cell as text and \
                 type it again",
                error.escape_debug()
            ),
            Self::Uncalculated => {
                "holds a formula with no saved result; open the workbook in a spreadsheet and \
                 save it"
                    .into()
            }
            Self::Formatted => {
                "holds a date or a number, whose text is not saved; format the cell as text and \
                 type it again"
                    .into()
            }
        }
    }
}

/// Calls `each` on the rows that hold anything, until it returns false.
fn each_row(
    workbook: &mut Workbook,
    sheet: &str,
    mut each: impl FnMut(SheetRow) -> Result<bool>,
) -> Result<()> {
    // Cell by cell, as a stray cell far away would make the sheet's whole range enormous.
    let mut cells = workbook.worksheet_cells_reader(sheet).context(UNREADABLE)?;
    let mut current = None::<SheetRow>;
    while let Some(cell) = cells.next_cell_with_formula_metadata().context(UNREADABLE)? {
        let (number, column) = (cell.pos.0 as usize + 1, cell.pos.1 as usize);
        let (text, fault) = match cell.value {
            DataRef::Empty if cell.formula.is_some() => (String::new(), Some(Fault::Uncalculated)),
            value => cell_text(value),
        };
        if text.trim().is_empty() && fault.is_none() {
            continue;
        }
        ensure!(column < MOST_COLUMNS, UNREADABLE);
        if let Some(finished) = current.take_if(|current| current.row.number != number)
            && !each(finished)?
        {
            return Ok(());
        }
        let SheetRow { row, faults } = current.get_or_insert_with(|| SheetRow {
            row: Cells { number, cells: Vec::new() },
            faults: Vec::new(),
        });
        row.cells.resize(row.cells.len().max(column + 1), String::new());
        row.cells[column] = text;
        faults.extend(fault.map(|fault| (column, fault)));
    }
    current.map(each).transpose().map(drop)
}

fn cell_text(value: DataRef) -> (String, Option<Fault>) {
    match value {
        DataRef::Empty => (String::new(), None),
        DataRef::String(text) => (text, None),
        DataRef::SharedString(text) => (text.into(), None),
        DataRef::Bool(truth) => (if truth { "TRUE" } else { "FALSE" }.into(), None),
        DataRef::Int(number) => (number.to_string(), None),
        DataRef::Float(number) => {
            // Excel keeps 15 digits.
            let is_exact = number.fract() == 0.0 && number.abs() < 1e15;
            (number.to_string(), (!is_exact).then_some(Fault::Formatted))
        }
        DataRef::DateTime(moment) => (iso_date(&moment), Some(Fault::Formatted)),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => (text, Some(Fault::Formatted)),
        DataRef::Error(error) => (error.to_string(), Some(Fault::Error(error.to_string()))),
    }
}

fn iso_date(moment: &ExcelDateTime) -> String {
    const LAST_DAY: f64 = 2_958_465.0;
    let days = moment.as_f64();
    if moment.is_duration() || !(1.0..LAST_DAY).contains(&days) {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round());
        let seconds = seconds as u64;
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    if days.fract() == 0.0 { date } else { format!("{date}T{hour:02}:{minute:02}:{second:02}") }
}

/// A column's name in the spreadsheet: A, Z, AA.
fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}
