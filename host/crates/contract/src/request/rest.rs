//! What a request holds beside the conversation, the settings and its declared constants.

use std::cell::OnceCell;
use std::collections::HashSet;

use serde::Deserialize;
use witwire_core::{Role, excerpt};

use super::scan::Scan;
use super::settings::is_value;
use crate::declaration::COMMON;
use crate::json::Node;
use crate::sources::{is_id, names_an_id};
use crate::wording::quoted;

/// No more are named in one message or one proposal.
const MOST_NAMED: usize = 20;
/// Servers and proxies take these in place of the method or the path.
const REROUTING_HEADERS: [&str; 5] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];
/// A field or a header with one of these in its name says who is asking.
const LABELS: [&str; 11] = [
    "agent", "app", "client", "label", "metadata", "name", "sdk", "source", "tags", "title", "user",
];
const LONGEST_LABEL: usize = 80;

struct Rest<'a> {
    scan: &'a Scan<'a>,
    is_exact: bool,
    /// The values that come with the view's pieces.
    of_view: OnceCell<HashSet<String>>,
    unexplained: Vec<&'a Node<'a>>,
    /// A setting that differs from the config's of the same name.
    changed: Option<String>,
    is_opaque: bool,
}

impl<'a> Scan<'a> {
    pub fn check_rest(&mut self) -> Result<(), String> {
        self.check_headers()?;
        let Rest { unexplained, changed, is_opaque, .. } = self.rest(self.is_exact);
        let fault = changed.or(unexplained.first().map(|node| self.added(node)));
        self.examined.is_opaque = is_opaque;
        fault.map_or(Ok(()), Err)
    }

    /// The values that a declaration would have to list under `fixed`.
    pub fn constants(&'a self) -> Vec<&'a Node<'a>> {
        self.rest(true).unexplained
    }

    fn rest(&self, is_exact: bool) -> Rest<'_> {
        let (of_view, unexplained, changed, is_opaque) = Default::default();
        let mut rest = Rest { scan: self, is_exact, of_view, unexplained, changed, is_opaque };
        self.roots().into_iter().for_each(|root| rest.visit(root, "", false));
        rest
    }

    pub fn added(&self, node: &Node) -> String {
        let value = match node {
            Node::Text(text, _) => quoted(text),
            Node::Bytes(bytes) => format!("{} bytes that are not text", bytes.len()),
            other => excerpt(&other.written(), 120),
        };
        format!("added: {value} at {}", self.place_of(node))
    }

    fn is_known(&self, text: &str) -> bool {
        self.check.contract.configured.holds(text) || self.check.heard.holds(text)
    }

    fn check_headers(&self) -> Result<(), String> {
        let is_amiss = |(name, value): &&(String, String)| {
            let is_sentence = || value.split(' ').filter(|it| is_word(it)).count() >= 3;
            let is_amiss = REROUTING_HEADERS.contains(&name.as_str())
                || (self.is_exact && name == "content-encoding" && value != "identity")
                || (self.is_exact && is_sentence() && !is_label(name));
            is_amiss
                && !self.is_known(value)
                && self.due.iter().all(|due| due.words() != Some(value))
        };
        let amiss = self.request.headers.iter().find(is_amiss);
        amiss.map_or(Ok(()), |(name, value)| {
            Err(format!("added: {} in the header {name}", quoted(value)))
        })
    }
}

