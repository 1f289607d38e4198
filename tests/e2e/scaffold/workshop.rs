//! A project with a new plugin of each kind in one language.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use witwire_testkit::{Output, Project, repository};

pub const PLUGINS: [(&str, &str); 4] =
    [("shout", "converter"), ("desk", "target"), ("layout", "normalizer"), ("judge", "scorer")];

/// The first code block of the guide whose fence carries `label`.
pub fn guide_block(label: &str) -> String {
    block_of("docs/writing-plugins.md", label)
}

pub fn block_of(page: &str, label: &str) -> String {
    let guide = fs::read_to_string(repository(page)).unwrap();
    let (_, rest) = guide.split_once(&format!("```{label}\n")).expect(label);
    rest.split_once("```").unwrap().0.to_owned()
}

pub struct Workshop {
    project: Project,
    language: &'static str,
    pub extension: &'static str,
}

impl Deref for Workshop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Workshop {
    pub fn new(language: &'static str, extension: &'static str) -> Self {
        let project = Project::new().env("SDK_TEST_SECRET", "a-key-for-this-test");
        let workshop = Self { project, language, extension };
        workshop.guide_command("plugin new").exits(0);
        for (name, kind) in &PLUGINS[1..] {
            workshop.run(&["plugin", "new", name, "--kind", kind, "--lang", language]).exits(0);
        }
        workshop
    }

    /// Runs the command of the guide's first block that starts with `start`.
    pub fn guide_command(&self, start: &str) -> Output {
        let block = guide_block("sh").replace("python", self.language);
        // The component has gained other plugins.
        let block = block.replace(".wasm", ".wasm#shout");
        let mut lines = block.lines().filter_map(|line| line.strip_prefix("witwire "));
        let line = lines.find(|line| line.starts_with(start)).expect(start);
        self.run(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn try_build(&self, name: &str) -> Output {
        with_tools(&mut self.command(&["plugin", "build", name, "--json"]))
    }

    pub fn build(&self, name: &str) {
        let built = self.try_build(name).exits(0).json();
        let expected = self.path(&format!("{name}/{name}.wasm")).canonicalize().unwrap();
        assert_eq!(Path::new(built["path"].as_str().unwrap()), expected);
    }

    /// Builds the converter and the target, each joined by `imports` to the guide's example and the
    /// probes. The second takes over the folder `tools` that the first build installs.
    pub fn build_with_probes(&self, imports: &str, tools: &str) {
        let Self { language, extension, .. } = self;
        for (name, kind) in &PLUGINS[..2] {
            let source = |module| self.path(&format!("{name}/src/{module}.{extension}"));
            let scaffold = fs::read_to_string(source("plugin")).unwrap();
            fs::write(source("plugin"), scaffold + imports).unwrap();
            fs::write(source("guide"), guide_block(&format!("{language} {kind}"))).unwrap();
            let probes = repository(&format!("tests/fixtures/sdk/{kind}.{extension}"));
            fs::copy(probes, source("probes")).unwrap();
        }
        self.build("shout");
        let (installed, moved) = (self.path("shout").join(tools), self.path("desk").join(tools));
        fs::rename(installed, moved).unwrap();
        self.build("desk");
    }

    /// Adds a new target, which takes over the folder `tools` of the plugin `from`.
    pub fn add_target(&self, name: &str, from: &str, tools: &str) {
        self.run(&["plugin", "new", name, "--kind", "target", "--lang", self.language]).exits(0);
        fs::rename(self.path(from).join(tools), self.path(name).join(tools)).unwrap();
    }

    pub fn tool(&self, name: &str, program: &str, arguments: &[&str]) -> Output {
        with_tools(Command::new(program).args(arguments).current_dir(self.path(name))).exits(0)
    }

    pub fn passes_check(&self) {
        self.guide_command("plugin check").exits(0);
        self.run(&["plugin", "check", "desk/desk.wasm#desk"]).exits(0);
    }

    /// The attempts of `run` with these arguments, in the order of `prompts`.
    pub fn attempts(&self, arguments: &[&str], prompts: &[&str]) -> Vec<Value> {
        let lines = prompts.iter().map(|prompt| json!({"prompt": prompt}).to_string() + "\n");
        self.write("prompts.jsonl", lines.collect::<String>());
        let run = [&["run", "--json", "--prompts", "prompts.jsonl"], arguments].concat();
        let summary = self.run(&run).json();
        let exported = self.run(&["export", summary["run_id"].as_str().unwrap()]);
        let attempts = exported.exits(0).json_lines();
        assert_eq!(attempts.len(), prompts.len());
        attempts
    }
}

/// Compilers and package managers need the caller's environment.
fn with_tools(command: &mut Command) -> Output {
    for_tools(command).output().unwrap().into()
}

pub fn for_tools(command: &mut Command) -> &mut Command {
    command.envs(env::vars_os()).env("CARGO_TARGET_DIR", repository("target/guests"));
    // Flags for the host's platform do not fit WebAssembly.
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS")
}
