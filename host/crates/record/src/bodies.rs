//! Stores large bodies once. A conversation resends its whole history with every turn, so a large
//! body is cut into parts that are stored by digest, and media inside it refers to the stored file.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use fastcdc::v2020::FastCDC;
use witwire_core::{Media, sha256};

use super::Record;
use super::database::{Row, to_json};
use super::rows::Batch;

const LARGEST_INLINE: usize = 8 << 10;
/// A part with this prefix stands for the base64 of the media, not for its bytes.
pub const BASE64: &str = "base64:";

/// The `parts` and `body` columns for a body that may hold `media`.
pub fn split(body: Bytes, media: &[Media], batch: &mut Batch) -> (Option<String>, Option<Bytes>) {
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
            chunk(body.slice(done..span.start), &mut parts, batch);
            batch.media(&media.sha256, &media.data);
            parts.push(format!("{prefix}{}", media.sha256));
            done = span.end;
        }
    }
    chunk(body.slice(done..), &mut parts, batch);
    (Some(to_json(&parts)), None)
}

/// Cuts where the content says, so that a body which grows at its end keeps its earlier parts.
fn chunk(bytes: Bytes, parts: &mut Vec<String>, batch: &mut Batch) {
    for chunk in FastCDC::new(&bytes, 1 << 10, 4 << 10, 32 << 10) {
        let data = bytes.slice(chunk.offset..chunk.offset + chunk.length);
        let digest = sha256(&data);
        batch.part(&digest, data);
        parts.push(digest);
    }
}

impl Record {
    /// Reads the `parts` and `body` columns.
    pub(super) fn body(&self, row: &mut Row) -> Result<Bytes> {
        let parts: Vec<String> = row.json()?;
        if let Some(inline) = row.take()? {
            return Ok(inline);
        }
        let mut body = Vec::new();
        for part in &parts {
            let digest = part.strip_prefix(BASE64).unwrap_or(part);
            let data = self.required_media(digest)?;
            if part.starts_with(BASE64) {
                body.extend(BASE64_STANDARD.encode(data).bytes());
            } else {
                body.extend(data);
            }
        }
        Ok(body.into())
    }
}
