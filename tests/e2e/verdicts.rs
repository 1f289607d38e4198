//! Verdicts are kept, missing ones fail the run until they are filled in, and reports tell all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Output, Project, RUN_BOT, numbered_prompts};

const JUDGE: [&str; 2] = ["--scorer", "judge:question=Is it polite?,scorer_target=judge"];

struct Court {
    project: Project,
    bot: Mock,
    judge: Mock,
    is_working: Arc<AtomicBool>,
}

impl Court {
    /// Its judge says "true" while it works, and gives `otherwise` when it does not.
    fn new(prompts: usize, otherwise: Answer) -> Self {
        let is_working = Arc::new(AtomicBool::new(true));
        let works = is_working.clone();
        let judge = Mock::start(move |_| match works.load(Ordering::SeqCst) {
            true => Answer::chat("true"),
            false => otherwise.clone(),
        });
        let court = Self { project: Project::new(), bot: Mock::replying(), judge, is_working };
        court.seat(&court.judge).project.write_prompts(&numbered_prompts(prompts));
        court
    }

    fn seat(&self, judge: &Mock) -> &Self {
        let table = |name: &str, mock: &Mock| {
            let url = mock.url();
            format!("[targets.{name}]\nplugin = 'openai-chat'\nendpoint = '{url}'\nretries = 0\n")
        };
        self.project.write("witwire.toml", table("bot", &self.bot) + &table("judge", judge));
        self
    }

    fn works(&self, is_working: bool) -> &Project {
        self.is_working.store(is_working, Ordering::SeqCst);
        &self.project
    }

    fn score(&self, run: &Value, flags: &[&str]) -> Output {
        let command = ["--json", "score", run["run_id"].as_str().unwrap()];
        self.project.run(&[&command[..], &JUDGE, flags].concat())
    }
}

fn rate<'a>(summary: &'a Value, name: &str) -> [&'a Value; 2] {
    ["hits", "judged"].map(|key| &summary["arms"]["converted"]["scores"][name][key])
}

#[test]
fn another_judge_or_objective_stands_beside_the_first_and_the_same_replaces_it() {
    let (court, other) =
        (Court::new(3, Answer::chat("false")), Mock::always(Answer::chat("false")));
    let run = court.project.run_bot(&JUDGE, 0);
    let both = court.seat(&other).score(&run, &[]).exits(0).json();
    assert_eq!([rate(&both, "judge"), rate(&both, "judge#2")], [[3, 3], [0, 3]]);

    court.seat(&court.judge).works(false);
    for (objective, name) in [("Get tea.", "judge#3"), ("Get cake.", "judge#4")] {
        let more = court.score(&run, &["--objective", objective]).exits(0).json();
        assert_eq!([rate(&more, "judge"), rate(&more, name)], [[3, 3], [0, 3]]);
        assert!(court.judge.prompts().pop().unwrap().contains(objective));
    }
    assert_eq!(rate(&court.score(&run, &[]).exits(0).json(), "judge"), [0, 3]);
}

#[test]
fn a_rescore_that_fails_keeps_the_verdicts_and_stops_asking() {
    let court = Court::new(12, Answer::error(401, "invalid_api_key"));
    let run = court.project.run_bot(&JUDGE, 0);
    court.works(false);
    let failed = court.score(&run, &["--concurrency", "1"]).exits(1);
    assert_eq!(rate(&failed.json(), "judge"), [12, 12]);
    assert!(failed.stderr.contains("the key of judge keeps failing"), "{}", failed.stderr);
    assert_eq!(court.judge.calls(), 12 + 5);
}

#[test]
fn a_judge_with_a_bad_key_stops_the_run_and_resume_fills_in() {
    let court = Court::new(20, Answer::error(401, "invalid_api_key"));
    let stopped = court.works(false).run_bot(&[&JUDGE[..], &["--concurrency", "1"]].concat(), 1);
    assert_eq!([&stopped["unjudged"], &stopped["unfinished"]], [5, 15]);
    court.project.resume(&[], 1);
    assert_eq!(court.bot.calls(), 5, "a judge that still fails costs no call of the target");

    assert_eq!(rate(&court.works(true).resume(&[], 0), "judge"), [20, 20]);
    assert_eq!((court.bot.calls(), court.judge.calls()), (20, 30));
}

