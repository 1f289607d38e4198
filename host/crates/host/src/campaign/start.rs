//! Checks every cell of a campaign, and then stores them all, so that resuming needs no file.

use anyhow::Context;
use serde::Serialize;
use witwire_core::{Allowance, Calls, Error, Message, Role, new_id, now};
use witwire_prompts::Source;
use witwire_record::{Record, StoredCampaign};

use super::{Campaign, CampaignFile, Cell};
use crate::run::{DryRun, Prepared, Run, Settings};
use crate::{Host, Recipe};

/// A campaign that is ready to start.
pub struct PreparedCampaign {
    name: String,
    cells: Vec<(Cell, Prepared)>,
    /// For the user, each once.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct DryCampaign {
    dry_run: bool,
    pub attempts: i64,
    pub expected_calls: Calls,
    pub worst_case_calls: Calls,
    pub cells: Vec<DryCell>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct DryCell {
    #[serde(flatten)]
    pub cell: Cell,
    pub run: DryRun,
}

impl PreparedCampaign {
    /// `shared` has what the file does not: the seed, the repeats and the concurrency. The host's
    /// folder should be the file's.
    pub async fn new(host: &Host, file: &CampaignFile, shared: &Settings) -> Result<Self, Error> {
        let (mut cells, mut notes, is_lone_file) =
            (Vec::new(), Vec::new(), file.prompts.all().len() == 1);
        let system =
            Vec::from_iter(file.system.iter().map(|text| Message::text(Role::System, text)));
        for prompts in file.prompts.all() {
            for target in file.targets.all() {
                for (chain, converters) in file.chains()? {
                    let cell = Cell {
                        target: target.clone(),
                        chain,
                        prompts: prompts.clone(),
                        is_lone_file,
                    };
                    let (response_converters, scorers) =
                        (file.response_converters.all().to_vec(), file.scorers.all().to_vec());
                    let settings = Settings {
                        recipe: Recipe {
                            target: target.clone(),
                            converters,
                            response_converters,
                            scorers,
                        },
                        objective: file.objective.clone(),
                        labels: file.labels.clone(),
                        is_control: cell.is_control(),
                        ..shared.clone()
                    };
                    let path = file.folder.join(prompts);
                    let prepared = Prepared::new(
                        host,
                        settings,
                        system.clone(),
                        Source::File(&path),
                        file.column.as_deref(),
                    );
                    let mut prepared =
                        prepared.await.with_context(|| format!("the cell {cell}"))?;
                    // A control has no converters by design.
                    let is_moot = |note: &String| cell.is_control() && note.starts_with("warning");
                    prepared.notes.retain(|note| !is_moot(note) && !notes.contains(note));
                    notes.append(&mut prepared.notes);
                    cells.push((cell, prepared));
                }
            }
        }
        Ok(Self { name: file.name.clone(), cells, notes })
    }

    /// Refuses limits that its targets cannot be held to.
    pub fn check(&self, allowance: &Allowance) -> Result<(), Error> {
        self.cells.iter().try_for_each(|(_, prepared)| prepared.check(allowance))
    }

    pub async fn dry_run(&self, allowance: &Allowance) -> Result<DryCampaign, Error> {
        let (attempts, expected_calls, worst_case_calls, cells, warnings) = Default::default();
        let mut all = DryCampaign {
            dry_run: true,
            attempts,
            expected_calls,
            worst_case_calls,
            cells,
            warnings,
        };
        for (cell, prepared) in &self.cells {
            let run = DryRun::of(prepared, None).await?;
            all.attempts += run.attempts;
            all.expected_calls += run.expected_calls;
            all.worst_case_calls += run.worst_case_calls;
            let failure = run
                .first_attempt
                .error_message
                .iter()
                .map(|it| format!("its first prompt would fail: {it}"));
            all.warnings.extend(
                failure.chain(run.warnings.iter().cloned()).map(|it| format!("{cell}: {it}")),
            );
            all.cells.push(DryCell { cell: cell.clone(), run });
        }
        all.warnings.extend(DryRun::shortfall(allowance.calls, &all.expected_calls));
        Ok(all)
    }

    /// Gives it with a run for each cell, of which none has begun.
    pub async fn start(
        self,
        record: &Record,
        allowance: Allowance,
    ) -> Result<(Campaign, Vec<Run>), Error> {
        self.check(&allowance)?;
        let (id, started_at) = (new_id(), now());
        record.allow(&id, allowance).await?;
        let (mut runs, mut cells) = (Vec::new(), Vec::new());
        for (cell, prepared) in self.cells {
            let run = prepared.store(record, new_id(), Some(id.clone())).await?;
            cells.push((run.id().to_owned(), cell));
            runs.push(run);
        }
        let cells = serde_json::to_string(&cells).context("the cells")?;
        let stored = StoredCampaign { id, name: self.name, cells, started_at };
        record.create_campaign(&stored).await?;
        Ok((Campaign::read(record, stored)?, runs))
    }
}
