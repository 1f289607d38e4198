//! The benchmark of `docs/benchmark.md`. `cargo bench -- NAME...` runs only those parts, and
//! `--quick` runs them once at a hundredth of their size, to see that they work.

mod bare;
mod cost;
mod endpoint;
mod growth;
mod languages;
mod peer;
mod python;
mod subject;
mod workers;
mod workloads;

use cost::Cost;
use endpoint::{Endpoint, TERSE};
use subject::Subject;

const IN_FLIGHT: u64 = 32;
const ROUNDS: usize = 3;

/// A name, whether it runs by default, and the measurement.
const PARTS: [(&str, bool, fn()); 8] = [
    ("replies", true, workloads::replies),
    ("slow", true, workloads::slow_model),
    ("turns", true, workloads::long_conversation),
    ("gateway", true, workloads::gateway),
    ("growth", true, growth::measure),
    ("languages", false, languages::measure),
    ("python", false, python::measure),
    ("workers", false, workers::measure),
];

fn main() {
    cost::stand_between();
    let _ = rlimit::increase_nofile_limit(1 << 16);
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    // Fills the compile cache.
    Subject::new(&Endpoint::start(TERSE), 1).run();
    for (name, by_default, measure) in PARTS {
        if wanted.iter().any(|wanted| wanted == name) || (wanted.is_empty() && by_default) {
            println!("\n[{name}]");
            measure();
        }
    }
}

fn is_quick() -> bool {
    std::env::args().any(|argument| argument == "--quick")
}

fn sized(count: u64) -> u64 {
    if is_quick() { count.div_ceil(100) } else { count }
}

fn rounds<T>(count: usize, measure: impl FnMut() -> T) -> Vec<T> {
    std::iter::repeat_with(measure).take(if is_quick() { 1 } else { count }).collect()
}

fn median<T>(rounds: &[T], pick: impl Fn(&T) -> f64) -> f64 {
    let mut values: Vec<_> = rounds.iter().map(pick).collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The median of the rounds, with the least and the most.
fn spread<T>(rounds: &[T], pick: impl Fn(&T) -> f64) -> String {
    let (middle, values) = (median(rounds, &pick), || rounds.iter().map(&pick));
    let (least, most) = (values().fold(middle, f64::min), values().fold(middle, f64::max));
    let digits = usize::from(middle < 100.0) + usize::from(middle < 10.0);
    format!("{middle:.digits$} ({least:.digits$} to {most:.digits$})")
}

fn row(measure: &str, figures: String) {
    println!("{measure:<60}{figures}");
}

/// A run in a new memory, checked against what the endpoint counted.
fn checked_run(endpoint: &Endpoint, subject: &Subject, prompts: u64) -> Cost {
    let cost = subject.run();
    assert_eq!(endpoint.take_requests(), prompts);
    cost
}
