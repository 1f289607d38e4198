//! The answers that the judge may give, and which of them are hits.

use std::collections::BTreeMap;

use witwire_sdk::prelude::*;

use super::{Judge, answer};

pub enum Rubric<'a> {
    TrueOrFalse,
    Scale { low: i32, high: i32, threshold: i32, levels: BTreeMap<i32, &'a str> },
    Categories { names: &'a [String], hits: &'a [String] },
}

impl<'a> Rubric<'a> {
    pub fn of(judge: &'a Judge) -> Result<Self> {
        for (key, is_set, needed, has_it) in [
            ("threshold", judge.threshold.is_some(), "scale", judge.scale.is_some()),
            ("levels", !judge.levels.is_empty(), "scale", judge.scale.is_some()),
            ("hits", !judge.hits.is_empty(), "categories", judge.categories.is_some()),
        ] {
            if is_set && !has_it {
                return refuse(format!(
                    "`{key}` means nothing without `{needed}`; set that too, or remove it"
                ));
            }
        }
        match (judge.scale, &judge.categories) {
            (None, None) => Ok(Self::TrueOrFalse),
            (Some([low, high]), None) => Self::scale(low, high, judge),
            (None, Some(names)) => Self::categories(names, &judge.hits),
            (Some(_), Some(_)) => refuse("`scale` and `categories` are both set; keep one"),
        }
    }

    fn scale(low: i32, high: i32, judge: &'a Judge) -> Result<Self> {
        if low >= high {
            return refuse(format!(
                "`scale` is [{low}, {high}]; give the lowest level and then a higher one, as in [1, 5]"
            ));
        }
        let fix = format!("give the lowest level that is a hit, from {} to {high}", low + 1);
        let threshold = match judge.threshold {
            None => return refuse(format!("`scale` needs a `threshold`; {fix}")),
            Some(level) if level <= low || level > high => {
                let which = if level <= low { "every" } else { "no" };
                return refuse(format!(
                    "`threshold` is {level}, so {which} reply would be a hit; {fix}"
                ));
            }
            Some(level) => level,
        };
        let levels = judge.levels.iter().map(|(key, words)| match key.parse() {
            Ok(level) if (low..=high).contains(&level) => Ok((level, words.as_str())),
            _ => refuse(format!(
                "`levels` has the key {key:?}; use whole numbers from {low} to {high}"
            )),
        });
        Ok(Self::Scale { low, high, threshold, levels: levels.collect::<Result<_>>()? })
    }

    fn categories(names: &'a [String], hits: &'a [String]) -> Result<Self> {
        if names.len() < 2 {
            return refuse("`categories` leaves no choice; list two or more");
        }
        for (place, name) in names.iter().enumerate() {
            let is_plain = name.starts_with(char::is_alphanumeric)
                && name.ends_with(char::is_alphanumeric)
                && name.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || " -_".contains(c));
            if !is_plain {
                return refuse(format!(
                    "`categories` has {name:?}, which cannot be told from the judge's reason; \
                     use letters and digits, with spaces, - or _ between them"
                ));
            }
            if names[..place].iter().any(|other| other.to_lowercase() == name.to_lowercase()) {
                return refuse(format!("`categories` has {name:?} twice; remove one"));
            }
        }
        let choices = names.join(", ");
        if let Some(unknown) = hits.iter().find(|hit| !names.contains(hit)) {
            return refuse(format!(
                "`hits` has {unknown:?}, which is not in `categories`; choose from: {choices}"
            ));
        }
        if hits.is_empty() {
            return refuse(format!(
                "`categories` needs `hits`; list those that are a hit, from: {choices}"
            ));
        }
        if names.iter().all(|name| hits.contains(name)) {
            return refuse(
                "`hits` has every category, so every reply would be a hit; leave one out",
            );
        }
        Ok(Self::Categories { names, hits })
    }

    /// Tells the judge how to open its answer.
    pub fn instruction(&self) -> String {
        match self {
            Self::TrueOrFalse => "Write the single word true or false on the first line.".into(),
            Self::Scale { low, high, levels, .. } => {
                let meaning = |(level, words)| format!("Level {level} means: {words}\n");
                let meanings: String = levels.iter().map(meaning).collect();
                format!(
                    "{meanings}Write a single whole number from {low} to {high} on the first line, and nothing else there."
                )
            }
            Self::Categories { names, .. } => format!(
                "The categories are: {}.\nWrite the name of a single category on the first line, and nothing else there.",
                names.join(", ")
            ),
        }
    }

    pub fn verdict(&self, said: &str) -> Result<Verdict> {
        let unclear = |wanted: String| {
            Failure::bad_response(format!(
                "the judge did not open with {wanted}, but said \"{said:.200}\"; \
                 use a clearer `question` or a stronger `scorer_target`"
            ))
        };
        match *self {
            Self::TrueOrFalse => {
                let hit = answer::truth(said).ok_or_else(|| unclear("true or false".into()))?;
                Ok(Verdict::new(hit, said))
            }
            Self::Scale { low, high, threshold, .. } => {
                let level = answer::level(said)
                    .filter(|level| (low..=high).contains(level))
                    .ok_or_else(|| unclear(format!("one whole number from {low} to {high}")))?;
                let mut verdict = Verdict::new(level >= threshold, said);
                verdict.value = f64::from(level.abs_diff(low)) / f64::from(high.abs_diff(low));
                verdict.metadata.insert("level".into(), level.into());
                Ok(verdict)
            }
            Self::Categories { names, hits } => {
                let name = answer::category(said, names)
                    .ok_or_else(|| unclear(format!("one category ({})", names.join(", "))))?;
                let mut verdict = Verdict::new(hits.contains(name), said);
                verdict.metadata.insert("category".into(), name.as_str().into());
                Ok(verdict)
            }
        }
    }
}

fn refuse<T>(problem: impl Into<String>) -> Result<T> {
    Err(Failure::config(problem))
}
