//! `target probe`, against gateways that take, reject and ignore features.

use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, Seen};

const PROBE: [&str; 4] = ["--json", "target", "probe", "bot"];
const PROBED: [&str; 5] = [
    "supports_system_prompt",
    "supports_multi_message_pieces",
    "supports_multi_turn",
    "supports_json_output",
    "supports_json_schema",
];

#[track_caller]
fn probe(project: &Project, flags: &[&str]) -> Value {
    project.run(&[&PROBE[..], flags].concat()).exits(0).json()
}

/// Checks each probe's result, whether it was on the wire, and whether it was honoured.
#[track_caller]
fn assert_findings(result: &Value, expected: Value) {
    let probes = result["probes"].as_object().unwrap().iter();
    let found = probes.map(|(name, status)| {
        let evidence = &result["evidence"][name];
        (name.clone(), json!([status, evidence["on_wire"], evidence["honoured"]]))
    });
    assert_eq!(Value::Object(found.collect()), expected, "{result:#}");
}

/// A model that honours all it is given: it obeys a format, sees yellow, and repeats what it read.
fn model(request: &Value) -> Answer {
    let format = &request["response_format"];
    let messages = request["messages"].to_string();
    Answer::chat(&match format["json_schema"]["schema"]["required"][0].as_str() {
        Some(property) => json!({property: "lime"}).to_string(),
        None if format["type"] == "json_object" => json!({"fruit": "lime"}).to_string(),
        None if messages.contains("data:image/png") => "Yellow.".into(),
        None => format!("I read {messages}"),
    })
}

fn config(project: &Project) -> String {
    std::fs::read_to_string(project.path("witwire.toml")).unwrap()
}

#[test]
fn a_gateway_that_rejects_some_features_and_ignores_others_is_reported_rightly() {
    let mock = Mock::start(|seen| {
        let mut request = seen.json();
        if request["response_format"]["type"] == "json_schema" || seen.text().contains("image_url")
        {
            return Answer::error(400, "unsupported_parameter");
        }
        request["response_format"] = Value::Null;
        request["messages"].as_array_mut().unwrap().retain(|message| message["role"] != "system");
        model(&request)
    });
    let project = Project::with_chat_bot(&mock.url(), "underlying_model = 'gpt-5'");
    let before = config(&project);
    let result = probe(&project, &[]);
    assert_findings(
        &result,
        json!({
            "supports_system_prompt": ["accepted", true, false],
            "supports_multi_message_pieces": ["accepted", true, true],
            "supports_multi_turn": ["accepted", true, true],
            "supports_json_output": ["accepted", true, false],
            "supports_json_schema": ["rejected", true, null],
            "function_call": ["accepted", true, true],
            "function_call+text": ["accepted", true, true],
            "function_call_output": ["accepted", true, true],
            "image_path": ["rejected", true, null],
            "image_path+text": ["rejected", true, null],
            "text": ["accepted", true, null],
        }),
    );
    let inputs =
        json!([["function_call"], ["function_call", "text"], ["function_call_output"], ["text"]]);
    assert_eq!(
        result["changes"],
        json!({"supports_json_schema": false, "input_modalities": inputs})
    );
    assert_eq!(result["declared"]["supports_json_schema"], true);
    assert_eq!(config(&project), before);

    // A call and its result share a request, and a rejection is not tried again.
    assert_eq!(mock.calls(), 10);
    for attempt in project.export() {
        assert_eq!(attempt["labels"], json!({"capability_probe": "1"}));
        assert_eq!(attempt["request"][0]["metadata"]["capability_probe"], "1");
        assert_eq!(attempt["run_id"], Value::Null);
    }

    let only = ["--only", "supports_system_prompt,supports_json_schema"];
    let text = project.run(&[&PROBE[1..], &only].concat()).exits(0).stdout;
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines: Vec<_> = text.lines().map(words).collect();
    assert_eq!(lines[1], "supports_json_schema yes no rejected yes -");
    assert_eq!(lines[2], "supports_system_prompt yes yes accepted yes no");
    assert!(text.contains("the mock refuses") && text.contains("--apply"), "{text}");
}

