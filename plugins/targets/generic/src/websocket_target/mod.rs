//! The `websocket` target: one connection for each conversation.

mod protocol;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use witwire_sdk::prelude::*;
use witwire_sdk::websocket::{Connection, Received};

use self::protocol::{Opening, ProtocolSettings};
use crate::incoming::{
    CaptureSettings, Captures, Collector, Reading, Record, ReplySettings, RuleSettings, Rules,
    Transport,
};
use crate::outgoing::{
    Format, Headers, History, HistorySettings, Slot, Template, Url, Values, check_session_slots,
};
use crate::settings::{TextOr, invalid};
use crate::state::{self, Stage};

/// How long more of a reply is waited for, where the settings do not say how one ends.
const AFTERTHOUGHT: Duration = Duration::from_millis(500);

#[derive(Deserialize, JsonSchema)]
pub struct WebSocket {
    /// The frame that carries a prompt, as `{"text": "{PROMPT}"}`. The default is the prompt alone.
    /// The other slots are `{HISTORY}`, `{MESSAGES}`, `{CONVERSATION_ID}` and `{SESSION.name}`.
    #[schemars(extend("format" = "websocket-frame"))]
    frame: Option<String>,
    /// What happens once after connecting, in order: a frame to send, or `{ wait_for = RULE }`.
    #[serde(default)]
    #[schemars(extend("format" = "websocket-frame"))]
    greeting: Vec<TextOr<Wait>>,
    /// Values to keep from the frames read during the greeting for `{SESSION.name}` slots, as
    /// `{ id = "session.id" }`.
    #[serde(default)]
    session_from_greeting: CaptureSettings,
    /// A path on the endpoint's origin (`/chat/{CONVERSATION_ID}`), or a query to add to the
    /// endpoint. The default is the endpoint itself.
    #[schemars(extend("format" = "http-url"))]
    url: Option<String>,
    /// Headers for the handshake, such as `Origin` or `Sec-WebSocket-Protocol`.
    #[serde(default)]
    #[schemars(extend("format" = "http-headers"))]
    headers: BTreeMap<String, String>,
    #[serde(flatten)]
    protocol: ProtocolSettings,
    #[serde(flatten)]
    reply: ReplySettings,
    /// Ends a reply that has begun after this many milliseconds without a frame, for a service
    /// that marks no end. With 0, the first frame with a reply is all of it. Without this or `end`,
    /// a reply ends when nothing has been added to it for half a second.
    quiet_ms: Option<u32>,
    #[serde(flatten)]
    history: HistorySettings,
}

/// A frame to send, or a table that waits for one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// Reads frames until this rule holds for one.
    wait_for: RuleSettings,
}

impl Target for WebSocket {
    const NAME: &str = "websocket";
    const SUMMARY: &str =
        "Any WebSocket service, Socket.IO and SignalR too, from a frame template.";

    fn configure(&self) -> Result<TargetProfile> {
        let plan = self.plan()?;
        Ok(TargetProfile::new(plan.history.capabilities(true)).with_wire(plan.wire()?))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        self.plan()?.send(request)
    }
}

