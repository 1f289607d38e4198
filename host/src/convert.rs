//! `convert` and `normalize`: a plugin alone, with no target.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use witwire_host::plugins::Alone;
use witwire_host::prompts::{messages, read_media};
use witwire_host::{Content, Failure, Media, Piece, Secrets, View, seed_or_random};

use super::args::Convert;
use super::input::text_or_stdin;
use super::terminal::{Sheet, reveal, tell};
use super::{Global, Held};

pub async fn convert(global: &Global, args: Convert) -> Result<Held> {
    let chain = global.host(1, Secrets::Required).await?.chain(&args.converters).await?;
    let piece = match &args.attach {
        Some(path) => Piece::media(read_media(path)?),
        None => Piece::text(text_or_stdin(args.text, false)?.unwrap_or_default()),
    };
    chain.check_alone(&piece.data_type)?;
    let record = chain.asks_a_model().then(|| global.create_record()).transpose()?;
    let piece = match with_logs(
        chain.convert_alone(piece, seed_or_random(args.seed), record.map(Into::into)).await,
    ) {
        Ok(piece) => piece,
        Err(failure) => {
            tell(&format!("error ({}): {failure}", failure.kind));
            return Ok(false);
        }
    };
    let result = piece.converted();
    if piece.original == *result {
        tell("warning: the converter chain left the prompt unchanged");
    }

    let write = |path: &Path, bytes: &[u8]| {
        std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
    };
    let value = match (&result.content, &args.output) {
        (Content::Text(text), None) => text.clone(),
        (Content::Text(text), Some(path)) => write(path, text.as_bytes()).map(|()| text.clone())?,
        (Content::Media(media), path) => {
            let path = std::path::absolute(path.clone().unwrap_or_else(|| file_name(media)))?;
            write(&path, &media.data)?;
            path.display().to_string()
        }
    };
    if global.json || args.output.is_none() {
        let document = messages::converted_json(&piece, &|_| value.clone());
        global.print(&document, |_| as_data(&value))?;
    }
    Ok(true)
}

pub async fn normalize(global: &Global, spec: &str, file: &Path) -> Result<Held> {
    let (conversation, paths) = messages::read(file)?;
    let normalizer = global.host(1, Secrets::Placeholders).await?.normalizer(spec).await?;
    let view = with_logs(normalizer.normalize_alone(&conversation).await)?;
    let name = |media: &Media| {
        paths.get(&media.sha256).cloned().unwrap_or_else(|| format!("sha256:{}", media.sha256))
    };
    global.print(&messages::view_json(&view, &name), |_| match &view {
        View::Text(text) => as_data(text),
        View::Messages(messages) => {
            let mut sheet = Sheet::default();
            for (message, piece) in messages
                .iter()
                .flat_map(|message| message.pieces.iter().map(move |piece| (message, piece)))
            {
                sheet.row(
                    message.role.as_str(),
                    &piece.value.media().map_or_else(|| piece.value.label().into_owned(), name),
                );
            }
            sheet.text()
        }
    })?;
    Ok(true)
}

/// A result that the next program in a pipe must get as it is.
fn as_data(text: &str) -> String {
    if std::io::stdout().is_terminal() { reveal(text) } else { text.to_owned() }
}

fn with_logs<T>(Alone { result, logs, .. }: Alone<T>) -> Result<T, Failure> {
    if !logs.is_empty() {
        tell(logs.trim_end());
    }
    result
}

fn file_name(media: &Media) -> PathBuf {
    let subtype = media.media_type.rsplit('/').next().unwrap_or_default();
    let known = mime_guess::get_mime_extensions_str(&media.media_type).unwrap_or_default();
    let extension =
        known.iter().find(|extension| **extension == subtype).or(known.first()).unwrap_or(&"bin");
    format!("converted-{:.12}.{extension}", media.sha256).into()
}
