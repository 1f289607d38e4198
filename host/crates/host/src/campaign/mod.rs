//! Targets × converter chains × prompt files. Each cell is an ordinary run, and they share a budget.

mod file;
mod start;

use anyhow::{Context, Result};
pub use file::CampaignFile;
use serde::{Deserialize, Serialize};
pub use start::{DryCampaign, DryCell, PreparedCampaign};
use witwire_core::{Environment, Error};
use witwire_record::{Record, StoredCampaign, StoredRun};

use crate::results::Summary;
use crate::run::Resume;

/// The chain with no converters.
const CONTROL: &str = "control";

/// A run's place in its campaign.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cell {
    pub target: String,
    pub chain: String,
    /// The prompt file, as the campaign names it.
    pub prompts: String,
    /// Whether the campaign has no other prompt file.
    #[serde(skip)]
    is_lone_file: bool,
}

impl Cell {
    pub fn is_control(&self) -> bool {
        self.chain == CONTROL
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} / {}", self.target, self.chain)?;
        if self.is_lone_file { Ok(()) } else { write!(f, " / {}", self.prompts) }
    }
}

/// A stored campaign with its runs.
pub struct Campaign {
    pub stored: StoredCampaign,
    /// Each control comes before the cells that it is for.
    pub cells: Vec<(Cell, StoredRun)>,
    /// Those whose runs were deleted, or were never brought here.
    lost: Vec<Cell>,
}

impl Campaign {
    pub fn read(record: &Record, stored: StoredCampaign) -> Result<Self> {
        let all: Vec<(String, Cell)> = serde_json::from_str(&stored.cells)
            .with_context(|| format!("cannot read the cells of the campaign {}", stored.id))?;
        let is_lone_file = all.windows(2).all(|two| two[0].1.prompts == two[1].1.prompts);
        let (mut cells, mut lost) = (Vec::new(), Vec::new());
        for (run_id, cell) in all {
            let cell = Cell { is_lone_file, ..cell };
            match record.run_with_id(&run_id)? {
                Some(run) => cells.push((cell, run)),
                None => lost.push(cell),
            }
        }
        Ok(Self { stored, cells, lost })
    }

    /// Checks every cell that has work left, and gives those. It sets the budget and queues what is
    /// to be tried again, and takes both out of `how`, so that no cell does so a second time.
    pub async fn resume(
        &self,
        record: &Record,
        how: &mut Resume,
        environment: &Environment,
    ) -> Result<Vec<&(Cell, StoredRun)>, Error> {
        let mut waiting = Vec::new();
        for entry @ (cell, run) in &self.cells {
            let summary = Summary::of(record, run)?;
            if summary.has_work_left() || (how.retry_failed && summary.failed() > 0) {
                how.load(run, environment.clone())
                    .await
                    .with_context(|| format!("the cell {cell}"))?;
                waiting.push(entry);
            }
        }
        how.set_limits(record, &self.stored.id).await?;
        for (_, run) in waiting.iter().filter(|_| how.retry_failed) {
            record.requeue_failed(&run.id).await?;
        }
        (how.allowance, how.lifts_limits, how.retry_failed) = Default::default();
        Ok(waiting)
    }

    pub(crate) fn losses(&self) -> Vec<String> {
        self.lost.iter().map(|cell| format!("memory lacks the run of {cell}")).collect()
    }
}
