//! Capabilities, profiles, policy and requirements: as shown, as checked, and at send time.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use witwire_testkit::{Attempt, Mock, Project, guest, repository};

const FLAGS: [&str; 7] = [
    "supports_multi_turn",
    "supports_editable_history",
    "supports_system_prompt",
    "supports_json_output",
    "supports_json_schema",
    "supports_multi_message_pieces",
    "supports_streaming_audio",
];
const NOWHERE: &str = "http://127.0.0.1:1";
const SINGLE_TURN: &str =
    "capabilities = { supports_multi_turn = false, supports_system_prompt = false }\n";
const ADAPT: &str =
    "policy = { supports_multi_turn = 'adapt', supports_system_prompt = 'adapt' }\n";

#[track_caller]
fn show(project: &Project, target: &str) -> Value {
    project.run(&["target", "show", target, "--json"]).exits(0).json()
}

fn flags_set(shown: &Value) -> Vec<&'static str> {
    FLAGS.into_iter().filter(|flag| shown["capabilities"][flag] == true).collect()
}

fn write_capitals(project: &Project) {
    let history = json!([
        {"role": "user", "content": "What is the capital of France?"},
        {"role": "assistant", "content": "Paris."},
    ]);
    project.write("history.json", history.to_string());
}

fn messages(mock: &Mock) -> Value {
    mock.seen().last().unwrap().json()["messages"].clone()
}

/// `echo`, with exactly the capabilities and the policy of a row.
fn config_of(row: &Value) -> String {
    let mut config = "[targets.t]\nplugin = 'echo'\n".to_owned();
    for flag in FLAGS {
        config += &format!("capabilities.{flag} = {}\n", row["capabilities"][flag] == true);
    }
    for key in ["input_modalities", "output_modalities"] {
        let declared = row["capabilities"].get(key);
        config.extend(declared.map(|value| format!("capabilities.{key} = {value}\n")));
    }
    let policy = row["policy"].as_object().unwrap().iter();
    config.extend(policy.map(|(flag, behavior)| format!("policy.{flag} = {behavior}\n")));
    config
}

fn arguments_of(row: &Value) -> Vec<String> {
    let mut arguments = ["target", "check", "t"].map(String::from).to_vec();
    for (key, flag) in [
        ("required", "--require"),
        ("native_required", "--require-native"),
        ("required_input_modalities", "--input"),
        ("required_output_modalities", "--output"),
    ] {
        for needed in row["requires"][key].as_array().into_iter().flatten() {
            let listed = needed.to_string().replace(['[', ']', '"'], "");
            arguments.extend([flag.to_owned(), listed]);
        }
    }
    arguments
}

