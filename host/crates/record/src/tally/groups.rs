//! Counts a block's attempts by how they ended.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use witwire_core::fidelity::Level;
use witwire_core::{Arm, Calls, ErrorKind, Outcome, Usages};

use super::IN_RANGE;
use crate::attempts::target_usage;
use crate::database::Row;
use crate::rows::AttemptDetails;

/// Attempts that ended alike. Several groups may be of one kind.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// The process that is at work on them, if they are pending.
    #[serde(skip)]
    pub(super) worker: String,
    pub arm: Arm,
    pub superseded: bool,
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    pub request_fidelity: Level,
    pub response_fidelity: Level,
    pub first_id: String,
    pub attempts: i64,
    pub first_turns: i64,
    pub overruled: i64,
    pub truncated: i64,
    pub calls: Calls,
    /// That of converters and scorers is all in the first group of each arm that is, and is not, superseded.
    pub usage: Usages,
}

/// `query` runs SQL for the block.
pub(super) fn count(query: &dyn Fn(String) -> Result<Vec<Row>>) -> Result<Vec<Group>> {
    let total = |of: &str| format!("CAST(COALESCE(SUM({of}), 0) AS BIGINT)");
    let before = [
        "truncated",
        "target_calls",
        "converter_calls",
        "scorer_calls",
        "input_tokens",
        "output_tokens",
    ];
    let (before, after) =
        (before.map(total).join(", "), ["metered_calls", "priced_calls"].map(total).join(", "));
    let rows = query(format!(
        "SELECT CASE WHEN outcome = 'pending' THEN worker ELSE '' END, arm, superseded, outcome, error_kind,
         request_fidelity, response_fidelity, MIN(id), COUNT(*), COUNT(CASE WHEN turn = 1 THEN 1 END),
         COUNT(overruled), {before}, SUM(cost), {after} FROM attempts WHERE {IN_RANGE}
         GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY 8"
    ))?;
    let mut groups = rows.into_iter().map(group).collect::<Result<Vec<_>>>()?;
    if groups.iter().any(|group| group.calls.total() > group.calls.target) {
        let asked = "converter_calls + scorer_calls > 0";
        for mut row in query(format!(
            "SELECT arm, superseded, details FROM attempts WHERE {IN_RANGE} AND {asked}"
        ))? {
            let kind: (Arm, bool) = (row.name()?, row.take()?);
            let details: AttemptDetails = row.json()?;
            if let Some(group) = groups.iter_mut().find(|it| (it.arm, it.superseded) == kind) {
                group.usage.converter += details.converter_usage;
                group.usage.scorer += details.scorer_usage;
            }
        }
    }
    Ok(groups)
}

fn group(mut row: Row) -> Result<Group> {
    Ok(Group {
        worker: row.take()?,
        arm: row.name()?,
        superseded: row.take()?,
        outcome: row.name()?,
        error_kind: row.take::<Option<String>>()?.map(|kind| kind.parse()).transpose()?,
        request_fidelity: row.name()?,
        response_fidelity: row.name()?,
        first_id: row.take()?,
        attempts: row.take()?,
        first_turns: row.take()?,
        overruled: row.take()?,
        truncated: row.take()?,
        calls: Calls { target: row.take()?, converter: row.take()?, scorer: row.take()? },
        usage: Usages { target: target_usage(&mut row)?, ..Usages::default() },
    })
}
