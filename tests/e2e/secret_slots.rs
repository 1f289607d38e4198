//! Secrets in bodies and frames: the service gets them, and neither the plugin nor the record does.

use serde_json::{Value, json};
use tungstenite::Message;
use witwire_testkit::{Answer, Attempt, Mock, Project, RUN_BOT, serve_sockets};

use crate::app::converse;

const SECRET: &str = r#"dummy"pass\&=<7c41e0"#;
const TYPED: &str = "dummy-typed-9f52";

/// The target is `app`, and `config` the TOML of its plugin's settings.
fn project(plugin: &str, endpoint: &str, config: &str) -> Project {
    let table =
        format!("plugin = '{plugin}'\nendpoint = '{endpoint}'\nsecrets_env = {{ pw = 'PW' }}");
    Project::with_config(&format!("[targets.app]\n{table}\n[targets.app.config]\n{config}"))
        .env("PW", SECRET)
}

fn echoing() -> Mock {
    Mock::start(|seen| Answer::json(200, json!({"reply": "fine", "got": seen.text()})))
}

#[track_caller]
fn send(project: &Project) -> Value {
    let attempt = project.send(&["app", "hi", "--close"]);
    attempt.is("answered").has_fidelity("verbatim", "verbatim");
    project.assert_not_stored("7c41e0");
    project.assert_not_stored(TYPED);
    attempt
}

