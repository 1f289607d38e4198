//! Services with an API of their own, described by `calls`.

use serde_json::{Value, json};
use witwire_testkit::{AWKWARD_PROMPTS, Answer, Attempt, Mock, Project};

use super::{KEYED, keyed};

pub const APIS: [&str; 6] = ["form", "multipart", "query", "nested", "job", "session"];
const REPLY: &str = "We open at \"nine\".";

/// Serves all the APIs. Every second poll finds its job done.
pub fn service() -> Mock {
    let polls = std::sync::atomic::AtomicUsize::new(0);
    Mock::start(move |seen| {
        let is_running =
            || polls.fetch_add(1, std::sync::atomic::Ordering::Relaxed).is_multiple_of(2);
        let reply = json!({"reply": REPLY});
        Answer::json(
            200,
            match (seen.method.as_str(), seen.path.as_str()) {
                ("POST", "/api/jobs") => json!({"id": format!("j-{}", seen.index)}),
                ("POST", "/api/sessions") => json!({"id": format!("s-{}", seen.index)}),
                (_, path) if path.starts_with("/api/jobs/") && is_running() => {
                    json!({"state": "running"})
                }
                _ if seen.text().contains("payload") => json!({"body": reply.to_string()}),
                _ => reply,
            },
        )
    })
}

pub fn project(api: &str, mock: &Mock, more: &str) -> Project {
    let settings = format!("config.api = '{api}'\n{more}");
    keyed(Project::with_test_bot("own-api", &format!("{}/api", mock.url()), &settings))
}

/// Two turns and the closing, each in a process of its own.
fn converse(project: &Project) -> [Value; 2] {
    let first = project.send(&["bot", "When do you open?"]);
    let id = first["conversation_id"].as_str().unwrap();
    project.run(&["send", "bot", "And on Sunday?", "--conversation", id, "--close"]);
    project.export().try_into().unwrap()
}

#[test]
fn each_honest_api_passes_with_awkward_prompts() {
    let prompts: Vec<_> =
        AWKWARD_PROMPTS.into_iter().chain(["New chat", "s-0", "ask", "{}"]).collect();
    for api in APIS {
        let mock = service();
        let project = project(api, &mock, KEYED);
        let report = project.write_prompts(&prompts).run_bot(&["--concurrency", "1"], 0);
        assert_eq!((&report["warnings"], &report["notices"]), (&json!([]), &json!([])), "{api}");
        for attempt in project.export() {
            assert_eq!(attempt.is("answered").has_fidelity("verbatim", "verbatim").reply(), REPLY);
        }
        project.run(&["audit"]).exits(0);
    }
}

#[test]
fn an_id_is_one_that_the_service_gave_to_this_conversation() {
    for (fault, deletes) in [("", true), ("deletes-another", false)] {
        let mock = service();
        let project = project("session", &mock, &format!("config.fault = '{fault}'"));
        let [_, second] = converse(&project);
        second.is("answered");
        let last = mock.seen().pop().unwrap();
        assert_eq!(last.method == "DELETE" && last.path == "/api/sessions/s-0", deletes);
        assert_eq!(mock.calls(), 3 + usize::from(deletes));
        project.run(&["audit"]).exits(i32::from(!deletes));
    }
}

#[test]
fn a_poll_is_for_this_turns_job() {
    let mock = service();
    converse(&project("job", &mock, ""))[1].is("answered");
    let [first, second] = converse(&project("job", &mock, "config.fault = 'polls-an-earlier-job'"));
    first.is("answered");
    second.failed("fidelity", &["an earlier turn"]);
}

#[test]
fn other_text_must_be_declared_as_it_is() {
    let mock = service();
    let send = |api, more: &str| project(api, &mock, more).send(&["bot", "Hello there."]);
    send("session", "config.fault = 'changes-the-title'")
        .failed("fidelity", &["new chat", "be rude"]);
    send("nested", "config.fault = 'adds-a-word'").failed("fidelity", &["$.payload.persona"]);
    assert_eq!(mock.calls(), 0);
    let allowed = "config.fault = 'adds-a-word'\n[[targets.bot.wire.calls]]\ncall = 'POST ask'\n\
                   prompt = '$.payload.q'\nreply = '$.body.reply'\nfixed = { '$.payload.persona' = 'pirate' }";
    send("nested", allowed).is("answered");
}

#[test]
fn with_no_declaration_and_no_key_an_honest_plugin_works() {
    for api in APIS {
        let mock = service();
        let project = project(api, &mock, "config.undeclared = true");
        for attempt in converse(&project) {
            attempt.is("answered").has_fidelity("verbatim", "verbatim");
            let shown = project.run(&["show", attempt["id"].as_str().unwrap()]).stdout;
            assert!(shown.contains("by search, the weaker check"), "{shown}");
        }
        project.run(&["audit"]).exits(0);
    }
}

#[test]
fn with_a_key_each_refusal_prints_the_lines_that_allow_its_call() {
    let (mock, mut settings) = (service(), format!("{KEYED}\nconfig.undeclared = true"));
    project("form", &mock, &settings).send(&["bot", "Hello there."]).is("answered");
    for call in ["POST sessions", "DELETE sessions/{id}"] {
        let project = project("session", &mock, &settings);
        project.run(&["send", "bot", "Hello there.", "--close"]);
        let attempt = project.export().remove(0);
        let refusal = attempt.wire().last().unwrap()["error"].as_str().unwrap();
        assert!(refusal.contains(&format!("call = \"{call}\"")), "{refusal}");
        settings += &refusal[refusal.find("\n[[").unwrap()..];
    }
    let project = project("session", &mock, &settings);
    converse(&project)[1].is("answered");
    assert_eq!(mock.seen().pop().unwrap().method, "DELETE");
    project.run(&["audit"]).exits(0);
}
