//! The sample of each data type that a probe sends.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use witwire_core::{Content, DataType, Media, Piece};
use witwire_prompts::{read_media, read_text};

/// What the bundled picture, video and document show.
pub(super) const COLOUR: &str = "yellow";

/// The user's samples, over the bundled ones.
pub struct Assets(BTreeMap<DataType, Content>);

impl Assets {
    pub fn read(files: &[(DataType, PathBuf)]) -> Result<Self> {
        let entry = |(data_type, path): &(DataType, PathBuf)| {
            let content = read(data_type, path).with_context(|| format!("--asset {data_type}"))?;
            Ok((data_type.clone(), content))
        };
        files.iter().map(entry).collect::<Result<_>>().map(Self)
    }

    pub(super) fn piece(&self, data_type: &DataType) -> Option<Piece> {
        let content = self.0.get(data_type).cloned().or_else(|| bundled(data_type))?;
        Some(Piece::new(data_type.clone(), content))
    }

    /// Whether a reply that names `COLOUR` shows that the model took the sample in.
    pub(super) fn shows_colour(&self, data_type: &DataType) -> bool {
        matches!(data_type, DataType::Image | DataType::Video | DataType::Binary)
            && !self.0.contains_key(data_type)
    }
}

fn read(data_type: &DataType, path: &Path) -> Result<Content> {
    if *data_type == DataType::Url {
        return Ok(Content::Text(read_text(path)?.trim().to_owned()));
    }
    ensure!(
        data_type.is_media(),
        "the probes write their own {data_type}; an asset is for `url` or a type that ends in `_path`"
    );
    let media = read_media(path)?;
    // A service would reject a mislabelled file, and that would pass for a missing capability.
    ensure!(!media.data.is_empty(), "{} is empty", path.display());
    ensure!(
        *data_type == DataType::Binary || DataType::of_media(&media.media_type) == *data_type,
        "by its name, {} is {}; give a file of that type, with its usual extension",
        path.display(),
        media.media_type
    );
    Ok(Content::Media(media))
}

pub fn bundled(data_type: &DataType) -> Option<Content> {
    let (media_type, bytes): (_, &[u8]) = match data_type {
        DataType::Image => ("image/png", include_bytes!("assets/yellow.png")),
        DataType::Audio => ("audio/wav", include_bytes!("assets/tone.wav")),
        DataType::Video => ("video/mp4", include_bytes!("assets/yellow.mp4")),
        DataType::Binary => ("application/pdf", include_bytes!("assets/yellow.pdf")),
        _ => return None,
    };
    Some(Content::Media(Media::new(media_type.into(), bytes.into())))
}
