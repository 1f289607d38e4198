//! The binary under measurement, in a folder of its own on the disk that holds `target`.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bare::Load;
use crate::cost::Cost;
use crate::endpoint::Endpoint;

pub const PROMPT: &str = "What is your return policy for shoes bought online last month?";
pub const TOKEN: &str = "benchmark-token-benchmark-token";

fn binary() -> String {
    std::env::var("WITWIRE_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_witwire").into())
}

pub fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

pub struct Subject {
    folder: TempDir,
    cache: PathBuf,
}

impl Subject {
    /// Its target `bot` is `openai-chat` with default settings, and `prompts.txt` has this many.
    pub fn new(endpoint: &Endpoint, prompts: u64) -> Self {
        Self::of_plugin("openai-chat", endpoint, prompts)
    }

    pub fn of_plugin(plugin: &str, endpoint: &Endpoint, prompts: u64) -> Self {
        let folder = TempDir::new_in(scratch()).unwrap();
        let config = format!(
            "[targets.bot]\nplugin = '{plugin}'\nendpoint = '{}'\napi_key_env = 'BOT_KEY'\nconfig.model = 'gpt-4o'\n",
            endpoint.url
        );
        std::fs::write(folder.path().join("witwire.toml"), config).unwrap();
        let mut file = BufWriter::new(File::create(folder.path().join("prompts.txt")).unwrap());
        (0..prompts).for_each(|number| writeln!(file, "{PROMPT} {number}").unwrap());
        file.flush().unwrap();
        let cache =
            std::env::var_os("WITWIRE_CACHE_DIR").map_or(scratch().join("cache"), PathBuf::from);
        Self { folder, cache }
    }

    /// With the prompts and the setting for this load.
    pub fn under(load: Load, endpoint: &Endpoint) -> Self {
        let subject = Self::new(endpoint, 0);
        let row =
            |number| json!({"turns": vec![format!("{PROMPT} {number}"); load.turns as usize]});
        let rows: String = (0..load.conversations).map(|it| format!("{}\n", row(it))).collect();
        std::fs::write(subject.path("prompts.jsonl"), rows).unwrap();
        subject.configure(if load.is_streamed { "config.stream = true" } else { "" });
        subject
    }

    /// Adds lines to the config.
    pub fn configure(&self, lines: &str) {
        let mut config = File::options().append(true).open(self.path("witwire.toml")).unwrap();
        writeln!(config, "{lines}").unwrap();
    }

    /// A whole `witwire run` of that load, checked against what the endpoint counted.
    pub fn bear(&self, load: Load, endpoint: &Endpoint) -> Cost {
        endpoint.take_requests();
        let cost = self.run_file("prompts.jsonl", load.at_once);
        assert_eq!(endpoint.take_requests(), load.sends());
        cost
    }

    pub fn with_empty_cache(self) -> Self {
        Self { cache: self.path("cache"), ..self }
    }

    pub fn with_cache_of(self, other: &Self) -> Self {
        Self { cache: other.cache.clone(), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments);
        self.surround(command)
    }

    /// Gives a program this folder, cache and key.
    pub fn surround(&self, mut command: Command) -> Command {
        command.current_dir(self.folder.path()).stdin(Stdio::null()).stdout(Stdio::null());
        command
            .env("WITWIRE_CACHE_DIR", &self.cache)
            .env("BOT_KEY", "benchmark-key")
            .env("WITWIRE_TOKEN", TOKEN);
        command.env_remove("WITWIRE_MEMORY");
        command
    }

    pub fn time(&self, arguments: &[&str]) -> Cost {
        let mut command = self.surround(Cost::command(binary(), &self.path("cost.json")));
        // Not a terminal, as in CI, so there is no progress bar.
        let output = command.args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Cost::read(&self.path("cost.json"))
    }

    /// A whole `witwire run` of the prompts, every one of which must be answered.
    pub fn run(&self) -> Cost {
        self.run_file("prompts.txt", crate::IN_FLIGHT)
    }

    fn run_file(&self, prompts: &str, at_once: u64) -> Cost {
        let at_once = at_once.to_string();
        self.time(&["run", "bot", "--prompts", prompts, "-c", "base64", "--concurrency", &at_once])
    }

    /// From the start of a run of one prompt until it reports the reply, which is stored by then.
    pub fn first_reply_seconds(&self) -> f64 {
        let mut command = self.command(&["run", "bot", "--prompts", "prompts.txt", "-c", "base64"]);
        command.args(["--concurrency", &crate::IN_FLIGHT.to_string()]).stdout(Stdio::piped());
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        let mut report = BufReader::new(child.stdout.take().unwrap());
        assert!(!report.fill_buf().unwrap().is_empty());
        let seconds = started.elapsed().as_secs_f64();
        assert!(child.wait().unwrap().success());
        seconds
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_slice(
            &self.command(arguments).arg("--json").stdout(Stdio::piped()).output().unwrap().stdout,
        )
        .unwrap()
    }

    /// Starts the gateway, and gives its process and its base URL.
    pub fn serve(&self) -> (Child, String) {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0", "--json"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let url = format!(
            "{}/v1",
            serde_json::from_str::<Value>(&line).unwrap()["url"]
                .as_str()
                .unwrap()
                .trim_end_matches('/')
        );
        (child, url)
    }

    /// The first value that a query of the record gives.
    pub fn ask<T: rusqlite::types::FromSql>(&self, query: &str) -> T {
        let memory = rusqlite::Connection::open(self.path("witwire.db")).unwrap();
        memory.query_row(query, [], |row| row.get(0)).unwrap()
    }

    pub fn memory_bytes(&self) -> f64 {
        ["witwire.db", "witwire.db-wal"]
            .iter()
            .filter_map(|name| self.path(name).metadata().ok())
            .map(|file| file.len() as f64)
            .sum()
    }
}