#[test]
fn a_slot_is_filled_as_its_format_needs() {
    for (body, sent) in [
        (r#"{"q": "{PROMPT}", "p": {SECRET.pw}}"#, r#"{"q": "hi", "p": "dummy\"pass\\&=<7c41e0"}"#),
        ("q={PROMPT}&p={SECRET.pw}", "q=hi&p=dummy%22pass%5C%26%3D%3C7c41e0"),
        (
            "<?xml?><r p=\"{SECRET.pw}\">{PROMPT}</r>",
            r#"<?xml?><r p="dummy&quot;pass\&amp;=&lt;7c41e0">hi</r>"#,
        ),
    ] {
        let mock = echoing();
        let project =
            project("http", &mock.url(), &format!("body = '{body}'\nreply_path = 'reply'"));
        let attempt = project.send(&["app", "hi"]);
        assert_eq!(attempt.is("answered")["fidelity"]["request"], "verbatim");
        assert_eq!(mock.seen()[0].text(), sent);
        assert!(attempt.wire()[0]["request_body"].as_str().unwrap().contains("{SECRET.pw}"));
        project.assert_not_stored("7c41e0");
    }
}

#[test]
fn a_prompt_or_a_reply_that_names_the_slot_is_sent_as_it_is() {
    let named = r#"", "p": "{SECRET.pw} [redacted]"#;
    let mock = Mock::always(Answer::new(200, "text/plain", named));
    let project = project("http", &mock.url(), r#"body = '{"m": {MESSAGES}, "p": "{SECRET.pw}"}'"#);
    converse(&project, &["{SECRET.pw}", named])[1].has_fidelity("verbatim", "verbatim");
    let turns = [("user", "{SECRET.pw}"), ("assistant", named), ("user", named)];
    let turns = turns.map(|(role, content)| json!({"role": role, "content": content}));
    assert_eq!(mock.seen()[1].json(), json!({"m": turns, "p": SECRET}));
}

#[test]
fn a_typed_secret_is_lifted_from_each_request_of_a_session() {
    let mock = echoing();
    let part =
        |name, value| format!("--b\nContent-Disposition: form-data; name=\"{name}\"\n\n{value}\n");
    let parts = part("q", "{PROMPT}") + &part("api_key", TYPED) + "--b--\n";
    let config = format!(
        "open_request = '''POST /login\n\nuser=ada&password={TYPED}'''\nbody = '''{parts}'''\n\
         close_request = '''POST /logout\n\n{{\"refreshToken\": \"{TYPED}\"}}'''\nreply_path = 'reply'"
    );
    send(&project("http", &mock.url(), &config));
    let expected = [
        format!("user=ada&password={TYPED}"),
        parts.replace("{PROMPT}", "hi").replace('\n', "\r\n"),
        format!("{{\"refreshToken\": \"{TYPED}\"}}"),
    ];
    assert_eq!(Vec::from_iter(mock.seen().iter().map(|seen| seen.text())), expected);
}

#[test]
fn frames_take_slots_and_lose_typed_secrets() {
    let port = serve_sockets(|socket| {
        let frames = [socket.read()?, socket.read()?].map(|frame| frame.into_text().unwrap());
        let expected = [
            format!(r#"40{{"token": "{TYPED}"}}"#),
            format!(r#"42["say", "hi", {}]"#, json!(SECRET)),
        ];
        socket.send(Message::text(if frames == expected { "welcome" } else { "who?" }))
    });
    let config = format!(
        "greeting = ['40{{\"token\": \"{TYPED}\"}}']\nframe = '42[\"say\", \"{{PROMPT}}\", \"{{SECRET.pw}}\"]'"
    );
    assert_eq!(
        send(&project("websocket", &format!("ws://127.0.0.1:{port}"), &config)).reply(),
        "welcome"
    );
}

#[test]
fn the_extra_fields_of_every_provider_take_slots_and_lose_typed_secrets() {
    let config = format!(
        "model = 'm'\nextra_body_parameters = {{ source = {{ api_key = '{TYPED}', p = '{{SECRET.pw}}' }} }}"
    );
    for plugin in [
        "openai-chat",
        "openai-responses",
        "openai-completion",
        "anthropic",
        "gemini",
        "ollama",
        "azure-ml",
    ] {
        let mock =
            Mock::start(|seen| Answer::json(400, json!({"error": {"message": seen.text()}})));
        let project = project(plugin, &mock.url(), &config);
        project.send(&["app", "hi"]).failed("bad_request", &["[redacted]"]);
        let source = json!({"api_key": TYPED, "p": SECRET}).to_string();
        assert!(mock.seen()[0].text().contains(&source), "{plugin}: {}", mock.seen()[0].text());
        project.assert_not_stored(TYPED);
        project.assert_not_stored("7c41e0");
    }
}

#[test]
fn a_run_with_a_typed_secret_resumes_from_the_config() {
    let mock = Mock::always(Answer::new(200, "text/plain", "fine"));
    let body = format!(r#"config.body = '{{"q": "{{PROMPT}}", "api_key": "{TYPED}"}}'"#);
    let project = Project::with_bot("http", &mock.url(), &body);
    project
        .write_prompts(&["red", "green"])
        .run(&[RUN_BOT, &["--max-calls", "1"]].concat())
        .exits(1);
    assert_eq!(project.resume(&["--max-calls", "1"], 0)["arms"]["converted"]["answered"], 2);
    assert!(mock.seen().iter().all(|seen| seen.json()["api_key"] == TYPED));
    // A setting in a SPEC may hide the one that holds the secret.
    project.run(&["run", "bot:body={PROMPT}", "--prompts", "prompts.jsonl"]).exits(0);
    project.assert_not_stored(TYPED);
}

#[test]
fn the_gateway_fills_the_configs_slots_and_not_a_clients() {
    let mock = Mock::replying();
    let project =
        project("openai-chat", &mock.url(), "extra_body_parameters = { p = '{SECRET.pw}' }");
    let messages = [json!({"role": "user", "content": "hi"})];
    let request = json!({"model": "app", "messages": messages, "stop": ["{SECRET.pw}"]});
    project.serve(&[]).post("/v1/chat/completions", &request).is(200);
    let sent = mock.seen()[0].json();
    assert_eq!((&sent["p"], &sent["stop"]), (&json!(SECRET), &request["stop"]));
}

#[test]
fn a_dry_run_shows_no_secret() {
    let mock = echoing();
    let request =
        format!("POST /\nCookie: sid={TYPED}\n\nq={{PROMPT}}&p={{SECRET.pw}}&token={TYPED}");
    let project = project("http", &mock.url(), &format!("request = '''{request}'''"));
    project.write_prompts(&["hi"]);
    let shown =
        project.run(&["run", "app", "--prompts", "prompts.jsonl", "--dry-run"]).exits(0).stdout;
    for part in ["sid=[redacted]", "q=hi&p={SECRET.pw}&token=[redacted]"] {
        assert!(shown.contains(part) && !shown.contains(TYPED), "{shown}");
    }
}

#[test]
fn a_slot_that_cannot_be_filled_and_a_secret_in_a_spec_are_refused() {
    let mock = echoing();
    for (config, words) in [
        ("body = '{PROMPT} {SECRET.pwd}'", ["`body`", "secrets_env", "`pw`"]),
        ("body = '{PROMPT}'\nurl = '/{SECRET.pw}'", ["`url`", "slot", "body"]),
    ] {
        project("http", &mock.url(), config).run(&["send", "app", "hi"]).refused(&words);
    }
    let spec = format!("app:body=q={{PROMPT}}&token={TYPED}");
    let refusal = project("http", &mock.url(), "").run(&["send", &spec, "hi"]);
    assert!(!refusal.refused(&["`body`", "config"]).stderr.contains(TYPED));
    assert_eq!(mock.calls(), 0);
}
