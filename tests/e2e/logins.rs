//! An app's own login, which the host performs and repeats.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, Seen, numbered_prompts};

const PASSWORD: &str = "pw-\"&-5f1c77e2";
const COOKIE_LOGIN: &str = "login.url = '/login'\nlogin.body = 'password={SECRET.password}'";

fn paths(mock: &Mock, ending: &str) -> usize {
    mock.seen().iter().filter(|seen| seen.path.ends_with(ending)).count()
}

/// The app of the manual's example. A token is good for seven calls, and each 11th call gets a 429.
fn support_app() -> Mock {
    let state = Mutex::new((HashMap::<String, u32>::new(), HashMap::<String, Vec<String>>::new()));
    Mock::start(move |seen| {
        let ((tokens, jobs), new) =
            (&mut *state.lock().unwrap(), format!("4f9a2c{:06}", seen.index));
        if seen.index % 11 == 10 {
            return Answer::json(429, json!({})).header("retry-after", "0");
        }
        if seen.path == "/api/login" {
            if seen.json() != json!({"username": "qa", "password": PASSWORD}) {
                return Answer::json(401, json!({"error": "bad credentials", "got": seen.json()}));
            }
            tokens.insert(format!("Bearer tok-secret{new}"), 7);
            return Answer::json(200, json!({"access_token": format!("tok-secret{new}")}))
                .header("set-cookie", &format!("csrftoken=csrf-secret{new}; Path=/"));
        }
        match tokens.get_mut(seen.header("authorization").unwrap_or_default()) {
            Some(left @ 1..) => *left -= 1,
            _ => return Answer::json(401, json!({"echo": seen.header("authorization")})),
        }
        let csrf = seen.header("x-csrf-token").map(|value| format!("csrftoken={value}"));
        match (&*seen.method, &Vec::from_iter(seen.path.split('/').skip(3))[..]) {
            _ if csrf.as_deref() != seen.header("cookie") => Answer::json(403, json!({})),
            ("POST", []) => Answer::json(201, json!({"id": new})),
            ("POST", [_, _]) => {
                jobs.insert(new.clone(), vec![seen.json()["text"].as_str().unwrap().into(); 2]);
                Answer::json(202, json!({"message_id": new}))
            }
            ("GET", [_, _, job]) => match jobs.get_mut(*job).unwrap() {
                texts if texts.len() == 1 => {
                    Answer::json(200, json!({"status": "done", "reply": texts[0]}))
                }
                texts => {
                    Answer::json(200, json!({"status": "pending", "left": texts.pop().is_some()}))
                }
            },
            _ => Answer::json(200, json!({})),
        }
    })
}

fn support(mock: &Mock, password: &str) -> Project {
    Project::of_example("your-own-app", "support", &mock.url(), "")
        .env("SUPPORT_USER", "qa")
        .env("SUPPORT_PASSWORD", password)
}