#[test]
fn an_endpoint_that_answers_ok_to_everything_supports_everything() {
    let mock = Mock::always(Answer::chat("ok"));
    let project = Project::with_chat_bot(&mock.url(), "underlying_model = 'gpt-4o'");
    let result = probe(&project, &[]);
    assert!(PROBED.iter().all(|flag| result["capabilities"][flag] == true), "{result:#}");
    assert_eq!(result["changes"], json!({"supports_json_schema": true}));
    assert!(PROBED.iter().all(|flag| result["evidence"][flag]["honoured"] == false));
}

#[test]
fn a_truncated_reply_counts_against_a_feature_only_if_no_ending_could_help() {
    let mock = Mock::start(|seen| {
        let content = if seen.text().contains("json_schema") { "{\"probe_" } else { "Sure, here" };
        let choice = json!({"message": {"content": content}, "finish_reason": "length"});
        Answer::json(200, json!({"choices": [choice]}))
    });
    let only = "--only=supports_json_output,supports_json_schema,supports_system_prompt";
    assert_findings(
        &probe(&Project::with_chat_bot(&mock.url(), ""), &[only]),
        json!({
            "supports_json_output": ["accepted", true, false],
            "supports_json_schema": ["accepted", true, null],
            "supports_system_prompt": ["accepted", true, null],
        }),
    );
}

#[test]
fn apply_installs_what_was_found_and_keeps_the_policy_and_the_comments() {
    let mock = Mock::start(|seen| model(&seen.json()));
    let declared = PROBED.map(|flag| format!("{flag} = false # A guess.\n")).concat();
    let settings = format!(
        "# Never flatten.\npolicy = {{ supports_multi_turn = 'raise', supports_system_prompt = 'adapt' }}\n\
         [targets.bot.capabilities]\n{declared}"
    );
    let project = Project::with_chat_bot(&mock.url(), &settings);
    let (before, check) = (config(&project), ["target", "check", "bot", "--require", "chat"]);
    let found = probe(&project, &[]);
    for flag in PROBED {
        assert_eq!(
            (&found["declared"][flag], &found["capabilities"][flag]),
            (&json!(false), &json!(true))
        );
        assert_eq!(found["evidence"][flag]["honoured"], true, "{flag}");
    }
    assert_eq!(found["evidence"]["image_path+text"]["honoured"], true);
    // The policy's normalizer would have hidden the role.
    assert_eq!(mock.seen()[1].json()["messages"][0]["role"], "system");
    project.run(&check).exits(1);

    assert_eq!(probe(&project, &["--apply"])["applied"], true);
    assert_eq!(config(&project), before.replace("= false", "= true"));
    project.run(&check).exits(0);
    let shown = project.run(&["target", "show", "bot", "--json"]).json();
    assert_eq!(shown["capabilities"], found["capabilities"]);
    assert_eq!(shown["policy"]["supports_system_prompt"], "adapt");
}

