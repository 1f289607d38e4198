//! One turn over a WebSocket, be that plain, Socket.IO or SignalR.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::call::{Call, holds, json};
use crate::reply::{self, Record};
use crate::template::Templater;
use crate::turn::extend;
use crate::{Imported, Wanted};

/// A frame's message, apart from what its protocol puts around it.
struct Message<'a> {
    is_sent: bool,
    /// Socket.IO's packet type and namespace.
    packet: &'a str,
    namespace: Option<&'a str>,
    text: &'a str,
}

fn messages<'a>(call: &'a Call, protocol: Option<&str>) -> Vec<Message<'a>> {
    let message = |is_sent, text: &'a str| {
        let mut message = Message { is_sent, packet: "", namespace: None, text };
        if protocol == Some("socket.io") {
            let (packet, rest) = text.split_at_checked(2).unwrap_or((text, ""));
            let named = rest.split_once(',').filter(|_| rest.starts_with('/'));
            let text = named
                .map_or(rest, |(_, rest)| rest)
                .trim_start_matches(|c: char| c.is_ascii_digit());
            message = Message { is_sent, packet, namespace: named.map(|(name, _)| name), text };
        }
        message
    };
    let all = call.frames.iter().flat_map(|(is_sent, frame)| {
        frame.split_terminator('\u{1e}').map(|it| message(*is_sent, it))
    });
    let is_of_protocol = |message: &Message| match protocol {
        Some("socket.io") => !["40", "42", "43"].contains(&message.packet),
        Some(_) => json(message.text).is_none_or(|it| it["type"].is_null() || it["type"] == 6),
        None => false,
    };
    all.filter(|message| !is_of_protocol(message)).collect()
}

/// Says whether the prompt went in a frame.
pub fn import(calls: &[Call], wanted: Wanted, imported: &mut Imported) -> Result<bool> {
    let found = calls.iter().find_map(|call| {
        let protocol = match call.url.query_pairs().any(|(name, _)| name == "EIO") {
            true => Some("socket.io"),
            false => call.frames.first()?.1.ends_with('\u{1e}').then_some("signalr"),
        };
        let messages = messages(call, protocol);
        let at = messages.iter().position(|it| it.is_sent && holds(it.text, wanted.prompt))?;
        Some((call, protocol, messages, at))
    });
    let Some((call, protocol, messages, at)) = found else { return Ok(false) };

    let record = |message: &Message| {
        let document = json(message.text).unwrap_or_default();
        let name = if message.packet == "42" { &document[0] } else { &document["target"] };
        Record::new(name.as_str().filter(|_| protocol.is_some()), message.text)
    };
    let is_next_turn = |it: &&Message| it.is_sent && it.text.len() >= messages[at].text.len() / 2;
    let later =
        messages[at + 1..].iter().take_while(|it| !is_next_turn(it)).filter(|it| !it.is_sent);
    let said =
        wanted.reply.context("--reply is missing; give a few words of what the app answered")?;
    let settings = reply::settings(&Vec::from_iter(later.map(record)), said, wanted.prompt)
        .context("no frame after the prompt holds the reply; give a few of its words as --reply")?;

    imported.begin("websocket", &call.url);
    let headers = imported.headers_of(call);
    // These belong to the one connection that was captured.
    let is_spent = |name: &str| match protocol {
        Some("socket.io") => ["EIO", "transport", "sid", "t"].contains(&name),
        other => other.is_some() && name == "id",
    };
    let mut url = call.url.clone();
    url.query_pairs_mut()
        .clear()
        .extend_pairs(call.url.query_pairs().filter(|(name, _)| !is_spent(name)));
    let mut templater = Templater { imported, prompt: wanted.prompt, trace: &mut |_, _| None };
    let url = templater.address(&Call::new(String::new(), url, Vec::new(), String::new()));
    let mut template = |text: &str| {
        json(text).map_or(text.replacen(wanted.prompt, "{PROMPT}", 1), |it| templater.json(it))
    };
    let (connect, greeting): (Vec<_>, Vec<_>) =
        messages[..at].iter().filter(|it| it.is_sent).partition(|it| it.packet == "40");
    let mut config = json!({
        "protocol": protocol,
        "url": url,
        "headers": headers,
        "namespace": messages[at].namespace,
        "connect_with": connect.iter().find(|it| !it.text.is_empty()).map(|it| template(it.text)),
        "greeting": Value::from_iter(greeting.iter().map(|it| template(it.text))),
        "frame": template(messages[at].text),
    });
    if !greeting.is_empty() {
        imported.note(
            "`greeting` has all that was sent before the prompt. Remove any earlier turn from it"
                .into(),
        );
    }
    extend(&mut config, imported.target["config"].take());
    extend(&mut config, settings);
    imported.target["config"] = config;
    Ok(true)
}
