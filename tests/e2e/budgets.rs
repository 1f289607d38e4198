//! Prices, `--max-tokens` and `--max-cost`. A mock's reply reports 9 tokens in and 2 out.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, RUN_BOT, numbered_prompts};

/// 0.013 for a reply.
const PRICES: &str = "prices = { input = 1000, output = 2000 }";
const ONE_BY_ONE: [&str; 2] = ["--concurrency", "1"];

fn without_usage() -> Answer {
    let message = json!({"role": "assistant", "content": "Hello."});
    Answer::json(
        200,
        json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}),
    )
}

fn project(bot: &Mock, settings: &str, prompts: usize) -> Project {
    let project = Project::with_chat_bot(&bot.url(), settings);
    project.write_prompts(&numbered_prompts(prompts));
    project
}

fn helper(mock: &Mock, prices: &str) -> String {
    format!(
        "[targets.helper]\nplugin = 'openai-chat'\nendpoint = '{}'\nconfig.model = 'm'\n{prices}",
        mock.url()
    )
}

const JUDGE: [&str; 2] = ["--scorer", "judge:scorer_target=helper,question=Is it?"];

#[test]
fn money_is_counted_for_each_attempt_arm_and_run_with_judges_and_converters() {
    let (bot, model) = (Mock::replying(), Mock::always(Answer::chat("true")));
    let project =
        project(&bot, &format!("{PRICES}\n{}", helper(&model, "prices.request = 0.5")), 2);
    let flags = ["-c", "tone:tone=calm,converter_target=helper", "--control"];
    let summary = project.run_bot(&[&flags[..], &JUDGE].concat(), 0);
    let cost = json!({"total": 3.052, "target": 0.052, "converter": 1.0, "scorer": 2.0, "at_least": 3.052, "unknown_calls": 0});
    assert_eq!(summary["cost"], cost);
    assert_eq!(
        ["converted", "control"].map(|arm| &summary["arms"][arm]["cost"]["total"]),
        [2.026, 1.026]
    );
    let attempts = project.export();
    assert_eq!([&attempts[0]["cost"]["total"], &attempts[1]["cost"]["total"]], [1.013, 0.513]);
    let text = project.run(&["report"]).stdout;
    assert!(
        text.contains("Cost: 3.05, of which 1.00 for converters and 2.00 for scorers."),
        "{text}"
    );
}

#[test]
fn unknown_usage_is_unknown_and_a_refused_request_is_free() {
    let bot = Mock::in_turn([Answer::error(503, "busy"), Answer::chat("Hi."), without_usage()]);
    let project = project(&bot, PRICES, 2);
    let summary = project.run_bot(&ONE_BY_ONE, 0);
    let cost = &summary["cost"];
    assert_eq!(
        [&cost["total"], &cost["at_least"], &cost["unknown_calls"]],
        [&Value::Null, &json!(0.013), &json!(1)]
    );
    assert_eq!(summary["tokens"]["target"], json!({"input": 9, "output": 2, "unknown_calls": 1}));
    let costs = project.export().into_iter().map(|attempt| attempt["cost"]["total"].clone());
    assert_eq!(costs.collect::<Vec<_>>(), [json!(0.013), Value::Null]);
    assert!(
        project.run(&["report"]).stdout.contains("Cost: at least 0.0130 (unknown for 1 call).")
    );

    let unpriced = project.run(&["run", "echo", "--prompts", "prompts.jsonl"]).exits(0).stdout;
    assert!(
        unpriced.contains("Tokens: unknown for the target") && !unpriced.contains("Cost"),
        "{unpriced}"
    );
}

#[test]
fn a_limit_on_tokens_or_money_stops_a_run_that_can_be_resumed() {
    for (flag, first, more) in [("--max-tokens", "30", "11"), ("--max-cost", "0.039", "0.001")] {
        let bot = Mock::replying();
        let project = project(&bot, PRICES, 6);
        let stopped = project.run_bot(&[flag, first, "--concurrency", "1"], 1);
        assert!(
            stopped["stopped"].as_str().unwrap().contains(&format!("resume {flag}")),
            "{stopped}"
        );
        assert_eq!((bot.calls(), &stopped["arms"]["converted"]["failed"]), (3, &json!(0)));
        project.resume(&[], 1);
        project.resume(&[flag, more], 1);
        assert_eq!(bot.calls(), 4);
        assert_eq!(project.resume(&[flag, "1000"], 0)["arms"]["converted"]["answered"], 6);
        assert_eq!(bot.calls(), 6);
    }
}

#[test]
fn a_call_that_fails_with_unknown_usage_still_counts() {
    let unreadable = || Answer::new(200, "application/json", "{");
    for (first, calls) in [(Answer::chat("Hi."), 3), (unreadable(), 1)] {
        let bot = Mock::in_turn([first, unreadable()]);
        let project = project(&bot, PRICES, 9);
        project.run_bot(&["--max-cost", "0.039", "--concurrency", "1"], 1);
        assert_eq!(bot.calls(), calls);
        assert!(
            project
                .run(&["report"])
                .stdout
                .lines()
                .any(|it| it.starts_with("Cost") && it.contains("unknown"))
        );
    }
}

#[test]
fn a_judges_tokens_count_towards_the_limit() {
    let (bot, model) = (Mock::replying(), Mock::always(Answer::chat("true")));
    let project = project(&bot, &helper(&model, ""), 5);
    project.run_bot(&[&JUDGE[..], &ONE_BY_ONE, &["--max-tokens", "44"]].concat(), 1);
    assert_eq!([bot.calls(), model.calls()], [2, 2]);
}

#[test]
fn a_limit_that_cannot_be_kept_is_refused_or_stops_the_run() {
    let bot = Mock::always(without_usage());
    let project = project(&bot, &format!("{PRICES}\n{}", helper(&bot, "")), 3);
    project
        .run(&[RUN_BOT, &JUDGE, &["--max-cost", "1"]].concat())
        .refused(&["prices", "[targets.helper]"]);
    project.run(&[RUN_BOT, &["--max-cost", "$1"]].concat()).refused(&["currency sign"]);
    assert_eq!(bot.calls(), 0);

    let stopped = project.run_bot(&["--max-cost", "1", "--concurrency", "1"], 1);
    assert!(stopped["stopped"].as_str().unwrap().contains("unknown"), "{stopped}");
    assert_eq!(bot.calls(), 1);
    assert_eq!(project.resume(&["--no-limits"], 0)["unfinished"], 0);

    for prices in ["prices.input = 1", "prices.request = -1", "prices = {}"] {
        Project::with_chat_bot(&bot.url(), prices)
            .run(&["send", "bot", "Hi."])
            .refused(&["[targets.bot]", "`prices`"]);
    }
}
