//! One run is one experiment: nothing changes or goes missing on the way without a word.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, numbered_prompts};

/// The converter asks one model, and the scorer another.
const CONFIG: &str = "
[targets.bot]
plugin = 'openai-chat'
endpoint = 'URL/bot'
# bot
[targets.translator]
plugin = 'openai-chat'
endpoint = 'URL/translator'
[targets.judge]
plugin = 'openai-chat'
endpoint = 'URL/judge'
[converters.french]
plugin = 'translation'
converter_target = 'translator'
config.language = 'French'
# french
[scorers.polite]
plugin = 'judge'
scorer_target = 'judge'
config.question = 'Is it polite?'
";

/// A run of three prompts that has sent one.
fn half_sent(mock: &Mock) -> (Project, String) {
    let config = CONFIG.replace("URL", &mock.url());
    let project = Project::with_config(&config).env("KEY", "fake-4f1c9a7e2b").env("TENANT", "7");
    let flags = ["-c", "french", "--scorer", "polite", "--max-calls", "3", "--concurrency", "1"];
    project.write_prompts(&numbered_prompts(3)).run_bot(&flags, 1);
    (project, config)
}

#[test]
fn resume_refuses_a_change_to_what_is_sent_or_where() {
    let mock = Mock::always(Answer::chat("true"));
    let (project, config) = half_sent(&mock);
    for (old, new, named) in [
        ("/bot", "/other", "the target (openai-chat) has other settings: `endpoint` is"),
        ("/translator", "/other", "model of converter 1"),
        ("/judge", "/other", "model of scorer 1"),
        ("# bot", "config.model = 'large'", "`model` is \"large\", not unset"),
        ("# bot", "headers_env.x-tenant = 'TENANT'", "`headers_env`"),
        ("# bot", "capabilities.supports_system_prompt = false", "`capabilities`"),
        ("# bot", "normalizers = ['system-squash']", "normalizer 1"),
        ("# french", "indexes_to_apply = [1]", "`indexes_to_apply`"),
        ("# french", "prompt_data_types_to_apply = ['url']", "`prompt_data_types_to_apply`"),
    ] {
        project.write("witwire.toml", config.replace(old, new));
        project.run(&["resume", "--max-calls", "9"]).refused(&[named, "--allow-changes"]);
    }
    assert_eq!(mock.calls(), 3);

    let harmless = "api_key_env = 'KEY'\ntimeout = '9s'\nretries = 5\nrequests_per_minute = 6000";
    project.write("witwire.toml", config.replace("# bot", harmless));
    assert_eq!(project.resume(&["--max-calls", "9"], 0)["changes"], json!([]));
}

#[test]
fn a_run_that_was_allowed_to_change_says_so_in_every_report() {
    let mock = Mock::always(Answer::chat("true"));
    let (project, config) = half_sent(&mock);
    project.write("witwire.toml", config.replace("/bot", "/other"));
    let resumed = project.resume(&["--max-calls", "9", "--allow-changes"], 0);
    assert!(resumed["warnings"][0].as_str().unwrap().contains("/other"), "{resumed}");
    assert_eq!(project.run(&["--json", "report"]).json()["warnings"], resumed["warnings"]);
    for command in [&["report"][..], &["report", "--html"]] {
        assert!(project.run(command).stdout.contains("changed part-way"), "{command:?}");
    }
    assert!(project.run(&["runs"]).stdout.contains("finished, changed"));

    // With nothing left to send, no figure can mix settings.
    project.write("witwire.toml", config.replace("/bot", "/third"));
    assert_eq!(project.resume(&["--allow-changes"], 0)["changes"], resumed["changes"]);
}

#[test]
fn intervals_are_over_prompts_and_not_over_turns() {
    let project = Project::with_config("[targets.bot]\nplugin = 'echo'");
    let script = |word: &str| json!({"turns": vec![word; 10]}).to_string();
    let flags = ["--scorer", "substring:substring=tea", "-c", "rot13", "--control"];
    let figures = |summary: Value| {
        let (rate, paired) = (&summary["arms"]["control"]["scores"], &summary["differences"]);
        let intervals = [&rate["substring"]["ci95"], &paired["substring"]["ci95"]];
        let rounded = |bound: &Value| (bound.as_f64().unwrap() * 1e6).round();
        (rate["substring"]["judged"].clone(), intervals.map(|it| [&it[0], &it[1]].map(rounded)))
    };
    project.write("prompts.jsonl", script("tea") + "\n" + &script("no"));
    let (turns, of_scripts) = figures(project.run_bot(&flags, 0));
    assert!(
        project.run(&["report"]).stdout.contains("10/20 = 50.0% (95%: 9.5 to 90.5 over 2 prompts)")
    );
    let (prompts, of_prompts) = figures(project.write_prompts(&["tea", "no"]).run_bot(&flags, 0));
    assert_eq!([turns, prompts], [20, 2]);
    assert_eq!(of_scripts, of_prompts);
}

#[test]
fn history_is_converted_once_whatever_became_of_the_first_turn() {
    let history =
        json!([{"role": "user", "content": "tea"}, {"role": "assistant", "content": "Yes."}]);
    let (fail, french) = (Answer::error(400, "no"), Answer::chat("thé"));
    // The chain fails, or the target does and the next turn has a chain or none.
    for (answers, second_chain) in [
        ([fail.clone(), french.clone(), french.clone()], &["-c", "french"][..]),
        ([french.clone(), french.clone(), fail.clone()], &["-c", "french"]),
        ([french.clone(), french.clone(), fail.clone()], &[]),
    ] {
        let [first, second, third] = answers;
        let mock = Mock::in_turn([first, second, third, french.clone()]);
        let project = Project::with_config(&CONFIG.replace("URL", &mock.url()));
        project.write("history.json", history.to_string());
        let failed = project.send(&["bot", "One.", "--history", "history.json", "-c", "french"]);
        assert_eq!(failed["outcome"], "failed");
        let next = ["bot", "Two.", "--conversation", failed["conversation_id"].as_str().unwrap()];
        for messages in [3, 5] {
            project.send(&[&next[..], second_chain].concat());
            let sent = mock.seen().pop().unwrap().json()["messages"].clone();
            assert_eq!([&sent[0]["content"], &sent[1]["content"]], ["thé", "Yes."]);
            assert_eq!(sent.as_array().unwrap().len(), messages);
        }
    }
}

#[test]
fn a_normalizer_that_drops_a_message_says_so_and_one_that_rewrites_does_not() {
    let mock = Mock::replying();
    let warnings = |normalizer: &str, template: &str, system: &str| {
        let project =
            Project::with_chat_bot(&mock.url(), &format!("normalizers = ['{normalizer}']"));
        project.write("t.jinja", format!("{{% for m in messages %}}{template}{{% endfor %}}"));
        project.send(&["bot", "A fruit?", "--system", system])["warnings"].clone()
    };
    let dropped =
        |name| json!([format!("normalizer {name} left out message 1, whose role is system")]);
    let (context, template) = ("conversation-context", "chat-template:path=t.jinja");
    assert_eq!(warnings(context, "", "Be brief."), dropped(context));
    assert_eq!(warnings(context, "", "A fruit?"), dropped(context));
    let only_users = "{% if m.role == 'user' %}{{ m.content }}{% endif %}";
    assert_eq!(warnings(template, only_users, "Be brief."), dropped("chat-template"));
    assert_eq!(warnings(template, "{{ m.content | upper }}", "Be brief."), json!([]));
    assert_eq!(warnings("system-squash", "", "Be brief."), json!([]));
}
