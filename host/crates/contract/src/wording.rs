//! Declarations and differences, for a person.

use serde_json::Value;
use witwire_core::{excerpt, sha256};

use crate::declaration::{Call, Selector, Wire};

pub const ANYWHERE: &str = "may send the prompt anywhere, as it declares no place for it";
pub const SEARCHED: &str = "declares no place for the reply, so the host can only search for it";
/// The keys of a call that describe its request by rules.
const RULES: [&str; 4] = ["conversation", "roles", "json", "settings"];

impl Wire {
    /// A sentence for each call, and indented ones for what it holds.
    pub fn in_words(&self, has_key: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            for (route, opening) in call.routes().zip(["may"].into_iter().chain(["  or"; 64])) {
                let key = if has_key && route.is_own() { " with your key" } else { "" };
                lines.push(format!("{opening} {}{key}", route.in_words()));
            }
            let reply = (call.holds_reply() && self.written_call(index).is_some())
                .then(|| format!("reads the reply {}", reply_place(call)));
            lines.extend(self.sent(index).into_iter().chain(reply).map(|it| format!("  {it}")));
        }
        if lines.is_empty() {
            lines.push("makes no request".into());
        } else if !self.places_prompt() {
            lines.push(ANYWHERE.into());
        }
        lines
    }

    /// Each line stands by itself, so that two declarations can be compared as sets.
    pub(crate) fn permissions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            let routes: Vec<_> = call.routes().map(|route| route.in_words()).collect();
            lines.extend(routes.iter().map(|route| format!("may {route}")));
            // A dialect's other routes are the host's own, and need no lines of their own.
            let own = routes.iter().take(self.written_call(index).map_or(1, |_| routes.len()));
            let sent = self.sent(index);
            lines.extend(own.flat_map(|route| sent.iter().map(move |it| format!("{route}: {it}"))));
        }
        if !self.calls.is_empty() {
            lines.extend((!self.places_prompt()).then(|| ANYWHERE.into()));
            lines.extend((!self.places_reply()).then(|| SEARCHED.into()));
        }
        lines
    }

    /// None for a dialect's.
    fn written_call(&self, index: usize) -> Option<&Value> {
        self.written()["calls"].get(index.checked_sub(self.dialect.iter().len())?)
    }

    /// What the request of a call holds.
    fn sent(&self, index: usize) -> Vec<String> {
        let (call, written) = (&self.calls[index], self.written_call(index));
        let is_own = |path: &str| written.is_some() || !self.written()["fixed"][path].is_null();
        let fixed = call.fixed.0.iter().filter(|(path, _)| is_own(&path.written));
        let fixed = fixed.map(|(path, value)| format!("sends {value} at {}", path.written));
        let dialect = || self.dialect.iter().map(|it| format!("in the dialect {it}")).collect();
        written.map_or_else(dialect, |it| details(call, it)).into_iter().chain(fixed).collect()
    }
}

fn details(call: &Call, written: &Value) -> Vec<String> {
    let prompt = call.prompt.iter().map(|path| format!("sends the prompt at {}", path.written));
    let body = call.body.iter().filter(|body| !body.written.is_empty());
    let message = call.message.iter().map(|it| format!("sends each message as {}", it.written));
    let free = call.free.iter().map(|path| format!("sends anything at {}", path.written));
    let rules =
        Value::from_iter(RULES.iter().filter_map(|key| Some((*key, written.get(key)?.clone()))));
    let rules = RULES.iter().any(|key| written.get(key).is_some()).then(|| {
        let digest = sha256(rules.to_string().as_bytes());
        format!("sends the conversation by rules of its own, which --json shows ({digest:.32})")
    });
    let body = body.map(|body| format!("sends {}", body.written));
    prompt.chain(body).chain(message).chain(rules).chain(free).collect()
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
