//! A bundle: a gzipped SQLite memory that holds some runs, each with its seal, and nothing else.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use tempfile::TempDir;
use witwire_core::{Environment, sha256};

use super::database::{Cell, Statement, sql};
use super::seal::{Seal, UNDATED};
use super::{Copied, Record, blocking, holdings};

const LARGEST_UNPACKED: u64 = 64 << 30;
const NO_SPACE: &str = "cannot write a temporary file; free some space, or set TMPDIR";

/// A memory that lasts as long as this does.
pub struct Bundle {
    pub record: Record,
    pub run_ids: Vec<String>,
    folder: TempDir,
}

impl Bundle {
    const FILE: &str = "bundle.db";

    fn in_folder(folder: TempDir) -> Result<Self> {
        let path = folder.path().join(Self::FILE);
        let record = Record::create(path.to_str().context(NO_SPACE)?, &Environment::default())?;
        Ok(Self { record, run_ids: Vec::new(), folder })
    }

    /// Copies runs out of a memory, with their seals. A run that has none is given one for the way.
    pub fn of(source: &Record, run_ids: &[String]) -> Result<Self> {
        let this = Self::in_folder(TempDir::new().context(NO_SPACE)?)?;
        blocking(|| {
            let (source, own) =
                (&mut *source.0.database.snapshot()?, &mut *this.record.0.database.connect()?);
            for run_id in run_ids {
                holdings::each_page(source, run_id, &mut |table, page| {
                    let insert = table.insert();
                    let rows = page
                        .into_iter()
                        .map(|parameters| Statement { sql: insert.clone().into(), parameters });
                    own.transact(&[&rows.collect::<Vec<_>>()]).map(drop)
                })?;
                let for_the_way = || Seal::of(own, run_id).map(Seal::undated);
                let seal = Seal::stored(source, run_id)?.map_or_else(for_the_way, Ok)?;
                own.transact(&[&[seal.store(run_id)]])?;
            }
            anyhow::Ok(())
        })?;
        Ok(Self { run_ids: run_ids.to_vec(), ..this })
    }

    /// Adds its runs to a memory, without the seals that were only for the way.
    pub async fn import(self, destination: &Record) -> Result<Copied> {
        self.record.write(vec![sql!("DELETE FROM seals WHERE sealed_at = ?1", UNDATED)]).await?;
        self.record.copy_into(destination).await
    }

    pub fn write(self, out: impl Write) -> Result<()> {
        // The last connection to close folds the log into the file.
        drop(self.record);
        let mut packed = GzEncoder::new(out, Compression::fast());
        std::io::copy(&mut File::open(self.folder.path().join(Self::FILE))?, &mut packed)?;
        Ok(packed.finish()?.flush()?)
    }

    /// Takes from the file only what its sealed runs hold, since anyone may have made it.
    pub fn read(file: impl Read) -> Result<Self> {
        let folder = TempDir::new().context(NO_SPACE)?;
        let mut unpacked = File::create(folder.path().join(Self::FILE)).context(NO_SPACE)?;
        let mut packed = MultiGzDecoder::new(BufReader::new(file)).take(LARGEST_UNPACKED);
        let size = std::io::copy(&mut packed, &mut unpacked)?;
        ensure!(size < LARGEST_UNPACKED, "it unpacks to more than the limit of 64 GiB");
        drop(unpacked);
        refuse_views(&folder.path().join(Self::FILE))?;

        let given = Self::in_folder(folder)?;
        let sealed = given
            .record
            .query(sql!("SELECT run_id FROM seals JOIN runs ON id = run_id ORDER BY 1"))?;
        let run_ids: Vec<String> = super::copy::firsts(sealed)?;
        ensure!(!run_ids.is_empty(), "it holds no run");
        let this = Self::of(&given.record, &run_ids)?;
        this.check_keys()?;
        Ok(this)
    }

    /// Other runs would share its plugins and media, so each must be under its own digest.
    fn check_keys(&self) -> Result<()> {
        for (table, key, content) in [("plugins", "id", "identity"), ("media", "sha256", "data")] {
            let next =
                format!("SELECT {key}, {content} FROM {table} WHERE {key} > ?1 ORDER BY 1 LIMIT 1");
            let mut after = String::new();
            while let Some(mut row) = self.record.query(sql!(next.clone(), &after))?.pop() {
                after = row.take()?;
                let digest = match row.0.next() {
                    Some(Cell::Text(text)) => sha256(text.as_bytes())[..24].to_owned(),
                    Some(Cell::Blob(bytes)) => sha256(&bytes),
                    _ => String::new(),
                };
                ensure!(digest == after, "a row of its table `{table}` is not what its key says");
            }
        }
        Ok(())
    }
}

/// A view in the place of a table could run any query, for ever.
fn refuse_views(path: &Path) -> Result<()> {
    let views = "SELECT COUNT(*) FROM sqlite_schema WHERE type = 'view'";
    let views: i64 = rusqlite::Connection::open(path)?.query_row(views, [], |row| row.get(0))?;
    ensure!(views == 0, "it holds more than tables");
    Ok(())
}
