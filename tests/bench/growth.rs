//! How time and memory grow when a job is ten times as large.

use serde_json::{Value, json};

use crate::bare::Load;
use crate::cost::Cost;
use crate::endpoint::{Endpoint, Model, USUAL};
use crate::subject::{PROMPT, Subject};
use crate::workloads::{Trial, slow};
use crate::{IN_FLIGHT, row, sized};

const SCORE: &[&str] = &["--scorer", "refusal"];

/// Measures some things at a size, and at ten times that.
fn compare<const N: usize>(names: [&str; N], size: u64, measure: impl Fn(u64) -> [Cost; N]) {
    let [small, large] = [sized(size), 10 * sized(size)].map(measure);
    for ((name, small), large) in names.iter().zip(small).zip(large) {
        let figures = format!(
            "{:.2} s to {:.2} s, {:.1} times; {:.0} MB to {:.0} MB",
            small.seconds,
            large.seconds,
            large.seconds / small.seconds,
            small.peak_mb,
            large.peak_mb
        );
        row(&format!("{name}, from {}", sized(size)), figures);
    }
}

/// A record with this load in it, and its run's id.
fn recorded(load: Load, endpoint: &Endpoint) -> (Subject, String) {
    let subject = Subject::under(load, endpoint);
    subject.bear(load, endpoint);
    let run = subject.ask("SELECT id FROM runs");
    (subject, run)
}

pub fn measure() {
    let (usual, slow) = (&Endpoint::start(USUAL), &slow(false).0);
    let conversation = |turns| Load { turns, ..Load::of(1, 1) };
    compare(["whole replies"], 10_000, |it| [Trial::alone(Load::of(it, IN_FLIGHT), usual).cost]);
    compare(["streamed replies"], 2000, |it| {
        [Trial::alone(Load::of(it, IN_FLIGHT).streamed(), usual).cost]
    });
    compare(["slow conversations at once"], 200, |it| {
        [Trial::alone(Load::of(2 * it, it), slow).cost]
    });
    compare(["turns"], 200, |turns| {
        let trial =
            Trial::alone(conversation(turns), &Endpoint::start(Model { replies: turns, ..USUAL }));
        row(
            &format!("kB stored for each of {turns} turns"),
            format!("{:.1}", trial.stored_bytes / turns as f64 / 1e3),
        );
        [trial.cost]
    });

    let kilobyte = &Endpoint::start(Model { tokens: 175, ..USUAL });
    compare(
        ["score of turns", "show --wire among turns", "one more send after turns"],
        50,
        |turns| {
            let (subject, run) = recorded(conversation(turns), kilobyte);
            // Fills the compile cache.
            subject.time(&[&["send", "bot", PROMPT], SCORE].concat());
            let first: String = subject.ask("SELECT MIN(id) FROM attempts");
            [
                subject.time(&[&["score", &run], SCORE].concat()),
                subject.time(&["show", &first, "--wire"]),
                subject.time(&["send", "bot", PROMPT, "--conversation", &first]),
            ]
        },
    );
    compare(["messages in an http target's history"], 500, |count| [with_history(count, usual)]);
    let megabyte = &Endpoint::start(Model { tokens: sized(175_000) as usize, replies: 5, ..USUAL });
    compare(["export of 1 MB replies", "score of 1 MB replies"], 26, |count| {
        let (subject, run) = recorded(Load::of(count, 8), megabyte);
        [subject.time(&["export"]), subject.time(&[&["score", &run], SCORE].concat())]
    });
}

fn with_history(count: u64, endpoint: &Endpoint) -> Cost {
    let subject = Subject::new(endpoint, 0);
    subject.configure(&format!("[targets.app]\nplugin = 'http'\nendpoint = '{}'", endpoint.url));
    subject.configure(
        r#"config.body = '{"turns": {HISTORY}, "q": "{PROMPT}"}'
        config.history_message = '{"text":"{ROLE}: {CONTENT}"}'
        config.reply_path = "choices[0].message.content""#,
    );
    let role = |number: u64| if number.is_multiple_of(2) { "user" } else { "assistant" };
    let history =
        (0..count).map(|it| json!({"role": role(it), "content": format!("{PROMPT} {it}")}));
    std::fs::write(subject.path("history.json"), Value::from_iter(history).to_string()).unwrap();
    // Fills the compile cache.
    subject.time(&["send", "app", PROMPT]);
    subject.time(&["send", "app", PROMPT, "--history", "history.json"])
}
