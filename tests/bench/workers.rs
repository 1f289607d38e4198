//! The time for one worker and for four to finish a stored run on PostgreSQL.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::endpoint::{Endpoint, Model, USUAL};
use crate::subject::Subject;
use crate::{IN_FLIGHT, row};

pub fn measure() {
    const PROMPTS: u64 = 100 * IN_FLIGHT;
    let Ok(memory) = std::env::var("WITWIRE_BENCH_POSTGRES") else {
        return row(
            "four workers against one",
            "skipped: set WITWIRE_BENCH_POSTGRES to a database's URL".into(),
        );
    };
    let endpoint = Endpoint::start(Model { delay: Duration::from_millis(200), ..USUAL });
    let [one, four] = [1, 4].map(|workers| {
        let subject = Subject::new(&endpoint, PROMPTS);
        let in_flight = IN_FLIGHT.to_string();
        subject.json(&[
            "run",
            "bot",
            "--prompts",
            "prompts.txt",
            "-c",
            "base64",
            "--concurrency",
            &in_flight,
            "--max-calls",
            "0",
            "--memory",
            &memory,
        ]);
        // A budget that does not bind, since the run was stored with none left.
        let (started, resume) =
            (Instant::now(), ["resume", "--max-calls", "1000000", "--memory", &memory]);
        let children: Vec<_> = (0..workers)
            .map(|_| subject.command(&resume).stderr(Stdio::null()).spawn().unwrap())
            .collect();
        children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(endpoint.take_requests(), PROMPTS);
        PROMPTS as f64 / seconds
    });
    row(
        "four workers against one, 200 ms for each reply",
        format!("{four:.0} against {one:.0} a second; {:.2} times", four / one),
    );
}
