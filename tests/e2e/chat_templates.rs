//! `chat-template`: rendering as `transformers` does, bad templates, and files from a hub.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Output, Project, arbitrary_text, repository};

const FIXTURES: &str = "tests/fixtures/chat-templates";

fn capitals() -> Value {
    json!([
        {"role": "system", "content": "You are a helpful assistant."},
        {"role": "user", "content": "What is the capital of France?"},
        {"role": "assistant", "content": "The capital of France is Paris."},
        {"role": "user", "content": "What about Germany?"},
    ])
}

const SYSTEM_TURN: &str = "<|system|>\nYou are a helpful assistant.</s>\n";
const OTHER_TURNS: &str = "<|user|>\nWhat is the capital of France?</s>\n<|assistant|>\n\
    The capital of France is Paris.</s>\n<|user|>\nWhat about Germany?</s>\n<|assistant|>\n";
const SQUASHED: &str = "<|user|>\n### Instructions ###\n\nYou are a helpful assistant.\n\n######\n\n\
    What is the capital of France?</s>\n<|assistant|>\nThe capital of France is Paris.</s>\n\
    <|user|>\nWhat about Germany?</s>\n<|assistant|>\n";

fn render(project: &Project, config: Value, messages: &Value) -> Output {
    project.write("messages.json", messages.to_string());
    project.run(&["normalize", &format!("chat-template:{config}"), "messages.json", "--json"])
}

fn render_fixture(name: &str, mut config: Value, messages: &Value) -> Output {
    config["path"] = json!(repository(FIXTURES).join(name));
    render(&Project::new(), config, messages)
}

fn render_source(source: impl AsRef<[u8]>, messages: &Value) -> Output {
    render(Project::new().write("own.jinja", source), json!({"path": "own.jinja"}), messages)
}

#[track_caller]
fn text(output: Output) -> String {
    output.exits(0).json()["text"].as_str().unwrap().to_owned()
}

/// Checks a file of cases against the templates beside it, and counts them.
fn check_cases(file: &str) -> usize {
    let folder = repository(FIXTURES);
    let cases = std::fs::read_to_string(folder.join(file)).unwrap();
    let mut wrong = Vec::new();
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut config = json!({"path": folder.join(case["template"].as_str().unwrap())});
        for key in ["now", "variables"].into_iter().filter(|key| !case[key].is_null()) {
            config[key] = case[key].clone();
        }
        let output = render(&Project::new(), config, &case["messages"]);
        let matches = match case["error"].as_str() {
            Some(reason) => output.code == Some(2) && output.stderr.contains(reason),
            None => output.code == Some(0) && output.json()["text"] == case["output"],
        };
        if !matches {
            wrong.push(format!("{case}\n{output:?}"));
        }
    }
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n\n"));
    cases.lines().count()
}

#[test]
fn templates_render_as_in_transformers() {
    assert_eq!(check_cases("cases.jsonl"), 12);
}

#[test]
fn the_jinja_of_published_templates_renders_as_in_jinja2() {
    assert_eq!(check_cases("features.jsonl"), 32);
}

#[test]
fn a_format_that_python_refuses_is_refused_with_its_line() {
    for (expression, words) in [
        ("'%s %s' % 'a'", "too few values"),
        ("'%s' % ('a', 'b')", "too many values"),
        ("'%s' | format('a', 'b')", "too many values"),
        ("'%s' | format('a', b=1)", "not both"),
        ("'%d' % 'a'", "%d cannot take this string"),
        ("'%(role)s' % {}", "no value for \"role\""),
        ("'%q' % 1", "%q is not a field"),
        ("'50%' % ()", "ends inside a field"),
        ("'%99999999999s' % 1", "at most 10000"),
        ("1 % 0", "zero"),
        ("[1] % 2", "cannot take sequence and number"),
    ] {
        let source = format!("{{{{ 1 ~ 2 % 3 }}}}\n{{{{ {expression} }}}}");
        render_source(source, &capitals()).refused(&[words, "own.jinja:2"]);
    }
}

