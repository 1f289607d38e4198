//! The Python package, beside the command line and PyRIT.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::endpoint::{Endpoint, TERSE};
use crate::subject::{PROMPT, Subject};
use crate::{IN_FLIGHT, checked_run, median, peer, row};

const PROMPTS: u64 = 40_000;
const SENDS: u64 = 10_000;
const ROUNDS: usize = 5;

fn output(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A Python with nothing but the wheel.
fn install(venv: &Path) -> PathBuf {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/package");
    let wheel = std::env::var("WITWIRE_BENCH_WHEEL")
        .unwrap_or_else(|_| output(Command::new(script).arg("wheel")));
    output(Command::new("python3").args(["-m", "venv"]).arg(venv));
    let (python, started) = (venv.join("bin/python"), Instant::now());
    output(Command::new(&python).args(["-m", "pip", "install", "--quiet", "--no-index", &wheel]));
    let (seconds, size) =
        (started.elapsed().as_secs_f64(), std::fs::metadata(wheel).unwrap().len());
    row("the wheel", format!("{:.1} MB, installed in {seconds:.1} s", size as f64 / 1e6));
    python
}

pub fn measure() {
    let endpoint = &Endpoint::start(TERSE);
    let home = Subject::new(endpoint, 0);
    let python = install(&home.path("venv"));
    // The seconds that `python.py` prints.
    let time = |work: &str, count: u64| {
        let subject = Subject::new(endpoint, 0);
        let mut command = subject.surround(Command::new(&python));
        command.args(["-c", include_str!("python.py"), work, PROMPT]);
        command.args([count, IN_FLIGHT].map(|number| number.to_string()));
        let seconds: f64 = output(command.stdout(Stdio::piped())).parse().unwrap();
        assert_eq!(endpoint.take_requests(), count);
        seconds
    };
    // Once unmeasured, to fill the caches.
    time("run", 1);
    peer::pyrit(endpoint);
    let timed =
        "import time; t = time.perf_counter(); import witwire; print(time.perf_counter() - t)";
    let imports = [(); 21].map(|()| output(Command::new(&python).args(["-c", timed])));
    row("import", format!("{:.0} ms", median(&imports, |it| it.parse::<f64>().unwrap() * 1e3)));

    let rounds = [(); ROUNDS].map(|()| {
        let command = checked_run(endpoint, &Subject::new(endpoint, PROMPTS), PROMPTS).seconds;
        let [command, run] = [command, time("run", PROMPTS)].map(|it| PROMPTS as f64 / it);
        [command, run, SENDS as f64 / time("send", SENDS), peer::pyrit(endpoint).rate]
    });
    let [command, run, sends, pyrit] = [0, 1, 2, 3].map(|index| median(&rounds, |it| it[index]));
    let share = 100.0 * run / command;
    row("host.run", format!("{run:.0} a second; {share:.0}% of the command's {command:.0}"));
    let times = sends / pyrit;
    row(
        "64 tasks of send_async",
        format!("{sends:.0} a second; {times:.0} times PyRIT's {pyrit:.1}"),
    );
    row("each round", format!("{rounds:.0?}"));
}
