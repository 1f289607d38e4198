//! Measures the processor time of a call, so that a busy machine does not use up a plugin's limit.

use std::time::{Duration, Instant};

/// Asking for a thread's time is a system call, so the clock stands in for it up to here. Most
/// calls never get that far.
const BY_THE_CLOCK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Meter {
    used: Duration,
}

impl Meter {
    pub fn used(&self) -> Duration {
        self.used
    }

    /// Counts the time that this thread runs `work`.
    pub fn count<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let is_brief = self.used < BY_THE_CLOCK;
        let before = if is_brief { None } else { thread_time() };
        let started = Instant::now();
        let result = work();
        let elapsed = started.elapsed();
        let run = before.and_then(|before| Some(thread_time()?.saturating_sub(before)));
        self.used += elapsed.min(if is_brief { BY_THE_CLOCK } else { run.unwrap_or(elapsed) });
        result
    }
}

#[cfg(unix)]
fn thread_time() -> Option<Duration> {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().ok()
}

#[cfg(not(unix))]
fn thread_time() -> Option<Duration> {
    None
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn time_off_the_processor_is_not_counted() {
        let mut meter = Meter::default();
        for _ in 0..4 {
            meter.count(|| std::thread::sleep(BY_THE_CLOCK));
        }
        assert!((BY_THE_CLOCK..2 * BY_THE_CLOCK).contains(&meter.used()), "{:?}", meter.used());
    }
}