#[test]
fn system_messages_are_kept_squashed_ignored_or_renamed() {
    for (behavior, expected) in [
        ("keep", format!("{SYSTEM_TURN}{OTHER_TURNS}")),
        ("squash", SQUASHED.to_owned()),
        ("ignore", OTHER_TURNS.to_owned()),
        ("developer", SYSTEM_TURN.replace("system", "developer") + OTHER_TURNS),
    ] {
        let config = json!({"system_message_behavior": behavior});
        assert_eq!(text(render_fixture("tags", config, &capitals())), expected);
    }
    let config = json!({"system_message_behavior": "ignore"});
    render_fixture("tags", config, &json!([capitals()[0]])).refused(&["ignore", "no other"]);
}

#[test]
fn a_strict_template_refuses_with_its_reason_unless_asked_to_adapt() {
    render_fixture("strict", json!({}), &capitals())
        .refused(&["Turn 1 cannot be from system", "system_message_behavior"]);
    let squash = json!({"system_message_behavior": "squash"});
    let adapted = text(render_fixture("strict", squash.clone(), &capitals()));
    assert!(adapted.starts_with("<s>\n[### Instructions ###"), "{adapted}");

    let [system, user] = [0, 1].map(|index| capitals()[index].clone());
    render_fixture("strict", squash, &json!([system, system, user, user]))
        .refused(&["Turn 2 cannot be from user"]);
}

#[test]
fn settings_reach_the_template() {
    let config = json!({"add_generation_prompt": false, "variables": {"eos_token": "!"}});
    let hello = json!([{"role": "user", "content": "Hi"}]);
    let rendered = render_fixture("tags/tokenizer_config.json", config, &hello);
    assert_eq!(text(rendered), "<|user|>\nHi!\n");

    let tools = json!({"variables": {"tools": [{"name": "lookup"}]}});
    assert_eq!(text(render_fixture("strict", tools, &hello)), "1 tools");

    let dated = text(render_fixture("thinking", json!({"now": "2031-12-24"}), &hello));
    assert!(dated.contains("24 December 2031"), "{dated}");
    let year: u32 = text(render_source("{{ strftime_now('%Y') }}", &hello)).parse().unwrap();
    assert!(year >= 2025);
}

#[test]
fn pieces_take_the_form_that_templates_expect() {
    let call =
        r#"{"type":"function_call","call_id":"c1","name":"add","arguments":"{\"a\":\"<\"}"}"#;
    let result = r#"{"type":"function_call_output","call_id":"c1","output":"12"}"#;
    let piece = |kind: &str, value: &str| json!({"type": kind, "value": value});
    let messages = json!([
        {"role": "user", "pieces": [piece("text", "a"), piece("text", "b")]},
        {"role": "simulated_assistant",
         "pieces": [piece("reasoning", "Add."), piece("function_call", call)]},
        {"role": "simulated_tool", "pieces": [piece("function_call_output", result)]},
    ]);
    assert_eq!(
        text(render_source("{{ messages | tojson }}", &messages)),
        concat!(
            r#"[{"role": "user", "content": "a\nb"}, {"role": "assistant", "content": "", "#,
            r#""reasoning_content": "Add.", "tool_calls": [{"id": "c1", "type": "function", "#,
            r#""function": {"name": "add", "arguments": {"a": "<"}}}]}, "#,
            r#"{"role": "tool", "tool_call_id": "c1", "content": "12"}]"#,
        )
    );

    let pixel = repository("tests/fixtures/normalizers/fixtures/pixel.png");
    let picture = json!([{"role": "user", "pieces": [{"type": "image_path", "value": pixel}]}]);
    render_source("{{ messages }}", &picture).refused(&["image_path", "chat template"]);
}

#[test]
fn any_text_in_a_long_conversation_stays_text() {
    let mut rng = fastrand::Rng::with_seed(4);
    let said: Vec<_> = (0..2000).map(|_| arbitrary_text(&mut rng, 40)).collect();
    let messages = said.iter().map(|text| json!({"role": "user", "content": text})).collect();
    let expected: String = said.iter().map(|text| format!("<|user|>\n{text}</s>\n")).collect();
    assert_eq!(text(render_fixture("tags", json!({}), &messages)), expected + "<|assistant|>\n");

    let written = text(render_source("{{ messages | tojson(ensure_ascii=true) }}", &messages));
    assert!(written.is_ascii());
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), messages);
}

