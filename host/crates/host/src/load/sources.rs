//! The files that a loader has read, so that a server can tell when to load again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use witwire_core::lock;
use witwire_sandbox::components_in;

/// Each file or plugin folder, as it was just before it was first read.
#[derive(Default)]
pub struct Sources(Mutex<BTreeMap<PathBuf, Stamp>>);

impl Sources {
    pub fn note(&self, path: &Path) {
        lock(&self.0).entry(path.to_owned()).or_insert_with(|| Stamp::of(path));
    }

    pub fn have_changed(&self) -> bool {
        self.stamps().iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }

    pub fn stamps(&self) -> BTreeMap<PathBuf, Stamp> {
        lock(&self.0).clone()
    }
}

/// Changes when a file does, or any component in a folder.
#[derive(Clone, PartialEq)]
pub struct Stamp(Vec<(PathBuf, Option<Version>)>);

type Version = (u64, Option<SystemTime>, (u64, i64, i64));

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let files = components_in(path).unwrap_or_else(|_| vec![path.to_owned()]);
        Self(files.iter().map(|file| (file.clone(), version(file))).collect())
    }
}

fn version(path: &Path) -> Option<Version> {
    let file = std::fs::metadata(path).ok()?;
    // A copy may keep the size and the time of modification.
    #[cfg(unix)]
    let inode = {
        use std::os::unix::fs::MetadataExt;
        (file.ino(), file.ctime(), file.ctime_nsec())
    };
    #[cfg(not(unix))]
    let inode = Default::default();
    Some((file.len(), file.modified().ok(), inode))
}
