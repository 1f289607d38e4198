//! One thread commits whatever has queued in one transaction, so that many sends share one sync.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;

use super::database::{Connection, Row, Statement};
use crate::model::lock;

/// How long after a commit the next may wait for more jobs. Most of a commit's cost is the same
/// for few jobs as for many.
const LINGER: Duration = Duration::from_millis(4);
/// A commit starts at once when this percentage of the open attempts wait for it. The rest have
/// work to do meanwhile.
const ENOUGH_WAITING: usize = 40;

struct Job {
    statements: Vec<Statement>,
    /// Also takes the statements back, since memory is cheaper to free where it was allocated.
    done: oneshot::Sender<(Result<Vec<Row>>, Vec<Statement>)>,
}

/// How soon a job is to be committed.
pub enum Urgency {
    /// Work waits for it. The number of open attempts tells how many more such jobs to expect.
    Awaited { open_attempts: usize },
    /// It does not hasten a commit.
    Deferred,
}

#[derive(Default)]
struct Queue {
    state: Mutex<Queued>,
    changed: Condvar,
}

#[derive(Default)]
struct Queued {
    jobs: Vec<Job>,
    /// How many of the jobs are not deferred.
    awaited: usize,
    is_full: bool,
    is_closed: bool,
}

pub struct Writer {
    queue: Arc<Queue>,
    thread: Option<JoinHandle<()>>,
    _presence: Box<dyn Send + Sync>,
}

impl Writer {
    pub fn start(
        mut connection: Box<dyn Connection>,
        presence: Box<dyn Send + Sync>,
    ) -> Result<Self> {
        let queue = Arc::new(Queue::default());
        let batches = Batches(queue.clone());
        let thread = std::thread::Builder::new()
            .name("memory".into())
            .spawn(move || batches.for_each(|jobs| commit(&mut *connection, jobs)))?;
        Ok(Self { queue, thread: Some(thread), _presence: presence })
    }

    /// Resolves once the statements are durable, all or none. They are queued at once, so they are
    /// committed even if the future is dropped.
    pub fn submit(
        &self,
        statements: Vec<Statement>,
        urgency: Urgency,
    ) -> impl Future<Output = Result<Vec<Row>>> + use<> {
        let (done, result) = oneshot::channel();
        let mut queued = lock(&self.queue.state);
        // Otherwise `done` is dropped, and the wait below says so.
        if !queued.is_closed {
            queued.jobs.push(Job { statements, done });
        }
        let mut fills = false;
        if let Urgency::Awaited { open_attempts } = urgency {
            queued.awaited += 1;
            fills = !queued.is_full && queued.awaited >= open_attempts * ENOUGH_WAITING / 100;
        }
        queued.is_full |= fills;
        let wakes = fills || queued.jobs.len() == 1;
        drop(queued);
        if wakes {
            self.queue.changed.notify_one();
        }
        async { result.await.map_err(|_| anyhow!("the writer has stopped"))?.0 }
    }
}

/// The thread's end of the queue.
struct Batches(Arc<Queue>);

impl Iterator for Batches {
    type Item = Vec<Job>;

    fn next(&mut self) -> Option<Vec<Job>> {
        let (Queue { state, changed }, asked) = (&*self.0, Instant::now());
        let is_idle = |queued: &mut Queued| queued.jobs.is_empty() && !queued.is_closed;
        let has_room = |queued: &mut Queued| !queued.is_full && !queued.is_closed;
        let queued =
            changed.wait_while(lock(state), is_idle).unwrap_or_else(PoisonError::into_inner);
        let (mut queued, _) = changed
            .wait_timeout_while(queued, LINGER.saturating_sub(asked.elapsed()), has_room)
            .unwrap_or_else(PoisonError::into_inner);
        (queued.awaited, queued.is_full) = (0, false);
        Some(std::mem::take(&mut queued.jobs)).filter(|jobs| !jobs.is_empty())
    }
}

/// However the thread ends, nothing is left waiting for it.
impl Drop for Batches {
    fn drop(&mut self) {
        *lock(&self.0.state) = Queued { is_closed: true, ..Queued::default() };
    }
}

fn commit(connection: &mut dyn Connection, mut jobs: Vec<Job>) {
    let statements: Vec<_> = jobs.iter().map(|job| job.statements.as_slice()).collect();
    match connection.transact(&statements) {
        Ok(results) => {
            for (job, rows) in jobs.into_iter().zip(results) {
                let _ = job.done.send((Ok(rows), job.statements));
            }
        }
        // One job's fault must not fail the others.
        Err(_) if jobs.len() > 1 => jobs.into_iter().for_each(|job| commit(connection, vec![job])),
        Err(error) => {
            if let Some(job) = jobs.pop() {
                let _ = job.done.send((Err(error), job.statements));
            }
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        lock(&self.queue.state).is_closed = true;
        self.queue.changed.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
