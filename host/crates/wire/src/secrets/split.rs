//! Removes a secret that a service spelled out over several events, lines or frames.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;
use witwire_core::Exchange;

use super::fields::string_length;
use super::scrub::{REDACTED, Scrubber};

/// A JSON string, or the text of an event or a frame that is no JSON.
struct Part<'a> {
    /// The body is 0, and the frames follow.
    source: usize,
    range: Range<usize>,
    is_json: bool,
    text: Cow<'a, str>,
    is_changed: bool,
    key: &'a str,
    /// Its source, and where its line starts in that.
    line: (usize, usize),
    /// The `type` or `event` of its line.
    kind: &'a str,
}

/// The first part of a secret becomes `[redacted]` and the others nothing, so that the parts still
/// join to the scrubbed reply. Gives each source that changed: the body as 0, a frame as its place
/// plus 1.
pub fn scrub_parts(exchange: &Exchange, scrubber: &Scrubber) -> Vec<(usize, Vec<u8>)> {
    let frames = exchange.frames.iter().map(|frame| if frame.sent { &[] } else { &frame.data[..] });
    let sources: Vec<_> = std::iter::once(&exchange.response_body[..]).chain(frames).collect();
    scrub_sources(&sources, scrubber)
}

fn scrub_sources(sources: &[&[u8]], scrubber: &Scrubber) -> Vec<(usize, Vec<u8>)> {
    let mut parts = Vec::new();
    for (source, bytes) in sources.iter().enumerate() {
        // A body that was cut may end inside a character.
        let text = str::from_utf8(bytes)
            .unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
        add_parts(source, text, &mut parts);
    }
    // The deltas of one text share a key, and other text under that key may come between them.
    let mut by_key: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    parts.iter().enumerate().for_each(|(at, part)| by_key.entry(part.key).or_default().push(at));
    for group in by_key.into_values() {
        let alike = by_place(&parts, &group);
        for group in [&group].into_iter().chain(&alike) {
            scrub_joined(&mut parts, group, scrubber);
        }
    }

    let mut changed: BTreeMap<usize, Vec<u8>> = BTreeMap::new();
    for part in parts.into_iter().rev().filter(|part| part.is_changed) {
        let text = if part.is_json { Value::from(part.text).to_string() } else { part.text.into() };
        let bytes = changed.entry(part.source).or_insert_with(|| sources[part.source].to_vec());
        bytes.splice(part.range, text.into_bytes());
    }
    changed.into_iter().collect()
}

/// Splits a group by the kind of each part's line and its rank there, if they differ.
fn by_place(parts: &[Part], group: &[usize]) -> Vec<Vec<usize>> {
    let lines = || group.chunk_by(|a, b| parts[*a].line == parts[*b].line);
    let kind = parts[group[0]].kind;
    if lines().all(|line| line.len() == 1 && parts[line[0]].kind == kind) {
        return Vec::new();
    }
    let mut places: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (rank, at) in lines().flat_map(|line| line.iter().enumerate()) {
        places.entry((rank, parts[*at].kind)).or_default().push(*at);
    }
    places.into_values().collect()
}

fn add_parts<'a>(source: usize, text: &'a str, parts: &mut Vec<Part<'a>>) {
    let plain = |range: Range<usize>| Part {
        text: text[range.clone()].into(),
        is_json: false,
        is_changed: false,
        key: "",
        line: (source, range.start),
        kind: "",
        source,
        range,
    };
    if source > 0 && !is_json(text) {
        return parts.push(plain(0..text.len()));
    }
    let mut next = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
        let (start, first) = (std::mem::replace(&mut next, end + 1), parts.len());
        let line = &text[start..end];
        let data = line.strip_prefix("data:").map(|data| data.strip_prefix(' ').unwrap_or(data));
        if let Some(data) = data.filter(|data| !is_json(data)) {
            parts.push(plain(start + line.len() - data.len()..start + line.len()));
            continue;
        }
        let (mut at, mut key, mut kind) = (0, "", "");

        while let Some(quote) =
            line[at..].bytes().position(|byte| byte == b'"').map(|found| at + found)
        {
            at = quote + string_length(&line[quote..]);
            let Some(inside) = line[quote + 1..at].strip_suffix('"') else { break };
            if line[at..].trim_start().starts_with(':') {
                key = inside;
                continue;
            }
            if kind.is_empty() && matches!(key, "type" | "event") {
                kind = inside;
            }
            let text = match inside.contains('\\') {
                true => serde_json::from_str(&line[quote..at]).map_or(inside.into(), Cow::Owned),
                false => inside.into(),
            };
            let line = (source, start);
            parts.push(Part { text, is_json: true, key, line, ..plain(start + quote..start + at) });
        }
        parts[first..].iter_mut().for_each(|part| part.kind = kind);
    }
}

