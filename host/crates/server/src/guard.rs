//! Who may ask: the token, and the `Host` and `Origin` checks that keep other sites' pages out.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ring::digest::{Digest, SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use witwire_host::excerpt;

use super::Server;
use super::error::{ApiError, ApiResult};

pub struct Guard {
    /// Digests are compared, so the time that it takes says nothing about the token.
    token: Digest,
    is_loopback: bool,
    allowed_hosts: Vec<String>,
}

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 24];
    SystemRandom::new().fill(&mut bytes).map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(format!("ww-{}", hex::encode(bytes)))
}

impl Guard {
    pub fn new(token: &str, address: IpAddr, allowed_hosts: &[String]) -> Result<Self> {
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "WITWIRE_TOKEN must be printable ASCII without spaces; mend it, or unset it to have one generated"
        );
        let host = |name: &String| {
            let parsed = name.parse::<Authority>().ok().filter(|_| !name.contains('*'));
            parsed.map(|authority| authority.host().to_ascii_lowercase()).ok_or_else(|| {
                anyhow!(
                    "--allow-host takes one host's name, such as witwire.internal, not `{name}`"
                )
            })
        };
        Ok(Self {
            token: digest(&SHA256, token.as_bytes()),
            is_loopback: address.is_loopback(),
            allowed_hosts: allowed_hosts.iter().map(host).collect::<Result<_>>()?,
        })
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let sent = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        sent.and_then(|value| value.split_once(' ')).is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && digest(&SHA256, token.trim().as_bytes()).as_ref() == self.token.as_ref()
        })
    }

    fn is_allowed(&self, authority: &Authority) -> bool {
        self.allowed_hosts.iter().any(|host| host.eq_ignore_ascii_case(authority.host()))
    }

    /// Any site can point a name of its own at this address, so names must be listed. The port is
    /// free, since a tunnel or a container changes it.
    fn is_ours(&self, authority: &Authority) -> bool {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| address.is_loopback() || !self.is_loopback)
            || authority.host().eq_ignore_ascii_case("localhost")
            || self.is_allowed(authority)
    }

    fn check_site(&self, headers: &HeaderMap) -> ApiResult<()> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let authority = |text: &str| text.parse::<Authority>().ok().filter(|_| !text.contains('@'));
        let named = headers.get(header::HOST).map(text).unwrap_or_default();
        let host = authority(&named).filter(|host| self.is_ours(host)).ok_or_else(|| {
            let message = format!(
                "this server does not answer to the host `{}`; use its address, or start it with --allow-host",
                excerpt(&named, 100)
            );
            ApiError::new(StatusCode::FORBIDDEN, "host_not_allowed", message)
        })?;
        let is_foreign = |origin: &String| {
            let site = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
            !site.and_then(authority).is_some_and(|site| site == host || self.is_allowed(&site))
        };
        match headers.get_all(header::ORIGIN).iter().map(text).find(is_foreign) {
            None => Ok(()),
            Some(origin) => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "origin_not_allowed",
                format!("a page from `{}` may not call this server", excerpt(&origin, 100)),
            )),
        }
    }
}

/// Stands before every route.
pub async fn check_site(
    State(server): State<Arc<Server>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match server.guard.check_site(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    // A route that serves a page sets a policy of its own.
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'; sandbox"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    server.metrics.count_response(response.status());
    response
}

/// Stands before every route that shows or spends anything.
pub async fn require_token(
    State(server): State<Arc<Server>>,
    request: Request,
    next: Next,
) -> Response {
    if server.guard.has_token(request.headers()) {
        return next.run(request).await;
    }
    let message = "the token is missing or wrong; send `Authorization: Bearer TOKEN`, with WITWIRE_TOKEN or the token that `witwire serve` printed";
    ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message).into_response()
}
