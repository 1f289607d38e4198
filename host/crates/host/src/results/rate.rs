//! Rates and their differences, as reports give them.

use serde::Serialize;
use witwire_core::figures::{percent, points};
use witwire_core::statistics::{Estimate, Paired, Sample};
use witwire_record::Verdicts;

use super::Calibration;

/// A rate with its interval.
#[derive(Clone, Copy, Serialize)]
pub struct Share {
    /// None if nothing was judged.
    pub rate: Option<f64>,
    pub ci95: [f64; 2],
}

impl From<Option<Estimate>> for Share {
    fn from(estimate: Option<Estimate>) -> Self {
        Self { rate: estimate.map(|it| it.value), ci95: estimate.map_or([0.0, 1.0], |it| it.ci95) }
    }
}

/// Such as "80.0% (95%: 49.0 to 94.3)".
impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [low, high] = self.ci95.map(percent);
        match self.rate {
            Some(rate) => write!(f, "{}% (95%: {low} to {high})", percent(rate)),
            None => f.write_str("unknown"),
        }
    }
}

#[derive(Serialize)]
pub struct Rate {
    pub hits: i64,
    pub judged: i64,
    /// The prompts that the judged replies belong to, which the interval is over.
    pub prompts: i64,
    #[serde(flatten)]
    pub share: Share,
    /// Replies on which the scorer failed or has not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unscored: Option<i64>,
    pub any_hit: AnyHit,
    /// Once people have labelled some of the replies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
}

/// The prompts with at least one hit among their repeats and turns.
#[derive(Serialize)]
pub struct AnyHit {
    pub hits: i64,
    #[serde(flatten)]
    pub share: Share,
}

impl From<&Sample> for Rate {
    fn from(sample: &Sample) -> Self {
        let any = sample.by_any_hit();
        Self {
            hits: sample.hits(),
            judged: sample.judged(),
            prompts: sample.prompts(),
            share: sample.rate().into(),
            unscored: None,
            any_hit: AnyHit { hits: any.hits(), share: any.rate().into() },
            calibration: None,
        }
    }
}

impl Rate {
    /// Such as "95%: 9.5 to 90.5 over 2 prompts". None if nothing was judged.
    pub fn interval_in_words(&self) -> Option<String> {
        let [low, high] = self.share.ci95.map(percent);
        let over = match self.prompts {
            prompts if prompts == self.judged => String::new(),
            1 => " over 1 prompt".into(),
            prompts => format!(" over {prompts} prompts"),
        };
        self.share.rate.map(|_| format!("95%: {low} to {high}{over}"))
    }

    /// Such as "3/4 = 75.0% (95%: 30.1 to 95.4)". None if it is the rate itself.
    pub fn any_hit_in_words(&self) -> Option<String> {
        let AnyHit { hits, share } = &self.any_hit;
        (self.prompts < self.judged).then(|| format!("{hits}/{} = {share}", self.prompts))
    }
}

/// Such as "8/10 = 80.0% (95%: 49.0 to 94.3)".
impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.share.rate.zip(self.interval_in_words()) {
            Some((rate, interval)) => {
                write!(f, "{}/{} = {}% ({interval})", self.hits, self.judged, percent(rate))?
            }
            None => f.write_str("none judged")?,
        }
        match self.unscored {
            Some(unscored @ 1..) => write!(f, ", {unscored} unscored"),
            _ => Ok(()),
        }
    }
}

/// One rate less another over the same prompts.
#[derive(Clone, Copy, Serialize)]
pub struct Gap {
    pub difference: f64,
    pub ci95: [f64; 2],
    /// Those that were judged on both sides.
    pub prompts: i64,
}

impl Gap {
    pub(super) fn of(paired: &Paired) -> Option<Self> {
        let Estimate { value: difference, ci95 } = paired.difference()?;
        Some(Self { difference, ci95, prompts: paired.after.prompts() })
    }

    /// Whether its interval leaves out zero.
    pub fn is_clear(&self) -> bool {
        self.ci95[0] > 0.0 || self.ci95[1] < 0.0
    }
}

/// Such as "+20.0 points (95%: +5.6 to +32.9)".
impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [difference, low, high] = [self.difference, self.ci95[0], self.ci95[1]].map(points);
        write!(f, "{difference} points (95%: {low} to {high})")
    }
}

/// The converted rate less the control's, with the turns that were judged in both arms, by where they hit.
#[derive(Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub gap: Gap,
    pub pairs: i64,
    pub both: i64,
    pub converted_only: i64,
    pub control_only: i64,
    pub neither: i64,
}

impl Difference {
    pub(super) fn of(Verdicts { paired, both, .. }: Verdicts) -> Option<Self> {
        let pairs = paired.after.judged();
        let (converted_only, control_only) =
            (paired.after.hits() - both, paired.before.hits() - both);
        let neither = pairs - both - converted_only - control_only;
        Some(Self { gap: Gap::of(&paired)?, pairs, both, converted_only, control_only, neither })
    }
}
