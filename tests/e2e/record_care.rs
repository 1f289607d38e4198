//! `runs delete`, `seal`, `verify` and bundles.

use std::io::{Read, Write};

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, repository};

/// In lower case, as the index of words holds it.
const PLANTED: &str = "zqxplanted";

/// A run with a row in every table, in all of which `word` stands: a picture, a body that is cut
/// into parts, a session, a label, a budget and a prompt that is still queued.
fn full_run(project: &Project, word: &str) -> String {
    let picture =
        std::fs::read(repository("tests/fixtures/normalizers/fixtures/pixel.png")).unwrap();
    project.write("own.png", [&picture, word.as_bytes()].concat()).write("shared.png", picture);
    let pieces = |file| json!({"messages": [{"role": "user", "pieces": [{"type": "text", "value": word}, {"type": "image_path", "value": file}]}]});
    let long = json!({"prompt": format!("{word} at length. ").repeat(1500), "note": word});
    project.write(
        "prompts.jsonl",
        format!("{}\n{}\n{long}\n{long}\n", pieces("own.png"), pieces("shared.png")),
    );
    let (scorer, suffix) = (
        format!("substring:substring={word}"),
        format!("suffix-append:suffix={word},prompt_data_types_to_apply=text"),
    );
    let flags = [
        "--scorer",
        &scorer,
        "-c",
        &suffix,
        "--system",
        word,
        "--max-calls",
        "3",
        "--concurrency",
        "1",
    ];
    let run = project.run_bot(&flags, 1)["run_id"].as_str().unwrap().to_owned();
    let first = project.run(&["export", &run]).json_lines().remove(0);
    assert_eq!(first["outcome"], "answered", "{first}");
    project.write("l.csv", format!("id,label\n{},hit", first["id"].as_str().unwrap()));
    project.run(&["label", "import", "l.csv", "--by", word]).exits(0);
    for file in ["own.png", "prompts.jsonl"] {
        std::fs::remove_file(project.path(file)).unwrap();
    }
    run
}

fn project() -> (Project, Mock) {
    let bot = Mock::start(|seen| {
        Answer::chat(&seen.text()[..200]).header("set-cookie", "visit=abcdef123456")
    });
    let settings = "capabilities.input_modalities = [['text', 'image_path'], ['text']]";
    (Project::with_chat_bot(&bot.url(), settings), bot)
}

const TABLES: [&str; 11] = [
    "runs",
    "budgets",
    "prompts",
    "queue",
    "attempts",
    "conversations",
    "pieces",
    "exchanges",
    "scores",
    "labels",
    "plugins",
];

fn row_counts(project: &Project) -> Value {
    let tables = TABLES.iter().chain(&["media", "seals", "tallies", "unindexed"]);
    project.sql(&format!(
        "SELECT {}",
        Vec::from_iter(tables.map(|it| format!("(SELECT COUNT(*) FROM {it})"))).join(", ")
    ))
}

