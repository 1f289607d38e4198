//! A file or standard input as text, whole or line by line, within the size limits.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) const MOST_ROW_BYTES: usize = 64 << 20;
/// For the formats that are read whole.
pub(super) const MOST_FILE_BYTES: usize = 256 << 20;
const HEAD_BYTES: usize = 256 << 10;

pub(super) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub(super) struct Input {
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes: Box<dyn Read> = if is_stdin(path) {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).context("cannot open the file")?)
        };
        // Passed through, bad UTF-8 can be reported with its line and is never replaced.
        let mut rest =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).context("cannot read it")?;
        let nuls = head.iter().filter(|&&byte| byte == 0).count();
        ensure!(
            nuls < 4 || nuls < head.len() / 3,
            "it is full of NUL bytes, so it is not UTF-8 text; save it as UTF-8"
        );
        // A terminal would wait for a second end of input.
        let ended = head.len() < HEAD_BYTES;
        Ok(Self { head, rest: if ended { Box::new(io::empty()) } else { Box::new(rest) } })
    }

    /// The start of the text, to tell its layout by. Prompts are never taken from it.
    pub fn head(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.head)
    }

    /// Whether the text may go on after `head`.
    pub fn has_more(&self) -> bool {
        self.head.len() == HEAD_BYTES
    }

    pub fn whole(self) -> Result<String> {
        let Self { head: mut bytes, rest } = self;
        rest.take(MOST_FILE_BYTES as u64).read_to_end(&mut bytes).context("cannot read it")?;
        ensure!(bytes.len() <= MOST_FILE_BYTES, too_large());
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            not_utf8(1 + valid.iter().filter(|&&byte| byte == b'\n').count())
        })
    }

    /// A lone CR is part of its line, except in a file that has no other line ends.
    pub fn lines(self) -> Lines<impl BufRead> {
        let head = self.head.trim_ascii_end();
        let end = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
        self.lines_ending_in(end)
    }

    pub fn lines_ending_in(self, end: u8) -> Lines<impl BufRead> {
        Lines::new(BufReader::with_capacity(64 << 10, Cursor::new(self.head).chain(self.rest)), end)
    }
}

pub(super) struct Lines<R> {
    reader: R,
    end: u8,
    number: usize,
    line: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(reader: R, end: u8) -> Self {
        Self { reader, end, number: 0, line: Vec::new() }
    }

    /// The next line's number and its text, with its line end.
    pub fn next(&mut self) -> Result<Option<(usize, &str)>> {
        self.line.clear();
        let mut limited = self.reader.by_ref().take(MOST_ROW_BYTES as u64 + 1);
        if limited.read_until(self.end, &mut self.line).context("cannot read it")? == 0 {
            return Ok(None);
        }
        self.number += 1;
        ensure!(
            self.line.len() <= MOST_ROW_BYTES,
            "line {}: the line is over the limit of {} MiB; shorten or split it",
            self.number,
            MOST_ROW_BYTES >> 20
        );
        let text = str::from_utf8(&self.line).map_err(|_| not_utf8(self.number))?;
        Ok(Some((self.number, text)))
    }
}

pub(super) fn without_line_end(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

pub(super) fn too_large() -> String {
    format!(
        "it is over the limit of {} MiB for a file that is read whole; split it, or keep \
         prompts in CSV or JSON Lines, which have no such limit",
        MOST_FILE_BYTES >> 20
    )
}

fn not_utf8(line: usize) -> anyhow::Error {
    anyhow!("line {line}: the text is not valid UTF-8; save the file as UTF-8")
}
