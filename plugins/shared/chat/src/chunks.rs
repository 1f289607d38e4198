//! Splits a stream into its documents: server-sent events, JSON Lines, or a mix of the two.

use witwire_sdk::prelude::*;

#[derive(Default)]
pub struct Chunk {
    pub text: String,
    /// The stream's own framing calls it an error.
    pub is_error: bool,
}

/// Whether a body is a stream, whatever its `Content-Type` says.
pub fn is_stream(body: &str) -> bool {
    let mut lines = body.trim_start_matches('\u{feff}').lines().filter(|line| !line.is_empty());
    let is_object = |line: &str| line.starts_with('{') && line.ends_with('}');
    lines.next().is_some_and(|first| {
        ["data:", "event:", ":"].iter().any(|start| first.starts_with(start))
            || (is_object(first) && lines.next().is_some_and(is_object))
    })
}

pub fn chunks(
    mut lines: impl Iterator<Item = Result<String>>,
) -> impl Iterator<Item = Result<Chunk>> {
    let mut is_bare = false;
    std::iter::from_fn(move || next(&mut lines, &mut is_bare).transpose())
}

/// Once JSON has come with no `data:` before it, all that follows must be JSON too.
fn next(
    lines: &mut impl Iterator<Item = Result<String>>,
    is_bare: &mut bool,
) -> Result<Option<Chunk>> {
    let mut chunk = Chunk::default();
    for line in lines {
        let line = line?;
        let line = line.trim_start_matches('\u{feff}');
        *is_bare |= chunk.text.is_empty() && line.starts_with('{');
        if *is_bare {
            let is_alone = chunk.text.is_empty() && line.trim_end() != "{";
            chunk.text.extend([line, "\n"]);
            // Gemini writes an error into its events as indented JSON.
            if is_alone || line.starts_with('}') {
                break;
            }
            continue;
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        match field {
            "data" => {
                chunk.text.reserve(value.len() + 1);
                chunk.text.extend([value, "\n"]);
            }
            "event" => chunk.is_error = value.trim() == "error",
            // As llama.cpp has written its errors.
            "error" => chunk = Chunk { text: value.into(), is_error: true },
            _ if line.is_empty() && (chunk.is_error || !chunk.text.is_empty()) => break,
            _ => {}
        }
    }
    Ok((chunk.is_error || !chunk.text.is_empty()).then_some(chunk))
}
