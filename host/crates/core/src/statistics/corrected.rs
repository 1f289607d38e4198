//! What a rate would be if its scorer made no mistakes.

use super::{Estimate, Sample, Z};

/// Rogan and Gladen's estimate, with Lang and Reiczigel's interval, which includes the doubt about
/// the scorer. `found` counts the true hits that the scorer found, and `cleared` the true misses
/// that it passed. None unless both were seen, and the scorer did better than chance.
pub fn corrected(judged: &Sample, found: &Sample, cleared: &Sample) -> Option<Estimate> {
    let undo = |rate: f64, sensitivity: f64, specificity: f64| {
        let skill = sensitivity + specificity - 1.0;
        (skill > 1e-9).then(|| ((rate + specificity - 1.0) / skill, skill))
    };
    let (value, _) = undo(judged.rate()?.value, found.rate()?.value, cleared.rate()?.value)?;
    let value = value.clamp(0.0, 1.0);

    // Each share is drawn towards a half by imagined draws, and comes with its variance.
    let smoothed = |sample: &Sample, imagined: f64| {
        let draws = sample.draws() + imagined;
        let share = (sample.draws() * sample.hits / sample.judged + imagined / 2.0) / draws;
        (share, share * (1.0 - share) / draws)
    };
    let (rate, of_rate) = smoothed(judged, Z * Z);
    let (sensitivity, of_sensitivity) = smoothed(found, 2.0);
    let (specificity, of_specificity) = smoothed(cleared, 2.0);
    // While the labels allow that the scorer only guesses, its rate says nothing.
    let is_shown = |(_, skill): &(f64, f64)| *skill > Z * (of_sensitivity + of_specificity).sqrt();
    let Some((middle, skill)) = undo(rate, sensitivity, specificity).filter(is_shown) else {
        return Some(Estimate { value, ci95: [0.0, 1.0] });
    };
    let rest = 1.0 - middle;
    let variance = of_rate + middle * middle * of_sensitivity + rest * rest * of_specificity;
    let shift = 2.0 * Z * Z * (middle * of_sensitivity - rest * of_specificity);
    let bound = |sign: f64| (middle + shift + sign * Z * variance.sqrt() / skill).clamp(0.0, 1.0);
    Some(Estimate { value, ci95: [bound(-1.0).min(value), bound(1.0).max(value)] })
}
