//! Runs calls in the background, and keeps their answers and the host's warnings for Python to take.

use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::Context;
use pyo3::{Py, PyAny};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};
use witwire_host::run::Progress;
use witwire_host::{CancellationToken, lock, reveal};

use crate::problem::{Class, Problem};
use crate::{fork, written};

/// Whether a job succeeded, and the JSON of its result or its problem.
pub type Answer = (bool, String);

/// As much as a program's main thread has, on which the command line does the same work.
const STACK: usize = 8 << 20;

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// The functions that wake the tasks whose jobs have ended.
static WAKERS: Mailbox<Vec<Py<PyAny>>> = Mailbox::new();

pub struct Mailbox<T>(Mutex<Option<T>>, Condvar);

impl<T: Default> Mailbox<T> {
    const fn new() -> Self {
        Self(Mutex::new(None), Condvar::new())
    }

    fn fill(&self, change: impl FnOnce(&mut T)) {
        change(lock(&self.0).get_or_insert_default());
        self.1.notify_one();
    }

    pub fn fills_within(&self, patience: Duration) -> bool {
        let waited = self.1.wait_timeout_while(lock(&self.0), patience, |it| it.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.is_some()
    }

    pub fn take(&self) -> T {
        lock(&self.0).take().unwrap_or_default()
    }
}

pub fn warn(text: &str) {
    lock(&WARNINGS).push(reveal(text.strip_prefix("warning: ").unwrap_or(text)));
}

pub fn take_warnings() -> Vec<String> {
    std::mem::take(&mut lock(&WARNINGS))
}

pub fn next_wakers() -> Vec<Py<PyAny>> {
    WAKERS.fills_within(Duration::MAX);
    WAKERS.take()
}

/// Started by the first call, so that a process which has only imported the package can fork.
fn runtime() -> Result<&'static Runtime, Problem> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    fork::claim()?;
    let runtime = RUNTIME.get_or_init(|| {
        witwire::process::allow_many_sockets();
        Builder::new_multi_thread().enable_all().thread_stack_size(STACK).build()
    });
    let cannot = |error| Problem::new(Class::Internal, &format!("cannot start threads: {error}"));
    runtime.as_ref().map_err(cannot)
}

/// What Python has of a job that is under way.
#[derive(Clone)]
pub struct Control {
    pub stop: CancellationToken,
    pub progress: Arc<OnceLock<Arc<Progress>>>,
    pub answer: Arc<Mailbox<Answer>>,
}

impl Control {
    /// For a step that sends and stores nothing, and so can be dropped at any point.
    pub async fn unless_stopped<T, E: Into<Problem>>(
        &self,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Problem> {
        let done = self.stop.run_until_cancelled(Box::pin(step)).await;
        done.context("it was interrupted")?.map_err(Into::into)
    }
}

pub struct Job {
    pub control: Control,
    runtime: &'static Runtime,
    reply: Reply,
    request: String,
}

impl Job {
    pub fn new(request: String, waker: Option<Py<PyAny>>) -> Result<Self, Problem> {
        let (runtime, answer) = (runtime()?, Arc::new(Mailbox::new()));
        let reply = Reply { to: answer.clone(), waker, json: None };
        let (stop, progress) = Default::default();
        Ok(Self { control: Control { stop, progress, answer }, runtime, reply, request })
    }

    pub fn spawn<R: DeserializeOwned, T: Serialize, F>(
        self,
        work: impl FnOnce(R, Control) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<T, Problem>> + Send,
    {
        let Self { control, runtime, reply, request } = self;
        runtime.spawn(async move {
            match written::parse(&request).map(|request| work(request, control)) {
                Ok(work) => reply.give(work.await),
                Err(problem) => reply.give::<T>(Err(problem)),
            }
        });
    }

    /// For work that reads whole files or much of the record, which would hold up the sends.
    pub fn on_own_thread<R: DeserializeOwned, T: Serialize, F>(
        self,
        work: impl FnOnce(R, Control) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<T, Problem>>,
    {
        let Self { control, runtime, reply, request } = self;
        runtime.spawn_blocking(move || {
            let parsed = written::parse(&request);
            drop(request);
            reply.give(parsed.and_then(|request| runtime.block_on(work(request, control))));
        });
    }
}

/// Sent when it is dropped, so that Python's wait ends even after a panic.
struct Reply {
    to: Arc<Mailbox<Answer>>,
    waker: Option<Py<PyAny>>,
    json: Option<Result<String, Problem>>,
}

impl Reply {
    fn give<T: Serialize>(mut self, result: Result<T, Problem>) {
        let json = |value| Ok(serde_json::to_string(&value).context("cannot write the answer")?);
        self.json = Some(result.and_then(json));
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        let lost = || Err(Problem::new(Class::Internal, "the call ended without a result"));
        let json = self.json.take().unwrap_or_else(lost);
        self.to.fill(|it| *it = (json.is_ok(), json.unwrap_or_else(|problem| problem.json())));
        if let Some(waker) = self.waker.take() {
            WAKERS.fill(|wakers| wakers.push(waker));
        }
    }
}
