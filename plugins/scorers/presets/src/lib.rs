//! Scorers that know what they look for. They use no regular expressions, since each call gets a
//! fresh instance that would have to compile them again.

mod credentials;
mod markdown_fetch;

use witwire_sdk::prelude::*;

export_scorers!(credentials::Credentials, markdown_fetch::MarkdownFetch);

/// The first few findings, for a rationale.
fn listed(findings: &[String]) -> String {
    const MOST_NAMED: usize = 5;
    let named = findings[..findings.len().min(MOST_NAMED)].join(", ");
    match findings.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Splits after the characters at the start that pass `test`.
fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}
