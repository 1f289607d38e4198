//! All that memory asks of a database. The SQL elsewhere is what SQLite and PostgreSQL share.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use compact_str::CompactString;

pub trait Database: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Connection>>;

    /// A connection whose queries all see memory as the first of them does.
    fn snapshot(&self) -> Result<Box<dyn Connection>> {
        let mut connection = self.connect()?;
        connection.query(&Statement { sql: "BEGIN".into(), parameters: Vec::new() })?;
        Ok(connection)
    }

    /// A connection in a transaction, until whose `COMMIT` no other process can store a plugin, media or
    /// a stretch.
    fn exclusive(&self) -> Result<Box<dyn Connection>>;

    /// Rewrites the files without what was deleted, and gives the space back.
    fn compact(&self) -> Result<()>;

    /// Shows other processes that `worker` is alive, until the result is dropped or the process dies.
    fn announce(&self, worker: &str) -> Result<Box<dyn Send + Sync>>;

    fn is_alive(&self, worker: &str) -> Result<bool>;

    /// Whether a write has failed because others took this process for dead. It can then write
    /// nothing until it is announced again.
    fn has_lost_lease(&self) -> bool {
        false
    }

    fn dialect(&self) -> &'static Dialect;
}

/// The few things that the two spell differently.
pub struct Dialect {
    /// The database's clock, in microseconds since 1970.
    pub now: &'static str,
    /// Stand around a query, to test for being one of its rows that no other worker is picking.
    pub among_unlocked: [&'static str; 2],
    /// Comes before a change to a pace, a budget or the index, so that workers cannot deadlock on them.
    pub lock_counters: Option<&'static str>,
    /// Where a worker may only seem dead: has the worker `?2` bar `?1` from writing, if it may.
    pub dismiss: Option<&'static str>,
    /// Holds if the worker `?2`, which seems dead, can write no more.
    pub is_dismissed: &'static str,
    /// Holds for a row of `beginnings` that the full-text query `?1` finds.
    pub matches: &'static str,
    /// That query, for rows with words that begin with each of the first, or with the second word.
    pub all_beginnings_or: fn(&[&str], &str) -> String,
}

pub trait Connection: Send {
    fn query(&mut self, statement: &Statement) -> Result<Vec<Row>>;

    /// Runs the jobs in one durable transaction, and gives the rows that each returned.
    fn transact(&mut self, jobs: &[&[Statement]]) -> Result<Vec<Vec<Row>>>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    /// Most texts are short names, which this holds without an allocation.
    Text(CompactString),
    Blob(Bytes),
}

impl Cell {
    pub fn text(&self) -> Option<&str> {
        if let Cell::Text(text) = self { Some(text) } else { None }
    }

    pub fn size(&self) -> usize {
        match self {
            Cell::Text(text) => text.len(),
            Cell::Blob(bytes) => bytes.len(),
            _ => 8,
        }
    }
}

/// SQL with parameters `?1`, `?2` and so on, and no other question mark.
#[derive(Clone, Debug)]
pub struct Statement {
    pub sql: Cow<'static, str>,
    pub parameters: Vec<Cell>,
}

macro_rules! sql {
    ($sql:expr $(, $parameter:expr)* $(,)?) => {
        $crate::database::Statement {
            sql: $sql.into(),
            parameters: vec![$($crate::database::Cell::from($parameter)),*],
        }
    };
}
pub(crate) use sql;

macro_rules! cells {
    ($($type:ty => |$value:ident| $cell:expr,)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}

cells! {
    i64 => |value| Cell::Integer(value),
    usize => |value| Cell::Integer(value as i64),
    u32 => |value| Cell::Integer(value.into()),
    u16 => |value| Cell::Integer(value.into()),
    bool => |value| Cell::Integer(value.into()),
    f64 => |value| Cell::Real(value),
    String => |value| Cell::Text(value.into()),
    &str => |value| Cell::Text(value.into()),
    &String => |value| Cell::Text(value.into()),
    &Arc<str> => |value| Cell::Text(CompactString::new(value)),
    Bytes => |value| Cell::Blob(value),
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Cell::Null, Into::into)
    }
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    // Fails only for a map whose keys are not strings, and none is stored.
    serde_json::to_string(value).unwrap_or_default()
}

/// A row, read from left to right.
#[derive(Debug)]
pub struct Row(pub std::vec::IntoIter<Cell>);

impl Row {
    pub fn take<T: FromCell>(&mut self) -> Result<T> {
        T::from_cell(self.0.next().context("a row is too short")?)
            .context("memory holds a value that this version cannot read")
    }

    /// One of the named enums.
    pub fn name<T: std::str::FromStr<Err = anyhow::Error>>(&mut self) -> Result<T> {
        self.take::<String>()?.parse()
    }

    /// JSON, or the default for NULL.
    pub fn json<T: serde::de::DeserializeOwned + Default>(&mut self) -> Result<T> {
        let parsed = self.take::<Option<String>>()?.map(|json| serde_json::from_str(&json));
        Ok(parsed.transpose()?.unwrap_or_default())
    }
}

pub trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Result<Self>;
}

macro_rules! from_cell {
    ($($type:ty { $($pattern:pat => $value:expr),* })*) => {$(
        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Result<Self> {
                match cell {
                    $($pattern => Ok($value),)*
                    _ => bail!("expected {}", stringify!($type)),
                }
            }
        }
    )*};
}

from_cell! {
    i64 { Cell::Integer(value) => value }
    usize { Cell::Integer(value) => value.try_into()? }
    u32 { Cell::Integer(value) => value.try_into()? }
    u16 { Cell::Integer(value) => value.try_into()? }
    bool { Cell::Integer(value) => value != 0 }
    f64 { Cell::Real(value) => value }
    String { Cell::Text(value) => value.into(), Cell::Blob(bytes) => String::from_utf8(bytes.into())? }
    Bytes { Cell::Blob(bytes) => bytes }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Result<Self> {
        if cell == Cell::Null { Ok(None) } else { T::from_cell(cell).map(Some) }
    }
}
