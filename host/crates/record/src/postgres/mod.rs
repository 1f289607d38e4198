//! Memory in PostgreSQL, which processes on many machines may share.

mod address;
mod cells;
mod lease;
mod outage;
mod schema;
mod session;
mod tls;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

pub use address::Address;
use anyhow::{Context, Result};
use lease::Lease;
use session::{Server, Session};
use witwire_core::{Environment, lock};

use super::database::{Connection, Database, Dialect, Row, Statement, sql};
use super::schema::Found;

/// A server has few connections to give, however many conversations a process holds.
const MOST_READERS: usize = 4;

/// It is its own `Connection`: a read takes any of a few sessions, and a write the lease's.
#[derive(Clone)]
pub struct Postgres(Arc<Shared>);

struct Shared {
    server: Arc<Server>,
    readers: [Mutex<Session>; MOST_READERS],
    lease: Mutex<Option<Lease>>,
    has_lost_lease: AtomicBool,
}

impl Postgres {
    /// Opens the memory in the connection's current schema. If there is none, makes one or gives
    /// None. A newer one, and other programs' tables, are left untouched.
    pub fn open(
        address: &Address,
        creates: bool,
        environment: &Environment,
    ) -> Result<Option<(Self, Found)>> {
        let server = Arc::new(Server::new(address, environment)?);
        let readers = std::array::from_fn(|_| Mutex::new(Session::new(server.clone())));
        let found = crate::blocking(|| {
            lock(&readers[0]).once(async |link| schema::prepare(link, creates).await)
        })?;
        let (lease, has_lost_lease) = Default::default();
        Ok(found.map(|found| {
            (Self(Arc::new(Shared { server, readers, lease, has_lost_lease })), found)
        }))
    }

    fn begin(&self, statements: &str) -> Result<Box<dyn Connection>> {
        let mut session = Session::new(self.0.server.clone());
        session.once(async |link| Ok(link.client.batch_execute(statements).await?))?;
        Ok(Box::new(Transaction(session)))
    }

    fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        let readers = &self.0.readers;
        let idle = readers.iter().find_map(|reader| reader.try_lock().ok());
        let mut session = idle.unwrap_or_else(|| lock(&readers[fastrand::usize(..MOST_READERS)]));
        session.persist(async |link| link.query(statement).await)
    }
}

impl Database for Postgres {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }

    fn snapshot(&self) -> Result<Box<dyn Connection>> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    fn exclusive(&self) -> Result<Box<dyn Connection>> {
        self.begin("BEGIN; LOCK TABLE plugins, media, stretches IN SHARE ROW EXCLUSIVE MODE")
    }

    fn compact(&self) -> Result<()> {
        Session::new(self.0.server.clone()).once(schema::compact)
    }

    fn announce(&self, worker: &str) -> Result<Box<dyn Send + Sync>> {
        // Taking the connection that opened the memory spares a short command a second one.
        let mut session = Session::new(self.0.server.clone());
        if let Ok(mut idle) = self.0.readers[0].try_lock() {
            std::mem::swap(&mut session, &mut idle);
        }
        *lock(&self.0.lease) = Some(Lease::new(session, worker));
        self.0.has_lost_lease.store(false, Ordering::Relaxed);

        let ((stop, stopped), shared) = (mpsc::channel(), self.0.clone());
        let thread = std::thread::Builder::new().name("lease".into()).spawn(move || {
            let mut pause = lease::RENEWAL;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = lock(&shared.lease).as_mut().map_or(pause, Lease::renew);
            }
            lock(&shared.lease).take().iter_mut().for_each(Lease::end);
        })?;
        Ok(Box::new(Renewer { stop, thread: Some(thread) }))
    }

    fn is_alive(&self, worker: &str) -> Result<bool> {
        Ok(!crate::blocking(|| self.read(&sql!(lease::IS_ALIVE, worker)))?.is_empty())
    }

    fn has_lost_lease(&self) -> bool {
        self.0.has_lost_lease.load(Ordering::Relaxed)
    }

    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            now: lease::now!(),
            // With IN, the planner may run the query anew for each row, and so pick too many.
            among_unlocked: ["= ANY (ARRAY (", "FOR UPDATE SKIP LOCKED))"],
            lock_counters: Some(
                "SELECT WHERE pg_advisory_xact_lock(CAST(CAST('paces' AS regclass) AS BIGINT)) IS NULL",
            ),
            dismiss: Some(lease::DISMISS),
            is_dismissed: "NOT EXISTS (SELECT FROM workers WHERE workers.id = ?2)",
            matches: "array_to_tsvector(string_to_array(list, ' ')) @@ CAST(CAST(?1 AS TEXT) AS tsquery)",
            all_beginnings_or: |all, word| format!("('{}':*) | {word}", all.join("':* & '")),
        }
    }
}

impl Connection for Postgres {
    fn query(&mut self, statement: &Statement) -> Result<Vec<Row>> {
        self.read(statement)
    }

    fn transact(&mut self, jobs: &[&[Statement]]) -> Result<Vec<Vec<Row>>> {
        let mut lease = lock(&self.0.lease);
        let lease = lease.as_mut().context("this process holds no lease")?;
        let result = lease.transact(jobs);
        self.0.has_lost_lease.store(lease.is_lost(), Ordering::Relaxed);
        result
    }
}

/// One transaction, which therefore cannot outlast its connection.
struct Transaction(Session);

impl Connection for Transaction {
    fn query(&mut self, statement: &Statement) -> Result<Vec<Row>> {
        self.0.once(async |link| link.query(statement).await)
    }

    fn transact(&mut self, _: &[&[Statement]]) -> Result<Vec<Vec<Row>>> {
        anyhow::bail!("a transaction cannot hold another")
    }
}

/// Keeps the lease while nothing is written, and ends it when dropped.
struct Renewer {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Renewer {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
