//! Media in a request or a reply, which is always its bytes and never a place to fetch them from.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use witwire_host::{Content, Media, excerpt};

pub fn read(url: &str) -> Result<Media> {
    let parts = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let is_type = |name: &str| name.parse::<mime_guess::Mime>().is_ok();
    let (media_type, data) = parts.filter(|(name, _)| is_type(name)).with_context(|| {
        format!(
            "the server reads no path and fetches no URL, so send `{}` as data:TYPE/SUBTYPE;base64,BYTES",
            excerpt(url, 60)
        )
    })?;
    decode(media_type, data)
}

pub fn decode(media_type: &str, base64: &str) -> Result<Media> {
    let data = BASE64_STANDARD.decode(base64).context("the media is not valid base64")?;
    Ok(Media::new(media_type.to_owned(), data))
}

pub fn write(media: &Media) -> String {
    format!("data:{};base64,{}", media.media_type, BASE64_STANDARD.encode(&media.data))
}

/// Text as it is, and media as a data URL.
pub fn or_text(content: &Content) -> String {
    match content {
        Content::Text(text) => text.clone(),
        Content::Media(media) => write(media),
    }
}
