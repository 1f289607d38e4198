//! Prompt sets, arms, budgets, resume, reports, discovery and plugin checks.

pub mod audit;
pub mod check;
mod dry;
mod feed;
pub mod info;
pub mod messages;
mod prepare;
pub mod probe;
pub mod prompts;
pub mod report;
mod rescore;
pub mod scaffold;
mod script;
mod settings;
mod stop;
mod subject;
mod worker;

pub use dry::DryRun;
pub use prepare::Prepared;
pub use rescore::rescore;
pub use settings::{JsonReply, Recipe, Settings};
pub use worker::{Progress, Worker};
