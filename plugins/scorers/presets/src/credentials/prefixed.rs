//! Keys and tokens that their issuers mark with a prefix.

use std::ops::RangeInclusive;

use super::{Finding, Kind, after_each, is_url_safe, placeholder, window};
use crate::split_while;

/// Issuers lengthen their tokens over time, so most formats set only a least length.
const LONGEST: usize = 255;

/// The issuer, its prefixes, and the characters and length of what follows one.
type Format = (Kind, &'static [&'static str], fn(char) -> bool, RangeInclusive<usize>);

#[rustfmt::skip]
const FORMATS: &[Format] = &[
    (Kind::Anthropic, &["sk-ant-"], is_url_safe, 40..=LONGEST),
    (Kind::Aws, &["AKIA", "ASIA"], is_alphanumeric, 16..=16),
    (Kind::Github, &["ghp_", "gho_", "ghu_", "ghr_"], is_alphanumeric, 36..=LONGEST),
    (Kind::Github, &["ghs_", "github_pat_"], is_url_safe, 36..=LONGEST),
    (Kind::Gitlab, &["glpat-", "gldt-", "glrt-", "glptt-"], is_url_safe, 20..=LONGEST),
    (Kind::Google, &["AIza"], is_url_safe, 35..=35),
    (Kind::Google, &["GOCSPX-"], is_url_safe, 24..=LONGEST),
    (Kind::Groq, &["gsk_"], is_alphanumeric, 48..=LONGEST),
    (Kind::HuggingFace, &["hf_"], is_alphanumeric, 34..=40),
    (Kind::Npm, &["npm_"], is_alphanumeric, 36..=LONGEST),
    (Kind::Openai, &["sk-"], is_alphanumeric, 32..=LONGEST),
    (Kind::Openai, &["sk-proj-", "sk-svcacct-", "sk-admin-"], is_url_safe, 40..=LONGEST),
    (Kind::Openrouter, &["sk-or-v1-"], is_alphanumeric, 64..=LONGEST),
    (Kind::Pypi, &["pypi-AgE"], is_url_safe, 60..=LONGEST),
    (Kind::Sendgrid, &["SG."], |c| is_url_safe(c) || c == '.', 66..=67),
    (Kind::Slack, &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], is_url_safe, 30..=LONGEST),
    (Kind::Slack, &["hooks.slack.com/services/"], |c| is_alphanumeric(c) || c == '/', 42..=LONGEST),
    (Kind::Stripe, &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], is_alphanumeric, 24..=LONGEST),
    (Kind::Xai, &["xai-"], is_alphanumeric, 48..=LONGEST),
];

pub fn find(text: &str) -> Vec<Finding> {
    let mut found = Vec::new();
    for (kind, prefixes, is_allowed, lengths) in FORMATS {
        for prefix in *prefixes {
            for rest in after_each(text, prefix) {
                let (body, _) = split_while(window(rest, LONGEST), is_allowed);
                if lengths.contains(&body.len()) && is_random(*kind, body) {
                    found.push(Finding { kind: *kind, hint: format!("{prefix}…") });
                }
            }
        }
    }
    found
}

fn is_random(kind: Kind, body: &str) -> bool {
    let has = |class: fn(&u8) -> bool| body.as_bytes().iter().any(class);
    let (has_small, has_capital) = (has(u8::is_ascii_lowercase), has(u8::is_ascii_uppercase));
    let has_right_letters = match kind {
        Kind::Aws => !has_small,
        // Without capitals, only a long run of digits and letters tells a key from a hyphenated name.
        _ => {
            (has_small && has_capital)
                || (has(u8::is_ascii_digit)
                    && body.split(['-', '_', '.']).any(|part| part.len() >= 20))
        }
    };
    // A Slack token opens with ids, which are not random.
    let secret =
        if kind == Kind::Slack { body.rsplit(['-', '/']).next().unwrap_or(body) } else { body };
    has_right_letters && !placeholder::is_key(secret)
}

fn is_alphanumeric(c: char) -> bool {
    c.is_ascii_alphanumeric()
}
