//! A run's own row and its queue, which follow the memory in which the run has got further. Its
//! stored counts are made anew.

use std::cmp::Ordering;
use std::collections::HashSet;

use anyhow::{Context, Result};

use super::{Source, firsts};
use crate::Record;
use crate::database::{Cell, Row, Statement, sql};

const ITEMS_IN_A_COMMIT: i64 = 2000;

/// How the source's run stands to the destination's.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// It is further along, or the destination lacks it.
    Ahead,
    Level,
    Behind,
    /// Each has attempts that the other lacks, so together they would count prompts twice.
    Diverged,
}

pub fn compare(source: &mut Source, destination: &Record) -> Result<Vec<(String, Standing)>> {
    let ids: Vec<String> = firsts(source.query(sql!("SELECT id FROM runs ORDER BY id"))?)?;
    ids.into_iter().map(|id| standing(&id, source, destination).map(|found| (id, found))).collect()
}

fn standing(id: &str, source: &mut Source, destination: &Record) -> Result<Standing> {
    if destination.query(sql!("SELECT 1 FROM runs WHERE id = ?1", id))?.is_empty() {
        return Ok(Standing::Ahead);
    }
    let state =
        sql!("SELECT MAX(id), COUNT(*) + COUNT(duration_ms) FROM attempts WHERE run_id = ?1", id);
    let read = |mut rows: Vec<Row>| -> Result<(Option<String>, i64)> {
        let mut row = rows.pop().context("a count has no row")?;
        Ok((row.take()?, row.take()?))
    };
    let (ours, theirs) = (read(source.query(state.clone())?)?, read(destination.query(state)?)?);
    if let (Some(our_latest), Some(their_latest)) = (ours.0, theirs.0) {
        let find = |id: String| sql!("SELECT 1 FROM attempts WHERE id = ?1", id);
        if source.query(find(their_latest))?.is_empty()
            && destination.query(find(our_latest))?.is_empty()
        {
            return Ok(Standing::Diverged);
        }
    }
    Ok(match ours.1.cmp(&theirs.1) {
        Ordering::Greater => Standing::Ahead,
        Ordering::Equal => Standing::Level,
        Ordering::Less => Standing::Behind,
    })
}

/// The run's attempts are copied already, and its row comes last, so nobody finds half of it.
pub async fn copy(
    id: &str,
    standing: Standing,
    source: &mut Source,
    destination: &Record,
) -> Result<()> {
    if standing == Standing::Diverged {
        return Ok(());
    }
    let run = "SELECT prompts, id, target, settings, calls_left, stopped, started_at FROM runs WHERE id = ?1";
    let row = source.query(sql!(run, id))?.pop().context("a run is gone")?;
    let mut parameters: Vec<Cell> = row.0.collect();
    let leads = standing != Standing::Behind;
    if let (true, Some(Cell::Integer(prompts))) = (leads, parameters.first()) {
        for from in (0..2 * prompts).step_by(ITEMS_IN_A_COMMIT as usize) {
            copy_queue(id, from, standing, source, destination).await?;
        }
    }
    // Settings only ever gain scorers and changes.
    let upsert = "INSERT INTO runs (prompts, id, target, settings, calls_left, stopped, started_at)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE SET
        settings = CASE WHEN length(excluded.settings) > length(runs.settings) THEN excluded.settings ELSE runs.settings END,
        calls_left = CASE WHEN ?8 = 1 THEN excluded.calls_left ELSE runs.calls_left END,
        stopped = CASE WHEN ?8 = 1 THEN excluded.stopped ELSE runs.stopped END";
    parameters.push(leads.into());
    let outdate = "UPDATE tallies SET revision = revision + 1, counts = NULL WHERE run_id = ?1";
    destination
        .write(vec![sql!(outdate, id), Statement { sql: upsert.into(), parameters }])
        .await?;
    destination.store_tallies(id, true).await
}

async fn copy_queue(
    run_id: &str,
    from: i64,
    standing: Standing,
    source: &mut Source,
    destination: &Record,
) -> Result<()> {
    let items = "SELECT item, claims FROM queue WHERE run_id = ?1 AND item >= ?2 AND item < ?3";
    let items = sql!(items, run_id, from, from + ITEMS_IN_A_COMMIT);
    let mut finished = HashSet::<i64>::from_iter(firsts(destination.query(items.clone())?)?);
    let mut statements = Vec::new();
    for mut row in source.query(items)? {
        let (item, claims): (i64, i64) = (row.take()?, row.take()?);
        finished.remove(&item);
        // Whoever held it there does not hold it here.
        let enqueue = "INSERT INTO queue (run_id, item, claims) VALUES (?1, ?2, ?3)
                       ON CONFLICT (run_id, item) DO UPDATE SET claims = queue.claims + ?3";
        statements
            .extend((standing == Standing::Ahead).then(|| sql!(enqueue, run_id, item, claims)));
    }
    let finish = |item| sql!("DELETE FROM queue WHERE run_id = ?1 AND item = ?2", run_id, item);
    statements.extend(finished.into_iter().map(finish));
    if !statements.is_empty() {
        destination.write(statements).await?;
    }
    Ok(())
}
