//! Worked values, and how often the intervals hold the truth. `tests/statistics` checks the
//! binary's figures against statsmodels.

use fastrand::Rng;

use super::*;

const TRIALS: u32 = 2000;

fn sample(prompts: impl IntoIterator<Item = (u32, u32)>) -> Sample {
    let mut sample = Sample::default();
    prompts.into_iter().for_each(|(hits, judged)| sample.add(hits, judged));
    sample
}

fn draws(hits: u32, of: u32) -> Sample {
    sample((0..of).map(|at| (u32::from(at < hits), 1)))
}

fn rounded(estimate: Option<Estimate>) -> [f64; 3] {
    let Estimate { value, ci95: [low, high] } = estimate.unwrap();
    [value, low, high].map(|figure| (figure * 1e4).round() / 1e4)
}

#[test]
fn wilson_matches_worked_values() {
    assert_eq!(rounded(draws(9, 18).rate()), [0.5, 0.2903, 0.7097]);
    assert_eq!(rounded(draws(0, 20).rate()), [0.0, 0.0, 0.1611]);
    assert_eq!(rounded(draws(81, 263).rate()), [0.308, 0.2553, 0.3662]);
    assert_eq!(Sample::default().rate(), None);
}

#[test]
fn newcombe_matches_worked_values() {
    let mut paired = Paired::default();
    for (before, after, prompts) in [(1, 1, 20), (0, 1, 12), (1, 0, 2), (0, 0, 16)] {
        (0..prompts).for_each(|_| paired.add((before, 1), (after, 1)));
    }
    assert_eq!(rounded(paired.difference()), [0.2, 0.0562, 0.3292]);
}

#[test]
fn repeats_that_agree_narrow_nothing_and_others_never_beat_independent_draws() {
    let agreeing = sample((0..18).map(|at| (50 * (at % 2), 50)));
    assert_eq!(rounded(agreeing.rate()), rounded(draws(9, 18).rate()));
    assert_eq!(agreeing.by_any_hit(), draws(9, 18));
    let mut rng = Rng::with_seed(2);
    for _ in 0..TRIALS {
        let sizes: Vec<_> = (0..rng.usize(1..30)).map(|_| rng.u32(1..20)).collect();
        let any = sample(sizes.into_iter().map(|judged| (rng.u32(..=judged), judged)));
        assert!(any.fewest_draws() <= any.draws() + 1e-9 && any.draws() <= any.judged, "{any:?}");
    }
}

#[test]
fn a_correction_undoes_known_mistakes_and_needs_a_scorer_that_beats_chance() {
    let [value, low, high] =
        rounded(corrected(&draws(310, 1000), &draws(80, 100), &draws(90, 100)));
    assert!(value == 0.3 && low < 0.24 && high > 0.36, "{value} {low} {high}");
    assert_eq!(corrected(&draws(3, 10), &draws(5, 10), &draws(5, 10)), None);
    assert_eq!(corrected(&draws(3, 10), &Sample::default(), &draws(9, 10)), None);
    assert_eq!(rounded(corrected(&draws(3, 10), &draws(1, 1), &draws(1, 1))), [0.3, 0.0, 1.0]);
}

/// Prompts whose repeats are correlated: each reply copies its prompt's own draw with the chance
/// `pull`, and is otherwise drawn anew.
#[derive(Clone, Copy, Debug)]
struct World {
    prompts: u32,
    repeats: u32,
    rate: f64,
    pull: f64,
}

const WORLDS: [World; 6] = [
    World { prompts: 100, repeats: 1, rate: 0.3, pull: 0.0 },
    World { prompts: 120, repeats: 5, rate: 0.5, pull: 1.0 },
    World { prompts: 100, repeats: 3, rate: 0.3, pull: 0.7 },
    World { prompts: 200, repeats: 5, rate: 0.2, pull: 0.5 },
    World { prompts: 60, repeats: 10, rate: 0.4, pull: 0.8 },
    World { prompts: 150, repeats: 3, rate: 0.1, pull: 0.9 },
];

