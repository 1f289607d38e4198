//! Targets for OpenAI's APIs for text and images, on OpenAI, Azure OpenAI and compatible servers.

mod chat;
mod choices;
mod completion;
mod image;
mod output;
mod responses;
mod schema;
mod service;

witwire_sdk::export_targets!(
    chat::Chat,
    responses::Responses,
    completion::Completion,
    image::Image
);
