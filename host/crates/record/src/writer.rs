//! Commits whatever has queued in one transaction, so that many sends share one sync.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;
use witwire_core::lock;

use super::database::{Connection, Row, Statement};

/// How long after a commit the next may wait for more jobs. Most of a commit's cost is the same
/// for few jobs as for many.
const LINGER: Duration = Duration::from_millis(4);
/// A commit starts at once when this percentage of the open attempts wait for it. The rest have
/// work to do meanwhile.
const ENOUGH_WAITING: usize = 40;

/// Counts an attempt as open while it lives, which tells the writer how many jobs to expect.
pub struct Open(Arc<AtomicUsize>);

impl Open {
    pub fn among(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count.clone())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Job {
    statements: Vec<Statement>,
    /// Also takes the statements back, since they are cheaper to free where they were allocated.
    done: oneshot::Sender<(Result<Vec<Row>>, Vec<Statement>)>,
}

#[derive(Default)]
struct Queue {
    state: Mutex<Queued>,
    changed: Condvar,
}

#[derive(Default)]
struct Queued {
    jobs: Vec<Job>,
    is_due: bool,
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
        let queue = Arc::<Queue>::default();
        let commits = Commits(queue.clone());
        let work = move || commits.for_each(|jobs| commit(&mut *connection, jobs));
        let thread = std::thread::Builder::new().name("record".into()).spawn(work)?;
        Ok(Self { queue, thread: Some(thread), _presence: presence })
    }

    /// The future resolves once the statements are durable, all or none. They are queued at once,
    /// so they are committed even if it is dropped.
    pub fn submit(
        &self,
        statements: Vec<Statement>,
        open_attempts: usize,
    ) -> impl Future<Output = Result<Vec<Row>>> + use<> {
        let (done, result) = oneshot::channel();
        let mut queued = lock(&self.queue.state);
        // A job that is not taken drops `done`, and the wait below says so.
        if !queued.is_closed {
            queued.jobs.push(Job { statements, done });
        }
        queued.is_due |= queued.jobs.len() >= open_attempts * ENOUGH_WAITING / 100;
        let wakes = queued.is_due || queued.jobs.len() == 1;
        drop(queued);
        if wakes {
            self.queue.changed.notify_one();
        }
        async { result.await.map_err(|_| anyhow!("the writer has stopped"))?.0 }
    }
}

/// The thread's end of the queue.
struct Commits(Arc<Queue>);

impl Iterator for Commits {
    type Item = Vec<Job>;

    fn next(&mut self) -> Option<Vec<Job>> {
        let (Queue { state, changed }, committed_at) = (&*self.0, Instant::now());
        let queued = changed.wait_while(lock(state), |it| it.jobs.is_empty() && !it.is_closed);
        let (mut queued, _) = changed
            .wait_timeout_while(
                queued.unwrap_or_else(PoisonError::into_inner),
                LINGER.saturating_sub(committed_at.elapsed()),
                |it| !it.is_due && !it.is_closed,
            )
            .unwrap_or_else(PoisonError::into_inner);
        queued.is_due = false;
        Some(std::mem::take(&mut queued.jobs)).filter(|jobs| !jobs.is_empty())
    }
}

/// However the thread ends, nothing is left waiting for it.
impl Drop for Commits {
    fn drop(&mut self) {
        *lock(&self.0.state) = Queued { is_closed: true, ..Queued::default() };
    }
}

fn commit(connection: &mut dyn Connection, mut jobs: Vec<Job>) {
    let answer = |job: Job, rows| drop(job.done.send((rows, job.statements)));
    match connection.transact(&Vec::from_iter(jobs.iter().map(|job| &job.statements[..]))) {
        Ok(results) => jobs.into_iter().zip(results).for_each(|(job, rows)| answer(job, Ok(rows))),
        // One job's fault must not fail the others.
        Err(_) if jobs.len() > 1 => jobs.into_iter().for_each(|job| commit(connection, vec![job])),
        Err(error) => drop(jobs.pop().map(|job| answer(job, Err(error)))),
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        lock(&self.queue.state).is_closed = true;
        self.queue.changed.notify_one();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use super::super::database::sql;
    use super::super::location;
    use super::*;

    fn note(text: &str) -> Vec<Statement> {
        vec![sql!("INSERT INTO notes (text) VALUES (?1)", text)]
    }

    fn writer(folder: &tempfile::TempDir) -> Writer {
        let path = folder.path().join("witwire.db");
        let mut opened =
            location::open(path.to_str().unwrap(), true, &Default::default()).unwrap().unwrap();
        opened.connection.query(&sql!("CREATE TABLE notes (text TEXT UNIQUE)")).unwrap();
        Writer::start(opened.connection, Box::new(())).unwrap()
    }

    async fn notes(writer: &Writer) -> Vec<String> {
        let rows = writer.submit(vec![sql!("SELECT text FROM notes ORDER BY rowid")], 1);
        rows.await.unwrap().into_iter().map(|mut row| row.take().unwrap()).collect()
    }

    #[tokio::test]
    async fn jobs_keep_their_order_and_fail_alone() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(9));
        let (writer, mut expected, mut results) = (writer(&folder), Vec::new(), Vec::new());
        for number in 0..300 {
            let text = number.to_string();
            let fails = rng.u8(..10) == 0;
            let statements = (0..=u8::from(fails)).flat_map(|_| note(&text)).collect();
            let written = writer.submit(statements, rng.usize(..16));
            expected.extend((!fails).then_some(text));
            match rng.u8(..5) {
                0 => assert_eq!(written.await.is_err(), fails),
                _ => results.push((written, fails)),
            }
        }
        for (written, fails) in results {
            assert_eq!(written.await.is_err(), fails);
        }
        assert!(notes(&writer).await == expected);
    }
}
