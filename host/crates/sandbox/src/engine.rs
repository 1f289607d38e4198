//! The wasmtime engines: a pool for speed, and on-demand instances for whatever does not fit in it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Result;
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, WasmFeatures,
};
use wasmtime_wasi::p2::bindings::random::insecure_seed;
use witwire_core::{Environment, Notify};

use super::bindings::EveryKind;
use super::cache::Cache;
use super::instance::State;

/// How often a running plugin yields, which is when its limits are checked.
const TICK: Duration = Duration::from_millis(10);
/// Each slot reserves 4 GiB of address space, of which there are about 128 TiB.
const MOST_SLOTS: usize = 2048;

/// An engine with its linker.
pub struct Lane {
    pub engine: Engine,
    pub linker: Linker<State>,
}

pub struct Sandbox {
    /// Pooled, unless the address space is not there.
    pub(super) first: Lane,
    /// On-demand, and made when first needed. It runs the same compiled code.
    overflow: Option<OnceLock<Result<Lane, String>>>,
    pub(super) cache: Cache,
    /// Tells apart code from different wasmtime versions, settings and processors.
    pub(super) code_tag: String,
    pub(super) notify: Notify,
}

impl Sandbox {
    /// A sandbox with room in its pool for as many calls as the environment expects.
    pub fn new(environment: &Environment) -> Result<Self> {
        let slots = (environment.concurrency + 2).min(MOST_SLOTS);
        let pooled = Engine::new(config().allocation_strategy(pool(slots as u32)));
        let (engine, overflow) = match pooled {
            Ok(engine) => (engine, Some(OnceLock::new())),
            // Under `ulimit -v`, even one 4 GiB reservation is too many, so bounds are checked in code.
            Err(_) => (
                Engine::new(
                    config()
                        .memory_reservation(0)
                        .memory_guard_size(64 << 10)
                        .memory_reservation_for_growth(4 << 20),
                )?,
                None,
            ),
        };
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self {
            first: Lane::new(engine)?,
            overflow,
            cache: Cache::open(environment),
            code_tag: format!("{:016x}", hasher.finish()),
            notify: environment.notify.clone(),
        })
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    pub(super) fn overflow(&self) -> Option<Result<&Lane>> {
        let make = || Lane::new(Engine::new(&config())?);
        let lane =
            self.overflow.as_ref()?.get_or_init(|| make().map_err(|error| format!("{error:#}")));
        Some(lane.as_ref().map_err(|error| anyhow::anyhow!("{error}")))
    }
}

impl Lane {
    fn new(engine: Engine) -> Result<Self> {
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        linker.allow_shadowing(true);
        insecure_seed::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
        super::standard_http::add_to_linker(&mut linker)?;
        EveryKind::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
        let weak = engine.weak();
        std::thread::Builder::new().name("epochs".into()).stack_size(64 << 10).spawn(
            move || {
                while let Some(engine) = weak.upgrade() {
                    engine.increment_epoch();
                    drop(engine);
                    std::thread::sleep(TICK);
                }
            },
        )?;
        Ok(Self { engine, linker })
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).concurrency_support(false);
    config.wasm_features(WasmFeatures::MEMORY64 | WasmFeatures::THREADS | WasmFeatures::GC, false);
    // Plugins are stripped, so these would cost start-up time and say nothing.
    config.wasm_backtrace_max_frames(None).generate_address_map(false);
    config
}

fn pool(slots: u32) -> InstanceAllocationStrategy {
    let mut pool = PoolingAllocationConfig::new();
    // A Python guest has 14 core instances and 2 tables.
    pool.total_component_instances(slots).total_core_instances(slots * 16).total_tables(slots * 2);
    pool.total_memories(slots).total_stacks(slots).max_unused_warm_slots(slots);
    // Resetting the pages that a call dirtied, in place, is cheaper than giving them back.
    // A Python call dirties between one and two MiB.
    pool.pagemap_scan(Enabled::Auto).table_keep_resident(64 << 10);
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.linear_memory_keep_resident(4 << 20);
    }
    InstanceAllocationStrategy::Pooling(pool)
}
