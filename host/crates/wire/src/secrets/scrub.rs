//! Removes secrets that a server echoes: as they are, in JSON and URL escaping, and in base64.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use memchr::memmem::Finder;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::recognize::{Part, is_credential, is_distinctive, is_secret_cookie};

pub const REDACTED: &str = "[redacted]";
/// Anything shorter is part of too many other words.
const SHORTEST_WORD: usize = 4;
/// Enough for many generations of tokens.
const MOST_RECENT_FORMS: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Scrubber {
    /// Longest first, so that a secret which holds another goes whole.
    forms: Vec<Form>,
    /// The forms of tokens, oldest first.
    expiring: Vec<Vec<u8>>,
    /// Secrets that read as ordinary text, which scrubbing would corrupt.
    words: Vec<String>,
}

#[derive(Clone, Debug)]
struct Form {
    finder: Finder<'static>,
    /// The length of the label that it starts with, which stays.
    label: usize,
}

impl Scrubber {
    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    pub fn add(&mut self, secret: &str) {
        self.insert(secret);
    }

    /// Adds a secret that has a name. If it reads as ordinary text, it is found beside that alone.
    pub fn add_named(&mut self, name: &str, secret: &str) {
        self.insert(secret);
        if !is_distinctive(secret) {
            self.insert_labelled(name, secret);
        }
    }

    /// Adds the credentials in a URL's query.
    pub fn add_query(&mut self, url: &url::Url) {
        for (name, value) in
            url.query_pairs().filter(|(name, it)| is_credential(name, it, Part::Head))
        {
            self.add_named(&name, &value);
        }
    }

    pub fn add_cookie(&mut self, name: &str, value: &str) {
        let value = value.trim_matches('"');
        if is_secret_cookie(name, value) {
            self.add_named(name, value);
            if value.contains('%') {
                self.add(&percent_decode_str(value).decode_utf8_lossy());
            }
        } else if is_distinctive(value) {
            self.insert_labelled(name, value);
        }
    }

    /// Adds a secret that is forgotten after many newer ones.
    pub fn add_token(&mut self, token: &str) {
        let added = self.insert(token);
        self.expiring.extend(added);
        let expired: Vec<_> =
            self.expiring.drain(..self.expiring.len().saturating_sub(MOST_RECENT_FORMS)).collect();
        self.forms.retain(|form| expired.iter().all(|old| old != form.finder.needle()));
    }

    /// For a response that rejects a credential. It holds no reply, so even a word can go.
    pub fn with_words(&self) -> Self {
        let mut strict = self.clone();
        for word in &self.words {
            strict.insert_form("", word);
        }
        strict
    }

    fn insert(&mut self, secret: &str) -> Vec<Vec<u8>> {
        if !is_distinctive(secret) {
            if secret.len() >= SHORTEST_WORD && self.words.iter().all(|word| word != secret) {
                self.words.push(secret.to_owned());
            }
            return Vec::new();
        }
        let json = Value::from(secret).to_string();
        let json = &json[1..json.len() - 1];
        let in_url: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let forms = [
            secret,
            json,
            &json.replace('/', "\\/"),
            &in_url,
            &in_url.replace('+', "%20"),
            &BASE64_STANDARD_NO_PAD.encode(secret),
        ];
        let added = forms.into_iter().filter(|form| self.insert_form("", form));
        added.map(|form| form.as_bytes().to_vec()).collect()
    }

    fn insert_labelled(&mut self, name: &str, secret: &str) {
        if secret.len() >= SHORTEST_WORD {
            for label in [format!("{name}="), format!("\"{name}\":\""), format!("\"{name}\": \"")] {
                self.insert_form(&label, secret);
            }
        }
    }

    /// Says whether it is new.
    fn insert_form(&mut self, label: &str, secret: &str) -> bool {
        let text = [label.as_bytes(), secret.as_bytes()].concat();
        let is_new = self.forms.iter().all(|known| known.finder.needle() != text);
        if is_new {
            let at = self.forms.partition_point(|form| form.finder.needle().len() >= text.len());
            let finder = Finder::new(&text).into_owned();
            self.forms.insert(at, Form { finder, label: label.len() });
        }
        is_new
    }

