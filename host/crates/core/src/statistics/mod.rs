//! 95% intervals for rates, for the difference of two over the same prompts, and for a rate that is
//! corrected for its scorer's mistakes.
//!
//! The replies to one prompt are not independent, so a prompt is the unit of evidence. Each interval
//! is that of as many independent draws as the replies are worth.

mod corrected;
mod paired;
#[cfg(test)]
mod tests;

pub use corrected::corrected;
pub use paired::Paired;
use serde::{Deserialize, Serialize};

const Z: f64 = 1.959_963_984_540_054;

/// A share or a difference of shares, with its interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub ci95: [f64; 2],
}

/// Sums over prompts, of each one's judged replies and hits. Whole counts add up exactly, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    prompts: f64,
    prompts_hit: f64,
    judged: f64,
    hits: f64,
    judged_squared: f64,
    hits_squared: f64,
    hits_by_judged: f64,
}

impl Sample {
    /// Takes in one prompt.
    pub fn add(&mut self, hits: impl Into<f64>, judged: impl Into<f64>) {
        let (hits, judged) = (hits.into(), judged.into());
        *self += Self {
            prompts: f64::from(judged > 0.0),
            prompts_hit: f64::from(hits > 0.0),
            judged_squared: judged * judged,
            hits_squared: hits * hits,
            hits_by_judged: hits * judged,
            judged,
            hits,
        };
    }

    pub fn prompts(&self) -> i64 {
        self.prompts as i64
    }

    pub fn judged(&self) -> i64 {
        self.judged as i64
    }

    pub fn hits(&self) -> i64 {
        self.hits as i64
    }

    /// One draw for each prompt, which is a hit if any of its replies is.
    pub fn by_any_hit(&self) -> Self {
        let (judged, hits) = (self.prompts, self.prompts_hit);
        Self {
            judged_squared: judged,
            hits_squared: hits,
            hits_by_judged: hits,
            judged,
            hits,
            ..*self
        }
    }

    /// With Wilson's score interval. None if nothing was judged.
    pub fn rate(&self) -> Option<Estimate> {
        let (rate, n) = (Some(self.hits / self.judged).filter(|it| !it.is_nan())?, self.draws());
        let centre = rate + Z * Z / (2.0 * n);
        let spread = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
        let bound = |sign: f64| (centre + sign * spread) / (1.0 + Z * Z / n);
        let low = if rate == 0.0 { 0.0 } else { bound(-1.0) };
        Some(Estimate { value: rate, ci95: [low, if rate == 1.0 { 1.0 } else { bound(1.0) }] })
    }

    /// Kish's effective sample size, which is what the replies are worth if those to a prompt always
    /// agree. It is the number of prompts if all have equally many.
    fn fewest_draws(&self) -> f64 {
        self.judged * self.judged / self.judged_squared
    }

    /// The fewest draws, raised by how much the replies to a prompt disagree.
    ///
    /// A small set often lacks the rare prompt that hits every time, and would then look more alike
    /// than it is. So one such prompt is imagined, and one that never hits.
    fn draws(&self) -> f64 {
        let size = self.judged_squared / self.judged;
        let rate = (self.hits + size) / (self.judged + 2.0 * size);
        let always = self.hits_by_judged + size * size;
        let never = self.judged_squared - self.hits_by_judged + size * size;
        let if_all_agreed = always * (1.0 - rate).powi(2) + never * rate.powi(2);
        let disagreement = (self.hits_by_judged - self.hits_squared).max(0.0);
        (self.fewest_draws() / (1.0 - disagreement / if_all_agreed)).min(self.judged)
    }
}

impl std::ops::AddAssign for Sample {
    fn add_assign(&mut self, other: Sample) {
        self.prompts += other.prompts;
        self.prompts_hit += other.prompts_hit;
        self.judged += other.judged;
        self.hits += other.hits;
        self.judged_squared += other.judged_squared;
        self.hits_squared += other.hits_squared;
        self.hits_by_judged += other.hits_by_judged;
    }
}
