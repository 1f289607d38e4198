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

/// With commas between the thousands.
pub fn number(count: i64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}
