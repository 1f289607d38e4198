//! What a conversation knows of its server. Version 2026-07-28 has no session, and the earlier ones
//! open one. A list of the tools shows which the server speaks, so the prompt is sent only once.

use base64::prelude::{BASE64_STANDARD, Engine};
use chat_api::items;
use serde::Serialize;
use witwire_sdk::prelude::*;

use super::Mcp;
use crate::rpc;

const SESSIONLESS: &str = "2026-07-28";
const LATEST_WITH_SESSIONS: &str = "2025-11-25";
const CLIENT: &str = "witwire";
const STATE: &str = "server";

#[derive(Default, Serialize, Deserialize)]
pub struct Server {
    #[serde(skip)]
    url: String,
    /// Empty until the server has agreed to one.
    version: String,
    session: Option<String>,
    /// No id may be used twice in a session.
    requests: u64,
    /// For each argument that a header must repeat, its JSON pointer and that header's name.
    /// None until the tool has been found.
    mirrored: Option<Vec<(String, String)>>,
}

pub fn call(method: &str) -> Call {
    rpc::call(method)
        .fixed("$.params.clientInfo.name", CLIENT)
        .fixed("$.params._meta['io.modelcontextprotocol/clientInfo'].name", CLIENT)
}

/// The declarations of all that is not the prompt.
pub fn calls() -> impl Iterator<Item = Call> {
    let opening = ["tools/list", "initialize", "notifications/initialized"].map(call);
    opening.into_iter().chain([Call::new("DELETE")])
}

pub fn close(url: &str) -> Result<()> {
    match Server::stored(url).filter(|server| server.session.is_some()) {
        Some(server) => {
            server.addressed(http::Request::new("DELETE", url)).send()?.success().map(drop)
        }
        None => Ok(()),
    }
}

impl Server {
    fn stored(url: &str) -> Option<Self> {
        Some(Self { url: url.into(), ..serde_json::from_str(&session::get(STATE)?).ok()? })
    }

    fn store(&self) -> Result<()> {
        session::set(STATE, &json!(self).to_string())
    }

    pub fn of_conversation(url: &str, settings: &Mcp) -> Result<Self> {
        if let Some(server) = Self::stored(url).filter(|server| server.mirrored.is_some()) {
            return Ok(server);
        }
        let mut server = Self { url: url.into(), ..Self::default() };
        let asked = settings.version.as_deref();
        let mut first_page = None;
        if asked.is_none_or(|version| version >= SESSIONLESS) {
            server.version = asked.unwrap_or(SESSIONLESS).into();
            let response = server.post("tools/list", json!({}))?.send()?;
            let may_be_older =
                asked.is_none() && matches!(response.status(), 200 | 400 | 404..=406 | 422);
            first_page = match rpc::only_result(response) {
                Err(failure) if may_be_older && failure.kind != FailureKind::Connection => None,
                page => Some(page?),
            };
        }
        let first_page = match first_page {
            Some(page) => page,
            None => {
                server.initialize(asked.unwrap_or(LATEST_WITH_SESSIONS))?;
                server.ask("tools/list", json!({}))?
            }
        };
        let schema = server.schema_of(&settings.tool, first_page)?;
        let known = schema["properties"].as_object().filter(|known| !known.is_empty());
        // A server may ignore an argument that it does not know, and answer without the prompt.
        if let Some(known) = known.filter(|known| !known.contains_key(&settings.argument)) {
            let (Mcp { tool, argument, .. }, known) =
                (settings, listed(known.keys().map(String::as_str)));
            return Err(Failure::config(format!(
                "the tool {tool} has no argument `{argument}`; set `argument` to one of: {known}"
            )));
        }
        server.mirrored = Some(mirrored(&schema, ""));
        Ok(server)
    }

    fn initialize(&mut self, version: &str) -> Result<()> {
        self.version.clear();
        let params =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client()});
        let response = self.post("initialize", params)?.send()?;
        self.session = response.header("mcp-session-id");
        let agreed = rpc::only_result(response)?;
        self.version = agreed["protocolVersion"].as_str().unwrap_or(version).into();
        self.store()?;
        let notice = rpc::post(&self.url, None, "notifications/initialized", Value::Null);
        self.addressed(notice).send()?.success().map(drop)
    }

    fn schema_of(&mut self, name: &str, mut page: Value) -> Result<Value> {
        let mut names = Vec::new();
        loop {
            for tool in items(&page["tools"]) {
                if tool["name"] == name {
                    return Ok(tool["inputSchema"].clone());
                }
                names.extend(tool["name"].as_str().map(str::to_owned));
            }
            if page["nextCursor"].as_str().is_none_or(str::is_empty) {
                let names = listed(names.iter().map(String::as_str));
                let problem =
                    format!("the server has no tool `{name}`; set `tool` to one of: {names}");
                return Err(Failure::config(problem));
            }
            page = self.ask("tools/list", json!({"cursor": page["nextCursor"]}))?;
        }
    }

    pub fn call_tool(&mut self, name: &str, arguments: Metadata) -> Result<Value> {
        let arguments = Value::Object(arguments);
        let mut post = self.post("tools/call", json!({"name": name, "arguments": arguments}))?;
        if self.is_sessionless() {
            post = post.header("mcp-name", &header_value(name));
            for (pointer, header) in self.mirrored.iter().flatten() {
                let value = match arguments.pointer(pointer) {
                    Some(Value::String(text)) => header_value(text),
                    Some(plain @ (Value::Bool(_) | Value::Number(_))) => plain.to_string(),
                    _ => continue,
                };
                post = post.header(&format!("mcp-param-{header}"), &value);
            }
        }
        rpc::only_result(post.send()?)
    }

    fn is_sessionless(&self) -> bool {
        self.version.as_str() >= SESSIONLESS
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        rpc::only_result(self.post(method, params)?.send()?)
    }

    fn post(&mut self, method: &str, mut params: Value) -> Result<http::Request> {
        self.requests += 1;
        self.store()?;
        if !self.is_sessionless() {
            return Ok(self.addressed(rpc::post(&self.url, Some(self.requests), method, params)));
        }
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": self.version,
            "io.modelcontextprotocol/clientInfo": client(),
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let post = rpc::post(&self.url, Some(self.requests), method, params);
        Ok(self.addressed(post).header("mcp-method", method))
    }

    fn addressed(&self, request: http::Request) -> http::Request {
        let version = Some(&self.version).filter(|version| !version.is_empty());
        [("mcp-protocol-version", version), ("mcp-session-id", self.session.as_ref())]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .fold(request, |request, (name, value)| request.header(name, value))
    }
}

fn client() -> Value {
    json!({"name": CLIENT, "version": env!("CARGO_PKG_VERSION")})
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.take(50).collect::<Vec<_>>().join(", ")
}

fn mirrored(schema: &Value, pointer: &str) -> Vec<(String, String)> {
    let own = schema["x-mcp-header"].as_str().map(|header| (pointer.into(), header.into()));
    let properties = schema["properties"].as_object().into_iter().flatten();
    let inner = properties.flat_map(|(name, property)| {
        mirrored(property, &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")))
    });
    own.into_iter().chain(inner).collect()
}

/// In base64, if a header could not carry it as it is.
fn header_value(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    if is_plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
