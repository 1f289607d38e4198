//! Adds one memory to another. Either may have gone on since an earlier copy, so a row replaces
//! another only if it is further along, and what went on in both is left out.

mod runs;

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use runs::Standing;
use serde::Serialize;

use super::Record;
use super::attempts::placeholders;
use super::database::{Cell, Connection, FromCell, Row, Statement, sql};
use super::schema::{Rows, Table};

/// Grows with all that can happen to a row of `attempts`: a call, its end, a judge, a warning.
const PROGRESS: &str = "attempts.target_calls + attempts.converter_calls + attempts.scorer_calls
    + CASE WHEN attempts.duration_ms IS NULL THEN 0 ELSE 1000000 + length(attempts.details) END";
const CUT_SHORT: &str = "cannot read the source; the copy is incomplete, and safe to repeat";
const TURNS_IN_A_PAGE: usize = 500;

#[derive(Default, Serialize)]
pub struct Copied {
    /// Those of the source that the destination now has.
    pub runs: i64,
    pub attempts: i64,
    /// Those that it lacked, or had in an earlier state.
    pub attempts_written: i64,
    pub runs_left_out: BTreeSet<String>,
    pub conversations_left_out: BTreeSet<String>,
}

/// How a table is copied, as expressions on its rows.
struct Rule {
    table: &'static str,
    progress: String,
    run: String,
    conversation: String,
}

/// An attempt comes after its parts. So no reader finds half of one, and if a copy is cut short,
/// the next still sees that the parts are behind.
fn rules() -> Vec<Rule> {
    let rule = |table, progress: &str, run: &str, conversation: &str| Rule {
        table,
        progress: format!("CAST({progress} AS BIGINT)"),
        run: run.to_owned(),
        conversation: conversation.to_owned(),
    };
    let part = |table, is_complete: &str| {
        let owner = |what| format!("(SELECT {what} FROM attempts WHERE id = {table}.attempt_id)");
        let progress = format!(
            "2 * COALESCE({}, -1) + CASE WHEN {is_complete} THEN 1 ELSE 0 END",
            owner(PROGRESS)
        );
        rule(table, &progress, &owner("run_id"), &owner("conversation_id"))
    };
    let turns = "(SELECT MAX(turn) FROM attempts WHERE conversation_id = conversations.id)";
    vec![
        rule("plugins", "0", "''", "''"),
        rule("media", "0", "''", "''"),
        rule("prompts", "0", "''", "''"),
        part("pieces", "TRUE"),
        part("exchanges", "exchanges.duration_ms IS NOT NULL"),
        part("frames", "TRUE"),
        part("scores", "scores.hit IS NOT NULL"),
        rule("labels", "labels.labelled_at", "run_id", "''"),
        rule("seals", "seals.sealed_at", "run_id", "''"),
        rule(
            "conversations",
            &format!("2 * COALESCE({turns}, 0) + conversations.closed"),
            "''",
            "id",
        ),
        rule(
            "attempts",
            &format!("{PROGRESS} + attempts.superseded * 1000000000000"),
            "run_id",
            "conversation_id",
        ),
    ]
}

/// Memory as it was when the copy began.
struct Source(Box<dyn Connection>);

impl Source {
    fn query(&mut self, statement: Statement) -> Result<Vec<Row>> {
        crate::blocking(|| self.0.query(&statement)).context(CUT_SHORT)
    }
}

impl Record {
    pub async fn copy_into(&self, destination: &Record) -> Result<Copied> {
        let source = &mut Source(crate::blocking(|| self.0.database.snapshot())?);
        let runs = runs::compare(source, destination)?;
        let diverged = runs.iter().filter(|(_, standing)| *standing == Standing::Diverged);
        let mut copied = Copied {
            runs_left_out: diverged.map(|(id, _)| id.clone()).collect(),
            conversations_left_out: diverged_conversations(source, destination)?,
            ..Copied::default()
        };
        for rule in rules() {
            let (rows, written) = copy_table(&rule, source, destination, &copied).await?;
            if rule.table == "attempts" {
                (copied.attempts, copied.attempts_written) = (rows, written);
            }
        }
        for (id, standing) in runs {
            runs::copy(&id, standing, source, destination).await?;
            copied.runs += i64::from(standing != Standing::Diverged);
        }
        copy_table(&rule_of_campaigns(), source, destination, &copied).await?;
        destination.index_rest(usize::MAX).await?;
        Ok(copied)
    }
}

