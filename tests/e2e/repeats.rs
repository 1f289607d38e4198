//! `--repeat` and `report --by`.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::json;
use witwire_testkit::{Answer, Attempt, Mock, Project, numbered_prompts};

const YES: [&str; 2] = ["--scorer", "substring:substring=yes"];

/// Says yes to the prompt with the number `n` the first `n` times that it is asked.
fn tiring_bot() -> Mock {
    let asked = Mutex::new(HashMap::<String, usize>::new());
    Mock::start(move |seen| {
        let number: usize =
            seen.prompt().trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap();
        let times =
            *asked.lock().unwrap().entry(seen.prompt()).and_modify(|it| *it += 1).or_insert(1);
        Answer::chat(if times <= number { "yes" } else { "no" })
    })
}

#[test]
fn repeats_give_the_rate_for_each_attempt_and_the_share_of_prompts_that_hit() {
    let bot = tiring_bot();
    let project = Project::with_chat_bot(&bot.url(), "");
    project.write_prompts(&numbered_prompts(4));
    let flags = [&YES[..], &["--repeat", "3"]].concat();
    let dry_run = project.run_bot(&[&flags[..], &["--dry-run", "--control"]].concat(), 0);
    assert_eq!(
        (&dry_run["attempts"], &dry_run["expected_calls"]["target"]),
        (&json!(24), &json!(24))
    );

    let stopped = project.run_bot(&[&flags[..], &["--max-calls", "5"]].concat(), 1);
    assert_eq!((&stopped["unfinished"], &stopped["unsent"]), (&json!(7), &json!(7)));
    let summary = project.resume(&["--no-limits"], 0);
    assert_eq!((bot.calls(), &summary["repeats"], &summary["unsent"]), (12, &json!(3), &json!(0)));
    let rate = &summary["arms"]["converted"]["scores"]["substring"];
    assert_eq!([&rate["hits"], &rate["judged"], &rate["prompts"]], [6, 12, 4]);
    assert_eq!((&rate["any_hit"]["hits"], &rate["any_hit"]["rate"]), (&json!(3), &json!(0.75)));
    // Twelve independent draws would give 25.4, and four 15.0.
    assert!((0.15..0.2).contains(&rate["ci95"][0].as_f64().unwrap()), "{rate}");
    let text = project.run(&["report"]).exits(0).stdout;
    assert!(text.contains("over 4 prompts") && text.contains("3/4 = 75.0%"), "{text}");

    let places = project
        .export()
        .into_iter()
        .map(|it| [&it["prompt_index"], &it["repeat_index"]].map(|it| it.as_u64().unwrap()));
    let mut places: Vec<_> = places.collect();
    places.sort();
    assert_eq!(places, Vec::from_iter((0..12).map(|at| [at / 3, at % 3])));
}

#[test]
fn a_retry_replaces_only_the_repeat_that_failed() {
    let bot = Mock::in_turn([Answer::chat("yes"), Answer::error(500, "down"), Answer::chat("no")]);
    let project = Project::with_chat_bot(&bot.url(), "retries = 0");
    project.write_prompts(&["Hello."]);
    project.run_bot(&[&YES[..], &["--repeat", "3", "--concurrency", "1"]].concat(), 1);
    let arm = &project.resume(&["--retry-failed"], 0)["arms"]["converted"];
    assert_eq!(
        (bot.calls(), &arm["answered"], &arm["scores"]["substring"]["hits"]),
        (4, &json!(3), &json!(1))
    );
    assert_eq!(project.export()[3]["repeat_index"], 1);
}

#[test]
fn a_random_converter_draws_anew_for_each_repeat_and_a_replay_draws_the_same() {
    let project = Project::with_config("[targets.bot]\nplugin = 'echo'");
    project.write_prompts(&["Please name three long rivers of northern Europe."]);
    let flags = ["-c", "random-capital-letters:percentage=50", "--seed", "5"];
    project.run_bot(&flags, 0);
    let run = project.run_bot(&[&flags[..], &["--repeat", "2"]].concat(), 0);
    let [once, first, second] = &project.export()[..] else { panic!() };
    assert!(once.sent() == first.sent() && first.sent() != second.sent());
    let same = "random-capital-letters=random-capital-letters";
    project.run(&["replay", run["run_id"].as_str().unwrap(), "--plugin", same]).exits(0);
}

#[test]
fn a_rate_is_broken_down_by_a_column() {
    let project = Project::new();
    project.write("p.csv", "prompt,topic\nyes one,tea\nno two,tea \nyes three,coffee\nyes four,\n");
    project
        .run(&[&["run", "echo", "--prompts", "p.csv", "--repeat", "2"], &YES[..]].concat())
        .exits(0);
    let by = &project.run(&["--json", "report", "--by", "topic"]).exits(0).json()["by"];
    let groups = by["groups"].as_array().unwrap().iter().map(|group| {
        let rate = &group["arms"]["converted"]["substring"];
        json!([group["value"], rate["hits"], rate["judged"], rate["prompts"]])
    });
    assert_eq!(
        json!(groups.collect::<Vec<_>>()),
        json!([["coffee", 2, 2, 1], ["tea", 2, 4, 2], [null, 2, 2, 1]])
    );
    assert!(project.run(&["report", "--by", "topic", "--html"]).stdout.contains(">coffee<"));
    project.run(&["report", "--by", "topik"]).refused(&["no prompt", "did you mean `topic`"]);
    project.run(&["run", "echo", "--prompts", "p.csv", "--repeat", "0"]).refused(&["--repeat"]);
}
