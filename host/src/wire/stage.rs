//! Has sends move through their stages together.
//!
//! A send runs more code than a processor's caches hold, and little of it twice. If every send that
//! is ready does one stage before any does the next, only the first finds that stage's code cold.

use std::task::Poll;

use tokio::runtime::Handle;

/// With fewer tasks there is little to share, and giving way would only wake another thread.
const FEWEST_TASKS: usize = 16;

/// Lets the other tasks that are ready run first. Unlike `yield_now`, it does not poll for I/O.
pub async fn end_stage() {
    let mut gives_way = Handle::current().metrics().num_alive_tasks() >= FEWEST_TASKS;
    let turn = std::future::poll_fn(|context| {
        if !std::mem::take(&mut gives_way) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    });
    turn.await
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    /// The order in which this many tasks get through two stages.
    async fn stages_done(tasks: usize) -> Vec<u8> {
        let (done, mut set) = (Arc::new(Mutex::new(Vec::new())), tokio::task::JoinSet::new());
        for done in std::iter::repeat_n(done.clone(), tasks) {
            set.spawn(async move {
                done.lock().unwrap().push(1);
                end_stage().await;
                done.lock().unwrap().push(2);
            });
        }
        set.join_all().await;
        std::mem::take(&mut done.lock().unwrap())
    }

    #[tokio::test]
    async fn many_tasks_keep_step_and_a_few_run_straight_through() {
        assert_eq!(
            stages_done(FEWEST_TASKS).await,
            [[1; FEWEST_TASKS], [2; FEWEST_TASKS]].concat()
        );
        assert_eq!(stages_done(2).await, [1, 2, 1, 2]);
    }
}
