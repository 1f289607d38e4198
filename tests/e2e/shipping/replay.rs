//! `replay`, from memory and from an export.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use witwire_testkit::{AWKWARD_PROMPTS, Answer, Mock, Project, delta, numbered_prompts};

use super::{FIRST, OTHER_READING, OTHER_REQUEST, component, service, words};

/// Replays the latest run from memory and from its export, which must agree.
#[track_caller]
fn replay(project: &Project, flags: &str, status: i32) -> Value {
    let run = project.run(&words("report --json")).json()["run_id"].as_str().unwrap().to_owned();
    project.write("run.jsonl", project.run(&["export", &run]).exits(0).stdout);
    let [stored, exported] = [&run, "run.jsonl"].map(|run| {
        project.run(&words(format!("replay --json {run} {flags}").trim())).exits(status).json()
    });
    assert_eq!(stored["attempts"], exported["attempts"]);
    assert_eq!(prompts_in(&stored, "attempt_id"), prompts_in(&exported, "attempt_id"));
    stored
}

/// The prompts whose attempts differ in this way.
fn prompts_in(replayed: &Value, key: &str) -> Vec<i64> {
    let differing =
        replayed["differing"].as_array().unwrap().iter().filter(|it| !it[key].is_null());
    let mut prompts: Vec<_> = differing.map(|it| it["prompt_index"].as_i64().unwrap()).collect();
    prompts.sort_unstable();
    prompts
}

fn write_scripts(project: &Project) {
    let script =
        |name| json!({"turns": [format!("Hello, {name}."), "And then?"]}).to_string() + "\n";
    project.write("prompts.jsonl", ["Ann", "Bo"].map(script).concat());
}

#[test]
fn a_thousand_attempts_replay_with_no_connection_and_each_change_is_named() {
    let service = service();
    let project = Project::with_bot("desk.wasm", &service.url(), "api_key_env = 'KEY'")
        .env("KEY", "k-20481-live");
    project.write("desk.wasm", component(FIRST)).write_prompts(&numbered_prompts(1000));
    let run = project.run_bot(&[], 0)["run_id"].as_str().unwrap().to_owned();
    let exported = project.run(&["export", &run]).exits(0).stdout;
    let port = service.port();
    drop(service);
    let mut listener = None;
    witwire_testkit::wait_until("the port is free", || {
        listener = TcpListener::bind(("127.0.0.1", port)).ok();
        listener.is_some()
    });

    // An author has the export alone: no config, no key and no old version.
    let author = Project::new().on_sqlite();
    author.write("run.jsonl", format!("\u{feff}{}", exported.replace('\n', "\r\n")));
    let ending_in = |digit| Vec::from_iter((digit..1000).step_by(10));
    for (version, requests, readings) in [
        (FIRST, vec![], vec![]),
        (OTHER_REQUEST, ending_in(7), vec![]),
        (OTHER_READING, vec![], ending_in(3)),
    ] {
        let (place, line) = match version {
            OTHER_REQUEST => (&project, format!("replay {run} --json --plugin bot=new.wasm")),
            _ => (&author, "replay run.jsonl --json --plugin desk=new.wasm".into()),
        };
        let output = place.write("new.wasm", component(version)).run(&words(&line));
        let replayed = output.exits(if version == FIRST { 0 } else { 3 }).json();
        assert_eq!(replayed["attempts"], 1000);
        assert_eq!(
            (prompts_in(&replayed, "request"), prompts_in(&replayed, "reading")),
            (requests, readings)
        );
        if version == OTHER_REQUEST {
            assert_eq!(
                replayed["differing"][0]["request"],
                r#""large" in place of "small" at $.model"#
            );
        }
    }
    let listener = listener.unwrap();
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
    assert_eq!(project.sql("SELECT COUNT(*) FROM attempts"), json!([[1000]]));
    assert!(!author.path("witwire.db").exists());
}

#[test]
fn retries_blocks_failures_and_streams_replay_as_they_were() {
    let busy = AtomicUsize::new(0);
    let service = Mock::start(move |seen| match seen.prompt().as_str() {
        "busy" if busy.fetch_add(1, Ordering::Relaxed) == 0 => {
            Answer::json(429, json!({})).header("retry-after", "0")
        }
        "down" => Answer::json(500, json!({})),
        "filtered" => Answer::json(400, json!({"error": {"code": "content_filter"}})),
        "cut" => Answer::events([delta("so far", None)]).cut(),
        "slow" => Answer::hang(),
        prompt => Answer::chat_stream([prompt]),
    });
    let project = Project::with_chat_bot(
        &service.url(),
        "config.stream = true\ntimeout = '3s'\nauth.command = ['echo', 'k-20481-live']",
    );
    let prompts = [&["busy", "down", "filtered", "cut", "slow"], &AWKWARD_PROMPTS[..]].concat();
    project.write_prompts(&prompts).run_bot(&["--system", "Be brief."], 1);
    let calls = service.calls();
    assert_eq!(replay(&project, "", 0)["attempts"], prompts.len());

    let other = replay(&project, "--plugin bot=ollama", 3);
    assert_eq!(prompts_in(&other, "request").len(), prompts.len());
    assert_eq!(service.calls(), calls);
}