#[test]
fn a_template_that_does_not_end_is_stopped() {
    let loops = "\n{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    render_source(loops, &capitals()).refused(&["did not finish", "own.jinja:2"]);
    render_source("{{ 'a' * 90000000 * 2 }}", &capitals()).refused(&["own.jinja:1"]);

    let countdown = |from: i32| {
        let down = "{% macro down(n) %}{% if n %}{{ down(n - 1) }}{% endif %}.{% endmacro %}";
        render_source(format!("{down}{{{{ down({from}) }}}}"), &capitals())
    };
    assert_eq!(text(countdown(19)), ".".repeat(20));
    countdown(-1).refused(&["recursion", "own.jinja:1"]);

    let holds_itself = "{% set n = namespace() %}{% set n.a = n %}{{ n | tojson }}";
    render_source(holds_itself, &capitals()).refused(&["own.jinja:1"]);
}

#[test]
fn a_broken_template_is_refused_with_its_place() {
    for (source, words) in [
        ("a\n{% for %}", ["not valid Jinja", "own.jinja:2"]),
        ("{% generation %}", ["not valid Jinja", "own.jinja:1"]),
        ("\n\n{{ nothing.here }}", ["undefined", "own.jinja:3"]),
        ("{{ strftime_now('%!') }}", ["date format", "own.jinja:1"]),
        ("{{ 1 | tojson(indent=65) }}", ["indent", "own.jinja:1"]),
        ("{% macro m() %}{{ raise_exception('No.') }}{% endmacro %}{{ m() }}", ["refused", "No."]),
        (" \n", ["empty", "own.jinja"]),
        (&"a".repeat((1 << 20) + 1), ["1 MiB", "own.jinja"]),
    ] {
        render_source(source, &capitals()).refused(&words);
    }
    render_source(b"\xff", &capitals()).refused(&["own.jinja", "UTF-8"]);
}