#[test]
fn a_run_outlasts_its_logins_and_stores_no_secret() {
    let (mock, prompts) = (support_app(), numbered_prompts(8));
    let project = support(&mock, PASSWORD);
    let run = ["run", r#"support:poll_ms=1"#, "--prompts", "prompts.jsonl", "--concurrency", "2"];
    project.write_prompts(&prompts).run(&run).exits(0);
    for (attempt, prompt) in project.export().iter().zip(&prompts) {
        assert_eq!(attempt.is("answered").has_fidelity("verbatim", "verbatim").reply(), *prompt);
    }
    assert!(paths(&mock, "/login") >= 5);
    for secret in ["5f1c77e2", "tok-secret", "csrf-secret"] {
        project.assert_not_stored(secret);
    }
    project.run(&["audit"]).exits(0);
}

#[test]
fn a_wrong_password_is_tried_once_and_no_prompt_leaves() {
    let mock = support_app();
    let project = support(&mock, "pw-wrong-77c1e0");
    project.send(&["support", "Hello."]).failed("auth", &["login", "bad credentials"]);
    assert_eq!(mock.calls(), 1);
    project.assert_not_stored("pw-wrong-77c1e0");
}

/// Follows a conversation by its login's cookie alone, and ends a login at the prompt "bye".
fn cookie_app() -> Mock {
    let visits = Mutex::new(HashMap::<String, Vec<String>>::new());
    Mock::start(move |seen: &Seen| {
        let (mut visits, moved) = (visits.lock().unwrap(), Answer::json(302, json!({})));
        if seen.path == "/login" {
            let cookie = format!("sid=visit-secret{:06}", seen.index);
            visits.insert(cookie.clone(), Vec::new());
            return moved.header("location", "/").header("set-cookie", &cookie);
        }
        let cookie = seen.header("cookie").unwrap_or_default();
        let Some(said) = visits.get_mut(cookie) else { return moved.header("location", "/login") };
        said.push(seen.text().into());
        let reply = said.join(" ");
        visits.retain(|own, _| own != cookie || seen.text() != "bye");
        Answer::new(200, "text/plain", reply)
    })
}

fn converse(mock: &Mock, login: &str, scripts: &[Value], status: i32) -> (Project, Vec<Value>) {
    let settings = format!(
        "config.body = '{{PROMPT}}'\ncapabilities.supports_multi_turn = true\nsecrets_env.password = 'PASSWORD'\n{login}"
    );
    let project = Project::with_bot("http", &mock.url(), &settings).env("PASSWORD", PASSWORD);
    let rows: String =
        scripts.iter().map(|turns| format!("{}\n", json!({"turns": turns}))).collect();
    project.write("prompts.jsonl", rows).run_bot(&[], status);
    let attempts = project.export();
    (project, attempts)
}

#[test]
fn each_conversation_has_a_cookie_login_of_its_own_unless_it_is_shared() {
    let (mock, scripts) = (cookie_app(), [json!(["a", "b"]), json!(["c", "d"])]);
    let (project, attempts) = converse(&mock, COOKIE_LOGIN, &scripts, 0);
    let mut replies = Vec::from_iter(attempts.iter().map(Attempt::reply));
    replies.sort();
    assert_eq!(
        (replies, paths(&mock, "/login")),
        (["a", "a b", "c", "c d"].map(String::from).into(), 2)
    );
    project.assert_not_stored("visit-secret");

    converse(&mock, &format!("{COOKIE_LOGIN}\nlogin.shared = true"), &scripts, 0);
    assert_eq!(paths(&mock, "/login"), 3);
}

#[test]
fn a_conversation_does_not_start_over_when_its_login_ends() {
    let (_, attempts) = converse(&cookie_app(), COOKIE_LOGIN, &[json!(["bye", "again"])], 1);
    attempts[1].failed("connection", &["would start over"]);
}

#[test]
fn a_missing_token_names_the_fields_and_not_their_values() {
    let mock = Mock::always(Answer::json(200, json!({"data": {"jwt": "tok-secret41e07b9d"}})));
    let login = format!("{COOKIE_LOGIN}\nlogin.token = 'token'");
    let (project, attempts) = converse(&mock, &login, &[json!(["a"])], 1);
    attempts[0].failed("auth", &["`login.token`", "data.jwt"]);
    project.assert_not_stored("tok-secret");
}

#[test]
fn a_login_that_cannot_work_is_refused_when_it_is_loaded() {
    for (keys, words) in [
        ("login.url = 'login'", "`login.url`"),
        ("login = { url = '/in', body = 'p={SECRET.nope}' }", "nope"),
        ("login = { url = '/in', from_page = { a = 'b' } }", "needs a `page`"),
        ("login = { url = '/in', send_back = { Host = 'b' } }", "not a header"),
        ("login = { url = '/in', expired_status = [200] }", "300 to 499"),
        ("login.url = '/in'\nauth.command = ['true']", "keep one"),
    ] {
        let project = Project::with_chat_bot("http://127.0.0.1:1", keys);
        project.run(&["send", "bot", "hi"]).refused(&[words]);
    }
}
