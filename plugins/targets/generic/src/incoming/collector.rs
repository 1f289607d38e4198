//! Gathers one reply from the records that carry it.

use chat_api::Seam;
use witwire_sdk::prelude::*;

use super::path::{Selector, add_text_paths};
use super::reading::{Parts, Reading};
use super::record::{Record, text_of};
use super::relayed::ToolCalls;

pub struct Collector<'a> {
    reading: &'a Reading<'a>,
    /// None until a value is selected, which keeps a missing reply apart from an empty one.
    text: Option<String>,
    seam: Seam,
    calls: ToolCalls,
    status: Option<u16>,
    saw_null: bool,
    saw_json: bool,
    truncated: bool,
    /// The start of the last record, and the paths that had text, for when no reply is found.
    last_seen: Option<String>,
    text_paths: Vec<String>,
    /// Goes before the message of any failure.
    pub advice: Option<String>,
}

impl<'a> Collector<'a> {
    pub fn new(reading: &'a Reading<'a>) -> Self {
        Self {
            reading,
            text: None,
            seam: Seam::default(),
            calls: ToolCalls::new(),
            status: None,
            saw_null: false,
            saw_json: false,
            truncated: false,
            last_seen: None,
            text_paths: Vec::new(),
            advice: None,
        }
    }

    pub fn has_text(&self) -> bool {
        self.text.is_some()
    }

    pub fn length(&self) -> Option<usize> {
        self.text.as_ref().map(String::len)
    }

    /// Takes the next record, and says whether the `end` rule holds for it.
    pub fn take(&mut self, record: &Record) -> Result<bool> {
        let reading = self.reading;
        reading.captures.read(record)?;
        self.status = record.status;
        self.truncated |= reading.truncated.hold(record);
        let (ends, error) = (reading.end.hold(record), reading.error_in(record));

        let holds_reply = match reading.selector {
            _ if !reading.when.is_empty() => reading.when.hold(record),
            // With nothing to select by, an end marker or an error would pass for text.
            Selector::Whole => !ends && error.is_none(),
            _ => true,
        };
        if holds_reply {
            self.seam.advance(record.text);
            self.add(reading.selector.select(record));
        }
        // With no selector, the calls are in the text.
        if let (Some(json), false) = (&record.json, matches!(reading.selector, Selector::Whole)) {
            self.calls.read(record.text, json);
        }
        if self.text.is_none() {
            self.note(record);
        }

        if let Some(block) = reading.block_in(record) {
            return Err(self.with_partial(block));
        }
        if let Some(mut error) = error {
            // Some services always send the field, as `"error": {"code": 0}`.
            if record.event.is_none() && self.has_text() && !reading.has_failed_rule() {
                error.message += "; if its `error` field does not mean a failure, set `failed`";
            }
            return Err(self.cut_short(error));
        }
        // Skipping it would leave a hole in the reply.
        if let (Selector::Path(_), None) = (&reading.selector, &record.json)
            && record.text.starts_with("{\"")
        {
            let message = format!("the service sent broken JSON: {}", record.excerpt());
            return Err(self.with_partial(Failure::bad_response(message)));
        }
        Ok(ends)
    }

    /// As `take`, for a record that can say what became of the reply but holds none of it.
    pub fn take_signal(&mut self, record: &Record) -> Result<bool> {
        let reading = self.reading;
        self.truncated |= reading.truncated.hold(record);
        match reading.block_in(record).or_else(|| reading.error_in(record)) {
            Some(failure) => Err(self.with_partial(failure)),
            None => Ok(reading.end.hold(record)),
        }
    }

    fn add(&mut self, values: Vec<Value>) {
        self.saw_null |= values.iter().any(Value::is_null);
        let mut values = values.iter().filter(|value| !value.is_null()).peekable();
        if values.peek().is_some() {
            let mut part = String::new();
            values.for_each(|value| add_line(&mut part, &text_of(value)));
            let text = self.text.get_or_insert_default();
            match self.reading.parts {
                Parts::Join => self.seam.join(text, &part),
                Parts::Lines => add_line(text, &part),
                // A closing record often has the field but leaves it empty.
                Parts::Last if part.is_empty() => {}
                Parts::Last => *text = part,
            }
        }
    }

    fn note(&mut self, record: &Record) {
        self.last_seen = Some(record.excerpt().into());
        if let Some(json) = &record.json {
            self.saw_json = true;
            add_text_paths(json, "", &mut self.text_paths);
        }
    }

    /// Adds to a failure the text that had arrived, or why none was found in what had.
    pub fn cut_short(&self, mut failure: Failure) -> Failure {
        let selects = !matches!(self.reading.selector, Selector::Whole);
        if selects && self.text.is_none() && self.last_seen.is_some() {
            failure.message = format!("{}; {}", failure.message, self.why_missing());
        }
        self.with_partial(failure)
    }

    fn with_partial(&self, mut failure: Failure) -> Failure {
        failure.message.insert_str(0, self.advice.as_deref().unwrap_or_default());
        let text = self.text.iter().filter(|text| !text.is_empty()).map(Piece::text);
        failure.with_partial(Reply::new(text.chain(self.calls.pieces()).collect()))
    }

    fn why_missing(&self) -> String {
        let Some(last_seen) = &self.last_seen else {
            return "the stream held no events or lines; check `stream`".into();
        };
        let Reading { selector, when, .. } = self.reading;
        let written = selector.written();
        let mut cause = match selector {
            Selector::Whole => "no reply came".into(),
            Selector::Regex(_) => format!("`reply_regex` ({written}) matches nothing"),
            Selector::Path(_) if self.saw_null => format!("`reply_path` ({written}) is null"),
            Selector::Path(_) if self.saw_json => format!("`reply_path` ({written}) is missing"),
            Selector::Path(_) => format!("`reply_path` ({written}) needs JSON, and this is not"),
        };
        if !when.is_empty() {
            cause += " where `reply_when` holds";
        }
        if !self.text_paths.is_empty() {
            cause += &format!("; there is text at {}", self.text_paths.join(", "));
        }
        format!("{cause}; the service sent: {last_seen}")
    }

    pub fn finish(self) -> Result<Reply> {
        let calls = self.calls.pieces();
        // Beside calls, null stands for no text. A missing value still means a wrong selector.
        if self.text.is_none() && (calls.is_empty() || !self.saw_null) {
            return Err(self.with_partial(Failure::bad_response(self.why_missing())));
        }
        let text = self.text.as_deref().unwrap_or_default();
        // A filter's stock phrase may be escaped on the wire, or spread over many parts.
        let whole = Record { status: self.status, ..Record::new(text, None) };
        if let Some(block) = self.reading.block_in(&whole) {
            return Err(self.with_partial(block));
        }
        self.reading.captures.require().map_err(|failure| self.with_partial(failure))?;
        let judged = !self.reading.truncated.is_empty();
        let text = (!text.is_empty() || calls.is_empty()).then(|| Piece::text(text));
        let reply = Reply::new(text.into_iter().chain(calls).collect());
        Ok(reply.with("truncated", judged.then_some(self.truncated)))
    }
}

/// Adds a message, with a line break if its first word would else be fused with the last one.
fn add_line(text: &mut String, message: &str) {
    let is_ink = |c: char| !c.is_whitespace();
    if text.ends_with(is_ink) && message.starts_with(is_ink) {
        text.push('\n');
    }
    text.push_str(message);
}
