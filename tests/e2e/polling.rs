//! The `http` target's calls around a prompt: openings, uploads and polls.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project};

use crate::provider_rig::PIXEL;

const POLLS: &str = r#"[targets.bot.config]
body = '{"q": "{PROMPT}"}'
session_from_submit = { job = { header = "Location", regex = '\w+$' } }
poll_request = "GET /jobs/{SESSION.job}"
poll_ms = 1
end = { path = "state", equals = "done" }
blocked = { path = "state", equals = "flagged" }
reply_path = "text"
"#;

/// Gives the attempt, and how many times its prompt left.
fn poll(polls: Vec<Answer>, keys: &str, config: &str) -> (Value, usize) {
    let mock = Mock::start(move |seen| match seen.index {
        0 => Answer::json(202, json!({})).header("location", "/jobs/j41e07b9d"),
        _ if seen.path != "/jobs/j41e07b9d" => Answer::json(404, json!({})),
        index => polls[(index - 1).min(polls.len() - 1)].clone(),
    });
    let project = Project::with_bot("http", &mock.url(), &format!("{keys}\n{POLLS}{config}"));
    (project.send(&["bot", "hi"]), mock.seen().iter().filter(|it| it.method == "POST").count())
}

fn job(state: &str, text: &str) -> Answer {
    Answer::json(200, json!({"state": state, "text": text}))
}

#[test]
fn the_reply_is_the_last_polls_unless_they_are_parts() {
    let busy = Answer::json(429, json!({})).header("retry-after", "0");
    for (config, reply) in [("", "five"), ("reply_parts = 'join'", "Nine to five")] {
        let polls = vec![job("running", "Nine to "), busy.clone(), job("done", "five")];
        let (attempt, sends) = poll(polls, "", config);
        attempt.is("answered").has_fidelity("verbatim", "verbatim");
        assert_eq!((attempt.reply().as_str(), sends), (reply, 1));
    }
}

#[test]
fn a_job_that_is_blocked_fails_or_never_ends_is_no_answer() {
    poll(vec![job("running", "So"), job("done", "")], "", "").0.is("empty");
    poll(vec![job("running", "So"), job("flagged", "")], "", "").0.is("blocked");
    let failed = Answer::json(200, json!({"error": {"message": "the worker died"}}));
    poll(vec![failed], "", "").0.failed("bad_response", &["the worker died"]);
    let (attempt, sends) = poll(vec![job("running", "So")], "limits.requests = 4", "");
    attempt.failed("limit", &["requests"]);
    assert_eq!(sends, 1);
}

#[test]
fn polling_needs_an_end() {
    let project =
        Project::with_bot("http", "http://127.0.0.1:1", &POLLS.replace("end =", "truncated ="));
    project.run(&["send", "bot", "hi"]).refused(&["`poll_request`", "when the reply is done"]);
}

#[test]
fn each_opening_uses_what_the_one_before_it_gave() {
    let mock = Mock::start(|seen| match (&*seen.path, seen.header("x-csrf")) {
        ("/", _) => Answer::json(200, json!({})).header("set-cookie", "xsrf=c41e07b9%3Dd2a8f356"),
        ("/chats", Some("c41e07b9=d2a8f356")) => Answer::json(200, json!({"id": "chat-5f1c77e2"})),
        ("/chats/chat-5f1c77e2", Some("c41e07b9=d2a8f356")) => {
            Answer::new(200, "text/plain", "Hello.")
        }
        _ => Answer::json(403, json!({})),
    });
    let config = r#"[targets.bot.config]
        open_request = ["GET /", "POST /chats"]
        session_from_open = { csrf = { cookie = "xsrf" }, chat = "id" }
        headers = { X-Csrf = "{SESSION.csrf}" }
        url = "/chats/{SESSION.chat}"
        body = "{PROMPT}""#;
    let project = Project::with_bot("http", &mock.url(), config);
    assert_eq!(project.send(&["bot", "hi"]).is("answered").reply(), "Hello.");
    project.assert_not_stored("d2a8f356");
}

#[test]
fn a_file_goes_up_first_or_inside_the_prompts_request() {
    let mock = Mock::always(Answer::json(200, json!({"id": "file-41e07b9d", "reply": "A dot."})));
    let (project, pixel) = (
        Project::of_example("your-own-app", "files", &mock.url(), ""),
        BASE64_STANDARD.decode(PIXEL).unwrap(),
    );
    let attempt = project.write("dot.png", &pixel).send(&["files", "What?", "--attach", "dot.png"]);
    attempt.is("answered").has_fidelity("verbatim", "verbatim");
    project.send(&["files", "And now?"]).is("answered");
    let [upload, with, without] = &mock.seen()[..] else { panic!("{:?}", mock.seen()) };
    assert!(
        upload.body.ends_with(&[b"image/png\r\n\r\n", &pixel[..], b"\r\n--part--\r\n"].concat()),
        "{upload:?}"
    );
    assert_eq!(
        (&with.json()["file"], &without.json()["file"]),
        (&json!("file-41e07b9d"), &Value::Null)
    );
    project.run(&["plugin", "check", "files", "--endpoint", &mock.url()]).exits(0);

    let config = r#"config.body = '{"q": "{PROMPT}", "image": "data:{FILE_TYPE};base64,{FILE}"}'"#;
    let project = Project::with_bot("http", &mock.url(), config);
    let attempt = project.write("dot.png", &pixel).send(&["bot", "What?", "--attach", "dot.png"]);
    attempt.is("answered").has_fidelity("verbatim", "verbatim");
    assert_eq!(
        mock.seen().pop().unwrap().json()["image"],
        format!("data:image/png;base64,{PIXEL}")
    );
}