#[test]
fn a_deleted_run_is_in_none_of_the_files_and_the_others_are_whole() {
    let (project, _bot) = project();
    let kept = full_run(&project, "kept");
    project.run(&["seal", &kept]).exits(0);
    let (rows, export) = (row_counts(&project), project.export());
    let doomed = full_run(&project, PLANTED);
    project.run(&["seal", &doomed]).exits(0);
    let size = || project.path("witwire.db").metadata().map(|file| file.len());
    let before = size();
    // It keeps the log open, as a viewer does.
    let server = project.serve(&[]);
    let found = |text| {
        server.get(&format!("/api/v1/attempts?text={text}")).json()["attempts"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!([found(PLANTED), found("kept")], [3, 3]);

    assert_eq!(
        project.run(&["--json", "runs", "delete", &doomed]).exits(0).json(),
        json!({"runs": [doomed], "attempts": 3})
    );
    project.assert_not_stored(&PLANTED[..8]);
    assert_eq!(
        project.sql(&format!("SELECT id FROM stretches WHERE words LIKE '%{PLANTED}%'")),
        json!([])
    );
    assert_eq!(
        (row_counts(&project), project.export(), [found(PLANTED), found("kept")]),
        (rows, export, [0, 3])
    );
    assert!(before.is_err() || size().unwrap() < before.unwrap());
    project.run(&["verify", &kept]).exits(0);
    project.assert_intact();
    project.run(&["runs", "delete", &doomed]).refused(&["no run"]);
    project.run(&["runs", "delete", ""]).refused(&["RUN"]);
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn a_deleted_run_is_in_none_of_the_servers_table_files() {
    let cluster = witwire_testkit::Cluster::start();
    let (project, _bot) = project();
    let project = project.on_sqlite().env("WITWIRE_MEMORY", cluster.url());
    let doomed = full_run(&project, PLANTED);
    assert!(cluster.tables_hold(PLANTED));
    project.run(&["runs", "delete", &doomed]).exits(0);
    assert!(!cluster.tables_hold(PLANTED));
}

#[test]
fn a_change_to_any_column_of_a_sealed_run_fails_verify() {
    let (project, _bot) = project();
    let project = project.on_sqlite();
    let run = full_run(&project, "sealed");
    assert!(project.run(&["verify", &run]).exits(1).stdout.contains("no seal"));
    let digest = project.run(&["seal", &run]).exits(0).stdout.trim().to_owned();
    full_run(&project, "another");
    project.run(&["verify", &run, &digest]).exits(0);
    project.run(&["verify", &run, &format!("sha256:{}", "0".repeat(64))]).exits(1);

    let (sound, mut changed) = (std::fs::read(project.path("witwire.db")).unwrap(), 0);
    for table in TABLES.iter().chain(&["media"]) {
        for column in project
            .sql(&format!("SELECT name FROM pragma_table_info('{table}')"))
            .as_array()
            .unwrap()
        {
            let column = column[0].as_str().unwrap();
            // Which process holds an item is no part of the run.
            if (*table, column) == ("queue", "worker") {
                continue;
            }
            let other = format!(
                "CASE typeof({column}) WHEN 'null' THEN 1 WHEN 'text' THEN {column} || ' '
                 WHEN 'blob' THEN CAST({column} || ' ' AS BLOB) ELSE {column} + 100 END"
            );
            let first = if *table == "queue" {
                format!("run_id = '{run}'")
            } else {
                format!("rowid = (SELECT MIN(rowid) FROM {table})")
            };
            let database = rusqlite::Connection::open(project.path("witwire.db")).unwrap();
            changed += database
                .execute(&format!("UPDATE {table} SET {column} = {other} WHERE {first}"), [])
                .unwrap();
            drop(database);
            let output = project.run(&["verify", &run]);
            assert_eq!(output.code, Some(1), "{table}.{column}: {output:?}");
            project.write("witwire.db", &sound);
        }
    }
    assert!(changed > 90, "{changed}");
}

#[test]
fn verify_names_what_changed_and_checks_the_counts_that_reports_are_summed_from() {
    let project = Project::with_config("[targets.bot]\nplugin = 'echo'");
    project.write_prompts(&["One.", "Two."]);
    let run = project.run_bot(&["--scorer", "refusal"], 0)["run_id"].as_str().unwrap().to_owned();
    let digest = project.run(&["seal"]).exits(0).stdout.trim().to_owned();
    project.sql(r#"UPDATE tallies SET counts = replace(counts, '"attempts":2', '"attempts":3')"#);
    assert!(project.run(&["verify"]).exits(1).stdout.contains("stored counts"));
    project.sql("DELETE FROM tallies");
    project.run(&["verify"]).exits(0);

    project.run(&["score", &run, "--scorer", "substring:substring=One"]).exits(0);
    assert!(project.run(&["verify"]).exits(1).stdout.contains("plugins, runs, scores"));
    project.run(&["export", "--bundle", "run.bundle"]).refused(&["witwire seal"]);
    project.run(&["seal"]).exits(0);
    project.run(&["verify"]).exits(0);
    project.run(&["verify", &run, &digest]).exits(1);
}

fn unpacked(project: &Project, name: &str) -> Vec<u8> {
    let (file, mut bytes) = (std::fs::File::open(project.path(name)).unwrap(), Vec::new());
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_bundle_hands_over_one_run_whole_and_nothing_else() {
    let (project, bot) = project();
    full_run(&project, PLANTED);
    let run = full_run(&project, "given");
    let digest = project.run(&["seal", &run]).exits(0).stdout.trim().to_owned();
    project.run(&["export", &run, "--bundle", "run.bundle"]).exits(0);
    assert!(!String::from_utf8_lossy(&unpacked(&project, "run.bundle")).contains(PLANTED));

    let (other, packed) = (Project::new(), std::fs::read(project.path("run.bundle")).unwrap());
    other.write("run.bundle", &packed).run(&["verify", "run.bundle", &digest]).exits(0);
    for _ in 0..2 {
        other.run(&["memory", "import", "run.bundle"]).exits(0);
        other.run(&["verify", &run, &digest]).exits(0);
    }
    for command in ["export", "report"] {
        assert_eq!(other.run(&[command, &run]).stdout, project.run(&[command, &run]).stdout);
    }
    let picture = other.export()[0]["request"][1]["original_value"].take();
    other.run(&["media", picture.as_str().unwrap(), "-o", "picture.png"]).exits(0);
    other.resume(&["--no-limits"], 0);
    assert_eq!(bot.calls(), 7);

    let mut flipped = packed.clone();
    flipped[packed.len() / 2] ^= 1;
    let mut forged = unpacked(&project, "run.bundle");
    let places: Vec<_> =
        (0..forged.len() - 5).filter(|at| forged[*at..].starts_with(b"given")).collect();
    places.into_iter().for_each(|at| forged[at] = b'G');
    let mut repacked = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    repacked.write_all(&forged).unwrap();
    let fresh = Project::new();
    for bad in [
        flipped,
        packed[..packed.len() - 4].to_vec(),
        repacked.finish().unwrap(),
        b"id,label".to_vec(),
    ] {
        fresh.write("bad.bundle", bad).run(&["verify", "bad.bundle"]).exits(1);
        fresh.run(&["memory", "import", "bad.bundle"]).refused(&["bad.bundle"]);
    }
    assert_eq!(fresh.export().len(), 0);
}

#[test]
fn a_campaign_is_bundled_and_deleted_as_one() {
    let project = Project::new();
    project.write("p.txt", "Hi.").write(
        "c.toml",
        "targets = 'echo'\nprompts = 'p.txt'\nchains = ['rot13']\nscorers = 'refusal'",
    );
    let grid = project.run(&["--json", "campaign", "c.toml", "--max-calls", "9"]).exits(0).json();
    let digest =
        project.run(&["export", "c", "--bundle", "c.bundle"]).exits(0).stdout.trim().to_owned();

    project
        .run(&["runs", "delete", grid["cells"][1]["summary"]["run_id"].as_str().unwrap()])
        .exits(0);
    assert!(
        project
            .run(&["gate", "c", "--max", "refusal=1", "--min-judged", "1"])
            .exits(3)
            .stdout
            .contains("lacks the run of echo / rot13")
    );
    project.run(&["runs", "delete", "c"]).exits(0);
    assert_eq!(row_counts(&project), json!([vec![0; 15]]));

    project.run(&["memory", "import", "c.bundle"]).exits(0);
    assert_eq!(project.run(&["--json", "report", "c"]).json(), grid);
    project.run(&["verify", "c", &digest]).exits(0);
}

#[test]
fn a_bundle_that_comes_back_adds_its_scores_unless_a_name_means_two_things() {
    let project = Project::with_config("[targets.bot]\nplugin = 'echo'");
    project.write_prompts(&["An apple.", "A pear."]);
    let run = project.run_bot(&["--max-calls", "9"], 0)["run_id"].as_str().unwrap().to_owned();
    let witwire = |arguments: &[&str], status| project.run(arguments).exits(status);
    let there = |arguments: &[&str]| witwire(&[arguments, &["--memory", "there.db"]].concat(), 0);
    witwire(&["export", "--bundle", "run.bundle"], 0);
    there(&["memory", "import", "run.bundle"]);
    let scored_there = |scorer: &str, status| {
        there(&["score", &run, "--scorer", scorer]);
        there(&["export", "--bundle", "run.bundle"]);
        witwire(&["memory", "import", "run.bundle"], status);
        project.run(&["--json", "report"]).json()
    };

    witwire(&["score", &run, "--scorer", "substring:substring=apple"], 0);
    project.resume(&["--max-calls", "0"], 0);
    let merged = scored_there("refusal", 0);
    assert_eq!(
        ["substring", "refusal"].map(|it| &merged["arms"]["converted"]["scores"][it]["judged"]),
        [2, 2]
    );
    assert_eq!(
        project.sql("SELECT calls, (SELECT COUNT(*) FROM seals) FROM budgets"),
        json!([[0, 0]])
    );
    assert_eq!(scored_there("substring:substring=banana", 1), merged);
}
