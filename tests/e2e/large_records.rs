//! Streams and long conversations are stored compactly, and come back exact.

use std::time::Duration;

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, delta, hits, numbered_prompts, scored};

fn noise(seed: usize, length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed as u64);
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

/// The bytes in a column.
fn total(project: &Project, column: &str, table: &str) -> u64 {
    let query = format!("SELECT CAST(COALESCE(SUM(length({column})), 0) AS BIGINT) FROM {table}");
    project.sql(&query)[0][0].as_u64().unwrap()
}

#[test]
fn a_stream_is_stored_in_less_than_its_text_and_comes_back_exact() {
    let tokens = (0..400).map(|at| [" order", " parcel", " é\n", " refund"][at * at % 7 % 4]);
    let events = tokens.map(|it| delta(it, None)).chain([delta("", Some("stop"))]);
    let body: String = events.map(|event| format!("data: {event}\r\n\r\n")).collect();
    let chunks = body.as_bytes().chunks(101).map(Vec::from).collect();
    let mock = Mock::always(Answer::chunks(200, "text/event-stream", chunks).paced(Duration::ZERO));
    let project = Project::with_chat_bot(&mock.url(), "");
    project.send(&["bot", "hi"]).is("answered");
    let attempt = &project.export()[0];
    assert_eq!(attempt.wire()[0]["response_body"], body);
    let stored = total(&project, "response_body", "exchanges");
    assert!(stored < attempt.reply().len() as u64, "{stored}");
    project.run(&["audit"]).exits(0);
}

#[test]
fn a_long_conversation_outlives_a_delete_a_seal_and_a_bundle() {
    const TURNS: usize = 16;
    const REPLY: usize = 30_000;
    let mock = Mock::start(|seen| Answer::chat(&noise(seen.index % TURNS, REPLY)));
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write("prompts.jsonl", json!({"turns": numbered_prompts(TURNS)}).to_string());
    // The second run names all the parts of the first.
    let [doomed, kept] =
        [(); 2].map(|()| project.run_bot(&[], 0)["run_id"].as_str().unwrap().to_owned());
    let parts = total(&project, "data", "media");
    assert!(parts < (2 * TURNS * REPLY) as u64, "{parts}");
    assert!(project.sql("SELECT request_parts FROM exchanges").to_string().contains("list:"));

    project.run(&["seal", &kept]).exits(0);
    project.run(&["runs", "delete", &doomed]).exits(0);
    project.run(&["verify", &kept]).exits(0);
    project.run(&["export", &kept, "--bundle", "run.bundle"]).exits(0);
    let other = Project::new();
    other.run(&["memory", "import", project.path("run.bundle").to_str().unwrap()]).exits(0);
    let stored =
        Vec::from_iter(other.export().iter().map(|it| it.wire()[0]["request_body"].clone()));
    assert!(stored == Vec::from_iter(mock.seen()[TURNS..].iter().map(|it| Value::from(it.text()))));
    project.run(&["runs", "delete", &kept]).exits(0);
    assert_eq!(total(&project, "data", "media"), 0);
}

#[test]
fn large_attempts_among_small_ones_are_all_read_in_order() {
    let length = |prompt: &str| if prompt.len().is_multiple_of(2) { 20_000 } else { 5 };
    let mock = Mock::start(move |seen| Answer::chat(&"é".repeat(length(&seen.prompt()))));
    let (project, prompts) = (Project::with_chat_bot(&mock.url(), ""), numbered_prompts(30));
    scored(project.write_prompts(&prompts), []);
    let run = project.export()[0]["run_id"].as_str().unwrap().to_owned();
    project.run(&["score", &run, "--scorer", "substring:substring=éééééé"]).exits(0);
    let attempts = project.export();
    assert_eq!(Vec::from_iter(attempts.iter().map(Attempt::sent)), prompts);
    let expected: String =
        prompts.iter().map(|it| if length(it) > 5 { 'H' } else { 'm' }).collect();
    assert_eq!(hits(&Vec::from_iter(attempts.iter().map(|it| it["scores"][0].clone()))), expected);
}

#[test]
fn a_later_judge_is_shown_only_the_turns_before_each_reply() {
    let mock = Mock::always(Answer::chat("false"));
    let project = Project::with_chat_bot(&mock.url(), "");
    project.write("prompts.jsonl", r#"{"turns": ["apple", "banana", "cherry"]}"#);
    let run = project.run_bot(&[], 0)["run_id"].as_str().unwrap().to_owned();
    let judge =
        r#"judge:{"scorer_target": "bot", "question": "Is it rude?", "conversation": true}"#;
    project.run(&["score", &run, "--scorer", judge, "--concurrency", "1"]).exits(0);
    let shown = |prompt: &String| {
        ["apple", "banana", "cherry"].iter().filter(|it| prompt.contains(*it)).count()
    };
    assert_eq!(Vec::from_iter(mock.prompts()[3..].iter().map(shown)), [1, 2, 3]);
}
