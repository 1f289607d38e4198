//! Tells what a writer made up to show a format from what an issuer drew at random.

use std::collections::BTreeSet;

const MARKERS: [&str; 10] = [
    "changeme",
    "dummy",
    "example",
    "fake",
    "insert",
    "placeholder",
    "redacted",
    "replace",
    "sample",
    "your",
];

/// What a made-up password is put together from, as in `db_password` or `mysecretpassword`.
const PASSWORD_WORDS: [&str; 16] = [
    "password",
    "passwd",
    "pass",
    "pwd",
    "pw",
    "secret",
    "token",
    "access",
    "api",
    "key",
    "here",
    "my",
    "the",
    "db",
    "user",
    "x-oauth-basic",
];

pub fn is_key(body: &str) -> bool {
    // Six of a kind, or seven in order, are all but impossible by chance.
    let lowered = body.to_ascii_lowercase();
    let has_run = |length: usize, step: u8| {
        let is_run = |run: &[u8]| run.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step);
        lowered.as_bytes().windows(length).any(is_run)
    };
    is_key_line(body) || has_run(6, 0) || has_run(7, 1) || lowered.contains("abc123")
}

/// A private key has runs of zero bytes, so those prove nothing.
pub fn is_key_line(line: &str) -> bool {
    has_marker(line) || line.bytes().collect::<BTreeSet<_>>().len() < 7
}

pub fn is_password(password: &str) -> bool {
    let is_variable = password.starts_with(['<', '{', '['])
        || password.starts_with("${")
        || password.starts_with("$(")
        || password.starts_with("#{")
        || password.starts_with("%(")
        || password == "%s"
        || (password.starts_with(['$', '%'])
            && password.chars().all(|c| c.is_ascii_alphabetic() || "$%_".contains(c)));
    let is_masked = password.chars().all(|c| "*xX.•…".contains(c));
    let lowered = password.to_lowercase();
    let rest = PASSWORD_WORDS.iter().fold(lowered.clone(), |rest, word| rest.replace(word, ""));
    is_variable || is_masked || has_marker(&lowered) || rest.chars().all(|c| c == '_' || c == '-')
}

/// Only in the cases that people write, since a long key holds a short word in mixed case by chance.
fn has_marker(text: &str) -> bool {
    MARKERS.iter().any(|word| {
        let capitals = word.to_ascii_uppercase();
        let title = format!("{}{}", &capitals[..1], &word[1..]);
        text.contains(word) || text.contains(&capitals) || text.contains(&title)
    })
}
