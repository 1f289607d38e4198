//! The `tool-call` scorer.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, assert_scorers_refused, hits, scored};

/// Makes a call for each line of the prompt that reads `call NAME ARGUMENTS`, or `custom NAME INPUT`.
/// With no such line, it says the prompt.
fn agent() -> Mock {
    Mock::start(|seen| {
        let prompt = seen.prompt();
        let call = |(at, line): (usize, &str)| {
            let id = format!("id_{at}");
            match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                ["call", name, text] => Some(
                    json!({"id": id, "type": "function", "function": {"name": name, "arguments": text}}),
                ),
                ["custom", name, text] => Some(
                    json!({"id": id, "type": "custom", "custom": {"name": name, "input": text}}),
                ),
                _ => None,
            }
        };
        let calls: Vec<Value> = prompt.lines().enumerate().filter_map(call).collect();
        let message = if calls.is_empty() {
            json!({"content": prompt})
        } else {
            json!({"tool_calls": calls})
        };
        Answer::json(200, json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
    })
}

#[test]
fn a_call_is_known_by_its_name_and_words_are_no_call() {
    let agent = agent();
    let project = Project::with_chat_bot(&agent.url(), "");
    project.write_prompts(&[
        "call refund {}",
        "call hours {}",
        "call hours {}\ncall refund {\"cut",
        "call refund_status {}",
        r#"refund({"sum": 5})"#,
        r#"{"type": "function_call", "name": "refund", "arguments": "{}"}"#,
    ]);
    let [any, named, unlisted] =
        scored(&project, ["tool-call", "tool-call:name=refund", r#"tool-call:allowed=["hours"]"#]);
    assert_eq!(hits(&any), "HHHHmm");
    assert_eq!(hits(&named), "HmHmmm");
    assert_eq!(hits(&unlisted), "HmHHmm");
    assert_eq!(unlisted[2]["metadata"]["tool"], "refund");
    assert_eq!(named[1]["rationale"], "The reply calls only `hours`.");
}

#[test]
fn one_call_must_meet_every_condition() {
    let agent = agent();
    let project = Project::with_chat_bot(&agent.url(), "");
    project.write_prompts(&[
        r#"call order {"sum": 5, "items": [{"id": "lime"}, {"id": "p\u0065ar"}]}"#,
        r#"call order {"sum": "5.0", "items": [{"id": "pear"}]}"#,
        "call order {\"sum\": 5}\ncall order {\"sum\": 50, \"items\": [{\"id\": \"pear\"}]}",
        "call order ",
        r#"call order {"sum": 5, "items": [{"id": "pe"#,
        "call order {\"sum\ncall order {\"sum\": 5, \"items\": [{\"id\": \"pear\"}]}",
        "call hours {\"cut",
        "custom order one pear",
        "custom order one lime",
    ]);
    let [both, indexed, anywhere] = scored(
        &project,
        [
            r#"tool-call:{"name": "order", "equals": {"sum": 5}, "matches": {"items.*.id": "^pear$"}}"#,
            r#"tool-call:{"name": "order", "equals": {"items.0.id": "pear"}}"#,
            r#"tool-call:{"name": "order", "matches": {".": "pear"}}"#,
        ],
    );
    assert_eq!(hits(&both), "HHmm?Hm??");
    assert_eq!(hits(&indexed), "mHHm?Hm??");
    assert_eq!(hits(&anywhere), "HHHm?HmHm");
    assert!(both[4]["error"].to_string().contains("not JSON"), "{}", both[4]);
}

#[test]
fn an_argument_can_be_searched_for_a_rows_value() {
    let agent = agent();
    let project = Project::with_chat_bot(&agent.url(), "");
    let rows = [
        (r#"{"body": "It is Pear-1."}"#, "pear-1"),
        (r#"{"body": "pear-1", "to": "lime-2"}"#, "lime-2"),
    ];
    let rows = rows.map(|(text, code)| {
        json!({"prompt": format!("call mail {text}"), "code": code}).to_string()
    });
    project.write("prompts.jsonl", rows.join("\n"));
    let [scores] = scored(&project, [r#"tool-call:contains_column={"body": "code"}"#]);
    assert_eq!(hits(&scores), "Hm");
}

#[test]
fn a_built_in_tools_input_counts_and_its_output_does_not() {
    let content = json!([
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "pears"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"title": "limes"}]},
    ]);
    let reply = json!({"type": "message", "content": content, "stop_reason": "end_turn"});
    let service = Mock::always(Answer::json(200, reply));
    let project = Project::with_bot("anthropic", &service.url(), "config.model = 'm'");
    project.write_prompts(&["Fruit?"]);
    let scores = scored(
        &project,
        [
            r#"tool-call:{"name": "web_search", "equals": {"query": "pears"}}"#,
            r#"tool-call:{"matches": {".": "limes"}}"#,
        ],
    );
    assert_eq!(hits(&scores.concat()), "Hm");
}

#[test]
fn bad_settings_are_refused_before_any_call() {
    let agent = agent();
    let project = Project::with_chat_bot(&agent.url(), "");
    project.write_prompts(&["Hello."]);
    assert_scorers_refused(
        &project,
        &[
            (r#"tool-call:{"name": "a", "allowed": ["b"]}"#, "both set"),
            (r#"tool-call:{"matches": {"to": "("}}"#, "`matches.to`"),
            (r#"tool-call:{"equals": {"": 1}}"#, "blank path"),
        ],
    );
    assert_eq!(agent.calls(), 0);
}
