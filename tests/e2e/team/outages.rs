//! The database goes away.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use witwire_testkit::{
    Answer, Attempt, Mock, Project, RUN_BOT, Relay, Response, Running, Schema, numbered_prompts,
    wait_until,
};

use super::{RESUME, assert_each_prompt_counts_once, machine};

/// A run whose first four requests are at the service, which answers them once `release` is called.
struct Scene {
    mock: Mock,
    relay: Relay,
    prompts: Vec<String>,
    released: Arc<AtomicBool>,
    project: Project,
}

impl Scene {
    fn start(schema: &Schema, prompts: usize, flags: &[&str]) -> (Self, Running) {
        let ((relay, url), released) = (schema.relayed(), Arc::new(AtomicBool::new(false)));
        let flag = released.clone();
        let mock = Mock::start(move |seen| {
            wait_until("it is released", || flag.load(Ordering::SeqCst));
            Answer::chat(&format!("re: {}", seen.prompt()))
        });
        let project = Project::with_chat_bot(&mock.url(), "timeout = '600s'");
        let project = project.on_sqlite().env("WITWIRE_MEMORY", &url);
        let prompts = numbered_prompts(prompts);
        let run = [RUN_BOT, &["--concurrency", "4"], flags].concat();
        let running = project.write_prompts(&prompts).start(&run);
        let running = running.until("four are in flight", || mock.calls() == 4);
        (Self { mock, relay, prompts, released, project }, running)
    }

    fn release(&self) {
        self.released.store(true, Ordering::SeqCst);
    }

    /// Cuts the database off, has the replies come, and lets the worker try for a while.
    fn cut_off(&self) {
        self.relay.cut();
        self.release();
        wait_until("it has tried again", || self.relay.turned_away() >= 5);
    }
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn nothing_is_sent_during_an_outage_and_nothing_is_lost() {
    let schema = Schema::required();
    let (scene, running) = Scene::start(&schema, 20, &[]);
    scene.cut_off();
    assert_eq!(scene.mock.calls(), 4);
    scene.relay.mend();
    let output = running.wait().exits(0);
    assert!(output.stderr.contains("is away") && output.stderr.contains("is back"), "{output:?}");
    assert!(!format!("{output:?}").contains(&schema.password()));
    let attempts = scene.project.export();
    assert_eq!(assert_each_prompt_counts_once(&attempts, &scene.mock, &scene.prompts), 0);
    assert_eq!(schema.sql("SELECT COUNT(*) FROM workers"), json!([[0]]));
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn one_ctrl_c_ends_the_wait_and_the_run_can_be_resumed() {
    let schema = Schema::required();
    let (scene, running) = Scene::start(&schema, 6, &[]);
    scene.cut_off();
    let output = running.interrupt().exits(1);
    assert!(output.stderr.contains("stopped while the database was away"), "{output:?}");
    assert!(!format!("{output:?}").contains(&schema.password()));
    let other = machine(&schema.url());
    other.run(RESUME).exits(0);
    assert_eq!(assert_each_prompt_counts_once(&other.export(), &scene.mock, &scene.prompts), 4);
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn a_commit_counts_once_although_its_acknowledgement_is_lost() {
    let schema = Schema::required();
    let (scene, running) = Scene::start(&schema, 40, &["--max-calls", "50"]);
    scene.relay.falter(7);
    scene.release();
    running.wait().exits(0);
    assert!(scene.relay.lost_acknowledgements() > 0);
    let attempts = machine(&schema.url()).export();
    assert_eq!(assert_each_prompt_counts_once(&attempts, &scene.mock, &scene.prompts), 0);
    assert_eq!(schema.sql("SELECT calls FROM budgets"), json!([[10]]));
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn an_outage_longer_than_a_lease_takes_nothing_from_a_live_worker() {
    let schema = Schema::required();
    let (scene, slow) = Scene::start(&schema, 8, &[]);
    let (relay, url) = schema.relayed();
    let other = machine(&url);
    let quick = other.start(RESUME).until("it joins", || scene.mock.calls() == 8);
    scene.relay.cut();
    relay.cut();
    scene.release();
    // As if it had lasted a minute.
    wait_until("both are trying", || relay.turned_away().min(scene.relay.turned_away()) > 1);
    schema.execute("UPDATE workers SET seen_at = seen_at - 60000000");

    relay.mend();
    let commits = || schema.sql("SELECT MAX(commits) FROM workers")[0][0].as_i64().unwrap();
    let before = commits();
    let quick = quick.until("it has looked for the other's prompts", || commits() > before + 8);
    scene.relay.mend();
    for worker in [slow, quick] {
        worker.wait().exits(0);
    }
    assert_eq!(assert_each_prompt_counts_once(&other.export(), &scene.mock, &scene.prompts), 0);
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn the_gateway_holds_a_request_during_an_outage_and_can_still_be_stopped() {
    let schema = Schema::required();
    let ((relay, url), mock) = (schema.relayed(), Mock::replying());
    let project = Project::with_chat_bot(&mock.url(), "").on_sqlite().env("WITWIRE_MEMORY", &url);
    let mut server = project.serve(&[]);
    let ask_while_away = || {
        relay.cut();
        let body = json!({"model": "bot", "messages": [{"role": "user", "content": "hi"}]});
        let asked = server.begin("POST", "/v1/chat/completions", &[], body.to_string().as_bytes());
        wait_until("it has tried again", || relay.turned_away() >= 4);
        asked
    };

    let asked = ask_while_away();
    assert_eq!(mock.calls(), 0);
    relay.mend();
    Response::read(asked).is(200);
    assert_eq!(project.export()[0].is("answered").reply(), "re: hi");

    let asked = ask_while_away();
    server.terminate();
    let refusal = Response::read(asked);
    assert!(refusal.status >= 500, "{}", refusal.text());
    assert!(server.wait().is_some());
    assert!(!(server.stderr() + refusal.text()).contains(&schema.password()));
    assert_eq!(mock.calls(), 1);
}
