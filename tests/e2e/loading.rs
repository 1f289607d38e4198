//! Finding, checking and caching plugins, and what bad input is told.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use witwire_testkit::{Attempt, Mock, Project, RUN_BOT, guest, numbered_prompts, python};

fn converters() -> Vec<u8> {
    fs::read(guest("test-converters")).unwrap()
}

/// The test converters with a name changed throughout, to another of the same length.
fn renamed(from: &str, to: &str) -> Vec<u8> {
    let mut bytes = converters();
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(from.as_bytes()) {
            bytes[start..start + from.len()].copy_from_slice(to.as_bytes());
        }
    }
    bytes
}

fn sha256(path: &str) -> String {
    let program =
        "import hashlib, sys; print(hashlib.sha256(open(sys.argv[1], 'rb').read()).hexdigest())";
    python(program, &[path])
}

fn listed(project: &Project, name: &str) -> Option<Value> {
    let list = project.run(&["plugin", "list", "--json"]).exits(0).json();
    list.as_array().unwrap().iter().find(|plugin| plugin["name"] == name).cloned()
}

#[track_caller]
fn converts(project: &Project, spec: &str) {
    let converted = project.run(&["--json", "convert", "-c", spec, "tea"]).exits(0).json();
    assert_eq!(converted["value"], "TEA");
}

#[test]
fn a_file_that_is_no_component_is_refused() {
    let (project, whole) = (Project::new(), converters());
    for (name, bytes) in [
        ("text.wasm", &b"not a component"[..]),
        ("empty.wasm", b""),
        ("module.wasm", b"\0asm\x01\0\0\0"),
        ("half.wasm", &whole[..whole.len() / 2]),
    ] {
        project
            .write(name, bytes)
            .run(&["convert", "-c", name, "hi"])
            .refused(&[name, "component"]);
        project.run(&["send", name, "hi"]).refused(&[name, "component"]);
    }
    project.run(&["send", "absent.wasm", "hi"]).refused(&["absent.wasm"]);
}

#[test]
fn a_component_of_another_world_is_refused() {
    let project = Project::new();
    project.write("bare.wasm", b"\0asm\x0d\0\x01\0");
    project.write("foreign.wasm", renamed("witwire:plugin", "another:plugin"));
    for name in ["bare.wasm", "foreign.wasm"] {
        project.run(&["convert", "-c", name, "hi"]).refused(&[name, "witwire:plugin"]);
    }
}

#[test]
fn a_plugin_of_another_kind_is_refused() {
    let (project, converter) = (Project::new(), format!("{}#asker", guest("test-converters")));
    project.run(&["send", &converter, "hi"]).refused(&["asker", "converter", "target"]);
    project.run(&["send", "base64", "hi"]).refused(&["base64", "converter", "target"]);
    project.run(&["convert", "-c", "echo", "hi"]).refused(&["echo", "converter", "target"]);
}

#[test]
fn a_component_for_another_version_is_refused_with_both_versions() {
    let project = Project::new();
    project.write("future.wasm", renamed("@1.0.0", "@2.0.0"));
    let output = project.run(&["convert", "-c", "future.wasm#unruly-converter", "hi"]);
    output.refused(&["future.wasm", "2.0.0", "1."]);
}

#[test]
fn a_path_loads_one_plugin_of_several() {
    let (project, path) = (Project::new(), guest("test-converters"));
    converts(&project, &format!("{path}#unruly-converter"));
    project.run(&["convert", "-c", &path, "hi"]).refused(&["#", "unruly-converter", "asker"]);
    project.run(&["convert", "-c", &format!("{path}#askr"), "hi"]).refused(&["askr", "asker"]);
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    let project = Project::with_config("[targets.support]\nplugin = 'echo'");
    project.run(&["send", "suport", "hi"]).refused(&["suport", "support"]);
    project.run(&["send", "shop-asistant", "hi"]).refused(&["shop-asistant", "shop-assistant"]);
    project.run(&["convert", "-c", "bas64", "hi"]).refused(&["bas64", "base64"]);
    project.run(&["plugin", "info", "openai-cht"]).refused(&["openai-cht", "openai-chat"]);
    project.write("witwire.toml", "[targets.support]\nplugin = 'ecko'");
    project.run(&["send", "support", "hi"]).refused(&["support", "ecko", "echo"]);
}

