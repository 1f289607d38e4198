//! Fetches bytes within a limit, and by plain HTTP only from loopback.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{NoProxy, Proxy, Response, redirect};
use url::{Host, Url};
use witwire_host::Environment;
use witwire_host::config::Size;

pub const CONNECT_WITHIN: Duration = Duration::from_secs(15);
pub const LONGEST_SILENCE: Duration = Duration::from_secs(60);
pub const USER_AGENT: &str = concat!("witwire/", env!("CARGO_PKG_VERSION"));
const MOST_REDIRECTS: usize = 10;

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub fn check_transport(url: &Url) -> Result<()> {
    ensure!(
        url.scheme() == "https" || is_loopback(url),
        "plain HTTP is for loopback only, and {} is not; use https://",
        url.origin().ascii_serialization()
    );
    Ok(())
}

/// The user's proxy for HTTPS, and the hosts that do not go through it.
pub fn proxy(environment: &Environment) -> (Option<String>, String) {
    let variable =
        |name: &str| environment.variable(name).or(environment.variable(&name.to_uppercase()));
    let proxy = variable("https_proxy").or(variable("all_proxy"));
    let direct = variable("no_proxy").filter(|_| proxy.is_some()).unwrap_or_default();
    (proxy, format!("localhost,127.0.0.0/8,::1,{direct}"))
}

/// It drops a login when a redirect leaves the origin.
pub fn client(environment: &Environment) -> Result<reqwest::Client> {
    // Fails only if it is installed already.
    #[allow(deprecated, reason = "the other provider doubles the C code to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let redirects = redirect::Policy::custom(|next| match check_transport(next.url()) {
        Ok(()) if next.previous().len() > MOST_REDIRECTS => next.error("too many redirects"),
        Ok(()) => next.follow(),
        Err(error) => next.error(error),
    });
    let mut builder = reqwest::Client::builder().no_proxy().redirect(redirects).referer(false);
    if let (Some(proxy), direct) = proxy(environment) {
        let proxy = Proxy::https(proxy).ok().context("HTTPS_PROXY is not a proxy's URL")?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
    }
    let builder = builder.connect_timeout(CONNECT_WITHIN).read_timeout(LONGEST_SILENCE);
    builder.user_agent(USER_AGENT).build().context("cannot set up TLS")
}

/// The cause alone. A URL may hold a token.
pub fn cause(error: reqwest::Error) -> anyhow::Error {
    anyhow::anyhow!("{}", anyhow::Error::from(error.without_url()).root_cause())
}

pub async fn body(mut response: Response, limit: u64) -> Result<Vec<u8>> {
    let too_large = || format!("it is larger than the limit of {}", Size(limit as usize));
    ensure!(response.content_length().is_none_or(|length| length <= limit), too_large());
    let mut bytes = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(cause).context("the download was cut short; try again")?
    {
        bytes.extend_from_slice(&chunk);
        ensure!(bytes.len() as u64 <= limit, too_large());
    }
    Ok(bytes)
}

pub async fn get(url: &Url, limit: u64, environment: &Environment) -> Result<Vec<u8>> {
    let response = client(environment)?.get(url.clone()).send().await.map_err(cause)?;
    ensure!(response.status() == 200, "the server answered {}; check the URL", response.status());
    body(response, limit).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        let is_allowed = |url: &str| check_transport(&url.parse().unwrap()).is_ok();
        for url in
            ["https://a.example", "http://localhost:1", "http://127.9.0.1", "http://[::1]:5000"]
        {
            assert!(is_allowed(url), "{url}");
        }
        for url in [
            "http://a.example",
            "http://localhost.a.example",
            "http://127.0.0.1.a.example",
            "http://10.0.0.1",
        ] {
            assert!(!is_allowed(url), "{url}");
        }
    }
}
