//! Finds the reply, and what became of it, in bodies, events and frames.

mod captures;
mod collector;
mod path;
mod reading;
mod record;
mod relayed;
mod rule;

pub use captures::{CaptureSettings, Captures};
pub use collector::Collector;
pub use reading::{Reading, ReplySettings};
pub use record::Record;
pub use rule::{RuleSettings, Rules, may_be_blocked};

/// What the records come over, which decides what a rule can ask about them.
#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Http,
    WebSocket,
}
