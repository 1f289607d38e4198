//! A private per-user folder of compiled plugins, descriptors and hub files. Losing it costs only time.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;
use witwire_core::Environment;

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
