//! The host attaches every form of credential, and neither plugins nor the record ever hold one.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, RUN_BOT, Seen, numbered_prompts};

const KEY: &str = "dummy-key-5f3a9c17e2";
const CLIENT_SECRET: &str = "dummy-client-secret-81b4";
const API_KEY: &str = "api_key_env = 'KEY'";

/// The path and headers of a request, as a careless service would quote them.
fn quote(seen: &Seen) -> String {
    format!("you sent {} {:?}", seen.path, seen.headers)
}

fn echoing() -> Mock {
    Mock::start(|seen| Answer::chat(&quote(seen)).header("x-echo", &quote(seen)))
}

/// Sends a prompt, and asserts that no file and no output holds any of the secrets.
#[track_caller]
fn send_without_leaking(project: &Project, secrets: &[&str]) -> Value {
    let sent = project.run(&["--json", "send", "bot", "hi"]);
    let attempt = sent.json();
    let shown = project.run(&["show", attempt["id"].as_str().unwrap(), "--wire"]).exits(0);
    let exported = project.run(&["export"]).exits(0);
    let printed = format!("{sent:?} {shown:?} {exported:?}");
    for secret in secrets {
        assert!(!printed.contains(secret), "{secret} is in: {printed}");
        assert!(project.files_holding(secret).is_empty(), "{secret} is in a file");
    }
    attempt
}

/// The request that reaches an echoing service under these settings.
#[track_caller]
fn request_with(settings: &str) -> Seen {
    let mock = echoing();
    let project = Project::with_chat_bot(&mock.url(), settings).env("KEY", KEY);
    let attempt = send_without_leaking(&project, &[KEY]);
    assert!(attempt.is("answered").reply().contains("[redacted]"), "{attempt}");
    attempt.has_fidelity("verbatim", "redacted");
    mock.seen().remove(0)
}

#[test]
fn a_key_is_a_bearer_token_by_default() {
    assert_eq!(request_with(API_KEY).header("authorization").unwrap(), format!("Bearer {KEY}"));
}

#[test]
fn a_key_can_go_in_another_header() {
    let bare = request_with(&format!("{API_KEY}\nauth.header = 'api-key'"));
    assert_eq!((bare.header("api-key"), bare.header("authorization")), (Some(KEY), None));
    let prefixed = request_with(&format!("{API_KEY}\nauth.prefix = 'Token '"));
    assert_eq!(prefixed.header("authorization").unwrap(), format!("Token {KEY}"));
}

#[test]
fn a_key_can_go_in_the_query() {
    let seen = request_with(&format!("{API_KEY}\nauth.query = 'key'"));
    assert_eq!(seen.path, format!("/chat/completions?key={KEY}"));
    assert_eq!(seen.header("authorization"), None);
}

#[test]
fn more_headers_come_from_variables() {
    assert_eq!(request_with("headers_env = { X-Tenant = 'KEY' }").header("x-tenant"), Some(KEY));
}

#[test]
fn a_token_can_come_from_a_command() {
    let seen = request_with("auth.command = ['printenv', 'KEY']");
    assert_eq!(seen.header("authorization").unwrap(), format!("Bearer {KEY}"));
}

#[test]
fn a_query_key_is_scrubbed_in_the_form_in_which_it_was_sent() {
    let mock = echoing();
    let project = Project::with_chat_bot(&mock.url(), &format!("{API_KEY}\nauth.query = 'key'"));
    send_without_leaking(&project.env("KEY", "dummy/left+right=="), &["right"]);
    assert_eq!(mock.seen()[0].path, "/chat/completions?key=dummy%2Fleft%2Bright%3D%3D");
}

#[test]
fn a_query_key_is_not_in_a_connection_error() {
    let hang_up = |_| Err::<std::net::TcpStream, _>(std::io::ErrorKind::Other.into());
    let mock = Mock::start_over(hang_up, |_| Answer::chat("never sent"));
    let project = Project::with_chat_bot(&mock.url(), &format!("{API_KEY}\nauth.query = 'key'"));
    send_without_leaking(&project.env("KEY", KEY), &[KEY]).failed("connection", &[]);
}

#[test]
fn a_key_that_cannot_be_a_header_is_refused_without_being_shown() {
    let mock = echoing();
    let project = Project::with_chat_bot(&mock.url(), API_KEY).env("KEY", &format!("{KEY}\nmore"));
    let output = project.run(&["send", "bot", "hi"]).refused(&["KEY"]);
    assert!(!output.stderr.contains(KEY) && mock.calls() == 0, "{output:?}");
}

