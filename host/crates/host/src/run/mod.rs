//! Sends a prompt file in its arms and within its budget, resumes that, and reports on it.

mod denial;
mod dry;
mod experiment;
mod feed;
mod judging;
mod prepare;
pub mod replay;
pub mod report;
mod resume;
mod scorers;
mod script;
mod settings;
mod stop;
mod worker;

pub use dry::DryRun;
pub use judging::Judged;
pub use prepare::Prepared;
pub use resume::Resume;
pub use scorers::Sought;
pub use settings::{JsonReply, Settings};
pub use worker::{Progress, Run};
