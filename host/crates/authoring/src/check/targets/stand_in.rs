//! A loopback server that answers as a sample did, or fails on cue.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use futures_util::{SinkExt, StreamExt, stream};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use witwire_host::lock;

use super::sample::{Answer, FRAME, HANDSHAKE, Request, Sample};
use crate::check::inputs::MARKER;

#[derive(Clone)]
pub enum Fault {
    /// A status other than 200 refuses a WebSocket's handshake.
    Instead(Answer),
    Hang,
    Cut,
}

/// What the stand-in does during one send.
#[derive(Default)]
pub struct Scene {
    sample: Sample,
    fault: Option<Fault>,
    /// The plugin encodes its prompt, so the request that carries it cannot be singled out.
    strikes_all: bool,
    requests: Vec<Request>,
}

type Stage = Arc<Mutex<Scene>>;

/// How an answer ends.
#[derive(PartialEq)]
enum Ending {
    Whole,
    Closed,
    Cut,
}

pub struct StandIn {
    pub address: SocketAddr,
    stage: Stage,
    server: JoinHandle<()>,
}

impl Scene {
    pub fn of(sample: Sample) -> Self {
        Self { sample, ..Self::default() }
    }

    pub fn failing(sample: Sample, fault: Fault, strikes_all: bool) -> Self {
        Self { fault: Some(fault), strikes_all, ..Self::of(sample) }
    }

    /// None if there is to be no answer.
    fn answer(&mut self, request: Request) -> Option<(Answer, Ending)> {
        let earlier = self.requests.iter().filter(|other| **other == request).count();
        let mut answer = self.sample.answer(&request, earlier)?.clone();
        let is_handshake = request.method == HANDSHAKE;
        if is_handshake && answer.to.method != HANDSHAKE {
            answer = Answer { status: 101, headers: Vec::new(), parts: Vec::new(), ..answer };
        }
        let is_struck = !is_handshake && (request.carries_prompt || self.strikes_all);
        self.requests.push(request);
        match &self.fault {
            Some(Fault::Instead(error)) if is_struck || (is_handshake && error.status != 200) => {
                Some((error.clone(), Ending::Closed))
            }
            Some(Fault::Hang) if is_struck => None,
            Some(Fault::Cut) if is_struck => Some((answer, Ending::Cut)),
            _ => Some((answer, Ending::Whole)),
        }
    }
}

impl StandIn {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.context("cannot listen on the loopback interface")?;
        let (address, stage) = (listener.local_addr()?, Stage::default());
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |tcp| drop(tcp.set_nodelay(true)));
        let routes = axum::Router::new().fallback(respond).with_state(stage.clone());
        let server = tokio::spawn(async { drop(axum::serve(listener, routes).await) });
        Ok(Self { address, stage, server })
    }

    pub fn play(&self, mut scene: Scene) {
        if let Some(origin) = &scene.sample.origin {
            let own = format!("http://{}", self.address);
            for answer in &mut scene.sample.answers {
                for (_, value) in &mut answer.headers {
                    *value = value.replace(origin, &own);
                }
                for part in &mut answer.parts {
                    if let Ok(text) = std::str::from_utf8(part) {
                        *part = text.replace(origin, &own).into();
                    }
                }
            }
        }
        *lock(&self.stage) = scene;
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn respond(State(stage): State<Stage>, request: axum::extract::Request) -> Response {
    let (mut head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 64 << 20).await.unwrap_or_default();
    let upgrade = head.headers.get("sec-websocket-key").zip(head.extensions.remove::<OnUpgrade>());
    let method = if upgrade.is_some() { HANDSHAKE } else { head.method.as_str() };
    let request = Request::new(method, &head.uri.to_string(), &body, MARKER);
    let answer = lock(&stage).answer(request);
    let Some((Answer { status, mut headers, parts, .. }, ending)) = answer else {
        return std::future::pending().await;
    };

    let mut response = Response::new(match upgrade.filter(|_| status == 101) {
        Some((key, upgrade)) => {
            headers.retain(|(name, _)| name != "upgrade" && name != "sec-websocket-accept");
            let accept = derive_accept_key(key.as_bytes());
            let handshake = [
                ("connection", "upgrade"),
                ("upgrade", "websocket"),
                ("sec-websocket-accept", &accept),
            ];
            headers.extend(handshake.map(|(name, value)| (name.to_owned(), value.to_owned())));
            tokio::spawn(converse(stage, upgrade, parts));
            Body::empty()
        }
        None if ending == Ending::Cut => cut(parts.concat()),
        None => parts.concat().into(),
    });
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            response.headers_mut().append(name, value);
        }
    }
    response
}

/// A third of the body, which is too little to hold a whole reply and its end mark.
fn cut(mut body: Vec<u8>) -> Body {
    body.truncate(body.len() / 3);
    let failure = stream::once(async {
        // Lets the first part be flushed.
        tokio::task::yield_now().await;
        Err(std::io::Error::other("cut"))
    });
    Body::from_stream(stream::iter([Ok(body)]).chain(failure))
}

async fn converse(stage: Stage, upgrade: OnUpgrade, greeting: Vec<Vec<u8>>) -> Option<()> {
    let connection = TokioIo::new(upgrade.await.ok()?);
    let mut socket = WebSocketStream::from_raw_socket(connection, Role::Server, None).await;
    let (mut frames, mut ending) = (greeting, Ending::Whole);
    loop {
        if ending == Ending::Cut {
            frames.truncate(frames.len() / 3);
        }
        for frame in frames {
            let text = String::from_utf8(frame);
            let frame =
                text.map_or_else(|bytes| Message::binary(bytes.into_bytes()), Message::text);
            socket.send(frame).await.ok()?;
        }
        match ending {
            Ending::Cut => return None,
            Ending::Closed => return socket.close(None).await.ok(),
            Ending::Whole => {}
        }
        let received = socket.next().await?.ok()?;
        let is_data = received.is_text() || received.is_binary();
        let request = Request::new(FRAME, "", &received.into_data(), MARKER);
        let answer = is_data.then(|| lock(&stage).answer(request)).flatten();
        (frames, ending) = answer.map_or((Vec::new(), Ending::Whole), |(it, end)| (it.parts, end));
    }
}
