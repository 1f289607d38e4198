//! A request's body and its content type.

use std::hash::{DefaultHasher, Hash, Hasher};

use witwire_sdk::prelude::*;

use super::places::{Format, is_json, opens_json};
use super::slots::{MARK, Marked, Slot};
use super::template::Template;
use super::values::Values;
use crate::settings::invalid;

pub struct Body {
    template: Template,
    format: Format,
    content_type: String,
}

impl Body {
    pub fn parse(key: &str, text: &str, content_type: Option<&str>) -> Result<Self> {
        let mut marked = Marked::new(key, text)?;
        let content_type = content_type.map_or_else(|| content_type_of(&marked), str::to_owned);
        if !Marked::new(key, &content_type)?.slots.is_empty() {
            return Err(invalid(key, "Content-Type decides the escaping, so it takes no slot"));
        }
        let format = format_of(key, &content_type, &marked.text)?;
        match format {
            Format::Text
                if marked.slots.contains(&Slot::File) && marked.text != MARK.to_string() =>
            {
                return Err(invalid(
                    key,
                    "{FILE} is a whole body, or stands in JSON, a form or multipart data",
                ));
            }
            // Editors turn CRLF into LF, and multipart parsers insist on CRLF.
            Format::Multipart { .. } if !marked.text.contains("\r\n\r\n") => {
                marked.text = marked.text.lines().flat_map(|line| [line, "\r\n"]).collect();
            }
            // A final line break would become part of the last field.
            Format::Form => marked.text.truncate(marked.text.trim_end().len()),
            _ => {}
        }
        Ok(Self { template: Template::new(key, marked, &format)?, format, content_type })
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.template.slots()
    }

    pub fn declared(&self) -> Result<String> {
        self.template.declared()
    }

    /// The content type and the body.
    pub fn render(&self, values: &Values) -> Result<(String, Vec<u8>)> {
        let body = self.template.render_bytes(values)?;
        if let Format::Multipart { boundary } = &self.format {
            let delimiter = format!("--{boundary}");
            // Multipart has no escapes, so a value that holds the boundary needs another one.
            // A digest of the body is text that the body does not hold.
            if String::from_utf8_lossy(&body).matches(&delimiter).count()
                != self.template.count(&delimiter)
            {
                let mut hasher = DefaultHasher::new();
                body.hash(&mut hasher);
                let fresh = format!("{:016x}", hasher.finish());
                let template = self.template.replacing(&delimiter, &format!("--{fresh}"));
                let content_type = format!("{}; boundary={fresh}", media_type(&self.content_type));
                return Ok((content_type, template.render_bytes(values)?));
            }
        }
        Ok((self.content_type.clone(), body))
    }
}

fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn format_of(key: &str, content_type: &str, text: &str) -> Result<Format> {
    let media_type = media_type(content_type);
    // Browsers and curl send JSON under the types of text and of forms.
    Ok(if media_type.contains("json") || is_json(text) {
        Format::Json
    } else if media_type == "application/x-www-form-urlencoded" {
        Format::Form
    } else if media_type.starts_with("multipart/") {
        let parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
        let mut boundaries = parameters
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case("boundary"))
            .map(|(_, value)| value.trim().trim_matches('"'));
        let boundary = boundaries.find(|boundary| !boundary.is_empty()).ok_or_else(|| {
            invalid(key, "Content-Type names no boundary; add \"; boundary=\" and the body's own")
        })?;
        Format::Multipart { boundary: boundary.into() }
    } else if media_type.ends_with("xml") {
        Format::Xml
    } else {
        Format::Text
    })
}

/// The type of a body that came without one.
fn content_type_of(marked: &Marked) -> String {
    let text = marked.text.trim();
    let only_turns =
        marked.slots == [Slot::Messages] && text.trim_matches(['[', MARK, ']']).is_empty();
    let first_line = text.lines().next().unwrap_or_default();
    let is_field = |pair: &str| {
        pair.split_once('=').is_some_and(|(name, _)| {
            !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == MARK)
        })
    };
    if is_json(text) || opens_json(text) || only_turns {
        "application/json".into()
    } else if let Some(boundary) = first_line.strip_prefix("--")
        && text.ends_with(&format!("\n{first_line}--"))
    {
        format!("multipart/form-data; boundary={boundary}")
    } else if text.starts_with("<?xml") {
        "application/xml".into()
    } else if text == first_line && text.split('&').next().is_some_and(is_field) {
        "application/x-www-form-urlencoded".into()
    } else {
        "text/plain; charset=utf-8".into()
    }
}
