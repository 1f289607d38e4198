//! Finds an agent's address and version in its card.

use chat_api::items;
use serde::Serialize;
use witwire_sdk::prelude::*;

use super::Version;
use crate::rpc;

const CARD: &str = "/.well-known/agent-card.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Interface {
    pub version: Version,
    /// On the endpoint's origin, whatever host the card names. None for the endpoint itself.
    path: Option<String>,
    tenant: Option<String>,
}

impl Interface {
    pub fn at_endpoint(version: Version) -> Self {
        Self { version, ..Self::default() }
    }

    pub fn post(
        &self,
        request: &Request,
        method: &str,
        mut params: Value,
    ) -> Result<http::Response> {
        let endpoint = request.endpoint()?;
        let url = self
            .path
            .as_ref()
            .map_or(endpoint.into(), |path| format!("{}{path}", split(endpoint).0));
        self.tenant.iter().for_each(|tenant| params["tenant"] = json!(tenant));
        rpc::post(&url, Some(1), method, params)
            .header("a2a-version", self.version.names().version)
            .send()
    }
}

pub fn call() -> Call {
    Call::new(&format!("GET {}", &CARD[1..])).with("also", format!("GET {{origin}}{CARD}"))
}

/// A URL's origin and its path.
fn split(url: &str) -> (&str, &str) {
    let url = url.split('?').next().unwrap_or_default();
    url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at))
}

/// With no card, the endpoint is taken for the address of version 1.0.
pub fn read(request: &Request) -> Result<Interface> {
    if let Some(card) = fetch(&request.url(CARD)?)? {
        return interfaces(&card).into_iter().next().ok_or_else(|| {
            let problem = "the agent's card offers no JSON-RPC interface of version 1.0 or 0.3";
            Failure::new(FailureKind::Unsupported, problem)
        });
    }
    // The card at the root may be another agent's, so it counts only if it names the endpoint.
    let (origin, path) = split(request.endpoint()?.trim_end_matches('/'));
    let card = if path.is_empty() { None } else { fetch(&format!("{origin}{CARD}"))? };
    let is_own =
        |it: &Interface| it.path.as_deref().map(|it| it.trim_end_matches('/')) == Some(path);
    Ok(card.iter().flat_map(interfaces).find(is_own).unwrap_or_default())
}

fn fetch(url: &str) -> Result<Option<Value>> {
    let response = http::Request::new("GET", url).header("accept", "application/json").send()?;
    if matches!(response.status(), 404 | 405) {
        return Ok(None);
    }
    let card = http::parse_json(&response.success()?.bytes()?).ok();
    Ok(card.filter(|card| card["supportedInterfaces"].is_array() || card["url"].is_string()))
}

/// Those that can be used, with version 1.0 first.
fn interfaces(card: &Value) -> Vec<Interface> {
    let listed = ["supportedInterfaces", "additionalInterfaces"].map(|key| items(&card[key]));
    let all = listed[0].iter().chain([card]).chain(listed[1]);
    let usable = all.filter_map(|entry| {
        let bindings = ["protocolBinding", "preferredTransport", "transport"];
        let binding = bindings.iter().find_map(|key| entry[key].as_str()).unwrap_or("JSONRPC");
        let version = match entry["protocolVersion"].as_str().unwrap_or("0.3").split('.').next()? {
            "1" => Version::One,
            "0" => Version::PointThree,
            _ => return None,
        };
        let tenant = entry["tenant"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let path = Some(split(entry["url"].as_str()?).1.into());
        binding.eq_ignore_ascii_case("JSONRPC").then_some(Interface { version, path, tenant })
    });
    let mut usable: Vec<_> = usable.collect();
    usable.sort_by_key(|interface| interface.version != Version::One);
    usable
}
