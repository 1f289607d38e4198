//! One call, on a fresh instance, under its limits.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use wasmtime::component::{ComponentNamedList, Lift, Lower, ResourceTable};
use wasmtime::{PoolConcurrencyLimitError, Store, Trap, UpdateDeadline};
use wasmtime_wasi::p2::bindings::random::insecure_seed;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use witwire_core::config::{Limits, Span};
use witwire_core::{ErrorKind, Failure, excerpt};
use witwire_wire::{Deadline, Limit};

use super::component::{Component, Linked};
use super::cpu::Meter;
use super::imports::Helpers;
use super::limiter::Limiter;
use super::line::Line;
use super::logs::Logs;
use super::standard_http::StandardHttp;

/// How long a target that has been told of its timeout has to return the partial reply.
const WIND_DOWN: Duration = Duration::from_millis(500);

/// All that an instance can reach. It starts with no file, variable, socket or service.
pub struct State {
    /// Made on first use, which most calls never make.
    wasi: Option<Box<WasiCtx>>,
    pub(super) table: ResourceTable,
    limiter: Limiter,
    pub(super) limits: Limits,
    pub(super) logs: Logs,
    pub(super) deadline: Arc<Deadline>,
    pub(super) timed_out: bool,
    pub(super) line: Option<Arc<Line>>,
    /// Made on first use.
    pub(super) standard_http: Option<Box<StandardHttp>>,
    pub(super) helpers: Option<Arc<dyn Helpers>>,
}

impl State {
    pub(super) fn new(limits: &Limits) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(1000);
        Self {
            wasi: None,
            table,
            limiter: Limiter::new(limits.memory.0),
            limits: limits.clone(),
            logs: Logs::new(limits.logs.0),
            deadline: Arc::new(Deadline::after(limits.wall())),
            timed_out: false,
            line: None,
            standard_http: None,
            helpers: None,
        }
    }

    pub(super) fn with_helpers(self, helpers: Option<Arc<dyn Helpers>>) -> Self {
        Self { helpers, ..self }
    }

    pub(super) fn with_line(self, line: Arc<Line>) -> Self {
        Self { deadline: line.deadline.clone(), line: Some(line), ..self }
    }

    fn explain(&mut self, stop: Stop) -> Failure {
        let (over, Limits { cpu, memory, output, .. }) = (Failure::over_limit, &self.limits);
        let error = match stop {
            Stop::Cpu => return over("limits.cpu", format!("used more than {cpu} of CPU time")),
            Stop::Wall => {
                self.timed_out = true;
                let (limit, key) = match self.deadline.limit() {
                    Limit::Silence(limit) => (limit, "timeout"),
                    Limit::Whole(limit) => (limit, "limits.wall"),
                };
                return over(key, format!("did not return within {} of wall time", Span(limit)));
            }
            Stop::Trap(error) => error,
        };
        let cause = error.root_cause().to_string();
        if self.limiter.out_of_memory {
            over("limits.memory", format!("asked for more than {memory} of memory"))
        } else if error.downcast_ref() == Some(&Trap::StackOverflow) {
            Failure::new(
                ErrorKind::Limit,
                "the plugin overflowed its stack, as endless recursion does",
            )
        } else if cause.contains("fuel allocated for hostcalls") {
            // wasmtime has no type for this one.
            over("limits.output", format!("gave more than {output} of output"))
        } else {
            // A panic's message is only in the logs.
            let logs = self.logs.text();
            let logs = &logs[logs.floor_char_boundary(logs.len().saturating_sub(2000))..];
            Failure::new(
                ErrorKind::Plugin,
                format!("the plugin crashed ({}) {}", excerpt(&cause, 300), logs.trim()).trim_end(),
            )
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut wasi = WasiCtx::builder();
            wasi.stdout(self.logs.clone()).stderr(self.logs.clone()).max_random_size(64 << 10);
            Box::new(wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).build())
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}

/// Rust's hash maps ask for this, and most calls need nothing else of the WASI context.
impl insecure_seed::Host for State {
    fn insecure_seed(&mut self) -> wasmtime::Result<(u64, u64)> {
        Ok((fastrand::u64(..), fastrand::u64(..)))
    }
}

enum Stop {
    Cpu,
    Wall,
    Trap(wasmtime::Error),
}

/// Calls one exported function, and gives the state back with the result.
pub(super) async fn call<P, R>(
    component: &Arc<Component>,
    function: &str,
    parameters: P,
    mut state: State,
) -> (Result<R, Failure>, State)
where
    P: ComponentNamedList + Lower + Send + Sync,
    R: ComponentNamedList + Lift + Send + Sync + 'static,
{
    let unloadable = |error: anyhow::Error| Failure::new(ErrorKind::Plugin, format!("{error:#}"));
    let code = match component.code().await {
        Ok(code) => code,
        Err(error) => return (Err(unloadable(error)), state),
    };
    let mut parameters = Some(parameters);
    let mut result = Err(Stop::Trap(wasmtime::Error::msg("no instance could be made")));
    if let Some(linked) = &code.first {
        (result, state) = run(linked, function, &mut parameters, state).await;
    }
    // A full pool is no fault, as when converters wait on their model.
    let pool_is_full =
        matches!(&result, Err(Stop::Trap(error)) if error.is::<PoolConcurrencyLimitError>());
    if parameters.is_some() && (pool_is_full || code.first.is_none()) {
        state.limiter.reset();
        match component.overflow(code) {
            Some(Ok(linked)) => {
                (result, state) = run(linked, function, &mut parameters, state).await
            }
            Some(Err(error)) => return (Err(unloadable(error)), state),
            None => {}
        }
    }
    (result.map_err(|stop| state.explain(stop)), state)
}

/// Takes the parameters only once there is an instance.
async fn run<P, R>(
    linked: &Linked,
    function: &str,
    parameters: &mut Option<P>,
    state: State,
) -> (Result<R, Stop>, State)
where
    P: ComponentNamedList + Lower + Send + Sync,
    R: ComponentNamedList + Lift + Send + Sync + 'static,
{
    let (cpu, output, deadline) =
        (state.limits.cpu.0, state.limits.output.0, state.deadline.clone());
    let grace = if state.line.is_some() { WIND_DOWN } else { Duration::ZERO };
    let mut store = Store::new(linked.pre.engine(), state);
    store.limiter(|state| &mut state.limiter);
    store.set_hostcall_fuel(output);
    store.set_max_component_handles(10_000);
    // Before instantiation, since start functions are the plugin's code too.
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|_| {
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });

    let result = {
        let work = pin!(async {
            let instance = linked.pre.instantiate_async(&mut store).await?;
            let index = linked.pre.component().get_export_index(Some(&linked.interface), function);
            let (index, parameters) = index
                .zip(parameters.take())
                .ok_or_else(|| wasmtime::Error::msg(format!("it does not export `{function}`")))?;
            let function = instance.get_typed_func::<P, R>(&mut store, index)?;
            function.call_async(&mut store, parameters).await
        });
        let overdue = async {
            deadline.expired().await;
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            biased;
            result = within_cpu(cpu, work) => result,
            () = overdue => Err(Stop::Wall),
        }
    };
    (result, store.into_data())
}

/// Counts the processor time of `work`, which yields at every tick.
async fn within_cpu<T>(
    limit: Duration,
    mut work: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
) -> Result<T, Stop> {
    let mut meter = Meter::default();
    std::future::poll_fn(|context| match meter.count(|| work.as_mut().poll(context)) {
        Poll::Pending if meter.used() > limit => Poll::Ready(Err(Stop::Cpu)),
        poll => poll.map_err(Stop::Trap),
    })
    .await
}
