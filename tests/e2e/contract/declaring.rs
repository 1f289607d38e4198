//! Showing a declaration, checking one and proposing one.

use serde_json::{Value, json};
use witwire_testkit::{Attempt, Mock, Project};

use super::own_apis::{APIS, project, service};
use super::{KEYED, keyed};

fn check(project: &Project, arguments: &[&str]) -> (Value, Value) {
    let report = project.run(&[&["--json", "plugin", "check", "bot"], arguments].concat()).json();
    let findings = report["plugins"][0]["findings"].as_array().unwrap();
    let wire = findings.iter().find(|finding| finding["check"] == "wire");
    (
        wire.unwrap_or_else(|| panic!("{report}")).clone(),
        report["plugins"][0]["proposed_wire"].clone(),
    )
}

#[test]
fn every_bundled_target_has_a_declaration() {
    let project = Project::new();
    let listed = project.run(&["plugin", "list", "--json"]).json();
    let targets = listed.as_array().unwrap().iter().filter(|plugin| plugin["kind"] == "target");
    let names: Vec<_> = targets.map(|plugin| plugin["name"].as_str().unwrap()).collect();
    assert!(names.len() > 10);
    for name in names {
        let info = project.run(&["plugin", "info", name, "--json"]).json();
        assert!(info["plugins"][0]["wire"].is_object(), "{info}");
    }
}

#[test]
fn a_declaration_is_printed_in_words() {
    let mock = service();
    let chat = keyed(Project::with_chat_bot(&mock.url(), KEYED));
    for command in [["plugin", "info", "openai-chat"], ["target", "show", "bot"]] {
        assert!(chat.run(&command).stdout.contains("may POST chat/completions with your key"));
    }
    let shown = project("session", &mock, "").run(&["target", "show", "bot"]).stdout;
    for line in
        ["may POST sessions\n", "sends \"New chat\" at $.title", "reads the reply at $.reply"]
    {
        assert!(shown.contains(line), "{line}: {shown}");
    }
    let shown =
        project("form", &mock, "config.undeclared = true").run(&["target", "show", "bot"]).stdout;
    assert!(shown.contains("declares nothing"), "{shown}");
}

#[test]
fn a_mistake_in_a_declaration_is_refused_with_its_place() {
    for (wire, words) in [
        ("wire.dialect = 'openai'", &["`wire`", "openai-chat"][..]),
        ("wire.calls = [{ call = 'POST a', prompt = 'q' }]", &["`calls[0]`", "JSONPath"]),
        ("config.wire = { dialect = 'ollama' }", &["beside `plugin`"]),
    ] {
        Project::with_chat_bot("http://127.0.0.1:1", wire)
            .run(&["send", "bot", "Hi"])
            .refused(words);
    }
}

#[test]
fn the_check_proposes_a_declaration_under_which_the_plugin_runs() {
    for api in APIS {
        let mock = service();
        let undeclared = project(api, &mock, "config.undeclared = true");
        let attempt = undeclared.send(&["bot", "When do you open?", "--close"]);
        let recorded = ["--recorded", attempt["id"].as_str().unwrap()];
        let printed = undeclared.run(&[&["plugin", "check", "bot"], &recorded[..]].concat()).stdout;
        let proposal = printed.lines().skip_while(|line| !line.contains("[[targets"));
        let lines: Vec<_> = proposal.map_while(|line| Some(line.split_once("│ ")?.1)).collect();

        let declared = project(
            api,
            &mock,
            &format!("{KEYED}\nconfig.undeclared = true\n{}", lines.join("\n")),
        );
        let attempt = declared.send(&["bot", "Hello there.", "--close"]);
        assert_eq!(attempt.is("answered")["fidelity"]["checked_by"], "declaration", "{printed}");
        declared.run(&["audit"]).exits(0);
    }
}

#[test]
fn the_check_knows_a_dialect_and_tests_a_given_declaration() {
    let mock = Mock::replying();
    let checked = |wire| check(&Project::with_test_bot("honest", &mock.url(), wire), &[]);
    let dialect = json!({"dialect": "openai-chat"});
    let (finding, proposal) = checked("");
    assert_eq!((&finding["status"], &proposal), (&json!("skipped"), &dialect));
    let (finding, proposal) = checked("wire.dialect = 'openai-chat'");
    assert_eq!((&finding["status"], &proposal), (&json!("passed"), &Value::Null));
    let (finding, proposal) = checked("wire.dialect = 'anthropic'");
    assert_eq!((&finding["status"], &proposal), (&json!("failed"), &dialect));
    assert!(finding["happened"].as_str().unwrap().contains("POST chat/completions"));
}
