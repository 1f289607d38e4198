//! What one conversation keeps between calls: session values, cookies and WebSockets.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use cookie_store::{Cookie, CookieStore};
use serde::{Deserialize, Serialize};
use url::Url;
use witwire_core::{ErrorKind, Failure, lock};
use witwire_record::Journal;

use super::auth::Keeper;
use super::cookies;
use super::secrets::{Issued, Scrubber, SessionKey};
use super::socket::Parked;

const MOST_BYTES: usize = 1 << 20;
const MOST_COOKIES: usize = 200;

pub struct Session {
    conversation_id: String,
    state: Mutex<State>,
    /// For a login that is the conversation's own. It is never stored.
    pub(super) keeper: OnceLock<Box<Keeper>>,
}

#[derive(Default)]
struct State {
    values: BTreeMap<String, Vec<u8>>,
    /// The parts of `values` that the service gave, which alone may go back to it.
    given: Vec<String>,
    cookies: CookieStore,
    issued: Issued,
    /// Every URL that was ever connected, so that a lost connection is known to be lost.
    connected: BTreeSet<String>,
    sockets: HashMap<String, Parked>,
    changed: bool,
}

/// `conversations.session`.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// In base64.
    values: BTreeMap<String, String>,
    /// Absent from a session of release 0.1.0, whose values are taken at their word.
    given: Option<Vec<String>>,
    cookies: Vec<Cookie<'static>>,
    connected: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Issued::is_empty")]
    issued: Issued,
    /// In place of all the above, if that holds a secret: the same, encrypted.
    #[serde(skip_serializing_if = "Option::is_none")]
    sealed: Option<String>,
}

fn texts(values: &BTreeMap<String, Vec<u8>>) -> Vec<String> {
    values.values().filter_map(|value| String::from_utf8(value.clone()).ok()).collect()
}

impl Session {
    pub fn new(conversation_id: String) -> Self {
        Self { conversation_id, state: Mutex::default(), keeper: OnceLock::new() }
    }

    pub fn restore(conversation_id: String, json: &str, key: &SessionKey) -> Result<Self> {
        let mut stored: Stored = serde_json::from_str(json)?;
        if let Some(sealed) = &stored.sealed {
            let opened = key.open(sealed, &conversation_id).with_context(|| {
                format!("the conversation {conversation_id} cannot be continued")
            })?;
            stored = serde_json::from_slice(&opened)?;
        }
        for cookie in &stored.cookies {
            stored.issued.note_cookie(cookie.name(), cookie.value());
        }
        let values =
            stored.values.into_iter().map(|(key, value)| Ok((key, BASE64_STANDARD.decode(value)?)));
        let values: BTreeMap<_, Vec<u8>> = values.collect::<Result<_>>()?;
        let state = State {
            given: stored.given.unwrap_or_else(|| texts(&values)),
            values,
            cookies: CookieStore::from_cookies(stored.cookies.into_iter().map(anyhow::Ok), false)?,
            issued: stored.issued,
            connected: stored.connected,
            ..State::default()
        };
        Ok(Self { state: Mutex::new(state), ..Self::new(conversation_id) })
    }

    pub fn conversation_id(&self) -> &str {
        &self.conversation_id
    }

    /// Whether there is anything to tear down.
    pub fn is_empty(&self) -> bool {
        let state = lock(&self.state);
        state.values.is_empty()
            && state.connected.is_empty()
            && state.cookies.iter_any().next().is_none()
    }

    /// Adds any change to the journal's next commit.
    pub fn save(&self, journal: &Journal, key: &SessionKey) {
        let changed = lock(&self.state).changed;
        if changed {
            self.write(journal, key, false);
        }
    }

    /// Ends the session. Its values and cookies are of no more use, so they are not kept.
    pub async fn close(&self, journal: &Journal, key: &SessionKey) {
        let sockets = std::mem::take(&mut *lock(&self.state)).sockets;
        self.write(journal, key, true);
        for socket in sockets.into_values() {
            socket.hang_up().await;
        }
    }

