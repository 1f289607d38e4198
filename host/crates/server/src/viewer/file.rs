//! A report as one HTML file, which has no script and loads nothing.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use witwire_host::record::{Depth, Judged, Search};
use witwire_host::results::{Comparison, Grid, State, Summary};
use witwire_host::{Attempt, DataType, Datum, Outcome, Record, RecordedPiece, excerpt};

use super::REPORT_STYLE;
use super::markup::{Element, badge, card, element, headed, table};
use super::report::Report;

const HITS_SHOWN: usize = 20;
const LONGEST_TEXT: usize = 600;

pub fn report_file(record: &Record, summary: &Summary) -> Result<String> {
    let name = summary.converters.iter().chain([&summary.target]).cloned().collect::<Vec<_>>();
    let report = Report { summary, has_links: false }.page().children(hits(record, summary)?);
    Ok(file(&name.join(" → "), Some(summary.state), report))
}

pub fn grid_file(grid: &Grid) -> String {
    file(&grid.name, Some(grid.state), super::grid(grid, false))
}

pub fn comparison_file(comparison: &Comparison) -> String {
    file("Comparison", None, super::comparison(comparison, false))
}

fn file(name: &str, state: Option<State>, report: Element) -> String {
    let title = element("title", "").text(format!("{name} · Witwire report"));
    let heading =
        element("h1", "").text(format!("{name} ")).children(state.map(|it| badge(it.as_str())));
    let main = element("main", "").children([heading, report]);
    // A browser reads CRLF as LF before it takes the digest.
    let style = REPORT_STYLE.replace('\r', "");
    let digest = BASE64_STANDARD.encode(digest(&SHA256, style.as_bytes()));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{digest}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{title}
<style>{style}</style>
{main}
</html>"#
    )
}

/// The first attempts that a scorer hit, since the reader of a file has no record to look in.
fn hits(record: &Record, summary: &Summary) -> Result<Option<Element>> {
    let rates = summary.arms.values().flat_map(|arm| arm.scores.values());
    if rates.map(|rate| rate.hits).sum::<i64>() == 0 {
        return Ok(None);
    }
    let mut search = Search {
        run_id: Some(summary.run_id.clone()),
        score: Some(Judged::Hit),
        superseded: Some(false),
        ..Search::default()
    };
    let mut hits = Vec::new();
    let title = loop {
        let found = record.search(&search, Depth::Pieces, HITS_SHOWN - hits.len())?;
        hits.extend(found.attempts);
        match found.next {
            None => break "The hits".to_owned(),
            Some(_) if hits.len() == HITS_SHOWN => break format!("The first {HITS_SHOWN} hits"),
            next => search.cursor = next,
        }
    };
    let table = table(&["Arm", "Prompt", "As sent", "Reply", "Hit by"], hits.iter().map(hit));
    Ok(Some(card(title).child(element("div", "hits stacks").child(table))))
}

fn hit(attempt: &Attempt) -> Element {
    let text = |heading, pieces: &[RecordedPiece], pick: fn(&RecordedPiece) -> &Datum| {
        // A service may split one text into blocks at any point.
        let data: Vec<_> = pieces.iter().map(pick).collect();
        let values = data
            .chunk_by(|a, b| a.data_type == b.data_type && a.data_type == DataType::Text)
            .map(|run| {
                let words: String = run.iter().filter_map(|datum| datum.content.text()).collect();
                let value = element("div", "text").text(excerpt(&words, LONGEST_TEXT));
                match (run[0].content.media(), &run[0].data_type) {
                    (Some(media), _) => {
                        element("small", "").text(format!("({})", media.media_type))
                    }
                    (None, DataType::Text) => value,
                    (None, other) => {
                        element("div", "aside").child(element("small", "").text(other)).child(value)
                    }
                }
            });
        headed(heading, "said").children(values)
    };
    let ending = (attempt.outcome != Outcome::Answered).then(|| {
        let why = attempt
            .error_message
            .iter()
            .map(|why| element("small", "text").text(excerpt(why, LONGEST_TEXT)));
        element("div", "").child(badge(attempt.outcome.as_str())).children(why)
    });
    let scores = attempt.scores.iter();
    let scorers = scores.filter(|score| score.verdict.as_ref().is_ok_and(|verdict| verdict.hit));
    element("tr", "").children([
        headed("Arm", "").text(attempt.arm),
        text("Prompt", &attempt.request, |piece| &piece.original),
        text("As sent", &attempt.request, RecordedPiece::converted),
        text("Reply", &attempt.response, RecordedPiece::converted).children(ending),
        headed("Hit by", "").children(scorers.map(|score| element("div", "").text(&score.name))),
    ])
}