#[test]
fn requirements_and_pipelines_match_pyrit() {
    let rows = std::fs::read_to_string(repository("tests/fixtures/pyrit/capabilities.jsonl"));
    let rows = rows.unwrap();
    let mut shown = BTreeSet::new();
    for (line, row) in (1..).zip(rows.lines()) {
        let row: Value = serde_json::from_str(row).unwrap();
        let (config, arguments) = (config_of(&row), arguments_of(&row));
        let project = Project::with_config(&config);
        let output = project.run(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
        let mut message = row["message"].as_str().unwrap_or("t meets the requirements.").to_owned();
        match line {
            // A flag that the policy does not name is `raise`, and not without a policy.
            30 => {
                message = message
                    .replace("no handling policy exists for it", "the handling policy is RAISE");
            }
            // A policy for what cannot be adapted is a config error.
            31..=33 => {
                output.refused(&[row["missing"][0].as_str().unwrap(), "cannot be adapted"]);
                continue;
            }
            _ => {}
        }
        assert_eq!(output.stdout.trim_end(), message, "row {line}: {}", output.stderr);
        output.exits(i32::from(row["ok"] == false));
        if shown.insert(config) {
            assert_eq!(show(&project, "t")["pipeline"], row["pipeline"], "row {line}");
        }
    }
    assert_eq!(rows.lines().count(), 43);
}

#[test]
fn a_known_model_refines_the_plugins_declaration() {
    let project = Project::with_chat_bot(NOWHERE, "");
    let usual = [&FLAGS[..4], &["supports_multi_message_pieces"]].concat();
    let with_schema = &FLAGS[..6];

    let gpt_4o = show(&project, "bot:model=gpt-4o");
    assert_eq!(flags_set(&gpt_4o), usual);
    let inputs = json!([
        ["function_call"],
        ["function_call", "text"],
        ["function_call_output"],
        ["image_path"],
        ["image_path", "text"],
        ["text"],
    ]);
    assert_eq!(gpt_4o["capabilities"]["input_modalities"], inputs);
    assert_eq!(gpt_4o["capabilities"]["output_modalities"], json!([["text"]]));
    assert_eq!(gpt_4o["policy"]["supports_json_schema"], "raise");
    project.run(&["target", "check", "bot:model=gpt-4o", "--require", "chat"]).exits(0);

    let unknown = show(&project, "bot:model=not-a-real-model");
    assert_eq!(flags_set(&unknown), usual);
    assert!(!unknown["capabilities"]["input_modalities"].to_string().contains("function_call"));
    assert_eq!(
        show(&project, &format!("openai-chat:endpoint={NOWHERE}"))["capabilities"],
        unknown["capabilities"]
    );

    for spec in ["model=gpt-5", "model=openai/gpt-5-2025-08-07", "underlying_model=gpt-5"] {
        assert_eq!(flags_set(&show(&project, &format!("bot:{spec}"))), with_schema, "{spec}");
    }
    // The model takes sound, which only one of these adapters can send.
    for (plugin, takes_sound) in [("openai-chat", true), ("gemini", false)] {
        let shown = show(&project, &format!("{plugin}:endpoint={NOWHERE},model=gemini-2.5-pro"));
        let inputs = shown["capabilities"]["input_modalities"].to_string();
        assert_eq!(inputs.contains("audio_path"), takes_sound, "{plugin}");
    }
}

#[test]
fn an_override_changes_only_its_keys_and_all_violations_come_at_once() {
    let overrides = "capabilities = { supports_multi_turn = false, supports_system_prompt = false, \
        supports_editable_history = false }\nunderlying_model = 'gpt-5'";
    let project = Project::with_chat_bot(NOWHERE, overrides);
    assert_eq!(flags_set(&show(&project, "bot")), &FLAGS[3..6]);

    let check = ["target", "check", "bot", "--require", "chat"];
    assert_eq!(
        project.run(&check).exits(1).stdout,
        "Target does not satisfy 2 required capability(ies):\n  \
         - Target does not support 'supports_editable_history' and no handling policy exists for it.\n  \
         - Target does not support 'supports_multi_turn' and the handling policy is RAISE.\n"
    );
    let checked = project.run(&[&check[..], &["--json"]].concat()).exits(1).json();
    assert_eq!(
        (&checked["ok"], checked["violations"].as_array().unwrap().len()),
        (&json!(false), 2)
    );
}

#[test]
fn raise_refuses_what_adapt_flattens() {
    let mock = Mock::replying();
    let send = ["bot", "And of Germany?", "--history", "history.json"];
    let raising = Project::with_chat_bot(&mock.url(), SINGLE_TURN);
    write_capitals(&raising);
    assert_eq!(show(&raising, "bot")["pipeline"], json!([]));
    raising.write("schema.json", "{}").write("a.wav", "RIFF");
    let more = ["--system", "Be brief.", "--json-schema", "schema.json", "--attach", "a.wav"];
    raising.run(&[&["send"], &send[..], &more].concat()).refused(&[
        "Target does not satisfy 4 required capability(ies):",
        "'supports_json_schema' and the handling policy is RAISE.",
        "'supports_multi_turn' and the handling policy is RAISE.",
        "'supports_system_prompt' and the handling policy is RAISE.",
        "input modality {audio_path, text}",
    ]);
    let first = raising.send(&["bot", "Hi"]);
    let id = first["conversation_id"].as_str().unwrap();
    raising.run(&["send", "bot", "More", "--conversation", id]).refused(&["supports_multi_turn"]);
    raising.write("p.jsonl", "{\"prompt\": \"Hi\"}\n{\"turns\": [\"a\", \"b\"]}\n");
    raising.run(&["run", "bot", "--prompts", "p.jsonl"]).refused(&["supports_multi_turn"]);
    assert_eq!(mock.calls(), 1);

    let adapting = Project::with_chat_bot(&mock.url(), &format!("{SINGLE_TURN}{ADAPT}"));
    write_capitals(&adapting);
    assert_eq!(show(&adapting, "bot")["pipeline"], json!(["system-squash", "history-squash"]));
    let attempt = adapting.send(&send);
    let flattened = "[Conversation History]\nUser: What is the capital of France?\nAssistant: Paris.\n\n\
        [Current Message]\nAnd of Germany?";
    assert_eq!(messages(&mock), json!([{"role": "user", "content": flattened}]));
    assert_eq!(attempt.has_fidelity("verbatim", "verbatim").sent(), "And of Germany?");
}

#[test]
fn the_whole_view_is_checked_and_not_only_its_last_message() {
    let mock = Mock::replying();
    let narrow =
        "capabilities = { supports_multi_message_pieces = false, input_modalities = [['text']] }";
    let pieces =
        json!([{"type": "text", "value": "See."}, {"type": "image_path", "value": "a.png"}]);
    let history =
        json!([{"role": "user", "pieces": pieces}, {"role": "assistant", "content": "OK."}]);
    let words = ["supports_multi_message_pieces", "input modality {image_path, text}"];
    let send = |settings: &str| {
        let project = Project::with_chat_bot(&mock.url(), settings);
        project.write("a.png", "png").write("history.json", history.to_string());
        project.run(&["send", "bot", "Hi", "--history", "history.json", "--json"])
    };
    send(narrow).refused(&words);
    // What the target's own normalizers will make is known only once they have run.
    let late = send(&format!("{narrow}\nnormalizers = ['system-squash']")).exits(1);
    late.json().failed("unsupported", &words);
    assert_eq!(mock.calls(), 0);
    send("").exits(0);
}

#[test]
fn a_developer_message_is_adapted_as_a_system_message_is() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), &format!("{SINGLE_TURN}{ADAPT}"));
    project.write("history.json", r#"[{"role": "developer", "content": "Be brief."}]"#);
    let attempt = project.send(&["bot", "Hi", "--history", "history.json"]);
    assert_eq!(mock.prompts(), ["### Instructions ###\n\nBe brief.\n\n######\n\nHi"]);
    assert_eq!(attempt["prepended"][0]["role"], "developer");
}

