//! Keeps out of the record the secrets that show only in hindsight: those that the service issued,
//! and those that it spelled out in parts. All of it runs before the commit that would store them.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use witwire_core::fidelity::Level;
use witwire_core::judge::Judgement;
use witwire_core::{Content, Exchange, Failure, Metadata, Reply};

use super::call::{Call, State};
use super::cookies;
use super::secrets::{REDACTED, Scrubber, scrub_parts};
use super::socket::RESUMED;

impl Call {
    /// For the secrets that the service has issued to this conversation, if there are any.
    pub(super) fn issued(&self) -> Option<Arc<Scrubber>> {
        self.turn.session.scrubber().filter(|_| self.gate.conceals_issued)
    }

    /// Notes the tokens in what the service has said, unless that may be a reply.
    pub(super) fn note_openings(&self) {
        if self.flights.iter().any(|flight| flight.seen.carried_prompt) {
            return;
        }
        for flight in 0..self.flights.len() {
            self.with_exchange(flight, |exchange| {
                // A connection from an earlier turn may still deliver some of that turn's reply.
                if exchange.method != RESUMED {
                    self.turn.session.note(|issued| issued.note_opening(exchange));
                }
            });
        }
    }

    pub(super) fn conceal_request(&self, exchange: &mut Exchange) {
        let Some(issued) = self.issued() else { return };
        issued.text(&mut exchange.url);
        exchange.request_headers.iter_mut().for_each(|(_, value)| _ = issued.text(value));
        scrub_shared(&issued, &mut exchange.request_body);
    }

    /// A body of plain JSON is searched for parts only if the plugin `has_joined` a secret.
    pub(super) fn conceal_responses(&mut self, has_joined: bool) {
        let issued = self.issued();
        for at in 0..self.flights.len() {
            let is_over = matches!(self.flights[at].state, State::Over);
            let was_over = std::mem::replace(&mut self.flights[at].is_concealed, is_over);
            if was_over && !has_joined && issued.is_none() {
                continue;
            }
            let position = self.flights[at].position;
            let (has_cookies, has_parts) = self.with_exchange(at, |exchange| {
                let is_json = exchange
                    .response_header("content-type")
                    .is_some_and(|kind| kind.starts_with("application/json"));
                (exchange.response_header("set-cookie").is_some(), has_joined || !is_json)
            });
            if self.gate.conceals_issued && (has_cookies || issued.is_some()) {
                self.flights[at].headers = Some(self.response_headers(at));
                self.conceal_issued(position, issued.as_deref());
            }
            if has_parts {
                let own = self.keeper().scrubber();
                for scrubber in issued.iter().chain([&own]).filter(|it| !it.is_empty()) {
                    self.conceal_parts(at, scrubber);
                }
            }
        }
    }

    fn conceal_issued(&self, position: usize, issued: Option<&Scrubber>) {
        let journal = &self.scope.journal;
        let clean = journal.read(|attempt| {
            let exchange = &attempt.wire[position];
            let mut headers = exchange.response_headers.clone();
            cookies::redact_set(&mut headers);
            let cleaned = |bytes: &[u8]| issued?.cleaned(bytes);
            headers.iter_mut().for_each(|(_, value)| _ = issued.map(|issued| issued.text(value)));
            let frames = exchange.frames.iter().map(|frame| &frame.data[..]);
            let sources = std::iter::once(&exchange.response_body[..]).chain(frames).enumerate();
            let sources: Vec<_> = sources.filter_map(|(at, it)| Some((at, cleaned(it)?))).collect();
            // An edit has the response written again, so there is none without need.
            (headers != exchange.response_headers || !sources.is_empty())
                .then_some((headers, sources))
        });
        if let Some((headers, sources)) = clean {
            journal.edit_exchange(position, |exchange| {
                exchange.response_headers = headers;
                replace(exchange, sources);
            });
        }
    }

