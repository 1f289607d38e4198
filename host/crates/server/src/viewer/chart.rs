//! The report's drawings. Positions are shares of the width, so that they fit any page.

use witwire_host::results::{Gap, Rate};
use witwire_host::{Arm, Outcome};

use super::markup::{Element, element};

const TICKS: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];

fn at(share: f64) -> String {
    format!("{:.3}%", share * 100.0)
}

fn line(class: &str, [left, right]: [f64; 2], [top, bottom]: [u8; 2]) -> Element {
    element("line", class).set("x1", at(left)).set("x2", at(right)).set("y1", top).set("y2", bottom)
}

fn drawing(height: u8, label: &str) -> Element {
    element("svg", "").set("height", height).set("role", "img").set("aria-label", label)
}

/// A bar up to the rate, with its interval across it.
pub fn rate(arm: Arm, rate: &Rate, label: &str) -> Element {
    let grid = drawing(40, label).children(TICKS.map(|tick| line("grid", [tick; 2], [0, 40])));
    let Some(share) = rate.share.rate else { return grid };
    let bar = element("rect", arm.as_str()).set("width", at(share)).set("y", 8).set("height", 24);
    grid.child(bar)
        .child(line("interval", rate.share.ci95, [20, 20]))
        .children(rate.share.ci95.map(|bound| line("interval", [bound; 2], [13, 27])))
}

/// A difference with its interval, on a scale from all fewer to all more.
pub fn gap(gap: &Gap, label: &str) -> Element {
    let place = |difference: f64| (difference + 1.0) / 2.0;
    drawing(20, label).children([
        line("grid", [0.0, 1.0], [10, 10]),
        line("grid", [0.5; 2], [0, 20]),
        line("interval", gap.ci95.map(place), [10, 10]),
        line("interval", [place(gap.difference); 2], [4, 16]),
    ])
}

/// What stands under the rates.
pub fn axis() -> Element {
    let label = |tick: f64| {
        element("text", "").set("x", at(tick)).set("y", 14).text(format!("{}%", tick * 100.0))
    };
    element("svg", "").set("height", 20).set("aria-hidden", true).children(TICKS.map(label))
}

/// One bar, divided by outcome.
pub fn outcomes(counts: &[(Outcome, i64)]) -> Element {
    let (total, mut before) = (counts.iter().map(|(_, count)| count).sum::<i64>() as f64, 0);
    let parts = counts.iter().filter(|(_, count)| *count > 0).map(|(outcome, count)| {
        let left = before as f64 / total;
        before += count;
        let part = element("rect", outcome.as_str()).set("x", at(left)).set("height", 8);
        part.set("width", at(*count as f64 / total))
    });
    drawing(8, "the share of each outcome").children(parts)
}