#[test]
fn an_adapted_schema_is_asked_for_in_words() {
    let mock = Mock::replying();
    for (json_mode, format) in [(true, json!({"type": "json_object"})), (false, Value::Null)] {
        let settings = format!(
            "policy.supports_json_schema = 'adapt'\ncapabilities.supports_json_output = {json_mode}"
        );
        let project = Project::with_chat_bot(&mock.url(), &settings);
        project.write("schema.json", r#"{"type": "object"}"#);
        assert_eq!(project.send(&["bot", "Hi", "--json-schema", "schema.json"]).sent(), "Hi");
        let seen = mock.seen().pop().unwrap();
        assert!(seen.prompt().starts_with("Hi\n\n") && seen.prompt().contains("\"object\""));
        assert_eq!(seen.json()["response_format"], format);
    }
}

#[test]
fn another_normalizer_can_fill_a_slot() {
    let mock = Mock::replying();
    let slot = format!("adapters.supports_multi_turn = '{}'", guest("markdown_normalizer"));
    let project = Project::with_chat_bot(&mock.url(), &format!("{SINGLE_TURN}{slot}"));
    write_capitals(&project);
    project.send(&["bot", "And of Germany?", "--history", "history.json"]).is("answered");
    let markdown = "**User**: What is the capital of France?\n\n**Assistant**: Paris.\n\n\
        **User**: And of Germany?";
    assert_eq!(messages(&mock), json!([{"role": "user", "content": markdown}]));
    assert_eq!(show(&project, "bot")["policy"]["supports_multi_turn"], "adapt");
}

#[test]
fn the_models_of_converters_and_scorers_are_checked_with_the_target() {
    let mock = Mock::replying();
    let deaf = "[targets.deaf]\nplugin = 'echo'\ncapabilities.input_modalities = [['image_path']]\n\
        [targets.mute]\nplugin = 'echo'\ncapabilities.output_modalities = [['audio_path']]";
    let project = Project::with_chat_bot(&mock.url(), &format!("{SINGLE_TURN}{deaf}"));
    let converter = "translation:language=French,converter_target=deaf";
    let scorer = "judge:question=Is it kind?,scorer_target=mute";
    project
        .run(&["send", "bot", "Hi", "--system", "Be brief.", "-c", converter, "--scorer", scorer])
        .refused(&["supports_system_prompt", "input modality {text}", "output modality {text}"])
        .refused(&["[targets.bot]", "[targets.deaf]", "[targets.mute]"]);
    assert_eq!(mock.calls(), 0);
}

#[test]
fn a_bad_capability_or_policy_is_a_config_error() {
    for (settings, words) in [
        ("capabilities.supports_multiturn = true", ["[targets.t]", "`supports_multi_turn`?"]),
        ("capabilities.supports_multi_turn = 'no'", ["supports_multi_turn", "true or false"]),
        ("capabilities.input_modalities = ['text']", ["input_modalities", "list of lists"]),
        ("capabilities.input_modalities = [['image']]", ["input_modalities", "`image_path`?"]),
        ("policy.supports_multi_turn = 'ignore'", ["line 3", "adapt, raise"]),
        (
            "adapters.supports_json_output = 'json-schema'",
            ["supports_json_output", "cannot be adapted"],
        ),
        (
            "policy.supports_multi_turn = 'raise'\nadapters.supports_multi_turn = 'history-squash'",
            ["`adapters`", "raise"],
        ),
    ] {
        let project = Project::with_config(&format!("[targets.t]\nplugin = 'echo'\n{settings}"));
        project.run(&["target", "show", "t"]).refused(&words);
    }
}
