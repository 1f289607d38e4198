//! The binary under measurement, in a folder of its own on the disk that holds `target`.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use serde_json::Value;
use tempfile::TempDir;

use crate::endpoint::Endpoint;

pub const PROMPT: &str = "What is your return policy for shoes bought online last month?";
pub const TOKEN: &str = "benchmark-token-benchmark-token";

/// What one whole process took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mb: f64,
}

/// Waits for a process that must succeed.
pub fn reap(child: Child, started: Instant) -> Cost {
    let (mut status, mut usage) = (0, std::mem::MaybeUninit::<libc::rusage>::zeroed());
    // SAFETY: the pointers are to live locals, and a zeroed `rusage` is valid.
    let usage = unsafe {
        assert!(libc::wait4(child.id() as i32, &mut status, 0, usage.as_mut_ptr()) > 0);
        usage.assume_init()
    };
    assert_eq!(status, 0, "a measured process failed");
    let cpu =
        [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    Cost {
        seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: cpu[0] + cpu[1],
        peak_mb: usage.ru_maxrss as f64 / 1024.0,
    }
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
        Self { folder, cache: scratch().join("cache") }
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

    /// `limit` is a shell command that runs first, such as `ulimit -v 1000`.
    pub fn command(&self, limit: Option<&str>, arguments: &[&str]) -> Command {
        let binary =
            std::env::var("WITWIRE_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_witwire").into());
        let mut command = Command::new(if limit.is_some() { "sh" } else { &binary });
        if let Some(limit) = limit {
            command.args(["-ec", &format!("{limit}; exec \"$0\" \"$@\""), &binary]);
        }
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

    pub fn time(&self, limit: Option<&str>, arguments: &[&str]) -> Cost {
        let started = Instant::now();
        // Not a terminal, as in CI, so there is no progress bar.
        reap(self.command(limit, arguments).stderr(Stdio::null()).spawn().unwrap(), started)
    }

    /// A whole `witwire run` of the prompts, every one of which must be answered.
    pub fn run(&self, limit: Option<&str>, concurrency: u64, converters: &[&str]) -> Cost {
        let concurrency = concurrency.to_string();
        let chain = converters.iter().flat_map(|converter| ["-c", converter]);
        let arguments = ["run", "bot", "--prompts", "prompts.txt", "--concurrency", &concurrency]
            .into_iter()
            .chain(chain);
        self.time(limit, &arguments.collect::<Vec<_>>())
    }

    /// From the start of a run of one prompt until it reports the reply, which is stored by then.
    pub fn first_reply_seconds(&self) -> f64 {
        let mut command =
            self.command(None, &["run", "bot", "--prompts", "prompts.txt", "-c", "base64"]);
        command.args(["--concurrency", &crate::IN_FLIGHT.to_string()]).stdout(Stdio::piped());
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        let mut report = BufReader::new(child.stdout.take().unwrap());
        assert!(!report.fill_buf().unwrap().is_empty());
        let seconds = started.elapsed().as_secs_f64();
        reap(child, started);
        seconds
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_slice(
            &self
                .command(None, arguments)
                .arg("--json")
                .stdout(Stdio::piped())
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    }

    /// Starts the gateway, and gives its process and its base URL.
    pub fn serve(&self) -> (Child, String) {
        let mut command = self.command(None, &["serve", "--listen", "127.0.0.1:0", "--json"]);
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

    pub fn memory(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("witwire.db")).unwrap()
    }

    pub fn memory_bytes(&self) -> f64 {
        ["witwire.db", "witwire.db-wal"]
            .iter()
            .filter_map(|name| self.path(name).metadata().ok())
            .map(|file| file.len() as f64)
            .sum()
    }
}
