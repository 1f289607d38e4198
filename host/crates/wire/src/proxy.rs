//! Which proxy, if any, a request goes through.

use std::net::IpAddr;

use anyhow::{Context, Result};
use ipnet::IpNet;
use url::{Host, Url};
use witwire_core::Environment;
use witwire_core::config::{Hosts, TargetConfig};

/// The proxy of each origin that has one.
#[derive(Clone)]
pub struct Proxies(Vec<(url::Origin, Url)>);

impl Proxies {
    /// `places` are all that the target may reach, as HTTP URLs. A proxy that none of them goes
    /// through need not be one that the host can use.
    pub fn new(config: &TargetConfig, places: &[Url], environment: &Environment) -> Result<Self> {
        let variable = |name: &str| {
            environment.variable(name).or_else(|| environment.variable(&name.to_uppercase()))
        };
        let direct = match &config.no_proxy {
            Some(Hosts::Joined(hosts)) => hosts.clone(),
            Some(Hosts::Listed(hosts)) => hosts.join(","),
            None => variable("no_proxy").unwrap_or_default(),
        };
        let proxied =
            places.iter().filter(|place| !is_exempt(&direct, place)).filter_map(|place| {
                let proxy = match &config.proxy {
                    Some(proxy) => Some(proxy.clone()).filter(|proxy| !proxy.is_empty()),
                    None if is_loopback(place) => None,
                    None => variable(&format!("{}_proxy", place.scheme()))
                        .or_else(|| variable("all_proxy")),
                };
                Some(parse(&proxy?).map(|proxy| (place.origin(), proxy)))
            });
        proxied.collect::<Result<_>>().map(Self)
    }

    pub fn all(&self) -> impl Iterator<Item = &Url> {
        self.0.iter().map(|(_, proxy)| proxy)
    }

    pub fn of(&self, url: &Url) -> Option<&Url> {
        self.0.iter().find(|(origin, _)| *origin == url.origin()).map(|(_, proxy)| proxy)
    }
}

fn parse(proxy: &str) -> Result<Url> {
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{proxy}")).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https")).context(
        "the proxy is not an http:// or https:// URL; mend it, list the host in `no_proxy`, or set `proxy = \"\"` for none",
    )
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        _ => address(url).is_some_and(|address| address.is_loopback()),
    }
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(IpAddr::from(address).to_canonical()),
    }
}

/// Whether a `no_proxy` list covers the URL.
fn is_exempt(list: &str, url: &Url) -> bool {
    let entries = list.split([',', ';', ' ', '\t', '\n']).filter(|entry| !entry.is_empty());
    entries.map(str::to_ascii_lowercase).any(|entry| {
        let entry = entry.split_once("://").map_or(&*entry, |(_, rest)| rest).trim_end_matches('/');
        // The colons of an IPv6 address start no port, unless it is in brackets.
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
            _ => (entry, None),
        };
        port.is_none_or(|port| port.parse().ok() == url.port_or_known_default())
            && covers(&host.replace(['[', ']'], ""), url)
    })
}

fn covers(pattern: &str, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match address(url) {
        _ if pattern == "*" => true,
        Some(address) => {
            pattern.parse::<IpNet>().is_ok_and(|network| network.contains(&address))
                || pattern.parse::<IpAddr>().is_ok_and(|listed| listed.to_canonical() == address)
                || pattern
                    .strip_suffix(".*")
                    .and_then(|start| host.strip_prefix(start))
                    .is_some_and(|rest| rest.starts_with('.'))
        }
        None => {
            let domain = pattern.trim_start_matches('*').trim_matches('.');
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_in_its_usual_forms() {
        let cases: [(&str, &[&str], &[&str]); 3] = [
            (
                "https://api.shop.test/v1",
                &[
                    "*",
                    "a.test, *",
                    "shop.test",
                    ".shop.test",
                    "*.shop.test",
                    "API.Shop.test.",
                    "a b shop.test:443",
                    "https://api.shop.test/",
                ],
                &[
                    "",
                    ",",
                    ".",
                    "hop.test",
                    "v2.api.shop.test",
                    "shop.test:80",
                    "shop",
                    "10.0.0.0/8",
                ],
            ),
            (
                "http://10.1.2.3:8080",
                &["*", "10.1.2.3", "10.1.2.3:8080", "10.0.0.0/8", "10.1.*"],
                &["2.3", "10.1.2.30", "10.1.2.3:80", "10.2.0.0/16", "1.*", "localhost"],
            ),
            (
                "http://[fd00::1]:8080",
                &["*", "fd00::1", "[fd00:0::1]", "[fd00::1]:8080", "fd00::/8"],
                &["::1", "[fd00::1]:1"],
            ),
        ];
        for (url, covering, others) in cases {
            let url = Url::parse(url).unwrap();
            covering.iter().for_each(|list| assert!(is_exempt(list, &url), "{list} {url}"));
            others.iter().for_each(|list| assert!(!is_exempt(list, &url), "{list} {url}"));
        }
    }
}
