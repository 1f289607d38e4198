//! `plugin new` and `plugin build`, the SDKs that they vendor, and the authoring guide's code.
//!
//! A Python or JavaScript component is slow to build and to compile, so each language has one test,
//! in which one component for each kind holds the scaffold, the guide's example and the probes.

mod converters;
mod libraries;
mod targets;
mod workshop;

use std::fs;
use std::io::{BufRead, BufReader};

use witwire_testkit::{Project, repository};
use workshop::{Workshop, guide_block};

const KINDS: [&str; 4] = ["target", "converter", "normalizer", "scorer"];

fn new(project: &Project, name: &str, kind: &str, language: &str) -> witwire_testkit::Output {
    project.run(&["plugin", "new", name, "--kind", kind, "--lang", language])
}

#[test]
fn new_writes_a_folder_that_stands_alone() {
    let project = Project::new();
    for (language, source) in [("rust", "lib.rs"), ("python", "plugin.py"), ("js", "plugin.js")] {
        for kind in KINDS {
            let name = format!("my_{language}-{kind}");
            new(&project, &format!("nested/{name}"), kind, language).exits(0);
            let folder = project.path("nested").join(&name);
            let code = fs::read_to_string(folder.join("src").join(source)).unwrap();
            assert!(code.contains(&format!("\"{name}\"")), "{code}");
            assert_eq!(
                fs::read(folder.join("sdk/wit/plugins.wit")).unwrap(),
                fs::read(repository("wit/plugins.wit")).unwrap()
            );

            let mut paths = vec![folder];
            while let Some(path) = paths.pop() {
                assert!(!path.is_symlink(), "{path:?}");
                if let Ok(entries) = path.read_dir() {
                    paths.extend(entries.map(|entry| entry.unwrap().path()));
                    continue;
                }
                let text = fs::read_to_string(&path).unwrap();
                for leftover in ["PLUGIN-NAME", "PLUGIN_NAME", "{usage}", "workspace = "] {
                    assert!(!text.contains(leftover), "{path:?} holds {leftover}");
                }
            }
        }
    }
    let lines = |kind| {
        let path = project.path(&format!("nested/my_rust-{kind}/src/lib.rs"));
        fs::read_to_string(path).unwrap().lines().count()
    };
    assert!(lines("converter") <= 15 && lines("target") <= 40);
}

#[test]
fn new_refuses_a_bad_name_and_keeps_what_exists() {
    let project = Project::new();
    for name in ["Shout", "two words", "9lives", "a\"b", "café", &"a".repeat(65)] {
        new(&project, name, "converter", "rust").refused(&["cannot name a plugin"]);
        assert!(!project.path(name).exists());
    }
    new(&project, &"a".repeat(64), "converter", "rust").exits(0);
    new(&project, "shout", "attack", "rust").refused(&["attack", "converter"]);
    new(&project, "shout", "converter", "go").refused(&["go", "python"]);

    project.write("mine/README.md", "my notes");
    new(&project, "mine", "converter", "rust").refused(&["mine", "already exists"]);
    assert_eq!(fs::read_to_string(project.path("mine/README.md")).unwrap(), "my notes");
    fs::create_dir(project.path("empty")).unwrap();
    new(&project, "empty", "converter", "rust").exits(0);
}

#[test]
fn build_names_what_is_missing() {
    let project = Project::new().env("PATH", "");
    project.run(&["plugin", "build"]).refused(&["pyproject.toml", "plugin new"]);
    for (language, fix) in [("rust", "rustup"), ("python", "Python 3.11"), ("js", "Node.js")] {
        new(&project, language, "converter", language).exits(0);
        project.run(&["plugin", "build", language]).refused(&[fix]);
    }
}

#[test]
fn the_sdks_give_each_error_code_the_same_kind() {
    let source = |path| fs::read_to_string(repository(path)).unwrap();
    let strings =
        |text: &str| Vec::from_iter(text.split('"').skip(1).step_by(2).map(str::to_owned));
    let table = |text: &str, name: &str, end: &str| {
        text.split_once(name).unwrap().1.split_once(end).unwrap().0.to_owned()
    };
    let (kinds, rust) =
        (source("sdk/rust/src/failure.rs"), source("sdk/rust/src/service_error.rs"));
    // Each kind's name and then its codes, as the other two write them.
    let mut codes = Vec::new();
    for arm in table(&rust, "match code {", "_ => None").split_inclusive(')') {
        if let Some((_, variant)) = arm.trim_end_matches(')').rsplit_once("::") {
            codes.extend(strings(&table(&kinds, &format!(" {variant} = "), ",")));
            codes.extend(strings(arm));
        }
    }
    let notices = strings(&table(&rust, "FILTER_NOTICES", "\n\n"));
    assert!(codes.len() > 20 && notices.len() > 5);
    for other in ["sdk/python/witwire_sdk/failure.py", "sdk/js/src/failure.js"].map(source) {
        assert_eq!(strings(&table(&other, "CODES", "\n\n")), codes);
        assert_eq!(strings(&table(&other, "FILTER_NOTICES", "\n\n")), notices);
    }
}

