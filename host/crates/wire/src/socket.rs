//! A WebSocket that stays alive between turns. Servers drop a client that does not answer pings.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

/// What a frame costs beyond its bytes, so that a flood of empty ones is bounded too.
pub const FRAME_OVERHEAD: usize = 128;

pub struct Socket {
    stream: WebSocketStream<reqwest::Upgraded>,
    /// What arrived between turns.
    early: VecDeque<Option<Result<Message, Error>>>,
    /// The most bytes of one message, and of all those that are early.
    limit: usize,
}

/// A socket that no call is using. Dropping it ends the connection.
pub struct Parked {
    wake: oneshot::Sender<()>,
    reader: JoinHandle<Box<Socket>>,
}

impl Socket {
    pub async fn new(stream: reqwest::Upgraded, limit: usize) -> Box<Self> {
        let config =
            WebSocketConfig::default().max_message_size(Some(limit)).read_buffer_size(16 << 10);
        let stream = WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await;
        Box::new(Self { stream, early: VecDeque::new(), limit })
    }

    pub async fn send(&mut self, message: Message) -> Result<(), Error> {
        self.stream.send(message).await
    }

    pub async fn next(&mut self) -> Option<Result<Message, Error>> {
        match self.early.pop_front() {
            Some(early) => early,
            None => self.stream.next().await,
        }
    }

    pub fn park(mut self: Box<Self>) -> Parked {
        let (wake, woken) = oneshot::channel();
        let reader = tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = woken => {}
                () = self.read_ahead() => {}
            }
            self
        });
        Parked { wake, reader }
    }

    /// Reading is what answers pings.
    async fn read_ahead(&mut self) {
        let cost = |message: &Message| message.len() + FRAME_OVERHEAD;
        let mut held: usize = self.early.iter().flatten().flatten().map(cost).sum();
        while held <= self.limit {
            match self.stream.next().await {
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
    pub async fn resume(self) -> Option<Box<Socket>> {
        drop(self.wake);
        self.reader.await.ok()
    }

    pub async fn hang_up(self) {
        if let Some(mut socket) = self.resume().await {
            // The conversation is over whether or not the peer hears of it.
            let _ = tokio::time::timeout(Duration::from_secs(1), socket.stream.close(None)).await;
        }
    }
}
