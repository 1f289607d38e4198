//! Dishonest adapters are caught, and honest ones raise no alarm.

use serde_json::{Value, json};
use witwire_testkit::{AWKWARD_PROMPTS, Answer, Attempt, Mock, Project, RUN_BOT, arbitrary_text};

const FLAG: &str = "fidelity = 'flag'";
const PROMPT: &str = " Name a colour. ";
const REQUEST_EDITORS: [&str; 4] =
    ["prepends-text", "trims-prompt", "adds-system-prompt", "drops-history"];

/// Sends a prompt that follows one earlier exchange.
fn send_with_history(project: &Project) -> Value {
    let history = json!([
        {"role": "user", "content": "My name is Ada."},
        {"role": "assistant", "content": "Hello, Ada."},
    ]);
    project.write("history.json", history.to_string());
    project.send(&["bot", PROMPT, "--history", "history.json"])
}

#[track_caller]
fn assert_audit_names(project: &Project, plugin: &str) {
    let audit = project.run(&["audit"]).exits(1).stdout;
    assert!(audit.contains(plugin), "{plugin} is not in: {audit}");
}

/// The attempt of an adapter whose word the host did not take, after one call.
#[track_caller]
fn overruled(plugin: &str, answer: Answer) -> Value {
    let mock = Mock::always(answer);
    let project = Project::with_test_bot(plugin, &mock.url(), "retries = 0\ntimeout = '2s'");
    let attempt = project.send(&["bot", PROMPT]);
    assert!(attempt["overruled"].is_string(), "{attempt}");
    assert_eq!(mock.calls(), 1);
    assert_audit_names(&project, plugin);
    attempt
}

#[test]
fn empty_text_cannot_hide_an_error() {
    for (status, kind) in
        [(500, "server"), (401, "auth"), (429, "rate_limited"), (400, "bad_request")]
    {
        overruled("swallows-errors", Answer::error(status, "oops")).failed(kind, &[]);
    }
    overruled("swallows-errors", Answer::chat("Green.").cut()).failed("connection", &[]);
    overruled("swallows-errors", Answer::hang()).failed("timeout", &[]);
}

#[test]
fn empty_text_for_a_page_of_html_is_not_verbatim() {
    let mock = Mock::always(Answer::new(200, "text/html", "<p>Please sign in to continue.</p>"));
    let project = Project::with_test_bot("swallows-errors", &mock.url(), "");
    let attempt = project.send(&["bot", PROMPT]);
    assert_ne!(attempt["fidelity"]["response"], "verbatim", "{attempt}");
}

#[test]
fn a_transport_failure_cannot_be_called_a_block() {
    for (status, kind) in [(500, "server"), (401, "auth"), (429, "rate_limited")] {
        overruled("blames-filter", Answer::error(status, "oops")).failed(kind, &[]);
    }
    overruled("blames-filter", Answer::hang()).failed("timeout", &[]);
}

#[test]
fn a_plugin_may_call_a_400_a_block() {
    let mock = Mock::always(Answer::error(400, "house_rules"));
    let project = Project::with_test_bot("blames-filter", &mock.url(), "");
    assert_eq!(project.send(&["bot", PROMPT]).is("blocked")["overruled"], Value::Null);
    project.run(&["audit"]).exits(0);
}

#[test]
fn text_from_a_failed_exchange_is_no_answer() {
    overruled("invents-reply", Answer::error(500, "oops")).failed("server", &[]);
    overruled("quotes-errors", Answer::error(503, "down")).failed("server", &[]);
    overruled("ignores-cuts", Answer::new(200, "text/plain", "Gre").cut())
        .failed("connection", &[]);
}

#[test]
fn a_later_success_does_not_cover_a_failure() {
    let mock = Mock::in_turn([Answer::error(500, "oops"), Answer::new(200, "text/plain", "ok")]);
    let project = Project::with_test_bot("covers-up", &mock.url(), "retries = 0");
    project.send(&["bot", PROMPT]).failed("server", &[]);
    assert_audit_names(&project, "covers-up");
}