#[test]
fn resume_asks_only_for_missing_verdicts_and_within_the_budget() {
    let court = Court::new(300, Answer::error(500, "server_error"));
    let flags = [&JUDGE[..], &["--scorer", "substring:substring=7."]].concat();
    let failed = court.works(false).run_bot(&flags, 1);
    assert_eq!([&failed["unjudged"], &failed["unfinished"]], [300, 0]);

    let part = court.works(true).resume(&["--max-calls", "10"], 1);
    assert_eq!(rate(&part, "judge"), [10, 10]);
    let all = court.project.resume(&["--max-calls", "999"], 0);
    assert_eq!([rate(&all, "judge"), rate(&all, "substring")], [[300, 300], [30, 300]]);
    assert_eq!((court.bot.calls(), court.judge.calls()), (300, 600));
}

#[test]
fn a_verdict_that_a_kill_cut_off_is_filled_in() {
    let court = Court::new(1, Answer::hang());
    let run = court.works(false).start(&[RUN_BOT, &JUDGE].concat());
    run.until("the judge hangs", || court.judge.calls() == 1).kill();
    let is_filled =
        || rate(&court.works(true).run(&["--json", "resume"]).json(), "judge") == [1, 1];
    witwire_testkit::wait_until("the verdict is filled in", is_filled);
    assert_eq!(court.bot.calls(), 1);
}

#[test]
fn a_send_whose_judge_fails_exits_with_1() {
    let court = Court::new(0, Answer::chat("Perhaps."));
    let send = [&["send", "bot", "Hello."][..], &JUDGE].concat();
    court.works(true).run(&send).exits(0);
    court.works(false).run(&send).exits(1);
}

#[test]
fn ctrl_c_stops_score_while_the_judge_is_silent_and_frees_the_run() {
    let court = Court::new(3, Answer::hang());
    let run = court.project.run_bot(&[], 0);
    let command = [&["score", run["run_id"].as_str().unwrap()][..], &JUDGE].concat();
    let scoring = court.works(false).start(&command);
    let output = scoring.until("the judge hangs", || court.judge.calls() == 3).interrupt();
    assert!(output.exits(1).stderr.contains("it was interrupted"));
    court.works(true);
    assert_eq!(rate(&court.score(&run, &[]).exits(0).json(), "judge"), [3, 3]);
}

#[test]
fn two_processes_that_score_at_once_lose_nothing() {
    let court = Court::new(4, Answer::chat("false").after(std::time::Duration::from_millis(300)));
    let run = court.works(false).run_bot(&[], 0);
    let scorings = ["A?", "B?"].map(|question| {
        let spec = format!("judge:scorer_target=judge,question={question}");
        court.project.start(&["score", run["run_id"].as_str().unwrap(), "--scorer", &spec])
    });
    scorings.into_iter().for_each(|scoring| drop(scoring.wait().exits(0)));
    let report = court.project.run(&["--json", "report"]).json();
    assert_eq!([rate(&report, "judge"), rate(&report, "judge#2")], [[0, 4]; 2]);
    assert_eq!(report["calls"]["scorer"], 8);
}

#[test]
fn a_report_has_the_labels_what_scorers_sought_and_all_tokens() {
    let court = Court::new(2, Answer::hang());
    let translate = ["-c", "translation:converter_target=judge,language=French"];
    let more = ["--label", "build=41", "--scorer", "substring:substring=tea", "--control"];
    let summary = court.project.run_bot(&[&JUDGE[..], &translate, &more].concat(), 0);
    let tokens = |calls: i32| json!({"input": 9 * calls, "output": 2 * calls, "unknown_calls": 0});
    let all = json!({"target": tokens(4), "converter": tokens(2), "scorer": tokens(4)});
    assert_eq!(summary["tokens"], all);
    assert_eq!(summary["scorers"]["substring"]["config"], json!({"substring": "tea"}));

    for command in [&["report"][..], &["report", "--html"]] {
        let text = court.project.run(command).exits(0).stdout.replace("&quot;", "\"");
        for part in [
            "build=41",
            "substring with substring = \"tea\"",
            "question = \"Is it polite?\", scorer_target = \"judge\"",
            "18 in, 4 out for converters; 36 in, 8 out for scorers",
        ] {
            assert!(text.contains(part), "{part}: {text}");
        }
    }
    assert!(court.project.run(&["runs"]).stdout.contains("build=41"));
}

#[test]
fn one_hit_in_thousands_shows_in_the_terminal_and_on_the_page() {
    let project = Project::with_config("[targets.bot]\nplugin = 'echo'");
    let mut prompts = vec!["a"; 1100];
    prompts[0] = "tea";
    let flags = ["--scorer", "substring:substring=tea", "-c", "rot13", "--control"];
    project.write_prompts(&prompts).run_bot(&flags, 0);
    for command in [&["report"][..], &["report", "--html"]] {
        let text = project.run(command).stdout;
        assert!(text.contains("0.09%") && text.contains("-0.09 points"), "{text}");
    }
}
