//! Memory in one SQLite file, which several processes may share.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{OpenFlags, TransactionBehavior, params_from_iter};

use super::database::{Cell, Connection, Database, Dialect, Row, Statement};
use super::schema::{self, Found};

/// "Witw", so that another program's file is never taken for ours.
const APPLICATION_ID: i64 = 0x5769_7477;
/// The version of a file that has nothing in it.
const BLANK: i64 = 0;
const LOCK_WAIT: Duration = Duration::from_secs(60);

const EXISTING: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

pub struct Sqlite {
    path: PathBuf,
}

impl Sqlite {
    /// Opens, creates or upgrades the file. One that is newer or not ours is left untouched.
    pub fn open(path: &Path) -> Result<(Self, Box<dyn Connection>, Found)> {
        let flags = EXISTING | OpenFlags::SQLITE_OPEN_CREATE;
        let path = std::path::absolute(path)?;
        if path.is_dir() {
            bail!("it is a folder; give --memory a file's path");
        } else if !path.parent().is_some_and(Path::is_dir) {
            bail!("its folder does not exist; create it first");
        }
        // SQLite gives its log and its index the permissions of this file. It reports any fault.
        let _ = private().create_new(true).open(&path);
        let mut connection = connect(&path, flags)?;
        if version(&connection)? == BLANK {
            use_wal(&connection)?;
            // The first commit that matters syncs the empty tables with it.
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another process may have got here first.
            if version(&transaction)? == BLANK {
                transaction.execute_batch(&[schema::TABLES, schema::SQLITE_INDEX].concat())?;
                transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
                transaction.pragma_update(None, "user_version", schema::VERSION)?;
            }
            transaction.commit()?;
            connection.pragma_update(None, "synchronous", "FULL")?;
        }
        // Every process must find the same lock files, whatever link it came through.
        let this = Self { path: path.canonicalize()? };
        let found = match version(&connection)? {
            schema::VERSION => Found::Current,
            _ => this
                .upgrade(&mut connection)
                .context("it is of an older Witwire, and cannot be upgraded")?,
        };
        Ok((this, Box::new(connection), found))
    }

    fn upgrade(&self, connection: &mut rusqlite::Connection) -> Result<Found> {
        ensure!(
            !connection.is_readonly(rusqlite::MAIN_DB)?,
            "it is read-only; allow writing to it once, or open a copy"
        );
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have got here first.
        if version(&transaction)? == schema::VERSION {
            return Ok(Found::Current);
        }
        let prefix = self.lock_file("");
        for entry in self.path.with_file_name("").read_dir()?.flatten() {
            let path = entry.path();
            let worker =
                path.to_str().zip(prefix.to_str()).and_then(|(it, start)| it.strip_prefix(start));
            ensure!(!worker.map_or(Ok(false), |it| self.is_alive(it))?, schema::OLDER_AT_WORK);
        }
        transaction.execute_batch(&[schema::FROM_1, schema::SQLITE_INDEX].concat())?;
        transaction.pragma_update(None, "user_version", schema::VERSION)?;
        transaction.commit()?;
        Ok(Found::Older)
    }

    fn lock_file(&self, worker: &str) -> PathBuf {
        let worker: String = worker.chars().filter(char::is_ascii_alphanumeric).collect();
        self.beside(&format!("-worker-{worker}"))
    }

    fn beside(&self, ending: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(ending);
        name.into()
    }

    /// Makes files that anyone can read their owner's alone. Sharing with a group only is a choice,
    /// and stays.
    #[cfg(unix)]
    fn withdraw_from_others(&self) {
        use std::os::unix::fs::PermissionsExt;

        for path in ["", "-wal", "-shm"].map(|ending| self.beside(ending)) {
            if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o007 != 0) {
                // Only the owner can do this, and another writer has no say.
                let _ = std::fs::set_permissions(path, PermissionsExt::from_mode(0o600));
            }
        }
    }
}

/// Creates a file for its owner alone.
fn private() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

fn connect(path: &Path, flags: OpenFlags) -> Result<rusqlite::Connection> {
    let connection = rusqlite::Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // FULL, because a request must survive a power cut once it has left.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 8000;")?;
    Ok(connection)
}

fn version(connection: &rusqlite::Connection) -> Result<i64> {
    let (application, version, tables): (i64, i64, i64) = connection.query_row(
        "SELECT application_id, user_version, (SELECT COUNT(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    schema::check_version(version)?;
    match (application, version, tables) {
        (0, BLANK, 0) | (APPLICATION_ID, 1.., _) => Ok(version),
        _ => bail!("it is another program's database; choose another --memory"),
    }
}

/// This one change does not wait for other connections by itself.
fn use_wal(connection: &rusqlite::Connection) -> Result<()> {
    let started = std::time::Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy)
                    && started.elapsed() < LOCK_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..10)));
            }
            result => return Ok(result?),
        }
    }
}

