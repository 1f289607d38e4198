//! Text for a terminal. What comes from users, models and plugins can neither steer it nor hide in it.

use std::io::Write;
use std::sync::Mutex;

use anyhow::Result;
use indicatif::ProgressBar;
use witwire_host::lock;
pub use witwire_host::reveal;

use super::output;

/// The progress bar, if one is showing, which a message must not tear.
pub static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Writes a line to stdout. The caller has revealed whatever is not its own.
pub fn print(text: &str) -> Result<()> {
    output::stream(|out| Ok(writeln!(out, "{text}")?))
}

/// Writes a line to stderr, with hidden characters made visible.
pub fn tell(text: &str) {
    // There is nowhere to report a closed stderr.
    let write = || drop(writeln!(std::io::stderr().lock(), "{}", reveal(text)));
    match &*lock(&BAR) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// As `reveal`, for text that must stay on one line.
pub fn inline(text: &str) -> String {
    reveal(text).replace('\n', "⟨U+000A⟩").replace('\t', "⟨U+0009⟩")
}

/// Aligned columns, under a bold first row.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<_>> =
        rows.into_iter().map(|row| row.iter().map(|cell| inline(cell)).collect()).collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| console::measure_text_width(cell))
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let lines = rows.iter().enumerate().map(|(number, row)| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| console::pad_str(cell, *width, console::Alignment::Left, None));
        let line = cells.collect::<Vec<_>>().join("  ").trim_end().to_owned();
        if number == 0 { console::style(line).bold().to_string() } else { line }
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Labelled lines. Each line of a value stands behind a rule, so that it cannot pass for a label.
#[derive(Default)]
pub struct Sheet(Vec<String>);

impl Sheet {
    const LABEL_WIDTH: usize = 22;

    pub fn heading(&mut self, text: &str) {
        if !self.0.is_empty() {
            self.0.push(String::new());
        }
        self.0.push(console::style(inline(text)).bold().to_string());
    }

    pub fn row(&mut self, label: &str, value: &str) {
        let mut label = inline(label);
        for line in reveal(value).split('\n') {
            let margin = format!("  {:<1$} │", std::mem::take(&mut label), Self::LABEL_WIDTH);
            self.0.push(format!(
                "{}{}{line}",
                console::style(margin).dim(),
                if line.is_empty() { "" } else { " " }
            ));
        }
    }

    pub fn text(self) -> String {
        self.0.join("\n")
    }
}

/// "1 prompt", "2 prompts".
pub fn count(number: i64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
