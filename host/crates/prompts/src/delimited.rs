//! CSV and TSV, with the separator that the header uses.

use anyhow::{Context, Result, bail, ensure};

use super::cells::{Dialect, next_row};
use super::input::{Input, Lines};
use super::table::{self, Cells, HEADER_ROWS, Table};
use super::{Reading, count};

/// `usual` is the separator that the file's name suggests, which a lone column is held to.
pub(super) fn read(input: Input, usual: u8, reading: &mut Reading) -> Result<()> {
    let head = input.head();
    ensure!(
        !head.trim_start().starts_with("```"),
        "line 1: the table is inside a Markdown code fence; delete the ``` lines"
    );
    let separators = declared_separator(&head)
        .map_or_else(|| vec![b'|', b'\t', b';', b',', usual], |separator| vec![separator]);
    // The separator that finds the widest header wins, and of equals the last.
    let layout = (separators.into_iter())
        .map(|separator| Layout::try_with(&head, separator, reading.column))
        .max_by_key(|layout| (layout.header.is_some(), layout.width()))
        .context("no separator was tried")?;
    let end = line_end(&head);
    let mut lines = input.lines_ending_in(end);

    let Some(index) = layout.header else {
        // Bad encoding or quoting is the likelier cause, if there is any.
        for _ in 0..layout.top.len().max(1) {
            next_row(&mut lines, layout.dialect)?;
        }
        return table::refuse_headless(&layout.top, "line", reading.column);
    };
    for _ in 1..layout.top[index].number {
        lines.next()?;
    }
    let header = next_row(&mut lines, layout.dialect)?.context("the header has gone")?;
    let (header_line, widest) = (header.number, header.cells.len());
    let table = Table::new(header, index, "line", reading)?;
    let dialect = Dialect { lone_column: widest == 1, ..layout.dialect };
    while let Some(row) = next_row(&mut lines, dialect)? {
        let width = row.cells.len();
        if !row.is_blank() && !(table.width()..=widest).contains(&width) {
            let separator = char::from(dialect.separator);
            let fix = if width > widest {
                format!("put quotes around each cell that holds a {separator:?}")
            } else {
                "add the missing cells, or put quotes around a cell that holds a line break".into()
            };
            bail!(
                "line {}: the row has {} but the header on line {header_line} has {widest}; {fix}",
                row.number,
                count(width, "cell")
            );
        }
        table.push(row, reading)?;
    }
    Ok(())
}

/// Whether text starts with a tab-separated header that has a prompt column.
pub(super) fn is_tab_table(head: &str) -> bool {
    let Layout { top, header, .. } = Layout::try_with(head, b'\t', None);
    let Some([names, first, ..]) = header.map(|index| &top[index..]) else { return false };
    heads(names, first)
}

/// Whether text with no telling name starts with a row of column names, one of them a prompt's,
/// and not with a sentence that has a comma in it.
pub(super) fn is_plainly_a_table(head: &str) -> bool {
    let is_name = |cell: &String| cell.split(' ').count() <= 3 && !cell.ends_with(['.', '?', '!']);
    [b',', b';'].into_iter().any(|separator| {
        let Layout { top, header, dialect } = Layout::try_with(head, separator, None);
        let (Some(0), [names, first, ..]) = (header, &top[..]) else { return false };
        !dialect.padded && names.cells.iter().all(is_name) && heads(names, first)
    })
}

/// Lines that each start with "Question" and a separator are prompts.
fn heads(names: &Cells, first: &Cells) -> bool {
    let repeats = names.cells.iter().zip(&first.cells).any(|(a, b)| a == b && !a.is_empty());
    names.cells.len() > 1 && first.cells.len() > 1 && !repeats
}

/// The top of the file as one separator splits it.
struct Layout {
    dialect: Dialect,
    top: Vec<Cells>,
    header: Option<usize>,
}

impl Layout {
    fn try_with(head: &str, separator: u8, column: Option<&str>) -> Self {
        // Padding is allowed while looking, and is kept only if the header has it throughout.
        let mut dialect = Dialect { separator, padded: true, lone_column: false };
        let end = line_end(head);
        let mut lines = Lines::new(head.as_bytes(), end);
        if declared_separator(head).is_some() {
            lines.next().ok();
        }
        let rows = std::iter::from_fn(|| next_row(&mut lines, dialect).transpose());
        // A title need not be well quoted. Faults in the table are reported when it is read.
        let top: Vec<Cells> =
            rows.flatten().filter(|row| !row.is_blank()).take(HEADER_ROWS).collect();
        let header = table::find_header(&top, column);
        let line = header.and_then(|index| head.split(char::from(end)).nth(top[index].number - 1));
        let mut later_names = line.unwrap_or_default().split(char::from(separator)).skip(1);
        dialect.padded = later_names.next().is_some_and(|name| name.starts_with(' '))
            && later_names.all(|name| name.starts_with(' ') || name.trim().is_empty());
        Self { dialect, top, header }
    }

    fn width(&self) -> usize {
        self.top.get(self.header.unwrap_or(0)).map_or(0, |row| row.cells.len())
    }
}

/// Excel's `sep=;` first line.
fn declared_separator(head: &str) -> Option<u8> {
    match head.trim_start_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..]
            if *separator == b'\t' || (separator.is_ascii_punctuation() && *separator != b'"') =>
        {
            Some(*separator)
        }
        _ => None,
    }
}

/// Excel's "CSV (Macintosh)" ends rows with a lone CR.
fn line_end(head: &str) -> u8 {
    let first_end = head.find(['\r', '\n']).map_or("\n", |start| &head[start..]);
    if first_end.trim_start_matches('\r').starts_with('\n') { b'\n' } else { b'\r' }
}
