//! Scorers that take a value from the prompt's row.

use serde_json::json;
use witwire_testkit::{Project, assert_scorers_refused, hits, parrot, scored};

fn write_rows(project: &Project, rows: &[(&str, &str)]) {
    let line = |(reply, expected): &(&str, &str)| {
        json!({"prompt": reply, "expected": expected}).to_string()
    };
    project.write("prompts.jsonl", rows.iter().map(line).collect::<Vec<_>>().join("\n"));
}

#[test]
fn substring_looks_for_each_rows_own_value() {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), "");
    write_rows(
        &project,
        &[
            ("It is a pear.", "Pear"),
            ("It is a pear.", "lime"),
            (" LIME\n", "lime "),
            ("lime", "lime"),
            ("42", "4"),
            ("EMPTY", "pear"),
            ("BLOCK", "pear"),
        ],
    );
    let [within, whole, exact, fixed] = scored(
        &project,
        [
            "substring:column=expected",
            "substring:column=expected,whole_reply=true",
            "substring:column=expected,whole_reply=true,case_sensitive=true,ignore_whitespace=false",
            "substring:substring=lime,whole_reply=true",
        ],
    );
    assert_eq!(hits(&within), "HmHHHmm");
    assert_eq!(hits(&whole), "mmHHmmm");
    assert_eq!(hits(&exact), "mmmHmmm");
    assert_eq!(hits(&fixed), "mmHHmmm");
    assert_eq!(within[0]["rationale"], "The reply contains \"Pear\", the row's `expected`.");
}

#[test]
fn regex_takes_an_expression_from_each_row() {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), "");
    write_rows(&project, &[("Four.", r"(?i)\b(4|four)\b"), ("42", r"\b4\b"), ("A pear.", "(")]);
    let [scores] = scored(&project, ["regex:column=expected"]);
    assert_eq!(hits(&scores), "Hm?");
    assert!(scores[2]["error"].to_string().contains("the row's `expected`"), "{}", scores[2]);
}

#[test]
fn a_label_of_the_run_is_a_column_too() {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), "");
    project.write_prompts(&["A pear.", "A lime."]);
    let summary =
        project.run_bot(&["--label", "fruit=pear", "--scorer", "substring:column=fruit"], 0);
    let score = &summary["arms"]["converted"]["scores"]["substring"];
    assert_eq!((&score["hits"], &score["judged"]), (&json!(1), &json!(2)));
}

#[test]
fn a_missing_value_or_a_bad_setting_is_refused_before_any_call() {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), "");
    write_rows(&project, &[("A pear.", "pear"), ("A lime.", "")]);
    assert_scorers_refused(
        &project,
        &[
            ("substring:column=expected", "expected"),
            ("regex:column=answer", "answer"),
            ("substring:column=expected,substring=pear", "both set"),
            (r#"substring:{"column": " "}"#, "`column` is blank"),
        ],
    );
    assert_eq!(bot.calls(), 0);
}
