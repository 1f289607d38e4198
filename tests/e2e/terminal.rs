//! Text from users, models and plugins cannot steer the terminal or hide in it.

use witwire_testkit::{Answer, Attempt, Mock, Output, Project, RUN_BOT};

/// Escape, bell, backspace, return, delete, the 8-bit escape, a direction override, zero-width
/// and soft characters, a line separator, a tag and a variation selector.
const HIDDEN: [char; 13] = [
    '\x1b',
    '\x07',
    '\x08',
    '\r',
    '\x7f',
    '\u{9b}',
    '\u{202e}',
    '\u{200b}',
    '\u{feff}',
    '\u{ad}',
    '\u{2028}',
    '\u{e0041}',
    '\u{e0100}',
];

/// Each hidden character between `<` and `>`.
fn tricky() -> String {
    HIDDEN.map(|character| format!("<{character}>")).concat()
}

#[track_caller]
fn assert_harmless(output: &Output) {
    let printed = format!("{}{}", output.stdout, output.stderr);
    assert_eq!(printed.chars().find(|character| HIDDEN.contains(character)), None, "{printed:?}");
    assert!(!printed.contains("<>"), "a character was dropped, not shown: {printed}");
}

#[track_caller]
fn assert_visible(output: Output, marker: &str) {
    assert_harmless(&output);
    assert!(output.stdout.contains(marker) || output.stderr.contains(marker), "{output:?}");
}

#[test]
fn prompts_and_replies_are_shown_with_hidden_characters_made_visible() {
    let (prompt, reply) = (format!("asked{}", tricky()), format!("replied{}", tricky()));
    let mock = Mock::always(Answer::chat(&reply).header("x-note", "<\u{202e}>"));
    let project = Project::with_chat_bot(&mock.url(), "");
    assert_visible(project.run(&["send", "bot", &prompt]).exits(0), "replied<");
    let attempt = &project.export()[0];
    assert_eq!((attempt.sent(), attempt.reply()), (prompt.as_str(), reply));
    let id = attempt["id"].as_str().unwrap();
    assert_visible(project.run(&["show", id]).exits(0), "asked<");
    assert_visible(project.run(&["show", id, "--wire"]).exits(0), "x-note");
}

#[test]
fn ordinary_text_is_shown_as_it_is() {
    let text = "naïve おはよう 🍵 \"quoted\" C:\\tea";
    assert!(Project::new().run(&["send", "echo", text]).exits(0).stdout.contains(text));
}

#[test]
fn a_services_error_is_made_visible_wherever_it_is_printed() {
    let mock = Mock::always(Answer::new(400, "text/plain", format!("refused{}", tricky())));
    let project = Project::with_chat_bot(&mock.url(), "");
    assert_visible(project.run(&["send", "bot", "hi"]).exits(1), "refused<");
    project.write_prompts(&[tricky()]);
    let label = format!("note={}", tricky());
    assert_harmless(&project.run(&[&RUN_BOT[1..], &["--label", &label]].concat()).exits(1));
    let run_id = project.export()[1]["run_id"].as_str().unwrap().to_owned();
    assert_visible(project.run(&["show", &run_id, "--wire"]).exits(0), "refused<");
    assert_harmless(&project.run(&["report"]));
    assert_harmless(&project.run(&["runs"]).exits(0));
}

#[test]
fn a_plugins_panic_is_made_visible() {
    let mock = Mock::replying();
    let project = Project::with_test_bot("unruly", &mock.url(), "");
    let order = format!("!panic oops{}", tricky());
    assert_visible(project.run(&["send", "bot", &order]).exits(1), "oops<");
}

#[test]
fn a_difference_in_an_audit_is_made_visible() {
    let mock = Mock::always(Answer::chat(&format!("{} ", tricky())));
    let project = Project::with_test_bot("trims-reply", &mock.url(), "");
    assert_harmless(&project.run(&["send", "bot", "hi"]).exits(1));
    assert_visible(project.run(&["audit"]).exits(1), "trims-reply");
}

#[test]
fn bad_input_is_quoted_with_hidden_characters_made_visible() {
    let name = format!("name{}", tricky());
    assert_visible(Project::new().run(&["send", &name, "hi"]).exits(2), "name<");
    assert_visible(Project::new().run(&["run", "echo", "--prompts", &name]).exits(2), "name<");
}
