//! Fills slots. A value is escaped once and never read as a template.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use witwire_sdk::prelude::*;

use super::places::{Escape, Format, Place};
use super::slots::{MARK, Marked, Slot};
use crate::settings::invalid;

/// All but the unreserved characters of RFC 3986.
pub const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What goes in a slot.
pub enum Filling {
    /// Null is a session value that the service has not given yet.
    One(Value),
    /// The JSON text of each item.
    List(Vec<String>),
    /// As it is where nothing is escaped, and otherwise in base64.
    File(Media),
}

pub trait Fill {
    fn fill(&self, slot: &Slot) -> Result<Filling>;
}

pub struct Template {
    /// The text before, between and after the slots.
    literals: Vec<String>,
    slots: Vec<(Slot, Place)>,
}

impl Template {
    pub fn parse(key: &str, text: &str, format: &Format) -> Result<Self> {
        Self::new(key, Marked::new(key, text)?, format)
    }

    pub(super) fn new(key: &str, marked: Marked, format: &Format) -> Result<Self> {
        let places = format.places(&marked.text).map_err(|problem| invalid(key, problem))?;
        if places.len() != marked.slots.len() {
            return Err(invalid(key, "a template cannot hold the noncharacter U+FDD0; remove it"));
        }
        let slots: Vec<_> = marked.slots.into_iter().zip(places).collect();
        if slots.iter().any(|(slot, place)| {
            *slot == Slot::History && matches!(place[..], [Escape::JsonItems, _, ..])
        }) {
            let problem = "in JSON that is itself encoded, {HISTORY} cannot stand inside an array; \
                           let it be the whole array, or use {MESSAGES}";
            return Err(invalid(key, problem));
        }
        let in_part_header = slots.iter().filter(|(_, place)| place.contains(&Escape::PartHeader));
        if in_part_header
            .map(|(slot, _)| slot)
            .any(|it| !matches!(it, Slot::FileName | Slot::FileType))
        {
            let problem = "a slot must be in a part's content, after the blank line that ends the \
                           part's headers";
            return Err(invalid(key, problem));
        }
        Ok(Self { literals: marked.text.split(MARK).map(str::to_owned).collect(), slots })
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().map(|(slot, _)| slot)
    }

    /// How often `text` stands in the template itself.
    pub(super) fn count(&self, text: &str) -> usize {
        self.literals.iter().map(|literal| literal.matches(text).count()).sum()
    }

    /// A copy with text replaced in the template itself, and so not in any value.
    pub(super) fn replacing(&self, old: &str, new: &str) -> Self {
        let literals = self.literals.iter().map(|literal| literal.replace(old, new)).collect();
        Self { literals, slots: self.slots.clone() }
    }

    pub fn render(&self, values: &dyn Fill) -> Result<String> {
        let misplaced = |_| Failure::config("{FILE} cannot stand here; put it in a body");
        String::from_utf8(self.render_bytes(values)?).map_err(misplaced)
    }

    pub fn render_bytes(&self, values: &dyn Fill) -> Result<Vec<u8>> {
        let mut output = self.literals[0].clone().into_bytes();
        for ((slot, place), literal) in self.slots.iter().zip(&self.literals[1..]) {
            let (bytes, mut literal) = match values.fill(slot)? {
                Filling::File(file) if place.is_empty() => (file.data, literal.as_str()),
                filling => (escaped(filling, place).into(), literal.as_str()),
            };
            // An empty list in an array takes one of the commas beside it along.
            if bytes.is_empty() && place[..] == [Escape::JsonItems] {
                match output.trim_ascii_end().strip_suffix(b",") {
                    Some(kept) => output.truncate(kept.len()),
                    None => literal = literal.trim_start().strip_prefix(',').unwrap_or(literal),
                }
            }
            output.extend(bytes);
            output.extend(literal.bytes());
        }
        Ok(output)
    }
}

fn escaped(filling: Filling, place: &[Escape]) -> String {
    let text = match (filling, place.first()) {
        (Filling::File(file), _) => return escaped(Filling::One(file.base64().into()), place),
        (Filling::List(items), Some(Escape::JsonItems)) => items.join(","),
        (Filling::List(items), _) => format!("[{}]", items.join(",")),
        (Filling::One(value), Some(Escape::JsonValue | Escape::JsonItems)) => value.to_string(),
        (Filling::One(Value::String(text)), _) => text,
        (Filling::One(Value::Null), _) => String::new(),
        (Filling::One(value), _) => value.to_string(),
    };
    place.iter().fold(text, |text, escape| match escape {
        Escape::JsonValue | Escape::JsonItems | Escape::PartHeader => text,
        Escape::JsonString => {
            let quoted = Value::String(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        Escape::Percent => utf8_percent_encode(&text, RESERVED).to_string(),
        Escape::Xml => XML_ENTITIES.iter().fold(text, |text, (raw, name)| text.replace(*raw, name)),
    })
}

/// The ampersand comes first, as the others bring one. A parser would turn a bare CR into LF.
const XML_ENTITIES: [(char, &str); 6] = [
    ('&', "&amp;"),
    ('<', "&lt;"),
    ('>', "&gt;"),
    ('"', "&quot;"),
    ('\'', "&apos;"),
    ('\r', "&#13;"),
];
