//! JSON that borrows its text. It is walked once, so `Value`'s copies and hash tables are wasted.

use std::borrow::Cow;
use std::fmt;

use compact_str::{CompactString, ToCompactString};
use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Up to here, comparing each key with the others is quicker than hashing them.
const FEW_KEYS: usize = 16;

#[derive(Debug, PartialEq)]
pub enum Node<'a> {
    Text(Cow<'a, str>),
    /// A number, a boolean or null, as JSON.
    Scalar(CompactString),
    List(Vec<Node<'a>>),
    /// Of a repeated key, the last value counts, as it does for services.
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl<'a> Deserialize<'a> for Node<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reader)
    }
}

struct Reader;

impl<'a> Visitor<'a> for Reader {
    type Value = Node<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'a>, E> {
        Ok(Node::Scalar("null".into()))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'a>, E> {
        Ok(Node::Scalar(value.to_compact_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'a>, E> {
        Ok(Node::Scalar(value.to_compact_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'a>, E> {
        Ok(Node::Scalar(value.to_compact_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'a>, E> {
        Ok(Node::Scalar(Value::from(value).to_compact_string()))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Node<'a>, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'a>, E> {
        Ok(Node::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Node<'a>, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Node<'a>, A::Error> {
        let (mut entries, mut may_repeat) = (Vec::new(), false);
        while let Some((Node::Text(key), value)) = object.next_entry()? {
            may_repeat |= entries.len() >= FEW_KEYS || entries.iter().any(|(it, _)| *it == key);
            entries.push((key, value));
        }
        if may_repeat {
            entries = entries.into_iter().collect::<IndexMap<_, _>>().into_iter().collect();
        }
        Ok(Node::Object(entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Few enough keys that some repeat, in objects on both sides of `FEW_KEYS`.
    fn document(rng: &mut fastrand::Rng, depth: u8) -> String {
        let leaves =
            ["null", "true", "-7", "18446744073709551615", "1.50", "1e300", r#""a\n\u00e9""#];
        let members = |rng: &mut fastrand::Rng, has_keys: bool| {
            let count = rng.usize(..2 * FEW_KEYS);
            let member = |_| {
                let key = format!(r#""{}{}":"#, ["k", r"\u006b"][rng.usize(..2)], rng.u8(..30));
                format!("{}{}", if has_keys { &key } else { "" }, document(rng, depth - 1))
            };
            (0..count).map(member).collect::<Vec<_>>().join(",")
        };
        match rng.u8(..3) * depth.min(1) {
            0 => leaves[rng.usize(..leaves.len())].to_owned(),
            1 => format!("[{}]", members(rng, false)),
            _ => format!("{{{}}}", members(rng, true)),
        }
    }

    fn written(node: &Node) -> String {
        let join = |members: Vec<String>| members.join(",");
        let entry = |(key, value): &(Cow<str>, Node)| format!(r#""{key}":{}"#, written(value));
        match node {
            Node::Text(text) => Value::from(&**text).to_string(),
            Node::Scalar(json) => json.to_string(),
            Node::List(items) => format!("[{}]", join(items.iter().map(written).collect())),
            Node::Object(entries) => format!("{{{}}}", join(entries.iter().map(entry).collect())),
        }
    }

    #[test]
    fn it_reads_what_serde_json_does() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..300 {
            let json = document(&mut rng, 2);
            let expected = serde_json::from_str::<Value>(&json).unwrap().to_string();
            assert_eq!(written(&serde_json::from_str(&json).unwrap()), expected, "{json}");
        }
    }
}
