//! Bodies that arrive a line at a time.

use serde_json::Value;

use super::{Response, parse_json, utf8};
use crate::Result;

/// The lines of a body, ended by LF, CRLF or CR.
pub struct Lines {
    response: Option<Response>,
    part: Vec<u8>,
    /// How much of the part has been given.
    done: usize,
    after_cr: bool,
}

impl Lines {
    pub(super) fn new(response: Response) -> Self {
        Self { response: Some(response), part: Vec::new(), done: 0, after_cr: false }
    }

    fn next_line(&mut self) -> Result<Option<String>> {
        let mut line = Vec::new();
        loop {
            if self.done < self.part.len() && std::mem::take(&mut self.after_cr) {
                self.done += usize::from(self.part[self.done] == b'\n');
            }
            let unread = &self.part[self.done..];
            let end = memchr::memchr2(b'\n', b'\r', unread);
            line.extend_from_slice(&unread[..end.unwrap_or(unread.len())]);
            self.done = end.map_or(self.part.len(), |end| self.done + end + 1);
            if let Some(end) = end {
                self.after_cr = unread[end] == b'\r';
                return utf8(line).map(Some);
            }
            let Some(response) = self.response.take() else {
                return if line.is_empty() { Ok(None) } else { utf8(line).map(Some) };
            };
            if let Some(part) = response.read()? {
                (self.part, self.done) = (part, 0);
                self.response = Some(response);
            }
        }
    }
}

impl Iterator for Lines {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_line().transpose()
    }
}

/// One server-sent event.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Its `event` field, if it has one.
    pub name: Option<String>,
    /// Its `data` lines, joined by line feeds.
    pub data: String,
}

impl Event {
    /// The data as JSON.
    pub fn json(&self) -> Result<Value> {
        parse_json(self.data.as_bytes())
    }
}

/// The events of a body. A last event that lacks its blank line is still given.
pub struct Events(Lines);

impl Events {
    pub(super) fn new(lines: Lines) -> Self {
        Self(lines)
    }

    fn next_event(&mut self) -> Result<Option<Event>> {
        let (mut name, mut data) = (None, Vec::new());
        while let Some(line) = self.0.next_line()? {
            let line = line.trim_start_matches('\u{feff}');
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            match field {
                "data" => data.push(value.to_owned()),
                "event" => name = Some(value.to_owned()),
                _ if line.is_empty() && data.is_empty() => name = None,
                _ if line.is_empty() => break,
                _ => {}
            }
        }
        Ok((!data.is_empty()).then(|| Event { name, data: data.join("\n") }))
    }
}

impl Iterator for Events {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_event().transpose()
    }
}