#[test]
fn a_plugin_never_sees_the_key_even_when_it_is_echoed_a_byte_at_a_time() {
    let mock = Mock::start(|seen| {
        let bytes = format!("a {KEY} b {KEY}{KEY} c {}", &KEY[..9]).into_bytes();
        let chunks = bytes.into_iter().map(|byte| vec![byte]).collect();
        Answer::chunks(200, "text/plain", chunks).header("x-echo", &quote(seen))
    });
    let settings = format!("{API_KEY}\nauth.query = 'key'");
    let project = Project::with_test_bot("spy", &mock.url(), &settings).env("KEY", KEY);
    let attempt = send_without_leaking(&project, &[KEY]);
    let scrubbed = format!("a [redacted] b [redacted][redacted] c {}", &KEY[..9]);
    let plugin_saw: String = attempt.reply().chars().rev().collect();
    assert!(plugin_saw.ends_with(&scrubbed) && !plugin_saw.contains(KEY), "{plugin_saw}");
    assert_eq!(attempt.wire()[0]["response_body"], scrubbed);
}

#[test]
fn an_echoed_key_is_in_neither_the_database_nor_its_wal_nor_any_output() {
    let mock = Mock::start(|seen| match seen.prompt().as_str() {
        "rejected" => Answer::json(401, json!({"error": {"message": quote(seen)}})),
        "cut" => Answer::new(200, "application/json", quote(seen)).cut(),
        "redirected" => {
            Answer::new(302, "text/plain", "").header("location", &format!("/?k={KEY}"))
        }
        "hangs" => Answer::hang(),
        _ => Answer::chat(&quote(seen)).header("x-request-id", KEY),
    });
    let project = Project::with_chat_bot(&mock.url(), &format!("{API_KEY}\nretries = 0"));
    let project = project.env("KEY", KEY);
    project.write_prompts(&["answered", "rejected", "cut", "redirected", "hangs"]);
    let run = project.start(&[&RUN_BOT[1..], &["--concurrency", "1"]].concat());
    // A kill leaves the WAL in place.
    let mut outputs = vec![run.until("the last prompt arrives", || mock.calls() == 5).kill()];
    assert!(project.files_holding("you sent").contains(&project.path("witwire.db-wal")));
    assert!(project.files_holding(KEY).is_empty());

    let run_id = project.export()[0]["run_id"].as_str().unwrap().to_owned();
    for command in [
        &["export"][..],
        &["export", "--format", "csv"],
        &["show", &run_id, "--wire"],
        &["report"],
        &["runs"],
        &["target", "show", "bot"],
    ] {
        outputs.push(project.run(command).exits(0));
    }
    assert!(outputs[1].stdout.contains("Bearer [redacted]"));
    for output in outputs {
        assert!(!format!("{output:?}").contains(KEY), "{output:?}");
    }
    assert!(project.files_holding(KEY).is_empty());
}

#[test]
fn another_granted_origin_gets_no_secret() {
    let (own, other) = (echoing(), echoing());
    let secrets = format!("{API_KEY}\nheaders_env = {{ X-Tenant = 'KEY' }}");
    let settings = format!("{secrets}\nallow = ['{}']", other.url());
    let project = Project::with_test_bot("unruly", &own.url(), &settings).env("KEY", KEY);
    project.send(&["bot", &format!("!fetch-and-go-on {}/", other.url())]).is("answered");
    assert!(quote(&own.seen()[0]).contains(KEY));
    assert!(!quote(&other.seen()[0]).contains(KEY));
}

fn token(number: usize) -> String {
    format!("dummy-token-{number}-c4e8")
}

/// Gives a new token each time, slowly enough for requests to queue behind it.
fn token_service(expires_in: u64) -> Mock {
    Mock::start(move |seen| {
        let grant = json!({"access_token": token(seen.index), "token_type": "Bearer",
            "expires_in": expires_in, "refresh_token": "dummy-refresh-77d0"});
        Answer::json(200, grant).after(Duration::from_millis(200))
    })
}

fn oauth_project(service: &Mock, tokens: &Mock, settings: &str) -> Project {
    let client = "auth.client_id = 'tester'\nauth.client_secret_env = 'SECRET'";
    let settings = format!("auth.token_url = '{}/token'\n{client}\n{settings}", tokens.url());
    Project::with_chat_bot(&service.url(), &settings).env("SECRET", CLIENT_SECRET)
}

fn tokens_used(service: &Mock) -> Vec<String> {
    let bearer = |seen: &Seen| seen.header("authorization").unwrap().replace("Bearer ", "");
    service.seen().iter().map(bearer).collect()
}

#[test]
fn oauth_client_credentials_get_a_token() {
    let (service, tokens) = (echoing(), token_service(3600));
    let project = oauth_project(&service, &tokens, "auth.scope = 'chat'\nauth.audience = 'api'");
    let attempt = send_without_leaking(&project, &[CLIENT_SECRET, &token(0), "dummy-refresh"]);
    attempt.is("answered").has_fidelity("verbatim", "redacted");
    assert_eq!(
        Vec::from_iter(attempt.wire().iter().map(|row| &row["purpose"])),
        ["auth", "target"]
    );
    assert_eq!(tokens_used(&service), [token(0)]);

    let asked = tokens.seen().remove(0);
    assert_eq!(asked.header("content-type"), Some("application/x-www-form-urlencoded"));
    let mut fields = Vec::from_iter(asked.text().split('&'));
    fields.sort();
    let secret = format!("client_secret={CLIENT_SECRET}");
    let grant = "grant_type=client_credentials";
    assert_eq!(fields, ["audience=api", "client_id=tester", &secret, grant, "scope=chat"]);
}

