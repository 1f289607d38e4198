//! One call of a target plugin, as the wire sees it.

use std::sync::Arc;

use bytes::Bytes;
use witwire_contract::{Check, Contract, Duty, Observation, Request};
use witwire_core::config::Span;
use witwire_core::judge::Judgement;
use witwire_core::{ErrorKind, Exchange, Failure, Frame, Purpose, Reply, excerpt};

use super::body::Body;
use super::socket::Socket;
use super::tap::Flow;
use super::{Deadline, Gate, Limit, Scope, Session};

const REQUEST_ID_HEADERS: [&str; 5] =
    ["x-request-id", "request-id", "apim-request-id", "x-ms-request-id", "x-amzn-requestid"];

/// What a plugin is asked to deliver.
#[derive(Clone)]
pub struct Delivery {
    pub session: Arc<Session>,
    pub contract: Arc<Contract>,
    pub duty: Duty,
    pub purpose: Purpose,
}

pub struct Call {
    pub(super) gate: Arc<Gate>,
    pub(super) scope: Scope,
    pub(super) turn: Delivery,
    pub(super) try_number: u32,
    pub(super) check: Check,
    pub(super) deadline: Arc<Deadline>,
    pub(super) flights: Vec<Flight>,
    /// A secret was taken out of something that the service sent.
    pub(super) has_scrubbed: bool,
    pub(super) is_finished: bool,
    /// The session's values when they were last vouched for.
    vouched: Vec<String>,
    requests: u32,
    bytes_sent: usize,
    bytes_received: usize,
}

/// An exchange of this call.
pub(super) struct Flight {
    /// Its place in the journal.
    pub position: usize,
    pub seen: Observation,
    pub state: State,
    /// The fidelity check has been told what the service said in it.
    pub learned: bool,
    /// It was over when its secrets were last looked for.
    pub is_concealed: bool,
    /// The response's headers for the plugin, where they differ from the record's.
    pub headers: Option<Vec<(String, String)>>,
    /// In a replay, why the recorded response ends before it is whole.
    pub cut: Option<String>,
    pub flow: Option<Box<Flow>>,
}

pub(super) enum State {
    /// The plugin is waiting for the service.
    Waiting,
    /// A replay has answered, and these frames follow if it was a handshake.
    Played(Vec<Frame>),
    Reading(Box<Body>),
    Connected {
        url: String,
        socket: Socket,
        owes_answer: bool,
    },
    Over,
}

impl Gate {
    pub(super) fn exchange(
        &self,
        purpose: Purpose,
        try_number: u32,
        method: &str,
        url: &str,
    ) -> Exchange {
        let blank = Exchange::new(purpose, self.name.clone(), self.plugin.clone());
        Exchange { try_number, method: method.to_owned(), url: url.to_owned(), ..blank }
    }
}

impl Call {
    pub fn new(gate: Arc<Gate>, scope: Scope, turn: Delivery, try_number: u32) -> Self {
        Self {
            check: Check::new(turn.contract.clone(), turn.duty.clone(), turn.session.given()),
            deadline: Arc::new(Deadline::renewable(gate.timeout, gate.longest_try)),
            flights: Vec::new(),
            has_scrubbed: false,
            is_finished: false,
            vouched: turn.session.texts(),
            requests: 0,
            bytes_sent: 0,
            bytes_received: 0,
            gate,
            scope,
            turn,
            try_number,
        }
    }

    pub fn deadline(&self) -> Arc<Deadline> {
        self.deadline.clone()
    }

    pub fn turn(&self) -> &Delivery {
        &self.turn
    }

    pub fn endpoint(&self) -> Option<&str> {
        self.gate.grant.written_endpoint()
    }

    /// Whether the plugin has asked for more requests than it may, so that it is not worth recording.
    pub(super) fn is_flooding(&self) -> bool {
        self.flights
            .last()
            .and_then(|flight| flight.seen.fault.as_ref())
            .is_some_and(|fault| fault.kind == ErrorKind::Limit)
    }

