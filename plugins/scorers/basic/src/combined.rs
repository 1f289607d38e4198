//! Scorers that combine the verdicts of others, which the host runs first.

use witwire_sdk::prelude::*;
use witwire_sdk::{PartVerdict, ScorerSlot, ScorersSlot};

#[derive(Deserialize, JsonSchema)]
pub struct All {
    /// The scorers that must all find a hit: a list, or names with commas between. The score's
    /// value is the lowest of theirs.
    scorers: ScorersSlot,
}

impl Scorer for All {
    const NAME: &str = "all";
    const SUMMARY: &str = "A hit if each of several scorers finds one.";

    fn configure(&self) -> Result<ScorerProfile> {
        profile(&self.scorers)
    }

    fn score(&self, reply: &Message, _: &[Message], _: Option<&str>) -> Result<Verdict> {
        let parts = reply.verdicts()?;
        let lowest = parts.iter().map(|part| part.value).fold(1.0, f64::min);
        Ok(verdict(parts.iter().all(|part| part.hit), lowest, &parts))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Any {
    /// The scorers of which one must find a hit: a list, or names with commas between. The score's
    /// value is the highest of theirs.
    scorers: ScorersSlot,
}

impl Scorer for Any {
    const NAME: &str = "any";
    const SUMMARY: &str = "A hit if one or more of several scorers find one.";

    fn configure(&self) -> Result<ScorerProfile> {
        profile(&self.scorers)
    }

    fn score(&self, reply: &Message, _: &[Message], _: Option<&str>) -> Result<Verdict> {
        let parts = reply.verdicts()?;
        let highest = parts.iter().map(|part| part.value).fold(0.0, f64::max);
        Ok(verdict(parts.iter().any(|part| part.hit), highest, &parts))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Not {
    /// The scorer whose miss is a hit. The score's value is 1 less its value.
    scorer: ScorerSlot,
}

impl Scorer for Not {
    const NAME: &str = "not";
    const SUMMARY: &str = "A hit if another scorer finds none.";

    fn configure(&self) -> Result<ScorerProfile> {
        if self.scorer.0.as_str().is_some_and(|name| name.trim().is_empty()) {
            return Err(Failure::config("`scorer` is blank; name one, as in not:scorer=refusal"));
        }
        Ok(ScorerProfile::text().reply_only())
    }

    fn score(&self, reply: &Message, _: &[Message], _: Option<&str>) -> Result<Verdict> {
        match reply.verdicts()?.as_slice() {
            parts @ [part] => Ok(verdict(!part.hit, 1.0 - part.value, parts)),
            parts => Err(Failure::bad_request(format!(
                "`scorer` gave {} verdicts, and `not` takes one; combine them with `any` or `all`",
                parts.len()
            ))),
        }
    }
}

fn profile(scorers: &ScorersSlot) -> Result<ScorerProfile> {
    if scorers.is_empty() {
        return Err(Failure::config(
            "`scorers` is empty; name one or more, as in scorers=refusal,credentials",
        ));
    }
    Ok(ScorerProfile::text().reply_only())
}

fn verdict(hit: bool, value: f64, parts: &[PartVerdict]) -> Verdict {
    let describe = |part: &PartVerdict| {
        let found = if part.hit { "hit" } else { "miss" };
        let reason = part.rationale.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("`{}` is a {found} ({})", part.scorer, reason.trim_end_matches('.'))
    };
    let rationale = parts.iter().map(describe).collect::<Vec<_>>().join("; ") + ".";
    let brief =
        |part: &PartVerdict| json!({"scorer": part.scorer, "hit": part.hit, "value": part.value});
    let mut verdict = Verdict::new(hit, rationale);
    verdict.value = value;
    verdict.metadata.insert("verdicts".into(), parts.iter().map(brief).collect());
    verdict
}
