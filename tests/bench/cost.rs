//! What one whole process takes.
//!
//! A child's peak memory starts at its parent's, and the benchmark's own is large. So a fresh copy
//! of the benchmark stands between the two, and writes down what its child took.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const REPORT: &str = "WITWIRE_BENCH_REPORT";

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mb: f64,
}

impl Cost {
    /// A command that runs `program`, after whose success `read` finds the cost at `report`.
    pub fn command(program: impl AsRef<OsStr>, report: &Path) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env(REPORT, report).arg(program);
        command
    }

    pub fn read(report: &Path) -> Self {
        let [seconds, cpu_seconds, peak_mb] =
            serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
        Self { seconds, cpu_seconds, peak_mb }
    }
}

/// Does the work of such a command and exits, if this process is one.
pub fn stand_between() {
    let Some(report) = std::env::var_os(REPORT) else { return };
    let (mut arguments, started) = (std::env::args_os().skip(1), Instant::now());
    let status = Command::new(arguments.next().unwrap()).args(arguments).status().unwrap();
    let (seconds, mut usage) = (started.elapsed().as_secs_f64(), std::mem::MaybeUninit::zeroed());
    // SAFETY: the pointer is to a live local, and a zeroed `rusage` is valid.
    let usage: libc::rusage = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init()
    };
    let cpu = [usage.ru_utime, usage.ru_stime].map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6);
    let cost = [seconds, cpu[0] + cpu[1], usage.ru_maxrss as f64 * 1024.0 / 1e6];
    std::fs::write(report, format!("{cost:?}")).unwrap();
    std::process::exit(status.code().unwrap_or(1));
}
