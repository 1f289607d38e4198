//! Repeats a later request of a call, such as a poll, that met a 429 or an expired pass. A new try
//! would send the prompt again.

use std::time::Duration;

use bytes::Bytes;
use witwire_core::judge::LONGEST_WAIT;
use witwire_core::{ErrorKind, Failure, Retry};

use super::call::Call;

const MOST_WAITS: u32 = 10;
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// The pause after `earlier` others, which is at least what the service `asked` for.
pub fn backoff(first: Duration, earlier: u32, asked: Option<Duration>) -> Duration {
    let doubled = first.saturating_mul(1 << earlier.min(20)).min(LONGEST_BACKOFF);
    let jittered = doubled.mul_f64(0.5 + fastrand::f64() / 2.0);
    asked.map_or(jittered, |asked| asked + jittered / 4)
}

impl Call {
    fn has_delivered_prompt(&self) -> bool {
        self.flights.iter().any(|flight| flight.seen.carried_prompt && flight.seen.fault.is_none())
    }

    /// As `fetch`, once a request has got through.
    pub(super) async fn poll(
        &mut self,
        method: &str,
        url: &str,
        headers: Vec<(String, String)>,
        body: Bytes,
    ) -> Result<usize, Failure> {
        let (mut waits, mut has_renewed) = (0, false);
        loop {
            let (flight, response) =
                self.send(method, url, headers.clone(), body.clone(), Vec::new()).await?;
            self.read_as_body(flight, response);
            // The prompt's own 429 is a matter for the target's `retries`.
            let is_poll = !self.flights[flight].seen.carried_prompt || self.has_delivered_prompt();
            let fault = self.flights[flight].seen.fault.as_mut().filter(|_| is_poll);
            let has_expired = fault.as_ref().is_some_and(|it| it.is_refused_pass());
            if has_expired
                && self.gate.refreshes_tokens()
                && !std::mem::replace(&mut has_renewed, true)
            {
                self.drain(flight, false).await;
                self.forget_last_flight();
                continue;
            }
            let Some(fault) = fault.filter(|fault| fault.kind == ErrorKind::RateLimited) else {
                return Ok(flight);
            };
            let asked = fault.retry_after;
            if waits == MOST_WAITS || fault.retry == Retry::Never || asked > Some(LONGEST_WAIT) {
                fault.retry = Retry::Never;
                return Ok(flight);
            }
            self.drain(flight, false).await;
            self.forget_last_flight();
            let asked = asked.filter(|_| self.scope.tape.is_none());
            let wait = backoff(self.gate.retry_delay, waits, asked);
            self.deadline.renew(wait);
            tokio::time::sleep(wait).await;
            (waits, has_renewed) = (waits + 1, false);
        }
    }
}
