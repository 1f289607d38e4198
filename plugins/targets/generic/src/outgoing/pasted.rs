//! Reads a raw request, as a proxy shows it or as a person shortens it.

use witwire_sdk::prelude::*;

use super::head::{is_token, split_origin};
use super::slots::Marked;
use crate::settings::invalid;

/// The parts of a request, with their slots still in them.
pub struct RequestText {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl RequestText {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn pasted(key: &str, text: &str) -> Result<Self> {
        let mut lines = text.trim_start().split_inclusive('\n');
        let (method, target) = request_line(key, lines.next().unwrap_or_default())?;
        let (origin, url) =
            if target.starts_with('/') { ("", target) } else { split_origin(target) };
        let url = if url.starts_with('/') { url.to_owned() } else { format!("/{url}") };

        let mut headers = Vec::new();
        for line in lines.by_ref().map(str::trim).take_while(|line| !line.is_empty()) {
            // HTTP/2's pseudo-headers, such as :authority, repeat the request line.
            if line.starts_with(':') {
                continue;
            }
            // The line is not quoted, since it may hold a credential.
            let (name, value) =
                line.split_once(':').filter(|(name, _)| is_token(name)).ok_or_else(|| {
                    let problem = "a line among the headers is not `Name: value`; keep each \
                                   header on one line, and put a blank line before the body";
                    invalid(key, problem)
                })?;
            headers.push((name.to_owned(), value.trim().to_owned()));
        }

        let mut request = Self { method: method.into(), url, headers, body: lines.collect() };
        for host in [origin, request.header("host").unwrap_or_default()] {
            if !Marked::new(key, host)?.slots.is_empty() {
                let problem = "a slot may not change the host; move it to the path, query or body";
                return Err(invalid(key, problem));
            }
        }
        request.trim_body(key)?;
        let listed = request.header("connection").unwrap_or_default().to_ascii_lowercase();
        let dropped: Vec<_> = listed.split(',').map(str::trim).chain(["host"]).collect();
        request.headers.retain(|(name, _)| !dropped.contains(&name.to_ascii_lowercase().as_str()));
        Ok(request)
    }

    /// Drops the line break that closing a TOML string on a line of its own leaves behind.
    fn trim_body(&mut self, key: &str) -> Result<()> {
        let content_type = self.header("content-type").unwrap_or_default().to_ascii_lowercase();
        let made_of_lines =
            ["multipart/", "ndjson", "jsonl"].iter().any(|kind| content_type.contains(kind));
        let trimmed = self.body.trim_end_matches(['\r', '\n']);
        if self.header("transfer-encoding").is_some() && trimmed.ends_with("\n0") {
            return Err(invalid(
                key,
                "the body is in chunks; remove the lines that give their sizes",
            ));
        }
        if self.body.trim().is_empty() {
            self.body.clear();
        } else if !made_of_lines {
            self.body.truncate(trimmed.len());
        }
        Ok(())
    }
}

fn request_line<'a>(key: &str, line: &'a str) -> Result<(&'a str, &'a str)> {
    let mut words: Vec<_> = line.split_whitespace().collect();
    words.pop_if(|version| version.starts_with("HTTP/"));
    match words[..] {
        ["curl", ..] => {
            let problem = "this is a curl command; `witwire target import` makes a target of one";
            Err(invalid(key, problem))
        }
        [method, target] if target.starts_with('/') || target.contains("://") => {
            Ok((method, target))
        }
        _ => {
            let problem = "the first line must be a method and a path without spaces, as in \
                           `POST /chat HTTP/1.1`";
            Err(invalid(key, problem))
        }
    }
}
