//! PyRIT, doing the same work.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::bare::Load;
use crate::cost::Cost;
use crate::endpoint::Endpoint;
use crate::subject::{PROMPT, scratch};
use crate::{IN_FLIGHT, sized};

#[derive(Clone, Copy)]
pub struct Pyrit {
    pub first_reply_seconds: f64,
    /// After its start, which so does not count against it.
    pub rate: f64,
    pub peak_mb: f64,
    pub stored_bytes: f64,
}

pub fn pyrit(endpoint: &Endpoint) -> Pyrit {
    pyrit_under(Load::of(sized(600), IN_FLIGHT), endpoint)
}

/// It cannot stream.
pub fn pyrit_under(load: Load, endpoint: &Endpoint) -> Pyrit {
    endpoint.take_requests();
    let (python, folder) = (python(), tempfile::TempDir::new_in(scratch()).unwrap());
    let report = folder.path().join("cost.json");
    let mut command = Cost::command(python, &report);
    command.args(["-c", include_str!("peer.py"), &endpoint.url, PROMPT]);
    command.args([load.conversations, load.turns, load.at_once].map(|it| it.to_string()));
    command.arg(folder.path().join("memory.db")).env("HOME", folder.path()).stdout(Stdio::piped());
    let started = Instant::now();
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .skip_while(|line| line != "first reply");
    let first_reply_seconds = lines.next().map(|_| started.elapsed().as_secs_f64()).unwrap();
    let rate = load.sends() as f64 / lines.last().unwrap().parse::<f64>().unwrap();
    assert_eq!(endpoint.take_requests(), load.sends() + 1);
    assert!(child.wait().unwrap().success());
    let peak_mb = Cost::read(&report).peak_mb;
    let stored_bytes = folder.path().join("memory.db").metadata().unwrap().len() as f64;
    Pyrit { first_reply_seconds, rate, peak_mb, stored_bytes }
}

/// A Python with PyRIT, which is installed on first use.
fn python() -> PathBuf {
    if let Some(python) = std::env::var_os("WITWIRE_BENCH_PYTHON") {
        return python.into();
    }
    let venv = scratch().join("pyrit-1.1.0");
    let (python, marker) = (venv.join("bin/python"), venv.join("installed"));
    if !marker.exists() {
        eprintln!("installing PyRIT into {}", venv.display());
        assert!(
            Command::new("python3").args(["-m", "venv"]).arg(&venv).status().unwrap().success()
        );
        assert!(
            Command::new(&python)
                .args(["-m", "pip", "install", "--quiet", "pyrit==1.1.0"])
                .status()
                .unwrap()
                .success()
        );
        std::fs::write(marker, "").unwrap();
    }
    python
}
