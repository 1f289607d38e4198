//! The record, its migrations and queries.

mod attempts;
mod bodies;
mod budget;
mod bundle;
mod campaigns;
mod copy;
mod database;
mod delete;
mod holdings;
mod joints;
mod journal;
mod judging;
mod labels;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
mod rows;
mod runs;
mod schema;
mod seal;
mod search;
mod sqlite;
mod streams;
mod tally;
mod words;
mod writer;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
pub use attempts::{Depth, Filter};
pub use bundle::Bundle;
use bytes::Bytes;
pub use campaigns::StoredCampaign;
pub use copy::Copied;
use database::{Connection, Database, Row, Statement, sql};
pub use delete::Deleted;
pub use journal::Journal;
pub use labels::{Label, Labellable, Labelled};
pub use location::may_hold_password;
pub use runs::{Claim, Item, StoredRun};
pub use seal::{Seal, Verified};
pub use search::{Judged, Search};
pub use tally::{ByPrompt, Group, Verdicts};
use tokio::runtime::{Handle, RuntimeFlavor};
use witwire_core::{Environment, Error, Fault, Identity, lock, new_id};
use writer::Writer;

/// An open record. Clones share it.
#[derive(Clone)]
pub struct Record(Arc<Shared>);

struct Shared {
    /// Started by the first write, so that reading leaves no trace.
    writer: Mutex<Option<Writer>>,
    readers: Mutex<Vec<Box<dyn Connection>>>,
    database: Box<dyn Database>,
    /// Without any password.
    location: Arc<str>,
    /// Names this process in the rows that it is at work on.
    worker: String,
    /// The identities and media that this process has stored, and for which run, which need not
    /// send them again.
    stored: Mutex<HashMap<Arc<str>, Option<Arc<str>>>>,
    identities: Mutex<HashMap<String, Arc<Identity>>>,
    open_attempts: Arc<AtomicUsize>,
    has_committed: AtomicBool,
}

impl Record {
    /// Opens the memory at `location`, or makes a new one there.
    pub fn create(location: &str, environment: &Environment) -> Result<Self, Error> {
        Ok(Self::at(location, true, environment)?.context("no memory was made")?)
    }

    /// Opens a record to read or continue it. There is none if nothing was ever sent.
    pub fn open(location: &str, environment: &Environment) -> Result<Option<Self>, Error> {
        Ok(Self::at(location, false, environment)?)
    }

    fn at(location: &str, creates: bool, environment: &Environment) -> Result<Option<Self>> {
        let Some(opened) = location::open(location, creates, environment)? else { return Ok(None) };
        let record = Self(Arc::new(Shared {
            writer: Mutex::default(),
            readers: Mutex::new(vec![opened.connection]),
            database: opened.database,
            location: opened.name.into(),
            worker: new_id(),
            stored: Mutex::default(),
            identities: Mutex::default(),
            open_attempts: Arc::default(),
            has_committed: AtomicBool::new(false),
        }));
        if opened.found == schema::Found::Older {
            (environment.notify)(
                "memory has been upgraded; counting and indexing its attempts, once",
            );
            let runtime = tokio::runtime::Builder::new_current_thread();
            let catch_up = || { runtime }.build()?.block_on(record.catch_up());
            blocking(catch_up)?;
            *lock(&record.0.writer) = None;
        }
        Ok(Some(record))
    }

    /// Makes whatever counts and index entries are missing, which only makes reading quicker.
    pub async fn catch_up(&self) -> Result<()> {
        for run in self.runs()? {
            self.store_tallies(&run).await?;
        }
        self.index_rest(usize::MAX).await
    }

    /// Whether any part of an attempt has been stored through it. No request leaves before that.
    pub fn may_have_sent(&self) -> bool {
        self.0.has_committed.load(Ordering::Relaxed)
    }

    /// Whether others took this process for dead and its work over, so that its writes fail.
    pub fn has_lost_lease(&self) -> bool {
        self.0.database.has_lost_lease()
    }

