//! All the rows that a run holds, which a seal covers and a bundle carries.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::attempts::placeholders;
use super::bodies::{BASE64, LIST, PACKED};
use super::database::{Cell, Connection, sql};
use super::rows::{AttemptDetails, PieceDetails};
use super::schema::{Rows, Table};

const KEYS_IN_A_QUERY: usize = 500;
/// The tables whose rows belong to an attempt.
pub const PARTS: [&str; 5] = ["pieces", "exchanges", "frames", "scores", "labels"];

type Visit<'a> = &'a mut dyn FnMut(&Table, Vec<Vec<Cell>>) -> Result<()>;

/// The keys of the rows that runs share.
#[derive(Default)]
pub struct Named {
    pub plugins: BTreeSet<String>,
    pub media: BTreeSet<String>,
    /// The media that lists more parts of a body.
    lists: BTreeSet<String>,
    unread_lists: Vec<String>,
}

impl Named {
    /// For each table, the columns that can name a plugin or media.
    pub const COLUMNS: [(&str, &[&str]); 7] = [
        ("runs", &["settings"]),
        ("prompts", &["script"]),
        ("attempts", &["plugin", "details"]),
        ("pieces", &["converter_identifiers", "details"]),
        ("exchanges", &["plugin", "request_parts", "response_parts"]),
        ("frames", &["parts"]),
        ("scores", &["plugin"]),
    ];