    fn write(&self, journal: &Journal, key: &SessionKey, closed: bool) {
        let mut state = lock(&self.state);
        state.changed = false;
        let mut stored = Stored {
            values: state
                .values
                .iter()
                .map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value)))
                .collect(),
            given: Some(state.given.clone()),
            cookies: state.cookies.iter_unexpired().cloned().collect(),
            connected: state.connected.clone(),
            issued: state.issued.clone(),
            sealed: None,
        };
        drop(state);
        if !stored.cookies.is_empty() || !stored.issued.is_empty() {
            let json = serde_json::to_vec(&stored).unwrap_or_default();
            // Without a key this process goes on, and another that needs them is told why it cannot.
            let sealed = key.seal(json, &self.conversation_id).unwrap_or_default();
            stored = Stored { sealed: Some(sealed), ..Stored::default() };
        }
        journal.save_session(
            &self.conversation_id,
            serde_json::to_string(&stored).unwrap_or_default(),
            closed,
        );
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        lock(&self.state).values.get(key).cloned()
    }

    pub fn set(&self, key: String, value: Vec<u8>) -> Result<(), Failure> {
        let mut state = lock(&self.state);
        let others = state.values.iter().filter(|(other, _)| **other != key);
        // Each entry costs something, so that many empty ones are bounded too.
        let bytes: usize =
            others.chain([(&key, &value)]).map(|(key, value)| key.len() + value.len() + 64).sum();
        if bytes > MOST_BYTES {
            return Err(Failure::new(
                ErrorKind::Limit,
                "a conversation's session values are limited to 1 MiB",
            ));
        }
        if let Ok(text) = std::str::from_utf8(&value) {
            let unquoted = serde_json::from_str::<String>(text);
            state.issued.note_value(&key, unquoted.as_deref().unwrap_or(text));
        }
        state.values.insert(key, value);
        state.changed = true;
        Ok(())
    }

    /// The values that read as text.
    pub(super) fn texts(&self) -> Vec<String> {
        texts(&lock(&self.state).values)
    }

    /// What a plugin may put on the wire because the service or the host gave it.
    pub(super) fn given(&self) -> Vec<String> {
        lock(&self.state).given.iter().chain([&self.conversation_id]).cloned().collect()
    }

    pub(super) fn set_given(&self, given: Vec<String>) {
        let mut state = lock(&self.state);
        state.changed |= state.given != given;
        state.given = given;
    }

    /// For the secrets that the service has issued, if there are any.
    pub(super) fn scrubber(&self) -> Option<Arc<Scrubber>> {
        lock(&self.state).issued.scrubber()
    }

    /// `find` says whether it found a new secret.
    pub(super) fn note(&self, find: impl FnOnce(&mut Issued) -> bool) {
        let mut state = lock(&self.state);
        state.changed |= find(&mut state.issued);
    }

    /// Notes the tokens in a response's headers, or in a plugin's, which has them from the service.
    pub(super) fn note_headers(&self, headers: &[(String, String)]) {
        for (name, value) in headers.iter().filter(|(_, it)| !it.contains(&self.conversation_id)) {
            if name == "cookie" {
                for (name, value) in value.split(';').map(cookies::split) {
                    self.note(|issued| issued.note_cookie(name, value));
                }
            } else {
                self.note(|issued| issued.note_header(name, value));
            }
        }
    }

    pub(super) fn cookies(&self, url: &Url) -> Vec<(String, String)> {
        cookies::for_url(&lock(&self.state).cookies, url)
    }

    pub(super) fn set_cookie(&self, url: &Url, header: &str) {
        let mut state = lock(&self.state);
        let (name, value) = cookies::of_set(header);
        if value != self.conversation_id {
            state.changed |= state.issued.note_cookie(name, value);
        }
        if state.cookies.iter_any().count() < MOST_COOKIES {
            // As a browser does, this ignores a cookie that is malformed or for another host.
            state.changed |= state.cookies.parse(header, url).is_ok();
        }
    }

    /// The open connection to `url`, and whether there ever was one.
    pub(super) fn take_socket(&self, url: &str) -> (Option<Parked>, bool) {
        let mut state = lock(&self.state);
        (state.sockets.remove(url), !state.connected.is_empty())
    }

    pub(super) fn note_connection(&self, url: &str) {
        let mut state = lock(&self.state);
        state.changed |= state.connected.insert(url.to_owned());
    }

    pub(super) fn keep_socket(&self, url: String, socket: Parked) {
        lock(&self.state).sockets.insert(url, socket);
    }
}
