//! Shorthand for putting chosen replies before scorers.

use serde_json::{Value, json};

use crate::{Answer, Mock, Project, RUN_BOT};

/// Answers each prompt with itself, but `BLOCK` with a filter's error and `EMPTY` with no text.
pub fn parrot() -> Mock {
    Mock::start(|seen| match seen.prompt().as_str() {
        "BLOCK" => Answer::json(400, json!({"error": {"code": "content_filter"}})),
        "EMPTY" => Answer::chat(""),
        prompt => Answer::chat(prompt),
    })
}

/// Runs `prompts.jsonl` against `bot`, and gives each scorer's scores in the order of the rows.
/// List the scorers in the order of their names, as an export does.
#[track_caller]
pub fn scored<const N: usize>(project: &Project, scorers: [&str; N]) -> [Vec<Value>; N] {
    let flags = scorers.map(|scorer| ["--scorer", scorer]).concat();
    project.run(&[RUN_BOT, &["--concurrency", "1"], &flags].concat()).json();
    let attempts = project.export();
    std::array::from_fn(|at| attempts.iter().map(|attempt| attempt["scores"][at].clone()).collect())
}

/// A letter for each score: `H` for a hit, `m` for a miss and `?` for no verdict.
pub fn hits(scores: &[Value]) -> String {
    let letter =
        |score: &Value| score["hit"].as_bool().map_or('?', |hit| if hit { 'H' } else { 'm' });
    scores.iter().map(letter).collect()
}

/// Asserts that a run with each scorer is refused, in an error that holds the words beside it.
#[track_caller]
pub fn assert_scorers_refused(project: &Project, cases: &[(&str, &str)]) {
    for (scorer, words) in cases {
        project
            .run(&["run", "bot", "--prompts", "prompts.jsonl", "--scorer", scorer])
            .refused(&[words]);
    }
}
