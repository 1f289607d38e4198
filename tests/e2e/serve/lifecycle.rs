//! Limits, reload and shutdown.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};

use serde_json::json;
use witwire_testkit::{Answer, Attempt, Mock, Project, Response, Server, guest, wait_until};

use super::{CHAT, chat, content, metric, reload, request};

/// Answers "wait" only when it is told to, and "hang" never.
fn patient() -> (Mock, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let mock = Mock::start(move |seen| {
        match seen.prompt().as_str() {
            "wait" => _ = released.lock().unwrap().recv(),
            "hang" => return Answer::hang(),
            _ => {}
        }
        Answer::chat("done")
    });
    (mock, release)
}

fn begin(server: &Server, text: &str) -> std::net::TcpStream {
    server.begin("POST", CHAT, &[], request("bot", text).to_string().as_bytes())
}

#[test]
fn bodies_and_the_queue_have_limits_and_a_client_may_hang_up() {
    let (mock, release) = patient();
    let project = Project::with_chat_bot(&mock.url(), "");
    let server = project.serve(&["--concurrency", "1", "--queue", "1", "--max-body", "1KiB"]);
    let padded = |size: usize| format!("{:size$}", request("bot", "hi").to_string());
    server.request("POST", CHAT, &[], padded(1024).as_bytes()).is(200);
    server.request("POST", CHAT, &[], padded(1025).as_bytes()).refused(
        413,
        "body_too_large",
        &["1 KiB"],
    );
    server.request("POST", CHAT, &[("content-length", "1000000000000")], b"").is(413);
    let chunked = [("content-length", ""), ("transfer-encoding", "chunked")];
    let body = format!("401\r\n{}\r\n0\r\n\r\n", padded(1025));
    server.request("POST", CHAT, &chunked, body.as_bytes()).is(413);

    let abandoned = begin(&server, "wait");
    wait_until("one is in flight", || mock.calls() == 2);
    drop(abandoned);
    let queued = begin(&server, "queued");
    wait_until("one is queued", || metric(&server, "witwire_requests_queued") == 1.0);
    let refused = chat(&server, "bot", "one too many").refused(429, "queue_full", &["--queue"]);
    assert_eq!(refused.header("x-should-retry"), Some("true"));
    server.get("/healthz").is(200);
    release.send(()).unwrap();
    assert_eq!(content(Response::read(queued)), "done");
    let attempts = project.export();
    let answered: Vec<_> = attempts.iter().map(|attempt| attempt.is("answered").sent()).collect();
    assert_eq!(answered, ["hi", "wait", "queued"]);
}

#[test]
fn a_shutdown_finishes_or_marks_what_is_in_flight() {
    for (text, grace, outcome) in [("wait", "5m", "answered"), ("hang", "0s", "interrupted")] {
        let (mock, release) = patient();
        let project = Project::with_chat_bot(&mock.url(), "");
        let mut server = project.serve(&["--concurrency", "1", "--grace", grace]);
        let in_flight = begin(&server, text);
        wait_until("one is in flight", || mock.calls() == 1);
        let queued = begin(&server, "queued");
        wait_until("one is queued", || metric(&server, "witwire_requests_queued") == 1.0);
        server.terminate();
        Response::read(queued).refused(503, "stopping", &["not sent"]);
        release.send(()).unwrap();
        match outcome {
            "answered" => Response::read(in_flight).is(200),
            _ => Response::read(in_flight).refused(503, "interrupted", &[]),
        };
        assert_eq!(server.wait(), Some(0));
        assert_eq!(project.sql("SELECT outcome FROM attempts"), json!([[outcome]]));
    }
}

#[test]
fn replacing_a_plugin_under_load_loses_no_request() {
    let (mock, release) = patient();
    let old = fs::read(guest("test-targets")).unwrap();
    // The same code with an empty custom section, and so another digest.
    let new = [&old[..], &[0, 2, 1, b'x']].concat();
    let project = Project::with_bot("honest", &mock.url(), "timeout = '10m'");
    let config = fs::read_to_string(project.path("witwire.toml")).unwrap();
    project.write("witwire.toml", format!("plugin_dirs = ['plugins']\n{config}"));
    project.write("plugins/mine.wasm", &old);
    let server = project.serve(&[]);
    let digest = || server.get("/api/v1/plugins/honest").json()["sha256"].clone();
    let (first, slow) = (digest(), begin(&server, "wait"));
    wait_until("one is in flight", || mock.calls() == 1);

    let done = AtomicBool::new(false);
    let answered: usize = std::thread::scope(|scope| {
        let client = || {
            let turns = (0..).take_while(|_| !done.load(Ordering::Relaxed));
            let pause = |_: &_| std::thread::sleep(std::time::Duration::from_millis(30));
            turns.map(|_| chat(&server, "bot", "during").is(200)).inspect(pause).count()
        };
        let clients = [scope.spawn(client), scope.spawn(client)];
        let changes = scope.spawn(|| {
            reload(&server, "failed", || _ = project.write("plugins/mine.wasm", &new[..9999]));
            assert!(server.stderr().contains("mine.wasm"), "{}", server.stderr());
            assert_eq!(metric(&server, "witwire_reload_failing"), 1.0);
            assert_eq!(content(chat(&server, "bot", "before")), "done");
            reload(&server, "loaded", || _ = project.write("plugins/mine.wasm", &new));
            assert_eq!(content(chat(&server, "bot", "after")), "done");
        });
        let changed = changes.join();
        done.store(true, Ordering::Relaxed);
        changed.unwrap();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    release.send(()).unwrap();
    assert_eq!(content(Response::read(slow)), "done");

    let (second, attempts) = (digest(), project.export());
    assert_ne!(first, second);
    assert_eq!((attempts.len(), mock.calls()), (answered + 3, answered + 3));
    for attempt in &attempts {
        let served_by = &attempt.is("answered")["target_identifier"]["sha256"];
        assert_eq!(&attempt.wire()[0]["plugin_sha256"], served_by);
        match attempt.sent() {
            "wait" | "before" => assert_eq!(*served_by, first),
            "after" => assert_eq!(*served_by, second),
            _ => assert!([&first, &second].contains(&served_by)),
        }
    }
}

#[test]
fn a_config_and_its_files_are_picked_up_unless_they_are_broken() {
    let project = Project::new();
    let server = project.serve(&[]);
    let write = |name, text: &str| _ = project.write(name, text);
    let config = "[targets.bot]\nplugin = 'echo'\nnormalizers = ['chat-template:path=t.jinja']";
    write("t.jinja", "one");
    reload(&server, "loaded", || write("witwire.toml", config));
    assert_eq!(content(chat(&server, "bot", "hi")), "you said: one");
    for (broken, named) in [("[targets", "line 1"), (&*config.replace("echo", "ecko"), "`ecko`")] {
        reload(&server, "failed", || write("witwire.toml", broken));
        wait_until("it is reported", || server.stderr().contains(named));
        assert_eq!(content(chat(&server, "bot", "hi")), "you said: one");
    }
    reload(&server, "loaded", || write("witwire.toml", config));
    reload(&server, "loaded", || write("t.jinja", "two"));
    assert_eq!(content(chat(&server, "bot", "hi")), "you said: two");
    reload(&server, "loaded", || write("witwire.toml", "[routes.other]\ntarget = 'echo'"));
    chat(&server, "bot", "hi").refused(404, "model_not_found", &[]);
    assert_eq!(content(chat(&server, "other", "hi")), "you said: hi");
}
