//! A private per-user folder of added and compiled plugins, descriptors and hub files. All of it
//! can be made or fetched again.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;
use witwire_core::Environment;
use witwire_core::lockfile::is_sha256;

pub struct Cache {
    /// None if there is no folder that can be trusted with native code.
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn open(Environment { cache, notify, .. }: &Environment) -> Self {
        let folder = cache.clone().map(|folder| {
            make_private(&folder).with_context(|| folder.display().to_string()).map(|()| folder)
        });
        let warn = |error: &anyhow::Error| {
            notify(&format!(
                "warning: plugins are compiled on every start, as there is no cache ({error:#}); set WITWIRE_CACHE_DIR to a private folder"
            ));
        };
        Self { folder: folder.and_then(|folder| folder.inspect_err(warn).ok()) }
    }

    /// The entry's file, if it is there.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(name)).filter(|path| path.is_file())
    }

    /// Where the added component with this digest is kept, if it is.
    pub fn component_path(&self, sha256: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref().filter(|_| is_sha256(sha256))?.join(format!("{sha256}.wasm")))
    }

    /// Whether it is there, and whole.
    pub fn has_component(&self, sha256: &str) -> bool {
        let bytes = self.component_path(sha256).and_then(|path| std::fs::read(path).ok());
        bytes.is_some_and(|bytes| witwire_core::sha256(&bytes) == sha256)
    }

    pub fn keep_component(&self, sha256: &str, bytes: &[u8]) -> Result<()> {
        // Writing it again would make every server that uses it reload.
        if self.has_component(sha256) {
            return Ok(());
        }
        let kept = self.write(&format!("{sha256}.wasm"), bytes).map(drop);
        kept.context("cannot write to the cache; free some space, or set WITWIRE_CACHE_DIR to a private folder")
    }

    /// Removes all that was made from the component with this digest.
    pub fn forget(&self, sha256: &str) {
        let entries = self.folder.iter().flat_map(std::fs::read_dir).flatten().flatten();
        for entry in entries.filter(|it| it.file_name().to_string_lossy().starts_with(sha256)) {
            // One that stays costs only space.
            let _ = std::fs::remove_file(entry.path());
        }
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.find(name)?).ok()
    }

    /// Waits until no other process is making the entry, and keeps them waiting while the result lives.
    pub fn reserve(&self, name: &str) -> Option<(TempPath, File)> {
        let path = self.folder.as_ref()?.join(format!("{name}.lock"));
        let file = File::create(&path).ok()?;
        file.lock().ok()?;
        Some((TempPath::try_from_path(path).ok()?, file))
    }

    /// Stores an entry whole or not at all, and gives its file.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(bytes).and_then(|()| file.as_file().sync_data()).ok()?;
        file.persist(folder.join(name)).ok().map(|_| folder.join(name))
    }
}

#[cfg(unix)]
fn make_private(folder: &Path) -> Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = std::fs::metadata(folder)?;
    let user = rustix::process::geteuid().as_raw();
    anyhow::ensure!(
        metadata.uid() == user && metadata.mode() & 0o022 == 0,
        "other users can write to it"
    );
    Ok(())
}

#[cfg(not(unix))]
fn make_private(folder: &Path) -> Result<()> {
    Ok(std::fs::create_dir_all(folder)?)
}
