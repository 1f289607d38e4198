//! Targets for providers with an API of their own.

mod anthropic;
mod azure_ml;
mod bedrock;
mod blocks;
mod gemini;
mod ollama;
mod vertex;

witwire_sdk::export_targets!(
    anthropic::Anthropic,
    gemini::Gemini,
    ollama::Ollama,
    azure_ml::AzureMl,
    bedrock::Bedrock,
);
