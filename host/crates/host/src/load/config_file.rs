//! Reads `witwire.toml` with its lock, and rewrites it as the user wrote it.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use toml_edit::DocumentMut;
use witwire_core::Error;
use witwire_core::config::Config;
use witwire_core::lockfile::Lockfile;
use witwire_prompts::read_text;

/// Reads a `witwire.toml`, and the lock beside it.
pub fn read_config(path: &Path) -> Result<Config, Error> {
    let config = Config::parse(&read_text(path)?, path.parent().unwrap_or(Path::new("")));
    let mut config = config.with_context(|| path.display().to_string())?;
    if !config.plugins.is_empty() {
        config.locked = read_lock(path)?.plugins;
        config.locked.retain(|name, locked| config.plugins.get(name) == Some(&locked.source));
    }
    Ok(config)
}

/// The lock of the config at `path`, which is empty if there is none.
pub fn read_lock(path: &Path) -> Result<Lockfile> {
    let path = Lockfile::beside(path);
    if !path.exists() {
        return Ok(Lockfile::default());
    }
    Lockfile::parse(&read_text(&path)?).with_context(|| path.display().to_string())
}

/// The new content of a file, which is written but not yet in its place.
pub struct Rewrite {
    file: NamedTempFile,
    path: PathBuf,
}

impl Rewrite {
    /// A config with its comments and line ends, as `edit` leaves it. The file need not exist.
    pub fn of_config(
        path: &Path,
        edit: impl FnOnce(&mut DocumentMut) -> Result<()>,
    ) -> Result<Self> {
        let edited = || {
            let text = if path.exists() { read_text(path)? } else { String::new() };
            let edited = edit_text(&text, edit)?;
            Config::parse(&edited, Path::new("")).map(|_| edited)
        };
        Self::new(path, &edited().with_context(|| left_alone(path))?)
    }

    pub fn new(path: &Path, text: &str) -> Result<Self> {
        let write = || {
            // So that a link stays one.
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().context("it is not a file")?;
            // Made as any new file is, and not for its owner alone.
            let mut file =
                tempfile::Builder::new().make_in(folder, |it| std::fs::File::create_new(it))?;
            if let Ok(old) = path.metadata() {
                ensure!(!old.permissions().readonly(), "it is read-only");
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            Ok(Self { file, path })
        };
        write().with_context(|| left_alone(path))
    }

    /// Replaces the file, whole or not at all.
    pub fn commit(self) -> Result<()> {
        self.file.persist(&self.path).map(drop).with_context(|| left_alone(&self.path))
    }
}

fn left_alone(path: &Path) -> String {
    format!("{} was left as it was", path.display())
}

pub(crate) fn edit_text(
    text: &str,
    edit: impl FnOnce(&mut DocumentMut) -> Result<()>,
) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    edit(&mut document)?;
    // toml_edit writes LF alone.
    let edited = document.to_string();
    let uses_crlf = text.matches("\r\n").count() * 2 > text.matches('\n').count();
    Ok(if uses_crlf { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}
