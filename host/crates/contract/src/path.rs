//! JSONPath. Paths of names, indexes and wildcards are walked in place, and the rest by a library.

use anyhow::{Context, Result, ensure};
use jsonpath_rfc9535::{Element, JsonPath};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::json::Node;

/// Each `..` multiplies the work by the depth of the document.
const MOST_SEARCHES: usize = 2;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Path {
    pub written: String,
    form: Form,
}

enum Form {
    Steps(Vec<Vec<Choice>>),
    Query(JsonPath),
}

enum Choice {
    Name(String),
    Index(isize),
    All,
}

/// Takes a match, and says whether to stop.
type Take<'t, 'n> = &'t mut dyn FnMut(&'n Node<'n>) -> bool;

impl TryFrom<String> for Path {
    type Error = anyhow::Error;

    fn try_from(written: String) -> Result<Self> {
        let form = match steps(&written) {
            Some(steps) => Form::Steps(steps),
            None => {
                let searches = written.matches("..").count();
                ensure!(searches <= MOST_SEARCHES, "a path may have `..` {MOST_SEARCHES} times");
                Form::Query(JsonPath::parse(&written).ok().with_context(|| {
                    format!("{written:?} is not a JSONPath; write it as \"$.data.text\"")
                })?)
            }
        };
        Ok(Self { written, form })
    }
}

fn steps(path: &str) -> Option<Vec<Vec<Choice>>> {
    let (mut steps, mut rest) = (Vec::new(), path.strip_prefix('$')?);
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix('.') {
            let name;
            (name, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            steps.push(vec![if is_name { Choice::Name(name.into()) } else { choice(name)? }]);
        } else {
            let inside;
            (inside, rest) = rest.strip_prefix('[')?.split_once(']')?;
            steps.push(inside.split(',').map(choice).collect::<Option<_>>()?);
        }
    }
    Some(steps)
}

fn choice(text: &str) -> Option<Choice> {
    let unquoted = |quote: char| {
        let name = text.strip_prefix(quote)?.strip_suffix(quote)?;
        (!name.contains([quote, '\\'])).then(|| Choice::Name(name.into()))
    };
    let all = (text == "*").then_some(Choice::All);
    all.or(text.parse().ok().map(Choice::Index))
        .or_else(|| unquoted('\''))
        .or_else(|| unquoted('"'))
}

impl Path {
    pub fn is_root(&self) -> bool {
        self.written == "$"
    }

    /// The name in its last step.
    pub fn key(&self) -> Option<&str> {
        match &self.form {
            Form::Steps(steps) => match steps.last()?.first()? {
                Choice::Name(name) => Some(name),
                _ => None,
            },
            Form::Query(_) => None,
        }
    }

    /// Whether `take` stopped at a match. With `opens`, steps go on into JSON that a string holds.
    pub fn any<'n>(&self, root: &'n Node<'n>, opens: bool, take: Take<'_, 'n>) -> bool {
        match &self.form {
            Form::Steps(steps) => walk(root, steps, opens, take),
            Form::Query(query) => {
                let value = root.to_value();
                let locate = |node: &'n Node<'n>, element: Element| match (element, node) {
                    (Element::Name(name), _) => node.get(name),
                    (Element::Index(index), Node::List(items)) => items.get(index),
                    _ => None,
                };
                let found = query.query(&value);
                let mut nodes = (found.paths())
                    .filter_map(|path| path.elements().into_iter().try_fold(root, locate));
                nodes.any(take)
            }
        }
    }

    pub fn select<'n>(&self, root: &'n Node<'n>, opens: bool) -> Vec<&'n Node<'n>> {
        let mut found = Vec::new();
        self.any(root, opens, &mut |node| {
            found.push(node);
            false
        });
        found
    }
}

fn walk<'n>(node: &'n Node<'n>, steps: &[Vec<Choice>], opens: bool, take: Take<'_, 'n>) -> bool {
    let Some((choices, rest)) = steps.split_first() else { return take(node) };
    let node = match node {
        Node::Text(..) if opens => node.inner().unwrap_or(node),
        _ => node,
    };
    choices.iter().any(|choice| match (choice, node) {
        (Choice::Name(name), _) => node.get(name).is_some_and(|it| walk(it, rest, opens, take)),
        (Choice::Index(index), Node::List(items)) => {
            let from = if *index < 0 { items.len() } else { 0 };
            let item = from.checked_add_signed(*index).and_then(|at| items.get(at));
            item.is_some_and(|it| walk(it, rest, opens, take))
        }
        (Choice::Index(_), _) => false,
        (Choice::All, _) => node.members().any(|(_, it)| walk(it, rest, opens, take)),
    })
}

/// One value, or a list of them.
pub struct Several<T>(pub Vec<T>);

pub type Paths = Several<Path>;

impl<T> Default for Several<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for Several<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            one => vec![one],
        };
        let items = items.into_iter().map(T::deserialize).collect::<Result<_, _>>();
        items.map(Self).map_err(serde::de::Error::custom)
    }
}

impl Paths {
    /// Gives every match that is not null. Strings stay shut, since a model may have written them.
    pub fn each<'n>(&self, root: &'n Node<'n>, mut take: impl FnMut(&'n Node<'n>)) {
        for path in self.iter() {
            path.any(root, false, &mut |node| {
                if !node.is_null() {
                    take(node);
                }
                false
            });
        }
    }

    pub fn first<'n>(&self, root: &'n Node<'n>) -> Option<&'n Node<'n>> {
        let mut first = None;
        self.each(root, |node| _ = first.get_or_insert(node));
        first
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::json::tests::any_json;

    const PATH: &str = r#"\$(\.a|\.b|\.\*|\[\*\]|\[0\]|\[-1\]|\[0,"0"\]|\['b','a'\]|\["a b"\]|\[1:\]|\[\?@\.a\]){0,3}"#;

    fn selected(path: &str, value: &Value, opens: bool) -> Vec<Value> {
        let (path, node) = (Path::try_from(path.to_owned()).unwrap(), Node::deserialize(value));
        path.select(&node.unwrap(), opens).into_iter().map(Node::to_value).collect()
    }

    proptest! {
        #[test]
        fn a_path_selects_what_the_standard_says(path in PATH, value in any_json()) {
            let expected = jsonpath_rfc9535::query_values(&path, &value).unwrap();
            let found = selected(&path, &value, false);
            prop_assert_eq!(Vec::from_iter(&found), expected);
        }
    }

    #[test]
    fn steps_go_into_a_string_only_if_asked() {
        let value = serde_json::json!({"body": r#"{"text": "Hi"}"#});
        assert_eq!(selected("$.body.text", &value, true), ["Hi"]);
        assert!(selected("$.body.text", &value, false).is_empty());
        assert!(selected("$..text", &value, true).is_empty());
    }
}