impl World {
    /// Whether each reply to a prompt whose own draw is `own` is truly a hit.
    fn replies(&self, own: f64, rng: &mut Rng) -> Vec<bool> {
        let mut reply = |_| self.rate > if rng.f64() < self.pull { own } else { rng.f64() };
        (0..self.repeats).map(&mut reply).collect()
    }

    /// The percentage of the trials whose interval holds `truth`.
    fn coverage(&self, truth: f64, trial: impl Fn(&mut Rng) -> Option<Estimate>) -> f64 {
        let mut rng = Rng::with_seed(1);
        let intervals = (0..TRIALS).map(|_| trial(&mut rng).map_or([0.0, 1.0], |it| it.ci95));
        let held = intervals.filter(|[low, high]| (*low..=*high).contains(&truth)).count();
        100.0 * held as f64 / f64::from(TRIALS)
    }

    fn rate_coverage(&self) -> f64 {
        self.coverage(self.rate, |rng| {
            sample((0..self.prompts).map(|_| counted(&self.replies(rng.f64(), rng)))).rate()
        })
    }
}

fn counted(replies: &[bool]) -> (u32, u32) {
    (replies.iter().filter(|hit| **hit).count() as u32, replies.len() as u32)
}

#[track_caller]
fn assert_between(low: f64, high: f64, coverages: impl IntoIterator<Item = f64>) {
    let coverages = Vec::from_iter(coverages);
    assert!(coverages.iter().all(|it| (low..=high).contains(it)), "{coverages:?}");
}

#[test]
fn a_rates_interval_holds_the_truth_when_repeats_are_correlated() {
    assert_between(93.0, 97.0, WORLDS.map(|world| world.rate_coverage()));
}

#[test]
fn a_rates_interval_errs_on_the_wide_side_for_few_prompts() {
    let independent = World { prompts: 10, repeats: 20, rate: 0.3, pull: 0.0 };
    let rarely_always = World { prompts: 20, repeats: 20, rate: 0.05, pull: 0.8 };
    assert_between(93.0, 100.0, [independent, rarely_always].map(|world| world.rate_coverage()));
}

#[test]
fn a_differences_interval_holds_the_truth() {
    let coverage = |before: World| {
        let after = World { rate: before.rate + 0.1, ..before };
        before.coverage(0.1, |rng| {
            let mut paired = Paired::default();
            for _ in 0..before.prompts {
                let own = rng.f64();
                paired.add(counted(&before.replies(own, rng)), counted(&after.replies(own, rng)));
            }
            paired.difference()
        })
    };
    assert_between(93.0, 97.0, WORLDS.map(coverage));
    // The method's weak spot: few prompts, of which none flips back.
    assert_between(90.0, 97.0, [coverage(World { prompts: 40, ..WORLDS[1] })]);
}

#[test]
fn a_corrected_rates_interval_holds_the_truth_when_the_scorer_errs() {
    let coverage = |world: World| {
        let labelled = 100.0 / f64::from(world.prompts * world.repeats) / 2.0;
        world.coverage(world.rate, |rng| {
            let [mut judged, mut found, mut cleared] = [Sample::default(); 3];
            for _ in 0..world.prompts {
                let [mut verdicts, mut on_hits, mut on_misses] = [(); 3].map(|()| Vec::new());
                for truth in world.replies(rng.f64(), rng) {
                    let is_right = rng.f64() < if truth { 0.8 } else { 0.93 };
                    verdicts.push(truth == is_right);
                    if rng.f64() < labelled {
                        if truth { &mut on_hits } else { &mut on_misses }.push(is_right);
                    }
                }
                judged += sample([counted(&verdicts)]);
                found += sample([counted(&on_hits)]);
                cleared += sample([counted(&on_misses)]);
            }
            corrected(&judged, &found, &cleared)
        })
    };
    assert_between(93.0, 100.0, WORLDS.map(coverage));
}
