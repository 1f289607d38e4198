//! Makes, upgrades and compacts the tables.

use anyhow::{Context, Result, ensure};

use super::lease;
use super::session::Link;
use crate::database::sql;
use crate::schema::{self, Found, VERSION};

const INDEX: &str = include_str!("index.sql");

/// Brings the tables to this version. None if there are none, unless it `creates` them.
pub async fn prepare(link: &mut Link, creates: bool) -> Result<Option<Found>> {
    match version(link).await? {
        None if creates => create(link).await.map(|()| Some(Found::Current)),
        None => Ok(None),
        Some(VERSION) => Ok(Some(Found::Current)),
        Some(_) => upgrade(link).await.map(Some).context(
            "it is of an older Witwire, and cannot be upgraded, which the owner of its tables must do by opening it once",
        ),
    }
}

async fn version(link: &mut Link) -> Result<Option<i64>> {
    let marker = "SELECT 1 FROM pg_class WHERE relname = 'witwire' AND pg_table_is_visible(oid)";
    if link.query(&sql!(marker)).await?.is_empty() {
        return Ok(None);
    }
    let version = async {
        let row = link.query(&sql!("SELECT MAX(schema_version) FROM witwire")).await?.pop();
        row.context("it is empty")?.take()
    };
    let version = version.await.context("cannot read its table `witwire`")?;
    schema::check_version(version).map(|()| Some(version))
}

/// Ids must sort by their bytes, as in SQLite, whatever the database's locale.
fn in_our_words(parts: &[&str]) -> String {
    let all = parts.concat().replace(" TEXT", " TEXT COLLATE \"C\"");
    all.replace(" BLOB", " BYTEA").replace(" WITHOUT ROWID", "")
}

async fn create(link: &mut Link) -> Result<()> {
    let encoding = link.query(&sql!("SHOW server_encoding")).await?.pop();
    let encoding: String = encoding.context("it has no encoding")?.take()?;
    ensure!(
        matches!(encoding.as_str(), "UTF8" | "SQL_ASCII"),
        "its encoding is {encoding}, which cannot hold every prompt; create the database with ENCODING 'UTF8'"
    );
    let tables = in_our_words(&[include_str!("tables.sql"), schema::TABLES, INDEX]);
    // The statements of one message are one transaction. Of two at once, the second waits and fails.
    let all = format!("{tables} INSERT INTO witwire VALUES ({VERSION})");
    match link.client.batch_execute(&all).await {
        Err(error) if version(link).await?.is_none() => Err(error).context(
            "cannot create its tables; they need a database or a schema of their own, in which this user may create",
        ),
        _ => Ok(()),
    }
}

async fn upgrade(link: &mut Link) -> Result<Found> {
    link.client.batch_execute("BEGIN; LOCK TABLE witwire").await?;
    // Another process may have got here first.
    let found = if version(link).await? == Some(VERSION) { Found::Current } else { Found::Older };
    if found == Found::Older {
        ensure!(link.query(&sql!(lease::ANY_ALIVE)).await?.is_empty(), schema::OLDER_AT_WORK);
        let changes = in_our_words(&[schema::FROM_1, INDEX, include_str!("grants.sql")]);
        link.client
            .batch_execute(&format!("{changes} UPDATE witwire SET schema_version = {VERSION}"))
            .await?;
    }
    link.client.batch_execute("COMMIT").await?;
    Ok(found)
}

pub async fn compact(link: &mut Link) -> Result<()> {
    // Anyone else's VACUUM only warns.
    let owns = "SELECT 1 FROM pg_class WHERE oid = CAST('attempts' AS regclass) AND pg_has_role(relowner, 'USAGE')";
    ensure!(
        !link.query(&sql!(owns)).await?.is_empty(),
        "only the owner of its tables may rewrite them"
    );
    let tables =
        schema::TABLES.split("CREATE TABLE ").skip(1).filter_map(|it| it.split(' ').next());
    for table in tables.chain(["beginnings"]) {
        // The planner's statistics quote values.
        link.client.batch_execute(&format!("VACUUM (FULL, ANALYZE) {table}")).await?;
    }
    Ok(())
}