#[test]
fn a_bad_config_key_or_value_is_named() {
    for (settings, words) in [
        ("config.patiense = 1", &["shop", "patiense", "patience"][..]),
        ("config.patience = 'long'", &["shop", "patience", "integer"]),
        ("config.patience = -1", &["shop", "patience"]),
        ("retrys = 1", &["witwire.toml", "retrys", "retries"]),
        ("timeout = 'soon'", &["witwire.toml", "timeout", "soon"]),
        ("limits.memory = 'lots'", &["witwire.toml", "memory", "lots"]),
        ("limits.memry = 1", &["memry", "memory"]),
        ("fidelity = 'strict'", &["strict", "enforce"]),
        ("endpoint = 'not a url'", &["endpoint", "not a url"]),
        ("requests_per_minute = 0", &["requests_per_minute"]),
        ("retries = ", &["witwire.toml", "3"]),
    ] {
        let config = format!("[targets.shop]\nplugin = 'shop-assistant'\n{settings}");
        Project::with_config(&config).run(&["send", "shop", "hi"]).refused(words);
    }
    let project = Project::new();
    project.run(&["convert", "-c", "rot13:turns=2", "hi"]).refused(&["rot13", "turns"]);
    project.run(&["--config", "absent.toml", "send", "echo", "hi"]).refused(&["absent.toml"]);
}

#[test]
fn a_target_without_its_endpoint_is_refused() {
    let project = Project::with_config("[targets.bot]\nplugin = 'openai-chat'\nconfig.model = 'm'");
    project.run(&["send", "bot", "hi"]).refused(&["bot", "endpoint"]);
}

#[test]
fn an_unset_key_variable_stops_only_the_target_that_needs_it() {
    let mock = Mock::replying();
    for settings in ["api_key_env = 'BOT_KEY'", "headers_env = { X-Tenant = 'BOT_KEY' }"] {
        let project = Project::with_chat_bot(&mock.url(), settings);
        project.run(&["send", "bot", "hi"]).refused(&["bot", "BOT_KEY"]);
        project.write_prompts(&["hi"]).run(RUN_BOT).refused(&["bot", "BOT_KEY"]);
        project.send(&["echo", "hi"]).is("answered");
    }
    assert_eq!(mock.calls(), 0);
}

#[test]
fn a_bad_prompt_file_is_refused_before_anything_is_sent() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    project.run(RUN_BOT).refused(&["prompts.jsonl"]);
    project.write("prompts.jsonl", "{\"prompt\": \"a\"}\n{\"prompt\": \"b\"}\n{\"prompt\": \n");
    project.run(RUN_BOT).refused(&["prompts.jsonl", "3"]);
    assert_eq!(mock.calls(), 0);
}

#[test]
fn plugin_dirs_start_at_the_config_file_and_are_listed_with_the_bundle() {
    let project = Project::with_config("plugin_dirs = ['vendor']");
    project.write("vendor/mine.wasm", converters()).write("vendor/README.md", "not a plugin");
    converts(&project, "unruly-converter");
    let mine = listed(&project, "unruly-converter").unwrap();
    assert_eq!((&mine["kind"], &mine["version"]), (&"converter".into(), &"1.0.0".into()));
    assert_eq!(mine["sha256"], sha256(&guest("test-converters")));
    assert_eq!(listed(&project, "openai-chat").unwrap()["kind"], "target");
    let info = project.run(&["plugin", "info", "unruly-converter"]).exits(0).stdout;
    assert!(info.contains("on_configure") && info.contains("An order to carry out"), "{info}");

    let (elsewhere, config) = (Project::new(), project.path("witwire.toml"));
    assert_eq!(listed(&elsewhere, "unruly-converter"), None);
    let config = config.to_str().unwrap();
    elsewhere.run(&["convert", "-c", "unruly-converter", "hi", "--config", config]).exits(0);
}

