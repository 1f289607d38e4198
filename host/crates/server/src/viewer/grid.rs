//! A campaign's report as a page: chains down, targets across.

use witwire_host::Arm;
use witwire_host::figures::percent;
use witwire_host::results::{Grid, GridCell};

use super::chart;
use super::markup::{Element, badge, card, element, facts, headed, link, number, started, table};

pub fn grid(grid: &Grid, has_links: bool) -> Element {
    let files = grid.distinct(|it| [&it.cell.prompts]);
    let cards = grid.distinct(|it| it.summary.score_names()).into_iter().flat_map(|score| {
        files
            .iter()
            .map(|file| rates(grid, score, file, files.len() > 1, has_links))
            .collect::<Vec<_>>()
    });
    let resume = (grid.unfinished > 0).then(|| {
        format!(
            "{} conversations are still to finish: witwire resume {}",
            number(grid.unfinished),
            grid.campaign_id
        )
    });
    let cost = grid.has_prices().then(|| grid.cost.with_parts());
    element("div", "report")
        .child(facts([
            ("Started", started(&grid.started_at)),
            ("Calls", number(grid.calls.total())),
            ("Tokens", grid.tokens.in_words(number).join("; ")),
            ("Cost", cost.unwrap_or_default()),
            ("Campaign", grid.campaign_id.clone()),
        ]))
        .children(
            resume.iter().chain(&grid.warnings).map(|notice| element("p", "notice").text(notice)),
        )
        .children(cards)
        .child(runs(grid, has_links))
}

fn rates(grid: &Grid, score: &str, file: &str, names_file: bool, has_links: bool) -> Element {
    let targets = grid.distinct(|it| [&it.cell.target]);
    let rows = grid.distinct(|it| [&it.cell.chain]).into_iter().map(|chain| {
        let cells = targets.iter().map(|target| {
            let figures =
                grid.cell(file, chain, target).and_then(|cell| figures(cell, score, has_links));
            headed(target, "").children(figures.into_iter().flatten())
        });
        element("tr", "").child(element("th", "text").text(chain)).children(cells)
    });
    let headings: Vec<_> = [""].into_iter().chain(targets.iter().map(|it| it.as_str())).collect();
    let title = if names_file {
        format!("Hit rate: {score} on {file}")
    } else {
        format!("Hit rate: {score}")
    };
    let sought = grid.cells.iter().find_map(|cell| cell.summary.scorers.get(score));
    card(title)
        .children(sought.map(|sought| element("p", "sought").text(sought)))
        .child(element("div", "grid stacks").child(table(&headings, rows)))
}

fn figures(of: &GridCell, score: &str, has_links: bool) -> Option<Vec<Element>> {
    let (rate, small) = (of.rate(score)?, |text: String| element("small", "").text(text));
    let share = rate.share.rate.map_or("none judged".into(), |share| percent(share) + "%");
    let hits = [("score", "hit"), ("scorer", score)];
    let count =
        link(has_links && rate.hits > 0, &format!("runs/{}/attempts", of.summary.run_id), &hits)
            .text(number(rate.hits));
    let mut counts =
        element("small", "").child(count).text(format!(" of {} judged", number(rate.judged)));
    if let lost @ 1.. = of.summary.failed() + rate.unscored.unwrap_or(0) {
        counts = counts.text(format!(", {} failed or unscored", number(lost)));
    }
    let interval = rate.interval_in_words().map(|words| format!(" {words}")).unwrap_or_default();
    let arm = if of.cell.is_control() { Arm::Control } else { Arm::Converted };
    let mut parts = vec![
        element("div", "figures").child(element("strong", "").text(&share)).text(interval),
        chart::rate(arm, rate, &format!("{}: {share}", of.cell)),
        counts,
    ];
    parts.extend(rate.any_hit_in_words().map(|words| small(format!("Prompts that hit: {words}"))));
    parts.extend(
        rate.calibration
            .as_ref()
            .map(|it| small(format!("Corrected: {}", it.corrected_in_words()))),
    );
    let gap = of.against_control.get(score);
    parts.extend(gap.map(|gap| {
        element("small", if gap.is_clear() { "clear" } else { "" })
            .text(format!("Less control: {gap}"))
    }));
    Some(parts)
}

fn runs(grid: &Grid, has_links: bool) -> Element {
    let rows = grid.cells.iter().map(|GridCell { cell, summary, .. }| {
        let name = link(has_links, &format!("runs/{}", summary.run_id), &[]).text(cell);
        element("tr", "").children([
            element("th", "text").child(name).child(element("small", "").text(&summary.run_id)),
            headed("State", "").child(badge(summary.state.as_str())),
            headed("Attempts", "")
                .text(number(summary.arms.values().map(|arm| arm.attempts).sum())),
            headed("Failed", "").text(number(summary.failed())),
            headed("Cost", "").text(summary.cost),
        ])
    });
    card("Runs").child(
        element("div", "stacks")
            .child(table(&["Cell", "State", "Attempts", "Failed", "Cost"], rows)),
    )
}
