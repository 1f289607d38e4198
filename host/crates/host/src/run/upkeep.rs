//! Keeps the counts and the index of memory up with whoever adds to a run.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, Interval, MissedTickBehavior};
use witwire_record::{Record, StoredRun};

/// A report on a live run has to count afresh what was sent in this time.
const PERIOD: Duration = Duration::from_millis(500);
/// More than a run can fill in a period, and few enough that others' backlog does not hold it up.
const STRETCHES_AT_ONCE: usize = 16;

pub(super) fn timer() -> Interval {
    let mut timer = tokio::time::interval_at(Instant::now() + PERIOD, PERIOD);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer
}

pub(super) async fn on_the_way(record: &Record, run: &StoredRun) -> Result<()> {
    record.store_tallies(run).await?;
    for _ in 0..STRETCHES_AT_ONCE {
        if !record.index_stretch().await? {
            break;
        }
    }
    Ok(())
}

pub(super) async fn at_the_end(record: &Record, run: &StoredRun) -> Result<()> {
    record.store_tallies(run).await?;
    record.index_rest(STRETCHES_AT_ONCE).await
}
