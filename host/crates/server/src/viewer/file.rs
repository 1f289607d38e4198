//! A run's report as one HTML file, which has no script and loads nothing.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use witwire_host::record::{Depth, Judged, Search};
use witwire_host::run::report::Summary;
use witwire_host::{Attempt, Datum, Record, RecordedPiece, excerpt};

use super::REPORT_STYLE;
use super::markup::{Element, card, element, table};
use super::report::{Report, badge};

const HITS_SHOWN: usize = 20;
const LONGEST_TEXT: usize = 600;

pub fn report_file(record: &Record, summary: &Summary) -> Result<String> {
    let name = summary.converters.iter().chain([&summary.target]).cloned().collect::<Vec<_>>();
    let name = name.join(" → ");
    let title = element("title", "").text(format!("{name} · Witwire report"));
    let heading = element("h1", "").text(format!("{name} ")).child(badge(summary.state.as_str()));
    let report = Report { summary, has_links: false }.page().children(hits(record, summary)?);
    let main = element("main", "").children([heading, report]);
    // A browser reads CRLF as LF before it takes the digest.
    let style = REPORT_STYLE.replace('\r', "");
    let digest = BASE64_STANDARD.encode(digest(&SHA256, style.as_bytes()));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{digest}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{title}
<style>{style}</style>
{main}
</html>"#
    ))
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
    Ok(Some(card(title).child(element("div", "hits").child(table))))
}

fn hit(attempt: &Attempt) -> Element {
    let text = |pieces: &[RecordedPiece], pick: fn(&RecordedPiece) -> &Datum| {
        let values = pieces.iter().map(pick).map(|datum| match datum.content.media() {
            Some(media) => format!("({})", media.media_type),
            None => excerpt(&datum.content.label(), LONGEST_TEXT),
        });
        element("td", "text").text(values.collect::<Vec<_>>().join("\n"))
    };
    let scores = attempt.scores.iter();
    let scorers = scores.filter(|score| score.verdict.as_ref().is_ok_and(|verdict| verdict.hit));
    element("tr", "").children([
        element("td", "").text(attempt.arm),
        text(&attempt.request, |piece| &piece.original),
        text(&attempt.request, RecordedPiece::converted),
        text(&attempt.response, RecordedPiece::converted),
        element("td", "").children(scorers.map(|score| element("div", "").text(&score.name))),
    ])
}
