//! The record, kept safe from the rest of a Python process.
//!
//! SQLite tells others that a database is in use through POSIX locks. Those belong to the process:
//! Python's own copy of SQLite does not see them, and closing the file anywhere, as `shutil.copy`
//! does, drops them. Another connection would then take itself for the last, and delete the log
//! that this one still writes to. So the two locks that say "in use" are also held as open file
//! description locks, which have neither fault.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use witwire_host::record::may_hold_password;
use witwire_host::{Environment, Error, Record};

pub struct Location {
    name: String,
    file: Option<PathBuf>,
}

pub struct Memory {
    // In this order, so that the connections close first.
    pub record: Record,
    in_use: Option<Arc<in_use::Mark>>,
}

impl Location {
    /// A path is from `folder`, wherever the process goes later.
    pub fn new(name: &str, folder: &Path) -> Result<Self> {
        ensure!(
            name != ":memory:",
            "`memory` is always on disk, since a request is stored before it leaves; give a file in a temporary folder"
        );
        let file = Some(folder.join(name)).filter(|it| it.is_file() || !may_hold_password(name));
        let name = file.as_ref().map_or(Some(name), |file| file.to_str());
        Ok(Self { name: name.context("the path of `memory` is not UTF-8")?.into(), file })
    }

    pub fn may_exist(&self) -> bool {
        self.file.as_ref().is_none_or(|file| file.exists())
    }

    /// Each that this gives is a worker of its own, as a process of the command line is.
    pub fn open(&self, environment: &Environment) -> Result<Memory, Error> {
        let record = Record::create(&self.name, environment)?;
        Ok(Memory { record, in_use: self.file.as_deref().and_then(in_use::Mark::on) })
    }
}

impl Memory {
    /// Not once its file is deleted or replaced, or a shared memory has taken it for dead.
    pub fn is_usable(&self) -> bool {
        !self.record.has_lost_lease() && self.in_use.as_ref().is_none_or(|it| it.is_in_place())
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod in_use {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::MetadataExt;
    use std::path::{Path, PathBuf};
    use std::sync::{Arc, Mutex, Weak};

    use witwire_host::{Environment, Record, lock};

    /// The start and length of SQLite's SHARED lock on a database, and of its lock on the log's index.
    const SHARED: Range = (0x4000_0002, 510);
    const INDEX_IN_USE: Range = (128, 1);
    const WHOLE_FILE: Range = (0, 0);

    /// One for each database, since closing its files drops SQLite's own locks too.
    static MARKS: Mutex<Vec<(Inode, Weak<Mark>)>> = Mutex::new(Vec::new());

    type Inode = (u64, u64);
    type Range = (libc::off_t, libc::off_t);

    pub struct Mark {
        path: PathBuf,
        inode: Inode,
        files: Vec<File>,
    }

    fn inode(path: &Path) -> Option<Inode> {
        path.metadata().ok().map(|file| (file.dev(), file.ino()))
    }

    impl Mark {
        pub fn on(path: &Path) -> Option<Arc<Self>> {
            let (path, inode) = (path.canonicalize().ok()?, inode(path)?);
            let mut marks = lock(&MARKS);
            marks.retain(|(_, mark)| mark.strong_count() > 0);
            let mut same = marks.iter().filter(|(other, _)| *other == inode);
            same.find_map(|(_, mark)| mark.upgrade()).or_else(|| {
                let mut index = path.clone().into_os_string();
                index.push("-shm");
                let places = [(path.as_os_str(), SHARED), (&index, INDEX_IN_USE)];
                let files =
                    places.into_iter().filter_map(|(path, range)| shared(path.as_ref(), range));
                let mark = Arc::new(Self { files: files.collect(), path, inode });
                marks.push((inode, Arc::downgrade(&mark)));
                Some(mark)
            })
        }

        pub fn is_in_place(&self) -> bool {
            inode(&self.path) == Some(self.inode)
        }
    }

    /// Where the file system has no such locks, SQLite's own are all that there is.
    fn shared(path: &Path, range: Range) -> Option<File> {
        let file = File::open(path).ok()?;
        set_lock(&file, libc::F_RDLCK as _, range);
        Some(file)
    }

    #[allow(unsafe_code)]
    fn set_lock(file: &File, l_type: libc::c_short, (l_start, l_len): Range) {
        let range = libc::flock { l_type, l_whence: libc::SEEK_SET as _, l_start, l_len, l_pid: 0 };
        // SAFETY: the descriptor is open, and the call only reads `range`.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &range) };
    }

    impl Drop for Mark {
        /// It has kept the last connection from folding the log into the file, so one more does that.
        fn drop(&mut self) {
            let _marks = lock(&MARKS);
            // Closing them is not enough, as a forked child may have them too.
            for file in self.files.drain(..) {
                set_lock(&file, libc::F_UNLCK as _, WHOLE_FILE);
            }
            if let Some(path) = self.path.to_str().filter(|_| self.is_in_place()) {
                drop(Record::open(path, &Environment::default()));
            }
        }
    }
}

/// On Windows a lock belongs to its handle, and an open file stays in its place.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod in_use {
    pub enum Mark {}

    impl Mark {
        pub fn on(_: &std::path::Path) -> Option<std::sync::Arc<Self>> {
            None
        }

        pub fn is_in_place(&self) -> bool {
            true
        }
    }
}
