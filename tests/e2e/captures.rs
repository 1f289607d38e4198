//! `target import`. `tests/services` gives it a real browser's captures.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project};

const PROMPT: &str = "What's \"open\"?";

fn config(project: &Project) -> String {
    std::fs::read_to_string(project.path("witwire.toml")).unwrap()
}

fn har(calls: &[(&str, Value, &str, &str)]) -> String {
    let entry = |(url, body, kind, text): &(&str, Value, &str, &str)| {
        let headers = json!([{"name": "Content-Type", "value": "application/json"}]);
        json!({
            "request": {"method": "POST", "url": url, "headers": headers, "postData": {"text": body.to_string()}},
            "response": {"status": 200, "headers": [{"name": "Content-Type", "value": kind}], "content": {"mimeType": kind, "text": text}},
        })
    };
    json!({"log": {"entries": Value::from_iter(calls.iter().map(entry))}}).to_string()
}

#[test]
fn curl_commands_of_each_shell_become_a_target_without_their_secrets() {
    let mock = Mock::always(Answer::new(200, "text/plain", "Nine to five."));
    let url = mock.url();
    for command in [
        format!(
            "curl '{url}/ask' \\\n  -H 'Authorization: Bearer tok-41e07b9d' \\\n  --data-raw $'{{\"q\":\"What\\'s \\\\\"open\\\\\"?\",\"api_key\":\"k-5f1c77e2\"}}' -H 'content-type: application/json'"
        ),
        format!(
            "curl ^\"{url}/ask^\" ^\r\n  -H ^\"Authorization: Bearer tok-41e07b9d^\" -H ^\"content-type: application/json^\" ^\r\n  --data-raw ^\"^{{^\\^\"q^\\^\":^\\^\"What's ^\\^\\^\\^\"open^\\^\\^\\^\"?^\\^\",^\\^\"api_key^\\^\":^\\^\"k-5f1c77e2^\\^\"^}}^\""
        ),
    ] {
        let project = Project::with_config("# Mine.\n")
            .env("APP_TOKEN", "tok-new")
            .env("APP_API_KEY", "k-new");
        let printed = project
            .run_with_stdin(&["target", "import", "-", "--prompt", PROMPT], &command)
            .exits(0)
            .stdout;
        assert!(printed.contains("Set APP_TOKEN") && config(&project).starts_with("# Mine.\n"));
        assert!(
            ["41e07b9d", "5f1c77e2"].iter().all(|it| !(config(&project) + &printed).contains(it))
        );
        project.send(&["app", "Hello."]).is("answered");
        let seen = mock.seen().pop().unwrap();
        assert_eq!(
            (seen.json(), seen.header("authorization")),
            (json!({"q": "Hello.", "api_key": "k-new"}), Some("Bearer tok-new"))
        );
    }
}

#[test]
fn a_streamed_reply_is_found_among_other_calls() {
    let events = "data: {\"type\":\"token\",\"text\":\"From nine\"}\n\ndata: {\"type\":\"token\",\"text\":\" to five.\"}\n\ndata: {\"type\":\"done\"}\n\n";
    let cut = &events[..events.rfind("data").unwrap()];
    let mock = Mock::in_turn([events, cut].map(|it| Answer::new(200, "text/event-stream", it)));
    let capture = har(&[
        ("http://127.0.0.1:1/track", json!({"typed": PROMPT}), "application/json", "{}"),
        (
            &format!("{}/chat", mock.url()),
            json!({"message": {"text": PROMPT}}),
            "text/event-stream",
            events,
        ),
    ]);
    let project = Project::new();
    project.write("chat.har", format!("\u{feff}{capture}"));
    project
        .run(&["target", "import", "chat.har", "--prompt", PROMPT, "--reply", "nine to five"])
        .exits(0);
    assert_eq!(
        project.send(&["app", "Hello."]).has_fidelity("verbatim", "verbatim").reply(),
        "From nine to five."
    );
    project.send(&["app", "Hello."]).is("failed");
}

#[test]
fn what_cannot_be_imported_names_the_cause_and_changes_nothing() {
    let project = Project::with_config("[targets.taken]\nplugin = 'echo'\n");
    let before = config(&project);
    let capture = har(&[(
        "http://127.0.0.1:1/",
        json!({"q": "Hi there"}),
        "application/json",
        r#"{"a": "Good day"}"#,
    )]);
    project.write("chat.har", &capture).write("cut.har", &capture[..80]);
    let import = |file, prompt, more: &[&str]| {
        project.run(&[&["target", "import", file, "--prompt", prompt], more].concat())
    };
    import("chat.har", "Other", &[]).refused(&["chat.har", "no request holds the prompt"]);
    import("chat.har", "Hi there", &[]).refused(&["--reply is missing"]);
    import("chat.har", "Hi there", &["--reply", "Good night"]).refused(&["no later response"]);
    import("chat.har", "Hi there", &["--reply", "Good day", "--name", "taken"])
        .refused(&["taken", "--name"]);
    import("cut.har", "Hi there", &[]).refused(&["cut.har", "line 1"]);
    let printed =
        import("chat.har", "Hi there", &["--reply", "Good day", "--dry-run"]).exits(0).stdout;
    assert!(printed.contains("reply_path = \"a\"") && config(&project) == before, "{printed}");
}
