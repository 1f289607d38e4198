use std::time::Duration;

use super::{Reply, named_enum};

named_enum! {
    /// `Blocked` crosses the plugin boundary as a failure, but is stored as an outcome.
    #[derive(Copy)]
    ErrorKind, "error kind" {
        Blocked = "blocked",
        Auth = "auth",
        RateLimited = "rate_limited",
        Quota = "quota",
        Server = "server",
        Timeout = "timeout",
        Connection = "connection",
        BadRequest = "bad_request",
        BadResponse = "bad_response",
        Config = "config",
        Unsupported = "unsupported",
        Denied = "denied",
        Budget = "budget",
        Limit = "limit",
        Fidelity = "fidelity",
        Plugin = "plugin",
    }
}

impl ErrorKind {
    pub fn of_status(status: u16) -> ErrorKind {
        match status {
            401 | 403 | 407 => ErrorKind::Auth,
            402 => ErrorKind::Quota,
            408 => ErrorKind::Timeout,
            429 => ErrorKind::RateLimited,
            400..500 => ErrorKind::BadRequest,
            500.. => ErrorKind::Server,
            _ => ErrorKind::BadResponse,
        }
    }

    pub fn is_transient(self) -> bool {
        matches!(self, ErrorKind::RateLimited | ErrorKind::Server | ErrorKind::Connection)
    }
}

/// What the host knows about trying again, beyond a failure's kind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Retry {
    /// The service may have processed the request.
    #[default]
    ByKind,
    /// The service cannot have processed it.
    Unprocessed,
    /// It would fail the same way, as a bad certificate does.
    Never,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub retry: Retry,
    pub retry_after: Option<Duration>,
    /// What had arrived before the failure.
    pub partial: Box<Reply>,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, retry: Retry::ByKind, retry_after: None, partial: Box::default() }
    }

    /// A plugin did `what`, and the config's `key` allows more.
    pub fn over_limit(key: &str, what: String) -> Self {
        Self::new(ErrorKind::Limit, format!("the plugin {what}; raise `{key}` if it needs more"))
    }

    pub fn with_retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Whether the service turned the request away for its credential alone.
    pub fn is_refused_pass(&self) -> bool {
        self.kind == ErrorKind::Auth && self.retry == Retry::Unprocessed
    }

    /// Names the place where it happened.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}
