//! A comparison as a page.

use witwire_host::results::{Comparison, RunPair, Shift, Tries};

use super::chart;
use super::markup::{Element, card, element, facts, headed, link, number, table};

pub fn comparison(comparison: &Comparison, has_links: bool) -> Element {
    let shifts = || {
        comparison.runs.iter().flat_map(|pair| pair.scores.iter().map(move |shift| (pair, shift)))
    };
    let rows = shifts().map(|(pair, shift)| {
        let gap = shift.gap.iter().flat_map(|gap| {
            [
                element("div", "").text(gap),
                chart::gap(gap, &format!("{}: {gap}", pair.name_of(shift))),
            ]
        });
        let is_clear = shift.gap.is_some_and(|gap| gap.is_clear());
        element("tr", "").children([
            element("th", "text").text(pair.name_of(shift)),
            headed("A", "").text(&shift.before),
            headed("B", "").text(&shift.after),
            headed("B less A", "")
                .children(gap)
                .child(element("small", if is_clear { "clear" } else { "" }).text(shift.verdict())),
        ])
    });
    let changes = match comparison.changes() {
        none if none.is_empty() => element("p", "").text(
            "Nothing: the plugins, their settings, the scorers and the prompts are the same.",
        ),
        all => {
            element("ul", "").children(all.iter().map(|change| element("li", "text").text(change)))
        }
    };
    element("div", "report")
        .child(facts([("A", comparison.before.clone()), ("B", comparison.after.clone())]))
        .children(comparison.warnings().map(|warning| element("p", "notice").text(warning)))
        .child(
            card("Hit rates").child(
                element("div", "grid stacks").child(table(&["", "A", "B", "B less A"], rows)),
            ),
        )
        .child(card("What else differs in B").child(changes))
        .children(
            shifts()
                .filter(|(_, shift)| !shift.flipped.is_empty())
                .map(|(pair, shift)| flips(pair, shift, has_links)),
        )
}

fn flips(pair: &RunPair, shift: &Shift, has_links: bool) -> Element {
    let side = |heading, run_id: &str, tries: &Tries| {
        let filters =
            [("prompt_index", &*tries.prompt_index.to_string()), ("arm", shift.arm.as_str())];
        let attempts = link(has_links, &format!("runs/{run_id}/attempts"), &filters);
        headed(heading, "").child(attempts.text(format!("{} of {} hit", tries.hits, tries.judged)))
    };
    let rows = shift.flipped.iter().map(|flip| {
        element("tr", "").children([
            element("th", "text").text(&flip.prompt),
            side("A", &pair.before, &flip.before),
            side("B", &pair.after, &flip.after),
        ])
    });
    let [gained, lost] = [shift.newly_hit, shift.no_longer_hit].map(|count| number(count as i64));
    let more = if shift.flipped.len() < shift.newly_hit + shift.no_longer_hit {
        " The first of each are listed."
    } else {
        ""
    };
    card(format!("Prompts that flipped: {}", pair.name_of(shift)))
        .child(
            element("p", "sought").text(format!("{gained} newly hit, and {lost} no longer.{more}")),
        )
        .child(element("div", "flips stacks").child(table(&["Prompt", "A", "B"], rows)))
}
