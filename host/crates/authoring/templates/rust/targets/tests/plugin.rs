use PLUGIN_NAME_plugin::reply_in;
use witwire_sdk::prelude::*;

#[test]
fn returns_the_reply_unedited() {
    let response = json!({"choices": [{"message": {"content": " Hello. "}}]});
    assert_eq!(reply_in(&response).unwrap().answer(), " Hello. ");
}

#[test]
fn a_missing_reply_is_not_an_empty_one() {
    assert_eq!(reply_in(&json!({})).unwrap_err().kind, FailureKind::BadResponse);
}
