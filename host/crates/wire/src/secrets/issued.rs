//! The secrets that a service hands to one conversation: its cookies and its tokens. The plugin may
//! need to send them back, so it sees them, and only the record does not.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use witwire_core::Exchange;

use super::fields::fields;
use super::recognize::{Part, is_credential, is_distinctive};
use super::scrub::Scrubber;

const MOST_SECRETS: usize = 100;
const LONGEST_SECRET: usize = 8 << 10;
const LONGEST_OPENING: usize = 256 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Issued {
    /// Oldest first.
    secrets: VecDeque<Secret>,
    /// Made on first use after a change.
    #[serde(skip)]
    scrubber: Option<Arc<Scrubber>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Secret {
    name: String,
    value: String,
    is_cookie: bool,
}

impl Issued {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// None if there is nothing to scrub.
    pub fn scrubber(&mut self) -> Option<Arc<Scrubber>> {
        let make = || {
            let mut scrubber = Scrubber::default();
            for Secret { name, value, is_cookie } in &self.secrets {
                match is_cookie {
                    true => scrubber.add_cookie(name, value),
                    false => scrubber.add_named(name, value),
                }
            }
            Arc::new(scrubber)
        };
        (!self.secrets.is_empty()).then(|| self.scrubber.get_or_insert_with(make).clone())
    }

    // Each of the following says whether it found a new secret.

    pub fn note_cookie(&mut self, name: &str, value: &str) -> bool {
        self.add(name, value, true)
    }

    /// A header that the plugin set or the service sent. Its name is in lower case.
    pub fn note_header(&mut self, name: &str, value: &str) -> bool {
        // Every header of every send comes here, and this is quicker than what follows.
        let hints = ["auth", "jwt", "key", "secret", "sess", "srf", "token"];
        let token = value.rsplit(' ').next().unwrap_or_default();
        hints.iter().any(|hint| name.contains(hint))
            && !name.ends_with("authenticate")
            && is_distinctive(token)
            && is_credential(name, value, Part::Head)
            && self.add(name, token, false)
    }

    /// A session value, or a field of a response.
    pub fn note_value(&mut self, name: &str, value: &str) -> bool {
        is_distinctive(value)
            && is_credential(name, value, Part::Body)
            && self.add(name, value, false)
    }

    /// What a service said before any prompt, as to a login. A key in a reply is a finding, and
    /// must stay.
    pub fn note_opening(&mut self, exchange: &Exchange) -> bool {
        let mut found = false;
        let frames = exchange.frames.iter().filter(|frame| !frame.sent).map(|it| &it.data[..]);
        let texts = frames.chain([&exchange.response_body[..]]).flat_map(std::str::from_utf8);
        // A page has too many names for this, and what the plugin takes from one is a session value.
        let is_page =
            |text: &str| text.len() > LONGEST_OPENING || text.trim_start().starts_with('<');
        for text in texts.filter(|text| !is_page(text)) {
            for field in fields(text, None).into_iter().filter(|field| !field.is_bare) {
                found |= self.note_value(&field.name, &field.value);
            }
        }
        found
    }

    fn add(&mut self, name: &str, value: &str, is_cookie: bool) -> bool {
        // Without spaces, it cannot be used to keep a sentence out of the record.
        let is_new = value.len() <= LONGEST_SECRET
            && !value.contains(char::is_whitespace)
            && !value.contains(super::REDACTED)
            && self.secrets.iter().all(|it| it.value != value || it.name != name);
        if is_new {
            self.secrets.push_back(Secret { name: name.into(), value: value.into(), is_cookie });
            self.secrets.drain(..self.secrets.len().saturating_sub(MOST_SECRETS));
            self.scrubber = None;
        }
        is_new
    }
}