    /// Takes in a row, whose texts `cell` gives by column. A piece's values count only if it has `details`.
    pub fn add<'a>(&mut self, table: &str, cell: impl Fn(&str) -> Option<&'a str>) -> Result<()> {
        let columns = Self::COLUMNS.iter().filter(|(name, _)| *name == table).flat_map(|it| it.1);
        for (column, text) in columns.filter_map(|column| Some((*column, cell(column)?))) {
            match (table, column) {
                (_, "plugin") => self.plugins.extend([text.to_owned()]),
                (_, "converter_identifiers") => {
                    self.plugins.extend(serde_json::from_str::<Vec<_>>(text)?)
                }
                ("attempts", _) if text.contains("normalizers") => {
                    self.plugins.extend(serde_json::from_str::<AttemptDetails>(text)?.normalizers);
                }
                ("pieces", _) => {
                    let details: PieceDetails = serde_json::from_str(text)?;
                    let between =
                        details.between.iter().map(|(_, value, kind)| (Some(&**value), kind));
                    let values = between.chain([
                        (cell("original_value"), &details.original_media_type),
                        (cell("converted_value"), &details.converted_media_type),
                    ]);
                    let media =
                        values.filter(|(_, kind)| kind.is_some()).filter_map(|(value, _)| value);
                    self.media
                        .extend(media.map(|value| value.trim_start_matches("sha256:").to_owned()));
                }
                ("runs" | "prompts", _) if text.contains("media_type") => {
                    self.add_messages(&serde_json::from_str(text)?);
                }
                ("exchanges" | "frames", _) => self.add_parts(text.as_bytes())?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add_parts(&mut self, list: &[u8]) -> Result<()> {
        for part in
            serde_json::from_slice::<Vec<&str>>(list)?.into_iter().filter(|it| *it != PACKED)
        {
            let digest = part.trim_start_matches(BASE64).trim_start_matches(LIST);
            self.media.insert(digest.into());
            if part.starts_with(LIST) && self.lists.insert(digest.into()) {
                self.unread_lists.push(digest.into());
            }
        }
        Ok(())
    }

    /// Takes in the parts that only lists name. It comes after the last row.
    pub fn add_listed(&mut self, source: &mut dyn Connection) -> Result<()> {
        while let Some(digest) = self.unread_lists.pop() {
            for mut row in
                source.query(&sql!("SELECT data FROM media WHERE sha256 = ?1", digest))?
            {
                // One that cannot be read has been changed, which a seal shows.
                let _ = self.add_parts(&row.take::<bytes::Bytes>()?);
            }
        }
        Ok(())
    }

    /// Those of a script, or of a run's settings.
    fn add_messages(&mut self, holder: &Value) {
        let items = |list: &'static str, of| -> &[Value] {
            Value::get(of, list).and_then(Value::as_array).map_or(&[], Vec::as_slice)
        };
        let messages = items("prepended", holder).iter().chain(items("turns", holder));
        let media =
            messages.flat_map(|it| items("pieces", it)).filter(|it| it["media_type"].is_string());
        self.media.extend(media.filter_map(|piece| piece["value"].as_str()).map(str::to_owned));
    }
}

/// Gives `visit` the run's rows, a page at a time, in an order that is the same in any database.
pub fn each_page(source: &mut dyn Connection, run_id: &str, visit: Visit) -> Result<()> {
    let ends = "SELECT ?1, (SELECT MIN(id) FROM attempts WHERE run_id = ?1), MAX(id) FROM attempts WHERE run_id = ?1";
    let ends = source.query(&sql!(ends.replacen("?1", "CAST(?1 AS TEXT)", 1), run_id))?.pop();
    let ends: Vec<Cell> = ends.context("a count has no row")?.0.collect();
    let rows = |condition: &str| Rows {
        condition: Some(condition.into()),
        start: None,
        parameters: vec![run_id.into()],
    };
    let mut tables = vec![
        ("runs", rows("id = ?1")),
        ("campaigns", rows("id = (SELECT campaign_id FROM runs WHERE runs.id = ?1)")),
        ("budgets", rows("id = ?1")),
        ("prompts", rows("run_id = ?1")),
        ("queue", rows("run_id = ?1")),
        ("attempts", rows("run_id = ?1")),
        (
            "conversations",
            rows(
                "(SELECT run_id FROM attempts WHERE conversation_id = conversations.id AND turn = 1) = ?1",
            ),
        ),
    ];
    // Every page must use each parameter, or PostgreSQL cannot tell its type.
    let of_run = "CAST(?2 AS TEXT) IS NOT NULL AND attempt_id <= ?3
                  AND (SELECT attempts.run_id FROM attempts WHERE attempts.id = attempt_id) = ?1";
    let part =
        || Rows { start: Some("attempt_id >= ?2"), parameters: ends.clone(), ..rows(of_run) };
    tables.extend(PARTS.map(|name| (name, part())));

    let mut named = Named::default();
    for (name, rows) in tables {
        read(source, &Table::named(name)?, &rows, &mut |table, mut page| {
            for row in &mut page {
                // A row that cannot be read has been changed, which its own digest shows.
                let _ = named.add(name, |column| table.cell(row, column)?.text());
                // Which process holds an item is no part of the run.
                if name == "queue" {
                    table
                        .columns
                        .iter()
                        .zip(row)
                        .filter(|it| *it.0 == "worker")
                        .for_each(|it| *it.1 = Cell::Null);
                }
            }
            visit(table, page)
        })?;
    }
    named.add_listed(source)?;
    for (name, key, keys) in [("plugins", "id", named.plugins), ("media", "sha256", named.media)] {
        for keys in Vec::from_iter(keys.iter().map(Cell::from)).chunks(KEYS_IN_A_QUERY) {
            let condition = Some(format!("{key} IN ({})", placeholders(keys.len())));
            let rows = Rows { condition, start: None, parameters: keys.to_vec() };
            read(source, &Table::named(name)?, &rows, visit)?;
        }
    }
    Ok(())
}

fn read(source: &mut dyn Connection, table: &Table, rows: &Rows, visit: Visit) -> Result<()> {
    let mut last = None::<Vec<Cell>>;
    loop {
        let page = table.page(source, rows, last.as_deref(), &[])?;
        last = page.last().cloned();
        if last.is_none() {
            return Ok(());
        }
        visit(table, page)?;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_table_is_held_or_known_to_be_no_part_of_a_run() {
        let source = include_str!("holdings.rs").split("#[cfg(test)]").next().unwrap();
        let apart = ["paces", "tallies", "seals", "stretches", "unindexed"];
        for table in crate::schema::TABLES.split("CREATE TABLE ").skip(1) {
            let name = table.split(' ').next().unwrap();
            assert!(source.contains(&format!("\"{name}\"")) != apart.contains(&name), "{name}");
        }
    }
}
