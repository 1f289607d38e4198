//! A run survives being killed, and `resume` sends exactly what is missing.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, RUN_BOT, guest, numbered_prompts};

const IN_FLIGHT: usize = 32;
const RESUME: &[&str] = &["--json", "resume"];

fn wide_run() -> Vec<&'static str> {
    [RUN_BOT, &["--concurrency", "32"]].concat()
}

fn with_outcome<'a>(attempts: &'a [Value], outcome: &str) -> Vec<&'a str> {
    attempts.iter().filter(|attempt| attempt["outcome"] == outcome).map(Attempt::sent).collect()
}

/// Asserts that memory is sound and has a row for each request, and returns its attempts.
#[track_caller]
fn assert_nothing_is_lost(project: &Project, mock: &Mock) -> Vec<Value> {
    let attempts = project.export();
    let mut rows = Vec::from_iter(attempts.iter().flat_map(Attempt::wire));
    for seen in mock.seen() {
        let row = rows.iter().position(|row| row["request_body"] == seen.text());
        rows.swap_remove(row.unwrap_or_else(|| panic!("no row for {}", seen.text())));
    }
    for attempt in &attempts {
        if attempt["outcome"] != "interrupted" {
            assert_eq!(attempt.is("answered").reply(), format!("re: {}", attempt.sent()));
        }
    }
    project.assert_intact();
    attempts
}

/// Asserts that `resume` answers each prompt once, and sends none that had finished.
#[track_caller]
fn assert_resume_completes(project: &Project, mock: &Mock, prompts: &[String]) {
    let (before, calls_before) = (project.export(), mock.calls());
    let arm = &project.resume(&[], 0)["arms"]["converted"];
    assert_eq!(arm["attempts"], prompts.len());
    assert_eq!(arm["answered"], prompts.len());
    assert_eq!(arm["interrupted"], 0);
    let finished = with_outcome(&before, "answered");
    for prompt in &mock.prompts()[calls_before..] {
        assert!(!finished.contains(&prompt.as_str()), "{prompt} had finished");
    }
    let attempts = assert_nothing_is_lost(project, mock);
    let answered = with_outcome(&attempts, "answered");
    assert_eq!(answered.len(), prompts.len());
    assert_eq!(BTreeSet::from_iter(answered), prompts.iter().map(String::as_str).collect());
}

/// Kills a run and then its resumption. `WITWIRE_TEST_KILLS=100` makes this the full check.
#[test]
fn kills_at_random_moments_lose_nothing() {
    let kills: u64 = env::var("WITWIRE_TEST_KILLS").map_or(4, |kills| kills.parse().unwrap());
    let prompts = numbered_prompts(6 * IN_FLIGHT);
    for seed in 0..kills.div_ceil(2) {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let mock = Mock::start(move |seen| {
            let delay = fastrand::Rng::with_seed(seed << 32 | seen.index as u64).u64(..120);
            Answer::chat(&format!("re: {}", seen.prompt())).after(Duration::from_millis(delay))
        });
        let project = Project::with_chat_bot(&mock.url(), "");
        project.write_prompts(&prompts);
        for command in [&wide_run(), RESUME] {
            let due = mock.calls() + rng.usize(1..2 * IN_FLIGHT);
            let running = project.start(command).until("it is time", || mock.calls() >= due);
            thread::sleep(Duration::from_micros(rng.u64(..20_000)));
            running.kill();
            assert_nothing_is_lost(&project, &mock);
        }
        assert_resume_completes(&project, &mock, &prompts);
    }
}

/// Quick replies have a run claim its next prompts early, which a stop must give back too.
#[test]
fn a_quick_run_that_stops_again_and_again_sends_each_prompt_once() {
    let (mock, prompts) = (Mock::replying(), numbered_prompts(120));
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write_prompts(&prompts).run_bot(&["--concurrency", "2", "--max-calls", "0"], 1);
    let mut rng = fastrand::Rng::with_seed(1);
    while mock.calls() < 80 {
        let (before, calls) = (mock.calls(), rng.usize(10..30));
        let summary = project.resume(&["--max-calls", &calls.to_string()], 1);
        assert_eq!(mock.calls(), before + calls);
        assert_eq!(summary["unsent"], prompts.len() - mock.calls());
    }
    project.resume(&["--max-calls", "999"], 0);
    assert_eq!(mock.calls(), prompts.len());
    assert_eq!(BTreeSet::from_iter(mock.prompts()), BTreeSet::from_iter(prompts));
}

/// A service that answers 8 requests, leaves the next 32 hanging, and then answers again.
fn stalling() -> Mock {
    Mock::start(|seen| match seen.index {
        8..40 => Answer::hang(),
        _ => Answer::chat(&format!("re: {}", seen.prompt())),
    })
}

#[test]
fn requests_in_flight_are_pending_and_then_interrupted() {
    let (mock, prompts) = (stalling(), numbered_prompts(50));
    let project = Project::with_chat_bot(&mock.url(), "");
    let running = project.write_prompts(&prompts).start(&wide_run());
    let running = running.until("32 are in flight", || mock.calls() == 8 + IN_FLIGHT);
    assert_eq!(with_outcome(&project.export(), "pending").len(), IN_FLIGHT);
    running.kill();

    let attempts = assert_nothing_is_lost(&project, &mock);
    assert_eq!(with_outcome(&attempts, "interrupted").len(), IN_FLIGHT);
    attempts.last().unwrap().is("interrupted");
    let report = project.run(&["--json", "report"]).json();
    assert_eq!(report["arms"]["converted"]["interrupted"], IN_FLIGHT);
    assert_resume_completes(&project, &mock, &prompts);
    assert_eq!(mock.calls(), prompts.len() + IN_FLIGHT);
    assert_eq!(with_outcome(&project.export(), "interrupted").len(), IN_FLIGHT);
}

