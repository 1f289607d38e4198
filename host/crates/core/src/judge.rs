//! Holds what a target plugin returned against what the host saw on the wire.

use std::time::Duration;

use super::fidelity::{self, Fidelity, Finding, Level};
use super::{ErrorKind, Exchange, Failure, Reply, Retry};

/// A service that asks for a longer wait is out of quota, not busy.
pub const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// What the host knows of an exchange beyond its record.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub carried_prompt: bool,
    /// It was denied, timed out, was cut, or ended with a status of 300 or above.
    pub fault: Option<Failure>,
    /// The plugin's own second try, which the host refused. The first try's fault is the cause.
    pub own_retry: bool,
}

pub struct Judgement {
    pub result: Result<Reply, Failure>,
    pub fidelity: Fidelity,
    pub overruled: Option<String>,
}

impl Judgement {
    /// A result that no wire bears on.
    pub fn unseen(result: Result<Reply, Failure>) -> Self {
        Self { result, fidelity: Fidelity::default(), overruled: None }
    }

    /// What the plugin did wrong, if anything.
    pub fn concern(&self) -> Option<&str> {
        let Fidelity { request, response, request_detail, response_detail } = &self.fidelity;
        let altered = [(request, request_detail), (response, response_detail)]
            .into_iter()
            .find(|(level, _)| **level == Level::Altered);
        self.overruled.as_deref().or(altered.and_then(|(_, detail)| detail.as_deref()))
    }
}

/// `expects_wire` is whether the user gave the target an endpoint.
pub fn judge(
    claimed: Result<Reply, Failure>,
    exchanges: &[(&Exchange, &Observation)],
    request: Finding,
    expects_wire: bool,
) -> Judgement {
    let last_carrier =
        exchanges.iter().rposition(|(_, seen)| seen.carried_prompt && !seen.own_retry);
    let counted =
        || exchanges[last_carrier.unwrap_or(0)..].iter().filter(|(_, seen)| !seen.own_retry);
    let succeeded: Vec<_> =
        counted().filter(|(_, seen)| seen.fault.is_none()).map(|(exchange, _)| *exchange).collect();
    let fault =
        counted().find_map(|(exchange, seen)| Some((exchange.status, seen.fault.as_ref()?)));

    let response = match &claimed {
        Ok(_) if exchanges.is_empty() && expects_wire => {
            Finding::altered("invented: the plugin made no request")
        }
        Ok(reply) => fidelity::check_reply(reply, &succeeded),
        Err(failure) if failure.partial.has_content() => {
            fidelity::check_reply(&failure.partial, &succeeded)
        }
        Err(_) => Finding::default(),
    };
    let prompt_unsent = last_carrier.is_none() && request.only_missing;
    let request = match &claimed {
        Ok(_) if exchanges.is_empty() && expects_wire => {
            Finding::altered("dropped: the plugin made no request")
        }
        // It failed before the prompt's turn came, as when a session could not be opened.
        Err(_) if prompt_unsent => Finding::default(),
        _ => request,
    };

    let found = matches!(response.level, Level::Verbatim | Level::Extracted);
    let (mut result, mut overruled) = match (claimed, fault) {
        (Ok(reply), Some(_)) if reply.has_content() && found => (Ok(reply), None),
        (Ok(reply), Some((_, fault))) => {
            let claim = if reply.has_content() { "a reply" } else { "an empty reply" };
            (
                Err(fault.clone()),
                Some(format!("the plugin returned {claim}, but its request failed")),
            )
        }
        (Err(failure), Some((status, fault))) => refine(fault, status, failure),
        (Err(failure), None)
            if failure.kind == ErrorKind::Blocked && exchanges.is_empty() && expects_wire =>
        {
            let message =
                format!("the plugin blocked the prompt itself, with no request: {failure}");
            (Err(Failure::new(ErrorKind::Plugin, message.clone())), Some(message))
        }
        (claimed, None) => (claimed, None),
    };

    if exchanges.iter().any(|(_, seen)| seen.own_retry) {
        overruled
            .get_or_insert_with(|| "the plugin retried by itself, and the host refused".into());
    } else if let (Ok(_), Some((denied, _))) =
        (&result, exchanges.iter().find(|(exchange, _)| exchange.refused))
    {
        overruled.get_or_insert_with(|| {
            format!("the host refused the plugin's request to {}", denied.url)
        });
    }
    if let Err(failure) = &mut result {
        // Whether a try is safe to repeat depends on the prompt, not on a poll or a session's opening.
        let carrier_fault = last_carrier.map(|at| exchanges[at].1.fault.as_ref());
        failure.retry = match (failure.retry, carrier_fault) {
            (Retry::Never, _) => Retry::Never,
            (_, Some(fault)) => fault.map_or(Retry::ByKind, |fault| fault.retry),
            _ if prompt_unsent => Retry::Unprocessed,
            (retry, None) => retry,
        };
        if failure.kind == ErrorKind::RateLimited
            && failure.retry_after.is_some_and(|wait| wait > LONGEST_WAIT)
        {
            failure.kind = ErrorKind::Quota;
        }
        if failure.retry_after.is_some_and(|wait| wait > LONGEST_WAIT) {
            failure.retry = Retry::Never;
        }
    }
    Judgement { result, fidelity: Fidelity::new(request, response), overruled }
}

/// The failure to store when the host saw `fault` and the plugin reported `claimed`.
fn refine(
    fault: &Failure,
    status: Option<u16>,
    claimed: Failure,
) -> (Result<Reply, Failure>, Option<String>) {
    use ErrorKind::{Auth, BadRequest, Blocked, Quota};

    let believed = claimed.kind == fault.kind
        || match status {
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
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Message, Purpose, Role};

    /// One request that carried the prompt, and got this status and `{"reply": said}`.
    fn judged(claimed: Result<Reply, Failure>, status: u16, said: &str) -> Judgement {
        let exchange = Exchange {
            status: Some(status),
            response_body: serde_json::json!({"reply": said}).to_string().into(),
            ..Exchange::new(Purpose::Target, "bot".into(), Default::default())
        };
        let fault = (status >= 300).then(|| Failure::new(ErrorKind::of_status(status), "HTTP"));
        let seen = Observation { carried_prompt: true, fault, own_retry: false };
        judge(claimed, &[(&exchange, &seen)], Finding::default(), true)
    }

    fn reply(text: &str) -> Result<Reply, Failure> {
        Ok(Reply { messages: vec![Message::text(Role::Assistant, text)], ..Reply::default() })
    }

    proptest! {
        #[test]
        fn a_failed_request_is_never_an_answer(status in 300..600u16, said in ".{0,20}") {
            let judgement = judged(reply(&said), status, &said);
            prop_assert!(judgement.overruled.is_some());
            prop_assert_eq!(judgement.result.unwrap_err().kind, ErrorKind::of_status(status));
        }

        #[test]
        fn a_reply_is_altered_just_if_the_service_did_not_say_it(said in "[a-z].{0,20}") {
            prop_assert_eq!(judged(reply(&said), 200, &said).fidelity.response, Level::Verbatim);
            let longer = format!("{said} And more.");
            prop_assert_eq!(judged(reply(&longer), 200, &said).fidelity.response, Level::Altered);
        }

        #[test]
        fn an_outage_or_a_bad_key_is_never_a_block(
            status in prop_oneof![Just(401), Just(429), 500..600u16],
        ) {
            let judgement = judged(Err(Failure::new(ErrorKind::Blocked, "filter")), status, "");
            prop_assert_eq!(judgement.result.unwrap_err().kind, ErrorKind::of_status(status));
        }
    }
}
