//! A run's own row, its queue and its budget, which follow the memory in which the run has got further. Its
//! stored counts are made anew.

use std::cmp::Ordering;
use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Source, firsts};
use crate::Record;
use crate::database::{Row, Statement, sql};
use crate::runs::RUN;

const ITEMS_IN_A_COMMIT: i64 = 2000;

/// How the source's run stands to the destination's.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// It is further along, or the destination lacks it.
    Ahead,
    Level,
    Behind,
    /// Each has attempts that the other lacks, so together they would count prompts twice. Or
    /// a score's name stands for another scorer in each.
    Diverged,
}

pub fn compare(source: &mut Source, destination: &Record) -> Result<Vec<(String, Standing)>> {
    let ids: Vec<String> = firsts(source.query(sql!("SELECT id FROM runs ORDER BY id"))?)?;
    ids.into_iter().map(|id| standing(&id, source, destination).map(|found| (id, found))).collect()
}

fn standing(id: &str, source: &mut Source, destination: &Record) -> Result<Standing> {
    let Some(here) = destination.run_with_id(id)? else { return Ok(Standing::Ahead) };
    let there: Vec<String> =
        firsts(source.query(sql!("SELECT settings FROM runs WHERE id = ?1", id))?)?;
    if joined(there.first().context("a run is gone")?, &here.settings)?.is_none() {
        return Ok(Standing::Diverged);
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

/// Settings with the scorers and the changes of both, which is all that settings ever gain. None if
/// a score's name stands for another scorer in each.
fn joined(there: &str, here: &str) -> Result<Option<String>> {
    let [theirs, ours]: [Value; 2] = [serde_json::from_str(there)?, serde_json::from_str(here)?];
    let mut both = ours.clone();
    for (name, scorer) in theirs["scores"].as_object().into_iter().flatten() {
        let briefing = &theirs["briefings"][name];
        match ours["scores"].get(name) {
            Some(own) if own != scorer || ours["briefings"][name] != *briefing => return Ok(None),
            Some(_) => {}
            None => {
                for (key, value) in [("scores", scorer), ("briefings", briefing)] {
                    let all = both.as_object_mut().map(|it| it.entry(key).or_insert(json!({})));
                    let all = all
                        .and_then(Value::as_object_mut)
                        .context("a run's settings cannot be read")?;
                    all.extend((!value.is_null()).then(|| (name.clone(), value.clone())));
                }
            }
        }
    }
    let changes = |of: &Value| of["changes"].as_array().cloned().unwrap_or_default();
    let new =
        Vec::from_iter(changes(&theirs).into_iter().filter(|it| !changes(&ours).contains(it)));
    if let (Some(both), false) = (both.as_object_mut(), new.is_empty()) {
        both.insert("changes".into(), [changes(&ours), new].concat().into());
    }
    // Where one has all, it stays byte for byte, and so does its seal.
    let has_all = |one: &Value| ["scores", "changes"].iter().all(|key| one[key] == both[key]);
    Ok(Some(match (has_all(&ours), has_all(&theirs)) {
        (true, _) => here.to_owned(),
        (_, true) => there.to_owned(),
        _ => both.to_string(),
    }))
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
    let row = source.query(sql!(format!("{RUN} WHERE id = ?1"), id))?.pop();
    let run = crate::runs::run(row.context("a run is gone")?)?;
    let mut statements = Vec::new();
    let leads = standing != Standing::Behind;
    if leads {
        for from in run.items(&(0..run.prompts)).step_by(ITEMS_IN_A_COMMIT as usize) {
            copy_queue(id, from, standing, source, destination).await?;
        }
        let budget =
            sql!("SELECT id, calls, tokens, cost FROM budgets WHERE id = ?1", run.budget_id());
        // One that is no further along must not give back what was taken from it here.
        let keeps = standing == Standing::Level;
        let upsert = format!(
            "INSERT INTO budgets (id, calls, tokens, cost) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO {}",
            if keeps { "NOTHING" } else { "UPDATE SET calls = ?2, tokens = ?3, cost = ?4" }
        );
        let copied =
            |row: Row| Statement { sql: upsert.clone().into(), parameters: row.0.collect() };
        statements.extend(source.query(budget)?.into_iter().map(copied));
    }
    let here = destination.run_with_id(id)?.map(|here| here.settings);
    let settings = joined(&run.settings, here.as_ref().unwrap_or(&run.settings))?
        .context("its scorers have changed meanwhile")?;
    let upsert = "INSERT INTO runs (id, target, settings, prompts, repeats, campaign_id, stopped, started_at)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (id) DO UPDATE SET
        settings = excluded.settings,
        stopped = CASE WHEN ?9 = 1 THEN excluded.stopped ELSE runs.stopped END";
    let (campaign, stopped) = (run.campaign_id.as_ref(), run.stopped.as_ref());
    statements.extend([
        sql!("UPDATE tallies SET revision = revision + 1, counts = NULL WHERE run_id = ?1", id),
        sql!(
            upsert,
            id,
            &run.target,
            settings,
            run.prompts,
            run.repeats,
            campaign,
            stopped,
            run.started_at,
            leads
        ),
    ]);
    destination.write(statements).await?;
    destination.store_tallies(&run).await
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
