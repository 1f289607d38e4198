//! A table of the schema, read a page at a time and written into another memory.

use anyhow::{Context, Result};

use super::TABLES;
use crate::attempts::placeholders;
use crate::database::{Cell, Connection, Statement};

const ROWS_IN_A_PAGE: usize = 2000;
const BYTES_IN_A_PAGE: usize = 8 << 20;

pub struct Table {
    pub name: &'static str,
    pub columns: Vec<&'static str>,
    pub key: Vec<&'static str>,
    /// The columns whose values have no fixed size.
    wide: Vec<&'static str>,
}

/// Which of a table's rows to read. The default is all.
#[derive(Default)]
pub struct Rows {
    pub condition: Option<String>,
    /// Where the first page starts. Later ones lack it, or a database might start from there again.
    pub start: Option<&'static str>,
    /// Those of both.
    pub parameters: Vec<Cell>,
}

impl Table {
    /// Read from the schema, so that no column can be forgotten.
    pub fn named(name: &'static str) -> Result<Self> {
        let (_, rest) = TABLES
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

    pub fn cell<'a>(&self, row: &'a [Cell], column: &str) -> Option<&'a Cell> {
        row.get(self.columns.iter().position(|name| *name == column)?)
    }

    /// The rows that follow `last` in the order of the key, each with the values of `extras` at its end.
    pub fn page(
        &self,
        source: &mut dyn Connection,
        rows: &Rows,
        last: Option<&[Cell]>,
        extras: &[&str],
    ) -> Result<Vec<Vec<Cell>>> {
        let (name, key) = (self.name, self.key.join(", "));
        let mut parameters = rows.parameters.clone();
        let start = match last {
            Some(last) => {
                let first = parameters.len() + 1;
                parameters.extend(self.key.iter().filter_map(|it| self.cell(last, it)).cloned());
                let list: Vec<_> = (first..=parameters.len()).map(|at| format!("?{at}")).collect();
                format!("({key}) > ({})", list.join(", "))
            }
            None => rows.start.unwrap_or("TRUE").to_owned(),
        };
        let condition = rows.condition.as_deref().unwrap_or("TRUE");
        let mut select = |what: String, most: usize| {
            let limit = parameters.len() + 1;
            let sql = format!(
                "SELECT {what} FROM {name} WHERE {start} AND {condition} ORDER BY {key} LIMIT ?{limit}"
            );
            let parameters = parameters.iter().cloned().chain([most.into()]).collect();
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

    fn insert_then(&self, on_conflict: &str) -> String {
        let (columns, key) = (self.columns.join(", "), self.key.join(", "));
        let values = placeholders(self.columns.len());
        format!(
            "INSERT INTO {} ({columns}) VALUES ({values}) ON CONFLICT ({key}) DO {on_conflict}",
            self.name
        )
    }

    /// Takes a row, unless it is there.
    pub fn insert(&self) -> String {
        self.insert_then("NOTHING")
    }

    /// Takes a row and then its progress, and replaces the row that is there if that has less.
    pub fn upsert(&self, progress: &str) -> String {
        let changes = self.columns.iter().filter(|column| !self.key.contains(column));
        let changes: Vec<_> =
            changes.map(|column| format!("{column} = excluded.{column}")).collect();
        let taken = self.columns.len() + 1;
        self.insert_then(&format!("UPDATE SET {} WHERE ?{taken} > {progress}", changes.join(", ")))
    }
}
