//! Memory: its version, sharing it, and what happens when it cannot be written.

use std::fs;
use std::sync::mpsc;
use std::time::Duration;

use witwire_testkit::{Answer, Attempt, Mock, Project, RUN_BOT, numbered_prompts};

#[test]
fn a_file_from_a_newer_version_is_refused_untouched() {
    for journal_mode in ["wal", "delete"] {
        let mock = Mock::replying();
        let project = Project::with_chat_bot(&mock.url(), "").on_sqlite();
        project.send(&["echo", "hi"]);
        assert!(project.sql("PRAGMA user_version")[0][0].as_u64().unwrap() >= 1);
        project.sql(&format!("PRAGMA journal_mode = {journal_mode}"));
        project.sql("PRAGMA user_version = 9999");
        let before = fs::read(project.path("witwire.db")).unwrap();
        for command in [&["send", "bot", "hi"][..], &["export"], &["runs"]] {
            project.run(command).refused(&["witwire.db", "9999", "newer"]);
        }
        assert!(fs::read(project.path("witwire.db")).unwrap() == before, "{journal_mode}");
        assert_eq!(mock.calls(), 0);
    }
}

#[test]
fn a_file_that_is_not_a_memory_is_refused_untouched() {
    let (text, foreign) = (Project::new().on_sqlite(), Project::new().on_sqlite());
    text.write("witwire.db", "Notes that someone would like to keep.\n".repeat(50));
    foreign.sql("CREATE TABLE recipes (name TEXT)");
    for project in [text, foreign] {
        let before = fs::read(project.path("witwire.db")).unwrap();
        project.run(&["send", "echo", "hi"]).refused(&["witwire.db"]);
        assert!(fs::read(project.path("witwire.db")).unwrap() == before);
    }
}

#[test]
fn the_memory_flag_picks_the_file() {
    let project = Project::new();
    project.send(&["echo", "first", "--memory", "other.db"]);
    assert!(!project.path("witwire.db").exists());
    project.send(&["echo", "second"]);
    let other = project.run(&["--memory", "other.db", "export"]).exits(0).json_lines();
    assert_eq!(Vec::from_iter(other.iter().map(Attempt::sent)), ["first"]);
}

#[test]
fn several_processes_create_and_fill_one_memory() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write_prompts(&numbered_prompts(40));
    let runs = [(); 3].map(|()| project.start(RUN_BOT));
    for summary in runs.map(|run| run.wait().exits(0).json()) {
        assert_eq!(summary["arms"]["converted"]["answered"], 40);
        let own = project.run(&["export", summary["run_id"].as_str().unwrap()]).exits(0);
        assert_eq!(own.json_lines().len(), 40);
    }
    let attempts = project.export();
    assert_eq!((attempts.len(), mock.calls()), (120, 120));
    for attempt in attempts {
        assert_eq!(attempt.reply(), format!("re: {}", attempt.sent()));
    }
    project.assert_intact();
}

#[test]
fn a_second_process_joins_a_live_run_and_leaves_its_attempts_alone() {
    let mock = Mock::start(|seen| match seen.prompt().as_str() {
        "red" => Answer::hang(),
        _ => Answer::chat("fine"),
    });
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write_prompts(&["red", "green"]);
    let first = project.start(&[RUN_BOT, &["--concurrency", "1"]].concat());
    let _first = first.until("the prompt arrives", || mock.calls() == 1);
    let has_answer = || project.export().iter().any(|attempt| attempt["outcome"] == "answered");
    let second = project.start(&["resume"]).until("the other prompt is answered", has_answer);
    second.interrupt().exits(1);
    project.export()[0].is("pending");
    assert_eq!(mock.prompts(), ["red", "green"]);
}

#[test]
fn a_lone_send_waits_for_another_program_that_is_writing() {
    let ((arrival, arrived), (lock, locked)) = (mpsc::channel(), mpsc::channel());
    let locked = std::sync::Mutex::new(locked);
    let mock = Mock::start(move |_| {
        arrival.send(()).unwrap();
        locked.lock().unwrap().recv().map(|()| Answer::chat("fine")).unwrap()
    });
    let project = Project::with_chat_bot(&mock.url(), "").on_sqlite();
    let send = project.start(&["send", "bot", "hi"]);
    arrived.recv().unwrap();
    let other = rusqlite::Connection::open(project.path("witwire.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    lock.send(()).unwrap();
    std::thread::sleep(Duration::from_millis(500));
    other.execute_batch("COMMIT").unwrap();
    send.wait().exits(0);
    assert_eq!(project.sql("SELECT outcome FROM attempts"), serde_json::json!([["answered"]]));
}

#[test]
fn nothing_is_sent_if_memory_cannot_be_opened() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    let below_a_file = "witwire.toml/record.db";
    project.run(&["send", "bot", "hi", "--memory", below_a_file]).refused(&[below_a_file]);
    assert_eq!(mock.calls(), 0);
}

#[test]
fn nothing_more_is_sent_once_memory_cannot_be_written() {
    let mock = Mock::always(Answer::chat("fine"));
    let project = Project::with_chat_bot(&mock.url(), "").on_sqlite();
    // Fills the compile cache, which could not be written later either.
    project.send(&["bot", "hi", "--memory", "first.db"]);
    let mut rng = fastrand::Rng::with_seed(3);
    let prompts = [(); 60].map(|()| String::from_iter((0..10_000).map(|_| rng.alphanumeric())));
    project.write_prompts(&prompts);

    // Writes past this size fail, as they do on a full disk.
    let run = [RUN_BOT, &["--concurrency", "4"]].concat();
    let output = project.run_after("trap '' XFSZ; ulimit -f 2000", &run).exits(1);
    assert!(output.stderr.contains("witwire.db"), "{output:?}");
    let (attempts, seen) = (project.export(), &mock.seen()[1..]);
    assert!((1..prompts.len()).contains(&seen.len()), "{} were sent", seen.len());
    for request in seen {
        let mut exchanges = attempts.iter().flat_map(Attempt::wire);
        assert!(exchanges.any(|exchange| exchange["request_body"] == request.text()));
    }
    project.assert_intact();
    assert_eq!(project.resume(&[], 0)["arms"]["converted"]["answered"], prompts.len());
}
