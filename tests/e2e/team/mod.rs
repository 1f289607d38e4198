//! Memory that many processes share. The tests that need PostgreSQL are ignored by default;
//! `.ci/postgres test` starts a server and runs them.

mod connecting;
mod outages;
mod workers;

use std::collections::HashMap;

use serde_json::Value;
use witwire_testkit::{Attempt, Mock, Project};

const RESUME: &[&str] = &["--json", "resume"];

/// Another machine, which has the memory and nothing else.
fn machine(memory: &str) -> Project {
    Project::new().on_sqlite().env("WITWIRE_MEMORY", memory)
}

/// Asserts that each prompt has one final result and each request a row, and that a prompt was sent
/// again only after an attempt at it was interrupted. Gives how many were sent again.
#[track_caller]
fn assert_each_prompt_counts_once(attempts: &[Value], mock: &Mock, prompts: &[String]) -> usize {
    #[derive(Default)]
    struct Counts {
        answered: usize,
        interrupted: usize,
        rows: usize,
        received: usize,
    }
    let mut all = HashMap::<String, Counts>::new();
    for attempt in attempts {
        let counts = all.entry(attempt.sent().to_owned()).or_default();
        counts.rows += attempt.wire().len();
        if attempt["outcome"] == "interrupted" {
            assert_eq!(attempt["superseded"], true, "{attempt}");
            counts.interrupted += 1;
        } else {
            assert_eq!(attempt.is("answered").reply(), format!("re: {}", attempt.sent()));
            assert_eq!(attempt["superseded"], false, "{attempt}");
            counts.answered += 1;
        }
    }
    mock.prompts().into_iter().for_each(|prompt| all.entry(prompt).or_default().received += 1);
    assert_eq!(all.len(), prompts.len());
    for prompt in prompts {
        let Counts { answered, interrupted, rows, received } = all[prompt];
        assert_eq!(answered, 1, "{prompt}");
        assert!((1..=rows.min(1 + interrupted)).contains(&received), "{prompt}: {received} times");
    }
    mock.calls() - prompts.len()
}
