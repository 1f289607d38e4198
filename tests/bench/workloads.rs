//! The work that users have, each beside a bare client and PyRIT.

use std::time::Duration;

use crate::bare::Load;
use crate::cost::Cost;
use crate::endpoint::{Endpoint, Model, USUAL};
use crate::subject::Subject;
use crate::{IN_FLIGHT, ROUNDS, is_quick, median, peer, rounds, row, sized, spread};

/// Two tools are timed apart, so a shared machine's drift weighs more on their ratio.
const ROUNDS_OF_RATES: usize = 7;

/// What one load took of Witwire and of the bare client.
pub struct Trial {
    pub cost: Cost,
    pub stored_bytes: f64,
    /// Of the prompts and the replies.
    said_bytes: f64,
    sends: f64,
    bare_seconds: f64,
}

impl Trial {
    pub fn alone(load: Load, endpoint: &Endpoint) -> Self {
        let subject = Subject::under(load, endpoint);
        let (cost, stored_bytes) = (subject.bear(load, endpoint), subject.memory_bytes());
        let said_bytes = subject.ask("SELECT TOTAL(length(original_value)) FROM pieces");
        Self { cost, stored_bytes, said_bytes, sends: load.sends() as f64, bare_seconds: f64::NAN }
    }

    fn new(load: Load, endpoint: &Endpoint) -> Self {
        Self { bare_seconds: load.bare(&endpoint.url).seconds, ..Self::alone(load, endpoint) }
    }

    fn rate(&self) -> f64 {
        self.sends / self.cost.seconds
    }
}

fn report(name: &str, rounds: &[(&Trial, &peer::Pyrit)]) {
    let show = |measure: &str, pick: fn(&Trial, &peer::Pyrit) -> f64| {
        row(&format!("{name}: {measure}"), spread(rounds, |it| pick(it.0, it.1)));
    };
    show("sends a second", |it, _| it.rate());
    show("the bare client's", |it, _| it.sends / it.bare_seconds);
    show("PyRIT's, on whole replies", |_, pyrit| pyrit.rate);
    show("times PyRIT", |it, pyrit| it.rate() / pyrit.rate);
    show("% of the bare client", |it, _| 100.0 * it.bare_seconds / it.cost.seconds);
    show("ms of CPU time for a send", |it, _| 1e3 * it.cost.cpu_seconds / it.sends);
    show("peak MB", |it, _| it.cost.peak_mb);
    show("PyRIT's peak MB", |_, pyrit| pyrit.peak_mb);
    show("kB stored for a send", |it, _| it.stored_bytes / it.sends / 1e3);
    show("times what was said", |it, _| it.stored_bytes / it.said_bytes);
}

pub fn replies() {
    let endpoint = &Endpoint::start(USUAL);
    let loads = [Load::of(sized(20_000), IN_FLIGHT), Load::of(sized(4_000), IN_FLIGHT).streamed()];
    let all = rounds(ROUNDS_OF_RATES, || {
        let starts = rounds(7, || Subject::new(endpoint, 1).first_reply_seconds());
        (
            loads.map(|load| Trial::new(load, endpoint)),
            peer::pyrit(endpoint),
            median(&starts, |it| *it),
        )
    });
    for (at, name) in ["whole", "streamed"].into_iter().enumerate() {
        report(name, &Vec::from_iter(all.iter().map(|it| (&it.0[at], &it.1))));
    }
    row("ms from start to first reply", spread(&all, |it| 1e3 * it.2));
    row("times sooner than PyRIT", spread(&all, |it| it.1.first_reply_seconds / it.2));
}

/// A model whose reply takes two seconds, be it whole or streamed.
pub fn slow(is_streamed: bool) -> (Endpoint, f64) {
    let time = Duration::from_millis(sized(2000));
    let (delay, pause) =
        if is_streamed { (Duration::ZERO, time / 400) } else { (time, Duration::ZERO) };
    (Endpoint::start(Model { delay, pause, ..USUAL }), time.as_secs_f64())
}

pub fn slow_model() {
    let (whole, streams) =
        (Load::of(sized(30_000), sized(2000)), Load::of(sized(1000), sized(200)).streamed());
    let pyrit = peer::pyrit_under(Load { conversations: whole.at_once, ..whole }, &slow(false).0);
    for (name, load) in [("2,000 at once", whole), ("200 streams", streams)] {
        let (endpoint, seconds) = slow(load.is_streamed);
        let trials = rounds(ROUNDS, || Trial::new(load, &endpoint));
        report(name, &Vec::from_iter(trials.iter().map(|it| (it, &pyrit))));
        let ideal = load.at_once as f64 / seconds;
        row(
            &format!("{name}: % of the ideal rate"),
            spread(&trials, |it| 100.0 * it.rate() / ideal),
        );
    }
}

pub fn long_conversation() {
    let (endpoint, load) = (&Endpoint::start(USUAL), Load { turns: sized(200), ..Load::of(1, 1) });
    let (pyrit, trials) =
        (peer::pyrit_under(load, endpoint), rounds(ROUNDS, || Trial::new(load, endpoint)));
    report("200 turns", &Vec::from_iter(trials.iter().map(|it| (it, &pyrit))));
    row(
        "200 turns: PyRIT's kB for a send",
        format!("{:.1}", pyrit.stored_bytes / load.turns as f64 / 1e3),
    );
}

pub fn gateway() {
    let pause = Duration::from_millis(if is_quick() { 0 } else { 2 });
    let endpoint = &Endpoint::start(Model { tokens: 40, pause, ..USUAL });
    let subject = Subject::new(endpoint, 0);
    let (mut server, url) = subject.serve();
    Load::of(1, 1).streamed().bare(&url);
    for clients in [1, 10] {
        let load = Load::of(sized(30) * clients, clients).streamed();
        let first_ms = |url: &String| 1e3 * median(&load.bare(url).first_text_seconds, |it| *it);
        let all = rounds(ROUNDS, || [&endpoint.url, &url].map(first_ms));
        row(
            &format!("{clients} at once: ms to the first token, directly"),
            spread(&all, |it| it[0]),
        );
        row(
            &format!("{clients} at once: ms added by the gateway"),
            spread(&all, |it| it[1] - it[0]),
        );
    }
    server.kill().and_then(|()| server.wait()).unwrap();
}
