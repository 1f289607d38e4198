//! Reads a file that a prompt or a setting names.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use witwire_core::Media;

const LARGEST_FILE: u64 = 128 << 20;

/// A file, with the media type that its name suggests.
pub fn read_media(path: &Path) -> Result<Media> {
    let read = || {
        let metadata = std::fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(metadata.len() <= LARGEST_FILE, "it is larger than the limit of 128 MiB");
        Ok(std::fs::read(path)?)
    };
    Ok(named_media(path, read().with_context(|| format!("cannot read {}", path.display()))?))
}

/// Bytes, with the media type that their name suggests.
pub fn named_media(name: &Path, bytes: Vec<u8>) -> Media {
    Media::new(mime_guess::from_path(name).first_or_octet_stream().to_string(), bytes)
}
