//! Plugins and memories from the first release still work. See `tests/fixtures/compatibility`.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use serde_json::{Value, json};
use tungstenite::Message;
use witwire_testkit::{Answer, Attempt, Mock, Project, Schema, repository};

fn fixture(name: &str) -> PathBuf {
    repository("tests/fixtures/compatibility").join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

/// Answers `re: ` and the body.
fn service() -> Mock {
    Mock::start(|seen| {
        Answer::new(200, "text/plain", format!("re: {}", seen.text())).header("x-turn", "next")
    })
}

/// The frozen plugins, with the config that the memories were made with.
fn project(service: &Mock, socket: &str) -> Project {
    let config = read("witwire.toml").replace("SERVICE", &service.url()).replace("SOCKET", socket);
    let project = Project::with_config(&config).on_sqlite();
    for kind in ["target", "converter", "normalizer", "scorer"] {
        let name = format!("plugins/{kind}.wasm");
        project.write(&name, fs::read(fixture(&name)).unwrap());
    }
    project
}

#[test]
fn plugins_of_the_first_release_run_and_reach_every_import() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (mock, socket) = (service(), format!("ws://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let mut peer = tungstenite::accept(listener.accept().unwrap().0).unwrap();
        while let Ok(message) = peer.read() {
            if let Message::Text(text) = message {
                peer.send(Message::text(format!("heard {text}"))).unwrap();
            }
        }
    });
    let project = project(&mock, &socket);

    let converter = "plugins/converter.wasm:inner=rot13,converter_target=model";
    let judged = ["--scorer", "judge", "--objective", "grn", "--close"];
    let attempt = project.send(&[&["bot", "tea", "-c", converter], &judged[..]].concat());
    assert_eq!(attempt.is("answered").reply(), "re: re: grn");
    assert_eq!(attempt["scores"][0]["hit"], true);
    assert_eq!(attempt["scores"][0]["value"], 0.75);
    let close = mock.seen().pop().unwrap();
    assert_eq!((close.method.as_str(), close.header("x-turn")), ("DELETE", Some("next")));

    assert_eq!(project.send(&["socket", "tea"]).is("answered").reply(), "heard tea");

    project.write("messages.json", r#"[{"role": "user", "content": "tea"}]"#);
    let nested = "plugins/normalizer.wasm:inner=plugins/normalizer.wasm";
    let view = project.run(&["--json", "normalize", nested, "messages.json"]).exits(0).json();
    assert_eq!(view, json!({"text": "[[tea]]"}));
}

/// Objects may have gained keys since.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, value) in then {
                assert!(now.contains_key(key), "{path}/{key} is gone");
                assert_holds(&now[key], value, &format!("{path}/{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_holds(now, then, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// Asserts that the memory reads as it did, and that its conversation and its run can be continued.
fn assert_still_serves(
    project: &Project,
    mock: &Mock,
    database: &str,
    sql: impl Fn(&str) -> Value,
) {
    let expected: Value = serde_json::from_str(&read(&format!("{database}.json"))).unwrap();
    let attempts = project.export();
    assert_holds(&json!(attempts), &expected["export"], "export");
    assert_holds(&project.run(&["--json", "runs"]).json(), &expected["runs"], "runs");
    for report in expected["reports"].as_array().unwrap() {
        let now = project.run(&["--json", "report", report["run_id"].as_str().unwrap()]).json();
        assert_holds(&now["arms"], &report["arms"], "report");
    }
    let outcomes = BTreeSet::from_iter(attempts.iter().filter_map(|one| one["outcome"].as_str()));
    assert_eq!(Vec::from_iter(outcomes), ["answered", "blocked", "empty", "failed", "interrupted"]);

    // It is brought to this schema, with the counts and the index that this one keeps.
    let kept = "SELECT (SELECT COUNT(*) FROM unindexed), (SELECT COUNT(*) FROM stretches)";
    assert_eq!(sql(kept), json!([[0, 1]]));
    let server = project.serve(&[]);
    let found = server.get("/api/v1/attempts?text=AIT+mor").is(200).json();
    assert_eq!(found["attempts"][0].sent(), "Wait more.");
    project.run(&["seal"]).exits(0);
    project.run(&["verify"]).exits(0);

    let picture = attempts.iter().find_map(|one| one["request"][1]["original_value"].as_str());
    project.run(&["media", picture.unwrap(), "-o", "picture.png"]).exits(0);
    let original = fs::read(repository("tests/fixtures/normalizers/fixtures/pixel.png")).unwrap();
    assert_eq!(fs::read(project.path("picture.png")).unwrap(), original);

    let conversation = attempts[0]["conversation_id"].as_str().unwrap();
    assert_eq!(project.send(&["bot", "More.", "--conversation", conversation])["turn"], 3);
    assert_eq!(mock.seen()[0].header("x-turn"), Some("first"));

    // The run also names bundled normalizers, whose digest is another in each build.
    let summary = project.resume(&["--allow-changes"], 1);
    assert_eq!(summary["unfinished"], 0);
    assert!(summary["changes"].to_string().contains(&mock.url()), "{summary}");
    let resumed = project.export().split_off(attempts.len() + 1);
    let replies = BTreeSet::from_iter(resumed.iter().map(|one| one.is("answered").reply()));
    assert_eq!(Vec::from_iter(replies), ["re: Last.", "re: Wait more."]);
}

#[test]
fn a_sqlite_memory_of_the_first_release_is_read_and_continued() {
    let mock = service();
    let project = project(&mock, "ws://127.0.0.1");
    project.write("witwire.db", fs::read(fixture("sqlite.db")).unwrap());
    assert_still_serves(&project, &mock, "sqlite", |query| project.sql(query));
}

#[test]
fn an_upgraded_memory_has_the_columns_of_a_new_one_and_waits_for_older_writers() {
    let (old, new) = (Project::new().on_sqlite(), Project::new().on_sqlite());
    old.write("witwire.db", fs::read(fixture("sqlite.db")).unwrap());
    let writer = fs::File::create(old.path("witwire.db-worker-older")).unwrap();
    writer.lock().unwrap();
    old.run(&["runs"]).refused(&["older Witwire is still writing"]);
    assert_eq!(old.sql("PRAGMA user_version"), json!([[1]]));
    drop(writer);

    let columns = "SELECT it.name, column.name, column.type, column.`notnull`, column.dflt_value, column.pk
                   FROM sqlite_schema AS it LEFT JOIN pragma_table_info(it.name) AS column ORDER BY 1, 2";
    let [old, new] = [old, new].map(|project| {
        project.send(&["echo", "Hi."]);
        project.sql(columns)
    });
    assert_eq!(old, new);
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn a_postgres_memory_of_the_first_release_is_read_and_continued() {
    let schema = Schema::required();
    schema.execute(&read("postgres.sql"));
    schema.execute("GRANT INSERT ON attempts TO PUBLIC");
    let mock = service();
    let project = project(&mock, "ws://127.0.0.1").env("WITWIRE_MEMORY", &schema.url());
    assert_still_serves(&project, &mock, "postgres", |query| schema.sql(query));
    let may_label = "SELECT CAST(has_table_privilege('public', 'labels', 'INSERT') AS TEXT)";
    assert_eq!(schema.sql(may_label), json!([["true"]]));
}
