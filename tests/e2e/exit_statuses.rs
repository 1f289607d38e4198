//! The exit status when the output cannot be written, and when a fault comes after a send.

use std::fs::File;
use std::process::Stdio;

use witwire_testkit::{Answer, Mock, Output, Project};

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn full_disk() -> Stdio {
    File::create("/dev/full").unwrap().into()
}

fn run(project: &Project, command: &str, stdout: Stdio, stderr: Stdio) -> Output {
    let words: Vec<_> = command.split(' ').collect();
    project.command(&words).stdout(stdout).stderr(stderr).output().unwrap().into()
}

#[test]
fn a_closed_pipe_changes_no_status_and_a_full_disk_is_a_failure() {
    let mock = Mock::start(|seen| match seen.prompt().as_str() {
        "fail" => Answer::error(400, "no"),
        _ => Answer::chat("padded "),
    });
    let project = Project::with_test_bot("trims-reply", &mock.url(), "fidelity = 'flag'");
    project.write_prompts(&["fail"]).write("chat.json", r#"[{"role": "user", "content": "hi"}]"#);
    let id = project.run_bot(&[], 1)["run_id"].as_str().unwrap().to_owned();
    for (command, status) in [
        ("send bot hi", 0),
        ("send bot fail", 1),
        ("run echo --prompts prompts.jsonl", 0),
        ("run bot --prompts prompts.jsonl", 1),
        ("resume --retry-failed", 1),
        ("audit", 1),
        ("target check echo --require supports_json_schema", 1),
        ("target show echo", 0),
        ("plugin check rot13", 0),
        ("plugin list", 0),
        ("convert -c rot13 hi", 0),
        ("normalize history-squash chat.json", 0),
        ("runs", 0),
        ("report", 0),
        ("report --html", 0),
        (&format!("show {id}"), 0),
        (&format!("show {id} --json"), 0),
        ("export", 0),
        ("export --format csv", 0),
        ("completions bash", 0),
        ("--help", 0),
    ] {
        let closed = run(&project, command, closed_pipe(), closed_pipe());
        assert_eq!(closed.code, Some(status), "{command}");
        let full = run(&project, command, full_disk(), Stdio::piped());
        assert_eq!(full.code, Some(1), "{command}: {full:?}");
        assert!(full.stderr.contains("cannot write to standard output"), "{command}: {full:?}");
    }
}

#[test]
fn bad_usage_is_status_2_with_nowhere_to_say_so() {
    for command in ["--no-such-flag", "send nobody hi"] {
        run(&Project::new(), command, closed_pipe(), closed_pipe()).exits(2);
        run(&Project::new(), command, full_disk(), full_disk()).exits(2);
    }
}

#[test]
fn a_bad_path_is_status_2_only_while_nothing_has_been_sent() {
    let mock = Mock::always(Answer::chat("Bonjour"));
    let french = "[converters.fr]\nplugin = 'translation'\nconverter_target = 'bot'\nconfig.language = 'French'";
    let project = Project::with_chat_bot(&mock.url(), french);
    let run = |command: &str| run(&project, command, Stdio::piped(), Stdio::piped());
    run("convert -c rot13 hi -o absent/out").refused(&["absent/out"]);
    run("plugin check echo --junit absent/out").refused(&["absent/out"]);
    run("convert -c rot13 hi -o /dev/full").exits(1);
    assert_eq!(mock.calls(), 0);

    assert!(run("convert -c fr hi -o absent/out").exits(1).stderr.contains("absent/out"));
    run(&format!("plugin check bot --endpoint {} --junit absent/out", mock.url())).exits(1);
    assert_eq!(mock.calls(), 2);
}

#[test]
fn a_session_that_was_to_be_closed_and_was_not_is_a_failure() {
    for (status, expected) in [(200, 0), (400, 1)] {
        let mock = Mock::start(move |seen| {
            let status = if seen.path == "/close" { status } else { 200 };
            Answer::json(status, serde_json::json!({"id": "s1", "reply": "Hello."}))
        });
        let config = r#"[targets.bot.config]
            open_request = "POST /open"
            session_from_open.id = "id"
            body = '{"text": "{PROMPT}"}'
            reply_path = "reply"
            close_request = "POST /close""#;
        Project::with_bot("http", &mock.url(), config)
            .run(&["send", "bot", "hi", "--close"])
            .exits(expected);
    }
}
