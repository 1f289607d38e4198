//! Answers a conversation's requests from its record, in place of the network.

use std::collections::VecDeque;
use std::sync::Mutex;

use reqwest::{Response, ResponseBuilderExt};
use url::Url;
use witwire_contract::Likeness;
use witwire_core::{ErrorKind, Exchange, Failure, Frame, Purpose, Retry, lock};

use super::call::{Call, State};
use super::socket::{RESUMED, Socket};

#[derive(Default)]
pub struct Tape(Mutex<Reel>);

#[derive(Default)]
struct Reel {
    /// The exchanges of one attempt that have not been asked for yet.
    due: Vec<Exchange>,
    likeness: Likeness,
    differences: Vec<String>,
}

impl Tape {
    /// Puts on the exchanges of the conversation's next attempt.
    pub fn load(&self, exchanges: impl Iterator<Item = Exchange>) {
        lock(&self.0).due = exchanges.filter(|exchange| !exchange.refused).collect();
    }

    /// Whether the record has another try for this purpose.
    pub fn goes_on(&self, purpose: Purpose, try_number: u32) -> bool {
        let reel = lock(&self.0);
        let next = reel.due.iter().find(|it| it.purpose == purpose);
        next.is_some_and(|it| it.try_number == try_number)
    }

    /// How the requests since `load` differ from the record.
    pub fn differences(&self) -> Vec<String> {
        let mut reel = lock(&self.0);
        let unsent = reel.due.first().map(|it| format!("no longer {} {}", it.method, it.url));
        std::mem::take(&mut reel.differences).into_iter().chain(unsent).collect()
    }

    /// Whether the record goes on with the connection of an earlier turn.
    pub(super) fn resumes_socket(&self) -> bool {
        lock(&self.0).due.iter().any(|it| it.method == RESUMED)
    }

    /// The recorded exchange for a request. One that differs gets it too, so that the plugin's
    /// reading can still be compared.
    fn answer(&self, request: &Exchange) -> Option<Exchange> {
        let reel = &mut *lock(&self.0);
        let route = |it: &Exchange| it.url.split('?').next().map(str::to_owned);
        let is_due = |it: &Exchange| {
            (it.purpose, it.try_number, &it.method)
                == (request.purpose, request.try_number, &request.method)
        };
        let same_route = reel.due.iter().position(|it| is_due(it) && route(it) == route(request));
        let Some(at) = same_route.or_else(|| reel.due.iter().position(is_due)) else {
            reel.differences.push(format!("added {} {}", request.method, request.url));
            return None;
        };
        let mut recorded = reel.due.remove(at);
        reel.differences.extend(reel.likeness.of_requests(&recorded, request));
        let frames = std::mem::take(&mut recorded.frames);
        reel.likeness.hear(&recorded);
        let response_body = reel.likeness.adapt(&recorded.response_body);
        for (_, value) in &mut recorded.response_headers {
            *value = String::from_utf8_lossy(&reel.likeness.adapt(value.as_bytes())).into_owned();
        }
        Some(Exchange { response_body, frames, ..recorded })
    }

    /// Takes the next sent frame out of `frames`, and compares the plugin's with it.
    pub(super) fn send_frame(&self, frames: &mut VecDeque<Frame>, data: &[u8]) {
        let reel = &mut *lock(&self.0);
        let recorded = frames.iter().position(|frame| frame.sent).and_then(|at| frames.remove(at));
        reel.differences.extend(match recorded {
            Some(recorded) => reel.likeness.of_frames(&recorded.data, data),
            None => Some("added a frame".into()),
        });
    }

    /// The next frame from the service, unless it answers one that is still to be sent.
    pub(super) fn receive_frame(&self, frames: &mut VecDeque<Frame>) -> Option<Frame> {
        let (frame, reel) = (frames.pop_front_if(|frame| !frame.sent)?, &mut *lock(&self.0));
        let mut heard = Exchange::new(Purpose::Target, "".into(), Default::default());
        heard.frames.push(frame.clone());
        reel.likeness.hear(&heard);
        Some(Frame { data: reel.likeness.adapt(&frame.data).into(), ..frame })
    }

    pub(super) fn end_socket(&self, frames: &VecDeque<Frame>) {
        let is_unsent = frames.iter().any(|frame| frame.sent);
        lock(&self.0).differences.extend(is_unsent.then(|| "no longer sends a frame".into()));
    }
}

impl Call {
    fn recorded(&mut self, flight: usize, tape: &Tape) -> Result<Exchange, Failure> {
        let fault = match self.with_exchange(flight, |request| tape.answer(request)) {
            Some(recorded) if recorded.status.is_some() => return Ok(recorded),
            Some(recorded) => {
                Failure::new(ErrorKind::Connection, recorded.error.unwrap_or_default())
            }
            None => Failure::new(ErrorKind::Denied, "the record has no answer to this request")
                .with_retry(Retry::Never),
        };
        Err(self.fail(flight, fault))
    }

    /// The recorded response to a flight's request. A WebSocket's frames wait in the flight.
    pub(super) fn play(
        &mut self,
        flight: usize,
        tape: &Tape,
        url: Url,
    ) -> Result<Response, Failure> {
        let recorded = self.recorded(flight, tape)?;
        let mut response = hyper::Response::builder().url(url);
        // The record holds the body as it was decoded and scrubbed.
        let headers = recorded.response_headers.into_iter();
        for (name, value) in headers.filter(|(name, _)| name != "content-encoding") {
            response = response.header(name, value);
        }
        let response = response.status(recorded.status.unwrap_or_default());
        let response = response.body(recorded.response_body).map_err(|error| {
            let message = format!("the recorded response is not valid HTTP: {error}");
            self.fail(flight, Failure::new(ErrorKind::BadResponse, message))
        })?;
        self.flights[flight].cut = recorded.error;
        self.flights[flight].state = State::Played(recorded.frames);
        Ok(response.into())
    }

    /// A later turn's frames on an open connection.
    pub(super) fn play_socket(&mut self, flight: usize, tape: &Tape) -> Result<Socket, Failure> {
        let recorded = self.recorded(flight, tape)?;
        self.flights[flight].cut = recorded.error;
        Ok(Socket::recorded(recorded.frames))
    }
}