/// Protocols put digits or a short name before their JSON, as in `42["say"]` and `0:"Hello"`.
fn is_json(text: &str) -> bool {
    let named = text.split_at_checked(2).filter(|(name, _)| name.ends_with(':'));
    let json =
        named.map_or(text, |(_, json)| json).trim_start_matches(|it: char| it.is_ascii_digit());
    json.trim_start().starts_with(['{', '[', '"']) && json.matches('"').nth(1).is_some()
}

fn scrub_joined(parts: &mut [Part], group: &[usize], scrubber: &Scrubber) {
    let joined: String = group.iter().map(|at| &*parts[*at].text).collect();
    let secrets = scrubber.find(joined.as_bytes());
    if secrets.is_empty() && !joined.contains(REDACTED) {
        return;
    }
    let mut end = 0;
    for at in group {
        let (part, start) = (&mut parts[*at], end);
        end += part.text.len();
        let first = secrets.partition_point(|secret| secret.end <= start);
        let after = secrets.partition_point(|secret| secret.start < end);
        for secret in secrets[first..after.max(first)].iter().rev() {
            let inside = secret.start.saturating_sub(start)..secret.end.min(end) - start;
            part.text
                .to_mut()
                .replace_range(inside, if secret.start >= start { REDACTED } else { "" });
            part.is_changed = true;
        }
    }
    scrub_repeats(parts, group, scrubber);
}

/// Where each part repeats the text so far, those before the whole secret hold its beginning.
fn scrub_repeats(parts: &mut [Part], group: &[usize], scrubber: &Scrubber) {
    for pair in group.windows(2).rev() {
        let (text, next) = (&parts[pair[0]].text, &parts[pair[1]].text);
        let Some(secret) = next.rfind(REDACTED) else { continue };
        let begun = text.strip_prefix(&next[..secret]).filter(|begun| !begun.is_empty());
        if begun.is_some_and(|begun| scrubber.begun(begun.as_bytes()) == begun.len()) {
            parts[pair[0]].text.to_mut().replace_range(secret.., REDACTED);
            parts[pair[0]].is_changed = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KEY: &str = "dummy/key\"é-5f3a9c17e2";

    fn scrubbed(sources: &[String]) -> Vec<String> {
        let mut scrubber = Scrubber::default();
        scrubber.add(KEY);
        let mut sources = sources.to_vec();
        let bytes: Vec<_> = sources.iter().map(String::as_bytes).collect();
        for (source, clean) in scrub_sources(&bytes, &scrubber) {
            sources[source] = String::from_utf8(clean).unwrap();
        }
        sources
    }

    #[test]
    fn the_parts_join_to_the_scrubbed_text_wherever_it_is_cut() {
        let shapes: [fn(&str) -> String; 5] = [
            |text| format!("data: {}\n\n", json!({"id": "c1", "delta": {"content": text}})),
            |text| format!("data: {text}\r\n\r\n"),
            |text| {
                format!("{}\n{}\n", json!({"type": "a", "t": text}), json!({"type": "b", "t": "."}))
            },
            |text| format!("0:{}\n", json!(text)),
            |text| format!("42{}\n", json!(["token", text])),
        ];
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let letters: Vec<_> = format!("It is {KEY} or {KEY}.").chars().collect();
            let size = rng.usize(1..15);
            let deltas: Vec<_> = letters.chunks(size).map(String::from_iter).collect();
            let frames = scrubbed(&[&[String::new()], &deltas[..]].concat());
            assert_eq!(frames.concat(), "It is [redacted] or [redacted].");
            for shape in shapes {
                let stream =
                    |deltas: &[String]| deltas.iter().map(|it| shape(it)).collect::<String>();
                assert_eq!(scrubbed(&[stream(&deltas)]), [stream(&frames[1..])]);
            }
        }
    }

    #[test]
    fn parts_that_repeat_the_text_so_far_lose_the_secrets_beginning() {
        let lines =
            |texts: [&str; 4]| texts.map(|text| format!("{}\n", json!({"t": text}))).concat();
        assert_eq!(
            scrubbed(&[lines(["It", "It dum", "It dummy/key", "It [redacted]."])]),
            [lines(["It", "It [redacted]", "It [redacted]", "It [redacted]."])]
        );
    }

    #[test]
    fn a_stream_without_the_secret_stays_as_it_is() {
        let stream =
            ["data: {\"t\" : \"dummy\\/key\"}\n\ndata: {\"t\": \"board\"}\n\ndata: \"".into()];
        assert_eq!(scrubbed(&stream), stream);
    }
}