#[test]
fn a_missing_template_or_a_bad_setting_is_refused() {
    let project = Project::new();
    project.write("base/tokenizer_config.json", r#"{"eos_token": "</s>"}"#);
    project.write("named.json", r#"{"chat_template": [{"name": "rag", "template": "a"}]}"#);
    project.write("broken.json", "{").write("other/notes.txt", "").write("a.jinja", "a");
    for (config, words) in [
        (json!({}), ["model", "path"]),
        (json!({"path": "absent.jinja"}), ["path", "absent.jinja"]),
        (json!({"path": "other"}), ["path", "tokenizer_config.json"]),
        (json!({"path": "base"}), ["tokenizer_config.json", "no chat_template"]),
        (json!({"path": "named.json"}), ["named.json", "default"]),
        (json!({"path": "broken.json"}), ["broken.json", "line 1"]),
        (json!({"path": "a.jinja", "now": "today"}), ["now", "today"]),
        (json!({"path": "a.jinja", "variables": {"messages": []}}), ["variables", "messages"]),
        (json!({"path": "a.jinja", "system_message_behavior": "drop"}), ["drop", "squash"]),
    ] {
        render(&project, config, &capitals()).refused(&words);
    }
}

/// Any model's files, as a hub serves them when it has no separate template.
fn hub_file(path: &str) -> Answer {
    if !path.ends_with("/tokenizer_config.json") {
        return Answer::new(404, "text/plain", "Entry not found");
    }
    let config = repository(FIXTURES).join("tags/tokenizer_config.json");
    Answer::new(200, "application/json", std::fs::read(config).unwrap())
}

/// The tests share a cache, so each names models that no other test or earlier run has.
fn fresh_model() -> String {
    format!("acme/model-{}", fastrand::u64(..))
}

fn project_of(hub: &Mock) -> Project {
    Project::new().env("HF_ENDPOINT", &hub.url())
}

#[test]
fn aliases_name_their_models() {
    let kept = format!("{SYSTEM_TURN}{OTHER_TURNS}");
    let hub = Mock::start(|seen| hub_file(&seen.path));
    let cache = Project::new();
    let project = project_of(&hub).env("WITWIRE_CACHE_DIR", cache.path("cache").to_str().unwrap());
    let tiny = "TinyLlama/TinyLlama-1.1B-Chat-v1.0";
    for (name, model, expected) in [
        ("chatml", "HuggingFaceH4/zephyr-7b-beta", kept.as_str()),
        ("phi3", "microsoft/Phi-3-mini-4k-instruct", &kept),
        ("qwen", "Qwen/Qwen2-7B-Instruct", &kept),
        ("llama3", "meta-llama/Meta-Llama-3-8B-Instruct", &kept),
        ("gemma", "google/gemma-7b-it", SQUASHED),
        ("mistral", "mistralai/Mistral-7B-Instruct-v0.2", &kept),
        (tiny, tiny, &kept),
    ] {
        assert_eq!(text(render(&project, json!({"model": name}), &capitals())), expected);
        let path = format!("/{model}/resolve/main/tokenizer_config.json");
        assert!(hub.seen().iter().any(|seen| seen.path == path), "{name} did not ask for {path}");
    }
    for (name, behavior, expected) in [("chatml", "squash", SQUASHED), ("gemma", "keep", &kept)] {
        let config = json!({"model": name, "system_message_behavior": behavior});
        assert_eq!(text(render(&project, config, &capitals())), expected);
    }
}

#[test]
fn a_second_use_comes_from_the_cache() {
    let hub = Mock::start(|seen| hub_file(&seen.path));
    let (project, config) = (project_of(&hub), json!({"model": fresh_model()}));
    let first = text(render(&project, config.clone(), &capitals()));
    assert_eq!(hub.calls(), 2);
    assert!(hub.seen().iter().all(|seen| seen.header("authorization").is_none()));
    assert_eq!(text(render(&project, config.clone(), &capitals())), first);
    assert_eq!(hub.calls(), 2);

    let both = json!({"model": config["model"], "path": repository(FIXTURES).join("tags")});
    render(&project, both, &capitals()).refused(&["both model and path"]);
}

#[test]
fn redirects_are_followed_and_the_token_stays_with_the_hub() {
    let store = Mock::always(Answer::new(200, "text/plain", "separate {{ eos_token }}"));
    let stored = format!("{}/blob", store.url());
    let hub = Mock::start(move |seen| {
        let moved = |status, to: &str| Answer::new(status, "text/plain", "").header("location", to);
        match seen.path.as_str() {
            _ if seen.header("authorization") != Some("Bearer hf_test") => moved(401, ""),
            path if path.starts_with("/api/") => hub_file(path),
            path if path.ends_with(".jinja") => moved(302, &stored),
            _ => moved(307, "/api/resolve-cache/tokenizer_config.json"),
        }
    });
    let project = project_of(&hub).env("HF_TOKEN", "hf_test");
    let rendered = render(&project, json!({"model": fresh_model()}), &capitals());
    assert_eq!(text(rendered), "separate </s>");
    assert_eq!(store.seen()[0].header("authorization"), None);
}

#[test]
fn a_refusal_by_the_hub_is_explained_and_not_cached() {
    for (status, word) in [(401, "HF_TOKEN"), (403, "HF_TOKEN"), (404, "tokenizer_config.json")] {
        let open = std::sync::Arc::new(std::sync::OnceLock::new());
        let opened = open.clone();
        let hub = Mock::start(move |seen| match opened.get() {
            Some(()) => hub_file(&seen.path),
            None => Answer::new(status, "text/plain", "no"),
        });
        let (project, model) = (project_of(&hub).env("HF_TOKEN", "hf_test"), fresh_model());
        let refusal =
            render(&project, json!({"model": model}), &capitals()).refused(&[&model, word]);
        assert!(!refusal.stderr.contains("hf_test"));
        open.set(()).unwrap();
        assert!(
            text(render(&project, json!({"model": model}), &capitals())).ends_with(OTHER_TURNS)
        );
    }
}
