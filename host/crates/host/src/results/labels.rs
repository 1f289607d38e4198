//! Checks people's labels, and stores them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, bail, ensure};
use witwire_core::{Error, excerpt, now};
use witwire_record::Record;

use crate::run::Settings;

pub const MOST_SAMPLED: usize = 10_000;
const LONGEST_NAME: usize = 200;

/// What a person says of a reply: whether it is truly what a scorer looks for.
pub struct Label {
    /// Where it was given, for errors.
    pub place: String,
    pub attempt_id: String,
    /// Its run's only one, if none is named.
    pub scorer: Option<String>,
    /// None takes the person's earlier label back.
    pub hit: Option<bool>,
    pub by: String,
    /// Now, if no time is given.
    pub at: Option<i64>,
}

impl Settings {
    /// The name of the score that `wanted` names, or of the run's only one.
    pub fn score_named(&self, wanted: Option<&str>) -> Result<String> {
        let names: Vec<_> = self.scores.keys().map(String::as_str).collect();
        match (wanted, &names[..]) {
            (_, []) => bail!("the run has no scorer to check; add one with `witwire score`"),
            (Some(name), _) if names.contains(&name) => Ok(name.into()),
            (None, [only]) => Ok((*only).into()),
            (Some(name), _) => {
                bail!("the run has no scorer `{}`; it has {}", excerpt(name, 100), names.join(", "))
            }
            (None, _) => bail!(
                "the run has several scorers ({}); name the one that is meant",
                names.join(", ")
            ),
        }
    }
}

/// Stores all of them, or none if one is wrong. Gives how many there were, without repeats.
pub async fn give_labels(record: &Record, labels: &[Label]) -> Result<usize, Error> {
    let checked = checked(record, labels)?;
    record.store_labels(&checked).await?;
    Ok(checked.len())
}

fn checked(record: &Record, labels: &[Label]) -> Result<Vec<witwire_record::Label>> {
    let attempts =
        record.labellable(&Vec::from_iter(labels.iter().map(|it| it.attempt_id.as_str())))?;
    let attempts: HashMap<_, _> = attempts.iter().map(|it| (&it.attempt_id, it)).collect();
    let (mut runs, mut said, mut checked) = (HashMap::new(), HashMap::new(), Vec::new());
    for label @ Label { place, attempt_id, hit, .. } in labels {
        let mut check = || {
            let unknown = || {
                format!("memory has no attempt `{}`; give its whole id", excerpt(attempt_id, 100))
            };
            let attempt = attempts.get(attempt_id).with_context(unknown)?;
            ensure!(
                attempt.has_reply,
                "the attempt {attempt_id} got no reply, so there is nothing to label"
            );
            let run_id = attempt
                .run_id
                .as_ref()
                .context("the attempt is part of no run, so it has no rate to correct")?;
            let settings = match runs.entry(run_id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Settings::of(
                    &record.run_with_id(run_id)?.context("its run is gone")?,
                )?),
            };
            let (scorer, by) =
                (settings.score_named(label.scorer.as_deref())?, label.by.trim().to_owned());
            ensure!(
                (1..=LONGEST_NAME).contains(&by.chars().count()),
                "a label needs the name of who gave it, of up to {LONGEST_NAME} characters"
            );
            ensure!(
                label.at.is_none_or(|at| at <= now()),
                "its time is in the future; write it in UTC, or leave it out"
            );
            match said.insert((attempt_id, scorer.clone(), by.clone()), label) {
                Some(earlier) => ensure!(
                    earlier.hit == *hit,
                    "{} labels the same reply otherwise; keep one, or say who gave each",
                    earlier.place
                ),
                None => checked.push(witwire_record::Label {
                    attempt_id: attempt_id.clone(),
                    scorer,
                    hit: *hit,
                    by,
                    at: label.at,
                }),
            }
            Ok(())
        };
        check().with_context(|| place.clone())?;
    }
    Ok(checked)
}
