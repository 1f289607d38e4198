//! Reads a response's body: decompressed, capped, scrubbed and recorded.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use witwire_core::{ErrorKind, Failure};

use super::call::{Call, State};
use super::chunks::Chunks;
use super::deadline::is_progress;
use super::decompress::Decoder;
use super::secrets::Scrubber;

/// How long the host reads on after a plugin that left a body of unknown length unfinished.
const GRACE: Duration = Duration::from_millis(100);
/// How long it waits for the next part of a reply that the plugin has returned as whole.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Body {
    chunks: Chunks,
    decoder: Option<Decoder>,
    scrubber: Arc<Scrubber>,
    held: Vec<u8>,
    has_length: bool,
}

impl Call {
    pub(super) fn read_as_body(&mut self, flight: usize, response: Response) {
        let decoder = Decoder::new(response.headers(), self.gate.limits.output.0);
        if decoder.is_some() {
            // To the plugin, the body was never compressed.
            let mut headers = self.response_headers(flight);
            headers.retain(|(name, _)| name != "content-encoding" && name != "content-length");
            self.flights[flight].headers = Some(headers);
        }
        let has_length = response.content_length().is_some();
        let scrubber = self.scrubber_for(&response);
        self.flights[flight].state = State::Reading(Box::new(Body {
            chunks: Chunks::of(response),
            decoder,
            scrubber,
            held: Vec::new(),
            has_length,
        }));
    }

    /// The next part of a response's body.
    pub async fn read(&mut self, flight: usize) -> Result<Option<Vec<u8>>, Failure> {
        self.pass_on(flight);
        loop {
            let State::Reading(body) = &mut self.flights[flight].state else {
                let error = self.with_exchange(flight, |exchange| exchange.error.clone());
                return error
                    .map_or(Ok(None), |message| Err(Failure::new(ErrorKind::Connection, message)));
            };
            let chunk = match body.chunks.next().await {
                Ok(chunk) => chunk,
                Err(error) => return Err(self.transport_fault(flight, error)),
            };
            let (size, is_last) = (chunk.as_ref().map_or(0, Bytes::len), chunk.is_none());
            let plain = match (&mut body.decoder, chunk) {
                (None, Some(chunk)) => Ok(chunk),
                (None, None) => {
                    if let Some(cause) = self.flights[flight].cut.take() {
                        return Err(self.fail(flight, Failure::new(ErrorKind::Connection, cause)));
                    }
                    return Ok(Some(self.end_body(flight)).filter(|rest| !rest.is_empty()));
                }
                (Some(decoder), Some(chunk)) => decoder.push(&chunk).map(Bytes::from),
                (Some(decoder), None) => decoder.finish().map(Bytes::from),
            };
            let plain = match plain {
                Ok(plain) => plain,
                Err(error) => return Err(self.fail(flight, self.undecodable(&error))),
            };
            let (mut clean, scrubbed) = body.scrubber.chunk(&mut body.held, &plain);
            self.has_scrubbed |= scrubbed;
            self.count_received(size.max(plain.len())).map_err(|fault| self.fail(flight, fault))?;
            // A decoder may need more before it gives anything.
            if plain.is_empty() || is_progress(&plain) {
                self.deadline.renew(Duration::ZERO);
            }
            let position = self.flights[flight].position;
            self.scope.journal.edit_exchange(position, |exchange| {
                exchange.response_body.extend_from_slice(&clean)
            });
            if is_last {
                clean.extend(self.end_body(flight));
            }
            if !clean.is_empty() {
                return Ok(Some(clean));
            }
        }
    }

    fn undecodable(&self, error: &io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::FileTooLarge => self.received_too_much(),
            io::ErrorKind::UnexpectedEof => {
                Failure::new(ErrorKind::Connection, "the compressed body was cut before its end")
            }
            _ => Failure::new(
                ErrorKind::BadResponse,
                format!("the body is not what its Content-Encoding says: {error}"),
            ),
        }
    }

    /// Ends a flight in good order, and gives what scrubbing had held back.
    pub(super) fn end_body(&mut self, flight: usize) -> Vec<u8> {
        let flight = &mut self.flights[flight];
        let rest = match std::mem::replace(&mut flight.state, State::Over) {
            State::Reading(body) => body.held,
            _ => Vec::new(),
        };
        self.scope.journal.edit_exchange(flight.position, |exchange| {
            exchange.response_body.extend_from_slice(&rest);
            exchange.finish();
        });
        rest
    }

    /// Reads what the plugin left unread, so that the record is whole and a cut is seen.
    pub(super) async fn drain(&mut self, flight: usize, is_answered: bool) {
        let has_length =
            matches!(&self.flights[flight].state, State::Reading(body) if body.has_length);
        let deadline = self.deadline.clone();
        // Some services keep a stream open after its last event.
        for wait in [GRACE, PATIENCE] {
            tokio::select! {
                biased;
                () = async { while let Ok(Some(_)) = self.read(flight).await {} } => return,
                () = deadline.expired() => return self.time_out(flight),
                () = async { tokio::time::sleep(wait).await }, if !has_length => {}
            }
            let seen = &self.flights[flight].seen;
            if !is_answered || !self.with_exchange(flight, |it| self.check.awaits_more(it, seen)) {
                break;
            }
        }
        self.end_body(flight);
    }
}
