//! WebSockets. The handshake passes the same gate as any request, and every frame is recorded.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::timeout_at;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use witwire_contract::{Observation, Request};
use witwire_core::{ErrorKind, Failure, Frame, Purpose, Retry};

use super::call::{Call, State};
use super::deadline::is_progress;
use super::socket::{FRAME_OVERHEAD, Parked, RESUMED, Socket};

pub enum Received {
    Frame(Frame),
    Quiet,
    Closed,
}

fn message(binary: bool, data: Bytes) -> Message {
    match data.clone().try_into() {
        Ok(text) if !binary => Message::Text(text),
        _ => Message::Binary(data),
    }
}

impl Call {
    /// The conversation's connection to `url` as a flight, and whether it is new.
    pub async fn connect(
        &mut self,
        url: String,
        headers: Vec<(String, String)>,
    ) -> Result<(usize, bool), Failure> {
        let (socket, was_connected) = self.turn.session.take_socket(&url);
        let is_open = |_: &Parked| self.scope.tape.as_ref().is_none_or(|it| it.resumes_socket());
        if let Some(socket) = socket.filter(is_open) {
            return self.resume_socket(url, socket).await.map(|flight| (flight, false));
        }
        if was_connected && (self.turn.duty.delivered > 0 || self.turn.purpose == Purpose::Close) {
            let message = "the conversation's WebSocket is gone, and a new one would start over; start a new conversation";
            let exchange = self.gate.exchange(self.turn.purpose, self.try_number, "GET", &url);
            let lost = Failure::new(ErrorKind::Connection, message).with_retry(Retry::Never);
            return Err(if self.flights.is_empty() {
                self.refuse(exchange, Observation::default(), lost)
            } else {
                lost
            });
        }

        let key = generate_key();
        let handshake = [
            ("connection", "upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", &key),
        ];
        let handshake = handshake.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let (flight, response) = self.send("GET", &url, headers, Bytes::new(), handshake).await?;
        if let (101, State::Played(frames)) =
            (response.status().as_u16(), &mut self.flights[flight].state)
        {
            let socket = Socket::recorded(std::mem::take(frames));
            self.turn.session.note_connection(&url);
            self.use_socket(flight, url, socket);
            return Ok((flight, true));
        }
        let accept = response.headers().get("sec-websocket-accept");
        if response.status() != 101
            || accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes()))
        {
            let message = format!(
                "the server answered HTTP {} and not a WebSocket handshake",
                response.status().as_u16()
            );
            self.read_as_body(flight, response);
            let fault = self.flights[flight]
                .seen
                .fault
                .get_or_insert(Failure::new(ErrorKind::BadResponse, message));
            return Err(fault.clone());
        }
        let stream =
            response.upgrade().await.map_err(|error| self.cut(flight, error.without_url()))?;
        self.turn.session.note_connection(&url);
        let socket = Socket::new(stream, self.gate.limits.output.0, self.turn.contract.heartbeat());
        self.use_socket(flight, url, socket.await);
        Ok((flight, true))
    }

    fn use_socket(&mut self, flight: usize, url: String, socket: Socket) {
        self.flights[flight].state = State::Connected { url, socket, owes_answer: false };
    }

    /// A later turn on an open connection is paced and counted as one request.
    async fn resume_socket(&mut self, url: String, socket: Parked) -> Result<usize, Failure> {
        let mut exchange = self.gate.exchange(self.turn.purpose, self.try_number, RESUMED, &url);
        let admitted = self.gate.admit(&self.scope, self.turn.purpose != Purpose::Close);
        if let Err(fault) = self.deadline.excusing(admitted).await {
            self.turn.session.keep_socket(url, socket);
            return Err(self.refuse(exchange, Observation::default(), fault));
        }
        exchange.status = Some(101);
        let flight = self.begin(exchange, Observation::default());
        self.scope.journal.edit(|attempt| attempt.calls.add(self.turn.purpose, 1));
        let socket = match self.scope.tape.clone() {
            Some(tape) => self.play_socket(flight, &tape)?,
            None => {
                socket.resume().await.ok_or_else(|| self.cut(flight, "the process is ending"))?
            }
        };
        self.use_socket(flight, url, socket);
        Ok(flight)
    }

    pub async fn send_frame(
        &mut self,
        flight: usize,
        binary: bool,
        mut data: Bytes,
    ) -> Result<(), Failure> {
        self.socket(flight)?;
        self.count_sent(data.len()).map_err(|fault| self.fail(flight, fault))?;
        let State::Connected { url, .. } = &self.flights[flight].state else { return Ok(()) };
        let granted = self
            .gate
            .grant
            .check(url)
            .map_err(|it| Failure::new(ErrorKind::Denied, it.to_string()));
        let (url, is_own) = granted?;
        let filled = self.gate.credentials.slots.fill(&mut data, is_own);
        let filled = filled.map_err(|fault| self.fail(flight, fault))?;
        let first_frame = self.with_exchange(flight, |exchange| exchange.frames.len());
        let mut seen = Observation { first_frame, ..Observation::default() };
        let vetted = self.vet(Request::frame(&data, &url, is_own), &mut seen);
        self.flights[flight].seen.own_retry |= seen.own_retry;
        vetted.map_err(|fault| self.fail(flight, fault))?;
        if seen.carried_prompt {
            self.flights[flight].seen = seen.clone();
        }
        self.record_frame(flight, Frame { sent: true, binary, data: data.clone() });
        self.conceal_responses(false);
        self.commit(flight).await?;

        let tape = self.scope.tape.clone();
        let (socket, owes_answer) = self.socket(flight)?;
        *owes_answer |= seen.carried_prompt;
        let sent = match socket {
            Socket::Live(socket) => socket.send(message(binary, filled)).await,
            Socket::Recorded { frames, was_quiet } => {
                tape.iter().for_each(|tape| tape.send_frame(frames, &data));
                *was_quiet = false;
                Ok(())
            }
        };
        sent.map_err(|error| self.cut(flight, error))
    }

    pub async fn receive_frame(
        &mut self,
        flight: usize,
        wait: Option<Duration>,
    ) -> Result<Received, Failure> {
        if self.flights[flight].seen.carried_prompt {
            self.pass_on(flight);
        }
        let until = wait.map(|wait| tokio::time::Instant::now() + wait);
        loop {
            if matches!(self.flights[flight].state, State::Over)
                && self.flights[flight].seen.fault.is_none()
            {
                return Ok(Received::Closed);
            }
            let (tape, cut) = (self.scope.tape.clone(), self.flights[flight].cut.clone());
            let (socket, owes_answer) = self.socket(flight)?;
            let next = match (socket, until) {
                (Socket::Live(socket), Some(until)) => timeout_at(until, socket.next()).await.ok(),
                (Socket::Live(socket), None) => Some(socket.next().await),
                (Socket::Recorded { frames, was_quiet }, _) => {
                    match (tape.and_then(|tape| tape.receive_frame(frames)), cut) {
                        (Some(frame), _) => Some(Some(Ok(message(frame.binary, frame.data)))),
                        (None, Some(cause)) if frames.is_empty() => {
                            return Err(self.cut(flight, cause));
                        }
                        // A plugin that waits again has been waiting for the end.
                        _ => {
                            (until.is_none() || std::mem::replace(was_quiet, true)).then_some(None)
                        }
                    }
                }
            };
            let Some(next) = next else { return Ok(Received::Quiet) };
            let (binary, mut data): (_, Vec<u8>) = match next {
                Some(Ok(Message::Text(text))) => (false, Bytes::from(text).into()),
                Some(Ok(Message::Binary(data))) => (true, data.into()),
                Some(Ok(Message::Close(Some(close))))
                    if !matches!(close.code, CloseCode::Normal | CloseCode::Away) =>
                {
                    return Err(self.cut(
                        flight,
                        format!("the server closed it with code {} {}", close.code, close.reason),
                    ));
                }
                Some(Ok(Message::Close(_))) | None if *owes_answer => {
                    return Err(self.cut(flight, "the server closed it before any answer"));
                }
                Some(Ok(Message::Close(_))) | None => {
                    self.end_body(flight);
                    return Ok(Received::Closed);
                }
                Some(Ok(_)) => continue,
                Some(Err(error)) => return Err(self.cut(flight, error)),
            };
            *owes_answer = false;
            self.count_received(data.len() + FRAME_OVERHEAD)
                .map_err(|fault| self.fail(flight, fault))?;
            if is_progress(&data) {
                self.deadline.renew(Duration::ZERO);
            }
            self.has_scrubbed |= self.keeper().scrubber().bytes(&mut data);
            let frame = Frame { sent: false, binary, data: data.into() };
            self.record_frame(flight, frame.clone());
            return Ok(Received::Frame(frame));
        }
    }

    fn socket(&mut self, flight: usize) -> Result<(&mut Socket, &mut bool), Failure> {
        let flight = &mut self.flights[flight];
        match &mut flight.state {
            State::Connected { socket, owes_answer, .. } => Ok((socket, owes_answer)),
            _ => Err(flight
                .seen
                .fault
                .get_or_insert(Failure::new(ErrorKind::Connection, "the WebSocket is closed"))
                .clone()),
        }
    }

    fn record_frame(&self, flight: usize, frame: Frame) {
        self.scope
            .journal
            .edit_exchange(self.flights[flight].position, |exchange| exchange.frames.push(frame));
    }

    fn cut(&mut self, flight: usize, cause: impl std::fmt::Display) -> Failure {
        self.fail(
            flight,
            Failure::new(ErrorKind::Connection, format!("the WebSocket was cut: {cause}")),
        )
    }

    /// Ends this call's use of a connection, and keeps it for the next turn if it is `usable`.
    pub(super) fn release_socket(&mut self, flight: usize, usable: bool) {
        if let State::Connected { url, socket, owes_answer, .. } =
            std::mem::replace(&mut self.flights[flight].state, State::Over)
        {
            if let (Socket::Recorded { frames, .. }, Some(tape)) = (&socket, &self.scope.tape) {
                tape.end_socket(frames);
            }
            if owes_answer {
                self.fail(
                    flight,
                    Failure::new(ErrorKind::Timeout, "the server sent no frame after the prompt"),
                );
            } else if usable {
                self.turn.session.keep_socket(url, socket.park());
            }
        }
        self.end_body(flight);
    }
}
