//! axum's extractors, with refusals in the form of `ApiError`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{BodyDataStream, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use witwire_host::config::Size;
use witwire_host::excerpt;

use super::Server;
use super::admission::Slot;
use super::error::{ApiError, ApiResult};

/// So that a client that never finishes its body does not keep its place in the queue.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the rest of a refused body is read and dropped.
const LINGER: Duration = Duration::from_secs(5);

/// The JSON body of a request that runs a plugin, and its turn to do so.
pub struct Work<T>(pub T, pub Slot);

impl<T: DeserializeOwned + Send> FromRequest<Arc<Server>> for Work<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, server: &Arc<Server>) -> ApiResult<Self> {
        let mut parts = request.into_body().into_data_stream();
        let received = async {
            let ticket = server.admission.ticket()?;
            let body = timeout(BODY_TIMEOUT, read(&mut parts, server.limits.body)).await;
            let late = |_| {
                let message = "the request's body did not arrive within 60 s";
                ApiError::new(StatusCode::REQUEST_TIMEOUT, "body_timeout", message)
            };
            Ok::<_, ApiError>((ticket, body.map_err(late)??))
        };
        let (ticket, body) = received.await.inspect_err(|_| {
            // A client that is still writing would see a reset in place of the refusal.
            let discard = async move { while let Some(Ok(_)) = parts.next().await {} };
            tokio::spawn(timeout(LINGER, discard));
        })?;
        let slot = server.admission.slot(ticket).await?;
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        let parsed = serde_json::from_slice(json).map_err(|error| {
            let cause = excerpt(&error.to_string(), 500);
            ApiError::bad_request(format!("the body must be this route's JSON, in UTF-8: {cause}"))
        })?;
        Ok(Self(parsed, slot))
    }
}

async fn read(parts: &mut BodyDataStream, limit: Size) -> ApiResult<Vec<u8>> {
    let (declared, mut bytes) = (HttpBody::size_hint(parts).lower(), Vec::new());
    while declared.max(bytes.len() as u64) <= limit.0 as u64 {
        match parts.next().await {
            Some(Ok(part)) => bytes.extend_from_slice(&part),
            Some(Err(_)) => return Err(ApiError::bad_request("the request's body was cut short")),
            None => return Ok(bytes),
        }
    }
    let message = format!("the body is larger than the limit of {limit}; --max-body sets it");
    Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message))
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|refusal| ApiError::bad_request(refusal.body_text()))?.0))
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|refusal| ApiError::bad_request(refusal.body_text()))?.0))
    }
}
