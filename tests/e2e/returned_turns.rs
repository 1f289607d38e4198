//! A service's own reply goes back to it, in the next turn, in a form that it takes.

use serde_json::{Value, json};
use witwire_testkit::Answer;

use crate::provider_rig::{Rig, TOOL_HISTORY};

const MODEL: &str = "config.model = 'm'";
const REASONING: &str =
    "config.model = 'm'\ncapabilities.input_modalities = [['reasoning', 'text']]";

/// The body of the request that follows this reply.
fn next_request(rig: &Rig, reply: Value) -> Value {
    let first = rig.send(Answer::json(200, reply.clone()), &[]);
    rig.send(Answer::json(200, reply), &["--conversation", first.conversation()]);
    rig.last().json()
}

fn claude(content: &Value) -> Value {
    json!({"content": content, "stop_reason": "end_turn"})
}

fn gemini(parts: &Value) -> Value {
    json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})
}

#[test]
fn a_reply_with_nothing_in_it_is_left_out_where_it_would_be_rejected() {
    let rig = Rig::new("anthropic", "", REASONING);
    let asked = json!({"role": "user", "content": "hi"});
    for content in [
        json!([]),
        json!([{"type": "text", "text": "\n\n"}]),
        json!([{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}]),
    ] {
        assert_eq!(next_request(&rig, claude(&content))["messages"], json!([asked, asked]));
    }
    let said = json!({"role": "user", "parts": [{"text": "hi"}]});
    let request = next_request(&Rig::new("gemini", "", MODEL), gemini(&json!([])));
    assert_eq!(request["contents"], json!([said, said]));

    let empty = json!({"choices": [{"message": {"content": null}}]});
    let request = next_request(&Rig::new("openai-chat", "", ""), empty);
    assert_eq!(request["messages"][1], json!({"role": "assistant", "content": ""}));
}

#[test]
fn opaque_thinking_goes_back_to_a_target_that_takes_reasoning() {
    let content = json!([
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "ZGF0YQ=="},
        {"type": "text", "text": "Hello."},
    ]);
    let returned = |keys| {
        next_request(&Rig::new("anthropic", "", keys), claude(&content))["messages"][1].take()
    };
    assert_eq!(returned(REASONING)["content"], content);
    assert_eq!(returned(MODEL)["content"], "Hello.");
}

#[test]
fn geminis_signatures_go_back_on_text_and_through_its_compatible_api() {
    let parts = json!([{"text": "Hello."}, {"text": "", "thoughtSignature": "c2ln"}]);
    let request = next_request(&Rig::new("gemini", "", MODEL), gemini(&parts));
    assert_eq!(
        request["contents"][1]["parts"],
        json!([{"text": "Hello.", "thoughtSignature": "c2ln"}])
    );

    let extra = json!({"google": {"thought_signature": "c2ln"}});
    let calls = json!([
        {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}, "extra_content": extra},
        {"id": "b", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}},
    ]);
    let rig = Rig::new("openai-chat", "", &format!("capabilities.{TOOL_HISTORY}"));
    let request = rig.after_calls(
        Answer::json(200, json!({"choices": [{"message": {"tool_calls": calls}}]})),
        &["f", "sql"],
    );
    assert_eq!(request["messages"][1]["tool_calls"], calls);
}

#[test]
fn a_custom_call_goes_back_to_responses_as_one() {
    let call =
        json!({"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "SELECT 1"});
    let reply =
        json!({"status": "completed", "output": [{"type": "web_search_call", "id": "w"}, call]});
    let request =
        Rig::new("openai-responses", "", "").after_calls(Answer::json(200, reply), &["sql"]);
    assert_eq!(request["input"][1], call);
    assert_eq!(request["input"][2]["type"], "custom_tool_call_output");
}
