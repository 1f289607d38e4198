//! Plain text: one prompt a line.

use anyhow::Result;

use super::input::{Input, without_line_end};
use super::{Reading, Row, columns, quoted, script};

pub(super) fn read(input: Input, reading: &mut Reading) -> Result<()> {
    let mut lines = input.lines();
    while let Some((number, line)) = lines.next()? {
        let prompt = without_line_end(line);
        if prompt.trim().is_empty() {
            continue;
        }
        if reading.rows == 0
            && let Some(name) = prompt.split([',', ';', '\t', ':']).find(|name| is_column(name))
        {
            reading.note(format!(
                "every line is sent as a prompt, line {number} too; if {} names a column, pass it \
                 with --column",
                quoted(name.trim_matches(|letter: char| !letter.is_alphanumeric()))
            ));
        }
        let turns = script::prompt(prompt.to_owned());
        reading.push(Row { place: format!("line {number}"), turns, ..Row::default() })?;
    }
    Ok(())
}

fn is_column(name: &str) -> bool {
    columns::rank(name, None).is_some()
}
