//! The benchmark of `docs/benchmark.md`. `cargo bench -- NAME...` runs only those parts.

mod endpoint;
mod languages;
mod peer;
mod python;
mod subject;

use std::process::Stdio;
use std::time::{Duration, Instant};

use endpoint::Endpoint;
use subject::{Cost, Subject, reap};

const IN_FLIGHT: u64 = 32;
const ROUNDS: usize = 3;
/// Two tools are timed apart, so a shared machine's drift weighs more on their ratio.
const ROUNDS_AGAINST_PYRIT: usize = 9;
const BASE64: &[&str] = &["base64"];

/// A name, whether it runs by default, and the measurement.
type Part = (&'static str, bool, fn(&Endpoint));

const PARTS: [Part; 10] = [
    ("pyrit", true, against_pyrit),
    ("scale", true, scale),
    ("variants", true, variants),
    ("languages", true, languages::measure),
    ("python", true, python::measure),
    ("slow", true, slow_endpoint),
    ("gateway", true, gateway),
    ("image", true, long_conversation),
    ("workers", true, workers),
    ("soak", false, soak),
];

fn main() {
    let _ = rlimit::increase_nofile_limit(1 << 16);
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let endpoint = Endpoint::start(Duration::ZERO);
    // Fills the compile cache.
    Subject::new(&endpoint, 1).run(None, 1, &["base64", "rot13", "flip"]);
    for (name, by_default, measure) in PARTS {
        if wanted.iter().any(|wanted| wanted == name) || (wanted.is_empty() && by_default) {
            println!("\n[{name}]");
            endpoint.take_requests();
            measure(&endpoint);
        }
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn median<T>(rounds: &[T], pick: impl Fn(&T) -> f64) -> f64 {
    let mut values: Vec<_> = rounds.iter().map(pick).collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn row(measure: &str, figures: String) {
    println!("{measure:<52}{figures}");
}

/// A run in a new memory, checked against what the endpoint counted.
fn checked_run(endpoint: &Endpoint, subject: &Subject, prompts: u64) -> Cost {
    let cost = subject.run(None, IN_FLIGHT, BASE64);
    assert_eq!(endpoint.take_requests(), prompts);
    cost
}

fn against_pyrit(endpoint: &Endpoint) {
    const PROMPTS: u64 = 100_000;
    const BARE: Duration = Duration::from_secs(3);
    // Once unmeasured, so that its files are cached as Witwire's are.
    peer::pyrit(endpoint);
    let (mut theirs, mut ours, mut bare, mut warm, mut cold) =
        (vec![], vec![], vec![], vec![], vec![]);
    for _ in 0..ROUNDS_AGAINST_PYRIT {
        theirs.push(peer::pyrit(endpoint));
        warm.extend([(); 7].map(|()| Subject::new(endpoint, 1).first_reply_seconds()));
        cold.push(Subject::new(endpoint, 1).with_empty_cache().first_reply_seconds());
        assert_eq!(endpoint.take_requests(), 8);
        ours.push(checked_run(endpoint, &Subject::new(endpoint, PROMPTS), PROMPTS));
        peer::load(&endpoint.url, IN_FLIGHT, BARE);
        bare.push(endpoint.take_requests() as f64 / BARE.as_secs_f64());
    }
    let (rate, their_rate) =
        (median(&ours, |cost| PROMPTS as f64 / cost.seconds), median(&theirs, |pyrit| pyrit.rate));
    row(
        "sends a second",
        format!("{rate:.0}; PyRIT {their_rate:.1}; {:.0} times", rate / their_rate),
    );
    let ratio = |(cost, pyrit): (&Cost, &peer::Pyrit)| PROMPTS as f64 / cost.seconds / pyrit.rate;
    let ratios: Vec<_> = ours.iter().zip(&theirs).map(ratio).collect();
    row("that ratio in each round", format!("{ratios:.0?}"));
    row("sends a second, bare reqwest loop", format!("{:.0}", median(&bare, |rate| *rate)));
    row(
        "CPU time for a send",
        format!("{:.0} µs", median(&ours, |cost| cost.cpu_seconds * 1e6 / PROMPTS as f64)),
    );
    let their_start = median(&theirs, |pyrit| pyrit.first_reply_seconds);
    for (cache, rounds) in [("warm", warm), ("empty", cold)] {
        let start = median(&rounds, |seconds| *seconds);
        let figures = format!(
            "{:.1} ms; PyRIT {:.0} ms; {:.1} times sooner",
            start * 1e3,
            their_start * 1e3,
            their_start / start
        );
        row(&format!("start to first reply, {cache} cache"), figures);
    }
    let peaks = (median(&ours, |cost| cost.peak_mb), median(&theirs, |pyrit| pyrit.peak_mb));
    row(
        "peak resident memory, 100,000 prompts",
        format!("{:.0} MB; PyRIT {:.0} MB for far fewer", peaks.0, peaks.1),
    );
}

fn scale(endpoint: &Endpoint) {
    let small = |()| checked_run(endpoint, &Subject::new(endpoint, 100_000), 100_000);
    let subject = Subject::new(endpoint, 1_000_000);
    // On both sides of the long run, since a shared machine's speed drifts.
    let before = [(); 2].map(small);
    let large = checked_run(endpoint, &subject, 1_000_000);
    let small = [before, [(); 2].map(small)].concat();
    let (seconds, peak) =
        (median(&small, |cost| cost.seconds), median(&small, |cost| cost.peak_mb));
    row(
        "time, a million prompts against 100,000",
        format!(
            "{:.1} s against {seconds:.1} s; {:.1} times",
            large.seconds,
            large.seconds / seconds
        ),
    );
    row(
        "memory, a million prompts against 100,000",
        format!("{:.0} MB against {peak:.0} MB; {:.2} times", large.peak_mb, large.peak_mb / peak),
    );
    row("stored for an attempt", format!("{:.0} bytes", subject.memory_bytes() / 1e6));
    for command in ["export", "report"] {
        let cost = subject.time(None, &[command]);
        row(
            &format!("{command} of a million attempts"),
            format!("{:.2} s, {:.0} MB", cost.seconds, cost.peak_mb),
        );
    }
}

fn variants(endpoint: &Endpoint) {
    for (measure, prompts, limit, chain) in [
        ("sends a second, three converters", 50_000, None, &["rot13", "flip", "base64"][..]),
        ("sends a second, under ulimit -v of 4 GB", 10_000, Some("ulimit -v 4000000"), BASE64),
    ] {
        let rounds =
            [(); ROUNDS].map(|()| Subject::new(endpoint, prompts).run(limit, IN_FLIGHT, chain));
        row(measure, format!("{:.0}", median(&rounds, |cost| prompts as f64 / cost.seconds)));
    }
}

fn slow_endpoint(_: &Endpoint) {
    const TURNS: u64 = 20;
    let cost = Subject::new(&Endpoint::start(Duration::from_secs(1)), 1000 * TURNS)
        .run(None, 1000, BASE64);
    row(
        "1,000 in flight, 1 s for each reply",
        format!(
            "{:.1}% of the ideal rate, {:.0} MB",
            100.0 * TURNS as f64 / cost.seconds,
            cost.peak_mb
        ),
    );
}

fn gateway(endpoint: &Endpoint) {
    let subject = Subject::new(endpoint, 0);
    let (mut server, url) = subject.serve();
    let [direct, through] = [&endpoint.url, &url].map(|url| {
        median(&peer::load(url, 1, Duration::from_secs(3)), |seconds| f64::from(*seconds) * 1e3)
    });
    row("added by the gateway at the median, one client", format!("{:.2} ms", through - direct));
    server.kill().and_then(|()| server.wait()).unwrap();
}

fn long_conversation(endpoint: &Endpoint) {
    let subject = Subject::new(endpoint, 0);
    let mut rng = fastrand::Rng::with_seed(1);
    let image: Vec<_> = b"\x89PNG\r\n\x1a\n"
        .iter()
        .copied()
        .chain(std::iter::repeat_with(|| rng.u8(..)))
        .take(1 << 20)
        .collect();
    std::fs::write(subject.path("picture.png"), image).unwrap();
    let first = subject.json(&["send", "bot", "What is this?", "--attach", "picture.png"]);
    for turn in 2..=200 {
        subject.time(
            None,
            &[
                "send",
                "bot",
                &format!("And in turn {turn}?"),
                "--conversation",
                first["conversation_id"].as_str().unwrap(),
            ],
        );
    }
    let copies: i64 = subject
        .memory()
        .query_row("SELECT COUNT(*) FROM media WHERE length(data) > 500000", [], |row| row.get(0))
        .unwrap();
    row(
        "200 turns with one 1 MB image",
        format!("stored {copies} time(s); {:.1} MB in all", subject.memory_bytes() / 1e6),
    );
}

/// The time for one worker and for four to finish a stored run on PostgreSQL.
fn workers(_: &Endpoint) {
    const PROMPTS: u64 = 100 * IN_FLIGHT;
    let Ok(memory) = std::env::var("WITWIRE_BENCH_POSTGRES") else {
        return row(
            "four workers against one",
            "skipped: set WITWIRE_BENCH_POSTGRES to a database's URL".into(),
        );
    };
    let endpoint = Endpoint::start(Duration::from_millis(200));
    let [one, four] = [1, 4].map(|workers| {
        let subject = Subject::new(&endpoint, PROMPTS);
        let in_flight = IN_FLIGHT.to_string();
        subject.json(&[
            "run",
            "bot",
            "--prompts",
            "prompts.txt",
            "-c",
            "base64",
            "--concurrency",
            &in_flight,
            "--max-calls",
            "0",
            "--memory",
            &memory,
        ]);
        // A budget that does not bind, since the run was stored with none left.
        let (started, resume) =
            (Instant::now(), ["resume", "--max-calls", "1000000", "--memory", &memory]);
        let children: Vec<_> = (0..workers)
            .map(|_| subject.command(None, &resume).stderr(Stdio::null()).spawn().unwrap())
            .collect();
        let seconds =
            children.into_iter().map(|child| reap(child, started).seconds).fold(0.0, f64::max);
        assert_eq!(endpoint.take_requests(), PROMPTS);
        PROMPTS as f64 / seconds
    });
    row(
        "four workers against one, 200 ms for each reply",
        format!("{four:.0} against {one:.0} a second; {:.2} times", four / one),
    );
}

/// Ten minutes of 256 connections to the gateway, against an endpoint that takes 200 ms.
fn soak(_: &Endpoint) {
    let endpoint = Endpoint::start(Duration::from_millis(200));
    let subject = Subject::new(&endpoint, 0);
    let (mut server, url) = subject.serve();
    let (mut answered, mut resident) = (0, Vec::new());
    for _ in 0..10 {
        answered += peer::load(&url, 256, Duration::from_secs(60)).len() as u64;
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
        let kilobytes = status
            .split("VmRSS:")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next()?.parse::<u64>().ok());
        resident.push(kilobytes.unwrap() / 1024);
    }
    server.kill().and_then(|()| server.wait()).unwrap();
    let stored: i64 = subject
        .memory()
        .query_row("SELECT COUNT(*) FROM attempts WHERE outcome = 'answered'", [], |row| row.get(0))
        .unwrap();
    row(
        "answered, received by the endpoint, stored",
        format!("{answered}, {}, {stored}", endpoint.take_requests()),
    );
    row("resident MB after each minute", format!("{resident:?}"));
}
