//! A plugin file that is broken, or whose build has failed.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use witwire_testkit::{Output, Project, guest};

#[test]
fn a_broken_file_is_named_once_and_leaves_the_others_working() {
    let good = fs::read(guest("test-converters")).unwrap();
    let project = Project::with_config("plugin_dirs = ['mine']");
    project.write("mine/good.wasm", &good).write_prompts(&["hi"]);
    assert!(!project.run(&["plugin", "list"]).exits(0).stderr.contains("warning"));

    project.write("mine/cut.wasm", &good[..200]).write("mine/empty.wasm", "");
    fs::create_dir(project.path("mine/folder.wasm")).unwrap();
    for (command, status, printed) in [
        ("plugin list", 1, "unruly-converter"),
        ("plugin info unruly-converter", 0, "on_configure"),
        ("plugin check rot13", 0, "0 failed"),
        ("convert -c unruly-converter -c rot13 1", 0, "1"),
        ("target show echo", 0, "capabilities"),
        ("send echo hi -c rot13", 0, "uv"),
        ("run echo --prompts prompts.jsonl", 0, "answered"),
        ("resume", 0, "answered"),
    ] {
        let output = project.run(&command.split(' ').collect::<Vec<_>>()).exits(status);
        assert!(output.stdout.contains(printed), "{command}: {output:?}");
        for file in ["cut.wasm", "empty.wasm", "folder.wasm"] {
            assert_eq!(output.stderr.matches(file).count(), 1, "{command}: {output:?}");
        }
    }
    project.run(&["convert", "-c", "lost", "hi"]).refused(&["`lost`", "cut.wasm"]);
}

#[test]
fn a_missing_folder_is_named() {
    let output = Project::with_config("plugin_dirs = ['vendor']").run(&["plugin", "list"]).exits(1);
    assert!(output.stderr.contains("vendor") && output.stdout.contains("rot13"), "{output:?}");
}

/// Builds `shout` with tools that do nothing, but for a `node` that runs this script.
fn build_with(project: &Project, node: &str) -> Output {
    for (tool, script) in [("tools/npm", "mkdir -p node_modules"), ("tools/node", node)] {
        project.write(tool, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(project.path(tool), fs::Permissions::from_mode(0o755)).unwrap();
    }
    project.run_after("PATH=$PWD/tools:$PATH", &["plugin", "build", "shout"])
}

#[test]
fn a_failed_build_leaves_no_file_that_passes_for_its_result() {
    let project = Project::new();
    project.run(&["plugin", "new", "shout", "--kind", "converter", "--lang", "js"]).exits(0);
    let read = |name: &str| fs::read_to_string(project.path("shout").join(name)).ok();
    for failing in [r#"echo half >"$2"; exit 1"#, "exit 0"] {
        build_with(&project, r#"echo whole >"$2""#).exits(0);
        assert_eq!(read("shout.wasm").as_deref(), Some("whole\n"));
        build_with(&project, failing).refused(&[".shout.old.wasm"]);
        assert_eq!((read("shout.wasm"), read(".building.wasm")), (None, None));
        assert_eq!(read(".shout.old.wasm").as_deref(), Some("whole\n"));
    }
}