    pub(super) fn count_sent(&mut self, bytes: usize) -> Result<(), Failure> {
        let limits = &self.gate.limits;
        self.requests += 1;
        self.bytes_sent += bytes;
        if self.requests > limits.requests {
            let what = format!("made more than {} requests in one call", limits.requests);
            return Err(Failure::over_limit("limits.requests", what));
        }
        if self.bytes_sent > limits.output.0 {
            return Err(self.sent_too_much());
        }
        Ok(())
    }

    fn sent_too_much(&self) -> Failure {
        let what = format!("sent more than {} in one call", self.gate.limits.output);
        Failure::over_limit("limits.output", what)
    }

    /// Records a request that passed the limit on size before its body was whole.
    pub fn refuse_oversized(&mut self, method: &str, url: &str) -> Failure {
        let exchange = self.exchange(method, url);
        self.refuse(exchange, Observation::default(), self.sent_too_much())
    }

    pub(super) fn exchange(&self, method: &str, url: &str) -> Exchange {
        let (method, url) = (excerpt(method, 32), excerpt(url, 1 << 16));
        self.gate.exchange(self.turn.purpose, self.try_number, &method, &url)
    }

    pub(super) fn count_received(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes_received += bytes;
        if self.bytes_received > self.gate.limits.output.0 {
            return Err(self.received_too_much());
        }
        Ok(())
    }

    pub(super) fn received_too_much(&self) -> Failure {
        let what = format!("received more than {} in one call", self.gate.limits.output);
        Failure::over_limit("limits.output", what)
    }

    /// Tells the fidelity check what the service has said so far, which a plugin may send back.
    pub(super) fn learn(&mut self) {
        self.note_openings();
        self.learn_all();
    }

    fn learn_all(&mut self) {
        for flight in self.flights.iter_mut().filter(|flight| !flight.learned) {
            self.scope.journal.read(|attempt| self.check.hear(&attempt.wire[flight.position]));
            flight.learned = matches!(flight.state, State::Over);
        }
    }

    /// Refuses the plugin's own retry, and what its contract does not allow.
    pub(super) fn vet(&mut self, request: Request, seen: &mut Observation) -> Result<(), Failure> {
        self.learn();
        let passage = self.check.examine(request);
        (seen.call, seen.carried_prompt) = (passage.call, passage.carries_prompt);
        // A prompt that the host cannot recognise is still retried by sending the same bytes.
        let repeats = |flight: &Flight| {
            let same = |it: &Exchange| {
                !it.refused && !it.request_body.is_empty() && it.request_body == request.body()
            };
            (seen.carried_prompt && flight.seen.carried_prompt)
                || self.scope.journal.read(|attempt| same(&attempt.wire[flight.position]))
        };
        let has_failed =
            |it: &&Flight| it.seen.fault.as_ref().is_some_and(|it| it.kind != ErrorKind::Fidelity);
        if self.flights.iter().filter(has_failed).any(repeats) {
            seen.own_retry = true;
            let message = "the request has failed once in this call, and only the host retries";
            return Err(Failure::new(ErrorKind::Denied, message));
        }
        self.check.admit(passage)
    }

    /// Has the session keep which of its values came from the service.
    fn vouch(&mut self) {
        let values = self.turn.session.texts();
        if !values.is_empty() {
            self.learn_all();
            self.turn.session.set_given(self.check.vouch_for(&values));
        }
    }

    /// For a call that may never finish, whose session must still be closed.
    pub(super) fn vouch_for_new_values(&mut self) {
        let values = self.turn.session.texts();
        if values != self.vouched {
            self.vouched = values;
            self.vouch();
        }
    }

    /// Adds an exchange to the journal and to this call, and gives its flight.
    pub(super) fn begin(&mut self, mut exchange: Exchange, seen: Observation) -> usize {
        self.conceal_request(&mut exchange);
        self.flights.push(Flight {
            position: self.scope.journal.add_exchange(exchange),
            seen,
            state: State::Waiting,
            learned: false,
            is_concealed: false,
            headers: None,
            cut: None,
            flow: None,
        });
        self.flights.len() - 1
    }

    /// Leaves a request that the host will repeat in the record, and out of the plugin's account.
    pub(super) fn forget_last_flight(&mut self) {
        self.conceal_responses(false);
        self.flights.pop();
        self.requests -= 1;
    }

