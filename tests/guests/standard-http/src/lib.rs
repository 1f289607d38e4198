//! The SDK, with every request sent through `wasi:http`. A target's source builds on it unchanged,
//! so that each test of a guard can run again by that way.

use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasip2::io::streams::StreamError;
pub use witwire_sdk::*;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = at_start;

extern "C" fn at_start() {
    testing::route_http(Some(|request| send(request).map_err(failure)));
}

fn failure(code: ErrorCode) -> Failure {
    let kind = match code {
        ErrorCode::HttpRequestDenied => FailureKind::Denied,
        ErrorCode::HttpResponseTimeout => FailureKind::Timeout,
        ErrorCode::ConnectionTerminated => FailureKind::Connection,
        _ => FailureKind::Plugin,
    };
    Failure::new(kind, code.to_string())
}

fn send(request: http::Request) -> std::result::Result<http::Response, ErrorCode> {
    let headers: Vec<_> = request.headers.into_iter().map(|(name, it)| (name, it.into())).collect();
    let outgoing =
        OutgoingRequest::new(Fields::from_list(&headers).or(Err(ErrorCode::HttpRequestDenied))?);
    let (scheme, rest) = request.url.split_once("://").unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    outgoing
        .set_method(&Method::Other(request.method))
        .and(outgoing.set_scheme(Some(&Scheme::Other(scheme.into()))))
        .and(outgoing.set_authority(Some(authority)))
        .and(outgoing.set_path_with_query(Some(&format!("/{}", path.trim_start_matches('/')))))
        .or(Err(ErrorCode::HttpRequestDenied))?;

    let body = outgoing.body().unwrap();
    let (pending, stream) = (handle(outgoing, None)?, body.write().unwrap());
    // The host stops reading a body that is too large, and its response says so.
    let _ = request.body.chunks(4096).try_for_each(|part| stream.blocking_write_and_flush(part));
    drop(stream);
    OutgoingBody::finish(body, None)?;
    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap()?;

    let text = |(name, value): (_, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
    let headers = response.headers().entries().into_iter().map(text).collect();
    let body = response.consume().unwrap();
    // A stream must be dropped before its body.
    let reading = (body.stream().unwrap(), body);
    let parts = std::iter::from_fn(move || {
        let whole = &reading;
        match whole.0.blocking_read(1 << 16) {
            Ok(part) => Some(Ok(part)),
            Err(StreamError::Closed) => None,
            Err(StreamError::LastOperationFailed(error)) => {
                let code = wasip2::http::types::http_error_code(&error);
                Some(Err(failure(code.unwrap_or(ErrorCode::ConnectionTerminated))))
            }
        }
    });
    Ok(http::Response::from_parts(response.status(), headers, parts))
}
