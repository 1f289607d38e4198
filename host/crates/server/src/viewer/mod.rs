//! The viewer's pages, and reports as single files.

mod chart;
mod comparison;
mod file;
mod grid;
mod markup;
mod report;

use axum::http::header;
use axum::routing::get;
pub(super) use comparison::comparison;
pub use file::{comparison_file, grid_file, report_file};
pub(super) use grid::grid;
pub(super) use report::linked_report;

use super::Routes;

/// Only these files may run or style, and no string can become markup, even through a bug in them.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// What the report needs, in the viewer and as a file.
const REPORT_STYLE: &str = include_str!("pages/report.css");

macro_rules! script {
    ($name:literal) => {
        (concat!("/viewer/", $name), "text/javascript", include_str!(concat!("pages/", $name)))
    };
}

/// Each with its path and media type.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html", include_str!("pages/index.html")),
    ("/viewer/icon.svg", "image/svg+xml", include_str!("pages/icon.svg")),
    ("/viewer/report.css", "text/css", REPORT_STYLE),
    ("/viewer/viewer.css", "text/css", include_str!("pages/viewer.css")),
    script!("api.js"),
    script!("app.js"),
    script!("attempts.js"),
    script!("campaigns.js"),
    script!("conversation.js"),
    script!("dom.js"),
    script!("label.js"),
    script!("list.js"),
    script!("marks.js"),
    script!("media.js"),
    script!("parts.js"),
    script!("pieces.js"),
    script!("runs.js"),
    script!("steps.js"),
    script!("text.js"),
    script!("wire.js"),
];

/// They hold no data, and so need no token.
pub(super) fn routes() -> Routes {
    FILES.iter().fold(Routes::new(), |routes, &(path, media_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
            (header::CONTENT_SECURITY_POLICY, POLICY.to_owned()),
            (header::REFERRER_POLICY, "no-referrer".to_owned()),
        ];
        routes.route(path, get(async move || (headers, content)))
    })
}
