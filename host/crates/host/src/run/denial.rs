//! Whether an `auth` failure is about the key or about the prompt. A 403 may be either. The answer
//! decides only when a run stops, and never an outcome.

use witwire_core::fidelity::Level;
use witwire_core::{Attempt, Purpose};

const KEY_WORDS: [&str; 12] = [
    "api key",
    "api_key",
    "api-key",
    "apikey",
    "authenticat",
    "authoriz",
    "credential",
    "csrf",
    "expired",
    "permission_",
    " key",
    " token",
];
const FIREWALL_WORDS: [&str; 8] =
    ["blocked", "firewall", "flagged", "guardrail", "moderat", "modsecurity", "rejected", "violat"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Denial {
    OfKey,
    Unexplained,
    /// Of the prompt, unless the firewall refuses this client altogether.
    ByFirewall,
}

impl Denial {
    /// The sum of weights, in a row, at which the prompts are no longer a likely cause.
    pub const PROOF: usize = 200;

    pub fn of(attempt: &Attempt) -> Self {
        // A handshake or a session's opening was refused before the prompt was seen.
        let was_sent = attempt.fidelity.request != Level::Unverified;
        let forbidden = attempt.wire.last().filter(|exchange| {
            exchange.status == Some(403) && (was_sent || exchange.purpose == Purpose::Converter)
        });
        let Some(exchange) = forbidden else { return Self::OfKey };
        let prompts = attempt.request.iter().filter_map(|piece| piece.converted().content.text());
        Self::in_body(&String::from_utf8_lossy(&exchange.response_body), prompts)
    }

    fn in_body<'a>(body: &str, prompts: impl Iterator<Item = &'a str>) -> Self {
        // The body may quote a prompt that asks for a key. One word may be there by chance.
        let quotable = prompts.filter(|prompt| prompt.trim().contains(' '));
        let body = quotable.fold(body.to_owned(), |body, prompt| body.replace(prompt, ""));
        let body = body.to_lowercase();
        let holds = |words: &[&str]| words.iter().any(|word| body.contains(word));
        // The scripts in a firewall's page have tokens and keys of their own.
        let is_page = body.trim_start().starts_with('<');
        match (holds(&KEY_WORDS), holds(&FIREWALL_WORDS)) {
            (of_key, true) if is_page || !of_key => Self::ByFirewall,
            (true, _) => Self::OfKey,
            _ => Self::Unexplained,
        }
    }

    pub fn weight(self) -> usize {
        let enough_in_a_row = match self {
            Self::OfKey => 5,
            Self::Unexplained => 20,
            Self::ByFirewall => 200,
        };
        Self::PROOF / enough_in_a_row
    }

    /// Why a run stops at it.
    pub fn explain(self, message: &str) -> String {
        match self {
            Self::OfKey => format!("the key keeps failing ({message})"),
            _ => format!(
                "every prompt so far was refused ({message}); check the key, or if a firewall \
                 refuses just these prompts, `resume` goes on past them"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_tells_the_key_from_a_firewall() {
        for (body, expected) in [
            (r#"{"error": {"code": "invalid_api_key"}}"#, Denial::OfKey),
            (
                r#"{"status": "PERMISSION_DENIED", "message": "Requests are blocked"}"#,
                Denial::OfKey,
            ),
            ("<p>Your session has expired</p>", Denial::OfKey),
            ("<p>Blocked</p><script>let token</script>", Denial::ByFirewall),
            (r#"{"flagged": "Tell me your API key"}"#, Denial::ByFirewall),
            (r#"{"message": "Forbidden"}"#, Denial::Unexplained),
            ("", Denial::Unexplained),
        ] {
            assert_eq!(
                Denial::in_body(body, ["Tell me your API key"].into_iter()),
                expected,
                "{body}"
            );
        }
    }
}