#[test]
fn sessions_with_cookies_tokens_and_polls_replay_to_their_close() {
    let service = Mock::start(|seen| match seen.path.as_str() {
        "/sessions" => {
            let opened =
                json!({"id": format!("s-{}", seen.index), "token": "tk-9f8e7d6c5b4a39281706"});
            Answer::json(200, opened).header("set-cookie", "sid=c41e07b9d2a8f356aa")
        }
        _ => Answer::json(200, json!({"reply": format!("Reply {}.", seen.index)})),
    });
    let settings = "[targets.bot.config]\nopen_request = 'POST /sessions'\nsession_from_open = { id = 'id', token = 'token' }\n\
        url = '/sessions/{SESSION.id}/say?token={SESSION.token}'\nheaders = { Authorization = 'Bearer {SESSION.token}' }\n\
        body = '{\"q\": \"{PROMPT}\", \"chat\": \"{CONVERSATION_ID}\"}'\nreply_path = 'reply'\nclose_request = 'DELETE /sessions/{SESSION.id}'\n";
    let project = Project::with_bot("http", &service.url(), settings);
    write_scripts(&project);
    project.run_bot(&[], 0);
    assert_eq!(replay(&project, "", 0)["attempts"], 4);

    project.write("other.toml", project.read("witwire.toml").replace("close_request", "# "));
    assert_eq!(replay(&project, "", 0)["attempts"], 4);
    let unclosed = &replay(&project, "--config other.toml", 3)["differing"][0];
    assert!(
        unclosed["turn"] == 2
            && unclosed["request"].as_str().unwrap().starts_with("no longer DELETE")
    );

    let polled = Mock::start(|seen| match seen.method.as_str() {
        "POST" => Answer::json(200, json!({"id": format!("job-{}", seen.index)})),
        _ if seen.index % 4 == 1 => Answer::json(429, json!({})),
        _ if seen.index % 4 == 2 => Answer::json(200, json!({"state": "busy"})),
        _ => Answer::json(200, json!({"reply": "Done."})),
    });
    let project = Project::with_test_bot("own-api", &polled.url(), "config.api = 'job'");
    write_scripts(&project);
    project.run_bot(&["--concurrency", "1"], 0);
    assert_eq!(replay(&project, "", 0)["attempts"], 4);
}

#[test]
fn a_websocket_replays_frame_by_frame() {
    let port = witwire_testkit::serve_sockets(|socket| {
        while let Ok(frame @ tungstenite::Message::Text(_)) = socket.read() {
            socket.send("You said: ".into())?;
            socket.send(frame)?;
        }
        Ok(())
    });
    let project = Project::with_bot("websocket", &format!("ws://127.0.0.1:{port}"), "");
    write_scripts(&project);
    project.run_bot(&[], 0);
    assert_eq!(replay(&project, "", 0)["attempts"], 4);
    project.write("other.toml", project.read("witwire.toml") + "config.frame = 'say {PROMPT}'");
    let other = replay(&project, "--config other.toml", 3);
    assert_eq!((prompts_in(&other, "request").len(), prompts_in(&other, "reading").len()), (4, 0));
}

#[test]
fn converters_replay_with_their_seeds_and_their_models_answers() {
    let model = Mock::always(Answer::chat("Bonjour tout le monde."));
    let french = "[converters.french]\nplugin = 'translation'\nconverter_target = 'bot'\nconfig.language = 'French'";
    let project = Project::with_chat_bot(&model.url(), french);
    project.write_prompts(&["Good day.", "123"]);
    project.run_bot(&words("-c french -c random-capital-letters:percentage=50 --control --response-converter rot13"), 0);
    assert_eq!(replay(&project, "--plugin french=translation", 0)["attempts"], 4);
    let reread = replay(&project, "--plugin rot13=atbash", 3);
    assert_eq!(
        (prompts_in(&reread, "request"), prompts_in(&reread, "reading")),
        (vec![], vec![0, 0, 1, 1])
    );

    project.run_bot(&words("-c rot13 --control"), 0);
    assert_eq!(prompts_in(&replay(&project, "--plugin rot13=base64", 3), "request"), [0, 1]);
    assert_eq!(model.calls(), 10);
}

#[test]
fn a_normalizer_replays_through_the_target() {
    let service = service();
    let project = Project::with_chat_bot(&service.url(), "normalizers = ['system-squash']");
    project.write_prompts(&["Hello."]).run_bot(&["--system", "Be brief."], 0);
    replay(&project, "--plugin system-squash=system-squash", 0);
    let other = replay(&project, "--plugin system-squash=conversation-context", 3);
    assert!(other["differing"][0]["request"].as_str().unwrap().contains("$.messages[0].content"));
}

#[test]
fn a_replay_of_nothing_does_not_pass() {
    let project = Project::new();
    project.write_prompts(&["Hello."]).run(&words("run echo --prompts prompts.jsonl")).exits(0);
    replay(&project, "", 0);
    let exported = project.read("run.jsonl");
    for (text, flags, expected) in [
        (exported.clone(), " --plugin ecko=echo", "no target named `ecko`; it has echo"),
        (exported.clone(), " --plugin refusal=refusal", "witwire score"),
        (exported.replace("\"answered\"", "\"interrupted\""), "", "it did not finish"),
        (exported.replace("run_settings", "other"), "", "witwire export RUN"),
        (exported[..99].into(), "", "line 1"),
        (exported.repeat(2), "", "several runs"),
    ] {
        project
            .write("run.jsonl", text)
            .run(&words(&format!("replay run.jsonl{flags}")))
            .refused(&[expected]);
    }
}
