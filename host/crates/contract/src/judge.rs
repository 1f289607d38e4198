//! Decides what came of one try, from what the plugin returned and what the host saw on the wire.

use witwire_core::fidelity::{Basis, Fidelity, Finding, Level};
use witwire_core::judge::{Judgement, LONGEST_WAIT};
use witwire_core::{ErrorKind, Exchange, Failure, Retry, Words};

use crate::Check;
use crate::declaration::Call;
use crate::reply::{self, Claimed, Follower, Received, Verdict};

/// What the host knows of an exchange beyond its record.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// Its place among the declared calls.
    pub call: Option<usize>,
    pub carried_prompt: bool,
    /// The frames before this one came before the prompt was sent.
    pub first_frame: usize,
    /// It was denied, timed out, was cut, or ended with a status of 300 or above.
    pub fault: Option<Failure>,
    /// The plugin's own second try, which the host refused. The first try's fault is the cause.
    pub own_retry: bool,
}

type Seen<'a> = (&'a Exchange, &'a Observation);

impl Check {
    fn call(&self, seen: &Observation) -> Option<&Call> {
        self.contract.terms.wire.as_ref()?.calls.get(seen.call?)
    }

    /// Whether more of a reply may follow what has come of this response.
    pub fn awaits_more(&self, exchange: &Exchange, seen: &Observation) -> bool {
        let call = self.call(seen).filter(|call| call.holds_reply());
        call.is_some_and(|call| !reply::is_over(call, (exchange, 0)))
    }

    /// The words that have come in a response since the follower last saw it.
    pub fn follow(
        &self,
        follower: &mut Follower,
        exchange: &Exchange,
        seen: &Observation,
    ) -> Option<Words> {
        let is_bound = self.enforces() && self.breach.is_none() && seen.fault.is_none();
        let call = self.call(seen).filter(|call| is_bound && call.holds_reply())?;
        follower.next(call, (exchange, seen.first_frame))
    }

    pub fn judge(&self, mut claimed: Claimed, exchanges: &[Seen]) -> Judgement {
        let carrier =
            exchanges.iter().rposition(|(_, seen)| seen.carried_prompt && !seen.own_retry);
        let is_closing = self.duty.view.is_empty();
        // A plugin may go on after an opening that failed, as when it tries a protocol's versions.
        let last_opening = exchanges.iter().rposition(|(_, seen)| !seen.own_retry);
        let gave_up =
            claimed.is_err() && !is_closing && self.contract.basis() == Basis::Declaration;
        let first = carrier.or(last_opening.filter(|_| gave_up)).unwrap_or(0);
        let counted: Vec<_> =
            exchanges[first..].iter().copied().filter(|(_, seen)| !seen.own_retry).collect();
        let fault = counted
            .iter()
            .find_map(|(exchange, seen)| Some((exchange.status, seen.fault.as_ref()?)));
        let is_silent =
            exchanges.is_empty() && self.contract.terms.endpoint.is_some() && !is_closing;

        let (request, is_unsent) = self.finding();
        let (request, response) = match &claimed {
            _ if is_closing => (request, Verdict::default()),
            Ok(_) if is_silent => (
                Finding::altered("dropped: the plugin made no request"),
                Finding::altered("invented: the plugin made no request").into(),
            ),
            // It failed before the prompt's turn came, as when a session could not be opened.
            Err(_) if is_unsent => (Finding::default(), self.compare(&mut claimed, &counted)),
            _ => (request, self.compare(&mut claimed, &counted)),
        };

        let is_found = matches!(response.finding.level, Level::Verbatim | Level::Extracted);
        let (mut result, mut overruled) = match (claimed, fault) {
            (Ok(reply), Some(_)) if reply.has_content() && is_found => (Ok(reply), None),
            // The plugin's reply is kept as evidence of its own fault.
            (Ok(reply), Some((_, fault))) if fault.kind == ErrorKind::Fidelity => (Ok(reply), None),
            (Ok(reply), Some((_, fault))) => {
                let claim = if reply.has_content() { "a reply" } else { "an empty reply" };
                (
                    Err(fault.clone()),
                    Some(format!("the plugin returned {claim}, but its request failed")),
                )
            }
            (Err(failure), Some((status, fault))) => refine(fault, status, failure),
            (Err(failure), None)
                if failure.kind == ErrorKind::Blocked
                    && (is_silent || is_unsent && !self.has_rejection(&counted)) =>
            {
                let message =
                    format!("the plugin blocked the prompt itself, and never sent it: {failure}");
                (Err(Failure::new(ErrorKind::Plugin, message.clone())), Some(message))
            }
            (claimed, None) => (claimed, None),
        };
        let denied =
            exchanges.iter().find(|(exchange, _)| exchange.refused).filter(|_| result.is_ok());
        let conduct = match exchanges.iter().any(|(_, seen)| seen.own_retry) {
            true => Some("the plugin retried by itself, and the host refused".into()),
            false => {
                denied.map(|(it, _)| format!("the host refused the plugin's request to {}", it.url))
            }
        };
        overruled = self.stray.clone().or(overruled).or(conduct);

        if let Err(failure) = &mut result {
            let is_offline = exchanges.is_empty() && self.contract.terms.endpoint.is_none();
            // Whether a try is safe to repeat depends on the prompt, not on a poll or an opening.
            failure.retry = match (failure.retry, carrier.map(|at| exchanges[at].1.fault.as_ref()))
            {
                (Retry::Never, _) => Retry::Never,
                _ if fault.is_none() && !response.may_retry && !is_offline => Retry::Never,
                (_, Some(fault)) => fault.map_or(Retry::ByKind, |fault| fault.retry),
                _ if is_unsent => Retry::Unprocessed,
                (retry, None) => retry,
            };
            if failure.retry_after.is_some_and(|wait| wait > LONGEST_WAIT) {
                failure.retry = Retry::Never;
                if failure.kind == ErrorKind::RateLimited {
                    failure.kind = ErrorKind::Quota;
                }
            }
        }

        let is_seen = !exchanges.is_empty() || is_silent;
        let fidelity = Fidelity {
            checked_by: is_seen.then(|| self.contract.basis()),
            host_reading: response.reading.map(Box::new),
            ..Fidelity::new(request, response.finding)
        };
        // What was wrong with a reply to a failed request is that it hid the failure.
        let is_moot = fault.is_some()
            && result.is_err()
            && overruled.is_some()
            && fidelity.request != Level::Altered;
        if self.enforces()
            && !is_moot
            && let Some(failure) = self.refusal(&fidelity)
        {
            let partial = result.map_or_else(|failure| failure.partial, Box::new);
            result = Err(Failure { partial, ..failure });
        }
        Judgement { result, fidelity, overruled }
    }

