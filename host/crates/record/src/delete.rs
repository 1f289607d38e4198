//! Removes a run with all that only it holds. A delete that is cut short can be repeated.

use anyhow::{Context, Result};
use serde::Serialize;

use super::attempts::placeholders;
use super::copy::firsts;
use super::database::{Cell, Connection, Statement, sql};
use super::holdings::{Named, PARTS};
use super::judging::turn_of;
use super::{Record, StoredRun, blocking};

const ATTEMPTS_IN_A_COMMIT: usize = 500;
const PROMPTS_IN_A_COMMIT: i64 = 5000;
const ROWS_IN_A_PAGE: usize = 5000;
const CUT_SHORT: &str = "its deletion was cut short; run `witwire runs delete` again";

#[derive(Default, Serialize)]
pub struct Deleted {
    pub runs: Vec<String>,
    pub attempts: usize,
}

impl Record {
    /// No process may be at work on the runs. Their bytes stay in the files until `compact`.
    pub async fn delete(&self, runs: &[StoredRun]) -> Result<Deleted> {
        let mut deleted = Deleted::default();
        for run in runs {
            self.set_stopped(&run.id, Some(CUT_SHORT)).await?;
            deleted.attempts += self.delete_attempts(&run.id).await?;
            for start in (0..run.prompts).step_by(PROMPTS_IN_A_COMMIT as usize) {
                let end = start + PROMPTS_IN_A_COMMIT;
                self.write(vec![sql!(
                    "DELETE FROM prompts WHERE run_id = ?1 AND position < ?2",
                    &run.id,
                    end
                )])
                .await?;
            }
            deleted.runs.push(run.id.clone());
        }
        blocking(|| {
            let connection = &mut *self.0.database.exclusive()?;
            runs.iter().try_for_each(|run| delete_run(connection, run))?;
            sweep(connection)?;
            connection.query(&sql!("COMMIT"))
        })
        .context(CUT_SHORT)?;
        self.index_rest(usize::MAX).await?;
        Ok(deleted)
    }

    /// Rewrites memory without what was deleted, and gives the space back.
    pub fn compact(&self) -> Result<()> {
        blocking(|| self.0.database.compact())
    }

    async fn delete_attempts(&self, run_id: &str) -> Result<usize> {
        // First, so that nothing is sent for it any more, and no report is summed from what is gone.
        let forget = ["queue", "tallies", "seals"]
            .map(|table| format!("DELETE FROM {table} WHERE run_id = ?1"));
        self.write(forget.into_iter().map(|delete| sql!(delete, run_id)).collect()).await?;

        let page = format!(
            "SELECT id FROM attempts WHERE run_id = ?1 AND id > ?2 ORDER BY id LIMIT {ATTEMPTS_IN_A_COMMIT}"
        );
        let (mut count, mut after) = (0, String::new());
        loop {
            let ids: Vec<String> = firsts(self.query(sql!(page.clone(), run_id, &after))?)?;
            let (Some(first), Some(last)) = (ids.first(), ids.last()) else { return Ok(count) };
            let list = placeholders(ids.len());
            let of_attempts = |sql: String| Statement {
                sql: sql.into(),
                parameters: ids.iter().map(Cell::from).collect(),
            };
            let mut statements =
                Vec::from_iter(self.0.database.dialect().lock_counters.map(|lock| sql!(lock)));
            statements.extend(unindex(first, last));
            // A conversation that went on outside the run keeps its session.
            statements.push(of_attempts(format!(
                "DELETE FROM conversations WHERE id IN (SELECT conversation_id FROM attempts WHERE attempts.id IN ({list}))
                 AND NOT EXISTS (SELECT 1 FROM attempts WHERE conversation_id = conversations.id AND run_id IS NULL)"
            )));
            let parts = PARTS.iter().chain(&["unindexed"]);
            statements.extend(parts.map(|table| {
                of_attempts(format!("DELETE FROM {table} WHERE attempt_id IN ({list})"))
            }));
            statements.push(of_attempts(format!("DELETE FROM attempts WHERE id IN ({list})")));
            self.write(statements).await?;
            count += ids.len();
            after.clone_from(last);
        }
    }
}

/// Drops the stretches that may have words of the attempts between two ids. Their other attempts
/// are to be indexed again.
fn unindex(first: &str, last: &str) -> [Statement; 3] {
    let overlaps = "first_id <= ?2 AND last_id >= ?1";
    [
        format!(
            "INSERT INTO unindexed (attempt_id) SELECT attempts.id FROM stretches CROSS JOIN attempts
             WHERE {overlaps} AND attempts.id >= first_id AND attempts.id <= last_id ON CONFLICT DO NOTHING"
        ),
        format!("DELETE FROM beginnings WHERE stretch IN (SELECT id FROM stretches WHERE {overlaps})"),
        format!("DELETE FROM stretches WHERE {overlaps}"),
    ]
    .map(|statement| sql!(statement, first, last))
}

/// A campaign and its budget go with the last of its runs.
fn delete_run(connection: &mut dyn Connection, run: &StoredRun) -> Result<()> {
    let is_unused = "id = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE campaign_id = ?1)";
    for statement in [
        sql!("DELETE FROM runs WHERE id = ?1", &run.id),
        sql!("DELETE FROM queue WHERE run_id = ?1", turn_of(&run.id)),
        sql!(format!("DELETE FROM campaigns WHERE {is_unused}"), run.budget_id()),
        sql!(format!("DELETE FROM budgets WHERE {is_unused}"), run.budget_id()),
    ] {
        connection.query(&statement)?;
    }
    Ok(())
}

/// Deletes the plugins and the media that no row names.
fn sweep(connection: &mut dyn Connection) -> Result<()> {
    let mut named = Named::default();
    for (table, columns) in Named::COLUMNS {
        let mut columns = columns.to_vec();
        let mut selected: Vec<_> = columns.iter().map(|column| column.to_string()).collect();
        if table == "pieces" {
            for value in ["original_value", "converted_value"] {
                columns.push(value);
                selected.push(format!("CASE WHEN details LIKE '%media_type%' THEN {value} END"));
            }
        }
        let key = super::schema::Table::named(table)?.key;
        let (keys, mut after) = (key.join(", "), Vec::new());
        loop {
            let start = if after.is_empty() {
                "TRUE".into()
            } else {
                format!("({keys}) > ({})", placeholders(key.len()))
            };
            let page = format!(
                "SELECT {}, {keys} FROM {table} WHERE {start} ORDER BY {keys} LIMIT {ROWS_IN_A_PAGE}",
                selected.join(", ")
            );
            let rows = connection
                .query(&Statement { sql: page.into(), parameters: std::mem::take(&mut after) })?;
            for row in &rows {
                let cells = row.0.as_slice();
                named.add(table, |column| {
                    cells[columns.iter().position(|it| *it == column)?].text()
                })?;
            }
            let Some(last) = rows.last() else { break };
            after = last.0.as_slice()[columns.len()..].to_vec();
        }
    }
    named.add_listed(connection)?;
    for (table, key, kept) in [("plugins", "id", named.plugins), ("media", "sha256", named.media)] {
        let all: Vec<String> =
            firsts(connection.query(&sql!(format!("SELECT {key} FROM {table}")))?)?;
        for unused in all.iter().filter(|it| !kept.contains(*it)) {
            connection.query(&sql!(format!("DELETE FROM {table} WHERE {key} = ?1"), unused))?;
        }
    }
    Ok(())
}
