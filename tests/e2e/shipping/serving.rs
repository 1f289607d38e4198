//! `serve` while plugins are added and updated.

use serde_json::{Value, json};
use witwire_testkit::wait_until;

use super::{FIRST, NEWER, Shop, sha256};
use crate::serve::reload;

#[test]
fn conversations_end_on_their_own_version_and_a_broken_one_is_not_served() {
    let shop = Shop::open();
    let server = shop.serve(&[]);
    let send = |conversation: &Value| {
        let body = json!({"target": "desk", "text": "Hi.", "conversation_id": conversation});
        server.post("/api/v1/send", &body).is(200).json()
    };
    let chat = |messages: Value| {
        server
            .post("/v1/chat/completions", &json!({"model": "desk", "messages": messages}))
            .is(200);
        shop.export().pop().unwrap()
    };
    let version = |attempt: Value| attempt["target_identifier"]["sha256"].clone();
    let hello = json!({"role": "user", "content": "Hello."});
    let await_version = |version| {
        let served = || server.get("/api/v1/plugins/desk").json()["sha256"].clone();
        let wanted = sha256(version);
        wait_until("it is served", || served() == wanted);
    };

    shop.add();
    await_version(FIRST);
    let open = send(&Value::Null)["conversation_id"].clone();
    chat(json!([hello]));
    shop.push(NEWER, Some("own"));
    shop.plugin("update --yes").exits(0);
    await_version(NEWER);
    assert_eq!(version(send(&open)), sha256(FIRST));
    let said = json!({"role": "assistant", "content": "Hello."});
    assert_eq!(version(chat(json!([hello, said, hello]))), sha256(FIRST));
    assert_eq!(version(send(&Value::Null)), sha256(NEWER));

    let lock = shop.read("witwire.lock");
    for broken in [lock.replace(&sha256(NEWER), &"0".repeat(64)), format!("<<<<<<<\n{lock}")] {
        reload(&server, "failed", || _ = shop.write("witwire.lock", broken));
        assert_eq!(version(send(&Value::Null)), sha256(NEWER));
    }
    assert_eq!(version(send(&open)), sha256(FIRST));
}
