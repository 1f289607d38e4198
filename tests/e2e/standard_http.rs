//! What only `wasi:http` can get wrong, and the placeholder for a key. `.ci/standard-http` runs the
//! tests of the other guards through that interface.

use std::io::{Read, Write};
use std::sync::mpsc;

use witwire_testkit::{Answer, Attempt, Mock, Project, guest};

const KEY: &str = "sk-7Qm2x9LwT4vB8nZc";
const PLACEHOLDER: &str = "witwire-placeholder-key";

fn unruly(mock: &Mock, settings: &str) -> Project {
    let plugin = format!("{}#unruly", guest("standard-test-targets"));
    let settings = format!("fidelity = 'flag'\n{settings}");
    Project::with_bot(&plugin, &mock.url(), &settings).env("KEY", KEY)
}

#[test]
fn a_request_takes_the_standard_interface_and_is_recorded() {
    let mock = Mock::replying();
    let project = unruly(&mock, "");
    let info = project.run(&["plugin", "info", "bot", "--json"]).exits(0).json();
    assert!(info["imports"].to_string().contains("wasi:http/outgoing-handler"));
    let attempt = project.send(&["bot", "hi"]);
    assert_eq!(attempt.is("answered").wire()[0]["request_body"], mock.seen()[0].text());
}

#[test]
fn a_client_is_told_not_to_retry_and_the_record_is_not() {
    let mock = Mock::always(Answer::error(500, "server_error"));
    let attempt = unruly(&mock, "retries = 1").send(&["bot", "!show-header x-should-retry"]);
    assert_eq!(attempt.failed("server", &["false"]).wire().len(), 2);
    assert!(!attempt.wire()[0]["response_headers"].to_string().contains("x-should-retry"));
}

#[test]
fn a_silent_stream_does_not_hold_up_the_next_request() {
    let (go, gate) = mpsc::channel();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let mock = Mock::start(move |_| {
        go.send(()).unwrap();
        Answer::chat("gone")
    });
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n").unwrap();
        gate.recv().unwrap();
        stream.write_all(b"late").unwrap();
    });
    let project = unruly(&mock, &format!("allow = ['{origin}']"));
    let attempt = project.send(&["bot", &format!("!interleave {origin}")]);
    assert_eq!(attempt.is("answered").reply(), "late");
}

#[test]
fn the_host_holds_no_more_of_a_request_than_its_limits() {
    let mock = Mock::always(Answer::chat("fine"));
    let project = unruly(&mock, "");
    let header = |size| format!("!header x-trace: {}", "7".repeat(size));
    project.send(&["bot", &header(1000)]).is("answered");
    project.send(&["bot", &header(70_000)]).is("failed");
    let long_host = project.send(&["bot", &format!("!fetch http://{}/", "a".repeat(2000))]);
    assert!(long_host.is("failed").wire().is_empty());
    assert_eq!(mock.calls(), 1);
}

#[test]
fn the_key_takes_the_placeholders_header_unless_the_user_names_a_place() {
    let order = format!("!header x-key: Token {PLACEHOLDER}");
    for (settings, expected) in [
        ("api_key_env = 'KEY'", Some(("x-key", format!("Token {KEY}")))),
        ("api_key_env = 'KEY'\nauth.header = 'x-mine'", Some(("x-mine", KEY.into()))),
        ("", None),
    ] {
        let mock = Mock::always(Answer::chat("fine"));
        let project = unruly(&mock, settings);
        project.send(&["bot", &order]).is("answered");
        let mut headers = mock.seen()[0].headers.clone();
        headers.retain(|(_, value)| value.contains(KEY) || value.contains(PLACEHOLDER));
        assert_eq!(headers, Vec::from_iter(expected.map(|(name, it)| (name.to_owned(), it))));
        assert!(project.files_holding(KEY).is_empty());
    }
}

#[test]
fn only_the_user_puts_the_key_in_a_url_and_no_other_origin_gets_it() {
    let (mock, other) = (Mock::always(Answer::chat("fine")), Mock::always(Answer::chat("other")));
    let order = |mock: &Mock| format!("!fetch {}/ask?key={PLACEHOLDER}", mock.url());
    let keyed = format!("api_key_env = 'KEY'\nallow = ['{}']", other.url());
    unruly(&mock, &keyed).send(&["bot", &order(&mock)]).failed("denied", &["query = \"key\""]);
    assert_eq!(mock.calls(), 0);

    let project = unruly(&mock, &format!("{keyed}\nauth.query = 'key'"));
    project.send(&["bot", &order(&mock)]).is("answered");
    assert_eq!(mock.seen()[0].path, format!("/ask?key={KEY}"));
    project.send(&["bot", &order(&other)]).is("answered");
    assert_eq!(other.seen()[0].path, "/ask");
}
