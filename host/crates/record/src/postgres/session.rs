//! One connection, which is made when it is needed and again when it breaks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::{Client, Config};
use witwire_core::Environment;

use super::address::Address;
use super::cells;
use super::outage::Watch;
use super::tls::Tls;
use crate::database::{Row, Statement};

const MOST_PREPARED: usize = 200;
/// Work that breaks this many new connections in a row is itself the cause.
const MOST_BREAKS: u32 = 20;

/// Tables grow faster than the server's statistics, and a plan is kept, so one that suited an empty
/// table would scan a full one. Every statement here has an index that serves it.
const SETUP: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET default_transaction_isolation = 'read committed'; SET tcp_user_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub struct Server {
    config: Config,
    tls: Tls,
    patience: Duration,
    watch: Watch,
}

impl Server {
    pub fn new(address: &Address, environment: &Environment) -> Result<Self> {
        let config = address.config()?;
        Ok(Self {
            tls: Tls::new(address, environment.home.as_deref())?,
            patience: address.patience(&config),
            watch: Watch::new(address.to_string(), environment),
            config,
        })
    }

    async fn connect(&self) -> Result<Link> {
        let mut refusals = Vec::new();
        for mode in self.tls.modes {
            let mut config = self.config.clone();
            let connect = async {
                let (client, connection) =
                    config.ssl_mode(*mode).connect(self.tls.connector.clone()).await?;
                tokio::spawn(connection);
                client.batch_execute(SETUP).await?;
                anyhow::Ok(client)
            };
            let connected = tokio::time::timeout(self.patience, connect).await;
            match connected.map_err(|_| anyhow!("no answer came within its connect_timeout"))? {
                Ok(client) => return Ok(Link { client, prepared: HashMap::new() }),
                Err(error) => refusals.push(error),
            }
            if !refusals.last().is_some_and(may_be_about_tls) {
                break;
            }
        }
        Err(refusals.into_iter().next().context("there is no way to connect")?)
    }
}

fn cause(error: &anyhow::Error) -> Option<&tokio_postgres::Error> {
    error.downcast_ref()
}

fn may_be_about_tls(error: &anyhow::Error) -> bool {
    let io = error.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>());
    io.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>())
        || cause(error).and_then(tokio_postgres::Error::code)
            == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

/// Whether the same work may well succeed on a new connection.
fn is_passing(error: &anyhow::Error) -> bool {
    let Some(error) = cause(error) else { return false };
    match error.as_db_error() {
        Some(error) => {
            matches!(error.parsed_severity(), Some(Severity::Fatal | Severity::Panic))
                || *error.code() == SqlState::T_R_DEADLOCK_DETECTED
        }
        None => {
            error.is_closed()
                || std::error::Error::source(error).is_some_and(|io| io.is::<std::io::Error>())
        }
    }
}

/// Whether the server is there and will not have us, however long we wait.
fn is_final(refusal: &anyhow::Error) -> bool {
    let code = cause(refusal).and_then(tokio_postgres::Error::code);
    code.is_some_and(|code| {
        [SqlState::INVALID_PASSWORD, SqlState::INVALID_CATALOG_NAME].contains(code)
    })
}

pub struct Link {
    pub client: Client,
    prepared: HashMap<String, tokio_postgres::Statement>,
}

impl Link {
    pub async fn query(&mut self, statement: &Statement) -> Result<Vec<Row>> {
        Ok(self.pipeline(&[statement]).await?.pop().unwrap_or_default())
    }

    /// Sends all the statements before it waits for any, and gives the rows of each.
    pub async fn pipeline(&mut self, statements: &[&Statement]) -> Result<Vec<Vec<Row>>> {
        let mut prepared = Vec::with_capacity(statements.len());
        for statement in statements {
            prepared.push(self.prepare(&statement.sql).await?);
        }
        let mut answers = Vec::with_capacity(statements.len());
        for (statement, prepared) in statements.iter().zip(&prepared) {
            let mut answer = Box::pin(self.client.query_raw(prepared, &statement.parameters));
            // The first poll queues the request, so this is what puts them in order.
            let at_once = (&mut answer).now_or_never().transpose()?;
            answers.push((at_once, answer));
        }
        let mut results = Vec::with_capacity(answers.len());
        for (at_once, answer) in answers {
            let rows = if let Some(rows) = at_once { rows } else { answer.await? };
            let rows = rows.err_into().and_then(|row| std::future::ready(cells::row(&row)));
            results.push(rows.try_collect().await?);
        }
        Ok(results)
    }

    async fn prepare(&mut self, sql: &str) -> Result<tokio_postgres::Statement> {
        if let Some(prepared) = self.prepared.get(sql) {
            return Ok(prepared.clone());
        }
        let prepared = self.client.prepare(&sql.replace('?', "$")).await?;
        if self.prepared.len() >= MOST_PREPARED {
            self.prepared.clear();
        }
        self.prepared.insert(sql.to_owned(), prepared.clone());
        Ok(prepared)
    }
}

/// Its methods block, and drive the connection on the calling thread.
pub struct Session {
    server: Arc<Server>,
    runtime: Option<Runtime>,
    link: Option<Link>,
}

impl Session {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, runtime: None, link: None }
    }

    pub fn is_connected(&self) -> bool {
        self.link.is_some()
    }

    /// Tries `work` once. After an error the connection is closed, which ends any transaction.
    pub fn once<T>(&mut self, work: impl AsyncFnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let runtime = match &mut self.runtime {
            Some(runtime) => runtime,
            none => {
                none.insert(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
            }
        };
        let result = runtime.block_on(async {
            let link = match &mut self.link {
                Some(link) => link,
                none => none.insert(self.server.connect().await?),
            };
            work(link).await
        });
        result.inspect_err(|_| self.close())
    }

    /// Tries `work` until it is done or fails for a reason of its own, and waits out an outage.
    pub fn persist<T>(&mut self, mut work: impl AsyncFnMut(&mut Link) -> Result<T>) -> Result<T> {
        let (server, mut breaks) = (self.server.clone(), 0);
        loop {
            while !self.is_connected() {
                server.watch.check()?;
                match self.once(async |_| Ok(())) {
                    Ok(()) => server.watch.is_reachable(),
                    Err(refusal) if is_final(&refusal) => return Err(refusal),
                    Err(refusal) => server.watch.wait(&refusal),
                }
            }
            match self.once(&mut work) {
                Err(error) if is_passing(&error) && breaks < MOST_BREAKS => {
                    std::thread::sleep(Duration::from_millis(50) * breaks);
                    breaks += 1;
                }
                result => return result,
            }
        }
    }

    fn close(&mut self) {
        self.link = None;
        // Dropping it would wait for a name lookup, and may not be done inside another runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