    fn conceal_parts(&self, flight: usize, scrubber: &Scrubber) {
        let sources = self.with_exchange(flight, |exchange| scrub_parts(exchange, scrubber));
        if !sources.is_empty() {
            let position = self.flights[flight].position;
            self.scope.journal.edit_exchange(position, |exchange| replace(exchange, sources));
        }
    }

    /// Scrubs what the plugin returned and the exchanges alike, so that they can still be compared.
    pub(super) fn conceal_result(&mut self, result: &mut Result<Reply, Failure>) {
        if result.is_err() {
            self.note_openings();
        }
        let mut found = false;
        for scrubber in self.issued().into_iter().chain([self.keeper().scrubber()]) {
            if !scrubber.is_empty() {
                found |= scrub_result(&scrubber, result);
            }
        }
        self.has_scrubbed |= found;
        self.conceal_responses(found);
    }

    /// A reply that lost a secret is not what the service sent.
    pub(super) fn mark_redacted(&self, Judgement { result, fidelity, .. }: &mut Judgement) {
        let reply = result.as_ref().unwrap_or_else(|failure| &failure.partial);
        let is_redacted = |content: &Content| match content {
            Content::Text(text) => text.contains(REDACTED),
            Content::Media(media) => {
                memchr::memmem::find(&media.data, REDACTED.as_bytes()).is_some()
            }
        };
        if self.has_scrubbed
            && fidelity.response < Level::Redacted
            && reply.pieces().any(|piece| is_redacted(&piece.value))
        {
            fidelity.response = Level::Redacted;
            let place = fidelity.response_detail.take().unwrap_or_default();
            fidelity.response_detail = Some(format!("{place}, with {REDACTED} for a secret"));
        }
    }

    /// Removes all secrets from text that the host or the plugin put together.
    pub(super) fn scrub(&self, text: &mut String) {
        self.gate.scrub(&self.turn.session, text);
    }
}

/// A call that is given up, as on Ctrl-C, still leaves its exchanges to be stored.
impl Drop for Call {
    fn drop(&mut self) {
        if !self.is_finished {
            self.note_openings();
            self.vouch_for_new_values();
            self.conceal_responses(true);
        }
    }
}

fn scrub_shared(scrubber: &Scrubber, bytes: &mut Bytes) {
    if let Some(clean) = scrubber.cleaned(bytes) {
        *bytes = clean.into();
    }
}

/// Source 0 is the body, and the frames follow.
fn replace(exchange: &mut Exchange, sources: Vec<(usize, Vec<u8>)>) {
    for (source, bytes) in sources {
        match source.checked_sub(1) {
            None => exchange.response_body = bytes,
            Some(frame) => exchange.frames[frame].data = bytes.into(),
        }
    }
}

fn scrub_result(scrubber: &Scrubber, result: &mut Result<Reply, Failure>) -> bool {
    let (reply, mut found) = match result {
        Ok(reply) => (reply, false),
        Err(failure) => (&mut *failure.partial, scrubber.text(&mut failure.message)),
    };
    found |= scrub_metadata(scrubber, &mut reply.metadata);
    for piece in reply.messages.iter_mut().flat_map(|message| &mut message.pieces) {
        found |= scrub_metadata(scrubber, &mut piece.metadata);
        if let Content::Text(text) = &mut piece.value {
            found |= scrubber.text(text);
        }
    }
    found
}

fn scrub_metadata(scrubber: &Scrubber, metadata: &mut Metadata) -> bool {
    metadata.values_mut().fold(false, |found, value| found | scrub_value(scrubber, value))
}

fn scrub_value(scrubber: &Scrubber, value: &mut Value) -> bool {
    match value {
        Value::String(text) => scrubber.text(text),
        Value::Array(items) => {
            items.iter_mut().fold(false, |found, it| found | scrub_value(scrubber, it))
        }
        Value::Object(fields) => scrub_metadata(scrubber, fields),
        _ => false,
    }
}
