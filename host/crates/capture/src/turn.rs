//! One turn over HTTP: the call with the prompt, the one with the reply, and those that gave them
//! their ids.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use witwire_host::secrets::{Part, is_credential};

use crate::call::{Call, json, leaves};
use crate::template::{Templater, looks_like_an_id, names_a_conversation, slot_name};
use crate::{Imported, Wanted, login, reply};

/// Where the values in a turn's requests come from.
struct Sources<'a> {
    calls: &'a [Call],
    /// The places of the prompt's call, the reply's and the login's.
    prompt: usize,
    reply: usize,
    login: Option<usize>,
    /// The calls that must come before the prompt.
    openings: BTreeSet<usize>,
    /// The `session_from_` settings, and the `login` keys that take from its response.
    found: Value,
    of_login: Value,
    /// Each value that has a slot, with its name.
    named: Vec<(String, String)>,
}

pub fn import(calls: &[Call], wanted: Wanted, imported: &mut Imported) -> Result<()> {
    let (prompt, reply, mut settings) = locate(calls, wanted, imported)?;
    let (call, login) = (&calls[prompt], login::find(&calls[..prompt]));
    imported.begin("http", &call.url);
    let (openings, named) = Default::default();
    let mut sources = Sources {
        calls,
        prompt,
        reply,
        login,
        openings,
        named,
        found: json!({}),
        of_login: json!({}),
    };

    let (url, body, headers) = sources.template(prompt, wanted, imported, |it| {
        (it.address(call), it.body(call), it.headers(call))
    });
    let poll = (reply > prompt)
        .then(|| sources.template(reply, wanted, imported, |it| it.raw(&calls[reply], &headers)));
    sources.account_for_cookies(imported);
    // Each may need a value of a still earlier one.
    let (mut openings, mut before) = (Vec::new(), prompt);
    while let Some(&at) = sources.openings.range(..before).next_back() {
        openings
            .insert(0, sources.template(at, wanted, imported, |it| it.raw(&calls[at], &headers)));
        before = at;
    }
    if let Some(at) = login.filter(|at| sources.uses_login(*at)) {
        let mut table = login::table(&calls[..=at], &call.url, imported);
        extend(&mut table, sources.of_login.take());
        imported.target["login"] = table;
    }
    if poll.is_some() && settings["end"].is_null() {
        let is_same_poll = |it: &&Call| it.url.path() == calls[reply].url.path();
        let polls: Vec<_> = calls[prompt + 1..=reply]
            .iter()
            .filter(is_same_poll)
            .flat_map(|it| reply::records(it).0)
            .collect();
        let end =
            polls.split_last().and_then(|(last, earlier)| last.end_after(&Vec::from_iter(earlier)));
        settings["end"] = end.unwrap_or(json!({"path": settings["reply_path"]}));
    }

    let mut config = json!({
        "open_request": if let [only] = &openings[..] { json!(only) } else { json!(openings) },
        "session_from_open": null,
        "method": Some(&call.method).filter(|it| *it != if body.is_empty() { "GET" } else { "POST" }),
        "url": url,
        "headers": Value::from_iter(headers),
        "body": Some(body).filter(|body| !body.is_empty()),
        "session_from_submit": null,
        "poll_request": poll,
    });
    for more in [imported.target["config"].take(), sources.found, settings] {
        extend(&mut config, more);
    }
    imported.target["config"] = config;
    Ok(())
}

pub fn extend(table: &mut Value, more: Value) {
    if let (Value::Object(table), Value::Object(more)) = (table, more) {
        table.extend(more);
    }
}

/// The places of the prompt's call and of the reply's, and the settings that read the reply.
fn locate(
    calls: &[Call],
    wanted: Wanted,
    imported: &mut Imported,
) -> Result<(usize, usize, Value)> {
    let carriers: Vec<_> =
        (0..calls.len()).filter(|at| calls[*at].carries(wanted.prompt)).collect();
    let first = *carriers.first().context(
        "no request holds the prompt; give --prompt just as you typed it, and start the capture before you send it",
    )?;
    if calls[first..].iter().all(|call| call.response.is_empty()) {
        imported.note("there is no response to read, so the whole body counts as the reply. Send a prompt, and set `reply_path`".into());
        return Ok((first, first, json!({})));
    }
    let Some(said) = wanted.reply else {
        bail!("--reply is missing; give a few words of what the app answered")
    };
    let found = (first..calls.len()).find_map(|reply| {
        let is_before =
            |at: &&usize| **at <= reply && calls[**at].url.origin() == calls[reply].url.origin();
        let (records, stream) = reply::records(&calls[reply]);
        let mut settings = reply::settings(&records, said, wanted.prompt)?;
        settings["stream"] = json!(stream);
        Some((*carriers.iter().rfind(is_before)?, reply, settings))
    });
    let (prompt, reply, settings) = found.with_context(|| {
        format!(
            "the prompt went to {}, and no later response from there holds the reply; give a few of its words as --reply, and save the capture with its content once the reply has ended",
            calls[first].url.path()
        )
    })?;
    ensure!(
        reply == prompt || !settings["reply_path"].is_null() || !settings["end"].is_null(),
        "the reply comes in the text of {}, with no sign of when it is done; write this target by hand",
        calls[reply].url.path()
    );
    if settings["reply_path"].is_null() && calls[reply].response_type().contains("html") {
        imported.note("the reply is a whole page. Set `reply_regex` to pick it out".into());
    }
    Ok((prompt, reply, settings))
}

