//! A digest over all that a run holds, which is the same in SQLite, in PostgreSQL and in a bundle.

use std::collections::BTreeMap;

use anyhow::Result;
use ring::digest::{Context, SHA256};
use serde::Serialize;
use witwire_core::{now, sha256};

use super::database::{Cell, Connection, sql, to_json};
use super::{Record, blocking, holdings};

/// The time of a seal that nobody asked for, and that only guards a bundle.
pub const UNDATED: i64 = 0;

pub struct Seal {
    /// One for each table, so that a change can be placed.
    digests: BTreeMap<String, String>,
    sealed_at: i64,
}

impl Seal {
    pub(super) fn undated(self) -> Self {
        Self { sealed_at: UNDATED, ..self }
    }

    pub fn digest(&self) -> String {
        format!("sha256:{}", sha256(to_json(&self.digests).as_bytes()))
    }

    /// A cell counts with its column's name and its length, so no two rows read alike. NULL does not
    /// count, so a later schema can add a column and keep the seals.
    pub(super) fn of(source: &mut dyn Connection, run_id: &str) -> Result<Self> {
        let mut tables = BTreeMap::new();
        holdings::each_page(source, run_id, &mut |table, page| {
            let digest = tables.entry(table.name).or_insert_with(|| Context::new(&SHA256));
            for row in page {
                for (column, cell) in table.columns.iter().zip(&row) {
                    let (kind, bytes): (&str, &[u8]) = match cell {
                        Cell::Null => continue,
                        Cell::Integer(number) => ("integer", &number.to_be_bytes()),
                        // SQLite has no negative zero.
                        Cell::Real(number) => ("real", &(number + 0.0).to_be_bytes()),
                        Cell::Text(text) => ("text", text.as_bytes()),
                        Cell::Blob(bytes) => ("blob", bytes),
                    };
                    digest.update(format!("{column} {kind} {} ", bytes.len()).as_bytes());
                    digest.update(bytes);
                }
                digest.update(b"\n");
            }
            Ok(())
        })?;
        let digests =
            tables.into_iter().map(|(name, digest)| (name.into(), hex::encode(digest.finish())));
        Ok(Self { digests: digests.collect(), sealed_at: now() })
    }

    pub(super) fn stored(source: &mut dyn Connection, run_id: &str) -> Result<Option<Self>> {
        let row = source
            .query(&sql!("SELECT digests, sealed_at FROM seals WHERE run_id = ?1", run_id))?
            .pop();
        // One that cannot be read matches nothing.
        row.map(|mut row| {
            Ok(Self { digests: row.json().unwrap_or_default(), sealed_at: row.take()? })
        })
        .transpose()
    }

    pub(super) fn store(&self, run_id: &str) -> super::database::Statement {
        let upsert = "INSERT INTO seals (run_id, digests, sealed_at) VALUES (?1, ?2, ?3) ON CONFLICT (run_id)
                      DO UPDATE SET digests = ?2, sealed_at = ?3 WHERE seals.digests <> ?2";
        sql!(upsert, run_id, to_json(&self.digests), self.sealed_at)
    }

    /// The tables that differ.
    pub(super) fn changes(&self, now: &Self) -> Vec<String> {
        let added = now.digests.keys().filter(|table| !self.digests.contains_key(*table));
        let tables = self.digests.keys().chain(added);
        tables
            .filter(|table| self.digests.get(*table) != now.digests.get(*table))
            .cloned()
            .collect()
    }
}

/// How a run stands to its seal.
#[derive(Serialize)]
pub struct Verified {
    pub run_id: String,
    /// Of the run as it is now. None if a row can no longer be read.
    pub digest: Option<String>,
    /// None if it was never sealed.
    pub sealed_digest: Option<String>,
    pub sealed_at: Option<String>,
    /// The tables in which it differs from that seal.
    pub changed: Vec<String>,
    /// Whether the stored counts, from which reports are summed, are those of its attempts.
    pub counts_hold: bool,
}

impl Record {
    /// Replaces any earlier seal.
    pub async fn seal(&self, run_id: &str) -> Result<Seal> {
        let seal = blocking(|| Seal::of(&mut *self.0.database.snapshot()?, run_id))?;
        self.write(vec![seal.store(run_id)]).await.map(|_| seal)
    }

    pub fn verify(&self, run_id: &str) -> Result<Verified> {
        let (then, now) = blocking(|| {
            let source = &mut *self.0.database.snapshot()?;
            anyhow::Ok((Seal::stored(source, run_id)?, unless_damaged(Seal::of(source, run_id))?))
        })?;
        let changed = then.as_ref().zip(now.as_ref()).map(|(then, now)| then.changes(now));
        let changed = changed.unwrap_or_default();
        // Rows that were changed may not be fit to count, and have failed the check already.
        let counts_hold = match self.are_tallies_true(run_id) {
            Err(_) if now.is_none() || !changed.is_empty() => false,
            counted => unless_damaged(counted)? == Some(true),
        };
        Ok(Verified {
            run_id: run_id.to_owned(),
            digest: now.map(|now| now.digest()),
            sealed_digest: then.as_ref().map(Seal::digest),
            sealed_at: then
                .map(|then| then.sealed_at)
                .filter(|at| *at != UNDATED)
                .map(witwire_core::timestamp),
            changed,
            counts_hold,
        })
    }
}

/// None if the stored bytes are at fault, and not the way to them.
fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    let is_damage = |cause: &(dyn std::error::Error + 'static)| {
        let code = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        code == Some(rusqlite::ErrorCode::DatabaseCorrupt) || cause.is::<std::str::Utf8Error>()
    };
    match read {
        Err(error) if error.chain().any(is_damage) => Ok(None),
        read => read.map(Some),
    }
}