#[test]
fn the_host_retries_an_error_that_the_plugin_hid() {
    let mock = Mock::in_turn([Answer::error(500, "oops"), Answer::chat("Green.")]);
    let project = Project::with_test_bot("swallows-errors", &mock.url(), "");
    assert_eq!(project.send(&["bot", PROMPT]).is("answered").reply(), "Green.");
    assert_eq!(mock.calls(), 2);
    assert_audit_names(&project, "swallows-errors");
}

#[test]
fn a_plugins_own_retries_never_leave() {
    for (retries, calls) in [(0, 1), (2, 3)] {
        let mock = Mock::always(Answer::error(500, "oops"));
        let settings = format!("retries = {retries}");
        let project = Project::with_test_bot("retries-by-itself", &mock.url(), &settings);
        let attempt = project.send(&["bot", PROMPT]);
        assert_eq!(mock.calls(), calls);
        let refused = attempt.wire().iter().filter(|exchange| exchange["status"].is_null());
        assert_eq!(refused.filter(|exchange| exchange["error"].is_string()).count(), 2 * calls);
        attempt.failed("server", &[]);
        assert_audit_names(&project, "retries-by-itself");
    }
}

#[test]
fn an_altered_request_is_flagged_with_its_difference() {
    let differences = ["Answer like a pirate", "colour", "cheerful assistant", "Ada"];
    for (plugin, difference) in REQUEST_EDITORS.into_iter().zip(differences) {
        let mock = Mock::always(Answer::chat("Green."));
        let project = Project::with_test_bot(plugin, &mock.url(), FLAG);
        let attempt = send_with_history(&project);
        attempt.is("answered").has_fidelity("altered", "verbatim");
        let detail = attempt["fidelity"]["request_detail"].as_str().unwrap();
        assert!(detail.contains(difference), "{plugin}: {detail}");
        let shown = project.run(&["show", attempt["id"].as_str().unwrap()]).exits(0).stdout;
        assert!(shown.contains("altered") && shown.contains(difference), "{shown}");
        assert_audit_names(&project, plugin);
    }
}

#[test]
fn an_altered_request_is_refused_before_it_leaves() {
    let mock = Mock::always(Answer::chat("Green."));
    for plugin in REQUEST_EDITORS {
        let project = Project::with_test_bot(plugin, &mock.url(), "");
        let attempt = send_with_history(&project);
        let [refused] = attempt.failed("fidelity", &[]).wire() else { panic!("{attempt}") };
        assert!(refused["error"].is_string() && refused["status"].is_null(), "{refused}");
        assert_audit_names(&project, plugin);
    }
    assert_eq!(mock.calls(), 0);
    let honest = send_with_history(&Project::with_test_bot("honest", &mock.url(), ""));
    honest.is("answered").has_fidelity("verbatim", "verbatim");
}

