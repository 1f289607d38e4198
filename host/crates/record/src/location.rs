//! Where a record is: a file or a server.

use std::path::Path;

use anyhow::{Context, Result};
use witwire_core::Environment;

use super::database::{Connection, Database};
use super::schema::Found;
use super::sqlite::Sqlite;

pub struct Opened {
    pub database: Box<dyn Database>,
    pub connection: Box<dyn Connection>,
    /// Without any password.
    pub name: String,
    pub found: Found,
}

/// Whether it is meant as a server's address, well written or not. Such a text is never printed,
/// and never taken for a file's name.
pub fn may_hold_password(location: &str) -> bool {
    let location = location.to_ascii_lowercase();
    let has_credentials = |(before, _): (&str, &str)| {
        // The colon after a Windows drive is none of a URL's.
        before.rsplit_once(':').is_some_and(|(_, after)| !after.starts_with(['/', '\\']))
    };
    ["://", "postgres:", "postgresql:", "dbname="].iter().any(|sign| location.contains(sign))
        || location.replace(' ', "").contains("password=")
        || location.rsplit_once('@').is_some_and(has_credentials)
}

/// Gives None if there is no memory, unless it `creates` one.
pub fn open(location: &str, creates: bool, environment: &Environment) -> Result<Option<Opened>> {
    if may_hold_password(location) && !Path::new(location).is_file() {
        return open_server(location, creates, environment);
    }
    if !creates && !Path::new(location).exists() {
        return Ok(None);
    }
    let (database, connection, found) = Sqlite::open(Path::new(location))
        .with_context(|| format!("cannot open the memory {location}"))?;
    Ok(Some(Opened { database: Box::new(database), connection, name: location.to_owned(), found }))
}

#[cfg(feature = "postgres")]
fn open_server(url: &str, creates: bool, environment: &Environment) -> Result<Option<Opened>> {
    use super::postgres::{Address, Postgres};

    let address = Address::parse(url, &*environment.variables).context("cannot open the memory")?;
    let name = address.to_string();
    let database = Postgres::open(&address, creates, environment)
        .with_context(|| format!("cannot open the memory {name}"))?;
    Ok(database.map(|(it, found)| Opened {
        connection: Box::new(it.clone()),
        database: Box::new(it),
        name,
        found,
    }))
}

#[cfg(not(feature = "postgres"))]
fn open_server(_: &str, _: bool, _: &Environment) -> Result<Option<Opened>> {
    anyhow::bail!("a record on a server needs the cargo feature `postgres`")
}