/// A locked file beside the database. The system releases the lock however the process ends.
struct Presence {
    path: PathBuf,
    _lock: File,
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Database for Sqlite {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(connect(&self.path, EXISTING)?))
    }

    fn exclusive(&self) -> Result<Box<dyn Connection>> {
        let connection = connect(&self.path, EXISTING)?;
        connection.execute_batch("BEGIN IMMEDIATE")?;
        Ok(Box::new(connection))
    }

    fn compact(&self) -> Result<()> {
        let connection = connect(&self.path, EXISTING)?;
        // The full-text index keeps a deleted row's words until it is merged.
        connection
            .execute_batch("INSERT INTO beginnings (beginnings) VALUES ('optimize'); VACUUM")?;
        let is_held: bool =
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        ensure!(!is_held, "another program is in the middle of reading it");
        Ok(())
    }

    fn announce(&self, worker: &str) -> Result<Box<dyn Send + Sync>> {
        #[cfg(unix)]
        self.withdraw_from_others();
        let path = self.lock_file(worker);
        let lock = private().create(true).truncate(true).open(&path);
        let lock = lock.with_context(|| format!("cannot create {}", path.display()))?;
        // Whoever shares the memory must be able to tell that this process is alive.
        let _ = self.path.metadata().and_then(|record| lock.set_permissions(record.permissions()));
        lock.lock()?;
        Ok(Box::new(Presence { path, _lock: lock }))
    }

    fn is_alive(&self, worker: &str) -> Result<bool> {
        let path = self.lock_file(worker);
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Ok(Ok(())) => {
                let _ = std::fs::remove_file(&path);
                Ok(false)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) | Ok(Err(TryLockError::Error(error))) => Err(error.into()),
        }
    }

    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            now: "CAST(unixepoch('subsec') * 1000000 AS BIGINT)",
            among_unlocked: ["IN (", ")"],
            lock_counters: None,
            dismiss: None,
            is_dismissed: "TRUE",
            matches: "beginnings MATCH ?1",
            all_beginnings_or: |all, word| format!("(\"{}\"*) OR {word}", all.join("\"* AND \"")),
        }
    }
}

impl Connection for rusqlite::Connection {
    fn query(&mut self, statement: &Statement) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        run(self, statement, &mut rows)?;
        Ok(rows)
    }

    fn transact(&mut self, jobs: &[&[Statement]]) -> Result<Vec<Vec<Row>>> {
        // rusqlite's own transactions parse these words anew each time.
        let control = |word| self.prepare_cached(word)?.execute([]);
        let run_job = |job: &&[Statement]| {
            let mut rows = Vec::new();
            job.iter().try_for_each(|statement| run(self, statement, &mut rows))?;
            Ok(rows)
        };
        control("BEGIN IMMEDIATE")?;
        let results = jobs.iter().map(run_job).collect::<Result<Vec<_>>>();
        let results = results.and_then(|results| Ok(control("COMMIT").map(|_| results)?));
        if !self.is_autocommit() {
            let _ = control("ROLLBACK");
        }
        results
    }
}

fn run(
    connection: &rusqlite::Connection,
    statement: &Statement,
    rows: &mut Vec<Row>,
) -> Result<()> {
    let mut prepared = connection.prepare_cached(&statement.sql)?;
    let width = prepared.column_count();
    let mut results = prepared.query(params_from_iter(&statement.parameters))?;
    while let Some(row) = results.next()? {
        let cells = (0..width).map(|column| {
            Ok(match row.get_ref(column)? {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(value) => Cell::Integer(value),
                ValueRef::Real(value) => Cell::Real(value),
                ValueRef::Text(text) => Cell::Text(std::str::from_utf8(text)?.into()),
                ValueRef::Blob(bytes) => Cell::Blob(bytes.to_vec().into()),
            })
        });
        rows.push(Row(cells.collect::<Result<Vec<_>>>()?.into_iter()));
    }
    Ok(())
}

impl rusqlite::ToSql for Cell {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Cell::Null => parameter.assign_null(),
            Cell::Integer(value) => parameter.assign_int(*value),
            Cell::Real(value) => parameter.assign_real(*value),
            Cell::Text(text) => parameter.assign_transient_text(text),
            Cell::Blob(bytes) => parameter.assign_transient_blob(bytes),
        }
    }
}