    /// Records a request that is not sent.
    pub(super) fn refuse(
        &mut self,
        mut exchange: Exchange,
        seen: Observation,
        fault: Failure,
    ) -> Failure {
        exchange.refused = true;
        if fault.kind == ErrorKind::Limit {
            exchange.request_body = Bytes::new();
        }
        let flight = self.begin(exchange, seen);
        self.fail(flight, fault)
    }

    /// Ends a flight with a fault.
    pub(super) fn fail(&mut self, flight: usize, mut fault: Failure) -> Failure {
        self.scrub(&mut fault.message);
        let flight = &mut self.flights[flight];
        self.scope.journal.edit_exchange(flight.position, |exchange| {
            exchange.error = Some(fault.message.clone());
            exchange.finish();
        });
        flight.state = State::Over;
        // A bad status stays the cause, whatever then happens to its body.
        flight.seen.fault.get_or_insert_with(|| fault.clone());
        fault
    }

    /// Commits all that the journal holds. Only after this may a byte leave.
    pub(super) async fn commit(&mut self, flight: usize) -> Result<(), Failure> {
        self.vouch_for_new_values();
        self.turn.session.save(&self.scope.journal, &self.gate.session_key);
        let committed = self.deadline.excusing(self.scope.journal.commit()).await;
        committed.map_err(|error| self.fail(flight, super::unrecorded(error)))
    }

    /// Settles what the plugin left open, and judges its result against all that happened.
    pub async fn finish(
        mut self,
        mut claimed: Result<Reply, Failure>,
        timed_out: bool,
    ) -> Judgement {
        let usable =
            claimed.as_ref().err().is_none_or(|failure| failure.kind == ErrorKind::Blocked);
        for flight in 0..self.flights.len() {
            match &self.flights[flight].state {
                State::Over => {}
                _ if timed_out => self.time_out(flight),
                State::Reading(_) => self.drain(flight, claimed.is_ok()).await,
                // After a failure, what the socket says next may still belong to this turn.
                State::Connected { .. } => self.release_socket(flight, usable),
                State::Waiting | State::Played(_) => self.time_out(flight),
            }
        }
        self.vouch();
        self.conceal_result(&mut claimed);
        self.is_finished = true;
        self.turn.session.save(&self.scope.journal, &self.gate.session_key);

        self.scope.journal.read(|attempt| {
            let exchanges: Vec<_> = self
                .flights
                .iter()
                .map(|flight| (&attempt.wire[flight.position], &flight.seen))
                .collect();
            let mut judgement = self.check.judge(claimed, &exchanges);
            let Judgement { fidelity, overruled, .. } = &mut judgement;
            fidelity.request_detail.iter_mut().chain(overruled).for_each(|text| self.scrub(text));
            self.mark_redacted(&mut judgement);
            let id = exchanges.iter().rev().find_map(|(exchange, _)| {
                REQUEST_ID_HEADERS.iter().find_map(|name| exchange.response_header(name))
            });
            let reply = match &mut judgement.result {
                Ok(reply) => reply,
                Err(failure) => {
                    self.scrub(&mut failure.message);
                    &mut *failure.partial
                }
            };
            reply.metadata.extend(id.map(|id| ("request_id".to_owned(), id.into())));
            judgement
        })
    }

    /// Ends all that is still open, once the deadline has passed.
    pub fn expire(&mut self) -> Failure {
        for flight in 0..self.flights.len() {
            if !matches!(self.flights[flight].state, State::Over) {
                self.time_out(flight);
            }
        }
        self.timeout()
    }

    pub(super) fn time_out(&mut self, flight: usize) {
        self.fail(flight, self.timeout());
    }

    fn timeout(&self) -> Failure {
        let message = match self.deadline.limit() {
            Limit::Silence(limit) => format!(
                "the service's answer did not start or go on within {}; raise the target's `timeout` if it needs longer",
                Span(limit)
            ),
            Limit::Whole(limit) => format!(
                "the service did not finish its answer within {}; raise the target's `limits.wall` if it needs longer",
                Span(limit)
            ),
        };
        Failure::new(ErrorKind::Timeout, message)
    }
}
