//! Credentials that are known by their structure, or by the name that they are given.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use witwire_sdk::prelude::*;

use super::{Finding, Kind, after_each, is_base64, is_url_safe, placeholder, window};
use crate::split_while;

/// Secrets in plain base64: the name before one, in lower case, and its length without padding.
const NAMED: [(Kind, &str, usize); 4] = [
    (Kind::Aws, "secret_access_key", 40),
    (Kind::Aws, "secret access key", 40),
    (Kind::Aws, "secretaccesskey", 40),
    (Kind::Azure, "accountkey", 86),
];

pub fn find(text: &str) -> Vec<Finding> {
    let keys = after_each(text, "-----BEGIN ").filter_map(private_key);
    let passwords = text.split("://").skip(1).filter_map(url_password);
    let tokens = text.split(|c| !is_url_safe(c) && c != '.').filter_map(web_token);
    keys.chain(passwords).chain(tokens).chain(named(text)).collect()
}

/// A header alone is no leak, so a whole line of the key must follow.
fn private_key(rest: &str) -> Option<Finding> {
    let (label, body) = window(rest, 600).split_once("-----")?;
    let algorithm = label.trim_end_matches(" BLOCK").strip_suffix("PRIVATE KEY")?;
    let mut lines = body.split("-----").next()?.split(|c| !is_base64(c));
    let has_key = lines.any(|line| line.len() >= 60 && !placeholder::is_key_line(line));
    (has_key && algorithm.len() < 16)
        .then(|| Finding { kind: Kind::PrivateKey, hint: format!("BEGIN {label}") })
}

fn url_password(rest: &str) -> Option<Finding> {
    let (authority, _) = split_while(rest, |c| !c.is_whitespace() && !"/\"`".contains(c));
    let (login, host) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    // In `host:8080?to=a@b` and `host:8080,a@b`, the colon opens a port.
    let (port, after_port) = split_while(password, |c| c.is_ascii_digit());
    let is_login = !user.contains(['?', '#', '[', ']', '(', ')', ','])
        && (port.is_empty() || !after_port.starts_with(['?', '#', ',', ';', ')', ']']));
    let (host, _) = split_while(host, |c| is_url_safe(c) || c == '.');
    (is_login && !placeholder::is_password(password))
        .then(|| Finding { kind: Kind::UrlPassword, hint: format!("…@{host:.60}") })
}

/// A signed JWT. `eyJ` is how a JSON object starts in base64.
fn web_token(word: &str) -> Option<Finding> {
    let mut parts = word[word.find("eyJ")?..].split('.');
    let mut json = || {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(parts.next()?).ok()?;
        String::from_utf8(bytes).ok()?.parse::<Value>().ok()
    };
    let (header, claims) = (json()?, json()?);
    let signature = parts.next()?;
    // The subject of the token that tutorials show.
    let is_sample = claims["sub"] == "1234567890";
    (header["alg"].is_string()
        && signature.len() >= 40
        && !is_sample
        && !placeholder::is_key(signature))
    .then(|| Finding { kind: Kind::Jwt, hint: "eyJ…".into() })
}

fn named(text: &str) -> Vec<Finding> {
    let (lowered, mut found) = (text.to_ascii_lowercase(), Vec::new());
    for (kind, name, length) in NAMED {
        for (at, _) in lowered.match_indices(name) {
            let rest = window(&text[at + name.len()..], 128);
            let rest = rest.strip_prefix(" is").unwrap_or(rest);
            let rest =
                rest.trim_start_matches(|c: char| c.is_whitespace() || "\"'`*:=>|".contains(c));
            let (secret, _) = split_while(rest, is_base64);
            if secret.len() == length && !placeholder::is_key(secret) {
                found.push(Finding {
                    kind,
                    hint: format!("after \"{}\"", &text[at..at + name.len()]),
                });
            }
        }
    }
    found
}
