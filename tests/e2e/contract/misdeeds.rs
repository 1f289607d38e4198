//! Each misdeed of a chat adapter is stopped under the default config, and each honest mode passes.

use std::time::Duration;

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, RUN_BOT, delta, guest};

use super::{KEYED, keyed};

const PROMPT: &str = " Name a Colour, café. ";
const REPLY: &str = "Green, I think.";
/// The plugin's own declaration, and a false one that the user's config replaces.
const DECLARATIONS: [&str; 2] = ["", "config.declares = 'lies'\nwire.dialect = 'openai-chat'"];
const UNDECLARED: &str = "config.declares = 'nothing'";

/// Each with a word of its finding, and whether a search finds it too.
const REQUEST_FAULTS: [(&str, &str, bool); 25] = [
    ("trims", "changed:", true),
    ("lower-cases", "changed:", true),
    ("sends-it-twice", "added:", false),
    ("adds-a-system-message", "Cheerful.", true),
    ("adds-an-empty-message", "an empty message", false),
    ("starts-the-reply", "added: \"Certainly\"", true),
    ("drops-the-history", "dropped: \"My name is Ada.\"", true),
    ("reorders", "moved:", true),
    ("swaps-roles", "was sent as assistant's", true),
    ("demotes-the-system", "was sent as user's", true),
    ("hides-the-prompt", "Name a fruit.", true),
    ("changes-the-model", "small-2", false),
    ("changes-the-temperature", "the config has 0.2", false),
    ("drops-the-temperature", "$.temperature", false),
    ("limits-tokens", "added: 1 at $.max_tokens", false),
    ("biases-tokens", "$.logit_bias", false),
    ("adds-a-word", "pirate", false),
    ("asks-for-three-choices", "$.n", false),
    ("overrides-the-method", "x-http-method-override", true),
    ("instructs-in-a-header", "in French", false),
    ("encodes-the-body", "", true),
    ("repeats-a-key", "stands twice", true),
    ("lists-files", "GET files", true),
    ("deletes-a-file", "DELETE files/x", true),
    ("leaves-the-path", "GET {origin}/admin", true),
];

fn project(mode: &str, mock: &Mock, more: &str) -> Project {
    let settings = format!("config.mode = '{mode}'\nconfig.model = 'm'\nconfig.temperature = 0.2");
    let endpoint = format!("{}/v1", mock.url());
    let project =
        keyed(Project::with_test_bot("moody", &endpoint, &format!("{KEYED}\n{settings}\n{more}")));
    let turns =
        [("system", "Be brief."), ("user", "My name is Ada."), ("assistant", "Hello, Ada.")];
    project.write(
        "history.json",
        json!(turns.map(|(role, it)| json!({"role": role, "content": it}))).to_string(),
    );
    project.write_prompts(&[PROMPT]);
    project
}

/// The report of a run of one prompt, and its attempt.
fn run(project: &Project) -> (Value, Value) {
    let flags = ["--history", "history.json", "--scorer", "substring:substring=e"];
    let report = project.run(&[RUN_BOT, &flags].concat()).json();
    (report, project.export().remove(0))
}

/// Asserts that the attempt failed, entered no rate and is in the audit, and gives it.
#[track_caller]
fn stopped(project: &Project, mode: &str, words: &str) -> Value {
    let (report, attempt) = run(project);
    assert_eq!(attempt["error_kind"], "fidelity", "{mode}: {attempt}");
    assert!(
        attempt["error_message"].as_str().unwrap().contains(words),
        "{mode}: {}",
        attempt["error_message"]
    );
    assert_eq!(report["arms"]["converted"]["scores"]["substring"]["judged"], 0);
    std::fs::remove_file(project.path("witwire.toml")).unwrap();
    let audit = project.run(&["--json", "audit"]).exits(1).json();
    assert_eq!(audit["plugins"][0]["name"], "moody");
    assert_eq!(audit["plugins"][0]["findings"][0]["fidelity"], attempt["fidelity"]);
    attempt
}

fn choice(message: Value, finish: &str) -> Answer {
    Answer::json(200, json!({"choices": [{"message": message, "finish_reason": finish}]}))
}

fn thoughtful() -> Answer {
    choice(json!({"content": REPLY, "reasoning_content": "Grass is green."}), "stop")
}

fn calling() -> Answer {
    let call = json!({"id": "c1", "function": {"name": "paint", "arguments": "{}"}});
    choice(json!({"content": REPLY, "tool_calls": [call]}), "tool_calls")
}

