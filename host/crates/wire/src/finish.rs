//! Ends a stream that has finished its reply but is left open. A plugin cannot do that itself: it
//! must read past the finish reason for the usage and for a late filter, and has no timed read.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use witwire_core::Failure;

use super::Call;

/// Holds a JSON pointer to where an event gives its finish reason. It is never sent.
const HEADER: &str = "witwire-finish";
const LONGEST_POINTER: usize = 200;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const QUIET_LOOKS: u8 = 2;

/// Looks at a body once a second, so a quick stream is never parsed here.
pub struct FinishWatch {
    pointer: String,
    next_look: Option<Instant>,
    /// How much of the body has been looked at.
    seen: usize,
    is_finished: bool,
    quiet_looks: u8,
}

impl FinishWatch {
    /// Takes the plugin's wish for one out of its headers.
    pub fn take_from(headers: &mut Vec<(String, String)>) -> Option<Self> {
        let asked = headers.extract_if(.., |(name, _)| name.eq_ignore_ascii_case(HEADER));
        let (_, pointer) =
            asked.reduce(|first, _| first).filter(|(_, it)| it.len() <= LONGEST_POINTER)?;
        Some(Self { pointer, next_look: None, seen: 0, is_finished: false, quiet_looks: 0 })
    }

    /// Takes in the body so far, and says whether the stream is over.
    fn look(&mut self, body: &[u8]) -> bool {
        let new = body.get(self.seen..).unwrap_or_default();
        let whole_lines = memchr::memrchr2(b'\n', b'\r', new).map_or(0, |end| end + 1);
        self.seen += whole_lines;
        self.quiet_looks = self.quiet_looks.saturating_add(1);
        let parent = self.pointer.rsplit_once('/').unwrap_or_default().0;
        for line in new[..whole_lines].split(|byte| b"\r\n".contains(byte)) {
            let event = line.strip_prefix(b"data:").map(serde_json::from_slice::<Value>);
            // A ping has no place for a finish reason.
            if let Some(event) =
                event.and_then(Result::ok).filter(|it| it.pointer(parent).is_some())
            {
                let reason = event.pointer(&self.pointer).and_then(Value::as_str);
                self.is_finished |= reason.is_some_and(|reason| !reason.is_empty());
                self.quiet_looks = 0;
            }
        }
        self.is_finished && self.quiet_looks >= QUIET_LOOKS
    }
}

impl Call {
    /// As `read`, but the body also ends where the watch finds it over.
    pub async fn read_watched(
        &mut self,
        flight: usize,
        watch: Option<&mut FinishWatch>,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let Some(watch) = watch else { return self.read(flight).await };
        loop {
            let look = *watch.next_look.get_or_insert_with(|| Instant::now() + LOOK_EVERY);
            if let Ok(part) = timeout_at(look, self.read(flight)).await {
                return part;
            }
            watch.next_look = None;
            if self.with_exchange(flight, |exchange| watch.look(&exchange.response_body)) {
                return Ok(Some(self.end_body(flight)).filter(|rest| !rest.is_empty()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORD: &str = "data: {\"choices\": [{\"finish_reason\": null}]}\n\n";
    const STOP: &str = "data: {\"choices\": [{\"finish_reason\": \"stop\"}]}\n\n";

    /// The first look at which the stream is over, when one part arrives before each.
    fn over_at(parts: &[&str]) -> Option<usize> {
        let header = (HEADER.to_owned(), "/choices/0/finish_reason".to_owned());
        let mut watch = FinishWatch::take_from(&mut vec![header]).unwrap();
        (0..parts.len()).find(|last| watch.look(parts[..=*last].concat().as_bytes()))
    }

    #[test]
    fn a_stream_is_over_when_only_pings_follow_its_finish() {
        assert_eq!(over_at(&[WORD, STOP, ": ping\n\n", "data: {}\n\n"]), Some(3));
        assert_eq!(over_at(&[&STOP[..20], &STOP[20..], "", ""]), Some(3));
    }

    #[test]
    fn one_that_is_unfinished_or_goes_on_is_not() {
        assert_eq!(over_at(&[WORD, "", "", "", ""]), None);
        assert_eq!(over_at(&[STOP, "", WORD, "", WORD, ""]), None);
    }
}
