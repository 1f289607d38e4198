//! The finish reasons of filters. Proxies pass one API's reason on in another's form.

const REASONS: [&str; 18] = [
    "content_filter",
    // Anthropic's classifiers. When the model itself declines, the turn ends as usual.
    "refusal",
    // Bedrock
    "content_filtered",
    "guardrail_intervened",
    // Gemini
    "safety",
    "recitation",
    "language",
    "blocklist",
    "prohibited_content",
    "spii",
    "model_armor",
    "escalation",
    "jailbreak",
    "image_safety",
    "image_recitation",
    "image_prohibited_content",
    // Z.ai and Cohere
    "sensitive",
    "error_toxic",
];

/// Gemini's compatible API adds a detail, as in `content_filter: RECITATION`.
pub fn is_filter_reason(reason: &str) -> bool {
    let name = reason.split_once(':').map_or(reason, |(name, _)| name);
    REASONS.iter().any(|known| known.eq_ignore_ascii_case(name))
}
