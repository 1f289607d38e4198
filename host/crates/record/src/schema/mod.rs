//! The tables that SQLite and PostgreSQL share, and the way to them from each earlier version.

mod table;

use anyhow::{Result, ensure};
pub use table::{Rows, Table};

pub const VERSION: i64 = 2;
pub const TABLES: &str = concat!(include_str!("tables.sql"), include_str!("tables_of_2.sql"));
pub const FROM_1: &str = concat!(include_str!("tables_of_2.sql"), include_str!("from_1.sql"));
pub const SQLITE_INDEX: &str = include_str!("sqlite_index.sql");

pub const OLDER_AT_WORK: &str =
    "an older Witwire is still writing to it; let that finish or stop it, and try again";

/// How a memory was found when it was opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Current,
    /// It has been upgraded, and has no stored counts and no index yet.
    Older,
}

pub fn check_version(version: i64) -> Result<()> {
    ensure!(
        version <= VERSION,
        "its schema version is {version}, which is newer than this Witwire's {VERSION}; upgrade Witwire, or choose another --memory"
    );
    Ok(())
}