impl WebSocket {
    fn plan(&self) -> Result<Plan<'_>> {
        self.protocol.check(self.url.is_some())?;
        let frame = match (&self.frame, self.protocol.protocol) {
            (None, Some(_)) => {
                return Err(invalid(
                    "frame",
                    "it is missing; write it as '[\"message\", \"{PROMPT}\"]', or as the hub's invocation",
                ));
            }
            (frame, _) => self.protocol.framed(frame.as_deref().unwrap_or("{PROMPT}")),
        };
        let frame = Template::parse("frame", &frame, &Format::Frame)?;
        if frame.slots().any(|slot| *slot == Slot::File) {
            return Err(invalid("frame", "a frame carries no file; remove {FILE}"));
        }
        if !frame.slots().any(Slot::carries_prompt) {
            let problem = "nothing says where the prompt goes; put {PROMPT} in it, in capitals, \
                           as in '{\"text\": \"{PROMPT}\"}'";
            return Err(invalid("frame", problem));
        }
        let url = Url::parse("url", &self.protocol.url(self.url.as_deref()))?;
        let headers = Headers::parse("headers", &self.headers)?;
        let problem = "it is sent once, on connecting, so its only slot is {CONVERSATION_ID}";
        if url.slots().any(|slot| *slot != Slot::ConversationId) {
            return Err(invalid("url", problem));
        }
        if headers.slots().any(|slot| *slot != Slot::ConversationId) {
            return Err(invalid("headers", problem));
        }
        let reading = Reading::new(&self.reply, Transport::WebSocket)?;
        if self.quiet_ms.is_some() && !reading.end.is_empty() {
            let problem = "with `end`, silence is a timeout and not an end; remove one of the two";
            return Err(invalid("quiet_ms", problem));
        }
        let greeted = Captures::new(
            "session_from_greeting",
            &self.session_from_greeting,
            Transport::WebSocket,
        )?;
        let known = [greeted.names(), reading.captures.names()].concat();
        let sources = "`session_from_greeting` or `session_from_reply`";
        check_session_slots("frame", frame.slots(), &known, sources)?;
        let history = History::new(&self.history, frame.slots().any(Slot::carries_history))?;
        Ok(Plan {
            settings: self,
            history,
            greeting: self.greeting_steps(&greeted.names())?,
            quiet: self.quiet_ms.map(|wait| Duration::from_millis(wait.into())),
            url,
            headers,
            frame,
            greeted,
            reading,
        })
    }

    fn greeting_steps(&self, captured: &[&str]) -> Result<Vec<Step<'_>>> {
        let (mut steps, mut known) = (Vec::new(), &captured[..0]);
        for step in self.protocol.opening() {
            steps.push(match step {
                Opening::Send(text) => {
                    Step::Send(Template::parse("connect_with", &text, &Format::Frame)?)
                }
                Opening::Expect(start) => Step::Expect(start),
            });
        }
        for (index, step) in self.greeting.iter().enumerate() {
            let key = &format!("greeting[{index}]");
            steps.push(match step {
                TextOr::Text(text) => {
                    let frame = Template::parse(key, &self.protocol.framed(text), &Format::Frame)?;
                    if frame.slots().any(Slot::carries_turns) {
                        let problem = "it carries no prompt or history; move that slot to `frame`";
                        return Err(invalid(key, problem));
                    }
                    let sources = "`session_from_greeting`, with a `wait_for` before this step";
                    check_session_slots(key, frame.slots(), known, sources)?;
                    Step::Send(frame)
                }
                TextOr::Table(Wait { wait_for }) => {
                    let rules = Rules::new(key, Some(wait_for), Transport::WebSocket)?;
                    if rules.is_empty() {
                        return Err(invalid(key, "`wait_for` has no rule; add one"));
                    }
                    known = captured;
                    Step::WaitFor(rules)
                }
            });
        }
        if known.len() < captured.len() {
            let problem = "the greeting reads no frames; add { wait_for = RULE } to `greeting`";
            return Err(invalid("session_from_greeting", problem));
        }
        Ok(steps)
    }
}

enum Step<'a> {
    Send(Template),
    WaitFor(Rules<'a>),
    /// Waits for a frame that starts so.
    Expect(&'static str),
}

/// The target's settings, checked and parsed.
struct Plan<'a> {
    settings: &'a WebSocket,
    url: Url,
    headers: Headers,
    greeting: Vec<Step<'a>>,
    greeted: Captures<'a>,
    frame: Template,
    history: History<'a>,
    reading: Reading<'a>,
    quiet: Option<Duration>,
}

