//! curl commands. What follows one, up to the next, is taken for its response.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::call::{Call, Headers};
use crate::shell;

const BOUNDARY: &str = "witwire-boundary";

/// Options that take a value and do not change the request.
const IGNORED: [&str; 20] = [
    "--cacert",
    "--cert",
    "--connect-timeout",
    "--cookie-jar",
    "--dump-header",
    "--key",
    "--max-time",
    "--output",
    "--proxy",
    "--resolve",
    "--retry",
    "--write-out",
    "-D",
    "-E",
    "-U",
    "-c",
    "-m",
    "-o",
    "-w",
    "-x",
];

pub fn calls(text: &str) -> Result<Vec<Call>> {
    let (mut rest, mut calls) =
        (shell::without_carets(&text.replace("\r\n", "\n")), Vec::<Call>::new());
    while let Some(start) = next_command(&rest) {
        respond(calls.last_mut(), &rest[..start]);
        let place = || format!("command {}", calls.len() + 1);
        let (words, after) = shell::first_command(&rest[start..]).with_context(place)?;
        calls.push(call(words).with_context(place)?);
        rest = after;
    }
    ensure!(!calls.is_empty(), "it is neither a HAR file nor a curl command");
    respond(calls.last_mut(), &rest);
    Ok(calls)
}

fn next_command(text: &str) -> Option<usize> {
    let starts_line = |at: &usize| {
        let before = text[..*at].trim_end_matches([' ', '\t', '$', '>', '&']);
        (before.is_empty() || before.ends_with('\n')) && text[at + 4..].starts_with([' ', '.'])
    };
    text.match_indices("curl").map(|(at, _)| at).find(starts_line)
}

fn respond(call: Option<&mut Call>, text: &str) {
    if let Some(call) = call {
        call.response = text.trim_matches(|c: char| c.is_whitespace() || "$&".contains(c)).into();
    }
}

fn call(words: Vec<String>) -> Result<Call> {
    let (mut method, mut url, mut in_query) = (None, None, false);
    let (mut headers, mut data, mut parts) = (Headers::new(), Vec::new(), String::new());
    let mut usual_type = "application/x-www-form-urlencoded".to_owned();
    let mut words = words.into_iter().skip(1);
    while let Some(word) = words.next() {
        let (option, attached) = split_option(&word);
        let mut value = || {
            attached
                .map(str::to_owned)
                .or_else(|| words.next())
                .with_context(|| format!("{option} lacks its value"))
        };
        match option.as_str() {
            "-X" | "--request" => method = Some(value()?),
            "--url" => url = Some(value()?),
            "-G" | "--get" => in_query = true,
            "-H" | "--header" => {
                let header = value()?;
                let pair = header.split_once(':');
                headers.extend(
                    pair.map(|(name, it)| (name.trim().to_ascii_lowercase(), it.trim().into())),
                );
            }
            "-b" | "--cookie" => headers.push(("cookie".into(), value()?)),
            "-e" | "--referer" => headers.push(("referer".into(), value()?)),
            "-A" | "--user-agent" => headers.push(("user-agent".into(), value()?)),
            "-u" | "--user" => {
                headers.push((
                    "authorization".into(),
                    format!("Basic {}", BASE64_STANDARD.encode(value()?)),
                ));
            }
            "--data-raw" => data.push(value()?),
            "-d" | "--data" | "--data-ascii" | "--data-binary" => data.push(inline(value()?)?),
            "--json" => {
                usual_type = "application/json".into();
                data.push(inline(value()?)?);
            }
            "--data-urlencode" => {
                let field = value()?;
                let (name, text) = field.split_at(field.find('=').map_or(0, |at| at + 1));
                data.push(
                    name.chars()
                        .chain(byte_serialize(text.as_bytes()).flat_map(str::chars))
                        .collect(),
                );
            }
            "-F" | "--form" | "--form-string" => {
                let field = value()?;
                let (name, text) = field.split_once('=').context("a form's field is NAME=VALUE")?;
                let text = inline(text.trim_matches('"').into())?;
                parts += &format!(
                    "--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{text}\r\n"
                );
            }
            _ if IGNORED.contains(&option.as_str()) => drop(value()?),
            _ if word.starts_with('-') => {}
            _ => url = url.or(Some(word.clone())),
        }
    }
    let url = url.context("it has no URL")?;
    let url = Url::parse(&if url.contains("://") { url } else { format!("http://{url}") });
    let mut url = url
        .ok()
        .filter(|url| url.origin().is_tuple())
        .context("its URL is not one; write it out, with no variable")?;
    let mut body = data.join("&");
    if in_query {
        let query = url.query().into_iter().chain([body.as_str()]).collect::<Vec<_>>().join("&");
        url.set_query(Some(&query));
        body.clear();
    }
    if !parts.is_empty() {
        headers.retain(|(name, _)| name != "content-type");
        usual_type = format!("multipart/form-data; boundary={BOUNDARY}");
        body = format!("{parts}--{BOUNDARY}--\r\n");
    }
    if !url.username().is_empty() {
        headers.push(("authorization".into(), "Basic".into()));
    }
    if !body.is_empty() && headers.iter().all(|(name, _)| name != "content-type") {
        headers.push(("content-type".into(), usual_type));
    }
    let usual_method = if body.is_empty() { "GET" } else { "POST" };
    Ok(Call::new(method.unwrap_or(usual_method.into()), url, headers, body))
}

/// Short options may be run together, with the last one's value after them, as in `-sXPOST`.
fn split_option(word: &str) -> (String, Option<&str>) {
    let letters = word.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or_default();
    match letters.find(|letter| "ADEFHUXbcdemouwx".contains(letter)) {
        Some(at) => (
            format!("-{}", &letters[at..=at]),
            Some(&letters[at + 1..]).filter(|it| !it.is_empty()),
        ),
        None if letters.contains('G') => ("-G".into(), None),
        None => (word.into(), None),
    }
}

fn inline(data: String) -> Result<String> {
    if data.starts_with('@') {
        bail!("it reads its data from a file; put the data in the command");
    }
    Ok(data)
}
