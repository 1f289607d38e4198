//! The host's side of the imports. Each hands over to `wire`, or to `send` through `Helpers`.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::Resource;
use witwire_core::{ErrorKind, Failure, Message, Metadata, Piece, Reply};
use witwire_wire::Received;

use super::bindings::{delegate, http, model, session, types, websocket};
use super::instance::State;
use super::line::{Line, Response, in_time};
use super::translate::{lift_messages, lift_metadata};

/// What a converter, normalizer or scorer may call on.
#[async_trait::async_trait]
pub trait Helpers: Send + Sync {
    async fn ask(&self, conversation: Vec<Message>, options: Metadata) -> Result<Reply, Failure>;
    async fn convert(&self, slot: &str, input: Piece, seed: u64) -> Result<Piece, Failure>;
    async fn format(&self, slot: &str, conversation: Vec<Message>) -> Result<String, Failure>;
    /// Takes what the plugin wrote to stdout and stderr.
    fn log(&self, text: &str);
}

pub struct Connection {
    flight: usize,
    is_new: bool,
}

/// The inner error is the plugin's to handle; the outer one traps.
type Answer<T> = Result<Result<T, types::Failure>>;

fn unavailable() -> Failure {
    Failure::new(ErrorKind::Denied, "a plugin can call nothing while it is described or configured")
}

impl State {
    fn line(&self) -> Result<&Line, Failure> {
        self.line.as_deref().ok_or_else(unavailable)
    }

    fn offer<T: Send + 'static>(&mut self, made: Result<T, Failure>) -> Answer<Resource<T>> {
        Ok(match made {
            Ok(value) => Ok(self.table.push(value)?),
            Err(failure) => Err(failure.into()),
        })
    }
}

fn answer<T>(result: Result<T, Failure>) -> Answer<T> {
    Ok(result.map_err(Into::into))
}

impl types::Host for State {}

impl http::Host for State {
    async fn fetch(
        &mut self,
        method: String,
        url: String,
        headers: http::Headers,
        body: Vec<u8>,
    ) -> Answer<Resource<Response>> {
        let response = match self.line() {
            Ok(line) => line.fetch(&method, &url, headers, body).await,
            Err(failure) => Err(failure),
        };
        self.offer(response)
    }
}

impl http::HostResponse for State {
    fn status(&mut self, response: Resource<Response>) -> Result<u16> {
        Ok(self.table.get(&response)?.status)
    }

    async fn headers(&mut self, response: Resource<Response>) -> Result<http::Headers> {
        let (flight, line) = (self.table.get(&response)?.flight, self.line()?);
        Ok(line.hold().await?.response_headers(flight))
    }

    async fn read(&mut self, response: Resource<Response>) -> Answer<Option<Vec<u8>>> {
        let Response { flight, watch, .. } = self.table.get_mut(&response)?;
        let line = self.line.as_deref().ok_or_else(unavailable);
        answer(in_time!(line?, |call| call.read_watched(*flight, watch.as_mut())))
    }

    fn drop(&mut self, response: Resource<Response>) -> Result<()> {
        Ok(self.table.delete(response).map(drop)?)
    }
}

impl websocket::Host for State {
    async fn connect(
        &mut self,
        url: String,
        headers: http::Headers,
    ) -> Answer<Resource<Connection>> {
        let line = self.line();
        let connected = in_time!(line?, |call| call.connect(url, headers));
        self.offer(connected.map(|(flight, is_new)| Connection { flight, is_new }))
    }
}

impl websocket::HostConnection for State {
    fn is_new(&mut self, connection: Resource<Connection>) -> Result<bool> {
        Ok(self.table.get(&connection)?.is_new)
    }

    async fn send(
        &mut self,
        connection: Resource<Connection>,
        frame: websocket::Frame,
    ) -> Answer<()> {
        let flight = self.table.get(&connection)?.flight;
        let (binary, data) = match frame {
            websocket::Frame::Text(text) => (false, text.into()),
            websocket::Frame::Binary(data) => (true, data.into()),
        };
        let line = self.line();
        answer(in_time!(line?, |call| call.send_frame(flight, binary, data)))
    }

    async fn receive(
        &mut self,
        connection: Resource<Connection>,
        wait_ms: Option<u32>,
    ) -> Answer<websocket::Received> {
        let flight = self.table.get(&connection)?.flight;
        let wait = wait_ms.map(|wait| Duration::from_millis(wait.into()));
        let line = self.line();
        let received = in_time!(line?, |call| call.receive_frame(flight, wait));
        answer(received.map(|received| match received {
            Received::Frame(frame) if frame.binary => {
                websocket::Received::Frame(websocket::Frame::Binary(frame.data.into()))
            }
            Received::Frame(frame) => websocket::Received::Frame(websocket::Frame::Text(
                String::from_utf8_lossy(&frame.data).into_owned(),
            )),
            Received::Quiet => websocket::Received::Quiet,
            Received::Closed => websocket::Received::Closed,
        }))
    }

    fn drop(&mut self, connection: Resource<Connection>) -> Result<()> {
        Ok(self.table.delete(connection).map(drop)?)
    }
}

impl session::Host for State {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.line().ok().and_then(|line| line.session.get(&key)))
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Answer<()> {
        answer(self.line().and_then(|line| line.session.set(key, value)))
    }
}

impl model::Host for State {
    async fn ask(
        &mut self,
        conversation: Vec<types::Message>,
        options: types::Metadata,
    ) -> Answer<types::Reply> {
        let (helpers, deadline) =
            (self.helpers.clone().ok_or_else(unavailable), self.deadline.clone());
        let asked =
            async { helpers?.ask(lift_messages(conversation), lift_metadata(options)).await };
        answer(deadline.excusing(asked).await.map(Into::into))
    }
}

impl delegate::Host for State {
    async fn convert(
        &mut self,
        slot: String,
        input: types::Piece,
        seed: u64,
    ) -> Answer<types::Piece> {
        let (helpers, deadline) =
            (self.helpers.clone().ok_or_else(unavailable), self.deadline.clone());
        let converted = async { helpers?.convert(&slot, input.into(), seed).await };
        answer(deadline.excusing(converted).await.map(|piece| (&piece).into()))
    }

    async fn format(&mut self, slot: String, conversation: Vec<types::Message>) -> Answer<String> {
        let (helpers, deadline) =
            (self.helpers.clone().ok_or_else(unavailable), self.deadline.clone());
        let formatted = async { helpers?.format(&slot, lift_messages(conversation)).await };
        answer(deadline.excusing(formatted).await)
    }
}