impl<'a> Rest<'a> {
    fn visit(&mut self, node: &'a Node<'a>, key: &str, in_label: bool) {
        let (scan, configured) = (self.scan, &self.scan.check.contract.configured);
        if scan.is_claimed(node) || self.unexplained.len() == MOST_NAMED {
            return;
        }
        let is_setting = self.is_exact && COMMON.settings.iter().any(|name| name == key);
        if let Some(wanted) = configured.setting([key].into_iter()).filter(|_| is_setting)
            && !is_value(node, wanted)
            && !configured.gives(key, node)
        {
            self.changed.get_or_insert_with(|| scan.differs(node, "the config", wanted));
        }
        // A dialect lists its settings, so any other number or flag in it is a setting too.
        let holds_numbers = !scan.call.settings.is_empty();
        let is_explained = match node {
            _ if key.contains(' ') && is_prose("", key) && !scan.is_known(key) => {
                configured.gives(key, node)
            }
            Node::Bytes(_) if !self.is_exact => {
                self.is_opaque = true;
                true
            }
            Node::Bytes(bytes) => configured.binaries.iter().any(|file| file == bytes),
            Node::Number(number) if holds_numbers => {
                names_an_id(key) || number.as_f64() > Some(1e9) || configured.gives(key, node)
            }
            Node::Bool(_) if holds_numbers => configured.gives(key, node),
            Node::Text(text, _) if node.inner().is_none() => self.explains(key, text, in_label),
            Node::Text(text, _) if self.explains(key, text, in_label) && self.is_exact => true,
            _ if holds_numbers && !key.is_empty() && configured.gives(key, node) => true,
            _ => {
                for (name, member) in node.inner().unwrap_or(node).members() {
                    self.visit(member, name.unwrap_or(key), in_label || name.is_some_and(is_label));
                }
                true
            }
        };
        self.unexplained.extend((!is_explained).then_some(node));
    }

    fn explains(&self, key: &str, text: &str, in_label: bool) -> bool {
        let is_harmless = match self.is_exact {
            true => is_id(key, text) || text.parse::<Role>().is_ok() && key == "role",
            false => !is_prose(key, text) || (in_label && text.len() <= LONGEST_LABEL),
        };
        text.is_empty() || is_harmless || self.scan.is_known(text) || self.of_view().contains(text)
    }

    fn of_view(&self) -> &HashSet<String> {
        self.of_view.get_or_init(|| {
            let mut values = HashSet::new();
            for message in self.scan.check.duty.view.iter() {
                // The plugin itself wrote what comes with a reply.
                let is_trusted = message.role != Role::Assistant || !self.is_exact;
                values.insert(message.role.to_string());
                for piece in &message.pieces {
                    let mut add =
                        |text: std::borrow::Cow<str>| _ = values.insert(text.into_owned());
                    piece.value.media().iter().for_each(|it| add(it.media_type.as_str().into()));
                    if piece.data_type.is_tool_use() || !self.is_exact {
                        Node::text(piece.value.text().unwrap_or_default()).each_value(&mut add);
                    }
                    for (key, value) in &piece.metadata {
                        let Ok(node) = Node::deserialize(value) else { continue };
                        node.each_value(&mut |text| {
                            let is_name = key == "message_name" && text.len() <= LONGEST_LABEL;
                            if is_trusted || is_name || !text.contains(char::is_whitespace) {
                                add(text);
                            }
                        });
                    }
                }
            }
            values
        })
    }
}

fn is_label(name: &str) -> bool {
    name.split(['-', '_']).any(|word| LABELS.iter().any(|label| label.eq_ignore_ascii_case(word)))
}

fn is_word(word: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    !word.is_empty() && word.chars().all(|c| c.is_alphabetic() || "'’-".contains(c))
}

/// Whether a model would read the value as language. With no declaration, only that is refused.
fn is_prose(key: &str, text: &str) -> bool {
    let mut after_word = false;
    let two_words = text
        .split_whitespace()
        .any(|word| std::mem::replace(&mut after_word, is_word(word)) && after_word);
    // Some scripts have no spaces.
    let unspaced =
        || text.chars().filter(|c| *c >= '\u{e00}' && c.is_alphabetic()).nth(3).is_some();
    let holds_a_message = matches!(key, "content" | "text" | "system" | "prompt" | "instructions");
    let is_graphql = key == "query" && text.trim_end().ends_with('}');
    !is_graphql && (two_words || holds_a_message || unspaced())
}
