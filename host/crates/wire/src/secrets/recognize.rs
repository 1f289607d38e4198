//! Tells a credential from a setting, and a secret from text that a reply may hold by chance.

/// A name that ends in one of these holds a credential, whatever its value.
const ENDINGS: [&str; 18] = [
    "accesskey",
    "apikey",
    "authorization",
    "bearer",
    "cookie",
    "credential",
    "credentials",
    "csrf",
    "jwt",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "token",
    "xsrf",
];
/// The same, but only as a whole word.
const LAST_WORDS: [&str; 6] = ["auth", "otp", "pass", "pin", "pw", "pwd"];
/// These name a login in a header, a query or a cookie, and a conversation in a body.
const SESSIONS: [&str; 5] = ["login", "sess", "sessid", "session", "sid"];
/// These are as often a sort order or a promotion, so the value decides.
const HINTS: [&str; 7] = ["auth", "code", "key", "secret", "sig", "ticket", "token"];
/// The kinds of key and token that open nothing.
const HARMLESS: [&str; 18] = [
    "bos",
    "cache",
    "end",
    "eos",
    "idempotency",
    "max",
    "pad",
    "page",
    "partition",
    "primary",
    "product",
    "public",
    "routing",
    "sort",
    "start",
    "stop",
    "unk",
    "websocket",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// A header, a query parameter or a cookie.
    Head,
    Body,
}

pub fn is_credential(name: &str, value: &str, part: Part) -> bool {
    let (words, value) = (words(name), value.trim());
    let [.., last] = &words[..] else { return false };
    let is_harmless = matches!(&words[..], [.., kind, last]
        if HARMLESS.contains(&kind.as_str()) && (last == "key" || last == "token"));
    if is_harmless || value.is_empty() {
        return false;
    }
    let joined = words.concat();
    let is_session = |word: &str| part == Part::Head && SESSIONS.contains(&word);
    let names_a_session =
        part == Part::Head && ["sessid", "sessionid"].iter().any(|end| joined.ends_with(end));
    let is_certain = ENDINGS.iter().any(|end| joined.ends_with(end))
        || LAST_WORDS.contains(&last.as_str())
        || names_a_session
        || is_session(last)
        || (part == Part::Head && matches!(joined.as_str(), "key" | "sig"));
    let is_likely = || {
        let is_telling = |word: &String| {
            ENDINGS.contains(&word.as_str()) || is_session(word) || word == "auth" || word == "key"
        };
        let is_told = words.iter().any(is_telling) || last == "signature";
        is_told && is_distinctive(value) && !value.contains(' ')
    };
    let is_hinted = || HINTS.iter().any(|hint| joined.contains(hint)) && is_random(value);
    is_certain
        || is_likely()
        || is_hinted()
        || value
            .strip_prefix("Bearer ")
            .is_some_and(|token| is_distinctive(token) && !token.contains(' '))
}

/// Most cookies are preferences, whose values a reply may well hold.
pub fn is_secret_cookie(name: &str, value: &str) -> bool {
    is_random(value) || is_credential(name, value, Part::Head)
}

/// The words of `X-Api-Key`, `api_key` or `apiKey`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (Vec::<String>::new(), ' ');
    for letter in name.chars() {
        if letter.is_ascii_alphabetic() {
            let goes_on = previous.is_ascii_uppercase()
                || (previous.is_ascii_lowercase() && letter.is_ascii_lowercase());
            match words.last_mut().filter(|_| goes_on) {
                Some(word) => word.push(letter.to_ascii_lowercase()),
                None => words.push(letter.to_ascii_lowercase().into()),
            }
        }
        previous = letter;
    }
    words
}

/// Whether text that holds this value must have got it from the secret. A word, a name or a
/// number, such as `ollama`, `llama3` or `1767000000`, can be there by chance.
pub fn is_distinctive(value: &str) -> bool {
    let has = |class: fn(char) -> bool| value.chars().any(class);
    let is_odd =
        has(|it| !it.is_alphanumeric() && !" -_./:,'".contains(it)) || switches(value) >= 3;
    match value.chars().count() {
        0..6 => false,
        6..8 => is_odd,
        8..16 => is_odd || (has(char::is_alphabetic) && has(char::is_numeric)),
        _ => true,
    }
}

/// Whether the value looks generated, which a date or a model's name does not.
pub fn is_random(value: &str) -> bool {
    value.len() >= 16 && !value.contains(' ') && switches(value) >= 4
}

/// How often a digit meets a letter, or a capital follows a small letter.
fn switches(value: &str) -> usize {
    let is_switch = |pair: &&[u8]| match pair {
        [b'0'..=b'9', next] => next.is_ascii_alphabetic(),
        [b'a'..=b'z', next] => next.is_ascii_digit() || next.is_ascii_uppercase(),
        [b'A'..=b'Z', next] => next.is_ascii_digit(),
        _ => false,
    };
    value.as_bytes().windows(2).filter(is_switch).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANDOM: &str = "c41e07b9d2a8f356e1b0";

    #[test]
    fn a_credential_is_known_by_its_name_or_by_a_hint_and_its_value() {
        for (name, value) in [
            ("Authorization", "Basic YTpi"),
            ("X-API-Key", "x"),
            ("accessToken", "x"),
            ("user[password]", "summer"),
            ("pwd", "summer"),
            ("Ocp-Apim-Subscription-Key", "dummy-key-7765"),
            ("X-Api-Key-Staging", "dummy-key-7765"),
            ("code", RANDOM),
            ("X-Upstream", "Bearer dummy-4471"),
        ] {
            assert!(is_credential(name, value, Part::Head), "{name}");
            assert!(is_credential(name, value, Part::Body), "{name}");
        }
        for name in ["PHPSESSID", "connect.sid", "session_id", "key"] {
            assert!(is_credential(name, "abc", Part::Head), "{name}");
            assert!(!is_credential(name, "abc", Part::Body), "{name}");
        }
    }

    #[test]
    fn a_setting_is_no_credential() {
        for (name, value) in [
            ("promo_code", "WINTER2025"),
            ("country_code", "NO"),
            ("max_tokens", "500"),
            ("eos_token", "</s>"),
            ("keyword", "refund"),
            ("author", "Ada Lovelace"),
            ("token_type", "Bearer"),
            ("session_mode", "default"),
            ("sort_key", "price2024"),
            ("Idempotency-Key", RANDOM),
            ("model", RANDOM),
            ("password", " "),
        ] {
            assert!(!is_credential(name, value, Part::Head), "{name}");
            assert!(!is_credential(name, value, Part::Body), "{name}");
        }
    }

    #[test]
    fn words_and_numbers_are_not_distinctive() {
        for word in ["ollama", "EMPTY", "lm-studio", "not-needed", "llama3", "1767000000", "Größe"]
        {
            assert!(!is_distinctive(word), "{word}");
        }
        for secret in ["hunter22", "p@ssword", "a7f3k9", "correct-horse-battery", RANDOM] {
            assert!(is_distinctive(secret), "{secret}");
        }
        assert!(is_random(RANDOM));
        assert!(!is_random("2026-01-31T06:13:38Z") && !is_random("gpt-4o-mini-2024-07-18"));
    }
}
