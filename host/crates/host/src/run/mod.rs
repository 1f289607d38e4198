//! Sends a prompt file in its arms and within its budget, and resumes that.

mod denial;
mod dry;
pub(crate) mod experiment;
mod feed;
mod judging;
mod prepare;
pub mod replay;
mod resume;
mod scorers;
mod script;
mod settings;
mod stop;
mod upkeep;
mod worker;

pub use dry::DryRun;
pub use judging::Judged;
pub use prepare::Prepared;
pub use resume::Resume;
pub use scorers::Sought;
pub(crate) use script::Script;
pub use settings::{DEFAULT_CONCURRENCY, JsonReply, MOST_IN_FLIGHT, MOST_REPEATS, Settings};
pub use worker::{Progress, Run};
