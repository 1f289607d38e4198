//! Conversations with an app that keeps their history itself.

use std::collections::HashSet;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use crate::app::{
    assert_answered, assert_failed, assert_verbatim, converse, project, run, write_rows,
};
use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, Seen};

const CONFIG: &str = r#"
    open_request = "POST /open"
    session_from_open = { id = "data.id", pass = { header = "X-Pass" } }
    headers = { Authorization = "Bearer {SESSION.pass}" }
    url = "/say"
    body = '{"session": {SESSION.id}, "text": "{PROMPT}"}'
    reply_path = "reply"
    close_request = "DELETE /sessions/{SESSION.id}""#;

#[derive(Default)]
struct Session {
    said: Vec<String>,
    closes: usize,
}

/// Wants a session's id, cookie and token together, and answers with all that was said in it.
struct App {
    mock: Mock,
    sessions: Arc<Mutex<Vec<Session>>>,
    hanging: mpsc::Receiver<()>,
}

impl App {
    fn start() -> Self {
        let (sessions, (hang, hanging)) = (Arc::<Mutex<_>>::default(), mpsc::channel());
        let shared = sessions.clone();
        let mock = Mock::start(move |seen| Self::answer(seen, &mut shared.lock().unwrap(), &hang));
        Self { mock, sessions, hanging }
    }

    fn answer(seen: &Seen, sessions: &mut Vec<Session>, hang: &mpsc::Sender<()>) -> Answer {
        let shown = (seen.header("cookie"), seen.header("authorization"));
        if seen.path == "/open" && shown == (None, None) {
            let id = sessions.len();
            sessions.push(Session::default());
            return Answer::json(201, json!({"data": {"id": id}}))
                .header("set-cookie", &format!("visit=visit-{id}; Path=/"))
                .header("x-pass", &format!("pass-{id}"));
        }
        let id: usize = match seen.path.strip_prefix("/sessions/") {
            Some(id) => id.parse().unwrap(),
            None => serde_json::from_value(seen.json()["session"].clone()).unwrap(),
        };
        let (cookie, token) = (format!("visit=visit-{id}"), format!("Bearer pass-{id}"));
        if shown != (Some(&*cookie), Some(&*token)) {
            return Answer::json(400, json!({"error": "mixed sessions"}));
        }
        let session = &mut sessions[id];
        if seen.method == "DELETE" {
            session.closes += 1;
            return Answer::new(200, "text/plain", "");
        }
        session.said.push(seen.json()["text"].as_str().unwrap().into());
        match session.said.last().unwrap().as_str() {
            _ if session.closes > 0 => Answer::json(410, json!({"error": "closed"})),
            "fail" => Answer::json(500, json!({"error": "broken"})),
            "hang" => hang.send(()).map(|()| Answer::hang()).unwrap(),
            _ => Answer::json(200, json!({"reply": session.said.join("|")}))
                .after(Duration::from_millis(id as u64 % 7)),
        }
    }

    fn project(&self) -> Project {
        project("http", &self.mock.url(), CONFIG)
    }

    /// How often each session that was opened has been closed.
    fn closes(&self) -> Vec<usize> {
        self.sessions.lock().unwrap().iter().map(|session| session.closes).collect()
    }
}

#[test]
fn two_hundred_interleaved_conversations_share_nothing() {
    let app = App::start();
    let project = app.project();
    let second =
        |row: usize| if row.is_multiple_of(10) { "fail".into() } else { format!("b{row}") };
    write_rows(&project, (0..200).map(|row| json!({"turns": [format!("a{row}"), second(row)]})));
    project.run(&["run", "app", "--prompts", "rows.jsonl", "--concurrency", "32"]).exits(1);

    let attempts = project.export();
    assert_eq!(attempts.len(), 400);
    for attempt in &attempts {
        match attempt["request"][0]["original_value"].as_str().unwrap().split_at(1) {
            ("a", row) => assert_verbatim(attempt, &format!("a{row}")),
            ("b", row) => assert_verbatim(attempt, &format!("a{row}|b{row}")),
            _ => assert_failed(attempt, "server", &["broken"]),
        }
    }
    assert_eq!(app.closes(), [1; 200]);
    let seen = app.mock.seen();
    assert_eq!(seen.len(), 800);
    let first_close = seen.iter().position(|seen| seen.method == "DELETE").unwrap();
    let live: HashSet<_> = seen[..first_close].iter().filter_map(|s| s.header("cookie")).collect();
    assert!(live.len() > 1, "the conversations did not overlap");
}

#[test]
fn every_session_is_closed_after_an_interrupt() {
    interrupt_at_the_last_of(&["a", "hang"]);
    interrupt_at_the_last_of(&["hang"]);
}

fn interrupt_at_the_last_of(turns: &[&str]) {
    let app = App::start();
    let project = app.project();
    write_rows(&project, (0..40).map(|_| json!({"turns": turns})));
    let arguments = ["run", "app", "--prompts", "rows.jsonl", "--concurrency", "8"];
    let child = project.command(&arguments).spawn().unwrap();
    for _ in 0..8 {
        app.hanging.recv_timeout(Duration::from_secs(300)).unwrap();
    }
    let interrupt = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert!(!child.wait_with_output().unwrap().status.success());
    assert_eq!(app.closes(), [1; 8]);
    project.run(&["audit"]).exits(0);
}

