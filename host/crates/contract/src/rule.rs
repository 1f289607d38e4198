//! Conditions on what a service sent.

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::json::Node;
use crate::path::{Path, Paths, Several};

/// A body, an event, a line or a frame, or a value in one.
#[derive(Clone, Copy, Default)]
pub struct Subject<'n> {
    pub status: Option<u16>,
    pub event: Option<&'n str>,
    pub text: &'n str,
    pub json: Option<&'n Node<'n>>,
    /// It is all of its response.
    pub is_whole: bool,
    /// It is an event with a name and no data.
    pub is_signal: bool,
    pub request_body: &'n [u8],
}

impl<'n> From<&'n Node<'n>> for Subject<'n> {
    fn from(json: &'n Node<'n>) -> Self {
        Self { json: Some(json), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

/// Holds when all of its keys do.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    status: Option<u16>,
    event: Option<String>,
    whole: Option<bool>,
    path: Paths,
    /// A path at which there must be nothing.
    without: Paths,
    equals: Option<Value>,
    regex: Option<Pattern>,
    /// In any letter case, alone or beside a colon, as in `content_filter: RECITATION`.
    one_of: Several<String>,
    none_of: Several<String>,
    starts_with: Several<String>,
    /// A number in the request that the value must be at least.
    reaches: Option<Path>,
}

/// Holds when one of them does.
pub type Rules = Several<Rule>;

impl Rules {
    pub fn hold(&self, subject: &Subject) -> bool {
        self.iter().any(|rule| rule.holds(subject))
    }
}

impl Rule {
    fn holds(&self, subject: &Subject) -> bool {
        let content_fits = || match subject.json {
            _ if self.path.is_empty() => {
                self.equals.as_ref().is_none_or(|text| text == subject.text)
                    && self.fits_text(subject.text)
            }
            None => false,
            Some(json) => {
                self.path.iter().any(|path| path.any(json, true, &mut |it| self.fits(it, subject)))
                    && self.without.first(json).is_none()
            }
        };
        self.status.is_none_or(|status| subject.status == Some(status))
            && self.event.as_deref().is_none_or(|event| subject.event == Some(event))
            && self.whole.is_none_or(|whole| whole == subject.is_whole)
            && content_fits()
    }

    fn fits(&self, value: &Node, subject: &Subject) -> bool {
        let asks_text = self.regex.is_some()
            || [&self.one_of, &self.none_of, &self.starts_with].iter().any(|it| !it.is_empty());
        let is_prose = value.as_str().is_some() || self.starts_with.is_empty();
        match (&self.equals, &self.reaches) {
            _ if value.is_null() => false,
            (Some(expected), _) if !value.equals(expected) => false,
            (_, Some(limit)) => reaches(value, limit, subject.request_body).unwrap_or(false),
            _ if asks_text => is_prose && self.fits_text(&value.written()),
            (expected, _) => expected.is_some() || value.is_set(),
        }
    }

    fn fits_text(&self, text: &str) -> bool {
        let is_in = |names: &[String]| {
            let is_named = |part: &str| names.iter().any(|it| it.eq_ignore_ascii_case(part.trim()));
            text.splitn(2, ':').any(is_named)
        };
        let starts = |start: &String| text.starts_with(start);
        self.regex.as_ref().is_none_or(|pattern| pattern.0.is_match(text))
            && (self.one_of.is_empty() || is_in(&self.one_of))
            && (self.none_of.is_empty() || !is_in(&self.none_of))
            && (self.starts_with.is_empty() || self.starts_with.iter().any(starts))
    }
}

fn reaches(value: &Node, limit: &Path, request: &[u8]) -> Option<bool> {
    let request = Node::parse(str::from_utf8(request).ok()?)?;
    let number = |node: &Node| node.to_value().as_f64();
    Some(number(value)? >= number(limit.select(&request, false).first()?)?)
}
