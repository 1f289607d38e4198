//! Tells when a plugin's sources have changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Language;

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// When each file that a build reads was last written.
#[derive(PartialEq)]
pub struct Sources {
    folder: PathBuf,
    written: BTreeMap<PathBuf, (Option<SystemTime>, u64)>,
}

impl Sources {
    pub fn of(folder: &Path) -> Self {
        let manifests = Language::ALL.map(|language| folder.join(language.manifest()));
        let (mut paths, mut written) = (Vec::from(manifests), BTreeMap::new());
        paths.push(folder.join("src"));
        while let Some(path) = paths.pop() {
            // Editors and tests write hidden files and caches.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with('.') || name.ends_with('~') || name == "__pycache__" {
                continue;
            }
            match fs::metadata(&path) {
                Ok(it) if it.is_file() => written.extend([(path, (it.modified().ok(), it.len()))]),
                _ if path.is_symlink() => {}
                _ => paths
                    .extend(fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path())),
            }
        }
        Self { folder: folder.to_owned(), written }
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Waits until they differ from these and have come to rest, and gives them as they are then.
    pub async fn changed(self) -> Self {
        let mut last = Self::of(&self.folder);
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = Self::of(&self.folder);
            if now != self && now == last {
                return now;
            }
            last = now;
        }
    }
}