    /// Whether the service has refused a conversation as it was opened.
    fn has_rejection(&self, counted: &[Seen]) -> bool {
        let sources: Vec<_> = counted.iter().map(|(exchange, _)| (*exchange, 0)).collect();
        Received::new(&sources).holds_error()
    }

    fn refusal(&self, fidelity: &Fidelity) -> Option<Failure> {
        let message = match (&fidelity.request_detail, &fidelity.response_detail) {
            _ if self.breach.is_some() => {
                return self.breach.as_deref().map(crate::request::refusal);
            }
            (Some(detail), _) if fidelity.request == Level::Altered => {
                format!("the plugin did not send the prompt ({detail})")
            }
            (_, Some(detail)) if fidelity.response == Level::Altered => {
                format!("the plugin's result is not what the service sent ({detail})")
            }
            _ => return None,
        };
        Some(Failure::new(ErrorKind::Fidelity, message).with_retry(Retry::Never))
    }

    fn compare(&self, claimed: &mut Claimed, counted: &[Seen]) -> Verdict {
        let (failed, succeeded): (Vec<Seen>, Vec<Seen>) =
            counted.iter().partition(|(_, seen)| seen.fault.is_some());
        if let (Err(failure), Some((exchange, seen))) = (&*claimed, failed.first()) {
            return reply::compare_rejection(failure, self.call(seen), exchange);
        }
        let declared = succeeded.iter().filter_map(|(exchange, seen)| {
            let call = self.call(seen).filter(|it| it.holds_reply() || seen.carried_prompt)?;
            Some((call, (*exchange, seen.first_frame)))
        });
        let is_declared = self.contract.terms.wire.as_ref().is_some_and(|wire| wire.places_reply())
            && counted.iter().any(|(_, seen)| seen.carried_prompt);
        let declared: Vec<_> = declared.filter(|_| is_declared).collect();
        // Of several polls the last counts, unless a later one has nothing to say.
        let telling = match &declared[..] {
            [only] => Some(only),
            several => {
                several.iter().rfind(|(call, it)| reply::is_telling(call, *it)).or(several.last())
            }
        };
        match telling {
            Some((call, _)) if call.reply_parts.is_some() => {
                let parts = declared.iter().filter(|(other, _)| std::ptr::eq(*other, *call));
                reply::compare(claimed, call, &Vec::from_iter(parts.map(|(_, source)| *source)))
            }
            Some((call, source)) => reply::compare(claimed, call, &[*source]),
            None if is_declared && claimed.is_ok() && failed.is_empty() => {
                Finding::altered("invented: the plugin made no call that holds a reply").into()
            }
            None if is_declared && claimed.is_ok() => Verdict::default(),
            None => {
                let sources = succeeded.iter().map(|(it, seen)| (*it, seen.first_frame));
                Received::new(&Vec::from_iter(sources)).judge(claimed)
            }
        }
    }
}

/// The failure to store when the host saw `fault` and the plugin reported `claimed`.
fn refine(fault: &Failure, status: Option<u16>, claimed: Failure) -> (Claimed, Option<String>) {
    use ErrorKind::{Auth, BadRequest, Blocked, Quota};

    let believed = claimed.kind == fault.kind
        || match status {
            _ if fault.is_refused_pass() => false,
            Some(429 | 500..) => claimed.kind == Quota,
            // Failed Dependency wraps another status, which only the plugin can read.
            Some(424) => {
                claimed.kind.is_transient()
                    || matches!(claimed.kind, Blocked | Quota | Auth | ErrorKind::Timeout)
            }
            Some(401 | 407 | 408) => false,
            Some(400..) => matches!(claimed.kind, Blocked | Quota | Auth | BadRequest),
            _ => false,
        };
    let overruled = (!believed && claimed.kind == Blocked).then(|| {
        format!("the plugin reported a block, but its request failed as `{}`", fault.kind)
    });
    // The plugin can say more about a status than the host can, but not about the transport.
    let explained = believed && status.is_some_and(|status| status >= 400);
    let message = match status {
        // The address is the likely cause, and only the host's message names it.
        Some(404 | 405) if explained => {
            format!(
                "{} ({}; check `endpoint` and any model's name)",
                claimed.message, fault.message
            )
        }
        _ if explained => claimed.message,
        _ => fault.message.clone(),
    };
    let failure = Failure {
        kind: if believed { claimed.kind } else { fault.kind },
        message,
        retry: fault.retry,
        retry_after: fault.retry_after.max(claimed.retry_after),
        partial: claimed.partial,
    };
    (Err(failure), overruled)
}

#[cfg(test)]
mod tests;
