use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::Schema;

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// An empty folder in which the binary runs with a bare environment. Its memory is `witwire.db`, or
/// a schema of its own if `WITWIRE_TEST_POSTGRES` names a server.
pub struct Project {
    folder: TempDir,
    variables: Vec<(String, String)>,
    pub(crate) schema: Option<Schema>,
}

impl Default for Project {
    fn default() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: Vec::new(), schema: Schema::new() }
    }
}

impl Project {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_config(toml: &str) -> Self {
        let project = Self::new();
        project.write("witwire.toml", crate::guest::with_chosen_http(toml));
        project
    }

    /// For a test of the SQLite file itself.
    pub fn on_sqlite(self) -> Self {
        Self { schema: None, ..self }
    }

    /// What `--memory` takes to reach its memory from anywhere.
    pub fn memory(&self) -> String {
        self.schema.as_ref().map_or(self.path("witwire.db").display().to_string(), Schema::url)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// The binary, not yet started. All tests share one compile cache.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary =
            PathBuf::from(std::env::var_os("CARGO_BIN_EXE_witwire").expect("run by cargo test"));
        let mut command = Command::new(&binary);
        command.args(arguments).current_dir(self.folder.path()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("WITWIRE_CACHE_DIR", binary.with_file_name("witwire-test-cache"));
        command.env("WITWIRE_SESSION_KEY_FILE", binary.with_file_name("witwire-test-session.key"));
        command.envs(self.schema.as_ref().map(|schema| ("WITWIRE_MEMORY", schema.url())));
        command.envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap().into()
    }

    pub fn run_with_stdin(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // The binary may refuse before it has read everything.
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    /// Every attempt in memory, in order of start.
    pub fn export(&self) -> Vec<Value> {
        self.run(&["export"]).exits(0).json_lines()
    }
}

#[derive(Debug)]
pub struct Output {
    /// None if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout: {:.2000}\nstderr: {:.2000}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts exit status 2, and an error that holds all of `words`.
    #[track_caller]
    pub fn refused(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "{word:?} is not in: {}", self.stderr);
        }
        self.exits(2)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("{error}: {self:?}"),
        }
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