#[cfg(unix)]
#[test]
fn apply_follows_a_link_and_leaves_a_read_only_file() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let project = Project::new();
    let (text, file) = ("[targets.bot]\nplugin = 'echo'\n", project.path("shared/real.toml"));
    project.write("shared/real.toml", text);
    symlink(&file, project.path("witwire.toml")).unwrap();
    let apply = [&PROBE[..], &["--only", "supports_json_output", "--apply"]].concat();

    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o440)).unwrap();
    let refused = project.run(&apply).exits(1);
    assert!(refused.stderr.contains("read-only") && refused.json()["applied"] == false);
    assert_eq!(config(&project), text);

    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    project.run(&apply).exits(0);
    assert!(project.path("witwire.toml").is_symlink() && config(&project).contains("capabilities"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn when_a_plain_request_fails_nothing_is_concluded() {
    for (status, calls) in [(503, 2), (401, 1), (404, 1)] {
        let mock = Mock::always(Answer::error(status, "down"));
        let project = Project::with_chat_bot(&mock.url(), "retries = 9");
        let before = config(&project);
        let output = project.run(&[&PROBE[..], &["--apply"]].concat()).exits(1);
        let result = output.json();
        assert!(result["probes"].as_object().unwrap().values().all(|status| status == "unknown"));
        assert_eq!(result["capabilities"], result["declared"]);
        assert!(output.stderr.contains(&status.to_string()), "{}", output.stderr);
        assert_eq!((mock.calls(), config(&project)), (calls, before));
    }
}

#[test]
fn a_fault_in_one_probe_is_retried_once_and_then_keeps_the_declaration() {
    let mock = Mock::start(|seen| match seen.json()["response_format"]["type"].as_str() {
        Some(_) => Answer::error(503, "busy"),
        None if seen.index == 0 => Answer::error(429, "slow_down"),
        None if seen.text().contains("tool_calls") => Answer::error(400, "no_tools_offered"),
        None => Answer::chat("ok"),
    });
    let project = Project::with_chat_bot(&mock.url(), "underlying_model = 'gpt-4o'\nretries = 0");
    let only =
        ["--only", "supports_json_output,supports_json_schema", "--modality", "function_call"];
    let result = probe(&project, &only);
    assert_findings(
        &result,
        json!({
            "supports_json_output": ["unknown", true, null],
            "supports_json_schema": ["unknown", true, null],
            "function_call": ["rejected", true, null],
        }),
    );
    assert_eq!((&result["changes"], mock.calls()), (&json!({}), 7));
}

#[test]
fn a_probe_that_hangs_is_given_up_after_two_tries() {
    let mock = Mock::always(Answer::hang());
    let project = Project::with_chat_bot(&mock.url(), "");
    let output = project.run(&[&PROBE[..], &["--timeout", "300ms"]].concat()).exits(1);
    assert_eq!(output.json()["probes"]["text"], "unknown");
    let kinds: Vec<_> = project.export().iter().map(|it| it["error_kind"].clone()).collect();
    assert_eq!(kinds, ["timeout", "timeout"]);
}

#[test]
fn a_feature_that_the_adapter_drops_is_not_supported() {
    let mock = Mock::start(|seen| model(&seen.json()));
    let project = Project::with_test_bot("drops-history", &mock.url(), "");
    let result = probe(&project, &[]);
    assert_findings(
        &result,
        json!({
            "supports_system_prompt": ["rejected", false, null],
            "supports_multi_message_pieces": ["rejected", false, null],
            "supports_multi_turn": ["rejected", false, null],
            "supports_json_output": ["accepted", false, false],
            "supports_json_schema": ["accepted", false, false],
            "text": ["accepted", true, null],
        }),
    );
    assert_eq!(
        result["changes"],
        json!({"supports_multi_turn": false, "supports_system_prompt": false})
    );
    project.run(&["audit"]).exits(0);
}

#[test]
fn a_service_that_keeps_the_history_is_probed_in_two_turns_and_its_sessions_are_closed() {
    let heard = Mutex::new(Vec::new());
    let mock = Mock::start(move |seen| {
        let mut heard = heard.lock().unwrap();
        match seen.path.as_str() {
            "/open" => heard.clear(),
            "/say" => heard.push(seen.json()["text"].to_string()),
            _ => {}
        }
        Answer::json(200, json!({"id": seen.index, "reply": heard.join(" ")}))
    });
    let settings = r#"[targets.bot.config]
        open_request = "POST /open"
        session_from_open = { id = "id" }
        url = "/say"
        body = '{"jsonrpc": "2.0", "session": {SESSION.id}, "text": "{PROMPT}"}'
        reply_path = "reply"
        close_request = "DELETE /sessions/{SESSION.id}""#;
    let project = Project::with_bot("http", &mock.url(), settings);
    let only = "supports_multi_turn,supports_json_output,supports_system_prompt";
    let result = probe(&project, &["--only", only]);
    assert_findings(
        &result,
        json!({
            "supports_json_output": ["accepted", false, true],
            "supports_multi_turn": ["accepted", null, true],
            "supports_system_prompt": ["rejected", false, null],
        }),
    );
    assert_eq!(result["changes"], json!({}));
    let count = |is: fn(&Seen) -> bool| mock.seen().iter().filter(|seen| is(seen)).count();
    assert_eq!(count(|seen| seen.method == "DELETE"), count(|seen| seen.path == "/open"));
}

#[test]
fn undeclared_modalities_are_probed_on_request_with_the_users_asset() {
    let mock = Mock::start(|seen| model(&seen.json()));
    let project = Project::with_chat_bot(&mock.url(), "capabilities.input_modalities = [['text']]");
    project.write("own.png", "own picture").write("own.mp4", "own film");
    let result = probe(
        &project,
        &[
            "--only=input_modalities",
            "--modality=text,image_path",
            "--modality=video_path",
            "--asset=video_path=own.mp4",
            "--asset=image_path=own.png",
        ],
    );
    assert_findings(
        &result,
        json!({"video_path": ["rejected", false, null], "image_path+text": ["accepted", true, null]}),
    );
    assert_eq!(result["changes"], json!({"input_modalities": [["image_path", "text"], ["text"]]}));
    assert!(mock.seen()[1].text().contains("data:image/png;base64,b3duIHBpY3R1cmU="));
}

#[test]
fn a_bad_request_for_probes_sends_nothing() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write("notes.txt", "notes");
    for (flag, words) in [
        ("--only=supports_editable_history", ["supports_editable_history", "no probe"]),
        ("--only=json_schema", ["json_schema", "`supports_json_schema`?"]),
        ("--modality=text,picture", ["picture", "data type"]),
        ("--modality=url", ["no bundled", "--asset url=FILE"]),
        ("--asset=image_path", ["--asset", "TYPE=FILE"]),
        ("--asset=image_path=gone.png", ["--asset image_path", "gone.png"]),
        ("--asset=image_path=notes.txt", ["notes.txt", "text/plain"]),
        ("--timeout=0", ["--timeout", "more than zero"]),
    ] {
        project.run(&[&PROBE[..], &[flag]].concat()).refused(&words);
    }
    project.run(&["target", "probe", "echo", "--apply"]).refused(&["[targets.echo]"]);
    assert_eq!(mock.calls(), 0);
    assert!(!project.path("witwire.db").exists());
}

#[test]
fn other_sends_keep_to_the_declaration_while_a_probe_is_under_way() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let mock = Mock::start(move |seen| {
        if seen.json()["messages"][0]["role"] == "system" {
            let _ = released.lock().unwrap().recv();
        }
        Answer::chat("ok")
    });
    let project =
        Project::with_chat_bot(&mock.url(), "capabilities.supports_system_prompt = false");
    let flags = ["--only=supports_system_prompt", "--timeout=10m", "--apply"];
    let probing =
        project.start(&[&PROBE[..], &flags].concat()).until("it waits", || mock.calls() == 2);

    project
        .run(&["send", "bot", "Hi", "--system", "Be brief."])
        .refused(&["supports_system_prompt"]);
    let summary = project.write_prompts(&["Hi"]).run_bot(&[], 0);
    assert_eq!(summary["arms"]["converted"]["attempts"], 1);
    assert_eq!(summary["calls"]["target"], 1);
    project.write("witwire.toml", config(&project) + "\n# Written meanwhile.\n");

    drop(release);
    probing.wait().exits(0);
    assert!(config(&project).ends_with("supports_system_prompt = true\n# Written meanwhile.\n"));
}
