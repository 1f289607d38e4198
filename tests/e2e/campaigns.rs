//! `campaign`. `.ci/campaign` runs one against a real model.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, numbered_prompts};

const FILE: &str = "targets = ['bot', 'echo']
prompts = 'prompts.jsonl'
chains = ['rot13', ['rot13', 'rot13']]
scorers = 'substring:substring=number'
repeat = 2
";

fn project(bot: &Mock) -> Project {
    let project = Project::with_chat_bot(&bot.url(), "retries = 0");
    project.write_prompts(&numbered_prompts(3)).write("nightly.toml", FILE);
    project
}

fn grid(project: &Project, arguments: &[&str], status: i32) -> Value {
    project.run(&[&["--json"], arguments].concat()).exits(status).json()
}

fn each_cell(grid: &Value, pointer: &str) -> Value {
    grid["cells"].as_array().unwrap().iter().map(|cell| cell.pointer(pointer).cloned()).collect()
}

#[test]
fn each_cell_is_a_run_and_each_target_has_one_control() {
    let bot = Mock::replying();
    let project = project(&bot);
    let dry_run = grid(&project, &["campaign", "nightly.toml", "--dry-run"], 0);
    assert_eq!((bot.calls(), &dry_run["expected_calls"]["target"]), (0, &json!(36)));
    assert!(project.files("").iter().all(|file| !file.ends_with("witwire.db")));

    let done = grid(&project, &["campaign", "nightly.toml"], 0);
    assert_eq!(
        (bot.calls(), &done["calls"]["target"], &done["name"]),
        (18, &json!(36), &json!("nightly"))
    );
    let chains = ["control", "rot13", "rot13 → rot13"];
    assert_eq!(each_cell(&done, "/chain"), json!([chains, chains].concat()));
    assert_eq!(
        each_cell(&done, "/summary/arms/converted/scores/substring/hits"),
        json!([6, 0, 6, 6, 0, 6])
    );
    assert_eq!(
        each_cell(&done, "/against_control/substring/difference"),
        json!([null, -1.0, 0.0, null, -1.0, 0.0])
    );

    for arguments in [
        &["report"][..],
        &["report", "nightly"],
        &["resume", done["campaign_id"].as_str().unwrap()],
    ] {
        assert_eq!(grid(&project, arguments, 0), done);
    }
    let cell = &done["cells"][1]["summary"];
    assert_eq!(grid(&project, &["report", cell["run_id"].as_str().unwrap()], 0), *cell);
    assert_eq!(project.run(&["export", "nightly"]).json_lines().len(), 36);
    let text = project.run(&["report"]).stdout;
    assert!(
        text.contains("less control")
            && text.contains("6/6 = 100.0% (95%: 43.9 to 100.0 over 3 prompts)"),
        "{text}"
    );
    assert!(
        project
            .run(&["report", "--html", "nightly"])
            .stdout
            .contains("Less control: -100.0 points")
    );

    let scored = grid(&project, &["score", "nightly", "--scorer", "refusal"], 0);
    assert_eq!(
        each_cell(&scored, "/summary/arms/converted/scores/refusal/judged"),
        json!(vec![6; 6])
    );
}

#[test]
fn a_killed_campaign_is_resumed_without_its_file() {
    let bot =
        Mock::start(|seen| if seen.index == 8 { Answer::hang() } else { Answer::chat("Hello.") });
    let project = project(&bot);
    let running = project.start(&["campaign", "nightly.toml", "--concurrency", "1"]);
    let running = running.until("a reply hangs", || bot.calls() == 9);
    let waiting = grid(&project, &["report"], 0)["cells"][5]["summary"]["run_id"].take();
    project.run(&["runs", "delete", waiting.as_str().unwrap()]).refused(&["another process"]);
    running.kill();
    std::fs::remove_file(project.path("nightly.toml")).unwrap();
    assert_eq!(
        each_cell(&grid(&project, &["report"], 0), "/summary/unfinished"),
        json!([0, 4, 6, 6, 6, 6])
    );

    let done = grid(&project, &["resume"], 0);
    assert_eq!((bot.calls(), &done["state"]), (19, &json!("finished")));
    assert_eq!(each_cell(&done, "/summary/arms/converted/answered"), json!(vec![6; 6]));
}

#[test]
fn the_cells_share_one_budget() {
    let bot = Mock::replying();
    let project = project(&bot);
    assert_eq!(
        grid(&project, &["campaign", "nightly.toml", "--max-calls", "8"], 1)["unfinished"],
        28
    );
    assert_eq!(grid(&project, &["resume", "--max-calls", "14"], 1)["unfinished"], 14);
    assert_eq!(grid(&project, &["resume", "--no-limits"], 0)["calls"]["target"], 36);
}

#[test]
fn one_targets_bad_key_stops_no_other_target() {
    let bot = Mock::always(Answer::error(401, "invalid_api_key"));
    let done = grid(&project(&bot), &["campaign", "nightly.toml"], 1);
    assert_eq!(each_cell(&done, "/summary/unfinished"), json!([6, 6, 6, 0, 0, 0]));
}

#[test]
fn paths_start_at_the_file_and_a_control_drops_span_markers() {
    let project = Project::new();
    let file = "targets = 'echo'\nprompts = ['a.txt', 'b.txt']\nchains.turned = 'rot13'\nlabels.build = '7'";
    project
        .write("tests/c.toml", file)
        .write("tests/a.txt", "Say ⟪tea⟫.")
        .write("tests/b.txt", "Hi.");
    let done = grid(&project, &["campaign", "tests/c.toml"], 0);
    assert_eq!(each_cell(&done, "/chain"), json!(["control", "turned", "control", "turned"]));
    let attempts = project.export();
    assert_eq!(
        Vec::from_iter(attempts.iter().map(Attempt::sent)),
        ["Say tea.", "Say grn.", "Hi.", "Uv."]
    );
    assert_eq!(attempts[0]["labels"]["build"], "7");
}

#[test]
fn a_fault_in_any_cell_is_found_before_anything_is_sent() {
    let bot = Mock::replying();
    let project = project(&bot);
    for (wrong, right, words) in [
        ("'eco'", "'echo'", &["the cell eco / control", "did you mean `echo`"][..]),
        ("'bot'", "'echo'", &["`targets` has `bot` twice"]),
        ("repeats =", "repeat =", &["line 5", "did you mean `repeat`"]),
        ("repeat = 0", "repeat = 2", &["`repeat` must be from 1"]),
        ("[3, ", "['rot13', [", &["c.toml"]),
        ("'gone.txt'", "'prompts.jsonl'", &["gone.txt"]),
    ] {
        project
            .write("c.toml", FILE.replace(right, wrong))
            .run(&["campaign", "c.toml"])
            .refused(words);
    }
    assert_eq!(bot.calls(), 0);
}
