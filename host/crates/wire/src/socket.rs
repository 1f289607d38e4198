//! A WebSocket that stays alive between turns. Servers drop a client that does not answer pings.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};
use witwire_contract::Heartbeat;
use witwire_core::Frame;

/// What a frame costs beyond its bytes, so that a flood of empty ones is bounded too.
pub const FRAME_OVERHEAD: usize = 128;

/// The method of an exchange that goes on with the connection of an earlier turn.
pub const RESUMED: &str = "WEBSOCKET";

/// SignalR's servers drop a client after 30 seconds of silence, unless they are set to less.
const SIGNALR_PAUSE: Duration = Duration::from_secs(5);
const SIGNALR_PING: &str = "{\"type\":6}\u{1e}";

pub enum Socket {
    Live(Box<Live>),
    /// In a replay: the frames of one call that are still to come, and whether the plugin has been
    /// told that none came.
    Recorded {
        frames: VecDeque<Frame>,
        was_quiet: bool,
    },
}

pub struct Live {
    stream: WebSocketStream<reqwest::Upgraded>,
    /// What arrived between turns.
    early: VecDeque<Option<Result<Message, Error>>>,
    /// The most bytes of one message, and of all those that are early.
    limit: usize,
    heartbeat: Option<Heartbeat>,
    /// When the next ping is due. None before the first frame, which must be the handshake.
    next_ping: Option<Instant>,
}

/// A socket that no call is using. Dropping it ends the connection.
pub struct Parked {
    wake: oneshot::Sender<()>,
    reader: JoinHandle<Socket>,
}

impl Socket {
    pub async fn new(
        stream: reqwest::Upgraded,
        limit: usize,
        heartbeat: Option<Heartbeat>,
    ) -> Self {
        let config =
            WebSocketConfig::default().max_message_size(Some(limit)).read_buffer_size(16 << 10);
        let stream = WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await;
        Self::Live(Box::new(Live {
            stream,
            early: VecDeque::new(),
            limit,
            heartbeat,
            next_ping: None,
        }))
    }

    pub fn recorded(frames: Vec<Frame>) -> Self {
        Self::Recorded { frames: frames.into(), was_quiet: false }
    }

    pub fn park(mut self) -> Parked {
        let (wake, woken) = oneshot::channel();
        let reader = tokio::spawn(async move {
            if let Self::Live(live) = &mut self {
                tokio::select! {
                    biased;
                    _ = woken => {}
                    () = live.read_ahead() => {}
                }
            }
            self
        });
        Parked { wake, reader }
    }
}

impl Live {
    pub async fn send(&mut self, message: Message) -> Result<(), Error> {
        self.next_ping =
            (self.heartbeat == Some(Heartbeat::SignalR)).then(|| Instant::now() + SIGNALR_PAUSE);
        self.stream.send(message).await
    }

    /// The next message that is no heartbeat. Like pings, those are neither shown nor recorded.
    async fn receive(&mut self) -> Option<Result<Message, Error>> {
        loop {
            let due = self.next_ping;
            let message = tokio::select! {
            message = self.stream.next() => message,
            () = async { sleep_until(due.unwrap_or_else(Instant::now)).await }, if due.is_some() => {
            // A broken connection shows in the next read.
            let _ = self.send(Message::text(SIGNALR_PING)).await;
            continue;
            }
            };
            match (self.heartbeat, &message) {
                (Some(Heartbeat::SocketIo), Some(Ok(Message::Text(text)))) if *text == "2" => {
                    let _ = self.send(Message::text("3")).await;
                }
                (Some(Heartbeat::SignalR), Some(Ok(Message::Text(text))))
                    if *text == SIGNALR_PING => {}
                _ => return message,
            }
        }
    }

    pub async fn next(&mut self) -> Option<Result<Message, Error>> {
        match self.early.pop_front() {
            Some(early) => early,
            None => self.receive().await,
        }
    }

    /// Reading is what answers pings.
    async fn read_ahead(&mut self) {
        let cost = |message: &Message| message.len() + FRAME_OVERHEAD;
        let mut held: usize = self.early.iter().flatten().flatten().map(cost).sum();
        while held <= self.limit {
            match self.receive().await {
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                Some(Ok(message)) => {
                    held += cost(&message);
                    self.early.push_back(Some(Ok(message)));
                }
                end => return self.early.push_back(end),
            }
        }
    }
}

impl Parked {
    /// None if the process is ending.
    pub async fn resume(self) -> Option<Socket> {
        drop(self.wake);
        self.reader.await.ok()
    }

    pub async fn hang_up(self) {
        if let Some(Socket::Live(mut socket)) = self.resume().await {
            // The conversation is over whether or not the peer hears of it.
            let _ = tokio::time::timeout(Duration::from_secs(1), socket.stream.close(None)).await;
        }
    }
}
