//! Commits whatever has queued in one transaction, so that many sends share one sync.
//!
//! The send that makes a commit due may make it in place. A thread makes all the others.

use std::cell::Cell;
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
/// A larger commit goes to the thread, so that it does not hold up its caller's other tasks.
const LARGEST_IN_PLACE: usize = 256 << 10;

thread_local! {
    static COMMITTING: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread has spent on commits in place.
pub fn time_committing() -> Duration {
    COMMITTING.get()
}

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

struct Queue {
    state: Mutex<Queued>,
    changed: Condvar,
}

struct Queued {
    jobs: Vec<Job>,
    /// None during a commit.
    connection: Option<Box<dyn Connection>>,
    committed_at: Instant,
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
    pub fn start(connection: Box<dyn Connection>, presence: Box<dyn Send + Sync>) -> Result<Self> {
        let state = Mutex::new(Queued {
            jobs: Vec::new(),
            connection: Some(connection),
            committed_at: Instant::now(),
            awaited: 0,
            is_full: false,
            is_closed: false,
        });
        let queue = Arc::new(Queue { state, changed: Condvar::new() });
        let commits = Commits(queue.clone());
        let thread = std::thread::Builder::new()
            .name("memory".into())
            .spawn(move || commits.for_each(Commit::make))?;
        Ok(Self { queue, thread: Some(thread), _presence: presence })
    }

    /// The future resolves once the statements are durable, all or none. They are queued at once,
    /// so they are committed even if it is dropped. A commit that they make due is the caller's to
    /// make in place, or to leave to the thread by dropping it.
    pub fn submit(
        &self,
        statements: Vec<Statement>,
        urgency: Urgency,
    ) -> (impl Future<Output = Result<Vec<Row>>> + use<>, Option<Commit>) {
        let (done, result) = oneshot::channel();
        let mut queued = lock(&self.queue.state);
        // Otherwise `done` is dropped, and the wait below says so.
        if !queued.is_closed {
            queued.jobs.push(Job { statements, done });
        }
        if let Urgency::Awaited { open_attempts } = urgency {
            queued.awaited += 1;
            queued.is_full |= queued.awaited >= open_attempts * ENOUGH_WAITING / 100;
        }
        let due = if queued.is_full { queued.take(&self.queue) } else { None };
        // The thread must start to time the wait.
        let wakes = queued.jobs.len() == 1 && queued.connection.is_some();
        drop(queued);
        if wakes {
            self.queue.changed.notify_one();
        }
        (async { result.await.map_err(|_| anyhow!("the writer has stopped"))?.0 }, due)
    }
}

impl Queued {
    /// None while another commit is under way.
    fn take(&mut self, queue: &Arc<Queue>) -> Option<Commit> {
        let connection = Some(self.connection.take()?);
        (self.awaited, self.is_full) = (0, false);
        Some(Commit { jobs: std::mem::take(&mut self.jobs), connection, queue: queue.clone() })
    }
}

/// Jobs that are due, with the sole use of the connection.
pub struct Commit {
    jobs: Vec<Job>,
    /// None only while it is given back.
    connection: Option<Box<dyn Connection>>,
    queue: Arc<Queue>,
}

impl Commit {
    /// Commits on this thread if that is quick, and otherwise leaves the jobs to the writer's.
    pub fn try_in_place(mut self) {
        let (started, statements) = (Instant::now(), statements(&self.jobs));
        let cells = statements.iter().copied().flatten().flat_map(|it| &it.parameters);
        if cells.map(|cell| cell.size()).sum::<usize>() <= LARGEST_IN_PLACE
            && let Some(connection) = &mut self.connection
            && let Some(results) = connection.try_transact(&statements)
        {
            answer(std::mem::take(&mut self.jobs), results);
            connection.tidy();
        }
        COMMITTING.set(COMMITTING.get() + started.elapsed());
    }

    fn make(mut self) {
        if let Some(connection) = &mut self.connection {
            commit(&mut **connection, std::mem::take(&mut self.jobs));
            connection.tidy();
        }
    }
}

/// Jobs that were not committed go back to the head of the queue.
impl Drop for Commit {
    fn drop(&mut self) {
        let mut queued = lock(&self.queue.state);
        (queued.connection, queued.committed_at) = (self.connection.take(), Instant::now());
        queued.is_full |= !self.jobs.is_empty();
        queued.jobs.splice(..0, self.jobs.drain(..));
        let wakes = !queued.jobs.is_empty() || queued.is_closed;
        drop(queued);
        if wakes {
            self.queue.changed.notify_one();
        }
    }
}

/// The thread's end of the queue.
struct Commits(Arc<Queue>);

impl Iterator for Commits {
    type Item = Commit;

    fn next(&mut self) -> Option<Commit> {
        let Queue { state, changed } = &*self.0;
        let mut queued = lock(state);
        loop {
            let linger = LINGER.saturating_sub(queued.committed_at.elapsed());
            queued = if queued.connection.is_none() || queued.jobs.is_empty() && !queued.is_closed {
                changed.wait(queued).unwrap_or_else(PoisonError::into_inner)
            } else if queued.jobs.is_empty() {
                return None;
            } else if queued.is_full || queued.is_closed || linger.is_zero() {
                return queued.take(&self.0);
            } else {
                changed.wait_timeout(queued, linger).unwrap_or_else(PoisonError::into_inner).0
            };
        }
    }
}

/// However the thread ends, nothing is left waiting for it.
impl Drop for Commits {
    fn drop(&mut self) {
        let mut queued = lock(&self.0.state);
        (queued.jobs, queued.connection, queued.is_closed) = (Vec::new(), None, true);
    }
}

fn statements(jobs: &[Job]) -> Vec<&[Statement]> {
    jobs.iter().map(|job| job.statements.as_slice()).collect()
}

fn answer(jobs: Vec<Job>, results: Vec<Vec<Row>>) {
    for (job, rows) in jobs.into_iter().zip(results) {
        let _ = job.done.send((Ok(rows), job.statements));
    }
}

fn commit(connection: &mut dyn Connection, mut jobs: Vec<Job>) {
    match connection.transact(&statements(&jobs)) {
        Ok(results) => answer(jobs, results),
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

#[cfg(test)]
mod tests {
    use super::super::database::sql;
    use super::super::location;
    use super::*;

    const ALONE: Urgency = Urgency::Awaited { open_attempts: 1 };

    fn note(text: &str) -> Vec<Statement> {
        vec![sql!("INSERT INTO notes (text) VALUES (?1)", text)]
    }

    fn writer(folder: &tempfile::TempDir) -> Writer {
        let path = folder.path().join("witwire.db");
        let mut opened = location::open(path.to_str().unwrap(), true).unwrap().unwrap();
        opened.connection.query(&sql!("CREATE TABLE notes (text TEXT UNIQUE)")).unwrap();
        Writer::start(opened.connection, Box::new(())).unwrap()
    }

    /// Submits from this thread, as a send does.
    fn write(
        writer: &Writer,
        statements: Vec<Statement>,
        urgency: Urgency,
    ) -> impl Future<Output = Result<Vec<Row>>> + use<> {
        let (written, due) = writer.submit(statements, urgency);
        due.into_iter().for_each(Commit::try_in_place);
        written
    }

    async fn notes(writer: &Writer) -> Vec<String> {
        let rows = write(writer, vec![sql!("SELECT text FROM notes ORDER BY rowid")], ALONE);
        rows.await.unwrap().into_iter().map(|mut row| row.take().unwrap()).collect()
    }

    #[test]
    fn a_small_commit_is_done_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let writer = writer(&folder);
        let written = futures_util::FutureExt::now_or_never(write(&writer, note("one"), ALONE));
        assert!(written.unwrap().is_ok());
        assert!(time_committing() > Duration::ZERO);
    }

    #[tokio::test]
    async fn a_commit_that_is_given_back_stays_ahead_of_later_jobs() {
        let folder = tempfile::tempdir().unwrap();
        let writer = writer(&folder);
        let (first, due) = writer.submit(note("first"), ALONE);
        let (second, none) = writer.submit(note("second"), ALONE);
        assert!(due.is_some() && none.is_none());
        drop(due);
        futures_util::future::try_join(first, second).await.unwrap();
        assert_eq!(notes(&writer).await, ["first", "second"]);
    }

    #[tokio::test]
    async fn jobs_keep_their_order_and_fail_alone_on_whichever_thread() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(9));
        let (writer, mut expected, mut results) = (writer(&folder), Vec::new(), Vec::new());
        for number in 0..300 {
            let padding = if rng.u8(..30) == 0 { LARGEST_IN_PLACE } else { 0 };
            let text = format!("{number}{}", " ".repeat(padding));
            let fails = rng.u8(..10) == 0;
            let statements = (0..=u8::from(fails)).flat_map(|_| note(&text)).collect();
            let urgency = match rng.usize(..20) {
                0..5 => Urgency::Deferred,
                count => Urgency::Awaited { open_attempts: count - 4 },
            };
            let written = write(&writer, statements, urgency);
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
