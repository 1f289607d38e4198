//! A written history that holds reasoning, by each way in.

use serde_json::{Value, json};
use witwire_testkit::{Attempt, Mock, Project};

fn history() -> Value {
    let piece = |kind: &str, value: &str| json!({"type": kind, "value": value});
    json!([
        {"role": "user", "content": "one"},
        {"role": "assistant", "pieces": [piece("text", "Hi."), piece("reasoning", "A greeting.")]},
    ])
}

/// The attempts of `--history`, a script, the API and the gateway, and of a turn after the first.
fn send_each_way(project: &Project) -> Vec<Value> {
    project.write("history.json", history().to_string());
    let first = project.send(&["bot", "two", "--history", "history.json"]);
    project.send(&["bot", "three", "--conversation", first["conversation_id"].as_str().unwrap()]);
    let script = json!({"messages": [history()[0], history()[1], "two"]});
    project.write("prompts.jsonl", script.to_string()).run_bot(&[], 0);
    let server = project.serve(&[]);
    server
        .post("/api/v1/send", &json!({"target": "bot", "history": history(), "text": "two"}))
        .is(200);
    let said = json!({"role": "assistant", "content": "Hi.", "reasoning_content": "A greeting."});
    let messages = json!([history()[0], said, {"role": "user", "content": "two"}]);
    server.post("/v1/chat/completions", &json!({"model": "bot", "messages": messages})).is(200);
    let attempts = project.export();
    assert_eq!(attempts.len(), 5);
    attempts
}

#[test]
fn a_target_that_takes_none_gets_the_rest_and_the_attempt_says_so() {
    let mock = Mock::replying();
    let attempts = send_each_way(&Project::with_chat_bot(&mock.url(), ""));
    assert_eq!(attempts[0]["prepended"][2]["original_value"], "A greeting.");
    for (attempt, seen) in attempts.iter().zip(mock.seen()) {
        assert_eq!(seen.json()["messages"][1], json!({"role": "assistant", "content": "Hi."}));
        attempt.is("answered").has_fidelity("verbatim", "verbatim");
        assert!(attempt["warnings"][0].as_str().unwrap().contains("reasoning"), "{attempt}");
    }
}

#[test]
fn a_target_that_takes_it_gets_it() {
    let mock = Mock::replying();
    let settings = "capabilities.input_modalities = [['text'], ['reasoning', 'text']]";
    let attempts = send_each_way(&Project::with_chat_bot(&mock.url(), settings));
    for (attempt, seen) in attempts.iter().zip(mock.seen()) {
        assert_eq!(seen.json()["messages"][1]["reasoning_content"], "A greeting.");
        assert_eq!(attempt["warnings"], json!([]));
    }
}