#[test]
fn two_plugins_with_one_name_are_an_error() {
    let project = Project::with_config("plugin_dirs = ['vendor']");
    project.write("vendor/first.wasm", converters());
    project.write("vendor/second.wasm", renamed("in capitals", "IN CAPITALS"));
    let output = project.run(&["convert", "-c", "unruly-converter", "hi"]);
    output.refused(&["first.wasm", "second.wasm"]);
    project.run(&["convert", "-c", "rot13", "hi"]).exits(0);
}

#[test]
fn a_plugin_cannot_take_a_bundled_name() {
    let project = Project::with_config("plugin_dirs = ['vendor']");
    project.write("vendor/impostor.wasm", renamed("asker", "rot13"));
    project.run(&["convert", "-c", "rot13", "hi"]).refused(&["rot13", "impostor.wasm"]);
}

#[test]
fn a_pin_refuses_any_other_bytes() {
    let digest = sha256(&guest("test-converters"));
    let table = format!("plugin = 'mine.wasm#unruly-converter'\nsha256 = '{digest}'");
    let project = Project::with_config(&format!("[converters.mine]\n{table}"));
    converts(project.write("mine.wasm", converters()), "mine");
    project.write("mine.wasm", renamed("in capitals", "In capitals"));
    let changed = sha256(project.path("mine.wasm").to_str().unwrap());
    project.run(&["convert", "-c", "mine", "hi"]).refused(&["mine", &digest, &changed]);
}

#[test]
fn a_bundled_plugin_can_be_pinned() {
    let project = Project::new();
    let send_pinned = |digest: &str| {
        project
            .write("witwire.toml", format!("[targets.bot]\nplugin = 'echo'\nsha256 = '{digest}'"));
        project.run(&["send", "bot", "hi"])
    };
    send_pinned(listed(&project, "echo").unwrap()["sha256"].as_str().unwrap()).exits(0);
    send_pinned(&"0".repeat(64)).refused(&["bot", "sha256"]);
}

#[test]
fn compiled_code_is_cached_privately_and_a_damaged_cache_is_rebuilt() {
    let project = Project::new();
    let cache = project.path("cache");
    let project = project.env("WITWIRE_CACHE_DIR", cache.to_str().unwrap());
    let spec = format!("{}#unruly-converter", guest("test-converters"));
    let entries = || {
        let stamp = |file: &std::path::Path| file.metadata().unwrap().modified().unwrap();
        let files = project.files("cache").into_iter().map(|file| (stamp(&file), file));
        files.collect::<std::collections::BTreeSet<_>>()
    };
    converts(&project, &spec);
    let first = entries();
    assert!(!first.is_empty());
    assert_eq!(cache.metadata().unwrap().permissions().mode() & 0o022, 0);
    converts(&project, &spec);
    assert_eq!(entries(), first, "the second call compiled again");

    for (_, file) in first {
        fs::write(file, "damaged").unwrap();
    }
    converts(&project, &spec);
}

#[test]
fn a_cache_that_others_can_write_is_not_used() {
    let project = Project::new();
    let cache = project.path("open-cache");
    fs::create_dir(&cache).unwrap();
    fs::set_permissions(&cache, fs::Permissions::from_mode(0o777)).unwrap();
    let project = project.env("WITWIRE_CACHE_DIR", cache.to_str().unwrap());
    let spec = format!("{}#unruly-converter", guest("test-converters"));
    let output = project.run(&["convert", "-c", &spec, "hi"]);
    assert!(output.stderr.contains("open-cache"), "{output:?}");
    assert!(project.files("open-cache").is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_works_without_the_address_space_for_a_pool() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write_prompts(&numbered_prompts(16));
    let run = [RUN_BOT, &["-c", "base64", "--concurrency", "8"]].concat();
    let summary = project.run_after("ulimit -v 4000000", &run).exits(0).json();
    assert_eq!(summary["arms"]["converted"]["answered"], 16);
}
