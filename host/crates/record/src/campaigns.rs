//! Campaigns: sets of runs that were started together.

use anyhow::Result;

use super::Record;
use super::database::{Row, sql};

#[derive(Clone, Debug)]
pub struct StoredCampaign {
    pub id: String,
    pub name: String,
    /// JSON, which only `campaign` reads.
    pub cells: String,
    pub started_at: i64,
}

const CAMPAIGN: &str = "SELECT id, name, cells, started_at FROM campaigns";

fn campaign(mut row: Row) -> Result<StoredCampaign> {
    Ok(StoredCampaign {
        id: row.take()?,
        name: row.take()?,
        cells: row.take()?,
        started_at: row.take()?,
    })
}

impl Record {
    /// Its runs are stored first, so that no other process finds half of it.
    pub async fn create_campaign(&self, campaign: &StoredCampaign) -> Result<()> {
        let StoredCampaign { id, name, cells, started_at } = campaign;
        let insert = "INSERT INTO campaigns (id, name, cells, started_at) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        self.write(vec![sql!(insert, id, name, cells, *started_at)]).await.map(drop)
    }

    /// Up to `most` campaigns, the latest first.
    pub fn campaigns(&self, most: usize) -> Result<Vec<StoredCampaign>> {
        let latest = sql!(format!("{CAMPAIGN} ORDER BY id DESC LIMIT ?1"), most);
        self.query(latest)?.into_iter().map(campaign).collect()
    }

    /// The latest campaign of this name, or else the one whose id starts with it.
    pub fn campaign(&self, name_or_id: &str) -> Result<Option<StoredCampaign>> {
        let latest = |column: &str, value: &str| {
            let query = format!("{CAMPAIGN} WHERE {column} = ?1 ORDER BY id DESC LIMIT 1");
            self.query(sql!(query, value))?.pop().map(campaign).transpose()
        };
        match latest("name", name_or_id)? {
            None => self
                .complete("campaigns", "id", name_or_id)?
                .map_or(Ok(None), |id| latest("id", &id)),
            named => Ok(named),
        }
    }
}