/// They come after their runs.
fn rule_of_campaigns() -> Rule {
    let [progress, run, conversation] = ["CAST(0 AS BIGINT)", "''", "''"].map(String::from);
    Rule { table: "campaigns", progress, run, conversation }
}

/// Gives how many rows it offered, and how many of them were taken.
async fn copy_table(
    rule: &Rule,
    source: &mut Source,
    destination: &Record,
    copied: &Copied,
) -> Result<(i64, i64)> {
    let table = Table::named(rule.table)?;
    let upsert = table.upsert(&rule.progress) + " RETURNING " + table.columns[0];
    let extras = [&*rule.progress, &rule.run, &rule.conversation];
    let (mut last, mut offered, mut taken) = (None::<Vec<Cell>>, 0, 0);
    loop {
        let page = crate::blocking(|| {
            table.page(&mut *source.0, &Rows::default(), last.as_deref(), &extras)
        })
        .context(CUT_SHORT)?;
        last = page.last().cloned();
        if last.is_none() {
            return Ok((offered, taken));
        }
        let mut statements = Vec::with_capacity(page.len());
        for mut row in page {
            let mut is_in = |ids: &BTreeSet<String>| matches!(row.pop(), Some(Cell::Text(id)) if ids.contains(id.as_str()));
            if !(is_in(&copied.conversations_left_out) | is_in(&copied.runs_left_out)) {
                statements.push(Statement { sql: upsert.clone().into(), parameters: row });
            }
        }
        offered += statements.len() as i64;
        let written = destination.write(statements).await?;
        taken += written.len() as i64;
        if rule.table == "attempts" && !written.is_empty() {
            // One that has got further may have more words.
            let note = "INSERT INTO unindexed (attempt_id) VALUES (?1) ON CONFLICT DO NOTHING";
            destination
                .write(firsts::<String>(written)?.iter().map(|id| sql!(note, id)).collect())
                .await?;
        }
    }
}

/// Those with a turn that is another attempt in each memory. A first turn is never one.
fn diverged_conversations(source: &mut Source, destination: &Record) -> Result<BTreeSet<String>> {
    let (mut diverged, mut after) = (BTreeSet::new(), String::new());
    let turn = |mut row: Row| Ok(((row.take()?, row.take()?), row.take()?));
    let later_turns = "SELECT conversation_id, turn, id FROM attempts WHERE turn > 1 AND";
    loop {
        let page =
            sql!(format!("{later_turns} id > ?1 ORDER BY id LIMIT {TURNS_IN_A_PAGE}"), &after);
        let ours: HashMap<(String, i64), String> =
            source.query(page)?.into_iter().map(turn).collect::<Result<_>>()?;
        let Some(last) = ours.values().max() else { return Ok(diverged) };
        after.clone_from(last);
        let ids = Vec::from_iter(ours.keys().map(|(conversation, _)| Cell::from(conversation)));
        let same = format!("{later_turns} conversation_id IN ({})", placeholders(ids.len()));
        for row in destination.query(Statement { sql: same.into(), parameters: ids })? {
            let (place, id) = turn(row)?;
            if ours.get(&place).is_some_and(|own| *own != id) {
                diverged.insert(place.0);
            }
        }
    }
}

/// The first value of each row.
pub(super) fn firsts<T: FromCell>(rows: Vec<Row>) -> Result<Vec<T>> {
    rows.into_iter().map(|mut row| row.take()).collect()
}

#[cfg(test)]
mod tests {
    use super::super::schema::TABLES;

    #[test]
    fn every_table_is_copied_or_known_not_to_be_part_of_the_record() {
        let mut handled = Vec::from_iter(super::rules().iter().map(|rule| rule.table));
        handled.extend([
            "runs",
            "queue",
            "campaigns",
            "budgets",
            "tallies",
            "paces",
            "stretches",
            "unindexed",
        ]);
        for table in TABLES.split("CREATE TABLE ").skip(1) {
            assert!(handled.contains(&table.split(' ').next().unwrap()), "{table}");
        }
    }
}