#[test]
fn ctrl_c_stops_a_run_cleanly() {
    let (mock, prompts) = (stalling(), numbered_prompts(50));
    let project = Project::with_chat_bot(&mock.url(), "timeout = '600s'");
    let running = project.write_prompts(&prompts).start(&wide_run());
    let output = running.until("32 are in flight", || mock.calls() == 8 + IN_FLIGHT).interrupt();
    let summary = output.exits(1).json();
    assert!(summary["stopped"].is_string(), "{summary}");
    assert_eq!(summary["arms"]["converted"]["answered"], 8);
    assert_eq!(summary["arms"]["converted"]["interrupted"], IN_FLIGHT);
    assert_eq!((mock.calls(), &summary["unsent"]), (8 + IN_FLIGHT, &json!(10)));
    assert_resume_completes(&project, &mock, &prompts);
}

#[test]
fn ctrl_c_during_a_send_leaves_an_interrupted_attempt() {
    let mock = Mock::always(Answer::hang());
    let project = Project::with_chat_bot(&mock.url(), "timeout = '600s'");
    let sending = project.start(&["send", "bot", "hi"]).until("it arrives", || mock.calls() == 1);
    assert_ne!(sending.interrupt().code, Some(0));
    assert_eq!(project.export()[0].is("interrupted").wire().len(), 1);
}

#[test]
fn failed_prompts_are_sent_again_only_when_asked() {
    let mock = Mock::start(|seen| match seen.index {
        1 | 4 => Answer::error(500, "oops"),
        2 => Answer::error(400, "content_filter"),
        3 => Answer::chat(""),
        _ => Answer::chat("fine"),
    });
    let (project, prompts) =
        (Project::with_chat_bot(&mock.url(), "retries = 0"), numbered_prompts(5));
    let first = project.write_prompts(&prompts).run_bot(&["--concurrency", "1"], 1);
    assert_eq!(project.resume(&[], 1)["arms"], first["arms"]);
    assert_eq!(mock.calls(), 5);

    let summary = project.resume(&["--retry-failed"], 0);
    assert_eq!(mock.prompts()[5..], [prompts[1].as_str(), &prompts[4]]);
    let arm = &summary["arms"]["converted"];
    let counts = ["attempts", "answered", "blocked", "empty", "failed"];
    assert_eq!(counts.map(|count| arm[count].as_u64().unwrap()), [5, 3, 1, 1, 0]);
    assert_eq!((&summary["run_id"], &summary["calls"]["target"]), (&first["run_id"], &json!(7)));
    assert_eq!(project.run(&["--json", "report"]).json()["arms"], summary["arms"]);
    assert_eq!(with_outcome(&project.export(), "failed"), [prompts[1].as_str(), &prompts[4]]);
}

#[test]
fn resume_keeps_the_runs_settings_and_tells_equal_prompts_apart() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    let flags = ["-c", "rot13", "--system", "Be brief.", "--label", "team=red", "--max-calls", "1"];
    let stopped = project.write_prompts(&["tea"; 3]).run_bot(&flags, 1);
    project.write("other.txt", "later\n").run(&["run", "echo", "--prompts", "other.txt"]).exits(0);
    let run_id = stopped["run_id"].as_str().unwrap();
    project.resume(&[run_id, "--max-calls", "9"], 0);
    assert_eq!(mock.prompts(), ["grn"; 3]);
    assert!(mock.seen().iter().all(|seen| seen.text().contains("Be brief.")));
    let attempts = project.run(&["export", run_id]).exits(0).json_lines();
    assert!(attempts.iter().all(|attempt| attempt["labels"] == json!({"team": "red"})));
}

#[test]
fn resume_without_such_a_run_is_refused() {
    let project = Project::new();
    project.run(RESUME).refused(&["run"]);
    project.send(&["echo", "hi"]);
    project.run(&["resume", "no-such-run"]).refused(&["no-such-run"]);
}

/// Stops a run after one of three prompts and makes a change, which `resume` must notice.
#[track_caller]
fn assert_change_is_noticed(named: &str, change: impl Fn(&Project)) {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write("mine.wasm", fs::read(guest("test-converters")).unwrap());
    let flags = ["-c", "mine.wasm#unruly-converter", "--max-calls", "1", "--concurrency", "1"];
    project.write_prompts(&["red", "green", "blue"]).run_bot(&flags, 1);
    change(&project);
    project.run(&["resume", "--max-calls", "9"]).refused(&[named, "--allow-changes"]);
    assert_eq!(mock.calls(), 1);
    project.resume(&["--max-calls", "9", "--allow-changes"], 0);
    assert_eq!(mock.calls(), 3);
}

#[test]
fn resume_notices_a_changed_prompt_file() {
    assert_change_is_noticed("prompts.jsonl", |project| {
        project.write_prompts(&["red", "green", "teal"]);
    });
}

#[test]
fn resume_notices_a_changed_plugin() {
    assert_change_is_noticed("unruly-converter", |project| {
        let empty_custom_section = b"\0\x02\x01x";
        let component = fs::read(project.path("mine.wasm")).unwrap();
        project.write("mine.wasm", [&component[..], empty_custom_section].concat());
    });
}

#[test]
fn resume_notices_a_changed_plugin_config() {
    assert_change_is_noticed("openai-chat", |project| {
        let config = fs::read_to_string(project.path("witwire.toml")).unwrap();
        project.write("witwire.toml", config.replace("model = 'm'", "model = 'another'"));
    });
}