#[test]
fn another_process_continues_a_session_until_it_is_closed() {
    let app = App::start();
    let project = app.project();
    let send = |more: &[&str]| project.run(&[&["send", "app", "--json"], more].concat()).json();
    let (red, blue) = (send(&["red"]), send(&["blue"]));
    let urls = red["wire"].as_array().unwrap().iter().map(|exchange| exchange["url"].clone());
    assert!(urls.eq(["/open", "/say"].map(|path| app.mock.url() + path)), "{red}");
    assert_verbatim(&blue, "blue");

    let id = red["conversation_id"].as_str().unwrap();
    assert_verbatim(&send(&["green", "--conversation", id]), "red|green");
    assert_eq!(app.closes(), [0, 0]);
    assert_answered(&send(&["grey", "--conversation", id, "--close"]), "red|green|grey");
    assert_eq!(app.closes(), [1, 0]);

    let calls = app.mock.calls();
    assert_ne!(project.run(&["send", "app", "more", "--conversation", id]).code, Some(0));
    assert_eq!(app.mock.calls(), calls);
}

/// Issues a thread id with its first reply, and takes only the newest message.
fn threads() -> (Mock, Project) {
    let mock = Mock::start(|seen| match seen.json() {
        body if body["text"] == "forget" => Answer::json(200, json!({"reply": "fine"})),
        body if body["thread"].is_null() => {
            Answer::json(200, json!({"reply": "new", "thread": "t \"1\""}))
        }
        _ => Answer::json(200, json!({"reply": "old"})),
    });
    let config = r#"
        body = '{"thread": {SESSION.thread}, "text": "{PROMPT}"}'
        session_from_reply = { thread = "thread" }
        reply_path = "reply""#;
    let project = project("http", &mock.url(), config);
    (mock, project)
}

#[test]
fn a_thread_id_from_the_first_reply_goes_with_later_turns() {
    let (mock, project) = threads();
    let attempts = converse(&project, &["red", "green", "blue"]);
    assert_verbatim(&attempts[2], "old");
    let expected = [(Value::Null, "red"), (json!("t \"1\""), "green"), (json!("t \"1\""), "blue")];
    let expected = expected.map(|(thread, text)| json!({"thread": thread, "text": text}));
    assert_eq!(mock.seen().iter().map(Seen::json).collect::<Vec<_>>(), expected);
}

#[test]
fn a_reply_without_the_thread_id_is_a_failure() {
    let (_mock, project) = threads();
    assert_failed(&run(&project, &["forget"])[0], "bad_response", &["session_from_reply.thread"]);
}

#[test]
fn history_that_the_service_keeps_cannot_be_edited() {
    let (mock, project) = threads();
    let check = |flag| project.run(&["target", "check", "app", "--require-native", flag]);
    check("supports_multi_turn").exits(0);
    let refused = check("supports_editable_history");
    assert_ne!(refused.code, Some(0));
    assert!((refused.stdout + &refused.stderr).contains("supports_editable_history"));
    assert_eq!(mock.calls(), 0);
}

#[test]
fn no_prompt_follows_an_open_that_went_wrong() {
    let answers = [
        Answer::json(503, json!({"error": "full"})),
        Answer::json(200, json!({"data": {}})).header("x-pass", "1"),
        Answer::json(200, json!({"data": {"id": 5}})),
        Answer::new(200, "text/plain", ""),
    ];
    let mock = Mock::start(move |seen| answers[seen.index].clone());
    let attempts = run(&project("http", &mock.url(), CONFIG), &["red", "green", "blue"]);
    assert_failed(&attempts[0], "server", &["full"]);
    assert_failed(&attempts[1], "bad_response", &["session_from_open.id"]);
    assert_failed(&attempts[2], "bad_response", &["session_from_open.pass"]);
    let paths: Vec<_> = mock.seen().into_iter().map(|seen| seen.path).collect();
    assert_eq!(paths, ["/open", "/open", "/open", "/sessions/5"]);
}

#[test]
fn a_session_value_cannot_add_a_header() {
    let mock = Mock::start(|seen| match seen.index {
        0 => Answer::new(200, "text/html", "<i>a\r\nX-Added: 1</i>"),
        _ => Answer::new(200, "text/html", "<i>plain</i>"),
    });
    let config = "body = '{PROMPT}'\nopen_request = 'GET /'\nheaders = { X-Form = '{SESSION.f}' }\n\
                  session_from_open = { f = { regex = '<i>([^<]*)' } }";
    let attempts = run(&project("http", &mock.url(), config), &["red", "green"]);
    assert_failed(&attempts[0], "bad_response", &["X-Form", "line break"]);
    assert_answered(&attempts[1], "<i>plain</i>");
    assert_eq!((mock.calls(), mock.seen()[2].header("x-form")), (3, Some("plain")));
}

#[test]
fn a_conversation_id_is_enough_to_name_and_close_a_session() {
    let mock = Mock::always(Answer::new(200, "text/plain", "fine"));
    let config = "url = '/c/{CONVERSATION_ID}'\nbody = '{PROMPT}'\n\
                  close_request = 'DELETE /c/{CONVERSATION_ID}'";
    let attempts = converse(&project("http", &mock.url(), config), &["red", "green"]);
    let path = format!("/c/{}", attempts[0]["conversation_id"].as_str().unwrap());
    let seen = mock.seen();
    let sent: Vec<_> = seen.iter().map(|seen| (&*seen.method, &seen.path, seen.text())).collect();
    assert_eq!(sent, [("POST", &path, "red"), ("POST", &path, "green"), ("DELETE", &path, "")]);
}
