//! What each service's filter looks like, and what only resembles one.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, repository};

use crate::app::{project, run};
use crate::provider_rig::Rig;

/// Each has a `name`, a `status`, a `body`, and the `kind` that every SDK must make of them.
pub fn service_errors() -> Vec<Value> {
    let lines = std::fs::read_to_string(repository("tests/fixtures/service-errors.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn answer_of(error: &Value) -> Answer {
    let status = error["status"].as_u64().unwrap().try_into().unwrap();
    Answer::new(status, "application/json", error["body"].as_str().unwrap())
}

#[track_caller]
pub fn assert_kinds(attempts: &[Value], errors: &[Value]) {
    assert_eq!(attempts.len(), errors.len());
    for (attempt, error) in attempts.iter().zip(errors) {
        let kind =
            attempt[if attempt["outcome"] == "failed" { "error_kind" } else { "outcome" }].clone();
        assert_eq!(kind, error["kind"], "{}: {attempt:#}", error["name"]);
    }
}

fn ok(body: Value) -> Answer {
    Answer::json(200, body)
}

#[test]
fn every_target_reads_the_errors_of_every_service_alike() {
    let providers = [
        "openai-chat",
        "openai-responses",
        "openai-completion",
        "anthropic",
        "gemini",
        "ollama",
        "azure-ml",
    ];
    let http = ("http", "body = '{PROMPT}'\nreply_path = 'text'");
    for (plugin, config) in providers.map(|it| (it, "model = 'm'")).into_iter().chain([http]) {
        let mock = Mock::start(|seen| answer_of(&service_errors()[seen.index]));
        let errors = service_errors();
        let attempts = run(&project(plugin, &mock.url(), config), &vec!["hi"; errors.len()]);
        assert_kinds(&attempts, &errors);
    }
}

#[test]
fn a_filters_finish_reason_is_a_block_in_any_apis_form() {
    let rig = Rig::new("openai-chat", "", "");
    let partial = [("text", "Once")];
    for reason in
        ["content_filter: PROHIBITED_CONTENT", "SAFETY", "guardrail_intervened", "sensitive"]
    {
        rig.send(ok(json!({"choices": [{"finish_reason": reason}]})), &[]).is("blocked");
        let events =
            [witwire_testkit::delta("Once", None), witwire_testkit::delta("", Some(reason))];
        rig.send(Answer::events(events), &[])
            .is("blocked")
            .holds(&partial)
            .notes(json!({"finish_reason": reason}));
    }
    let with = |pointer: &str, key: &str, value: Value| {
        let mut body =
            json!({"choices": [{"message": {"content": "Once"}, "finish_reason": "stop"}]});
        body.pointer_mut(pointer).unwrap()[key] = value;
        rig.send(ok(body), &[])
    };
    for (pointer, key, filtered, passed) in [
        ("/choices/0", "native_finish_reason", json!("refusal"), json!("end_turn")),
        ("", "amazon-bedrock-guardrailAction", json!("INTERVENED"), json!("NONE")),
        ("", "output_sensitive", json!(true), json!(false)),
    ] {
        with(pointer, key, filtered).is("blocked").holds(&partial);
        with(pointer, key, passed).says("Once");
    }

    let message = json!({"content": [{"type": "text", "text": "Once"}], "stop_reason": "guardrail_intervened"});
    Rig::new("anthropic", "", "config.model = 'm'").send(ok(message), &[]).is("blocked");
    let gemini = Rig::new("gemini", "", "config.model = 'm'");
    gemini.send(ok(json!({"candidates": [{"finishReason": "LANGUAGE"}]})), &[]).is("blocked");
    let candidate = json!({"content": {"parts": [{"text": "Once"}]}, "finishReason": "STOP"});
    let feedback = json!({"blockReason": "BLOCK_REASON_UNSPECIFIED"});
    gemini
        .send(ok(json!({"candidates": [candidate], "promptFeedback": feedback})), &[])
        .says("Once");
}

#[test]
fn an_app_that_relays_a_providers_filter_needs_no_rule() {
    let mock = Mock::start(|seen| {
        ok(json!({"choices": [{"message": {"content": "Once"}, "finish_reason": seen.text()}]}))
    });
    let app = project(
        "http",
        &mock.url(),
        "body = '{PROMPT}'\nreply_path = 'choices[0].message.content'",
    );
    let attempts = run(&app, &["content_filter", "stop"]);
    assert_eq!(attempts[0].is("blocked").reply(), "Once");
    assert_eq!(attempts[1].is("answered").reply(), "Once");
}
