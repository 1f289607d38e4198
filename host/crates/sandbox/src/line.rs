//! A target's way out, which its instance shares with the tasks that carry its `wasi:http` requests.

use std::sync::Arc;

use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use witwire_core::{ErrorKind, Failure};
use witwire_wire::{Call, Deadline, FinishWatch, Session};

pub(super) struct Line {
    /// None once the plugin has returned.
    call: Mutex<Option<Call>>,
    pub deadline: Arc<Deadline>,
    pub session: Arc<Session>,
}

/// A response whose head has arrived.
pub struct Response {
    pub(super) flight: usize,
    pub(super) status: u16,
    pub(super) watch: Option<FinishWatch>,
}

/// Runs a wait for the service. Past the deadline the plugin gets a failure, so that it can hand
/// over what had arrived.
macro_rules! in_time {
    ($line:expr, |$call:ident| $wait:expr) => {
        async {
            let line = $line;
            let mut $call = line.hold().await?;
            let result = line.deadline.bounding(std::pin::pin!($wait)).await;
            result.unwrap_or_else(|| Err($call.expire()))
        }
        .await
    };
}
pub(super) use in_time;

impl Line {
    pub fn new(call: Call) -> Self {
        let (deadline, session) = (call.deadline(), call.turn().session.clone());
        Self { call: Mutex::new(Some(call)), deadline, session }
    }

    /// Waits for those who asked earlier.
    pub async fn hold(&self) -> Result<MappedMutexGuard<'_, Call>, Failure> {
        MutexGuard::try_map(self.call.lock().await, Option::as_mut)
            .map_err(|_| Failure::new(ErrorKind::Denied, "the plugin's call is over"))
    }

    /// Every HTTP request of a plugin comes here, by whichever interface it was made.
    pub async fn fetch(
        &self,
        method: &str,
        url: &str,
        mut headers: Vec<(String, String)>,
        body: Vec<u8>,
    ) -> Result<Response, Failure> {
        let watch = FinishWatch::take_from(&mut headers);
        in_time!(self, |call| async {
            let flight = call.fetch(method, url, headers, body).await?;
            let status = call.with_exchange(flight, |it| it.status.unwrap_or_default());
            Ok(Response { flight, status, watch })
        })
    }

    /// Takes the call, once the requests that have begun have their heads.
    pub async fn end(&self) -> Option<Call> {
        self.call.lock().await.take()
    }
}
