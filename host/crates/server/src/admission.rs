//! How much work is let in: so many requests at work, so many waiting, and no more.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use witwire_host::CancellationToken;

use super::error::{ApiError, ApiResult};

pub struct Admission {
    concurrency: u32,
    queue: u32,
    tickets: Arc<Semaphore>,
    slots: Arc<Semaphore>,
    stop: CancellationToken,
}

/// A place among the requests that are at work or waiting.
pub struct Ticket(OwnedSemaphorePermit);

/// The right to work, until it is dropped.
pub struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Admission {
    pub fn new(concurrency: u32, queue: u32, stop: CancellationToken) -> Self {
        let permits = |count: u32| Arc::new(Semaphore::new(count as usize));
        let (tickets, slots) = (permits(concurrency + queue), permits(concurrency));
        Self { concurrency, queue, tickets, slots, stop }
    }

    pub fn ticket(&self) -> ApiResult<Ticket> {
        self.tickets.clone().try_acquire_owned().map(Ticket).map_err(|_| {
            let message = format!(
                "the server has {} requests at work and {} waiting, so this one was not sent; try again, or raise --concurrency or --queue",
                self.concurrency, self.queue
            );
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", message).retryable()
        })
    }

    pub async fn slot(&self, Ticket(ticket): Ticket) -> ApiResult<Slot> {
        let slot = tokio::select! {
            biased;
            () = self.stop.cancelled() => None,
            slot = self.slots.clone().acquire_owned() => slot.ok(),
        };
        slot.map(|slot| Slot { _permits: [ticket, slot] }).ok_or_else(|| {
            let message = "the server is stopping, so this request was not sent";
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "stopping", message).retryable()
        })
    }

    /// How many requests are at work, and how many waiting.
    pub fn load(&self) -> (usize, usize) {
        let at_work = self.concurrency as usize - self.slots.available_permits();
        let all = (self.concurrency + self.queue) as usize - self.tickets.available_permits();
        (at_work, all.saturating_sub(at_work))
    }

    /// Waits until nothing is at work, and lets nothing start until the result is dropped.
    pub async fn drained(&self) -> impl Send + '_ {
        self.slots.acquire_many(self.concurrency).await
    }
}
