//! A tree of elements and text. It is written as HTML for a file, and as JSON for the viewer, which
//! builds the same elements from it. Names are static, so text can only ever be text.

use std::fmt::{self, Display};

use serde::Serialize;
use witwire_host::reveal;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Serialize)]
pub struct Element {
    tag: &'static str,
    attributes: Vec<(&'static str, String)>,
    children: Vec<Node>,
}

/// An element, of these classes if there are any. It must be one that has an end tag.
pub fn element(tag: &'static str, class: &str) -> Element {
    let attributes = Vec::from_iter((!class.is_empty()).then(|| ("class", class.to_owned())));
    Element { tag, attributes, children: Vec::new() }
}

impl Element {
    pub fn set(mut self, name: &'static str, value: impl Display) -> Self {
        self.attributes.push((name, value.to_string()));
        self
    }

    pub fn text(mut self, text: impl Display) -> Self {
        self.children.push(Node::Text(reveal(&text.to_string())));
        self
    }

    pub fn child(self, child: Element) -> Self {
        self.children([child])
    }

    pub fn children(mut self, children: impl IntoIterator<Item = Element>) -> Self {
        self.children.extend(children.into_iter().map(Node::Element));
        self
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.tag)?;
        for (name, value) in &self.attributes {
            write!(f, " {name}=\"{}\"", html_escape::encode_double_quoted_attribute(value))?;
        }
        f.write_str(">")?;
        for child in &self.children {
            match child {
                Node::Text(text) => f.write_str(&html_escape::encode_text(text))?,
                Node::Element(element) => element.fmt(f)?,
            }
        }
        write!(f, "</{}>", self.tag)
    }
}

pub fn card(title: impl Display) -> Element {
    element("section", "card").child(element("h2", "").text(title))
}

pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Element>) -> Element {
    let headings = headings.iter().map(|heading| element("th", "").text(heading));
    element("table", "")
        .child(element("thead", "").child(element("tr", "").children(headings)))
        .child(element("tbody", "").children(rows))
}

/// A cell that repeats its heading where a narrow page stacks the cells of a row.
pub fn headed(heading: &str, class: &str) -> Element {
    element("td", class).set("data-heading", reveal(heading))
}

/// A link to a page of the viewer, or where there is none, something to hold the same text.
pub fn link(is_link: bool, path: &str, query: &[(&str, &str)]) -> Element {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let mark = if query.is_empty() { "" } else { "?" };
    if is_link {
        element("a", "").set("href", format!("#/{path}{mark}{query}"))
    } else {
        element("span", "")
    }
}

pub fn badge(name: &str) -> Element {
    element("span", &format!("badge {name}")).text(name)
}

/// Leaves out those that have no value.
pub fn facts(facts: impl IntoIterator<Item = (&'static str, String)>) -> Element {
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        element("div", "").children([element("dt", "").text(name), element("dd", "").text(value)])
    });
    element("dl", "facts").children(facts)
}

pub fn started(timestamp: &str) -> String {
    format!("{:.16} UTC", timestamp.replace('T', " "))
}

/// With commas between the thousands.
pub fn number(count: i64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}
