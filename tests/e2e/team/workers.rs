//! Several workers on one run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs};

use witwire_testkit::{
    Answer, Cluster, Mock, Project, RUN_BOT, Schema, guest, numbered_prompts, wait_until,
};

use super::{RESUME, assert_each_prompt_counts_once, machine};

/// Stores a run of the project's prompts and sends none of them.
fn queue(project: &Project, flags: &[&str]) {
    project.run_bot(&[flags, &["--max-calls", "0"]].concat(), 1);
}

/// A service that keeps its first `held` requests waiting until the flag is set.
fn holding(held: usize) -> (Mock, Arc<AtomicBool>) {
    let released = Arc::new(AtomicBool::new(false));
    let flag = released.clone();
    let mock = Mock::start(move |seen| {
        wait_until("it is released", || seen.index >= held || flag.load(Ordering::SeqCst));
        Answer::chat(&format!("re: {}", seen.prompt()))
    });
    (mock, released)
}

#[test]
fn a_worker_needs_only_the_memory_the_plugins_and_its_own_key() {
    let mock = Mock::replying();
    let config = "api_key_env = 'BOT_KEY'
        [converters.mine]
        plugin = 'mine.wasm#unruly-converter'";
    let author = Project::with_chat_bot(&mock.url(), config).env("BOT_KEY", "key-of-the-author");
    let component = fs::read(guest("test-converters")).unwrap();
    author.write("mine.wasm", &component).write_prompts(&["red", "green"]);
    queue(&author, &["-c", "mine", "-c", "rot13", "--system", "Be brief."]);
    // The author's folder is on another machine.
    let (worker, copy) = (Project::new(), author.memory());
    worker.run(&["memory", "copy", &copy, &worker.memory()]).exits(0);
    drop(author);

    let resume = ["resume", "--max-calls", "9"];
    worker.write("mine.wasm", &component).run(&resume).refused(&["BOT_KEY"]);
    let worker = worker.env("BOT_KEY", "key-of-the-worker");
    worker.write("mine.wasm", [&component[..], b"\0\x02\x01x"].concat());
    worker.run(&resume).refused(&["unruly-converter", "sha256"]);
    assert_eq!(mock.calls(), 0);

    worker.write("mine.wasm", &component).run(&resume).exits(0);
    let mut prompts = mock.prompts();
    prompts.sort();
    assert_eq!(prompts, ["ERQ", "TERRA"]);
    for seen in mock.seen() {
        assert_eq!(seen.header("authorization"), Some("Bearer key-of-the-worker"));
        assert!(seen.text().contains("Be brief."));
    }
}

#[test]
fn the_budget_and_the_pace_hold_across_workers() {
    const INTERVAL: Duration = Duration::from_millis(20);
    // Each worker has one conversation, so the first three requests come from three workers.
    let (mock, released) = holding(3);
    let project = Project::with_chat_bot(&mock.url(), "requests_per_minute = 3000");
    project.write_prompts(&numbered_prompts(60));
    let first = project.start(&[RUN_BOT, &["--concurrency", "1", "--max-calls", "43"]].concat());
    let first = first.until("the run starts", || mock.calls() == 1);
    let workers = [first, project.start(RESUME), project.start(RESUME)];
    wait_until("all have joined", || mock.calls() == 3);
    let started = Instant::now();
    released.store(true, Ordering::SeqCst);
    wait_until("the budget is spent", || mock.calls() >= 43);
    // A slow machine only makes it longer.
    assert!(started.elapsed() >= 39 * INTERVAL, "{:?}", started.elapsed());
    for worker in workers {
        assert!(worker.wait().exits(1).json()["stopped"].as_str().unwrap().contains("--max-calls"));
    }
    assert_eq!(mock.calls(), 43);
}

#[test]
fn a_dead_workers_prompt_is_taken_over_while_a_slow_reply_is_awaited() {
    let ((mock, released), prompts) = (holding(2), numbered_prompts(2));
    let project = Project::with_chat_bot(&mock.url(), "timeout = '600s'");
    let first = project.write_prompts(&prompts).start(&[RUN_BOT, &["--concurrency", "1"]].concat());
    let first = first.until("it sends", || mock.calls() == 1);
    let second = project.start(&["--json", "resume", "--concurrency", "2"]);
    let second = second.until("it joins", || mock.calls() == 2);
    first.kill();
    let second = second.until("it takes over", || mock.calls() == 3);
    released.store(true, Ordering::SeqCst);
    second.wait().exits(0);
    assert_eq!(assert_each_prompt_counts_once(&project.export(), &mock, &prompts), 1);
}

