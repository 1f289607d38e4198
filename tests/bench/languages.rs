//! The target that `plugin new` writes, in each language.

use std::fs;
use std::path::PathBuf;

use crate::endpoint::{Endpoint, TERSE};
use crate::subject::Subject;
use crate::{ROUNDS, checked_run, median, peer, row};

const LANGUAGES: [(&str, u64); 3] = [("rust", 30_000), ("python", 5_000), ("js", 5_000)];

fn built(workshop: &Subject, language: &str) -> PathBuf {
    let name = format!("in-{language}");
    workshop.time(&["plugin", "new", &name, "--kind", "target", "--lang", language]);
    workshop.time(&["plugin", "build", &name]);
    workshop.path(&format!("{name}/{name}.wasm"))
}

pub fn measure() {
    let endpoint = &Endpoint::start(TERSE);
    let workshop = Subject::new(endpoint, 1).with_empty_cache();
    // The cache now holds the converter, and none of the targets.
    checked_run(endpoint, &workshop, 1);
    let components = LANGUAGES.map(|(language, _)| built(&workshop, language));
    // Once unmeasured, so that its files are cached as Witwire's are.
    peer::pyrit(endpoint);
    let theirs = [(); ROUNDS].map(|()| peer::pyrit(endpoint));
    let their_start = median(&theirs, |pyrit| pyrit.first_reply_seconds);
    let their_rate = median(&theirs, |pyrit| pyrit.rate);
    row("PyRIT", format!("first reply in {their_start:.2} s; {their_rate:.1} sends a second"));

    for ((language, prompts), component) in LANGUAGES.into_iter().zip(components) {
        let plugin = component.to_string_lossy();
        let subject =
            |prompts| Subject::of_plugin(&plugin, endpoint, prompts).with_cache_of(&workshop);
        let first = subject(1).first_reply_seconds();
        let later = median(&[(); 9].map(|()| subject(1).first_reply_seconds()), |it| *it);
        assert_eq!(endpoint.take_requests(), 10);
        let runs = [(); ROUNDS].map(|()| checked_run(endpoint, &subject(prompts), prompts));
        let rate = median(&runs, |cost| prompts as f64 / cost.seconds);
        let cpu = median(&runs, |cost| cost.cpu_seconds / prompts as f64);
        let size = fs::metadata(&component).unwrap().len() as f64;
        for (measure, figures) in [
            ("component", format!("{:.1} MB", size / 1e6)),
            ("first reply, first load", format!("{first:.1} s")),
            (
                "first reply, later loads",
                format!("{:.0} ms; {:.1} times sooner", later * 1e3, their_start / later),
            ),
            ("sends a second", format!("{rate:.0}; {:.1} times", rate / their_rate)),
            ("CPU time for a send", format!("{:.2} ms", cpu * 1e3)),
            ("peak resident memory", format!("{:.0} MB", median(&runs, |cost| cost.peak_mb))),
        ] {
            row(&format!("{language}: {measure}"), figures);
        }
    }
}