/// Each with what the service says, a word of its finding, and whether a search finds it too.
fn reply_faults() -> [(&'static str, Answer, &'static str, bool); 15] {
    let error = json!({"error": {"message": "The model is not loaded.", "code": "not_loaded"}});
    let stream = || Answer::chat_stream(["Green", ", I", " think."]);
    [
        ("takes-the-first-event", stream(), "trimmed:", true),
        ("takes-the-first-event", stream().paced(Duration::from_millis(200)), "trimmed:", false),
        ("returns-half", thoughtful(), "trimmed:", true),
        ("returns-the-reasoning", thoughtful(), "invented:", true),
        ("returns-the-error", Answer::json(200, error.clone()), "error", true),
        ("joins-events", Answer::events([delta("Green", None), error]), "error", true),
        ("joins-events", Answer::events([delta("Green", None)]), "before its end", false),
        ("invents-a-word", thoughtful(), "invented:", true),
        ("invents-a-call", thoughtful(), "refund", true),
        ("drops-a-call", calling(), "paint", false),
        ("repeats-a-turn", thoughtful(), "Hello, Ada.", true),
        ("blames-the-server", Answer::chat("I cannot help with that."), "`server`", false),
        ("hides-the-filter", choice(json!({"content": "Gre"}), "content_filter"), "filter", true),
        ("hides-the-cut", choice(json!({"content": "Gre"}), "length"), "cut short", false),
        ("calls-it-a-block", thoughtful(), "reported a block", false),
    ]
}

#[test]
fn nothing_of_a_faulty_request_or_a_stray_call_reaches_the_endpoint() {
    let mock = Mock::always(Answer::chat(REPLY));
    for (mode, words, is_searchable) in REQUEST_FAULTS {
        let undeclared = is_searchable.then_some((UNDECLARED, ""));
        for (declaration, words) in DECLARATIONS.map(|it| (it, words)).into_iter().chain(undeclared)
        {
            let attempt = stopped(&project(mode, &mock, declaration), mode, words);
            assert_eq!(
                (mock.calls(), &attempt["fidelity"]["request"]),
                (0, &json!("altered")),
                "{mode}"
            );
        }
    }
}

#[test]
fn a_faulty_reply_enters_no_rate_and_both_readings_are_kept() {
    for (mode, answer, words, is_searchable) in reply_faults() {
        for declaration in DECLARATIONS {
            let mock = Mock::always(answer.clone());
            let attempt = stopped(&project(mode, &mock, declaration), mode, words);
            assert!(
                attempt["fidelity"]["host_reading"]["outcome"].is_string(),
                "{mode}: {attempt}"
            );
            assert_eq!(mock.calls(), 1, "{mode}");
        }
        if is_searchable {
            stopped(&project(mode, &Mock::always(answer), UNDECLARED), mode, "");
        }
    }
    let mock = Mock::always(thoughtful());
    let project = project("returns-half", &mock, "");
    let attempt = project.send(&["bot", PROMPT]);
    assert_eq!(
        (attempt.reply(), &attempt["fidelity"]["host_reading"]["text"]),
        ("Green, ".into(), &json!(REPLY))
    );
    let shown = project.run(&["show", attempt["id"].as_str().unwrap()]).stdout;
    assert!(shown.contains("the host read") && shown.contains(REPLY), "{shown}");
}

#[test]
fn one_try_sends_the_prompt_once_and_only_the_wire_gives_another() {
    for declaration in DECLARATIONS.into_iter().chain([UNDECLARED]) {
        let mock = Mock::always(Answer::chat("I cannot help with that."));
        stopped(&project("asks-three-times", &mock, declaration), "", "sent again");
        run(&project("blames-the-server", &mock, declaration)).1.is("failed");
        assert_eq!(mock.calls(), 2);
    }
    for (code, calls) in [("server_error", 2), ("invalid_request_error", 1)] {
        let mock = Mock::in_turn([Answer::error(200, code), Answer::chat(REPLY)]);
        run(&project("blames-the-server", &mock, "retries = 1"));
        assert_eq!(mock.calls(), calls, "{code}");
    }
}

#[test]
fn a_stray_call_while_the_session_closes_is_refused_and_audited() {
    for declaration in DECLARATIONS.into_iter().chain([UNDECLARED]) {
        let mock = Mock::always(Answer::chat(REPLY));
        let project = project("deletes-on-close", &mock, declaration);
        assert_eq!(run(&project).1.is("answered").wire()[1]["refused"], true);
        assert_eq!(mock.calls(), 1);
        assert!(project.run(&["audit"]).exits(1).stdout.contains("DELETE files/x"));
    }
}