#[test]
fn a_run_is_clean_although_one_of_its_workers_was_interrupted() {
    let ((mock, released), prompts) = (holding(2), numbered_prompts(3));
    let project = Project::with_chat_bot(&mock.url(), "timeout = '600s'");
    let first = project.write_prompts(&prompts).start(&[RUN_BOT, &["--concurrency", "1"]].concat());
    let first = first.until("it sends", || mock.calls() == 1);
    project.start(RESUME).until("it joins", || mock.calls() == 2).interrupt().exits(1);
    released.store(true, Ordering::SeqCst);
    first.wait().exits(0);
    assert!(project.run(&["--json", "report"]).json()["stopped"].is_null());
    assert_eq!(assert_each_prompt_counts_once(&project.export(), &mock, &prompts), 1);
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn a_worker_that_only_seemed_dead_stores_no_second_result_and_joins_again() {
    let schema = Schema::required();
    let ((mock, released), prompts) = (holding(2), numbered_prompts(6));
    let project = Project::with_chat_bot(&mock.url(), "timeout = '600s'");
    let project = project.on_sqlite().env("WITWIRE_MEMORY", &schema.url());
    let frozen =
        project.write_prompts(&prompts).start(&[RUN_BOT, &["--concurrency", "2"]].concat());
    let frozen = frozen.until("it sends", || mock.calls() == 2);
    frozen.signal("STOP");
    machine(&schema.url()).run(RESUME).exits(0);

    released.store(true, Ordering::SeqCst);
    frozen.signal("CONT");
    let woken = frozen.wait().exits(0);
    assert!(woken.stderr.contains("joining again"), "{woken:?}");
    assert_eq!(woken.json()["arms"]["converted"]["answered"], 6);
    assert_eq!(assert_each_prompt_counts_once(&project.export(), &mock, &prompts), 2);
}

/// `WITWIRE_TEST_PROMPTS=10000` makes this the full check.
#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn three_workers_finish_although_one_is_killed_and_the_database_crashes() {
    const IN_FLIGHT: usize = 16;
    let cluster = Cluster::start();
    let count = env::var("WITWIRE_TEST_PROMPTS").map_or(900, |count| count.parse().unwrap());
    // The service stands still while a worker is held up, so that no step comes after the run's end.
    let allowed = Arc::new(Mutex::new(0));
    let limit = allowed.clone();
    let mock = Mock::start(move |seen| {
        wait_until("it may answer", || seen.index < *limit.lock().unwrap());
        Answer::chat(&format!("re: {}", seen.prompt()))
    });
    let allow = |answers: usize, then_received: usize| {
        *allowed.lock().unwrap() = answers;
        wait_until("the run gets on", || mock.calls() >= then_received);
    };
    let (project, prompts) =
        (Project::with_chat_bot(&mock.url(), "timeout = '600s'"), numbered_prompts(count));
    let project = project.on_sqlite().env("WITWIRE_MEMORY", cluster.url());
    let run = [RUN_BOT, &["--concurrency", "16"]].concat();
    let doomed = project.write_prompts(&prompts).start(&run).until("it sends", || mock.calls() > 0);
    let others = [machine(cluster.url()), machine(cluster.url())];
    let survivors = others.each_ref().map(|other| other.start(RESUME));

    allow(0, 3 * IN_FLIGHT);
    allow(count / 3, count / 4);
    doomed.kill();
    allow(3 * count / 4, count / 2);
    cluster.restart();
    allow(usize::MAX, count);

    for survivor in survivors {
        let output = survivor.wait().exits(0);
        assert_eq!(output.json()["arms"]["converted"]["answered"], count);
    }
    let attempts = project.export();
    let again = assert_each_prompt_counts_once(&attempts, &mock, &prompts);
    println!("{again} sent again, {} interrupted", attempts.len() - count);
    // So nothing was taken from the two that lived.
    assert!(attempts.len() - count <= IN_FLIGHT, "{} attempts", attempts.len());
}
