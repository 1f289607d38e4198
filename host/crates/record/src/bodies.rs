//! Stores large bodies compactly, and gives back their exact bytes.
//!
//! A stream repeats itself with every event, so it is packed. A conversation resends its history
//! with every turn, so any other large body is cut into parts that are stored by digest, and media
//! inside it refers to the stored file. The list of parts repeats too, and is itself stored in parts.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use fastcdc::v2020::FastCDC;

use witwire_core::{Exchange, Media, sha256};

use super::database::{Row, to_json};
use super::rows::Batch;
use super::{Record, streams};

const LARGEST_INLINE: usize = 8 << 10;
const STREAM_TYPES: [&str; 4] = ["event-stream", "eventstream", "ndjson", "jsonl"];
/// These bound what a forged record can ask for. A plugin can neither send nor receive more.
const LARGEST_BODY: u64 = 4 << 30;
const DEEPEST_LIST: usize = 32;

/// The only part of a body whose own column holds it as `streams` packs it.
pub const PACKED: &str = "packed";
/// A part with this prefix stands for the base64 of the media, not for its bytes.
pub const BASE64: &str = "base64:";
/// A part with this prefix stands for those that the media lists, in JSON.
pub const LIST: &str = "list:";

/// The `parts` and `body` columns.
type Columns = (Option<String>, Option<Bytes>);

struct Part {
    prefix: &'static str,
    digest: String,
    data: Bytes,
    listed: Vec<Part>,
}

pub fn of_response(exchange: &Exchange, media: &[Media], batch: &mut Batch) -> Columns {
    let (body, kind) = (&exchange.response_body, exchange.response_header("content-type"));
    let is_stream = kind.is_some_and(|kind| STREAM_TYPES.iter().any(|it| kind.contains(it)));
    if is_stream
        && body.len() > LARGEST_INLINE
        && let Ok(packed) = streams::pack(body)
    {
        return (Some(to_json(&[PACKED])), Some(packed.into()));
    }
    split(body.clone().into(), media, batch)
}

/// For a body that may hold `media`.
pub fn split(body: Bytes, media: &[Media], batch: &mut Batch) -> Columns {
    if body.len() <= LARGEST_INLINE {
        return (None, Some(body));
    }
    let mut spans = Vec::new();
    for media in media.iter().filter(|media| media.data.len() > LARGEST_INLINE / 8) {
        let encoded = BASE64_STANDARD.encode(&media.data);
        for (form, prefix) in [(encoded.as_bytes(), BASE64), (&media.data[..], "")] {
            let starts = memchr::memmem::find_iter(&body, form);
            spans.extend(starts.map(|start| (start..start + form.len(), prefix, media)));
        }
    }
    spans.sort_by_key(|(span, ..)| span.start);

    let (mut parts, mut done) = (Vec::new(), 0);
    for (span, prefix, media) in spans {
        if span.start >= done {
            chunk(body.slice(done..span.start), &mut parts);
            batch.media(&media.sha256, &media.data);
            let digest = media.sha256.to_string();
            parts.push(Part { prefix, digest, data: Bytes::new(), listed: Vec::new() });
            done = span.end;
        }
    }
    chunk(body.slice(done..), &mut parts);
    let parts = fold(parts);
    let names = names(&parts);
    store(parts, batch);
    (Some(names), None)
}

/// Cuts where the content says, so that a body which grows at its end keeps its earlier parts.
fn chunk(bytes: Bytes, parts: &mut Vec<Part>) {
    for chunk in FastCDC::new(&bytes, 1 << 10, 4 << 10, 32 << 10) {
        let data = bytes.slice(chunk.offset..chunk.offset + chunk.length);
        parts.push(Part { prefix: "", digest: sha256(&data), data, listed: Vec::new() });
    }
}

/// Puts runs of about ten parts into lists, and runs of lists likewise. A run ends where a digest
/// says, so that it stays the same when more follows. The last, unfinished run stays as it is.
fn fold(parts: Vec<Part>) -> Vec<Part> {
    let (mut lists, mut run) = (Vec::new(), Vec::new());
    for part in parts {
        let ends = run.len() >= 2 && (part.digest.ends_with(['0', '1']) || run.len() >= 32);
        run.push(part);
        if ends {
            let (data, listed) = (Bytes::from(names(&run)), std::mem::take(&mut run));
            lists.push(Part { prefix: LIST, digest: sha256(&data), data, listed });
        }
    }
    let mut folded = if lists.is_empty() { lists } else { fold(lists) };
    folded.extend(run);
    folded
}

fn names(parts: &[Part]) -> String {
    to_json(&Vec::from_iter(parts.iter().map(|part| [part.prefix, &part.digest].concat())))
}

/// A list that is stored already has all its parts. Media has no data here, and is stored too.
fn store(parts: Vec<Part>, batch: &mut Batch) {
    for Part { digest, data, listed, .. } in parts {
        if !data.is_empty() && (listed.is_empty() || batch.is_new(&[LIST, &digest].concat())) {
            store(listed, batch);
            batch.part(&digest, data);
        }
    }
}

impl Record {
    /// Reads the `parts` and `body` columns.
    pub(super) fn body(&self, row: &mut Row) -> Result<Bytes> {
        let (parts, mut body): (Vec<String>, _) = (row.json()?, Vec::new());
        match row.take::<Option<Bytes>>()? {
            Some(packed) if parts == [PACKED] => body = streams::unpack(&packed, LARGEST_BODY)?,
            Some(inline) => return Ok(inline),
            None => self.join(&parts, 0, &mut body)?,
        }
        Ok(body.into())
    }

    fn join(&self, parts: &[String], depth: usize, body: &mut Vec<u8>) -> Result<()> {
        for part in parts {
            let is_sound = depth < DEEPEST_LIST && (body.len() as u64) < LARGEST_BODY;
            ensure!(is_sound, "a stored body is damaged: its list of parts has no end");
            if let Some(digest) = part.strip_prefix(LIST) {
                let listed: Vec<_> = serde_json::from_slice(&self.required_media(digest)?)?;
                self.join(&listed, depth + 1, body)?;
            } else if let Some(digest) = part.strip_prefix(BASE64) {
                body.extend(BASE64_STANDARD.encode(self.required_media(digest)?).into_bytes());
            } else {
                body.extend_from_slice(&self.required_media(part)?);
            }
        }
        Ok(())
    }
}
