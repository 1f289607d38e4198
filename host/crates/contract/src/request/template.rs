//! A body or a part of a URL, written out with slots. A request must be just that, once decoded.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use witwire_core::Message;

use super::Scan;
use super::decode::{self, Format};
use crate::json::Node;

/// Matching takes a frame of the stack for each.
const MOST_TOKENS: usize = 500;
/// Where no text follows a slot, each length of its value is tried up to this.
const LONGEST_UNMARKED: usize = 256;
const LONGEST_EXTENSION: usize = 5;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    pub written: String,
    whole: Pattern,
    /// Its names and values, in case it is sent as a form or as multipart data.
    form: Vec<(Pattern, Pattern)>,
    multipart: Vec<(Pattern, Pattern)>,
    unescaped: Pattern,
}

/// Text with slots.
pub struct Pattern {
    /// With each JSON document in it as one token.
    structured: Vec<Token>,
    /// With none, for text that only has something like JSON in it.
    plain: Option<Vec<Token>>,
}

enum Token {
    Literal(String),
    Slot(String),
    Json(Shape),
}

enum Shape {
    Text(Pattern),
    List(Vec<Shape>),
    Object(Vec<(Pattern, Shape)>),
    Scalar(Value),
}

/// Which messages of the conversation a template holds.
#[derive(Clone, Copy, Default)]
pub struct Carries {
    pub prompt: bool,
    pub history: bool,
    pub file: bool,
}

impl Carries {
    pub fn of(text: &str) -> Self {
        let has = |slots: [&str; 2]| slots.iter().any(|slot| text.contains(slot));
        Self {
            prompt: has(["{PROMPT}", "{MESSAGES}"]),
            history: has(["{HISTORY}", "{MESSAGES}"]),
            file: text.contains("{FILE}"),
        }
    }
}

impl TryFrom<String> for Template {
    type Error = anyhow::Error;

    fn try_from(written: String) -> Result<Self> {
        let patterns = |fields: Node| {
            let pair = |(name, value): (Option<&str>, &Node)| {
                Ok((Pattern::new(name.unwrap_or_default())?, Pattern::new(&value.written())?))
            };
            fields.members().map(pair).collect::<Result<Vec<_>>>()
        };
        let boundary = written.lines().find_map(|line| line.strip_prefix("--"));
        let parts = boundary.map(|boundary| decode::multipart(written.as_bytes(), boundary));
        Ok(Self {
            whole: Pattern::new(&written)?,
            form: patterns(decode::form(written.as_bytes()))?,
            multipart: patterns(parts.unwrap_or(Node::Null))?,
            unescaped: Pattern::new(&html_escape::decode_html_entities(&written))?,
            written,
        })
    }
}

impl Template {
    pub fn carries(&self) -> Carries {
        Carries::of(&self.written)
    }