impl Sources<'_> {
    fn template<T>(
        &mut self,
        at: usize,
        wanted: Wanted,
        imported: &mut Imported,
        write: impl FnOnce(&mut Templater) -> T,
    ) -> T {
        let prompt = if at == self.prompt { wanted.prompt } else { "\0" };
        write(&mut Templater {
            imported,
            prompt,
            trace: &mut |key, value| self.trace(at, key, value),
        })
    }

    fn is_own(&self, at: usize) -> bool {
        self.calls[at].url.origin() == self.calls[self.prompt].url.origin()
    }

    /// The slot for a value of the call `user`.
    fn trace(&mut self, user: usize, key: &str, value: &str) -> Option<String> {
        if value.is_empty() {
            return self.given_later(user, key);
        }
        if let Some((_, slot)) = self.named.iter().find(|(known, _)| known == value) {
            return Some(slot.clone());
        }
        let is_secret = is_credential(key, value, Part::Head);
        if let Some(place) =
            self.login.and_then(|at| self.calls[at].place_of(value)).filter(|_| is_secret)
        {
            let is_header = self.calls[user].headers.iter().any(|(name, _)| name == key);
            match key {
                "authorization" => self.of_login["token"] = place,
                _ if is_header => self.of_login["send_back"][key] = place,
                _ => return None,
            }
            return Some(String::new());
        }
        let candidates = (0..user)
            .filter(|at| self.is_own(*at) && self.login != Some(*at) && *at <= self.prompt);
        let (at, place) =
            candidates.into_iter().find_map(|at| Some((at, self.calls[at].place_of(value)?)))?;
        // An echo of the request's own value is no source of it.
        let call = &self.calls[at];
        let is_echo = call.url.as_str().contains(value) || call.body.contains(value);
        // What a page lists or always says is nothing new, and a listed chat is an old one.
        let is_listed = place.as_str().is_some_and(|path| path.contains('['));
        let is_new =
            call.method != "GET" || (!is_listed && (is_secret || names_a_conversation(key)));
        if is_echo || !is_new {
            return None;
        }
        self.openings.extend((at < self.prompt).then_some(at));
        let slot = self.keep(
            if at < self.prompt { "session_from_open" } else { "session_from_submit" },
            key,
            place,
        );
        self.named.push((value.into(), slot.clone()));
        Some(slot)
    }

    /// A conversation's first request has no id yet, and its reply brings one under the same name.
    fn given_later(&mut self, user: usize, key: &str) -> Option<String> {
        let is_link = names_a_conversation(key) && user == self.prompt;
        let responses = [self.prompt, self.reply].map(|at| &self.calls[at].response);
        let lines = responses
            .iter()
            .filter(|_| is_link)
            .flat_map(|text| std::iter::once(text.as_str()).chain(text.lines()));
        let mut given = lines
            .filter_map(|line| json(line.trim_start_matches("data:")))
            .flat_map(|it| leaves(&it));
        let leaf = given.find(|leaf| {
            slot_name(&leaf.key) == slot_name(key) && looks_like_an_id(key, &leaf.text)
        })?;
        let slot = self.keep("session_from_reply", key, leaf.path.into());
        self.named.push((leaf.text, slot.clone()));
        Some(slot)
    }

    fn keep(&mut self, setting: &str, key: &str, place: Value) -> String {
        let stem = slot_name(key);
        let is_free = |name: &String| {
            self.named.iter().all(|(_, slot)| *slot != format!("{{SESSION.{name}}}"))
        };
        let name = std::iter::once(stem.clone())
            .chain((2..).map(|number| format!("{stem}{number}")))
            .find(is_free)
            .unwrap_or_default();
        self.found[setting][&name] = place;
        format!("{{SESSION.{name}}}")
    }

    fn uses_login(&self, at: usize) -> bool {
        let sent = self.calls[self.prompt].cookies();
        self.of_login != json!({})
            || self.calls[at].cookies_set().iter().any(|cookie| sent.contains(cookie))
    }

    /// A cookie that a call in the capture set is fetched anew, and any other is a secret.
    fn account_for_cookies(&mut self, imported: &mut Imported) {
        let mut unexplained = Vec::new();
        for cookie in self.calls[self.prompt].secret_cookies() {
            let setter =
                (0..self.prompt).rfind(|at| self.calls[*at].cookies_set().contains(&cookie));
            match setter {
                Some(at)
                    if self.login.is_some_and(|login| at <= login && self.uses_login(login)) => {}
                Some(at) if self.is_own(at) => _ = self.openings.insert(at),
                _ => unexplained.push(cookie.0),
            }
        }
        if !unexplained.is_empty() && !self.login.is_some_and(|at| self.uses_login(at)) {
            imported.secret_cookies(&unexplained);
        }
    }
}
