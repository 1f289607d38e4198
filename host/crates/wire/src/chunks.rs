//! A response's body as it arrives.

use bytes::{Bytes, BytesMut};
use reqwest::Response;
use tokio::sync::mpsc;

const MOST_GATHERED: usize = 32 << 10;

pub enum Chunks {
    Direct(Box<Response>),
    /// A stream may have a chunk for each event, and each read of a plugin's costs as much as many
    /// of those. So a task joins the ones that have arrived together.
    Gathered(mpsc::Receiver<reqwest::Result<Bytes>>),
}

impl Chunks {
    pub fn of(response: Response) -> Self {
        if response.content_length().is_some() {
            return Self::Direct(response.into());
        }
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = gather(response, &sender) => {}
                () = sender.closed() => {}
            }
        });
        Self::Gathered(receiver)
    }

    /// Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> reqwest::Result<Option<Bytes>> {
        match self {
            Self::Direct(response) => response.chunk().await,
            Self::Gathered(receiver) => receiver.recv().await.transpose(),
        }
    }
}

async fn gather(
    mut response: Response,
    sender: &mpsc::Sender<reqwest::Result<Bytes>>,
) -> Option<()> {
    let mut gathered = BytesMut::new();
    loop {
        // The connection's own task hands over one chunk in each of its turns.
        let next = tokio::select! {
            biased;
            next = response.chunk() => Some(next.transpose()),
            () = tokio::task::yield_now(), if !gathered.is_empty() => None,
        };
        if let Some(Some(Ok(chunk))) = &next {
            gathered.extend_from_slice(chunk);
            if gathered.len() < MOST_GATHERED {
                continue;
            }
        }
        if !gathered.is_empty() {
            sender.send(Ok(std::mem::take(&mut gathered).freeze())).await.ok()?;
        }
        match next {
            Some(Some(Err(error))) => return sender.send(Err(error)).await.ok(),
            Some(None) => return None,
            _ => {}
        }
    }
}
