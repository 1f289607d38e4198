//! An HTTP client that does nothing unseen: no redirect, no retry, no proxy but the stated one.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use reqwest::Proxy;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;
use witwire_core::Environment;
use witwire_core::config::TargetConfig;

use super::grant::{self, Grant};
use super::proxy::Proxies;
use super::{address, tls};

pub struct Client {
    pub http: reqwest::Client,
    pub proxies: Proxies,
    pub tls: Arc<rustls::ClientConfig>,
}

pub fn builder() -> reqwest::ClientBuilder {
    // Fails only if it is installed already.
    let _ = tls::provider().install_default();
    reqwest::Client::builder().retry(reqwest::retry::never()).referer(false)
}

impl Client {
    pub fn new(
        config: &TargetConfig,
        grant: &Grant,
        issuers: Vec<Url>,
        folder: &Path,
        environment: &Environment,
    ) -> Result<Self> {
        let places = grant.origins().filter_map(|place| Url::parse(&place).ok());
        let places: Vec<_> = places.chain(issuers).collect();
        let proxies = Proxies::new(config, &places, environment)?;
        let uses_tls = places.iter().chain(proxies.all()).any(|url| url.scheme() == "https");
        let tls = tls::config(config, folder, uses_tls)?;

        let proxy_hosts: Vec<_> =
            proxies.all().filter_map(Url::host_str).map(str::to_owned).collect();
        let mut builder = builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
        if !proxy_hosts.is_empty() {
            let proxies = proxies.clone();
            builder = builder.proxy(Proxy::custom(move |url| proxies.of(url).cloned()));
        }
        let resolver = Resolver { allow_private: config.allow_private, proxy_hosts };
        let builder = builder.tls_backend_preconfigured(tls.clone()).dns_resolver(resolver);
        Ok(Self {
            http: builder.build().context("cannot set up TLS")?,
            proxies,
            tls: Arc::new(tls),
        })
    }

    /// "with no proxy", or the proxy that a request for `url` goes through.
    pub fn route(&self, url: &Url) -> String {
        self.proxies.of(&grant::as_http(url)).map_or_else(
            || "with no proxy".to_owned(),
            |proxy| format!("through the proxy {}", proxy.origin().ascii_serialization()),
        )
    }
}

/// Filters inside the lookup, so that the addresses that are checked are those that are used.
/// An address in a URL skips this, but only one that the user wrote is ever granted.
struct Resolver {
    allow_private: bool,
    proxy_hosts: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} resolves to a private address; if that is right, set allow_private = true on the target"
)]
pub struct PrivateAddress(String);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let name = name.as_str().to_owned();
        let allow_private = self.allow_private || self.proxy_hosts.contains(&name);
        Box::pin(async move {
            let found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0))
                .await?
                .map(|found| found.ip())
                .collect();
            let usable = address::usable(&name, &found, allow_private);
            if usable.is_empty() && !found.is_empty() {
                return Err(PrivateAddress(name).into());
            }
            Ok(Box::new(usable.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