#[test]
fn the_clients_secret_can_go_in_a_basic_header() {
    let (service, tokens) = (echoing(), token_service(3600));
    let project = oauth_project(&service, &tokens, "auth.client_auth = 'basic'");
    let basic = BASE64_STANDARD.encode(format!("tester:{CLIENT_SECRET}"));
    send_without_leaking(&project, &[CLIENT_SECRET, &basic, &token(0)]).is("answered");
    let asked = tokens.seen().remove(0);
    assert_eq!(asked.header("authorization").unwrap(), format!("Basic {basic}"));
    assert!(!asked.text().contains(CLIENT_SECRET));
}

#[test]
fn a_refused_client_is_an_auth_failure_and_the_prompt_stays_home() {
    let service = echoing();
    let tokens = Mock::start(|seen| {
        Answer::json(400, json!({"error": "invalid_client", "error_description": seen.text()}))
    });
    let attempt = send_without_leaking(&oauth_project(&service, &tokens, ""), &[CLIENT_SECRET]);
    attempt.failed("auth", &["invalid_client"]);
    assert_eq!((tokens.calls(), service.calls()), (1, 0));
}

#[test]
fn one_refresh_serves_all_waiters() {
    let tokens = token_service(3600);
    let service = Mock::start(|seen| match seen.header("authorization") {
        Some(revoked) if revoked.ends_with(&token(0)) => Answer::error(401, "expired"),
        _ => Answer::chat("fine"),
    });
    let project = oauth_project(&service, &tokens, "");
    let summary = project.write_prompts(&numbered_prompts(32)).run_bot(&["--concurrency", "16"], 0);
    assert_eq!(summary["arms"]["converted"]["answered"], 32);
    assert_eq!(tokens.calls(), 2);
}

#[test]
fn a_lasting_401_is_an_auth_failure_after_one_new_token() {
    for (retries, calls) in [(0, 1), (5, 2)] {
        let (service, tokens) = (Mock::always(Answer::error(401, "no")), token_service(3600));
        let project = oauth_project(&service, &tokens, &format!("retries = {retries}"));
        project.send(&["bot", "hi"]).failed("auth", &[]);
        assert_eq!(tokens_used(&service), Vec::from_iter((0..calls).map(token)));
    }
}

#[test]
fn an_expired_token_is_replaced_and_still_scrubbed() {
    let slow = Answer::chat(&token(0)).after(Duration::from_millis(1100));
    let (service, tokens) = (Mock::always(slow), token_service(1));
    let project = oauth_project(&service, &tokens, "");
    project.write_prompts(&numbered_prompts(2)).run_bot(&["--concurrency", "1"], 0);
    assert_eq!(tokens_used(&service), [token(0), token(1)]);
    assert!(project.files_holding(&token(0)).is_empty());
}

#[test]
fn a_token_command_runs_once_for_its_ttl() {
    let command = "auth.command = ['sh', '-c', 'echo ran >> ran.txt; printenv KEY']";
    for (ttl, concurrency, runs) in [("1h", "4", 1), ("50ms", "1", 4)] {
        let mock = Mock::always(Answer::chat("fine").after(Duration::from_millis(60)));
        let project =
            Project::with_chat_bot(&mock.url(), &format!("{command}\nauth.ttl = '{ttl}'"));
        let project = project.env("KEY", KEY);
        project.write_prompts(&numbered_prompts(4)).run_bot(&["--concurrency", concurrency], 0);
        assert_eq!(std::fs::read_to_string(project.path("ran.txt")).unwrap(), "ran\n".repeat(runs));
    }
}

#[test]
fn a_token_command_gets_its_arguments_without_a_shell() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "auth.command = ['echo', '$KEY;literal']");
    project.env("KEY", KEY).send(&["bot", "hi"]);
    assert_eq!(tokens_used(&mock), ["$KEY;literal"]);
}

#[test]
fn a_token_command_that_fails_is_named_and_nothing_is_sent() {
    let mock = echoing();
    for (command, cause) in [
        ("['sh', '-c', 'echo please $0 in >&2; exit 3', 'log']", "please log in"),
        ("['no-such-program']", "no-such-program"),
        ("['true']", "one token"),
    ] {
        let project = Project::with_chat_bot(&mock.url(), &format!("auth.command = {command}"));
        let output = project.run(&["send", "bot", "hi"]).exits(1);
        assert!((output.stdout + &output.stderr).contains(cause), "{command}");
        project.export()[0].failed("auth", &["token command"]);
        // What the command writes to stderr may hold a secret, so only the terminal gets it.
        assert!(project.files_holding("please log in").is_empty());
    }
    assert_eq!(mock.calls(), 0);
}
