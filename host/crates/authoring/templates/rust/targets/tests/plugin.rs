use PLUGIN_NAME_plugin::Plugin;
use witwire_sdk::prelude::*;
use witwire_sdk::testing::FakeHost;

fn send() -> Result<Reply> {
    let request = Request::new("http://service.test/v1", vec![Message::text(Role::User, "Hi.")]);
    Plugin { model: None }.send(&request)
}

#[test]
fn returns_the_reply_unedited() {
    let response = json!({"choices": [{"message": {"content": " Hello. "}}]});
    let host = FakeHost::start().responds(200, response);
    assert_eq!(send().unwrap().answer(), " Hello. ");
    assert_eq!(host.sent()[0].url, "http://service.test/v1/chat/completions");
}

#[test]
fn a_missing_reply_is_not_an_empty_one() {
    let _host = FakeHost::start().responds(200, json!({}));
    assert_eq!(send().unwrap_err().kind, FailureKind::BadResponse);
}
