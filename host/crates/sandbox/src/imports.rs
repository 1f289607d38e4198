//! The host's side of the imports. Each hands over to `wire`, or to `send` through `Helpers`.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::Resource;
use witwire_core::{ErrorKind, Failure, Message, Metadata, Piece, Reply};
use witwire_wire::{FinishWatch, Received};

use super::bindings::{delegate, http, model, session, types, websocket};
use super::instance::State;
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

pub struct Response {
    flight: usize,
    watch: Option<FinishWatch>,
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
    fn call(&mut self) -> Result<&mut witwire_wire::Call, Failure> {
        self.wire.as_deref_mut().ok_or_else(unavailable)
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

/// Runs a wait for the service. Past the deadline the plugin gets a failure, so that it can hand
/// over what had arrived.
macro_rules! in_time {
    ($state:ident, |$call:ident| $wait:expr) => {
        async {
            let deadline = $state.deadline.clone();
            let $call = $state.call()?;
            let result = deadline.bounding(std::pin::pin!($wait)).await;
            result.unwrap_or_else(|| Err($call.expire()))
        }
        .await
    };
}

impl types::Host for State {}

impl http::Host for State {
    async fn fetch(
        &mut self,
        method: String,
        url: String,
        mut headers: http::Headers,
        body: Vec<u8>,
    ) -> Answer<Resource<Response>> {
        let watch = FinishWatch::take_from(&mut headers);
        let flight = in_time!(self, |call| call.fetch(&method, &url, headers, body));
        self.offer(flight.map(|flight| Response { flight, watch }))
    }
}

impl http::HostResponse for State {
    fn status(&mut self, response: Resource<Response>) -> Result<u16> {
        let flight = self.table.get(&response)?.flight;
        Ok(self.call()?.with_exchange(flight, |exchange| exchange.status.unwrap_or_default()))
    }

    fn headers(&mut self, response: Resource<Response>) -> Result<http::Headers> {
        let flight = self.table.get(&response)?.flight;
        Ok(self.call()?.response_headers(flight))
    }

    async fn read(&mut self, response: Resource<Response>) -> Answer<Option<Vec<u8>>> {
        let Response { flight, watch } = self.table.get_mut(&response)?;
        let (flight, mut watch) = (*flight, watch.take());
        let part = in_time!(self, |call| call.read_watched(flight, watch.as_mut()));
        self.table.get_mut(&response)?.watch = watch;
        answer(part)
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
        let connected = in_time!(self, |call| call.connect(url, headers));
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
        answer(in_time!(self, |call| call.send_frame(flight, binary, data)))
    }

    async fn receive(
        &mut self,
        connection: Resource<Connection>,
        wait_ms: Option<u32>,
    ) -> Answer<websocket::Received> {
        let flight = self.table.get(&connection)?.flight;
        let wait = wait_ms.map(|wait| Duration::from_millis(wait.into()));
        let received = in_time!(self, |call| call.receive_frame(flight, wait));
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
        Ok(self.call().ok().and_then(|call| call.turn().session.get(&key)))
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Answer<()> {
        answer(self.call().and_then(|call| call.turn().session.set(key, value)))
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
