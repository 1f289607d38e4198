//! Cells as PostgreSQL's values.
//!
//! Its text cannot hold NUL, so U+0000 is stored as U+0001 U+0001, and U+0001 as U+0001 U+0002.
//! That keeps the order of texts, and leaves all others as they are for people who write SQL.

use std::borrow::Cow;
use std::error::Error;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::database::{Cell, Row};

type Fault = Box<dyn Error + Send + Sync>;

fn escape(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(0, 1, text.as_bytes()) {
        None => text.into(),
        Some(_) => text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01").into(),
    }
}

fn unescape(text: &str) -> String {
    match memchr::memchr(1, text.as_bytes()) {
        None => text.to_owned(),
        Some(_) => text.replace("\x01\x01", "\0").replace("\x01\x02", "\x01"),
    }
}

pub fn row(row: &tokio_postgres::Row) -> Result<Row> {
    let cells = (0..row.len()).map(|column| row.try_get(column));
    Ok(Row(cells.collect::<Result<Vec<Cell>, _>>()?.into_iter()))
}

impl ToSql for Cell {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        match self {
            Cell::Null => Ok(IsNull::Yes),
            Cell::Integer(value) if *kind == Type::INT4 => i32::try_from(*value)?.to_sql(kind, out),
            Cell::Integer(value) => value.to_sql_checked(kind, out),
            Cell::Real(value) => value.to_sql_checked(kind, out),
            Cell::Text(text) => escape(text).to_sql_checked(kind, out),
            Cell::Blob(bytes) => (&bytes[..]).to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Cell {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Fault> {
        Ok(match *kind {
            Type::BOOL => bool::from_sql(kind, raw)?.into(),
            Type::INT4 => Cell::Integer(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Cell::Integer(i64::from_sql(kind, raw)?),
            Type::FLOAT8 => Cell::Real(f64::from_sql(kind, raw)?),
            Type::TEXT => Cell::Text(unescape(std::str::from_utf8(raw)?).into()),
            Type::BYTEA => Cell::Blob(Bytes::copy_from_slice(raw)),
            _ => return Err(format!("memory has no values of the type {kind}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Fault> {
        Ok(Cell::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_has_no_nul_and_keeps_its_value_and_its_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = || -> String {
            (0..rng.usize(..7)).map(|_| rng.choice(['\0', '\x01', '\x02', 'é']).unwrap()).collect()
        };
        for _ in 0..5000 {
            let (one, other) = (text(), text());
            assert!(!escape(&one).contains('\0'));
            assert_eq!(unescape(&escape(&one)), one);
            assert_eq!(escape(&one).cmp(&escape(&other)), one.cmp(&other));
        }
    }
}