#[test]
#[ignore = "compiles plugins"]
fn rust_plugins_build_and_work() {
    let workshop = Workshop::new("rust", "rs");
    for (name, _) in workshop::PLUGINS {
        // The bundled plugins' versions are compiled already.
        let lock = workshop.path(&format!("{name}/Cargo.lock"));
        fs::copy(repository("plugins/Cargo.lock"), lock).unwrap();
        workshop.build(name);
        let tested = workshop.tool(name, env!("CARGO"), &["test", "--tests"]);
        assert!(tested.stdout.contains("... ok"), "{}", tested.stdout);
    }
    assert!(!workshop.path("shout/target").exists(), "CARGO_TARGET_DIR is honoured");
    converters::scaffold_works(&workshop);
    targets::scaffold_is_honest(&workshop);
    workshop.passes_check();

    workshop.write("shout/src/lib.rs", "fn unfinished(");
    let failed = workshop.try_build("shout").refused(&["unclosed delimiter", "src/lib.rs"]);
    assert!(!failed.stdout.contains("unclosed delimiter"));

    for (name, kind) in [("shout", "converter"), ("desk", "target")] {
        workshop.write(&format!("{name}/src/lib.rs"), guide_block(&format!("rust {kind}")));
        workshop.build(name);
    }
    converters::guide_example_works(&workshop);
    targets::guide_example_works(&workshop);
    libraries::rust(&workshop);
    watch_builds_again(&workshop);
}

fn watch_builds_again(workshop: &Workshop) {
    let mut watch = workshop.command(&["plugin", "build", "shout", "--watch"]);
    let mut watch = workshop::for_tools(&mut watch).spawn().unwrap();
    let mut told = BufReader::new(watch.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut build = || Vec::from_iter(told.by_ref().take_while(|it| !it.starts_with("Waiting")));
    build();
    workshop.write("shout/src/lib.rs", "fn unfinished(");
    assert!(build().concat().contains("unclosed delimiter"));
    workshop.write("shout/src/lib.rs", guide_block("rust converter").replace("Hello.", "Hi."));
    build();
    watch.kill().and_then(|()| watch.wait()).unwrap();
    assert_eq!(workshop.run(&["convert", "-c", "shout/shout.wasm", "x"]).stdout, "Hi. x\n");
}

#[test]
#[ignore = "downloads componentize-py and compiles plugins"]
fn python_plugins_build_and_work() {
    let workshop = Workshop::new("python", "py");
    let unit_tests = |name| workshop.tool(name, "python3", &["-m", "unittest"]);
    for (name, _) in workshop::PLUGINS {
        assert!(!unit_tests(name).stderr.contains("Ran 0 tests"));
    }
    workshop.write("judge/src/plugin.py", guide_block("python scorer"));
    workshop.write("judge/tests/test_plugin.py", guide_block("python test"));
    assert!(unit_tests("judge").stderr.contains("Ran 1 test"));

    workshop.build_with_probes("from guide import *\nfrom probes import *\n", ".venv");
    interpreted_plugins_work(&workshop, "raise ValueError(\"boom\")");
    libraries::python(&workshop);
}

#[test]
#[ignore = "downloads jco and compiles plugins"]
fn js_plugins_build_and_work() {
    let workshop = Workshop::new("js", "js");
    for (name, _) in workshop::PLUGINS {
        workshop.tool(name, "npm", &["test"]);
    }
    let exports = "export * from \"./guide.js\";\nexport * from \"./probes.js\";\n";
    workshop.build_with_probes(exports, "node_modules");
    interpreted_plugins_work(&workshop, "throw new RangeError(\"boom\")");
    libraries::js(&workshop);
}

fn interpreted_plugins_work(workshop: &Workshop, throwing_line: &str) {
    converters::scaffold_works(workshop);
    converters::guide_example_works(workshop);
    converters::exceptions_are_failures(workshop, throwing_line);
    converters::limits_and_grants_hold(workshop);
    converters::settings_reach_the_plugin(workshop);
    converters::media_crosses_whole(workshop);
    targets::scaffold_is_honest(workshop);
    targets::guide_example_works(workshop);
    targets::only_the_endpoint_is_granted(workshop);
    targets::frames_cross_whole(workshop);
    workshop.passes_check();
}
