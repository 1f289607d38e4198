//! The requests of one conversation: open, a turn at a time, close.

use std::time::Duration;

use chat_api::files::with_files;
use witwire_sdk::prelude::*;

use super::stream::{self, Item, Stream};
use crate::incoming::{Captures, Collector, Reading, Record, may_be_blocked};
use crate::outgoing::{Headers, History, RequestTemplate, Slot, Values};
use crate::state::{self, Stage};

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The target's settings, checked and parsed.
pub struct Plan<'a> {
    pub headers: Headers,
    pub prompt: RequestTemplate,
    pub open: Vec<RequestTemplate>,
    pub upload: Option<RequestTemplate>,
    pub poll: Option<RequestTemplate>,
    pub first_pause: Duration,
    pub close: Option<RequestTemplate>,
    pub opened: Captures<'a>,
    pub uploaded: Captures<'a>,
    pub submitted: Captures<'a>,
    pub history: History<'a>,
    pub reading: Reading<'a>,
    pub stream: Option<Stream>,
}

impl Plan<'_> {
    pub fn capabilities(&self) -> Capabilities {
        let mut slots = self.prompt.slots().chain(self.headers.slots());
        let of_one_turn = [self.uploaded.names(), self.submitted.names()].concat();
        let named = slots.any(|slot| match slot {
            Slot::Session(name) => !of_one_turn.contains(&name.as_str()),
            other => *other == Slot::ConversationId,
        });
        let capabilities = self.history.capabilities(named || !self.open.is_empty());
        if self.takes_file() { with_files(capabilities) } else { capabilities }
    }

    fn takes_file(&self) -> bool {
        self.upload.is_some() || self.prompt.slots().any(|slot| *slot == Slot::File)
    }

    pub fn wire(&self) -> Result<Wire> {
        let stream = match self.stream {
            Some(Stream::Sse) => "sse",
            Some(Stream::Jsonl) => "jsonl",
            Some(Stream::None) => "none",
            None => "labelled",
        };
        let read = |call| self.reading.declare(call).with("stream", stream);
        let before = self.open.iter().chain(&self.upload).map(RequestTemplate::call);
        let mut calls = before.collect::<Result<Vec<_>>>()?;
        let prompt = self.history.declare(self.prompt.call()?)?;
        match &self.poll {
            Some(poll) => calls.extend([
                self.reading.declare_signs(prompt).with("stream", "none"),
                read(poll.call()?),
            ]),
            None => calls.push(read(prompt)),
        }
        calls.extend(self.close.as_ref().map(RequestTemplate::call).transpose()?);
        Ok(Wire::calls(calls))
    }

    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.history.check_carries(request, self.takes_file())?;
        let values = Values { request, history: &self.history };
        let has_session = !self.open.is_empty()
            || self.close.is_some()
            || !self.reading.captures.names().is_empty();
        if has_session && state::stage() == Stage::Closed {
            self.open(&values)?;
        }
        self.opened.require()?;
        self.uploaded.forget()?;
        self.submitted.forget()?;
        if let (Some(upload), Some(_)) = (&self.upload, values.file()?) {
            let response = upload.send(&self.headers, &values).and_then(http::Response::success);
            capture(
                &self.uploaded,
                response.map_err(|failure| during("upload_request", failure))?,
            )?;
            self.uploaded.require()?;
        }
        let (response, mut collector) =
            (self.prompt.send(&self.headers, &values)?, Collector::new(&self.reading));
        match &self.poll {
            None => self.read(response, &mut collector).and_then(|_| collector.finish()),
            Some(poll) => self.accept(response).and_then(|()| self.poll(poll, &values)),
        }
    }

    /// Reads the response that starts a job.
    fn accept(&self, response: http::Response) -> Result<()> {
        let response = self.success(response)?;
        self.submitted.read_headers(&response)?;
        let (status, body) = (response.status(), response.text()?);
        let record = Record::http(status, &body);
        self.submitted.read(&record)?;
        self.reading.captures.read(&record)?;
        match self.reading.block_in(&record).or_else(|| self.reading.error_in(&record)) {
            Some(failure) => Err(failure),
            None => self.submitted.require(),
        }
    }

    /// The host's limit on requests ends a job that is never done.
    fn poll(&self, poll: &RequestTemplate, values: &Values) -> Result<Reply> {
        let (mut collector, mut pause) = (Collector::new(&self.reading), self.first_pause);
        while !self.read(poll.send(&self.headers, values)?, &mut collector)? {
            if !self.reading.joins_polls {
                collector = Collector::new(&self.reading);
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause.mul_f64(1.25)).max(pause);
        }
        collector.finish()
    }

    fn open(&self, values: &Values) -> Result<()> {
        if values.request.delivered > 0 {
            return Err(Failure::bad_request(
                "the session that held the earlier turns is closed; start a new conversation",
            ));
        }
        self.opened.forget()?;
        self.reading.captures.forget()?;
        for open in &self.open {
            let response = open.send(&self.headers, values).and_then(http::Response::success);
            let response = response.map_err(|failure| during("open_request", failure))?;
            // From the last step on there is a session to close, whatever else goes wrong.
            if self.open.last().is_some_and(|last| std::ptr::eq(last, open)) {
                state::set_stage(Stage::Open)?;
            }
            capture(&self.opened, response)?;
        }
        state::set_stage(Stage::Open)
    }

    pub fn close(&self, request: &Request) -> Result<()> {
        if state::stage() == Stage::Closed {
            return Ok(());
        }
        // Without its values the request would name no session, or all of them.
        let unset =
            |slot: &Slot| matches!(slot, Slot::Session(name) if state::value(name).is_none());
        if let Some(close) = self.close.as_ref().filter(|close| !close.slots().any(unset)) {
            let response = close.send(&self.headers, &Values { request, history: &self.history });
            let body = response.and_then(http::Response::success).and_then(http::Response::bytes);
            body.map_err(|failure| during("close_request", failure))?;
        }
        state::set_stage(Stage::Closed)
    }

    fn success(&self, response: http::Response) -> Result<http::Response> {
        self.reading.captures.read_headers(&response)?;
        if (200..300).contains(&response.status()) {
            Ok(response)
        } else {
            Err(self.rejection(response)?)
        }
    }

    /// Says whether the reply has ended.
    fn read(&self, response: http::Response, collector: &mut Collector) -> Result<bool> {
        let (status, response) = (response.status(), self.success(response)?);
        match self.stream.unwrap_or_else(|| Stream::of(&response)) {
            Stream::None => {
                let body = response.text()?;
                collector.advice =
                    stream::mislabelled(&body).map(|it| format!("set `stream = \"{it}\"`: "));
                return collector.take(&Record::http(status, &body));
            }
            Stream::Sse => self.read_stream(collector, status, stream::events(response))?,
            Stream::Jsonl => self.read_stream(collector, status, stream::lines(response))?,
        }
        Ok(true)
    }

    /// Reads up to the end of the reply.
    fn read_stream(
        &self,
        collector: &mut Collector,
        status: u16,
        items: impl Iterator<Item = Result<Item>>,
    ) -> Result<()> {
        for item in items {
            let Item { name, text } = item.map_err(|failure| collector.cut_short(failure))?;
            let record = Record::http(status, text.as_deref().unwrap_or_default());
            let record = Record { event: name.map(Into::into), ..record };
            let ends = match text.as_deref() {
                Some("[DONE]") => true,
                Some(_) => collector.take(&record)?,
                None => collector.take_signal(&record)?,
            };
            if ends {
                return Ok(());
            }
        }
        if self.reading.end.is_empty() {
            return Ok(());
        }
        let problem = "the stream stopped before the `end` rule held";
        Err(collector.cut_short(Failure::new(FailureKind::Connection, problem)))
    }

    /// What a status other than 2xx means.
    fn rejection(&self, response: http::Response) -> Result<Failure> {
        let (status, location) = (response.status(), response.header("location"));
        let body = response.bytes()?;
        let text = String::from_utf8_lossy(&body);
        let record = Record::http(status, &text);
        self.reading.captures.read(&record)?;
        Ok(match (self.reading.block_in(&record), location) {
            (Some(block), _) if may_be_blocked(status) => block,
            (_, Some(location)) if (300..400).contains(&status) => Failure::bad_response(format!(
                "HTTP {status}: redirects are not followed; if {location} is the service and not \
                 a login page, send there"
            )),
            _ => Failure::from_status(status, &body),
        })
    }
}

fn capture(captures: &Captures, response: http::Response) -> Result<()> {
    captures.read_headers(&response)?;
    let (status, body) = (response.status(), response.bytes()?);
    captures.read(&Record::http(status, &String::from_utf8_lossy(&body)))
}

fn during(key: &str, mut failure: Failure) -> Failure {
    failure.message = format!("`{key}`: {}", failure.message);
    failure
}
