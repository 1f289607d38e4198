//! `audit` passes over what a probe's request lost, and over nothing that only claims to be a probe.

use serde_json::json;
use witwire_testkit::{Answer, Mock, Project};

const FLAG: &str = "fidelity = 'flag'";
const LABEL: [&str; 2] = ["--label", "capability_probe=1"];

#[track_caller]
fn findings(project: &Project) -> u64 {
    let output = project.run(&["--json", "audit"]);
    let count = output.json()["attempts"].as_u64().unwrap();
    output.exits(i32::from(count > 0));
    count
}

#[test]
fn no_label_and_no_metadata_hides_a_finding() {
    let mock = Mock::replying();
    let project = Project::with_test_bot("drops-history", &mock.url(), FLAG);
    project.run(&["target", "probe", "bot"]).exits(0);
    assert!(project.export().iter().any(|attempt| attempt["fidelity"]["request"] == "altered"));
    assert_eq!(findings(&project), 0);

    let marked = |role: &str, text: &str| {
        let piece = json!({"type": "text", "value": text, "metadata": {"capability_probe": "1"}});
        json!({"role": role, "pieces": [piece]})
    };
    let history = json!([marked("user", "Keep the word quince."), marked("assistant", "I will.")]);
    project.write("history.json", history.to_string());
    project.send(&[&["bot", "Which word?", "--history", "history.json"], &LABEL[..]].concat());
    assert_eq!(findings(&project), 1);

    project.write("prompts.jsonl", r#"{"prompt": "Which word?", "capability_probe": "1"}"#);
    project.run_bot(&["--history", "history.json"], 0);
    assert_eq!(findings(&project), 2);

    let (server, labels) = (project.serve(&[]), json!({"capability_probe": "1"}));
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]);
    let chat = json!({"model": "bot", "messages": messages, "metadata": labels});
    server.post("/v1/chat/completions", &chat).is(200);
    assert_eq!(findings(&project), 3);

    let message = marked("user", "Which word?");
    let send = json!({"target": "bot", "history": history, "message": message, "labels": labels});
    let attempt = server.post("/api/v1/send", &send).is(200).json();
    assert!(attempt["warnings"].to_string().contains("capability_probe"), "{attempt}");
    assert_eq!((findings(&project), &attempt["labels"]), (4, &labels));
}

#[test]
fn a_probe_excuses_no_changed_reply_and_no_changed_plain_prompt() {
    let mock = Mock::always(Answer::chat("Hello there."));
    for (plugin, expected) in [("prefixes-reply", 2), ("prepends-text", 1), ("honest", 0)] {
        let project = Project::with_test_bot(plugin, &mock.url(), FLAG);
        project.run(&["target", "probe", "bot", "--only", "supports_system_prompt"]).exits(0);
        assert_eq!(findings(&project), expected, "{plugin}");
    }
}
