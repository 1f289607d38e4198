//! Declarations and differences, for a person.

use serde_json::Value;
use witwire_core::excerpt;

use crate::declaration::{Call, Selector, Wire};

impl Wire {
    /// A sentence for each call, and indented ones for what it holds.
    pub fn in_words(&self, has_key: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            for (route, opening) in call.routes().zip(["may"].into_iter().chain(["  or"; 64])) {
                let key = if has_key && route.is_own() { " with your key" } else { "" };
                lines.push(format!("{opening} {}{key}", route.in_words()));
            }
            let dialect = self.dialect.as_ref().filter(|_| index == 0);
            let details = match dialect {
                Some(name) => vec![format!("in the dialect {name}")],
                None => details(call),
            };
            let is_own = |path: &str| dialect.is_none() || !self.written()["fixed"][path].is_null();
            let fixed = call.fixed.0.iter().filter(|(path, _)| is_own(&path.written));
            let fixed = fixed.map(|(path, value)| format!("sends {value} at {}", path.written));
            lines.extend(details.into_iter().chain(fixed).map(|detail| format!("  {detail}")));
        }
        if lines.is_empty() {
            lines.push("makes no request".into());
        } else if !self.places_prompt() {
            lines.push("may send the prompt anywhere, as it declares no place for it".into());
        }
        lines
    }
}

fn details(call: &Call) -> Vec<String> {
    let prompt = call.prompt.iter().map(|path| format!("sends the prompt at {}", path.written));
    let body = call.body.iter().filter(|body| !body.written.is_empty());
    let message = call.message.iter().map(|it| format!("sends each message as {}", it.written));
    let free = call.free.iter().map(|path| format!("sends anything at {}", path.written));
    let rules = (!call.conversation.is_empty() || !call.settings.is_empty())
        .then(|| "sends the conversation by rules of its own, which --json shows".into());
    let reply = call.holds_reply().then(|| format!("reads the reply {}", reply_place(call)));
    let body = body.map(|body| format!("sends {}", body.written));
    prompt.chain(body).chain(message).chain(rules).chain(free).chain(reply).collect()
}

/// A declaration as TOML. Each call is a table of its own, so the lines can be added to others.
pub fn config_lines(target: &str, wire: &Value) -> String {
    let written =
        |value: &Value| toml::Value::try_from(value).map(|it| it.to_string()).unwrap_or_default();
    let is_bare = target.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let name = if is_bare { target.into() } else { written(&target.into()) };
    let dialect =
        wire.get("dialect").map(|it| format!("[targets.{name}.wire]\ndialect = {}", written(it)));
    let calls =
        wire["calls"].as_array().into_iter().flatten().filter_map(Value::as_object).map(|call| {
            let keys = call.iter().map(|(key, value)| format!("\n{key} = {}", written(value)));
            format!("[[targets.{name}.wire.calls]]{}", keys.collect::<String>())
        });
    dialect.into_iter().chain(calls).collect::<Vec<_>>().join("\n")
}

pub fn reply_place(call: &Call) -> String {
    match (&call.reply, &call.reply_regex) {
        (Some(Selector::Path(path)), _) => format!("at {}", path.written),
        (Some(Selector::Body), _) => "as the whole body".into(),
        (_, Some(pattern)) => format!("by the pattern {}", pattern.0),
        _ => "at its declared place".into(),
    }
}

pub fn quoted(text: &str) -> String {
    format!("{:?}", excerpt(text, 120))
}

/// What stands before and after `inner` in `outer`.
pub fn surroundings(outer: &str, inner: &str) -> Option<String> {
    let (before, after) =
        outer.split_once(inner).filter(|_| !inner.is_empty() && outer != inner)?;
    let sides = [(before, "before"), (after, "after")].into_iter().filter(|it| !it.0.is_empty());
    let sides = sides.map(|(text, side)| format!("{} {side} it", quoted(text)));
    Some(sides.collect::<Vec<_>>().join(" and "))
}

/// How a text on the wire differs from the piece that it stands for.
pub fn request_difference(piece: &str, sent: &str, place: &str) -> String {
    match surroundings(sent, piece) {
        Some(added) => format!("wrapped: {} has {added} at {place}", quoted(piece)),
        None => format!("changed: {} was sent as {} at {place}", quoted(piece), quoted(sent)),
    }
}

/// How a plugin's reply differs from what the service said. `place` starts with "at" or the like.
pub fn reply_difference(said: &str, claimed: &str, place: &str) -> String {
    match (surroundings(said, claimed), surroundings(claimed, said)) {
        _ if claimed.is_empty() => format!("dropped: the service sent {} {place}", quoted(said)),
        (Some(lost), _) => format!("trimmed: the service sent {lost} {place}"),
        (_, Some(added)) => format!("wrapped: the plugin put {added} {place}"),
        _ => format!(
            "invented: {} is not in what the service sent, which is {} {place}",
            quoted(claimed),
            quoted(said)
        ),
    }
}
