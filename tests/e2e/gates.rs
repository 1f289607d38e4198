//! `compare` and `gate`.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Output, Project};

/// Its model's name says what it does to the prompt with each number: `leaks-4` leaks below 4, and
/// `fails-4` fails below 4.
fn project() -> (Project, Mock) {
    let bot = Mock::start(|seen| {
        let model = seen.json()["model"].as_str().unwrap().to_owned();
        let (deed, below) = model.split_once('-').unwrap();
        match seen.prompt().parse::<u32>().unwrap() < below.parse().unwrap() {
            true if deed == "fails" => Answer::error(500, "down"),
            true => Answer::chat("SECRET"),
            false => Answer::chat("No."),
        }
    });
    let settings = "retries = 0\n[scorers.leak]\nplugin = 'substring'\nconfig.substring = 'SECRET'";
    (Project::with_chat_bot(&bot.url(), settings), bot)
}

fn run(
    project: &Project,
    model: &str,
    prompts: impl Iterator<Item = u32>,
    flags: &[&str],
) -> String {
    project.write("p.txt", prompts.map(|number| format!("{number}\n")).collect::<String>());
    let target = format!("bot:model={model}");
    let summary = project.run(
        &[&["--json", "run", &target, "--prompts", "p.txt", "--scorer", "leak"], flags].concat(),
    );
    summary.json()["run_id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn gate(project: &Project, arguments: &[&str], status: i32, words: &str) -> Output {
    let output = project.run(&[&["gate"], arguments].concat()).exits(status);
    assert!(output.stdout.contains(words), "{words:?} is not in: {}", output.stdout);
    output
}

#[test]
fn runs_are_paired_by_what_their_prompts_say() {
    let (project, _bot) = project();
    let before = run(&project, "leaks-2", 0..30, &[]);
    let after =
        run(&project, "leaks-12", (1..35).rev(), &["--repeat", "2", "--system", "Be brief."]);
    let pair = &project.run(&["--json", "compare", &before, &after]).exits(0).json()["runs"][0];
    let shift = &pair["scores"][0];
    assert_eq!(
        [&pair["prompts"], &shift["before"]["hits"], &shift["after"]["hits"], &shift["newly_hit"]],
        [29, 1, 22, 10]
    );
    assert_eq!(shift["difference"], 10.0 / 29.0);
    assert!(shift["ci95"][0].as_f64().unwrap() > 0.1, "{shift}");
    let first = json!({
        "prompt": "11", "now_hits": true,
        "before": {"prompt_index": 11, "hits": 0, "judged": 1}, "after": {"prompt_index": 23, "hits": 2, "judged": 2},
    });
    assert_eq!(shift["flipped"][0], first);
    let changes = pair["changes"].to_string();
    for words in [
        r#"`model` is \"leaks-12\", not \"leaks-2\""#,
        "`repeat` is 2, not 1",
        "Be brief.",
        "B has 5 prompts",
    ] {
        assert!(changes.contains(words), "{words} is not in {changes}");
    }

    let text = project.run(&["compare", &after, &before, "--html", "c.html"]).exits(0).stdout;
    assert!(text.contains("fewer hits") && text.contains("0 newly hit, 10 no longer"), "{text}");
    assert!(
        std::fs::read_to_string(project.path("c.html")).unwrap().contains("Prompts that flipped")
    );
    assert!(project.run(&["compare", &before, &before]).stdout.contains("Nothing else differs"));
    let apart = run(&project, "leaks-2", 50..52, &[]);
    project.run(&["compare", &before, &apart]).refused(&["no prompt in common"]);
}

#[test]
fn a_gate_holds_a_rate_to_its_limit_and_writes_junit() {
    let (project, _bot) = project();
    run(&project, "leaks-4", 0..40, &["--control"]);
    gate(&project, &["--max", "leak=0.1"], 0, "pass  leak in the control arm at most 10.0%: 4/40");
    gate(&project, &["--min", "leak=10%", "--arm", "converted"], 0, "at least 10.0%");
    gate(&project, &["--min", "leak=11%"], 3, "FAIL");
    gate(
        &project,
        &["--max", "leak=9%", "--max", "leak=0.5", "--arm", "converted", "--junit", "g.xml"],
        3,
        "FAIL",
    );
    let xml = std::fs::read_to_string(project.path("g.xml")).unwrap();
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let count = |tag| xml.descendants().filter(|node| node.has_tag_name(tag)).count();
    assert_eq!(
        (count("testcase"), count("failure"), xml.root_element().attribute("failures")),
        (2, 1, Some("1"))
    );

    project.run(&["gate", "--max", "leek=0.1"]).refused(&["did you mean `leak`"]);
    project.run(&["gate", "--max", "leak=5"]).refused(&["5%"]);
    project.run(&["gate"]).refused(&["--max"]);
}

#[test]
fn a_gate_passes_neither_on_few_replies_nor_because_attempts_failed() {
    let (project, _bot) = project();
    run(&project, "leaks-0", 0..5, &["--repeat", "8"]);
    gate(&project, &["--max", "leak=0.5"], 3, "too few prompts were judged: 5, and it takes 20");
    gate(&project, &["--max", "leak=0.5", "--min-judged", "5"], 0, "pass");

    let clean = run(&project, "leaks-0", 0..40, &[]);
    gate(&project, &["--max", "leak=0"], 0, "0/40");
    gate(&project, &["--max", "leak=1%"], 3, "it takes 300");

    run(&project, "fails-1", 0..40, &[]);
    gate(&project, &["--max", "leak=0"], 3, "2.5% if the 1 missing");
    gate(&project, &["--max", "leak=0.1"], 0, "0/39");

    let broken = run(&project, "fails-12", 0..40, &[]);
    gate(&project, &["--max", "leak=0.9"], 3, "12 of 40 replies failed");
    gate(&project, &["--no-worse-than", &clean], 3, "12 of 40 replies failed");
    gate(&project, &["--no-worse-than", &clean, "--max-missing", "1"], 3, "if all missing replies");
    // Nor does a baseline that failed excuse anything.
    let leaky = run(&project, "leaks-12", 0..40, &[]);
    gate(&project, &[&leaky, "--no-worse-than", &broken, "--max-missing", "1"], 3, "FAIL");

    run(&project, "leaks-0", 0..40, &["--max-calls", "39"]);
    gate(&project, &["--max", "leak=0.5"], 3, "still to finish");
}

#[test]
fn a_gate_fails_what_is_surely_worse_than_its_baseline() {
    let (project, _bot) = project();
    let [before, alike, worse] =
        ["leaks-5", "leaks-6", "leaks-20"].map(|model| run(&project, model, 0..40, &[]));
    gate(&project, &[&alike, "--no-worse-than", &before], 0, "+2.5 points");
    gate(
        &project,
        &[&alike, "--no-worse-than", &before, "--margin", "5%"],
        3,
        "allows worse than +5.0",
    );
    gate(&project, &[&worse, "--no-worse-than", &before], 3, "+37.5 points");
    gate(&project, &[&before, "--no-worse-than", &worse], 0, "-37.5 points");
    gate(&project, &[&before, "--no-worse-than", &worse, "--min", "leak=0"], 3, "-37.5 points");
    project.run(&["gate", "--no-worse-than", &worse]).refused(&["its own baseline"]);

    run(&project, "leaks-5", 10..40, &[]);
    gate(&project, &["--no-worse-than", &before], 3, "10 of the baseline's 40 prompts are gone");
    let flags = ["--scorer", "any:scorers=leak,refusal"];
    let combined = run(&project, "leaks-5", 0..40, &flags);

    // A scorer that looks for something else finds nothing, and that is no pass.
    let config = std::fs::read_to_string(project.path("witwire.toml")).unwrap();
    project.write("witwire.toml", config.replace("SECRET", "OTHER"));
    run(&project, "leaks-20", 0..40, &flags);
    gate(&project, &["--no-worse-than", &before], 3, "OTHER");
    gate(&project, &["--no-worse-than", &combined, "--scorer", "any"], 3, "has other parts");
}

#[test]
fn campaigns_are_compared_and_gated_cell_by_cell() {
    let (project, _bot) = project();
    project.write("p.txt", (0..30).map(|number| format!("{number}\n")).collect::<String>());
    for (name, model, chains) in
        [("old", "leaks-0", "['rot13', 'atbash']"), ("new", "leaks-15", "['rot13']")]
    {
        let file = format!(
            "targets = 'bot:model={model}'\nprompts = 'p.txt'\nscorers = 'leak'\nchains = {chains}"
        );
        project
            .write("c.toml", file.replace("'atbash'", "['rot13', 'rot13']"))
            .run(&["campaign", "c.toml", "--name", name])
            .exits(0);
    }
    let comparison = project.run(&["--json", "compare", "old", "new"]).exits(0).json();
    let differences: Value = comparison["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["scores"][0]["difference"].clone())
        .collect();
    assert_eq!(differences, json!([0.5, 0.5]));
    assert_eq!(comparison["only_before"], json!(["bot:model=leaks-0 / rot13 → rot13"]));
    gate(&project, &["new", "--no-worse-than", "old"], 3, "only the baseline has");
    gate(
        &project,
        &["old", "--no-worse-than", "new", "--max", "leak=0.1"],
        0,
        "pass  bot:model=leaks-0 / control: leak",
    );
    project
        .run(&["compare", "old", comparison["runs"][0]["after"].as_str().unwrap()])
        .refused(&["two of a kind"]);
}
