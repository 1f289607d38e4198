use std::time::Duration;

use serde_json::Value;

use crate::http::parse_json;
use crate::{Metadata, Piece, Reply, open_enum, service_error};

/// The result of anything that a plugin does.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

open_enum! {
    /// Why a call gave no result. The host checks it against what it saw on the wire.
    FailureKind {
        /// A filter stopped the request or the reply. This is a result, not an error.
        Blocked = "blocked",
        /// The service rejected the credential.
        Auth = "auth",
        /// Too many requests for now. The host retries.
        RateLimited = "rate_limited",
        /// The quota is spent. The host stops the run.
        Quota = "quota",
        /// The service failed. The host retries.
        Server = "server",
        /// The service took too long.
        Timeout = "timeout",
        /// The connection failed, or a stream ended early. The host retries.
        Connection = "connection",
        /// The service or the plugin cannot take this input.
        BadRequest = "bad_request",
        /// The response is not what the protocol promises.
        BadResponse = "bad_response",
        /// The plugin's config is wrong.
        Config = "config",
        /// The plugin lacks a capability that the input needs.
        Unsupported = "unsupported",
        /// The host refused a request.
        Denied = "denied",
        /// The run's calls are spent.
        Budget = "budget",
        /// The plugin passed one of its limits.
        Limit = "limit",
        /// The host refused an altered request.
        Fidelity = "fidelity",
        /// A fault in the plugin itself.
        Plugin = "plugin",
    }
}

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// What the host acts on.
    pub kind: FailureKind,
    /// For a person: the cause and, where there is one, the fix.
    pub message: String,
    /// A wait that the service asked for in its body. The host reads `Retry-After` itself.
    pub retry_after: Option<Duration>,
    /// What had arrived before a stream broke or a filter stopped it.
    pub partial: Vec<Piece>,
    /// As in a [`Reply`].
    pub metadata: Box<Metadata>,
}

impl Failure {
    /// A failure of any kind.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, retry_after: None, partial: Vec::new(), metadata: Box::default() }
    }

    /// The plugin's config is wrong.
    pub fn config(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Config, message)
    }

    /// The service or the plugin cannot take this input.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(FailureKind::BadRequest, message)
    }

    /// The response is not what the protocol promises.
    pub fn bad_response(message: impl Into<String>) -> Self {
        Self::new(FailureKind::BadResponse, message)
    }

    /// A filter stopped the request or the reply.
    pub fn blocked(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Blocked, message)
    }

    /// Keeps what had arrived, with its metadata.
    pub fn with_partial(mut self, reply: Reply) -> Self {
        self.partial = reply.messages.into_iter().flat_map(|message| message.pieces).collect();
        self.metadata.extend(reply.metadata);
        self
    }

    /// The failure for a response whose status is not a success. What chat services put in their
    /// errors tells a filter from a bad request, and spent quota from a rate limit.
    pub fn from_status(status: u16, body: &[u8]) -> Self {
        let document = parse_json(body).unwrap_or_default();
        let error = service_error::within(&document);
        let kind = match (status, service_error::kind(error)) {
            (402, _) | (400 | 403 | 429, Some(FailureKind::Quota)) => FailureKind::Quota,
            (401 | 407 | 408 | 429, _) => service_error::kind_of_status(status),
            (400..500, Some(FailureKind::Blocked)) => FailureKind::Blocked,
            _ => service_error::kind_of_status(status),
        };
        let detail = service_error::describe(error).unwrap_or_else(|| excerpt(body));
        Self::new(kind, format!("HTTP {status}: {detail}"))
    }

    /// The failure for an error inside a successful response or stream, or for the document that
    /// holds one under `error`.
    pub fn from_error(error: &Value) -> Self {
        let error = service_error::within(error);
        let kind = service_error::kind(error).unwrap_or(FailureKind::BadResponse);
        let detail =
            service_error::describe(error).unwrap_or_else(|| excerpt(error.to_string().as_bytes()));
        Self::new(kind, format!("the service reported an error: {detail}"))
    }
}

/// The start of a body, for a message. The host records all of it.
pub(crate) fn excerpt(body: &[u8]) -> String {
    match &body[..body.len().min(300)] {
        [] => "(empty body)".to_owned(),
        start => String::from_utf8_lossy(start).into_owned(),
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Failure {}
