//! `/metrics`, in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use witwire_host::{Attempt, Outcome, lock};

use super::Server;

/// In milliseconds, as an attempt's duration is.
const BUCKETS: [i64; 10] = [5, 25, 100, 250, 1000, 2500, 5000, 10_000, 30_000, 60_000];

#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

#[derive(Clone, Default)]
struct Counts {
    responses: BTreeMap<u16, u64>,
    targets: BTreeMap<Arc<str>, Attempts>,
    reloads: u64,
    failed_reloads: u64,
    is_stale: bool,
}

#[derive(Clone, Default)]
struct Attempts {
    outcomes: BTreeMap<Outcome, u64>,
    within: [u64; BUCKETS.len()],
    milliseconds: i64,
}

impl Metrics {
    pub fn count_response(&self, status: StatusCode) {
        *lock(&self.0).responses.entry(status.as_u16()).or_default() += 1;
    }

    pub fn count_attempt(&self, attempt: &Attempt) {
        let (mut counts, duration) = (lock(&self.0), attempt.duration_ms.unwrap_or_default());
        let attempts = counts.targets.entry(attempt.target.clone()).or_default();
        *attempts.outcomes.entry(attempt.outcome).or_default() += 1;
        attempts.milliseconds += duration;
        for (count, limit) in attempts.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(duration < limit);
        }
    }

    pub fn count_reload(&self, succeeded: bool) {
        let mut counts = lock(&self.0);
        counts.is_stale = !succeeded;
        *if succeeded { &mut counts.reloads } else { &mut counts.failed_reloads } += 1;
    }
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.text += &format!("# HELP witwire_{name} {help}\n# TYPE witwire_{name} {kind}\n");
        self.family = name;
        self
    }

    /// `rest` is a suffix of the family's name, and labels.
    fn sample(&mut self, rest: &str, value: impl std::fmt::Display) -> &mut Self {
        self.text += &format!("witwire_{}{rest} {value}\n", self.family);
        self
    }
}

pub async fn page(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let (counts, mut page) = (lock(&server.metrics.0).clone(), Page::default());
    let label = |name: &str| {
        let escaped = name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!("target=\"{escaped}\"")
    };
    let seconds = |milliseconds: i64| milliseconds as f64 / 1000.0;

    page.family("http_responses_total", "counter", "Responses of this server.");
    for (status, count) in &counts.responses {
        page.sample(&format!("{{status=\"{status}\"}}"), count);
    }
    page.family("attempts_total", "counter", "Attempts that this server has finished.");
    for (name, attempts) in &counts.targets {
        for (outcome, count) in &attempts.outcomes {
            page.sample(&format!("{{{},outcome=\"{outcome}\"}}", label(name)), count);
        }
    }
    page.family("attempt_duration_seconds", "histogram", "From an attempt's start to its outcome.");
    for (name, attempts) in &counts.targets {
        let (target, all) = (label(name), attempts.outcomes.values().sum::<u64>());
        for (limit, count) in BUCKETS.into_iter().zip(attempts.within) {
            page.sample(&format!("_bucket{{{target},le=\"{}\"}}", seconds(limit)), count);
        }
        page.sample(&format!("_bucket{{{target},le=\"+Inf\"}}"), all)
            .sample(&format!("_sum{{{target}}}"), seconds(attempts.milliseconds))
            .sample(&format!("_count{{{target}}}"), all);
    }
    let (at_work, waiting) = server.admission.load();
    page.family("requests_in_flight", "gauge", "Requests at work.").sample("", at_work);
    page.family("requests_queued", "gauge", "Requests that wait for a slot.").sample("", waiting);
    page.family("conversations", "gauge", "Conversations that wait for their next turn.")
        .sample("", server.conversations.idle());
    page.family("reloads_total", "counter", "Reloads of the config and the plugins.")
        .sample("{result=\"loaded\"}", counts.reloads)
        .sample("{result=\"failed\"}", counts.failed_reloads);
    page.family("reload_failing", "gauge", "1 if the latest reload failed.")
        .sample("", u8::from(counts.is_stale));
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.text)
}