    /// Takes out a new lease. All that was begun under the lost one must have been given up.
    pub fn rejoin(&self) -> Result<()> {
        let mut writer = lock(&self.0.writer);
        *writer = None;
        *writer = Some(self.start_writer()?);
        Ok(())
    }

    fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        blocking(|| {
            let idle = lock(&self.0.readers).pop();
            let mut connection = idle.map_or_else(|| self.0.database.connect(), Ok)?;
            let rows = connection.query(&statement).context("cannot read memory")?;
            lock(&self.0.readers).push(connection);
            Ok(rows)
        })
    }

    /// Queues the statements at once, so that the caller can go on before it waits for them.
    fn write(&self, statements: Vec<Statement>) -> impl Future<Output = Result<Vec<Row>>> + use<> {
        let submit = || {
            let mut writer = lock(&self.0.writer);
            let writer = match &mut *writer {
                Some(writer) => writer,
                none => none.insert(self.start_writer()?),
            };
            anyhow::Ok(writer.submit(statements, self.0.open_attempts.load(Ordering::Relaxed)))
        };
        let (submitted, location) = (submit(), self.0.location.clone());
        async move {
            let written = async { submitted?.await };
            written.await.map_err(|error| {
                let message = format!(
                    "memory cannot be written, so nothing more is sent: {location}: {error:#}"
                );
                Error::new(Fault::Storage, message).into()
            })
        }
    }

    /// Changes a row that all workers change.
    async fn write_counter(&self, change: Statement) -> Result<Vec<Row>> {
        let lock = self.0.database.dialect().lock_counters.map(|lock| sql!(lock));
        self.write(lock.into_iter().chain([change]).collect()).await
    }

    fn start_writer(&self) -> Result<Writer> {
        let idle = lock(&self.0.readers).pop();
        let connection = idle.map_or_else(|| self.0.database.connect(), Ok)?;
        Writer::start(connection, self.0.database.announce(&self.0.worker)?)
    }

    fn is_alive(&self, worker: &str) -> Result<bool> {
        Ok(worker == self.0.worker || self.0.database.is_alive(worker)?)
    }

    pub fn media(&self, sha256: &str) -> Result<Option<Bytes>> {
        let row = self.query(sql!("SELECT data FROM media WHERE sha256 = ?1", sha256))?.pop();
        row.map(|mut row| row.take()).transpose()
    }

    /// Media that another row names.
    pub fn required_media(&self, sha256: &str) -> Result<Bytes> {
        self.media(sha256)?.with_context(|| format!("memory lacks the media {sha256}"))
    }

    /// A conversation's session as JSON, and whether it is closed.
    pub fn session(&self, conversation_id: &str) -> Result<Option<(String, bool)>> {
        let row = self
            .query(sql!(
                "SELECT session, closed FROM conversations WHERE id = ?1",
                conversation_id
            ))?
            .pop();
        row.map(|mut row| Ok((row.take()?, row.take()?))).transpose()
    }

    /// Books a target's next free moment, for all processes on this memory, and gives the wait.
    pub async fn book_turn(&self, target: &str, interval: Duration) -> Result<Duration> {
        let now = self.0.database.dialect().now;
        let booking = format!(
            "INSERT INTO paces (target, next_at) VALUES (?1, {now} + ?2) ON CONFLICT (target) DO UPDATE
             SET next_at = CASE WHEN paces.next_at > {now} THEN paces.next_at ELSE {now} END + ?2
             RETURNING next_at - ?2 - {now}"
        );
        let mut rows =
            self.write_counter(sql!(booking, target, interval.as_micros() as i64)).await?;
        let wait: i64 = rows.pop().context("no turn was booked")?.take()?;
        Ok(Duration::from_micros(wait.max(0) as u64))
    }
}

/// Runs a call of the database, which waits, from inside any runtime or none.
fn blocking<T: Send>(call: impl FnOnce() -> T + Send) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        // Its one thread may not drive the PostgreSQL client's runtime too.
        Ok(RuntimeFlavor::CurrentThread) => std::thread::scope(|scope| {
            scope.spawn(call).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }),
        _ => tokio::task::block_in_place(call),
    }
}
