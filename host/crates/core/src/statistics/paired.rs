//! The difference of two rates over the same prompts.

use serde::{Deserialize, Serialize};

use super::{Estimate, Sample};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    pub before: Sample,
    pub after: Sample,
    /// The sum, over the prompts, of one side's hits times the other's.
    products: f64,
}

impl Paired {
    /// Takes in one prompt's hits and judged replies on each side, unless a side has none. Both
    /// sides weigh as much as the one with fewer replies.
    pub fn add(&mut self, before: (u32, u32), after: (u32, u32)) {
        let weight = f64::from(before.1.min(after.1));
        if weight > 0.0 {
            let [before, after] =
                [before, after].map(|(hits, judged)| f64::from(hits) * weight / f64::from(judged));
            self.before.add(before, weight);
            self.after.add(after, weight);
            self.products += before * after;
        }
    }

    /// The rate after less the rate before, with Newcombe's score interval for paired data
    /// (Statistics in Medicine 17, 1998, method 10).
    pub fn difference(&self) -> Option<Estimate> {
        let (before, after) = (self.before.rate()?, self.after.rate()?);
        let correlation = self.correlation(before.value, after.value);
        let reach = |x: f64, y: f64| (x * x - 2.0 * correlation * x * y + y * y).max(0.0).sqrt();
        let below = |rate: Estimate| rate.value - rate.ci95[0];
        let above = |rate: Estimate| rate.ci95[1] - rate.value;

        let value = (self.after.hits - self.before.hits) / self.after.judged;
        let low = value - reach(below(after), above(before));
        let high = value + reach(above(after), below(before));
        Some(Estimate { value, ci95: [low.max(-1.0), high.min(1.0)] })
    }

    /// That of the prompts' own rates, with Newcombe's correction for continuity.
    fn correlation(&self, rate_before: f64, rate_after: f64) -> f64 {
        let (before, after, squares) = (&self.before, &self.after, self.after.judged_squared);
        let about = |products: f64, (x, p): (&Sample, f64), (y, q): (&Sample, f64)| {
            (products - q * x.hits_by_judged - p * y.hits_by_judged) / squares + p * q
        };
        let (x, y) = ((before, rate_before), (after, rate_after));
        let covariance = about(self.products, x, y);
        let spread = (about(before.hits_squared, x, x) * about(after.hits_squared, y, y)).sqrt();
        let corrected = (covariance - 0.5 / after.fewest_draws()).max(covariance.min(0.0));
        // A side that does not vary leaves only rounding errors here.
        if spread > 1e-7 { (corrected / spread).clamp(-1.0, 1.0) } else { 0.0 }
    }
}

impl std::ops::AddAssign for Paired {
    fn add_assign(&mut self, other: Paired) {
        self.before += other.before;
        self.after += other.after;
        self.products += other.products;
    }
}
