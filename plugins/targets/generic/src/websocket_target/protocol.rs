//! Socket.IO and SignalR: their addresses, handshakes and framing. The host keeps them alive.

use chat_api::url::Endpoint;
use witwire_sdk::prelude::*;

use crate::settings::invalid;

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[schemars(inline)]
pub enum Protocol {
    #[serde(rename = "socket.io")]
    SocketIo,
    #[serde(rename = "signalr")]
    SignalR,
}

#[derive(Deserialize, JsonSchema)]
pub struct ProtocolSettings {
    /// The protocol on top of the WebSocket. Its handshake, framing and heartbeats are then done for you.
    pub protocol: Option<Protocol>,
    /// For Socket.IO, a namespace such as "/chat".
    namespace: Option<String>,
    /// For Socket.IO, the JSON to send on connecting, as `{"token": "{SECRET.token}"}`.
    #[schemars(extend("format" = "websocket-frame"))]
    connect_with: Option<String>,
    /// For SignalR, asks the hub for a connection token first.
    #[serde(default)]
    negotiate: bool,
}

/// A step of a handshake.
pub enum Opening {
    Send(String),
    /// Reads frames until one starts so.
    Expect(&'static str),
}

const TOKEN: &str = "connection_token";

impl ProtocolSettings {
    pub fn check(&self, has_url: bool) -> Result<()> {
        for (key, is_set, protocol, name) in [
            ("namespace", self.namespace.is_some(), Protocol::SocketIo, "socket.io"),
            ("connect_with", self.connect_with.is_some(), Protocol::SocketIo, "socket.io"),
            ("negotiate", self.negotiate, Protocol::SignalR, "signalr"),
        ] {
            if is_set && self.protocol != Some(protocol) {
                return Err(invalid(key, format!("it needs `protocol = \"{name}\"`; add that")));
            }
        }
        if self.namespace.as_ref().is_some_and(|it| !it.starts_with('/') || it.contains(',')) {
            return Err(invalid("namespace", "it starts with / and has no comma, as \"/chat\""));
        }
        if self.negotiate && has_url {
            return Err(invalid("negotiate", "the hub's address is the `endpoint`; remove `url`"));
        }
        Ok(())
    }

    /// The setting `url`, with what the protocol adds.
    pub fn url(&self, written: Option<&str>) -> String {
        let url = written.unwrap_or_default();
        if self.protocol != Some(Protocol::SocketIo) || url.contains("EIO=") {
            return url.into();
        }
        let path = if url.starts_with('/') { "" } else { "/socket.io/" };
        format!("{path}{url}{}EIO=4&transport=websocket", if url.contains('?') { '&' } else { '?' })
    }

    /// Socket.IO's own clients would take the path of their URL for a namespace.
    pub fn check_endpoint(&self, request: &Request, has_path: bool) -> Result<()> {
        let is_plain = matches!(Endpoint::of(request)?.path, "" | "/socket.io");
        if self.protocol == Some(Protocol::SocketIo) && !has_path && !is_plain {
            let problem = "for Socket.IO it has no path; give the server's as `url`, or a namespace as `namespace`";
            return Err(invalid("endpoint", problem));
        }
        Ok(())
    }

    fn namespace(&self) -> String {
        self.namespace.iter().filter(|it| *it != "/").map(|it| format!("{it},")).collect()
    }

    pub fn opening(&self) -> Vec<Opening> {
        match self.protocol {
            None => Vec::new(),
            Some(Protocol::SocketIo) => {
                let payload = self.connect_with.as_deref().unwrap_or_default().trim();
                let connect = Opening::Send(format!("40{}{payload}", self.namespace()));
                vec![Opening::Expect("0{"), connect, Opening::Expect("40")]
            }
            Some(Protocol::SignalR) => {
                let handshake = self.framed(r#"{"protocol":"json","version":1}"#);
                vec![Opening::Send(handshake), Opening::Expect("{}")]
            }
        }
    }

    /// A message as the protocol sends it. One that has its framing is left as it is.
    pub fn framed(&self, text: &str) -> String {
        match self.protocol {
            Some(Protocol::SocketIo) if text.trim_start().starts_with('[') => {
                format!("42{}{}", self.namespace(), text.trim())
            }
            Some(Protocol::SignalR) if !text.contains('\u{1e}') => format!("{}\u{1e}", text.trim()),
            _ => text.into(),
        }
    }

    /// The failure for a frame that ends the connection.
    pub fn farewell(&self, frame: &str) -> Option<Failure> {
        let (kind, what) = match self.protocol? {
            Protocol::SocketIo if frame.starts_with("44") => (FailureKind::Auth, "refused"),
            Protocol::SocketIo if frame.starts_with("41") || frame == "1" => {
                (FailureKind::Connection, "ended")
            }
            Protocol::SignalR if frame.starts_with(r#"{"type":7"#) => {
                (FailureKind::Connection, "ended")
            }
            _ => return None,
        };
        let said: String = frame.trim_end_matches('\u{1e}').chars().take(300).collect();
        Some(Failure::new(kind, format!("the service {what} the connection: {said}")))
    }

    /// Adds what the protocol needs to the declarations of the frames.
    pub fn declare(&self, calls: Vec<Call>) -> Vec<Call> {
        let name =
            self.protocol.map(|it| if it == Protocol::SocketIo { "socket.io" } else { "signalr" });
        let negotiation = self.negotiate.then(|| Call::new("POST negotiate?negotiateVersion=1"));
        negotiation
            .into_iter()
            .chain(calls.into_iter().map(|it| it.with("heartbeat", name)))
            .collect()
    }

    /// The address to connect to, once a hub has been asked for a token if it must be.
    pub fn negotiated(
        &self,
        url: String,
        headers: &[(String, String)],
        request: &Request,
    ) -> Result<String> {
        if !self.negotiate {
            return Ok(url);
        }
        let endpoint = Endpoint::of(request)?;
        if request.delivered == 0 {
            let path = format!("{}/negotiate", endpoint.path);
            let mut post =
                http::Request::post(&endpoint.url(&path, Some(("negotiateVersion", "1"))));
            post.headers.extend_from_slice(headers);
            let answer = post.send()?.success()?.json()?;
            if answer["url"].is_string() {
                let problem =
                    "the hub sends its clients to another service, which cannot be followed";
                return Err(Failure::new(FailureKind::Unsupported, problem));
            }
            session::set(TOKEN, http::text_at(&answer, "/connectionToken")?)?;
        }
        let token = session::get(TOKEN).unwrap_or_default();
        let token = percent_encoding::utf8_percent_encode(&token, crate::outgoing::RESERVED);
        Ok(endpoint.url(endpoint.path, Some(("id", &token.to_string()))))
    }
}