    pub(super) fn fits(&self, body: &[u8], format: &Format, scan: &Scan) -> bool {
        let filling = Filling { scan, message: None };
        let all_fit = |patterns: &[(Pattern, Pattern)], fields: Node| {
            let fit =
                |((name, value), (key, field)): (&(Pattern, Pattern), (Option<&str>, &Node))| {
                    filling.fits(name, key.unwrap_or_default())
                        && match (field, value.slot()) {
                            (Node::Bytes(bytes), Some("FILE")) => filling.is_file(bytes),
                            (Node::Text(text, _), Some("FILE"))
                                if filling.is_file(text.as_bytes()) =>
                            {
                                true
                            }
                            _ => field.as_str().is_some_and(|text| filling.fits(value, text)),
                        }
                };
            fields.members().count() == patterns.len()
                && patterns.iter().zip(fields.members()).all(fit)
        };
        if let Format::Multipart(boundary) = format {
            return all_fit(&self.multipart, decode::multipart(body, boundary));
        }
        if self.whole.slot() == Some("FILE") {
            return filling.is_file(body);
        }
        let Ok(text) = str::from_utf8(body) else { return false };
        match format {
            Format::Form if self.whole.plain.is_some() => all_fit(&self.form, decode::form(body)),
            Format::Xml if self.whole.plain.is_some() => {
                filling.fits(&self.unescaped, &html_escape::decode_html_entities(text))
            }
            _ => filling.fits(&self.whole, text),
        }
    }
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let (mut structured, mut rest, mut from) = (Vec::new(), text, 0);
        let mut is_json = true;
        if let Some(string @ Node::Text(..)) = Node::parse(text) {
            let structured = vec![Token::Json(Shape::new(&string)?)];
            return Ok(Self { structured, plain: Some(tokens(text)) });
        }
        while let Some(start) = rest[from..].find(['{', '[']).map(|at| from + at) {
            let document = Node::parse_start(&rest[start..])
                .filter(|(_, after)| rest[start..rest.len() - after.len()].contains('"'));
            let Some((document, after)) = document else {
                from = start + 1;
                continue;
            };
            is_json &= is_framing(&rest[..start]);
            structured.extend(tokens(&rest[..start]));
            structured.push(Token::Json(Shape::new(&document)?));
            (rest, from) = (after, 0);
        }
        is_json &= !structured.is_empty() && is_framing(rest);
        structured.extend(tokens(rest));
        let plain = (!is_json).then(|| tokens(text));
        let most = structured.len().max(plain.as_ref().map_or(0, Vec::len));
        ensure!(most <= MOST_TOKENS, "a template is limited to {} slots", MOST_TOKENS / 2);
        Ok(Self { structured, plain })
    }

    /// Its name, if it is one slot and nothing else.
    fn slot(&self) -> Option<&str> {
        if let [Token::Slot(name)] = &self.structured[..] { Some(name) } else { None }
    }

    pub fn has_slot(&self) -> bool {
        self.structured.iter().any(|token| !matches!(token, Token::Literal(_)))
    }

    pub(super) fn fits(&self, text: &str, scan: &Scan) -> bool {
        Filling { scan, message: None }.fits(self, text)
    }
}

/// What Socket.IO, SignalR and JSON Lines put around their documents.
fn is_framing(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || c == '\u{1e}')
}

fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut done) = (Vec::new(), 0);
    for (start, _) in text.match_indices('{') {
        let after = &text[start + 1..];
        let tail =
            after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
        if tail.starts_with('}') && tail.len() < after.len() {
            tokens.extend((done < start).then(|| Token::Literal(text[done..start].into())));
            tokens.push(Token::Slot(after[..after.len() - tail.len()].into()));
            done = text.len() - tail.len() + 1;
        }
    }
    tokens.extend((done < text.len()).then(|| Token::Literal(text[done..].into())));
    tokens
}

impl Shape {
    fn new(node: &Node) -> Result<Self> {
        Ok(match node {
            Node::Text(text, _) => Self::Text(Pattern::new(text)?),
            Node::List(items) => Self::List(items.iter().map(Self::new).collect::<Result<_>>()?),
            Node::Object(entries) => {
                let entry = |(key, it): &(Cow<str>, Node)| Ok((Pattern::new(key)?, Self::new(it)?));
                Self::Object(entries.iter().map(entry).collect::<Result<_>>()?)
            }
            scalar => Self::Scalar(scalar.to_value()),
        })
    }

    fn slot(&self) -> Option<&str> {
        if let Self::Text(pattern) = self { pattern.slot() } else { None }
    }
}

/// What the slots stand for.
#[derive(Clone, Copy)]
struct Filling<'a> {
    scan: &'a Scan<'a>,
    /// The one that the template of a message is held to.
    message: Option<&'a Message>,
}

fn text_of(message: &Message) -> Option<&str> {
    if let [only] = &message.pieces[..] { only.value.text() } else { None }
}

