//! A process writes under a lease: its row in `workers`.
//!
//! Every transaction locks the row and renews it. Another process may delete a row that has lapsed,
//! in the commit that frees its items, and from then on its owner can write nothing. So a process
//! that only seemed dead can neither send a prompt that has moved on nor store a result for it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::session::{Link, Session};
use crate::database::{Cell, Row, Statement, sql};

/// How often an idle process renews its lease.
pub const RENEWAL: Duration = Duration::from_secs(2);

macro_rules! now {
    () => {
        "CAST(date_part('epoch', statement_timestamp()) * 1000000 AS BIGINT)"
    };
}
pub(super) use now;

/// A lease lapses after 10 s. One from the future was renewed by a clock that has been set back.
macro_rules! lapsed {
    () => {
        concat!("abs(", now!(), " - seen_at) > 10000000")
    };
}

/// A killed process shows at once, by its connection, unless a restart may be what ended that.
pub const IS_ALIVE: &str = concat!(
    "SELECT 1 FROM workers WHERE id = ?1 AND NOT ",
    lapsed!(),
    " AND (EXISTS (SELECT FROM pg_stat_get_activity(backend))
           OR to_timestamp(seen_at / 1000000.0) < pg_postmaster_start_time())"
);

pub const ANY_ALIVE: &str = concat!("SELECT 1 FROM workers WHERE NOT ", lapsed!());

/// Ends the lease of `?1` if it has lapsed. Whatever silenced it may have silenced everyone, so for
/// 6 s the server must have been up, and the process `?2` must itself have had no gap.
pub const DISMISS: &str = concat!(
    "DELETE FROM workers WHERE id = (SELECT id FROM workers WHERE id = ?1 AND ",
    lapsed!(),
    " FOR UPDATE SKIP LOCKED) AND EXISTS (SELECT FROM workers WHERE id = ?2 AND seen_at > ",
    now!(),
    " - 5000000 AND returned_at < ",
    now!(),
    " - 6000000) AND pg_postmaster_start_time() < statement_timestamp() - INTERVAL '6 s'"
);

const REGISTER: &str = concat!(
    "INSERT INTO workers (id, commits, backend, seen_at, returned_at) VALUES (?1, 0, 0, ",
    now!(),
    ", 0) ON CONFLICT DO NOTHING"
);

const RENEW: &str = concat!(
    "UPDATE workers SET commits = commits + 1, backend = pg_backend_pid(), seen_at = ",
    now!(),
    ", returned_at = CASE WHEN seen_at > ",
    now!(),
    " - 5000000 THEN returned_at ELSE ",
    now!(),
    " END WHERE id = ?1"
);

pub struct Lease {
    session: Session,
    holder: Holder,
}

struct Holder {
    worker: String,
    is_registered: bool,
    is_lost: bool,
    renewed_at: Instant,
}

/// A transaction whose COMMIT was sent, with the count of commits before it.
struct Committing {
    commits: i64,
    results: Vec<Vec<Row>>,
}

impl Lease {
    /// The first transaction takes it out.
    pub fn new(session: Session, worker: &str) -> Self {
        let (worker, renewed_at) = (worker.to_owned(), Instant::now());
        Self {
            session,
            holder: Holder { worker, is_registered: false, is_lost: false, renewed_at },
        }
    }

    pub fn is_lost(&self) -> bool {
        self.holder.is_lost
    }

    /// Commits the jobs exactly once, whatever happens to the connection.
    pub fn transact(&mut self, jobs: &[&[Statement]]) -> Result<Vec<Vec<Row>>> {
        let (holder, mut in_doubt) = (&mut self.holder, None::<Committing>);
        holder.check()?;
        self.session.persist(async |link| {
            if let Some(before) = in_doubt.as_ref().map(|earlier| earlier.commits) {
                // The lock on the row waits until the server has settled the earlier one.
                let commits = holder.begin(link, &[]).await?.commits;
                link.client.batch_execute("ROLLBACK").await?;
                if let Some(earlier) = in_doubt.take().filter(|_| commits > before) {
                    holder.is_registered = true;
                    return Ok(earlier.results);
                }
            }
            in_doubt = Some(holder.begin(link, jobs).await?);
            holder.commit(link).await?;
            Ok(in_doubt.take().map(|done| done.results).unwrap_or_default())
        })
    }

    /// Renews the lease if that is due or has failed, and says when to look again.
    pub fn renew(&mut self) -> Duration {
        let holder = &mut self.holder;
        if holder.is_lost || !holder.is_registered {
            return RENEWAL;
        }
        if holder.renewed_at.elapsed() >= RENEWAL {
            // A failure is for the next write to wait out or report.
            let _ = self.session.once(async |link| {
                holder.begin(link, &[]).await?;
                holder.commit(link).await
            });
        }
        RENEWAL.saturating_sub(holder.renewed_at.elapsed()).max(RENEWAL / 8)
    }

    /// Gives the lease up. If the database is away, it lapses.
    pub fn end(&mut self) {
        if self.session.is_connected() {
            let delete = sql!("DELETE FROM workers WHERE id = ?1", &self.holder.worker);
            let _ = self.session.once(async |link| link.query(&delete).await);
        }
    }
}

impl Holder {
    fn check(&self) -> Result<()> {
        if self.is_lost {
            bail!("this process was silent for so long that others have taken over its work");
        }
        Ok(())
    }

    /// Runs the jobs under the lease, up to the commit.
    async fn begin(&mut self, link: &mut Link, jobs: &[&[Statement]]) -> Result<Committing> {
        let statements = || jobs.iter().copied().flatten();
        // A process that freezes here holds locks, so the server ends its session. The time that a
        // statement takes to arrive counts as idle, and is allowed for at 100 kB/s.
        let size = |statement: &Statement| statement.parameters.iter().map(Cell::size).sum();
        let idle_ms: usize = 5000 + statements().map(size).max().unwrap_or(0) / 100;
        let limit = "SELECT set_config('idle_in_transaction_session_timeout', ?1, true)";
        let mut opening = vec![sql!("BEGIN"), sql!(limit, idle_ms.to_string())];
        opening.extend((!self.is_registered).then(|| sql!(REGISTER, &self.worker)));
        opening.push(sql!("SELECT commits FROM workers WHERE id = ?1 FOR UPDATE", &self.worker));

        let all: Vec<_> = opening.iter().chain(statements()).collect();
        let mut rows = link.pipeline(&all).await?.into_iter();
        let row = rows.nth(opening.len() - 1).and_then(|mut rows| rows.pop());
        self.is_lost = row.is_none();
        self.check()?;
        let results = jobs.iter().map(|job| rows.by_ref().take(job.len()).flatten().collect());
        Ok(Committing { results: results.collect(), commits: row.context("no lease")?.take()? })
    }

    async fn commit(&mut self, link: &mut Link) -> Result<()> {
        link.pipeline(&[&sql!(RENEW, &self.worker), &sql!("COMMIT")]).await?;
        (self.is_registered, self.renewed_at) = (true, Instant::now());
        Ok(())
    }
}
