//! Whether a request says the same as a recorded one. A plugin may make up new ids and times.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use url::{Position, Url};
use witwire_core::{Exchange, excerpt};

use super::decode::{self, Format};
use super::route;
use crate::json::Node;
use crate::sources::{Heard, is_id, names_an_id};

/// The host sets these, from what it alone knows or from the rest of the request.
const HOST_HEADERS: [&str; 6] =
    ["host", "content-length", "cookie", "sec-websocket-key", "x-amz-date", "x-amz-security-token"];
/// A shorter id could stand in a response by chance.
const SHORTEST_ALIAS: usize = 8;

/// A time, or as the first group an id that can only be random.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static MADE_UP: LazyLock<Regex> = LazyLock::new(|| {
    let id = r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:xdigit:]]{16,}";
    let date = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]{8,}|[A-Za-z]{3}, [0-9]{2} [A-Za-z]{3} [0-9]{4} [0-9:]{8}";
    Regex::new(&format!(r"({id})|{date}|[12][0-9]{{9,15}}(?:\.[0-9]+)?")).expect("it is valid")
});

/// Follows one conversation.
#[derive(Default)]
pub struct Likeness {
    /// The plugin's new ids, by the recorded ones that they stand for.
    aliases: BTreeMap<String, String>,
    heard: Heard,
}

impl Likeness {
    /// Notes what the service said. A plugin does not make that up, so it must not change.
    pub fn hear(&mut self, recorded: &Exchange) {
        self.heard.add(recorded);
    }

    /// A recorded response, with the plugin's new ids where it repeats the old ones.
    pub fn adapt(&self, bytes: &[u8]) -> Vec<u8> {
        let Ok(text) = str::from_utf8(bytes) else { return bytes.into() };
        let aliases = self.aliases.iter().filter(|(then, _)| then.len() >= SHORTEST_ALIAS);
        aliases.fold(text.to_owned(), |text, (then, now)| text.replace(then, now)).into()
    }

    /// The first difference between two requests.
    pub fn of_requests(&mut self, then: &Exchange, now: &Exchange) -> Option<String> {
        let urls = Url::parse(&then.url).ok().zip(Url::parse(&now.url).ok());
        let moved =
            || format!("{} {} in place of {} {}", now.method, now.url, then.method, then.url);
        let Some((old, new)) = urls else { return (then.url != now.url).then(moved) };
        let is_same_place = then.method == now.method
            && old[..Position::BeforePath] == new[..Position::BeforePath]
            && self.of_nodes(&path(&old), &path(&new), "", "").is_none();
        if !is_same_place {
            return Some(moved());
        }
        let [old_body, new_body] = [then, now].map(|it| {
            let content_type = it.request_header("content-type").unwrap_or_default();
            decode::body(&it.request_body, &Format::of(content_type))
        });
        // Each is compared, so that all its ids are learnt.
        let differences = [
            self.of_nodes(&old_body, &new_body, "", "$"),
            self.of_nodes(&decode::query(&old, None), &decode::query(&new, None), "", "query"),
            self.of_nodes(&headers(then), &headers(now), "", "headers"),
        ];
        differences.into_iter().flatten().next()
    }

    pub fn of_frames(&mut self, then: &[u8], now: &[u8]) -> Option<String> {
        let [then, now] = [then, now].map(|data| decode::body(data, &Format::Other));
        self.of_nodes(&then, &now, "", "$")
    }

    fn of_nodes(&mut self, then: &Node, now: &Node, key: &str, place: &str) -> Option<String> {
        let (then, now) = then.inner().zip(now.inner()).map_or((then, now), |(a, b)| (a, b));
        let is_same = match (then, now) {
            (Node::Object(_), Node::Object(_)) | (Node::List(_), Node::List(_)) => {
                return self.of_members(then, now, key, place);
            }
            (Node::Bytes(then), Node::Bytes(now)) => then == now,
            (Node::Text(then, _), Node::Text(now, _)) => self.is_alike(key, then, now),
            (Node::Number(old), Node::Number(new)) => {
                let is_time = [old, new].iter().all(|it| it.as_f64() > Some(1e9)) && key != "seed";
                old.as_f64() == new.as_f64()
                    || ((is_time || names_an_id(key)) && self.may_change(&old.to_string()))
            }
            (Node::Bool(then), Node::Bool(now)) => then == now,
            _ => then.is_null() && now.is_null(),
        };
        let [old, new] =
            [(then, now), (now, then)].map(|(it, other)| (!is_same).then(|| shown(it, other)));
        Some(format!("{} in place of {} at {place}", new?, old?))
    }

    fn of_members(&mut self, then: &Node, now: &Node, key: &str, place: &str) -> Option<String> {
        let (old, mut new, mut first) = (numbered(then), numbered(now), None);
        let step = |(name, number): (Option<&str>, usize)| match name {
            Some(name) => format!("{place}.{}", excerpt(name, 60)),
            None => format!("{place}[{number}]"),
        };
        for (at, old) in old {
            let difference = match new.remove(&at) {
                Some(new) => self.of_nodes(old, new, at.0.unwrap_or(key), &step(at)),
                None => Some(format!("no longer {} at {}", shown(old, &Node::Null), step(at))),
            };
            first = first.or(difference);
        }
        let added = |(at, new)| format!("added {} at {}", shown(new, &Node::Null), step(at));
        first.or_else(|| new.pop_first().map(added))
    }

