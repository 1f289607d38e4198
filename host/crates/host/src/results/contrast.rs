//! What differs between two runs besides their replies.

use anyhow::Result;
use serde_json::{Value, json};
use witwire_core::Metadata;
use witwire_record::Record;

use super::compare::Side;
use crate::run::experiment::{Lineup, changed_keys};

/// Each says how `after` is, and how `before` was. They have `shared` prompts in common.
pub(super) fn between(
    record: &Record,
    before: &Side,
    after: &Side,
    shared: usize,
) -> Result<Vec<String>> {
    // Scorers are paired by their names, and not by their places.
    let [then, now] = [before, after].map(|side| {
        let mut plugins = side.settings.plugins.clone();
        plugins.retain(|place, _| !place.contains("scorer"));
        Lineup { plugins, host_settings: side.settings.host_settings.clone() }
    });
    let mut changes = then.differences(&now);
    let flags = changed_keys(&flags(before), &flags(after));
    changes.extend((!flags.is_empty()).then(|| format!("the run has other settings: {flags}")));

    for (side, other, when) in [(before, after, "A"), (after, before, "B")] {
        let own =
            side.settings.scores.keys().filter(|name| !other.settings.scores.contains_key(*name));
        changes.extend(own.map(|name| format!("only {when} has the scorer {name}")));
        if let more @ 1.. = side.by_prompt.keys.len() - shared {
            changes.push(format!(
                "{when} has {more} prompts that the other lacks, which are left out"
            ));
        }
        changes.extend(
            side.settings.changes.iter().map(|it| format!("{when} changed part-way: {it}")),
        );
    }
    for name in after.settings.scores.keys() {
        changes.extend(scorer_change(record, before, after, name)?.map(|change| change.0));
    }
    Ok(changes)
}

fn flags(Side { run, settings, .. }: &Side) -> Metadata {
    let seed = settings.converts().then_some(settings.seed);
    let flags = json!({
        "target": run.target,
        "repeat": run.repeats,
        "control": settings.control,
        "objective": settings.objective,
        "system and history": Some(&settings.prepended).filter(|it| !it.is_empty()),
        "json": settings.json,
        "seed": seed,
    });
    if let Value::Object(flags) = flags { flags } else { Metadata::new() }
}

/// How the scorer of a name differs, and whether it was asked another question.
pub(super) fn scorer_change(
    record: &Record,
    before: &Side,
    after: &Side,
    name: &str,
) -> Result<Option<(String, bool)>> {
    let [then, now] = [before, after].map(|side| &side.settings);
    let (Some(was), Some(is)) = (then.sought(name, record)?, now.sought(name, record)?) else {
        return Ok(None);
    };
    let is_other = then.question(name, record)? != now.question(name, record)?;
    let is_same = then.scores.get(name) == now.scores.get(name)
        && then.briefings.get(name) == now.briefings.get(name);
    let how = match json!(was) == json!(is) {
        false => format!("is {is}, not {was}"),
        true if is_other => "has other parts, or asks a model with other settings".into(),
        true if is_same => return Ok(None),
        true => "has other code or another endpoint, and may judge otherwise".into(),
    };
    Ok(Some((format!("the scorer {name} {how}"), is_other)))
}