impl Filling<'_> {
    /// The texts of the message being sent, without its file.
    fn prompt(&self) -> Option<Cow<'_, str>> {
        let message = self.scan.check.duty.view.last()?;
        let texts =
            || Vec::from_iter(message.pieces.iter().filter_map(|it| it.value.text())).join("\n\n");
        Some(text_of(message).map_or_else(|| texts().into(), Cow::Borrowed))
    }

    /// The file of the message being sent, or nothing if it has none. A slot has room for one.
    fn file(&self) -> Option<(&[u8], &str)> {
        let pieces = &self.scan.check.duty.view.last()?.pieces;
        match Vec::from_iter(pieces.iter().filter_map(|it| it.value.media()))[..] {
            [] => Some(Default::default()),
            [only] => Some((&only.data, &only.media_type)),
            _ => None,
        }
    }

    fn is_file(&self, bytes: &[u8]) -> bool {
        self.file().is_some_and(|(data, _)| data == bytes)
    }

    fn fits(&self, pattern: &Pattern, text: &str) -> bool {
        self.text(&pattern.structured, text)
            || pattern.plain.as_ref().is_some_and(|plain| self.text(plain, text))
    }

    fn text(&self, tokens: &[Token], text: &str) -> bool {
        let Some((token, later)) = tokens.split_first() else { return text.is_empty() };
        let after =
            |start: &str| text.strip_prefix(start).is_some_and(|rest| self.text(later, rest));
        let name = match token {
            Token::Literal(literal) => return after(literal),
            Token::Json(shape) => {
                return Node::parse_start(text)
                    .is_some_and(|(node, rest)| self.node(shape, &node) && self.text(later, rest));
            }
            Token::Slot(name) => name.as_str(),
        };
        match (name, self.message) {
            ("PROMPT", _) => self.prompt().is_some_and(|prompt| after(&prompt)),
            ("FILE", _) => {
                self.file().is_some_and(|(data, _)| after(&BASE64_STANDARD.encode(data)))
            }
            ("FILE_TYPE", _) => self.file().is_some_and(|(_, kind)| after(kind)),
            ("FILE_NAME", _) => {
                let extension =
                    text.strip_prefix("file.").unwrap_or_default().bytes().take(LONGEST_EXTENSION);
                let length = extension.take_while(u8::is_ascii_alphanumeric).count();
                after(text.get(.."file.".len() + length).filter(|_| length > 0).unwrap_or_default())
            }
            ("CONTENT", Some(message)) => text_of(message).is_some_and(after),
            ("ROLE", Some(message)) => self.scan.names_of(&message.role).any(after),
            _ => {
                let ends_well = |end: usize| {
                    self.scan.is_given(name, &text[..end]) && self.text(later, &text[end..])
                };
                // Text in braces need not be a slot, as in GraphQL.
                after(&format!("{{{name}}}"))
                    || match later.first() {
                        None => ends_well(text.len()),
                        Some(Token::Literal(next)) => {
                            text.match_indices(next).map(|it| it.0).any(ends_well)
                        }
                        Some(_) => {
                            text.char_indices().take(LONGEST_UNMARKED).map(|it| it.0).any(ends_well)
                        }
                    }
            }
        }
    }

    fn node(&self, shape: &Shape, node: &Node) -> bool {
        match (shape, node) {
            (Shape::Text(pattern), Node::Text(text, _)) => self.fits(pattern, text),
            (Shape::Text(pattern), _) => pattern.slot().is_some_and(|name| {
                let Carries { prompt, file, .. } = Carries::of(&format!("{{{name}}}"));
                !prompt
                    && !file
                    && (matches!(node, Node::Null | Node::Bool(_))
                        || self.scan.is_given(name, &node.written()))
            }),
            (Shape::List(shapes), Node::List(items)) => self.list(shapes, items),
            (Shape::Object(shapes), Node::Object(entries)) => {
                let is_there = |(at, (key, shape)): (usize, &(Pattern, Shape))| {
                    let mut entries = entries[at..].iter().chain(&entries[..at]);
                    entries.any(|(name, value)| self.fits(key, name) && self.node(shape, value))
                };
                shapes.len() == entries.len() && shapes.iter().enumerate().all(is_there)
            }
            (Shape::Scalar(value), _) => node.equals(value),
            _ => false,
        }
    }

    /// The messages of a slot are spread among the other items.
    fn list(&self, shapes: &[Shape], items: &[Node]) -> bool {
        let (view, mut items) = (&self.scan.check.duty.view, items.iter());
        let template = self.scan.call.message.as_ref().map(|it| &it.whole.structured[..]);
        let is_message = |message, item: &Node| {
            let filling = Filling { message: Some(message), ..*self };
            match template {
                Some([Token::Json(shape), ..]) => filling.node(shape, item),
                Some(tokens) => filling.text(tokens, &item.written()),
                None => false,
            }
        };
        let fits = |shape: &Shape| {
            let messages = match shape.slot().filter(|_| self.message.is_none()) {
                Some("HISTORY") => &view[..view.len().saturating_sub(1)],
                Some("MESSAGES") => &view[..],
                _ => return items.next().is_some_and(|item| self.node(shape, item)),
            };
            messages.iter().all(|message| items.next().is_some_and(|it| is_message(message, it)))
        };
        shapes.iter().all(fits) && items.next().is_none()
    }
}
