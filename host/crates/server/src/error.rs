//! The one form of an error on every route, which is OpenAI's.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use witwire_host::{Attempt, Error, ErrorKind, Fault};

#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    /// For programs. It is an attempt's `error_kind` where there was an attempt.
    pub code: String,
    pub message: String,
    /// Only if nothing was tried. Otherwise the host has made all the tries that the config allows.
    may_retry: bool,
}

pub type ApiResult<T> = Result<T, ApiError>;

impl ApiError {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into(), may_retry: false }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, "conversation_conflict", message)
    }

    /// The client's fault, with its causes.
    pub fn invalid(error: anyhow::Error) -> Self {
        Self::bad_request(format!("{error:#}"))
    }

    pub fn retryable(self) -> Self {
        Self { may_retry: true, ..self }
    }

    /// A target's 401 is no 401 here, where it would say that the client's token is wrong.
    pub fn of_failure(kind: ErrorKind, message: String) -> Self {
        use ErrorKind::*;
        let status = match kind {
            BadRequest | Unsupported | Blocked => StatusCode::BAD_REQUEST,
            RateLimited | Quota | Budget => StatusCode::TOO_MANY_REQUESTS,
            Config | Denied | Limit | Fidelity | Plugin => StatusCode::INTERNAL_SERVER_ERROR,
            Auth | Server | Connection | BadResponse => StatusCode::BAD_GATEWAY,
            Timeout => StatusCode::GATEWAY_TIMEOUT,
        };
        Self::new(status, kind.as_str(), message)
    }

    /// None if the attempt has a result.
    pub fn of_attempt(attempt: &Attempt) -> Option<Self> {
        (!attempt.outcome.is_result()).then(|| match attempt.error_kind {
            Some(kind) => Self::of_failure(kind, attempt.error_message.clone().unwrap_or_default()),
            None => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "interrupted",
                "the server stopped before the reply came; the target may have seen the request",
            ),
        })
    }

    /// The value of `error`.
    pub fn described(&self) -> Value {
        let kind = match self.status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"message": self.message, "type": kind, "param": null, "code": self.code})
    }

    /// The response, with `error` as one more key of the object `document`.
    pub fn beside(self, mut document: Value) -> Response {
        document["error"] = self.described();
        let mut response = (self.status, Json(document)).into_response();
        let headers = response.headers_mut();
        let retry = if self.may_retry { "true" } else { "false" };
        headers.insert("x-should-retry", HeaderValue::from_static(retry));
        if self.may_retry {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// What `?` passes on is the server's fault. Name the client's with `bad_request`.
impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        let error: Error = error.into();
        match error.fault {
            Fault::Conflict => Self::conflict(format!("{error:#}")),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", format!("{error:#}")),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        self.beside(json!({}))
    }
}
