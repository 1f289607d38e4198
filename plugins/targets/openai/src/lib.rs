//! Targets for OpenAI's three text APIs, on OpenAI, Azure OpenAI and compatible servers.

mod chat;
mod choices;
mod completion;
mod output;
mod responses;
mod schema;
mod service;

witwire_sdk::export_targets!(chat::Chat, responses::Responses, completion::Completion);
