//! Prompt sets, arms, budgets, resume, reports, discovery and plugin checks.

pub mod audit;
pub mod check;
mod denial;
mod dry;
mod experiment;
mod feed;
pub mod info;
mod judging;
pub mod messages;
mod prepare;
pub mod probe;
pub mod prompts;
pub mod report;
pub mod scaffold;
mod scorers;
mod script;
mod settings;
mod stop;
mod subject;
mod worker;

pub use dry::DryRun;
pub use prepare::Prepared;
pub use scorers::rescore;
pub use settings::{JsonReply, Recipe, Settings};
pub use worker::{Progress, Worker};
