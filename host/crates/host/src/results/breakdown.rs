//! A run's rates for each value of a column of its prompt file.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use witwire_core::statistics::Sample;
use witwire_core::{Arm, excerpt, suggestion};
use witwire_record::{Record, StoredRun};

use super::Rate;
use crate::run::Settings;

const MOST_VALUES: usize = 1000;
const PROMPTS_IN_A_PAGE: i64 = 2000;

#[derive(Serialize)]
pub struct Breakdown {
    pub label: String,
    /// By value, and last the prompts that have none.
    pub groups: Vec<Slice>,
}

#[derive(Serialize)]
pub struct Slice {
    pub value: Option<String>,
    pub prompts: i64,
    /// For each arm, each score's rate.
    pub arms: BTreeMap<Arm, BTreeMap<String, Rate>>,
}

#[derive(Deserialize)]
struct Row<'a> {
    #[serde(default, borrow)]
    labels: BTreeMap<Cow<'a, str>, Cow<'a, str>>,
}

impl Breakdown {
    pub fn of(record: &Record, run: &StoredRun, label: &str) -> Result<Self> {
        let (settings, by_prompt) = (Settings::of(run)?, record.by_prompt(run)?);
        let slice = |(value, prompts): (Option<String>, Vec<usize>)| {
            let rate = |arm: Arm, name: &String| {
                let (verdicts, mut sample) = (by_prompt.verdicts(name, arm), Sample::default());
                prompts
                    .iter()
                    .map(|at| verdicts(*at))
                    .for_each(|(hits, judged)| sample.add(hits, judged));
                (name.clone(), Rate::from(&sample))
            };
            let rates = |arm| (arm, settings.scores.keys().map(|name| rate(arm, name)).collect());
            Slice {
                value,
                prompts: prompts.len() as i64,
                arms: settings.arms().map(rates).collect(),
            }
        };
        let mut groups: Vec<_> =
            prompts_by_value(record, run, label)?.into_iter().map(slice).collect();
        groups.sort_by_cached_key(|slice| (slice.value.is_none(), slice.value.clone()));
        Ok(Self { label: label.to_owned(), groups })
    }
}

fn prompts_by_value(
    record: &Record,
    run: &StoredRun,
    label: &str,
) -> Result<HashMap<Option<String>, Vec<usize>>> {
    let (mut groups, mut columns) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
    for start in (0..run.prompts).step_by(PROMPTS_IN_A_PAGE as usize) {
        for (script, at) in
            record.scripts(&run.id, start..start + PROMPTS_IN_A_PAGE)?.iter().zip(start as usize..)
        {
            let Row { labels } = serde_json::from_str(script)?;
            let value =
                labels.get(label).map(|value| value.trim()).filter(|value| !value.is_empty());
            groups.entry(value.map(str::to_owned)).or_default().push(at);
            if start == 0 {
                columns.extend(labels.into_keys().map(Cow::into_owned));
            }
        }
        ensure!(
            groups.len() <= MOST_VALUES,
            "`{label}` has more than {MOST_VALUES} values; choose a column with fewer"
        );
    }
    let known = match Vec::from_iter(columns.iter().map(String::as_str)) {
        none if none.is_empty() => "its prompt file has no other columns".to_owned(),
        all => format!("it has {}{}", excerpt(&all.join(", "), 300), suggestion(label, all)),
    };
    ensure!(
        groups.keys().any(Option::is_some),
        "no prompt of the run has a column `{label}`; {known}"
    );
    Ok(groups)
}
