//! Running the binary under conditions, and looking at what it left behind.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Output, Project};

/// Polls until the condition holds. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// What a Python program prints. Its standard library is a second opinion on formats.
#[track_caller]
pub fn python(program: &str, arguments: &[&str]) -> String {
    let output = Command::new("python3").args(["-c", program]).args(arguments).output().unwrap();
    Output::from(output).exits(0).stdout.trim_end().to_owned()
}

/// The binary, running. It is killed when dropped.
pub struct Running {
    child: Child,
    streams: Vec<JoinHandle<String>>,
}

impl Running {
    /// Waits until the condition holds, which must happen before the process ends.
    #[track_caller]
    pub fn until(mut self, what: &str, mut condition: impl FnMut() -> bool) -> Self {
        wait_until(what, || condition() || self.child.try_wait().unwrap().is_some());
        assert!(condition(), "it ended before {what}: {:?}", self.wait());
        self
    }

    /// Sends SIGINT, as Ctrl-C does.
    pub fn interrupt(self) -> Output {
        self.signal("INT");
        self.wait()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGKILL.
    pub fn kill(mut self) -> Output {
        self.child.kill().unwrap();
        self.wait()
    }

    pub fn wait(mut self) -> Output {
        wait_until("the process ends", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code();
        let mut next = || self.streams.remove(0).join().unwrap();
        Output { code, stdout: next(), stderr: next() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Project {
    pub fn start(&self, arguments: &[&str]) -> Running {
        let mut child = self.command(arguments).spawn().unwrap();
        let streams =
            vec![drain(child.stdout.take().unwrap()), drain(child.stderr.take().unwrap())];
        Running { child, streams }
    }

    /// Runs the binary in a shell that has first run `setup`, such as `ulimit -v 1000`.
    pub fn run_after(&self, setup: &str, arguments: &[&str]) -> Output {
        let plain = self.command(arguments);
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{setup}; exec \"$0\" \"$@\"")]);
        shell.arg(plain.get_program()).args(arguments).current_dir(self.path("")).env_clear();
        shell.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.output().unwrap().into()
    }

    /// The rows of one SQL statement on its memory, as an array of arrays.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> Value {
        if let Some(schema) = &self.schema {
            return schema.sql(statement);
        }
        let program = "import json, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
print(json.dumps(database.execute(sys.argv[2]).fetchall()))
database.close()";
        let path = self.path("witwire.db");
        serde_json::from_str(&python(program, &[path.to_str().unwrap(), statement])).unwrap()
    }

    /// Asserts that the SQLite file is sound. A server looks after its own files.
    #[track_caller]
    pub fn assert_intact(&self) {
        if self.schema.is_none() {
            assert_eq!(self.sql("PRAGMA integrity_check"), serde_json::json!([["ok"]]));
        }
    }

    /// Every file at or under a path of the project.
    pub fn files(&self, name: &str) -> Vec<PathBuf> {
        files_under(&self.path(name))
    }

    /// Asserts that the text is in no export, no file but the config, and no row of JSON in memory.
    #[track_caller]
    pub fn assert_not_stored(&self, text: &str) {
        let rows = ["identity FROM plugins", "settings FROM runs", "session FROM conversations"]
            .map(|column| self.sql(&format!("SELECT {column}")));
        let stored = format!("{rows:?} {}", self.run(&["export"]).exits(0).stdout);
        assert!(!stored.contains(text), "{text} is in: {stored}");
        let mut files = self.files_holding(text);
        files.retain(|file| !file.ends_with("witwire.toml"));
        assert!(files.is_empty(), "{text} is in {files:?}");
    }

    /// The project's files whose bytes hold this text.
    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let holds = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(text);
        self.files("").into_iter().filter(|file| fs::read(file).is_ok_and(holds)).collect()
    }
}

fn drain(mut stream: impl Read + Send + 'static) -> JoinHandle<String> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.exists().then(|| path.to_owned())),
    }
}
