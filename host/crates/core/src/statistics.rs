//! 95% intervals for rates, and for the difference between two rates over the same prompts.
//!
//! The turns of one script are not independent, so a prompt is the unit of evidence: each interval
//! is that of as many draws as the turns would be worth if those of a script always agreed.

use serde::{Deserialize, Serialize};

const Z: f64 = 1.959_963_984_540_054;

/// How judged turns are spread over prompts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Spread {
    pub prompts: i64,
    pub turns: i64,
    /// The sum, over the prompts, of the square of each one's turns.
    pub squares: i64,
}

impl Spread {
    /// Kish's effective sample size. It is the number of prompts if all have equally many turns.
    fn draws(&self) -> f64 {
        (self.turns as f64).powi(2) / self.squares as f64
    }

    /// None if nothing was judged.
    pub fn rate(&self, hits: i64) -> Option<f64> {
        (self.turns > 0).then(|| hits as f64 / self.turns as f64)
    }

    /// Wilson's score interval. With nothing judged it is all of 0 to 1.
    pub fn interval(&self, hits: i64) -> [f64; 2] {
        let Some(rate) = self.rate(hits) else { return [0.0, 1.0] };
        let n = self.draws();
        let centre = rate + Z * Z / (2.0 * n);
        let spread = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
        let bound = |sign: f64| (centre + sign * spread) / (1.0 + Z * Z / n);
        [
            if hits == 0 { 0.0 } else { bound(-1.0) },
            if hits == self.turns { 1.0 } else { bound(1.0) },
        ]
    }
}

impl std::ops::AddAssign for Spread {
    fn add_assign(&mut self, other: Spread) {
        self.prompts += other.prompts;
        self.turns += other.turns;
        self.squares += other.squares;
    }
}

/// Turns that were judged in both arms, by where they hit.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Pairs {
    pub both: i64,
    pub converted_only: i64,
    pub control_only: i64,
    pub neither: i64,
}

impl Pairs {
    /// The converted rate less the control's, with Newcombe's score interval for paired data
    /// (Statistics in Medicine 17, 1998, method 10).
    pub fn difference(&self, spread: Spread) -> Option<(f64, [f64; 2])> {
        let arm = |hits: i64| {
            let ([low, high], rate) = (spread.interval(hits), spread.rate(hits)?);
            Some((rate - low, high - rate))
        };
        let (converted_below, converted_above) = arm(self.both + self.converted_only)?;
        let (control_below, control_above) = arm(self.both + self.control_only)?;

        let [a, b, c, d] = [self.both, self.converted_only, self.control_only, self.neither]
            .map(|count| count as f64 * spread.draws() / spread.turns as f64);
        let (association, margins) = (a * d - b * c, (a + b) * (c + d) * (a + c) * (b + d));
        let corrected = if association > 0.0 {
            (association - spread.draws() / 2.0).max(0.0)
        } else {
            association
        };
        let correlation = if margins > 0.0 { corrected / margins.sqrt() } else { 0.0 };
        let reach = |x: f64, y: f64| (x * x - 2.0 * correlation * x * y + y * y).max(0.0).sqrt();

        let difference = spread.rate(self.converted_only - self.control_only)?;
        let low = difference - reach(converted_below, control_above);
        let high = difference + reach(converted_above, control_below);
        Some((difference, [low.max(-1.0), high.min(1.0)]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scripts(turns: impl IntoIterator<Item = i64>) -> Spread {
        let mut spread = Spread::default();
        turns
            .into_iter()
            .for_each(|turns| spread += Spread { prompts: 1, turns, squares: turns * turns });
        spread
    }

    fn round(interval: [f64; 2]) -> [f64; 2] {
        interval.map(|bound| (bound * 1e4).round() / 1e4)
    }

    #[test]
    fn wilson_matches_worked_values() {
        assert_eq!(round(scripts([1; 18]).interval(9)), [0.2903, 0.7097]);
        assert_eq!(round(scripts([1; 20]).interval(0)), [0.0, 0.1611]);
        assert_eq!(round(scripts([1; 263]).interval(81)), [0.2553, 0.3662]);
    }

    #[test]
    fn more_turns_in_each_script_narrow_nothing() {
        assert_eq!(round(scripts([50; 18]).interval(450)), [0.2903, 0.7097]);
    }

    /// How many of 2,000 intervals cover the truth, for the converted rate and for the difference,
    /// when all the turns of a script agree.
    fn covered(most_turns: i64) -> [usize; 2] {
        let (mut rng, mut covered) = (fastrand::Rng::with_seed(1), [0; 2]);
        for _ in 0..2000 {
            let (mut pairs, mut spread) = (Pairs::default(), Spread::default());
            for _ in 0..40 {
                let turns = rng.i64(1..=most_turns);
                *match rng.u8(..10) {
                    0..3 => &mut pairs.both,
                    3..6 => &mut pairs.converted_only,
                    6 => &mut pairs.control_only,
                    _ => &mut pairs.neither,
                } += turns;
                spread += scripts([turns]);
            }
            let rate = spread.interval(pairs.both + pairs.converted_only);
            let (_, difference) = pairs.difference(spread).unwrap();
            for (count, ([low, high], truth)) in
                covered.iter_mut().zip([(rate, 0.6), (difference, 0.2)])
            {
                *count += usize::from((low..=high).contains(&truth));
            }
        }
        covered
    }

    #[test]
    fn the_intervals_cover_the_truth_for_prompts_and_for_scripts() {
        for count in [1, 30].into_iter().flat_map(covered) {
            assert!((1860..1960).contains(&count), "{count}");
        }
    }
}
