//! JSON that borrows its text. Each event of a stream is read, so `Value`'s copies would cost too much.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::OnceLock;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

use crate::surrogates;

/// Most objects have no more keys, and so are allocated once.
const FEW_KEYS: usize = 8;

pub enum Node<'a> {
    Null,
    Bool(bool),
    Number(Number),
    /// With the document that the text holds, once that has been asked for.
    Text(Cow<'a, str>, OnceLock<Option<Box<Node<'static>>>>),
    /// A body or a part that is not text.
    Bytes(&'a [u8]),
    List(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl<'a> Node<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into(), OnceLock::new())
    }

    /// Half of a surrogate pair becomes U+FFFD, as it does for plugins.
    pub fn parse(json: &'a str) -> Option<Self> {
        let mended = || {
            let json = surrogates::replace_lone(json)?;
            serde_json::from_str::<Node>(&json).ok().map(Node::into_owned)
        };
        serde_json::from_str(json).ok().or_else(mended)
    }

    /// The document that `text` starts with, and what follows it.
    pub fn parse_start(text: &'a str) -> Option<(Self, &'a str)> {
        let mut documents = serde_json::Deserializer::from_str(text).into_iter();
        Some((documents.next()?.ok()?, &text[documents.byte_offset()..]))
    }

    fn into_owned(self) -> Node<'static> {
        match self {
            Self::Null | Self::Bytes(_) => Node::Null,
            Self::Bool(flag) => Node::Bool(flag),
            Self::Number(number) => Node::Number(number),
            Self::Text(text, _) => Node::text(text.into_owned()),
            Self::List(items) => Node::List(items.into_iter().map(Node::into_owned).collect()),
            Self::Object(entries) => {
                let own = |(key, it): (Cow<str>, Node)| (key.into_owned().into(), it.into_owned());
                Node::Object(entries.into_iter().map(own).collect())
            }
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text, _) = self { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The object or list that this string holds.
    pub fn inner(&self) -> Option<&Node<'static>> {
        let Self::Text(text, inner) = self else { return None };
        let parse = || Node::parse(text).map(|node| Box::new(node.into_owned()));
        text.trim_start().starts_with(['{', '[']).then(|| inner.get_or_init(parse).as_deref())?
    }

    /// Of a repeated key the last value counts, as it does for plugins.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        let Self::Object(entries) = self else { return None };
        entries.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The members of a list or an object, each with its key if it has one.
    pub fn members(&self) -> impl Iterator<Item = (Option<&str>, &Node<'a>)> {
        let (items, entries) = match self {
            Self::List(items) => (&items[..], &[][..]),
            Self::Object(entries) => (&[][..], &entries[..]),
            _ => Default::default(),
        };
        let entries = entries.iter().map(|(key, value)| (Some(&**key), value));
        items.iter().map(|item| (None, item)).chain(entries)
    }

    /// Whether it says something: it is not null, false, zero or empty.
    pub fn is_set(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Number(number) => number.as_f64() != Some(0.0),
            Self::Text(text, _) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(_) | Self::Object(_) => self.members().next().is_some(),
        }
    }

    /// A string as it is, and any other value as JSON.
    pub fn written(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.to_value().to_string().into(), Cow::Borrowed)
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Null | Self::Bytes(_) => Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Number(number) => number.clone().into(),
            Self::Text(text, _) => (**text).into(),
            Self::List(items) => items.iter().map(Node::to_value).collect(),
            Self::Object(entries) => {
                entries.iter().map(|(key, it)| (key.to_string(), it.to_value())).collect()
            }
        }
    }

    /// Equal but for the order of keys, and for what a single-precision float loses.
    pub fn equals(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Null, Value::Null) => true,
            (Self::Bool(ours), Value::Bool(theirs)) => ours == theirs,
            (Self::Number(ours), Value::Number(theirs)) if ours.is_f64() || theirs.is_f64() => {
                ours.as_f64().map(|it| it as f32) == theirs.as_f64().map(|it| it as f32)
            }
            (Self::Number(ours), Value::Number(theirs)) => ours == theirs,
            (Self::Text(ours, _), Value::String(theirs)) => ours == theirs,
            (Self::List(ours), Value::Array(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.equals(b))
            }
            (Self::Object(ours), Value::Object(theirs)) => {
                ours.len() == theirs.len()
                    && ours.iter().all(|(key, a)| theirs.get(&**key).is_some_and(|b| a.equals(b)))
            }
            _ => false,
        }
    }

    /// Tells this node from an equal one elsewhere in its document.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Gives each string and number, and those of any document in a string.
    pub fn each_value(&self, take: &mut dyn FnMut(Cow<str>)) {
        if matches!(self, Self::Text(..) | Self::Number(_)) {
            take(self.written());
        }
        self.inner().unwrap_or(self).members().for_each(|(_, member)| member.each_value(take));
    }

    /// The JSONPath of a node in this document.
    pub fn place_of(&self, node: &Node) -> Option<String> {
        self.steps_to(node.address()).map(|steps| format!("${steps}"))
    }

    fn steps_to(&self, address: usize) -> Option<String> {
        if self.address() == address {
            return Some(String::new());
        }
        if let Some(inner) = self.inner() {
            return inner.steps_to(address);
        }
        self.members().enumerate().find_map(|(index, (key, member))| {
            let rest = member.steps_to(address)?;
            Some(key.map_or_else(|| format!("[{index}]"), step) + &rest)
        })
    }

    /// A key that an object has twice. Services differ in which value they take.
    pub fn repeated_key(&self) -> Option<&str> {
        let repeated = match self {
            Self::Object(entries) if entries.len() > FEW_KEYS => {
                let mut seen = HashSet::new();
                entries.iter().find(|(key, _)| !seen.insert(key))
            }
            Self::Object(entries) => {
                let is_again = |at: &usize| entries[..*at].iter().any(|it| it.0 == entries[*at].0);
                (1..entries.len()).find(is_again).map(|at| &entries[at])
            }
            _ => None,
        };
        let within = || self.members().find_map(|(_, member)| member.repeated_key());
        repeated.map(|(key, _)| &**key).or_else(within)
    }
}

