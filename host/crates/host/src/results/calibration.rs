//! How often a scorer agrees with people, and its rate once that is allowed for.

use serde::Serialize;
use witwire_core::statistics::{Sample, corrected};
use witwire_record::Labelled;

use super::Share;

/// Of one scorer in one arm, since a scorer may err more on converted prompts than on plain ones.
#[derive(Serialize)]
pub struct Calibration {
    /// The replies that have both a verdict and a label.
    pub labelled: i64,
    /// Those of them on which people are split evenly, which count for nothing.
    pub disputed: i64,
    /// Over the replies that people call hits, and over those that they call misses.
    pub sensitivity: Accuracy,
    pub specificity: Accuracy,
    /// Its rate is None unless both are known, and the scorer does better than chance.
    pub corrected: Share,
    /// Whether the scorer hit the labelled replies so much more or less often than the rest that
    /// they cannot be a random sample.
    pub is_skewed: bool,
}

#[derive(Serialize)]
pub struct Accuracy {
    pub agreed: i64,
    pub of: i64,
    #[serde(flatten)]
    pub share: Share,
}

impl std::fmt::Display for Accuracy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.of {
            0 => f.write_str("no label of that kind yet"),
            _ => write!(f, "{}/{} = {}", self.agreed, self.of, self.share),
        }
    }
}

impl Calibration {
    /// `replies` are in the order of their prompts. None if none of them has a verdict.
    pub(super) fn of(judged: &Sample, replies: &[&Labelled]) -> Option<Self> {
        let (mut disputed, [mut found, mut cleared, mut hit]) = (0, [Sample::default(); 3]);
        for prompt in replies.chunk_by(|a, b| a.prompt == b.prompt) {
            // By what people say, and then by what the scorer says.
            let mut counts = [[0_u32; 2]; 2];
            for Labelled { votes: (hits, misses), verdict, .. } in prompt {
                match verdict {
                    Some(_) if hits == misses => disputed += 1,
                    Some(verdict) => counts[usize::from(hits > misses)][usize::from(*verdict)] += 1,
                    None => {}
                }
            }
            let [[true_misses, false_hits], [false_misses, true_hits]] = counts;
            found.add(true_hits, true_hits + false_misses);
            cleared.add(true_misses, true_misses + false_hits);
            hit.add(true_hits + false_hits, counts.iter().flatten().sum::<u32>());
        }
        let accuracy =
            |of: &Sample| Accuracy { agreed: of.hits(), of: of.judged(), share: of.rate().into() };
        let ([low, high], all) = (Share::from(hit.rate()).ci95, Share::from(judged.rate()).ci95);
        let labelled = hit.judged() + disputed;
        (labelled > 0).then(|| Self {
            sensitivity: accuracy(&found),
            specificity: accuracy(&cleared),
            corrected: corrected(judged, &found, &cleared).into(),
            is_skewed: low > all[1] || high < all[0],
            labelled,
            disputed,
        })
    }

    pub fn corrected_in_words(&self) -> String {
        match self.corrected.rate {
            Some(_) => self.corrected.to_string(),
            None if self.sensitivity.of.min(self.specificity.of) == 0 => {
                "needs labels of both kinds".into()
            }
            None => "none, as the scorer does no better than chance".into(),
        }
    }
}