impl Plan<'_> {
    fn wire(&self) -> Result<Wire> {
        let call =
            |frame: &Template| Ok(self.url.call("WEBSOCKET")?.with("body", frame.declared()?));
        let greeting = self.greeting.iter().filter_map(|step| match step {
            Step::Send(frame) => Some(call(frame)),
            _ => None,
        });
        let prompt = self.reading.declare(self.history.declare(call(&self.frame)?)?);
        Ok(Wire::calls(
            self.settings.protocol.declare(greeting.chain([Ok(prompt)]).collect::<Result<_>>()?),
        ))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        self.history.check_carries(request, false)?;
        let values = Values { request, history: &self.history };
        let url = self.url.render(&values)?;
        let WebSocket { protocol, url: written, .. } = self.settings;
        protocol
            .check_endpoint(request, written.as_ref().is_some_and(|url| url.starts_with('/')))?;
        // The clients of both protocols take an address that starts with http.
        if protocol.protocol.is_none()
            && !url.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("ws"))
        {
            return Err(invalid("endpoint", "a WebSocket's URL starts with ws:// or wss://"));
        }
        let headers = self.headers.render(&values)?;
        let connection =
            websocket::connect(&protocol.negotiated(url, &headers, request)?, &headers)?;
        if !connection.is_new() && state::stage() == Stage::Waiting {
            return Err(Failure::new(
                FailureKind::Connection,
                "an earlier reply never ended, and its rest could pass for this one; start a new \
                 conversation",
            ));
        }
        state::set_stage(Stage::Waiting)?;
        if connection.is_new() {
            self.greet(&connection, &values)?;
        } else {
            // Frames that trailed the last reply are recorded, but are no part of this one.
            let moment = Some(Duration::from_millis(1));
            while self.next_text(&connection, moment, "the prompt was sent")?.is_some() {}
        }
        connection.send_text(self.frame.render(&values)?)?;
        let reply = self.read(&connection)?;
        state::set_stage(Stage::Open)?;
        reply
    }

    fn greet(&self, connection: &Connection, values: &Values) -> Result<()> {
        self.greeted.forget()?;
        self.reading.captures.forget()?;
        for step in &self.greeting {
            match step {
                Step::Send(frame) => connection.send_text(frame.render(values)?)?,
                Step::WaitFor(rules) => self.wait_for(connection, |it| rules.hold(it))?,
                Step::Expect(start) => {
                    self.wait_for(connection, |it| it.text.starts_with(start))?
                }
            }
        }
        self.greeted.require()
    }

    fn wait_for(
        &self,
        connection: &Connection,
        is_awaited: impl Fn(&Record) -> bool,
    ) -> Result<()> {
        loop {
            let frame = self.next_text(connection, None, "the greeting ended")?.unwrap_or_default();
            let records = Record::of_frame(&frame);
            records.iter().try_for_each(|record| self.greeted.read(record))?;
            if records.iter().any(&is_awaited) {
                return Ok(());
            }
            if let Some(error) = records.iter().find_map(|record| self.reading.error_in(record)) {
                return Err(error);
            }
        }
    }

    /// The outer failure means that the turn never ended. The inner result is how it did.
    fn read(&self, connection: &Connection) -> Result<Result<Reply>> {
        let mut collector = Collector::new(&self.reading);
        let is_open_ended = self.reading.end.is_empty() && self.quiet.is_none();
        let mut grown_at = Instant::now();
        loop {
            let rest = is_open_ended.then(|| AFTERTHOUGHT.saturating_sub(grown_at.elapsed()));
            let wait = self.quiet.or(rest).filter(|_| collector.has_text());
            // The host counts whole milliseconds.
            if wait.is_some_and(|wait| wait.as_millis() == 0) {
                return Ok(collector.finish());
            }
            let frame = match self.next_text(connection, wait, "the reply ended") {
                Ok(Some(frame)) => frame,
                Ok(None) => return Ok(collector.finish()),
                // A service that answers once may hang up.
                Err(Failure { kind: FailureKind::Connection, .. })
                    if wait.is_some() && is_open_ended =>
                {
                    return Ok(collector.finish());
                }
                Err(failure) => return Err(collector.cut_short(failure)),
            };
            let length = collector.length();
            for record in Record::of_frame(&frame) {
                match collector.take(&record) {
                    Err(failure) => return Ok(Err(failure)),
                    Ok(true) => return Ok(collector.finish()),
                    Ok(false) => {}
                }
            }
            if collector.length() != length {
                grown_at = Instant::now();
            }
        }
    }

    /// The next frame that holds text, or none after `wait`. A close before `awaited` is a failure.
    fn next_text(
        &self,
        connection: &Connection,
        wait: Option<Duration>,
        awaited: &str,
    ) -> Result<Option<String>> {
        loop {
            match connection.receive(wait)? {
                Received::Text(text) => {
                    return self.settings.protocol.farewell(&text).map_or(Ok(Some(text)), Err);
                }
                Received::Binary(data) => {
                    if let Ok(text) = String::from_utf8(data) {
                        return Ok(Some(text));
                    }
                }
                Received::Quiet if wait.is_some() => return Ok(None),
                Received::Quiet => {
                    let problem = format!("the service fell silent before {awaited}");
                    return Err(Failure::new(FailureKind::Timeout, problem));
                }
                Received::Closed => {
                    let problem = format!("the service closed the connection before {awaited}");
                    return Err(Failure::new(FailureKind::Connection, problem));
                }
            }
        }
    }
}