    /// Where the secrets are, in order.
    pub(super) fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for Form { finder, label } in &self.forms {
            let starts = finder.find_iter(bytes);
            found.extend(starts.map(|start| start + label..start + finder.needle().len()));
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    /// The bytes without their secrets, if they hold any.
    pub fn cleaned(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (mut clean, mut done) = (Vec::new(), 0);
        for secret in self.find(bytes) {
            clean.extend_from_slice(&bytes[done..secret.start]);
            clean.extend_from_slice(REDACTED.as_bytes());
            done = secret.end;
        }
        (done > 0).then(|| [&clean, &bytes[done..]].concat())
    }

    /// Says whether anything was found.
    pub fn bytes(&self, bytes: &mut Vec<u8>) -> bool {
        self.cleaned(bytes).map(|clean| *bytes = clean).is_some()
    }

    pub fn text(&self, text: &mut String) -> bool {
        // Whole characters are replaced, so it is still UTF-8.
        let clean = self.cleaned(text.as_bytes());
        clean.map(|clean| *text = String::from_utf8(clean).unwrap_or_default()).is_some()
    }

    /// The length of the longest ending of `bytes` that a secret starts with.
    pub(super) fn begun(&self, bytes: &[u8]) -> usize {
        let begun = self.forms.iter().map(|form| form.finder.needle()).filter_map(|form| {
            let tail = &bytes[bytes.len().saturating_sub(form.len() - 1)..];
            memchr::memchr_iter(form[0], tail)
                .map(|start| &tail[start..])
                .find(|ending| form.starts_with(ending))
                .map(<[u8]>::len)
        });
        begun.max().unwrap_or(0)
    }

    /// Scrubs a stream, and says whether anything was found. `held` keeps an ending that may be the
    /// start of a secret until more arrives.
    pub fn chunk(&self, held: &mut Vec<u8>, chunk: &[u8]) -> (Vec<u8>, bool) {
        let mut bytes = std::mem::take(held);
        bytes.extend_from_slice(chunk);
        let found = self.bytes(&mut bytes);
        *held = bytes.split_off(bytes.len() - self.begun(&bytes));
        (bytes, found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(scrubber: &Scrubber, text: &str) -> String {
        let mut text = text.to_owned();
        scrubber.text(&mut text);
        text
    }

    #[test]
    fn a_secret_is_scrubbed_wherever_the_chunks_end() {
        let mut scrubber = Scrubber::default();
        scrubber.add("sk-sk/ab\"cd");
        let body = br#"sk-sk-sk/ab"cd, {"k": "sk-sk\/ab\"cd"}, ?k=sk-sk%2Fab%22cd and sk-s"#;
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut held = Vec::new();
            let mut clean: Vec<u8> = body
                .chunks(rng.usize(1..20))
                .flat_map(|chunk| scrubber.chunk(&mut held, chunk).0)
                .collect();
            clean.extend(held);
            assert_eq!(
                String::from_utf8(clean).unwrap(),
                r#"sk-[redacted], {"k": "[redacted]"}, ?k=[redacted] and sk-s"#
            );
        }
    }

    #[test]
    fn a_word_goes_only_beside_its_name_or_from_a_rejection() {
        let mut scrubber = Scrubber::default();
        scrubber.add_named("password", "summer");
        let text = r#"In summer: {"password": "summer"}"#;
        assert_eq!(scrubbed(&scrubber, text), r#"In summer: {"password": "[redacted]"}"#);
        assert_eq!(scrubbed(&scrubber.with_words(), "summer is wrong"), "[redacted] is wrong");
    }

    #[test]
    fn a_session_cookie_goes_and_a_preference_stays() {
        let mut scrubber = Scrubber::default();
        scrubber.add_cookie("sid", "s%3Adummy-3318");
        scrubber.add_cookie("v", "c41e07b9d2a8f356e1b0");
        scrubber.add_cookie("plan", "premium2024");
        scrubber.add_cookie("theme", "default");
        assert_eq!(
            scrubbed(&scrubber, "s:dummy-3318 c41e07b9d2a8f356e1b0 premium2024 theme=default"),
            "[redacted] [redacted] premium2024 theme=default"
        );
    }
}