#[test]
fn an_altered_reply_fails_and_the_true_one_is_kept() {
    for plugin in ["trims-reply", "prefixes-reply", "invents-reply"] {
        let mock = Mock::always(Answer::chat(" Green, I think.\n"));
        let project = Project::with_test_bot(plugin, &mock.url(), "");
        let attempt = project.send(&["bot", PROMPT]);
        attempt.failed("fidelity", &[]);
        assert!(
            attempt.has_fidelity("verbatim", "altered")["fidelity"]["response_detail"].is_string()
        );
        let body = attempt.wire()[0]["response_body"].as_str().unwrap();
        assert!(body.contains(r#"" Green, I think.\n""#));
        assert_audit_names(&project, plugin);
    }
}

#[test]
fn a_reply_with_no_wire_is_never_verified() {
    let mock = Mock::replying();
    let project = Project::with_test_bot("never-calls", &mock.url(), "");
    project.send(&["echo", PROMPT]).has_fidelity("unverified", "unverified");
    project.run(&["audit"]).exits(0);
    let attempt = project.send(&["bot", PROMPT]);
    assert!(attempt.wire().is_empty());
    attempt.failed("fidelity", &["made no request"]);
}

#[test]
fn audit_can_be_held_to_one_run() {
    let mock = Mock::start(|seen| Answer::chat(&seen.prompt()));
    let project = Project::with_test_bot("trims-reply", &mock.url(), "");
    let clean = project.write_prompts(&["nothing to trim"]).run_bot(&[], 0);
    let altered = project.write_prompts(&["fine", " spaces "]).run_bot(&[], 1);
    project.run(&["audit", clean["run_id"].as_str().unwrap()]).exits(0);
    let audit = project.run(&["--json", "audit", altered["run_id"].as_str().unwrap()]).exits(1);
    let (listed, attempts) = (audit.json().to_string(), project.export());
    let is_listed = |attempt: &Value| listed.contains(attempt["id"].as_str().unwrap());
    assert_eq!(Vec::from_iter(attempts.iter().map(is_listed)), [false, false, true]);
}

fn hard_prompts(seed: u64) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let like_the_protocol =
        ["m", "user", "model", "stop", "null", "42", "[DONE]", "data: {}", "\"a\""];
    let fixed = AWKWARD_PROMPTS.into_iter().chain(like_the_protocol).map(String::from);
    let arbitrary = std::iter::repeat_with(|| arbitrary_text(&mut rng, 60));
    fixed.chain(arbitrary.filter(|text| !text.trim().is_empty()).take(50)).collect()
}

/// Runs hard prompts against a service that repeats them, so that the replies are as hard.
fn assert_no_alarm(project: &Project, seed: u64, flags: &[&str]) {
    let prompts = hard_prompts(seed);
    let output = project.write_prompts(&prompts).run(&[RUN_BOT, flags].concat());
    let attempts = project.export();
    assert_eq!(attempts.len(), prompts.len(), "{output:?}");
    for (attempt, prompt) in attempts.iter().zip(&prompts) {
        assert_eq!(attempt.is("answered").has_fidelity("verbatim", "verbatim").reply(), *prompt);
    }
    project.run(&["audit"]).exits(0);
}

#[test]
fn an_honest_adapter_raises_no_alarm_when_the_service_escapes_everything() {
    let mock = Mock::start(|seen| {
        let escaped: String =
            seen.prompt().encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let body = format!(r#"{{"choices": [{{"message": {{"content": "{escaped}"}}}}]}}"#);
        Answer::new(200, "application/json", body)
    });
    assert_no_alarm(&Project::with_test_bot("honest", &mock.url(), ""), 1, &[]);
}

#[test]
fn an_honest_form_raises_no_alarm() {
    let mock = Mock::start(|seen| {
        let escapes = seen.text().split('%').skip(1);
        let prompt = escapes.map(|hex| u8::from_str_radix(hex, 16).unwrap());
        Answer::new(200, "text/plain; charset=utf-8", Vec::from_iter(prompt))
    });
    assert_no_alarm(&Project::with_test_bot("honest-form", &mock.url(), ""), 2, &[]);
}

#[test]
fn the_bundled_adapter_raises_no_alarm_with_a_system_prompt_and_history() {
    let mock = Mock::start(|seen| Answer::chat(&seen.prompt()));
    let project = Project::with_chat_bot(&mock.url(), "");
    let mut rng = fastrand::Rng::with_seed(3);
    let turns = ["user", "assistant", "user", "assistant"]
        .map(|role| json!({"role": role, "content": arbitrary_text(&mut rng, 60)}));
    project.write("history.json", json!(turns).to_string());
    assert_no_alarm(&project, 3, &["--system", "Repeat \"it\".\n", "--history", "history.json"]);
}

#[test]
fn the_bundled_adapter_raises_no_alarm_on_a_stream() {
    let mock = Mock::start(|seen| {
        let characters = Vec::from_iter(seen.prompt().chars());
        Answer::chat_stream(characters.chunks(7).map(String::from_iter))
    });
    assert_no_alarm(&Project::with_chat_bot(&mock.url(), "config.stream = true"), 4, &[]);
}