    fn may_change(&self, recorded: &str) -> bool {
        !self.heard.holds(recorded)
    }

    fn is_alike(&mut self, key: &str, then: &str, now: &str) -> bool {
        if then == now {
            return true;
        }
        // Such a key may also hold a name, and then its value has no digit.
        let is_named_id = |text: &str| is_id(key, text) && (is_id("", text) || text.len() >= 16);
        if names_an_id(key) && key != "client" && is_named_id(then) && is_named_id(now) {
            return self.pair(then, now, true);
        }
        MADE_UP.split(then).eq(MADE_UP.split(now))
            && MADE_UP.captures_iter(then).zip(MADE_UP.captures_iter(now)).all(|(old, new)| {
                old[0] == new[0] || self.pair(&old[0], &new[0], old.get(1).is_some())
            })
    }

    /// Whether `now` may stand for `then`. An id must go on doing so.
    fn pair(&mut self, then: &str, now: &str, is_id: bool) -> bool {
        match self.aliases.get(then) {
            Some(known) => known == now,
            None if !self.may_change(then) => false,
            None => {
                self.aliases.extend(is_id.then(|| (then.to_owned(), now.to_owned())));
                true
            }
        }
    }
}

fn path(url: &Url) -> Node<'_> {
    Node::List(route::segments(url.path()).into_iter().map(Node::text).collect())
}

fn headers(exchange: &Exchange) -> Node<'_> {
    let own = exchange.request_headers.iter().filter(|(name, value)| {
        !(HOST_HEADERS.contains(&name.as_str())
            || (name == "user-agent" && value.starts_with("witwire/")))
    });
    let entries = own.map(|(name, value)| {
        (name.into(), Node::text(value.split("boundary=").next().unwrap_or_default()))
    });
    Node::Object(entries.collect())
}

/// Each member by its key, and by how many before it have the same key or none.
fn numbered<'n>(node: &'n Node<'n>) -> BTreeMap<(Option<&'n str>, usize), &'n Node<'n>> {
    let mut counts = BTreeMap::new();
    let members = node.members().map(|(name, member)| {
        ((name, *counts.entry(name).and_modify(|count| *count += 1).or_insert(0)), member)
    });
    members.collect()
}

/// A value for a message. A long text starts shortly before it departs from the other.
fn shown(node: &Node, other: &Node) -> String {
    match node {
        Node::Bytes(bytes) => format!("{} bytes", bytes.len()),
        Node::Text(text, _) => witwire_core::departure(text, other.as_str().unwrap_or_default()),
        _ => excerpt(&node.written(), 120),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};
    use witwire_core::{Purpose, new_id};

    use super::*;

    fn differs(likeness: &mut Likeness, then: Value, now: Value) -> Option<String> {
        likeness.of_frames(then.to_string().as_bytes(), now.to_string().as_bytes())
    }

    #[test]
    fn new_ids_and_times_are_alike_and_new_settings_are_not() {
        for (key, then, now, is_alike) in [
            ("x", json!(format!("m-{}", new_id())), json!(format!("m-{}", new_id())), true),
            ("x", json!("2026-12-31T09:00:00.1Z"), json!("2027-01-02T10:00:00Z"), true),
            ("x", json!(1_798_000_000), json!(1_798_000_009), true),
            ("messageId", json!("k3Jq9"), json!("Zp01x"), true),
            ("x", json!(r#"{"a": 1, "b": 2}"#), json!(r#"{"b":2,"a":1.0}"#), true),
            ("model", json!("gpt-4o"), json!("gpt-4.1"), false),
            ("model", json!("small-20240620"), json!("small-20241022"), false),
            ("agent_id", json!("sales"), json!("support"), false),
            ("seed", json!(2_000_000_000), json!(2_000_000_001), false),
            ("temperature", json!(0.5), json!(1), false),
            ("x", json!([1]), json!([1, 2]), false),
            ("x", json!(null), json!(false), false),
        ] {
            let found = differs(&mut Likeness::default(), json!({key: then}), json!({key: now}));
            assert_eq!(found.is_none(), is_alike, "{key}: {then} {found:?}");
        }
    }

    #[test]
    fn an_id_from_the_service_must_come_back_and_the_plugins_own_must_last() {
        let (mut likeness, [given, own, renewed]) =
            (Likeness::default(), [(); 3].map(|()| new_id()));
        assert_eq!(differs(&mut likeness, json!([own]), json!([renewed])), None);
        let mut response = Exchange::new(Purpose::Target, "".into(), Default::default());
        response.response_body = json!([given, own]).to_string().into();
        assert_eq!(
            likeness.adapt(&response.response_body),
            json!([given, renewed]).to_string().as_bytes()
        );
        likeness.hear(&response);
        assert_eq!(differs(&mut likeness, json!([own]), json!([renewed])), None);
        assert!(differs(&mut likeness, json!([own]), json!([new_id()])).is_some());
        assert!(differs(&mut likeness, json!([given]), json!([new_id()])).is_some());
    }

    proptest! {
        #[test]
        fn any_other_words_differ(then in "[g-z é\n]{0,200}", now in "[g-z é\n]{0,200}") {
            let found = differs(&mut Likeness::default(), json!({"q": then}), json!({"q": now}));
            prop_assert_eq!(found.is_none(), then == now);
        }
    }
}
