//! What a run, or all the runs of a campaign, may still spend. It holds for all processes together.

use anyhow::Result;
use witwire_core::{Allowance, PARTS_IN_A_UNIT};

use super::Record;
use super::database::sql;

impl Record {
    /// `id` is a run's or a campaign's.
    pub fn allowance(&self, id: &str) -> Result<Allowance> {
        let row = self.query(sql!("SELECT calls, tokens, cost FROM budgets WHERE id = ?1", id))?;
        let Some(mut row) = row.into_iter().next() else { return Ok(Allowance::default()) };
        let (calls, tokens, parts) = (row.take()?, row.take()?, row.take::<Option<f64>>()?);
        Ok(Allowance { calls, tokens, cost: parts.map(|parts| parts / PARTS_IN_A_UNIT) })
    }

    /// Sets what is left of each limit that `more` has, and keeps the others.
    pub async fn allow(&self, id: &str, more: Allowance) -> Result<()> {
        if more == Allowance::default() {
            return Ok(());
        }
        let set = "INSERT INTO budgets (id, calls, tokens, cost) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (id) DO UPDATE SET calls = COALESCE(excluded.calls, budgets.calls),
                   tokens = COALESCE(excluded.tokens, budgets.tokens), cost = COALESCE(excluded.cost, budgets.cost)";
        let parts = more.cost.map(|cost| (cost * PARTS_IN_A_UNIT).round());
        self.write_counter(sql!(set, id, more.calls, more.tokens, parts)).await.map(drop)
    }

    pub async fn lift_limits(&self, id: &str) -> Result<()> {
        let lift = "UPDATE budgets SET calls = NULL, tokens = NULL, cost = NULL WHERE id = ?1";
        self.write_counter(sql!(lift, id)).await.map(drop)
    }

    /// Takes one call, if something is left of every limit.
    pub async fn spend_call(&self, id: &str) -> Result<bool> {
        let spend = "UPDATE budgets SET calls = calls - 1 WHERE id = ?1 AND COALESCE(calls, 1) > 0
                     AND COALESCE(tokens, 1) > 0 AND COALESCE(cost, 1) > 0 RETURNING id";
        Ok(!self.write_counter(sql!(spend, id)).await?.is_empty())
    }

    /// `cost` is in parts.
    pub async fn charge(&self, id: &str, tokens: i64, cost: f64) -> Result<()> {
        let charge = "UPDATE budgets SET tokens = tokens - ?2, cost = cost - ?3 WHERE id = ?1";
        self.write_counter(sql!(charge, id, tokens, cost)).await.map(drop)
    }
}
