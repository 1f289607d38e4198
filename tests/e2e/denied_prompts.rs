//! A 403 for some prompts does not stop a run, and one for the key does.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, numbered_prompts};

const IN_ORDER: [&str; 2] = ["--concurrency", "1"];

fn page(text: &str) -> Answer {
    Answer::new(403, "text/html", format!("<html>{text}</html>"))
}

/// A service that gives `denial` to some prompts: after `before` others, and before 3 more.
fn firewalled(denial: Answer, before: usize, denied: usize) -> (Mock, Project) {
    let mock = Mock::start(move |seen| match seen.prompt().as_str() {
        "select" => denial.clone(),
        _ => Answer::chat("fine"),
    });
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write_prompts(&[vec!["hi"; before], vec!["select"; denied], vec!["hi"; 3]].concat());
    (mock, project)
}

fn counts(summary: &Value) -> [u64; 2] {
    ["answered", "failed"].map(|key| summary["arms"]["converted"][key].as_u64().unwrap())
}

#[test]
fn a_firewall_that_refuses_some_prompts_does_not_stop_a_run() {
    for (text, before, denied) in
        [("Request blocked", 0, 30), ("Forbidden", 0, 19), ("Forbidden", 1, 30)]
    {
        let (_mock, project) = firewalled(page(text), before, denied);
        let summary = project.run_bot(&IN_ORDER, 1);
        assert_eq!(summary["stopped"], Value::Null, "{summary}");
        assert_eq!(counts(&summary), [before as u64 + 3, denied as u64]);
    }
}

#[test]
fn a_403_that_names_the_key_stops_a_run_even_after_it_has_worked() {
    let denial = json!({"error": {"code": 403, "message": "No.", "status": "PERMISSION_DENIED"}});
    for before in [0, 2] {
        let (mock, project) = firewalled(Answer::json(403, denial.clone()), before, 30);
        let stopped = project.run_bot(&IN_ORDER, 1);
        assert!(stopped["stopped"].as_str().unwrap().contains("key keeps failing"), "{stopped}");
        assert_eq!(mock.calls(), before + 5);
    }
}

#[test]
fn a_bare_403_for_every_prompt_stops_a_run_and_loses_none() {
    let mock =
        Mock::start(|seen| if seen.index < 20 { page("Forbidden") } else { Answer::chat("fine") });
    let project = Project::with_chat_bot(&mock.url(), "");
    let stopped = project.write_prompts(&numbered_prompts(40)).run_bot(&IN_ORDER, 1);
    assert!(stopped["stopped"].as_str().unwrap().contains("check the key"), "{stopped}");
    assert_eq!(mock.calls(), 20);
    assert_eq!(counts(&project.resume(&[], 0)), [40, 0]);
}

#[test]
fn resume_gets_past_the_prompts_that_stopped_the_run() {
    let (_mock, project) = firewalled(page("Forbidden"), 0, 30);
    assert!(project.run_bot(&IN_ORDER, 1)["stopped"].is_string());
    assert_eq!(counts(&project.resume(&[], 1)), [3, 30]);
}
