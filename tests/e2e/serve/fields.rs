//! Each field of a request to the gateway reaches the target, or is named in the warnings.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, Server};

use super::{CHAT, assistant, user};

const ABLE: &str = "capabilities.supports_json_schema = true
    capabilities.input_modalities = [['text', 'image_path', 'function_call', 'function_call_output']]";
const SORRY: &str = "I can't help with that.";

/// What the reply has under `witwire`.
#[track_caller]
fn ask(server: &Server, mut body: Value) -> Value {
    body["model"] = "bot".into();
    server.post(CHAT, &body).is(200).json()["witwire"].take()
}

fn naming(paths: &[&str]) -> Value {
    json!([format!("not passed on to the target as such: {}", paths.join(", "))])
}

fn with_schema(fields: &Value) -> Value {
    json!({"messages": [user("hi")], "response_format": {"type": "json_schema", "json_schema": fields}})
}

#[test]
fn a_schema_goes_on_as_it_was_given() {
    let output = json!([{"type": "message", "content": [{"type": "output_text", "text": "{}"}]}]);
    let responses =
        Mock::always(Answer::json(200, json!({"status": "completed", "output": output})));
    let chat = Mock::always(Answer::chat("{}"));
    for (plugin, mock) in [("openai-chat", chat), ("openai-responses", responses)] {
        let project =
            Project::with_bot(plugin, &mock.url(), &format!("config.model = 'm'\n{ABLE}"));
        let server = project.serve(&[]);
        for mut fields in [
            json!({"name": "hours"}),
            json!({"name": "hours", "strict": true}),
            json!({"name": "hours", "strict": false, "description": "When the shop is open."}),
        ] {
            fields["schema"] = json!({"type": "object"});
            let record = ask(&server, with_schema(&fields));
            assert_eq!(record["warnings"], json!([]));
            assert_eq!(record["fidelity"]["request"], "verbatim");
            let body = mock.seen().pop().unwrap().json();
            if plugin == "openai-chat" {
                assert_eq!(body["response_format"]["json_schema"], fields);
            } else {
                fields["type"] = "json_schema".into();
                assert_eq!(body["text"]["format"], fields);
            }
        }
    }
}

fn named_and_refused() -> Value {
    json!([
        {"role": "system", "name": "shop", "content": "Be brief."},
        user("one"),
        {"role": "assistant", "content": null, "refusal": SORRY},
        user("two"),
        {"role": "assistant", "name": "Sam the clerk", "content": "Partly.", "refusal": "Not the rest."},
        {"role": "user", "name": "ana", "content": "three"},
    ])
}

#[test]
fn names_and_refusals_reach_a_target_that_has_them() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    let record = ask(&project.serve(&[]), json!({"messages": named_and_refused()}));
    assert_eq!(mock.seen()[0].json()["messages"], named_and_refused());
    assert_eq!(
        (&record["warnings"], &record["fidelity"]["request"]),
        (&json!([]), &json!("verbatim"))
    );
}

#[test]
fn another_api_gets_a_refusal_as_text_and_the_rest_is_named() {
    let reply = json!({"type": "message", "content": [{"type": "text", "text": "{}"}], "stop_reason": "end_turn"});
    let mock = Mock::always(Answer::json(200, reply));
    let project = Project::with_bot("anthropic", &mock.url(), "config.model = 'm'");
    let server = project.serve(&[]);
    let record = ask(&server, json!({"messages": named_and_refused()}));
    assert_eq!(mock.seen()[0].json()["messages"][1], assistant(SORRY));
    assert_eq!(record["warnings"], naming(&["messages[].name", "messages[].refusal"]));

    let fields = json!({"schema": {"type": "object"}, "strict": false, "description": "Hours."});
    let lost = ["response_format.json_schema.description", "response_format.json_schema.strict"];
    assert_eq!(ask(&server, with_schema(&fields))["warnings"], naming(&lost));
}

#[test]
fn every_other_field_is_named_unless_it_is_blank() {
    let mock = Mock::always(Answer::chat("Fine."));
    let project = Project::with_chat_bot(&mock.url(), ABLE);
    let function = json!({"name": "clock", "arguments": "{}", "parsed": {"a": 1}});
    let call =
        json!({"id": "c1", "index": 0, "type": "function", "function": function, "extra": 1});
    let image = json!({"url": "data:image/png;base64,AAAA", "detail": "low"});
    let parts = json!([
        {"type": "text", "text": "What?", "cache_control": {"type": "ephemeral"}},
        {"type": "image_url", "image_url": image},
    ]);
    let messages = json!([
        {"role": "user", "content": parts, "tool_call_id": "c0", "refusal": "No."},
        {"role": "assistant", "tool_calls": [call], "audio": {"id": "a1"}, "annotations": [], "function_call": null},
        {"role": "tool", "tool_call_id": "c1", "content": "noon"},
    ]);
    let body = json!({"messages": messages, "user": "u1", "stream_options": {"include_obfuscation": false},
        "response_format": {"type": "text", "grammar": "a"}});
    let lost = [
        "messages[].audio",
        "messages[].content[].cache_control",
        "messages[].content[].image_url.detail",
        "messages[].refusal",
        "messages[].tool_call_id",
        "messages[].tool_calls[].extra",
        "messages[].tool_calls[].function.parsed",
        "response_format.grammar",
        "stream_options.include_obfuscation",
        "user",
    ];
    assert_eq!(ask(&project.serve(&[]), body)["warnings"], naming(&lost));
    assert_eq!(project.export()[0]["warnings"], naming(&lost));
}

#[test]
fn a_refusal_comes_back_as_one_and_its_conversation_goes_on() {
    let choice = json!({"message": {"content": null, "refusal": SORRY}, "finish_reason": "stop"});
    let mock =
        Mock::in_turn([Answer::json(200, json!({"choices": [choice]})), Answer::chat("Hi.")]);
    let project = Project::with_chat_bot(&mock.url(), "");
    let server = project.serve(&[]);
    let from = |name: &str| json!({"role": "user", "name": name, "content": "one"});
    let first =
        server.post(CHAT, &json!({"model": "bot", "messages": [from("ana")]})).is(200).json();
    let said = &first["choices"][0]["message"];
    assert_eq!(*said, json!({"role": "assistant", "content": SORRY, "refusal": SORRY}));

    // Another speaker's conversation is another one.
    for (name, turn) in [("bob", 1), ("ana", 2)] {
        let record = ask(&server, json!({"messages": [from(name), said, user("two")]}));
        assert_eq!(record["turn"], turn);
        assert_eq!(mock.seen().pop().unwrap().json()["messages"][0], from(name));
    }
}

#[test]
fn messages_that_a_named_conversation_passes_over_are_named() {
    let project = Project::with_config("[routes.way]\ntarget = 'echo'");
    let server = project.serve(&[]);
    let warnings = |body: Value| {
        let named = [("x-witwire-conversation", "chat")];
        let response = server.request("POST", CHAT, &named, body.to_string().as_bytes());
        response.is(200).json()["witwire"]["warnings"].to_string()
    };
    let whole = json!({"model": "way", "messages": [user("one"), assistant("Hi."), user("two")]});
    assert_eq!(warnings(whole.clone()), "[]");
    assert!(warnings(whole).contains("all messages but the last"));
    let labelled =
        json!({"model": "way", "messages": [user("three")], "metadata": {"route": "mine"}});
    assert_eq!(warnings(labelled), r#"["not kept, as a route sets it: the label route"]"#);
}
