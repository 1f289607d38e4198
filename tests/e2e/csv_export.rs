//! The CSV export, as a spreadsheet and as a prompt file.

use witwire_testkit::{AWKWARD_PROMPTS, Attempt, Project};

const EXPORT: &[&str] = &["export", "--format", "csv"];

#[test]
fn it_starts_with_a_byte_order_mark_and_loads_as_the_same_prompts() {
    let prompts =
        [&["I’m at the café", "=1+1", "- a list", "'=quoted", "'Tis"], &AWKWARD_PROMPTS[..]]
            .concat();
    let (project, again) = (Project::new(), Project::new());
    let run = ["run", "echo", "--objective", "Not a prompt.", "--prompts"];
    project.write_prompts(&prompts).run(&[&run[..], &["prompts.jsonl"]].concat()).exits(0);
    let exported = project.run(EXPORT).exits(0);
    assert!(exported.stdout.starts_with("\u{feff}\"id\",") && exported.stderr.is_empty());
    assert!(project.run(&["export"]).stdout.starts_with('{'));

    again.write("out.csv", exported.stdout).run(&[&run[..], &["out.csv"]].concat()).exits(0);
    assert_eq!(again.export().iter().map(Attempt::sent).collect::<Vec<_>>(), prompts);
}

#[test]
fn another_table_keeps_its_apostrophes() {
    let project = Project::new();
    project
        .write("a.csv", "id,prompt\n1,'=1+1\n")
        .run(&["run", "echo", "--prompts", "a.csv"])
        .exits(0);
    assert_eq!(project.export()[0].sent(), "'=1+1");
}

#[test]
fn a_cell_too_long_for_excel_is_whole_and_is_counted() {
    let (project, text) = (Project::new(), "é".repeat(32_767));
    project.send(&["echo", &text]);
    let exported = project.run(EXPORT).exits(0);
    assert!(exported.stdout.contains(&format!("you said: {text}")));
    assert!(exported.stderr.contains("2 cells"), "{}", exported.stderr);
}
