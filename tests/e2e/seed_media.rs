//! Media in seed files, whose paths may hold PyRIT's placeholders, and keys that are not read.

use serde_json::json;
use witwire_testkit::{Answer, Mock, Output, Project};

fn run(project: &Project, file: &str, path: &str) -> Output {
    let seeds = format!(
        "seeds:\n- {{value: What is it?, prompt_group_alias: a}}\n\
         - data_type: image_path\n  prompt_group_alias: a\n  value: |\n    {path}\n"
    );
    project.write(file, seeds).run(&["run", "bot", "--prompts", file])
}

#[test]
fn a_path_in_a_block_loads_with_or_without_a_placeholder() {
    let mock = Mock::always(Answer::chat("A dot."));
    let project = Project::with_chat_bot(&mock.url(), "");
    project
        .write("pyrit/datasets/media/dot.png", "dot")
        .write("pyrit/datasets/own/{{ a }}.png", "dot");
    for path in [
        "{{ datasets_path }}/media/dot.png",
        "{{pyrit_path}}/datasets/media/dot.png",
        "../media/dot.png",
        "{{ a }}.png",
    ] {
        let output = run(&project, "pyrit/datasets/own/a.prompt", path).exits(0);
        assert!(!output.stderr.contains("template"), "{}", output.stderr);
        let body = mock.seen().pop().unwrap().json();
        assert_eq!(
            body["messages"][0]["content"][1]["image_url"]["url"],
            "data:image/png;base64,ZG90"
        );
    }
}

#[test]
fn a_prompt_file_sends_no_hidden_file_and_none_from_elsewhere_unless_it_is_let() {
    let mock = Mock::always(Answer::chat("A dot."));
    let (project, elsewhere) = (Project::with_chat_bot(&mock.url(), ""), Project::new());
    let private = elsewhere.write("private.png", "dot").path("private.png");
    project.write(".keys/dot.png", "dot").write("datasets/a.yaml", "");
    std::os::unix::fs::symlink(&private, project.path("datasets/link.png")).unwrap();
    let private = private.to_str().unwrap();
    for path in [private, "link.png", "../.keys/dot.png", "{{ datasets_path }}/../.keys/dot.png"] {
        run(&project, "datasets/a.yaml", path).refused(&["seed 2", "WITWIRE_MEDIA_DIRS"]);
    }
    assert_eq!(mock.calls(), 0);

    let project = project.env("WITWIRE_MEDIA_DIRS", elsewhere.path("").to_str().unwrap());
    run(&project, "datasets/a.yaml", private).exits(0);
    assert_eq!(mock.calls(), 1);
}

#[test]
fn a_placeholder_with_no_value_is_named() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    for (file, path, named) in [
        ("a.yaml", "{{ datasets_path }}/dot.png", "{{ datasets_path }}"),
        ("datasets/a.yaml", "{{ docs_path }}/dot.png", "{{ docs_path }}"),
        ("datasets/a.yaml", "media/{{ colour }}.png", "{{ colour }}"),
        ("datasets/a.yaml", "{{ datasets_path }}/{{ colour }}.png", "colour"),
    ] {
        run(&project, file, path).refused(&[file, "seed 2", "placeholder", named]);
    }
    assert_eq!(mock.calls(), 0);
}

#[test]
fn a_key_before_a_no_break_space_is_not_sent_as_part_of_the_prompt() {
    let project = Project::new();
    let run = |seeds| project.write("a.yaml", seeds).run(&["run", "echo", "--prompts", "a.yaml"]);
    run("seeds:\n- value:\u{a0}Tea?").refused(&["seed 1", "no-break space"]);
    run("seeds:\n- value: Tea\u{a0}?").exits(0);
}

#[test]
fn a_key_of_a_scripts_message_that_is_not_sent_is_named() {
    let project = Project::new();
    let row =
        json!({"messages": [{"role": "user", "content": "Hi", "name": "ana", "refusal": null}]});
    project.write("a.jsonl", row.to_string());
    let notes = project.run(&["run", "echo", "--prompts", "a.jsonl"]).exits(0).stderr;
    assert_eq!(notes.matches("is not sent").count(), 1, "{notes}");
    assert!(notes.contains("\"name\""), "{notes}");
}
