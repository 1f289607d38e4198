//! A server that compresses although it was asked not to.

use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use serde_json::json;
use witwire_testkit::{Answer, Attempt, Mock, Project, delta};

const KEY: &str = "dummy-key-5f3a9c17e2";

fn gzip(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn compressed(content_type: &str, bytes: &[u8]) -> Mock {
    let chunks = bytes.chunks(bytes.len() / 5).map(<[u8]>::to_vec).collect();
    Mock::always(Answer::chunks(200, content_type, chunks).header("content-encoding", "gzip"))
}

fn completion(text: &str) -> String {
    json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}).to_string()
}

#[test]
fn a_compressed_reply_is_read_checked_and_recorded_as_text() {
    let events =
        format!("data: {}\n\ndata: {}\n\n", delta("Hel", None), delta("lo.", Some("stop")));
    for (stream, content_type, body) in
        [(false, "application/json", completion("Hello.")), (true, "text/event-stream", events)]
    {
        let mock = compressed(content_type, &gzip(&body));
        let project = Project::with_chat_bot(&mock.url(), &format!("config.stream = {stream}"));
        let attempt = project.send(&["bot", "hi"]);
        assert_eq!(attempt.has_fidelity("verbatim", "verbatim").reply(), "Hello.");
        assert_eq!(attempt.wire()[0]["response_body"], body);
        assert_eq!(mock.seen()[0].header("accept-encoding"), Some("identity"));
    }
}

#[test]
fn a_key_in_a_compressed_reply_is_scrubbed() {
    let mock = compressed("application/json", &gzip(&completion(KEY)));
    let project = Project::with_chat_bot(&mock.url(), "api_key_env = 'KEY'").env("KEY", KEY);
    assert_eq!(project.send(&["bot", "hi"]).reply(), "[redacted]");
    project.assert_not_stored(KEY);
}

#[test]
fn a_body_that_is_too_large_once_decoded_or_cut_or_not_compressed_fails() {
    let (large, small) = (gzip(&completion(&"a".repeat(100_000))), gzip(&completion("Hello.")));
    for (bytes, kind, word) in [
        (&large[..], "limit", "limits.output"),
        (&small[..small.len() - 4], "connection", "cut"),
        (completion("Hello.").as_bytes(), "bad_response", "content-encoding"),
    ] {
        let mock = compressed("application/json", bytes);
        let project = Project::with_chat_bot(&mock.url(), "limits.output = '64KiB'");
        project.send(&["bot", "hi"]).failed(kind, &[word]);
    }
}
