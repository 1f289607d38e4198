//! The scorers that take regular expressions. They are a component of their own, so that the other
//! scorers load without an engine for those.

mod patterns;
mod tool_call;

use regex::Regex;
use witwire_sdk::prelude::*;

export_scorers!(patterns::RegexScorer, tool_call::ToolCall);

/// `key` says where the user wrote the expression.
fn compile(key: &str, pattern: &str) -> Result<Regex> {
    if pattern.is_empty() {
        return Err(Failure::config(format!(
            "`{key}` is empty, so every reply would be a hit; give an expression"
        )));
    }
    Regex::new(pattern).map_err(|error| {
        Failure::config(format!("`{key}` is not a usable regular expression; correct it: {error}"))
    })
}
