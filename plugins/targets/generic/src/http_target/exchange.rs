//! The requests of one conversation: open, a turn at a time, close.

use witwire_sdk::prelude::*;

use super::stream::{self, Item, Stream};
use crate::incoming::{Captures, Collector, Reading, Record, may_be_blocked};
use crate::outgoing::{Headers, History, RequestTemplate, Slot, Values};
use crate::state::{self, Stage};

/// The target's settings, checked and parsed.
pub struct Plan<'a> {
    pub headers: Headers,
    pub prompt: RequestTemplate,
    pub open: Option<RequestTemplate>,
    pub close: Option<RequestTemplate>,
    pub opened: Captures<'a>,
    pub history: History<'a>,
    pub reading: Reading<'a>,
    pub stream: Option<Stream>,
}

impl Plan<'_> {
    pub fn capabilities(&self) -> Capabilities {
        let mut slots = self.prompt.slots().chain(self.headers.slots());
        let named = slots.any(|slot| matches!(slot, Slot::ConversationId | Slot::Session(_)));
        self.history.capabilities(named || self.open.is_some())
    }

    pub fn wire(&self) -> Result<Wire> {
        let stream = match self.stream {
            Some(Stream::Sse) => "sse",
            Some(Stream::Jsonl) => "jsonl",
            Some(Stream::None) => "none",
            None => "labelled",
        };
        let prompt =
            self.reading.declare(self.history.declare(self.prompt.call()?)?).with("stream", stream);
        let [open, close] =
            [&self.open, &self.close].map(|it| it.as_ref().map(RequestTemplate::call));
        let calls = open.into_iter().chain([Ok(prompt)]).chain(close);
        Ok(Wire::calls(calls.collect::<Result<Vec<_>>>()?))
    }

    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.history.check_carries(request)?;
        let values = Values { request, history: &self.history };
        let has_session = self.open.is_some()
            || self.close.is_some()
            || !self.reading.captures.names().is_empty();
        if has_session && state::stage() == Stage::Closed {
            self.open(&values)?;
        }
        self.opened.require()?;
        self.read(self.prompt.send(&self.headers, &values)?)
    }

    fn open(&self, values: &Values) -> Result<()> {
        if values.request.delivered > 0 {
            return Err(Failure::bad_request(
                "the session that held the earlier turns is closed; start a new conversation",
            ));
        }
        self.opened.forget()?;
        self.reading.captures.forget()?;
        let Some(open) = &self.open else {
            return state::set_stage(Stage::Open);
        };
        let response = open.send(&self.headers, values).and_then(http::Response::success);
        let response = response.map_err(|failure| during("open_request", failure))?;
        // From here on there is a session to close, whatever else goes wrong.
        state::set_stage(Stage::Open)?;
        self.opened.read_headers(&response)?;
        let (status, body) = (response.status(), response.bytes()?);
        self.opened.read(&Record::http(status, &String::from_utf8_lossy(&body)))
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

    fn read(&self, response: http::Response) -> Result<Reply> {
        let status = response.status();
        self.reading.captures.read_headers(&response)?;
        if !(200..300).contains(&status) {
            return Err(self.rejection(response)?);
        }
        let mut collector = Collector::new(&self.reading);
        match self.stream.unwrap_or_else(|| Stream::of(&response)) {
            Stream::None => return self.read_whole(status, &response.text()?),
            Stream::Sse => self.read_stream(&mut collector, status, stream::events(response))?,
            Stream::Jsonl => self.read_stream(&mut collector, status, stream::lines(response))?,
        }
        collector.finish()
    }

    fn read_whole(&self, status: u16, body: &str) -> Result<Reply> {
        let mut collector = Collector::new(&self.reading);
        let reply = collector.take(&Record::http(status, body)).and_then(|_| collector.finish());
        reply.map_err(|mut failure| {
            if let Some(stream) = stream::mislabelled(body) {
                failure.message = format!("set `stream = \"{stream}\"`: {}", failure.message);
            }
            failure
        })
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
            let record = Record { event: name.as_deref(), ..record };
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

fn during(key: &str, mut failure: Failure) -> Failure {
    failure.message = format!("`{key}`: {}", failure.message);
    failure
}