/// The JSONPath step to a key.
pub fn step(key: &str) -> String {
    let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name { format!(".{key}") } else { format!("[{}]", Value::from(key)) }
}

impl<'a> Deserialize<'a> for Node<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reader)
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Reader;

impl<'a> Visitor<'a> for Reader {
    type Value = Node<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'a>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'a>, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'a>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'a>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'a>, E> {
        Ok(Number::from_f64(value).map_or(Node::Null, Node::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Node<'a>, E> {
        Ok(Node::text(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'a>, E> {
        Ok(Node::text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Node<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Node<'a>, A::Error> {
        let mut entries = Vec::with_capacity(FEW_KEYS);
        while let Some((Key(key), value)) = object.next_entry()? {
            entries.push((key, value));
        }
        Ok(Node::Object(entries))
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Few enough keys and values that paths find something.
    pub fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            r#"[a"\\é\n]{0,4}"#.prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec(("[ab]|0|a b", inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn it_reads_what_serde_json_does(value in any_json()) {
            let json = value.to_string();
            let node = Node::parse(&json).unwrap();
            prop_assert!(node.equals(&value) && node.repeated_key().is_none());
            prop_assert_eq!(node.to_value(), value);
        }
    }

    #[test]
    fn a_key_is_repeated_however_it_is_escaped() {
        let many: String = (0..20).map(|key| format!(r#""k{key}":0,"#)).collect();
        for others in ["", &many] {
            let json = format!(r#"[{{"a":1,{others}"\u0061":2}}]"#);
            assert_eq!(Node::parse(&json).unwrap().repeated_key(), Some("a"));
        }
    }
}
