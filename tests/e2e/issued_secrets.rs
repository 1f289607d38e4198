//! Cookies and tokens that a service issues go back to it, and into no record.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tungstenite::Message;
use witwire_testkit::{Answer, Attempt, Mock, Project, serve_sockets};

const COOKIE: &str = "7be41c09d2a85f36e1d4";
const TOKEN: &str = "dummy-access-61f0";
const LOGIN: &str = r#"
    [targets.bot.config]
    open_request = "POST /login"
    session_from_open = { a = "access_token", b = "form" }
    headers = { Authorization = "Bearer {SESSION.a}" }
    url = "/say?form={SESSION.b}"
    body = "{PROMPT}"
    reply_path = "reply""#;

/// Wants its cookie, the same value in the query, and its token. It echoes all three.
fn service() -> Mock {
    Mock::start(|seen| {
        let shown = (seen.header("cookie"), seen.header("authorization"), seen.path.as_str());
        let due = [
            format!("v={COOKIE}; lang=English"),
            format!("Bearer {TOKEN}"),
            format!("/say?form={COOKIE}"),
        ];
        if seen.path == "/login" {
            let grant = json!({"access_token": TOKEN, "refresh_token": "dummy-refresh-77d0", "form": COOKIE});
            let answer =
                Answer::json(200, grant).header("set-cookie", &format!("v={COOKIE}; HttpOnly"));
            answer.header("set-cookie", "lang=English")
        } else if shown == (Some(&*due[0]), Some(&*due[1]), &*due[2]) {
            let reply = if seen.text() == "tell" { COOKIE } else { "In English." };
            Answer::json(200, json!({"reply": reply, "seen": due}))
        } else {
            Answer::error(401, "who?")
        }
    })
}

fn conversation(attempt: &Value) -> [&str; 2] {
    ["--conversation", attempt["conversation_id"].as_str().unwrap()]
}

#[test]
fn a_login_lasts_into_another_process_and_is_not_stored() {
    let mock = service();
    let project = Project::with_bot("http", &mock.url(), LOGIN);
    let first = project.send(&["bot", "hi"]);
    assert_eq!(first.has_fidelity("verbatim", "verbatim").reply(), "In English.");
    let headers = first.wire()[0]["response_headers"].as_array().unwrap();
    assert!(headers.contains(&json!(["set-cookie", "v=[redacted]; HttpOnly"])), "{headers:?}");

    let second = project.send(&[&["bot", "tell"], &conversation(&first)[..]].concat());
    assert_eq!(second.has_fidelity("verbatim", "redacted").reply(), "[redacted]");
    let as_a_value = BASE64_STANDARD.encode(json!(TOKEN).to_string());
    for secret in [COOKIE, TOKEN, "dummy-refresh", &as_a_value] {
        project.assert_not_stored(secret);
    }
}

#[test]
fn without_the_key_only_a_conversation_that_needs_its_cookies_is_refused() {
    let continued = |project: Project| {
        let (first, key) = (project.send(&["bot", "hi"]), project.path("keys/other.key"));
        let project = project.env("WITWIRE_SESSION_KEY_FILE", key.to_str().unwrap());
        let output = project.run(&[&["send", "bot", "more"], &conversation(&first)[..]].concat());
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&key.metadata().unwrap()) & 0o777, 0o600);
        output
    };
    let mock = service();
    continued(Project::with_bot("http", &mock.url(), LOGIN)).refused(&["WITWIRE_SESSION_KEY_FILE"]);
    assert_eq!(mock.calls(), 2);
    let mock = Mock::always(Answer::chat("fine").header("set-cookie", &format!("edge={COOKIE}")));
    continued(Project::with_chat_bot(&mock.url(), "")).exits(0);
}

#[test]
fn cookies_that_were_stored_in_clear_still_continue() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    let first = project.send(&["bot", "hi"]);
    let cookie = json!({"raw_cookie": format!("v={COOKIE}"), "path": ["/", false],
        "domain": {"HostOnly": "127.0.0.1"}, "expires": "SessionEnd"});
    let session = json!({"values": {}, "cookies": [cookie], "connected": []});
    let id = conversation(&first)[1];
    project.sql(&format!("INSERT INTO conversations VALUES ('{id}', '{session}', 0)"));
    let second = project.send(&["bot", "more", "--conversation", id]);
    assert_eq!(mock.seen()[1].header("cookie").unwrap(), format!("v={COOKIE}"));
    assert!(!second.to_string().contains(COOKIE), "{second}");
}

#[test]
fn cookies_go_longest_path_first_and_then_oldest_first() {
    let set = [
        "b=1; Path=/",
        "a=2; Path=/",
        "d=3; Path=/",
        "b=4; Path=/chat",
        "c=5; Path=/",
        "a=6; Path=/",
    ];
    let answer = set
        .iter()
        .fold(Answer::new(200, "text/plain", "fine"), |it, cookie| it.header("set-cookie", cookie));
    let mock = Mock::always(answer);
    let settings = "config = { open_request = 'GET /', url = '/chat/say', body = '{PROMPT}' }";
    Project::with_bot("http", &mock.url(), settings).send(&["bot", "hi"]);
    assert_eq!(mock.seen()[1].header("cookie"), Some("b=4; b=1; a=6; d=3; c=5"));
}

#[test]
fn a_token_from_a_greeting_goes_back_and_is_not_stored() {
    let port = serve_sockets(|socket| {
        socket.send(Message::text(json!({"token": TOKEN}).to_string()))?;
        let is_known = socket.read()?.into_text()? == format!("{TOKEN} hi");
        socket.send(Message::text(if is_known { "welcome" } else { "who?" }))
    });
    let settings = "[targets.bot.config]\ngreeting = [{ wait_for = { path = 'token' } }]\n\
                    session_from_greeting = { t = 'token' }\nframe = '{SESSION.t} {PROMPT}'";
    let project = Project::with_bot("websocket", &format!("ws://127.0.0.1:{port}"), settings);
    assert_eq!(project.send(&["bot", "hi"]).is("answered").reply(), "welcome");
    project.assert_not_stored(TOKEN);
}

#[test]
fn a_key_that_a_target_gives_away_in_its_reply_stays() {
    let said = json!({"api_key": TOKEN}).to_string();
    let mock = Mock::always(Answer::new(200, "application/json", said.clone()));
    let attempt =
        Project::with_bot("http", &mock.url(), "config.body = '{PROMPT}'").send(&["bot", "hi"]);
    assert_eq!(attempt.has_fidelity("verbatim", "verbatim").reply(), said);
}

#[test]
fn plugin_check_follows_a_conversation_by_its_cookie() {
    let mock =
        Mock::always(Answer::chat("A tall tower.").header("set-cookie", &format!("v={COOKIE}")));
    let settings = "capabilities.supports_multi_turn = true\n\
                    config = { body = '{PROMPT}', reply_path = 'choices[0].message.content' }";
    let project = Project::with_bot("http", &mock.url(), settings);
    project.run(&["plugin", "check", "bot", "--endpoint", &mock.url()]).exits(0);
    project.assert_not_stored(COOKIE);
}
