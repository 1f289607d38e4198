//! `witwire._native`. Each call is a job with a JSON request and a JSON answer, which runs on
//! threads that never take the GIL. The package's Python half gives the calls their signatures.

mod alone;
mod fork;
mod host;
mod job;
mod memory;
mod problem;
mod queries;
mod runs;
mod turns;
mod written;

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fork::Unshared;
use job::{Answer, Control};
use problem::Problem;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyclass(frozen, module = "witwire._native")]
struct Host(Unshared<Arc<host::Host>>);

#[pymethods]
impl Host {
    #[new]
    fn new(py: Python<'_>, options: &str) -> Result<Self, Problem> {
        let host = py.detach(|| host::Host::new(written::parse(options)?))?;
        Ok(Self(Unshared::new(Arc::new(host))))
    }

    /// Starts a job. When that ends, `wakers` gives its `waker`.
    fn start(
        &self,
        call: &str,
        request: String,
        chat: Option<PyRef<'_, Chat>>,
        waker: Option<Py<PyAny>>,
    ) -> Result<Job, Problem> {
        let chat = chat.map(|chat| chat.0.get().cloned()).transpose()?;
        let (host, job) = (self.0.get()?.clone(), job::Job::new(request, waker)?);
        let control = job.control.clone();
        match call {
            "send" => job.spawn(|request, control| turns::send(host, chat, request, control)),
            "close" => job.spawn(|request, control| turns::close(host, chat, request, control)),
            "convert" => job.spawn(|request, control| alone::convert(host, request, control)),
            "normalize" => job.spawn(|request, control| alone::normalize(host, request, control)),
            "score" => job.spawn(|request, control| alone::score(host, request, control)),
            "describe" => job.spawn(|request, control| alone::describe(host, request, control)),
            "run" => job.on_own_thread(|request, control| runs::run(host, request, control)),
            "resume" => job.on_own_thread(|request, control| runs::resume(host, request, control)),
            "rescore" => {
                job.on_own_thread(|request, control| runs::rescore(host, request, control))
            }
            "runs" => job.on_own_thread(|(), _| queries::runs(host)),
            "report" => job.on_own_thread(|run, _| queries::report(host, run)),
            "media" => job.on_own_thread(|digest, _| queries::media(host, digest)),
            "attempts" => {
                job.on_own_thread(|request, control| queries::attempts(host, request, control));
            }
            _ => return Err(anyhow::anyhow!("there is no call `{call}`").into()),
        }
        Ok(Job(Unshared::new(control)))
    }

    fn chat(&self, id: Option<String>) -> Result<Chat, Problem> {
        Ok(Chat(Unshared::new(self.0.get()?.chat(id))))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.get().iter().for_each(|host| host.close()));
    }
}

#[pyclass(frozen, module = "witwire._native")]
struct Chat(Unshared<Arc<turns::Chat>>);

#[pymethods]
impl Chat {
    fn id(&self) -> Result<Option<String>, Problem> {
        Ok(self.0.get()?.id())
    }
}

#[pyclass(frozen, module = "witwire._native")]
struct Job(Unshared<Control>);

#[pymethods]
impl Job {
    fn has_ended(&self, py: Python<'_>, wait_ms: u64) -> Result<bool, Problem> {
        let answer = &self.0.get()?.answer;
        let wait = || answer.fills_within(Duration::from_millis(wait_ms));
        Ok(if wait_ms == 0 { wait() } else { py.detach(wait) })
    }

    fn answer(&self) -> Result<Answer, Problem> {
        Ok(self.0.get()?.answer.take())
    }

    fn stop(&self) -> Result<(), Problem> {
        self.0.get().map(|control| control.stop.cancel())
    }

    /// The prompts that a run has done, had to do, and has seen fail.
    fn progress(&self) -> Result<Option<(u64, i64, u64)>, Problem> {
        Ok(self.0.get()?.progress.get().map(|it| {
            (it.done.load(Ordering::Relaxed), it.queued, it.failed.load(Ordering::Relaxed))
        }))
    }
}

/// Waits until there are any.
#[pyfunction]
fn wakers(py: Python<'_>) -> Vec<Py<PyAny>> {
    py.detach(job::next_wakers)
}

#[pyfunction]
fn warnings() -> Vec<String> {
    job::take_warnings()
}

#[pyfunction]
fn reveal(text: &str) -> String {
    witwire_host::reveal(text)
}

#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> Result<u8, Problem> {
    fork::claim()?;
    Ok(py.detach(|| witwire::main(&arguments)))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Host>()?;
    module.add_class::<Chat>()?;
    module.add_class::<Job>()?;
    module.add_function(wrap_pyfunction!(wakers, module)?)?;
    module.add_function(wrap_pyfunction!(warnings, module)?)?;
    module.add_function(wrap_pyfunction!(reveal, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)
}
