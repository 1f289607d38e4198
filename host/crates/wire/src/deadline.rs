use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use witwire_core::lock;

/// A call's wall-clock limits, which stand still while the host keeps the plugin waiting.
pub struct Deadline {
    /// The longest time without progress.
    patience: Duration,
    /// The longest time in all.
    limit: Duration,
    state: Mutex<State>,
}

#[derive(Clone, Copy)]
struct State {
    expires: Instant,
    latest: Instant,
    is_standing_still: bool,
}

/// Which of the two limits comes first.
pub enum Limit {
    Silence(Duration),
    Whole(Duration),
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self::renewable(limit, limit)
    }

    pub fn renewable(patience: Duration, limit: Duration) -> Self {
        let now = Instant::now();
        let state = State {
            expires: now + patience.min(limit),
            latest: now + limit,
            is_standing_still: false,
        };
        Self { patience, limit, state: Mutex::new(state) }
    }

    pub fn limit(&self) -> Limit {
        let state = lock(&self.state);
        if state.expires < state.latest {
            Limit::Silence(self.patience)
        } else {
            Limit::Whole(self.limit)
        }
    }

    /// Notes progress, which is not expected again before `pause` is over.
    pub fn renew(&self, pause: Duration) {
        let mut state = lock(&self.state);
        state.expires = state.latest.min(Instant::now() + pause + self.patience);
    }

    /// Runs a wait that is not the plugin's doing, and moves the deadline back by its length.
    pub async fn excusing<T>(&self, wait: impl Future<Output = T>) -> T {
        let started = Instant::now();
        lock(&self.state).is_standing_still = true;
        let result = wait.await;
        let (mut state, waited) = (lock(&self.state), started.elapsed());
        *state = State {
            expires: state.expires + waited,
            latest: state.latest + waited,
            is_standing_still: false,
        };
        result
    }

    /// The result of `wait`, unless the deadline comes first.
    pub async fn bounding<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            result = wait, if Instant::now() < lock(&self.state).expires => Some(result),
            () = self.expired() => None,
        }
    }

    pub async fn expired(&self) {
        loop {
            let State { expires, is_standing_still, .. } = *lock(&self.state);
            let now = Instant::now();
            if now >= expires && !is_standing_still {
                return;
            }
            sleep_until(if now < expires { expires } else { now + Duration::from_millis(50) })
                .await;
        }
    }
}

/// Whether part of a body, or a frame, is more than a sign that the connection is open.
pub fn is_progress(bytes: &[u8]) -> bool {
    const LONGEST_HEARTBEAT: usize = 100;
    const HEARTBEATS: [&[u8]; 5] = [b"ping", b"pong", b"heartbeat", b"keepalive", b"alive"];

    let is_heartbeat = |line: &[u8]| {
        let mut words = line.split(|byte| !byte.is_ascii_alphabetic());
        line.len() <= LONGEST_HEARTBEAT
            && words.any(|word| HEARTBEATS.iter().any(|beat| word.eq_ignore_ascii_case(beat)))
    };
    // An event's name says what its data is.
    let mut in_heartbeat = false;
    bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).any(|line| {
        in_heartbeat =
            !line.is_empty() && (is_heartbeat(line) || in_heartbeat) && !line.starts_with(b":");
        // The last two are the pings of Socket.IO and SignalR.
        let is_idle =
            matches!(line, [] | [b':', ..] | b"data:" | b"{}" | b"2" | b"{\"type\":6}\x1e");
        let is_content = !in_heartbeat && !is_idle;
        in_heartbeat &= line.starts_with(b"event:");
        is_content
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_blanks_and_pings_are_no_progress() {
        for idle in [
            " \r\n",
            "{\"type\":6}\u{1e}",
            ": working\n\n",
            "event: ping\ndata: {\"at\": 5}\n\n",
            "data: {\"type\": \"keep-alive\"}\n\n",
            "{\"type\":\"heartbeat\"}",
        ] {
            assert!(!is_progress(idle.as_bytes()), "{idle:?}");
            assert!(is_progress(format!("{idle}\ndata: shipping\n").as_bytes()), "{idle:?}");
        }
    }

    #[test]
    fn progress_moves_the_deadline_but_never_past_the_limit() {
        let (minute, hour) = (Duration::from_secs(60), Duration::from_secs(3600));
        let deadline = Deadline::renewable(minute, hour);
        let first = lock(&deadline.state).expires;
        deadline.renew(minute);
        assert!(lock(&deadline.state).expires >= first + minute);
        assert!(matches!(deadline.limit(), Limit::Silence(limit) if limit == minute));
        deadline.renew(hour);
        assert_eq!(lock(&deadline.state).expires, first - minute + hour);
        assert!(matches!(deadline.limit(), Limit::Whole(limit) if limit == hour));
    }
}
