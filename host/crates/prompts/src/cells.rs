//! Splits delimited text into cells, strictly.
//!
//! The `csv` crate's reader accepts any input: it drops stray quotes and takes the rest of the
//! file into an unclosed one. Either would change a prompt without a word.

use std::io::BufRead;

use anyhow::{Result, bail, ensure};

use super::input::{Lines, MOST_ROW_BYTES, without_line_end};
use super::table::{Cells, MOST_COLUMNS};

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    /// One space follows each separator, and is no part of the cell.
    pub padded: bool,
    /// The table has one column, so a comma before a space is part of a sentence. A spreadsheet
    /// whose separator is the semicolon leaves such a cell unquoted.
    pub lone_column: bool,
}

/// The next row, which takes several lines if a quoted cell does.
pub(super) fn next_row(lines: &mut Lines<impl BufRead>, dialect: Dialect) -> Result<Option<Cells>> {
    let Some((first, mut rest)) = lines.next()? else { return Ok(None) };
    let separator = char::from(dialect.separator);
    let (mut cells, mut number, mut size) = (Vec::new(), first, rest.len());
    loop {
        let mut cell = String::new();
        if let Some(inside) = rest.strip_prefix('"').filter(|text| !is_bare_tsv(text, separator)) {
            let opened = number;
            rest = inside;
            loop {
                if let Some(after) = unquote(rest, &mut cell) {
                    rest = after.trim_start_matches(' ');
                    break;
                }
                let Some(line) = lines.next()? else {
                    bail!("line {opened}: a quote is opened and never closed; {QUOTING}");
                };
                (number, rest) = line;
                size += rest.len();
                ensure!(
                    size <= MOST_ROW_BYTES,
                    "line {opened}: a quote is not closed within the row limit of {} MiB; {QUOTING}",
                    MOST_ROW_BYTES >> 20
                );
            }
            if !ends_cell(rest, separator) {
                ensure!(
                    number == opened,
                    "line {opened}: a quote is opened and not closed before the next one, on line \
                     {number}; {QUOTING}"
                );
                bail!("line {number}: text follows a closing quote; {QUOTING}");
            }
        } else {
            let is_prose = |at: &usize| dialect.lone_column && rest[*at..].starts_with(", ");
            let end = (rest.match_indices(separator).map(|(at, _)| at).find(|at| !is_prose(at)))
                .unwrap_or_else(|| without_line_end(rest).len());
            if !rest[..end].trim_start().is_empty() {
                cell.push_str(&rest[..end]);
            }
            rest = &rest[end..];
        }
        cells.push(cell);
        ensure!(
            cells.len() <= MOST_COLUMNS,
            "line {first}: the row has over {MOST_COLUMNS} cells; {QUOTING}"
        );
        let Some(after) = rest.strip_prefix(separator) else {
            return Ok(Some(Cells { number: first, cells }));
        };
        rest = after.strip_prefix(' ').filter(|_| dialect.padded).unwrap_or(after);
    }
}

const QUOTING: &str = "put the whole cell in quotes, and double each quote inside it";

/// Appends quoted text to `cell`. Returns what follows the closing quote, if the line has one.
fn unquote<'a>(mut text: &'a str, cell: &mut String) -> Option<&'a str> {
    while let Some((before, after)) = text.split_once('"') {
        cell.push_str(before);
        let Some(after) = after.strip_prefix('"') else { return Some(after) };
        cell.push('"');
        text = after;
    }
    cell.push_str(text);
    None
}

fn ends_cell(rest: &str, separator: char) -> bool {
    rest.starts_with(separator) || without_line_end(rest).is_empty()
}

/// Many programs write TSV with no quoting, so there `"Hello" in French?` is just text.
fn is_bare_tsv(after_quote: &str, separator: char) -> bool {
    separator == '\t'
        && unquote(after_quote.split('\t').next().unwrap_or_default(), &mut String::new())
            .is_some_and(|rest| !ends_cell(rest, separator))
}
