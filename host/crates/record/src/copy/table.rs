//! A table of `schema.sql`, read a page at a time and written into another memory.

use anyhow::{Context, Result};

use crate::attempts::placeholders;
use crate::database::{Cell, Connection, SCHEMA, Statement};

const ROWS_IN_A_PAGE: usize = 2000;
const BYTES_IN_A_PAGE: usize = 8 << 20;

pub struct Table {
    name: &'static str,
    columns: Vec<&'static str>,
    key: Vec<&'static str>,
    /// The columns whose values have no fixed size.
    wide: Vec<&'static str>,
}

impl Table {
    /// Read from the schema, so that no column can be forgotten.
    pub fn named(name: &'static str) -> Result<Self> {
        let (_, rest) = SCHEMA
            .split_once(&format!("CREATE TABLE {name} ("))
            .with_context(|| format!("the schema has no table {name}"))?;
        let mut table = Self { name, columns: Vec::new(), key: Vec::new(), wide: Vec::new() };
        for line in rest.lines().take_while(|line| !line.starts_with(')')) {
            let line = line.split("--").next().unwrap_or_default().trim();
            if let Some(key) = line.strip_prefix("PRIMARY KEY (") {
                table.key.extend(key.trim_end_matches(')').split(", "));
            } else if let Some((column, kind)) = line.split_once(' ') {
                table.columns.push(column);
                table.key.extend(kind.contains("PRIMARY KEY").then_some(column));
                let is_number = kind.contains("BIGINT") || kind.contains("DOUBLE");
                table.wide.extend((!is_number).then_some(column));
            }
        }
        Ok(table)
    }

    /// The rows that follow `last` in the order of the key, each with the values of `extras` at its end.
    pub fn page(
        &self,
        source: &mut dyn Connection,
        last: Option<&[Cell]>,
        extras: &[&str],
    ) -> Result<Vec<Vec<Cell>>> {
        let (name, key) = (self.name, self.key.join(", "));
        let after = last.map_or(Vec::new(), |row| {
            let cell = |key| self.columns.iter().zip(row).find(|(column, _)| *column == key);
            self.key.iter().filter_map(cell).map(|(_, cell)| cell.clone()).collect()
        });
        let condition = match after.len() {
            0 => String::new(),
            count => format!("WHERE ({key}) > ({})", placeholders(count)),
        };
        let mut select = |what: String, most: usize| {
            let limit = after.len() + 1;
            let sql =
                format!("SELECT {what} FROM {name} {condition} ORDER BY {key} LIMIT ?{limit}");
            let parameters = after.iter().cloned().chain([most.into()]).collect();
            source.query(&Statement { sql: sql.into(), parameters })
        };

        // The sizes come first, because one row may be as large as a whole page.
        let sizes = self.wide.iter().map(|column| format!("COALESCE(octet_length({column}), 0)"));
        let (mut fitting, mut bytes) = (0, 0);
        for mut size in select(sizes.collect::<Vec<_>>().join(" + "), ROWS_IN_A_PAGE)? {
            fitting += usize::from(bytes < BYTES_IN_A_PAGE);
            bytes += size.take::<usize>()?;
        }
        let rows = select([&self.columns[..], extras].concat().join(", "), fitting)?;
        Ok(rows.into_iter().map(|row| row.0.collect()).collect())
    }

    /// Takes a row and then its progress, and replaces the row that is there if that has less.
    pub fn upsert(&self, progress: &str) -> String {
        let changes = self.columns.iter().filter(|column| !self.key.contains(column));
        let changes: Vec<_> =
            changes.map(|column| format!("{column} = excluded.{column}")).collect();
        format!(
            "INSERT INTO {} ({}) VALUES ({}) ON CONFLICT ({}) DO UPDATE SET {} WHERE ?{} > {progress}",
            self.name,
            self.columns.join(", "),
            placeholders(self.columns.len()),
            self.key.join(", "),
            changes.join(", "),
            self.columns.len() + 1,
        )
    }
}
