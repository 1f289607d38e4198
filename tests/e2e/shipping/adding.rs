//! `plugin push`, `add`, `sync` and `remove`, and what a run then uses.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, Registry, guest};

use super::{FIRST, NEWER, Shop, assert_refused, component, service, sha256, words};

#[test]
fn a_push_has_the_layout_of_a_wasm_artifact_and_the_same_digest_each_time() {
    let shop = Shop::open();
    let push = format!(
        "push built.wasm {} --license MIT --source https://code.example/desk --json",
        shop.reference
    );
    let [first, second] = [(); 2].map(|()| shop.plugin(&push).exits(0).json());
    assert_eq!(first, second);
    let file = |name: &str| {
        serde_json::from_slice::<Value>(&shop.registry.holdings().files[name]).unwrap()
    };
    let (manifest, layer) = (file("manifests/7"), format!("sha256:{}", sha256(FIRST)));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    assert_eq!(manifest["layers"][0]["digest"], layer);
    for (key, value) in [
        ("title", "desk"),
        ("version", "7.5.7"),
        ("licenses", "MIT"),
        ("source", "https://code.example/desk"),
    ] {
        assert_eq!(manifest["annotations"][format!("org.opencontainers.image.{key}")], value);
    }
    let config = file(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_eq!(json!([config["os"], config["layerDigests"]]), json!(["wasip2", [layer]]));
    assert_eq!(config["component"]["exports"], json!(["witwire:plugin/target@1.0.0"]));
}

#[test]
fn an_added_plugin_is_shown_locked_and_named_in_the_record() {
    for has_referrers_api in [false, true] {
        let registry = Registry::start();
        registry.holdings().has_referrers_api = has_referrers_api;
        let shop = Shop::on(registry);
        let has_index = shop.registry.holdings().files.keys().any(|it| it.contains("/sha256-"));
        assert_eq!(has_index, !has_referrers_api);
        let config = "# Ours.\r\n[targets.old] # The first.\r\nplugin = 'echo'\r\n";
        shop.write("witwire.toml", config);

        let shown = shop.add().stdout;
        for part in [
            "a target",
            &shop.signer,
            &sha256(FIRST),
            "lists (boolean",
            "may POST chat/completions with your key",
        ] {
            assert!(shown.contains(part), "{part} is not in {shown}");
        }
        let written = shop.read("witwire.toml");
        assert!(
            written.starts_with(config) && !written.replace("\r\n", "").contains('\n'),
            "{written}"
        );
        let attempt = shop.send(&["desk", "Hello."]);
        assert_eq!(attempt.is("answered").reply(), "Hello.");
        let plugin = &shop.export()[0]["target_identifier"];
        assert_eq!(
            json!([plugin["sha256"], plugin["reference"], plugin["signer"]]),
            json!([sha256(FIRST), shop.reference, shop.signer])
        );
    }
}

#[test]
fn a_second_checkout_runs_the_locked_digest_whatever_becomes_of_the_registry() {
    let shop = Shop::open();
    shop.add();
    shop.push(NEWER, Some("own"));
    shop.runs(FIRST);

    let other = shop.newcomer();
    for name in ["witwire.toml", "witwire.lock"] {
        other.write(name, format!("\u{feff}{}", shop.read(name).replace('\n', "\r\n")));
    }
    other.run(&words("send desk Hi.")).refused(&["plugin sync"]);
    assert_eq!(other.run(&words("plugin sync --json")).exits(0).json()[0]["fetched"], true);

    // The cache is no more trusted than the registry.
    other.write(&format!("cache/{}.wasm", sha256(FIRST)), component(NEWER));
    other.run(&words("send desk Hi.")).refused(&["locked digest", "plugin sync"]);
    other.run(&words("plugin sync")).exits(0);

    drop(shop.registry);
    assert_eq!(other.run(&words("plugin sync --json")).exits(0).json()[0]["fetched"], false);
    let attempt = other.send(&["desk", "Hi."]);
    assert_eq!(attempt.is("answered")["target_identifier"]["sha256"], sha256(FIRST));
}

#[test]
fn nothing_is_added_without_consent_or_in_the_place_of_another_plugin() {
    let shop = Shop::open();
    let add = format!("plugin add {}", shop.reference);
    assert_refused(&shop, &add, &["no terminal", "--yes"]);
    assert_refused(&shop, &format!("{add} --yes --as openai-chat"), &["is taken", "--as"]);
    assert_refused(&shop, &format!("{add} --yes --as ../up"), &["lower-case"]);
    assert_refused(&shop, &format!("{add}#dusk --yes"), &["no plugin `dusk`", "`desk`"]);
    shop.write("witwire.toml", "[targets.desk]\nplugin = 'echo'");
    assert_refused(&shop, &format!("{add} --yes"), &["is taken"]);

    shop.run(&words(&format!("{add} --yes --as help"))).exits(0);
    let attempt = shop.send(&[&format!("help:endpoint={}", shop.service.url()), "Hi."]);
    assert_eq!(attempt.is("answered")["target_identifier"]["signer"], Value::Null);
    let listed = shop.plugin("list --json").exits(0).json();
    let help = listed.as_array().unwrap().iter().find(|it| it["name"] == "help").unwrap();
    assert_eq!(help["reference"], shop.reference);
}

#[test]
fn a_person_at_a_terminal_is_asked() {
    let program = "import os, pty, subprocess, sys
leader, follower = pty.openpty()
os.write(leader, sys.argv[1].encode() + b'\\n')
sys.exit(subprocess.run(sys.argv[2:], stdin=follower).returncode)";
    let project = Project::new();
    project.write("desk.wasm", component(FIRST)).write("typist.py", program);
    for (answer, status) in [("", 2), ("no", 2), ("Y", 0)] {
        let setup = format!("exec python3 typist.py '{answer}' \"$0\" \"$@\"");
        let output = project.run_after(&setup, &words("plugin add desk.wasm")).exits(status);
        assert!(
            output.stderr.contains("may POST") && output.stderr.contains("[y/N]"),
            "{output:?}"
        );
        assert_eq!(project.path("witwire.lock").exists(), status == 0);
    }
}

#[test]
fn a_url_and_a_file_are_locked_too_and_a_urls_token_stays_out_of_the_record() {
    let (files, service) =
        (Mock::always(Answer::new(200, "application/wasm", component(FIRST))), service());
    let project = Project::new();
    let add = format!(
        "plugin add {}/desk.wasm?token=k-20481-live --yes --endpoint {}",
        files.url(),
        service.url()
    );
    assert_refused(&project, &format!("{add} --sha256 {}", sha256(NEWER)), &["not the expected"]);
    project.make_key("own");
    assert_refused(&project, &format!("{add} --key own.pub"), &["only a registry"]);
    project.run(&words(&format!("{add} --sha256 {}", sha256(FIRST)))).exits(0);
    project.write_prompts(&["Hi."]).run(&words("run desk --prompts prompts.jsonl")).exits(0);
    assert!(
        project.files_holding("k-20481-live").iter().all(|it| it.file_stem().unwrap() == "witwire"
            && it.extension().is_some_and(|it| it == "toml" || it == "lock"))
    );

    project.write("team/vendor/desk.wasm", component(NEWER));
    let in_team = |line: &str| project.run(&words(&format!("--config team/ci.toml --json {line}")));
    in_team("plugin add team/vendor/desk.wasm --yes").exits(0);
    assert_eq!(project.read("team/ci.toml"), "[plugins]\ndesk = \"./vendor/desk.wasm\"\n");
    project.write("team/vendor/desk.wasm", component(FIRST));
    assert_eq!(in_team("plugin info desk").exits(0).json()["sha256"], sha256(NEWER));
    assert!(project.read("team/ci.lock").contains(&sha256(NEWER)));
}

#[test]
fn one_plugin_of_several_is_picked_by_name() {
    let (project, file) = (Project::new(), guest("test-targets"));
    assert_refused(&project, &format!("plugin add {file} --yes"), &["several plugins", "#NAME"]);
    let added = project.run(&words(&format!("plugin add {file}#honest --as mine --yes --json")));
    assert_eq!(added.exits(0).json()["plugin"]["name"], "honest");
    let service = service();
    project.send(&[&format!("mine:endpoint={}", service.url()), "Hi."]).is("answered");
}

#[test]
fn a_removed_plugin_leaves_the_users_own_settings() {
    let shop = Shop::open();
    shop.add();
    assert_refused(&shop, "plugin remove dusk", &["`desk`"]);
    assert!(shop.plugin("remove desk").exits(0).stderr.contains("[targets.desk]"));
    assert!(!shop.read("witwire.lock").contains("desk"));
    assert!(shop.read("witwire.toml").contains(&shop.service.url()));
    shop.run(&words("send desk Hi.")).refused(&["its plugin `desk` is not there"]);
}

#[test]
fn a_run_is_resumed_on_its_own_version_or_not_at_all() {
    let shop = Shop::open();
    shop.add();
    shop.write_prompts(&["One.", "Two.", "Three."]);
    shop.run(&words("run desk --prompts prompts.jsonl --max-calls 1")).exits(1);
    shop.push(NEWER, Some("own"));
    shop.plugin("update --yes").exits(0);
    shop.run(&words("resume --max-calls 9")).refused(&[&sha256(NEWER)]);
    std::fs::remove_file(shop.path("witwire.toml")).unwrap();
    shop.resume(&["--max-calls", "9"], 0);
    assert!(shop.export().iter().all(|it| it["target_identifier"]["sha256"] == sha256(FIRST)));
}