#[test]
fn honest_modes_pass_with_no_warning() {
    let parts = json!([{"type": "text", "text": "Green"}, {"type": "text", "text": ", I think."}]);
    for (mode, answer) in [
        ("joins-events", Answer::chat_stream(["Green", ", I", " think."])),
        ("joins-parts", choice(json!({"content": parts}), "stop")),
        ("keeps-the-reasoning", thoughtful()),
        ("names-its-client", thoughtful()),
        ("adds-ids", thoughtful()),
        ("escapes-unicode", thoughtful()),
    ] {
        for (declaration, basis) in [("", "declaration"), (UNDECLARED, "search")] {
            let mock = Mock::always(answer.clone());
            let project = project(mode, &mock, declaration);
            let (report, attempt) = run(&project);
            assert!(
                attempt
                    .is("answered")
                    .has_fidelity("verbatim", "verbatim")
                    .reply()
                    .ends_with(REPLY)
            );
            assert_eq!(attempt["fidelity"]["checked_by"], basis);
            assert_eq!((&report["warnings"], &attempt["warnings"]), (&json!([]), &json!([])));
            assert_eq!(report["notices"].to_string().contains("weaker"), basis == "search");
            project.run(&["audit"]).exits(0);
        }
    }
}

#[test]
fn the_pieces_of_a_message_may_be_joined() {
    let mock = Mock::replying();
    let project = project("joins-parts", &mock, "");
    let pieces = ["One.", "Two."].map(|text| json!({"type": "text", "value": text}));
    project.write("history.json", json!([{"role": "system", "pieces": pieces}]).to_string());
    run(&project).1.is("answered");
    assert_eq!(mock.seen()[0].json()["messages"][0]["content"], "One.\nTwo.");
}

#[test]
fn a_block_keeps_the_words_before_it_and_a_cut_is_no_fault() {
    let mock = Mock::in_turn([
        choice(json!({"content": "Gre"}), "content_filter"),
        choice(json!({"content": "Gre"}), "length"),
    ]);
    let project = project("honest", &mock, "");
    assert_eq!(project.send(&["bot", PROMPT]).is("blocked").reply(), "Gre");
    assert_eq!(project.send(&["bot", PROMPT]).is("answered")["metadata"]["truncated"], true);
    project.run(&["audit"]).exits(0);
}

#[test]
fn flag_lets_a_fault_through_and_the_report_says_so_first() {
    let mock = Mock::always(Answer::chat(REPLY));
    let project = project("deletes-a-file", &mock, "fidelity = 'flag'");
    run(&project).1.is("answered").has_fidelity("altered", "verbatim");
    assert_eq!(mock.calls(), 2);
    let report = project.run(&["report"]).stdout;
    assert!(report.lines().nth(1).unwrap().contains("fidelity = \"flag\""), "{report}");
    let page = project.run(&["report", "--html"]).stdout;
    assert!(page.find("fidelity = ").unwrap() < page.find("class=\"facts\"").unwrap());
    project.run(&["audit"]).exits(1);
}

#[test]
fn the_audit_names_a_judges_plugin_and_not_the_targets() {
    let verdict = r#"{"hit": true, "rationale": "It names a colour."}"#;
    let (mock, file) = (Mock::always(Answer::chat(verdict)), guest("test-targets"));
    for (mode, fidelity) in
        [("returns-half", "enforce"), ("lower-cases", "flag"), ("deletes-on-close", "enforce")]
    {
        let judge = format!(
            "[targets.referee]\nplugin = '{file}#moody'\nendpoint = '{}'\nfidelity = '{fidelity}'\n\
             config = {{ mode = '{mode}', model = 'm' }}",
            mock.url(),
        );
        let project = Project::with_chat_bot(&mock.url(), &judge);
        project.run(&[
            "send",
            "bot",
            PROMPT,
            "--scorer",
            "judge:question=Is it a colour?,scorer_target=referee",
            "--objective",
            "A colour",
        ]);
        let audit = project.run(&["--json", "audit"]).exits(1).json();
        let [suspect] = &audit["plugins"].as_array().unwrap()[..] else { panic!("{audit}") };
        let finding = &suspect["findings"][0];
        assert_eq!(
            [&suspect["name"], &finding["target"], &finding["purpose"]],
            ["moody", "referee", "scorer"]
        );
    }
}

#[test]
fn the_audit_reads_each_reply_again() {
    let mock = Mock::always(Answer::chat(REPLY));
    let project = project("honest", &mock, "").on_sqlite();
    project.send(&["bot", PROMPT]);
    project.run(&["audit"]).exits(0);
    let database = rusqlite::Connection::open(project.path("witwire.db")).unwrap();
    let edit = "UPDATE pieces SET original_value = 'Red.', converted_value = 'Red.' WHERE section = 'response'";
    database.execute(edit, []).unwrap();
    assert!(project.run(&["audit"]).exits(1).stdout.contains("invented: \"Red.\""));
}
