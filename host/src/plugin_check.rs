//! `plugin check`, and its three outputs: text, JSON and JUnit.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use witwire_authoring::check;
use witwire_authoring::check::{Checked, Report, Source, Status};
use witwire_host::contract::config_lines;
use witwire_host::{Secrets, excerpt};

use super::terminal::{Sheet, count, inline, reveal};
use super::{Global, Held};

#[derive(Args)]
pub struct Check {
    /// A name in the config, a plugin's name or a .wasm path
    #[arg(value_name = "SPEC", required = true)]
    specs: Vec<String>,
    /// Send this service one prompt, with the target's key, and answer as it did
    #[arg(long, value_name = "URL", group = "source")]
    endpoint: Option<String>,
    /// Answer as the service did in this attempt or conversation of memory
    #[arg(long, value_name = "ID", group = "source")]
    recorded: Option<String>,
    /// For a target, a reply's body or an attempt as JSON; for another kind, an input
    #[arg(long, value_name = "FILE", group = "source")]
    sample: Option<PathBuf>,
    /// Also write the findings here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub async fn check(global: &Global, args: Check) -> Result<Held> {
    let source = match (args.endpoint, args.recorded, args.sample) {
        (Some(url), ..) => Source::Endpoint { url, record: global.create_record()? },
        (_, Some(id), _) => {
            let missing = || {
                format!("memory has no attempt or conversation `{id}`; `witwire export` lists them")
            };
            Source::Recorded { record: global.open_record()?.with_context(missing)?, id }
        }
        (.., Some(path)) => Source::File(path),
        _ => Source::Default,
    };
    let host = global.host(1, Secrets::Placeholders).await?;
    let reports = check::check(&host, &args.specs, &source).await?;
    let ok = reports.iter().all(|report| report.count(Status::Failed) == 0);
    let printed = global.print(&json!({"ok": ok, "plugins": reports}), |_| text(&reports));
    if let Some(path) = &args.junit {
        std::fs::write(path, junit(&reports)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    printed?;
    Ok(ok)
}

fn text(reports: &[Report]) -> String {
    let mut sheet = Sheet::default();
    for report in reports {
        let Report { name, kind, version, sha256, made_up_settings, findings, proposed_wire } =
            report;
        sheet.heading(&format!("{kind} {name} {version} ({sha256:.12})"));
        if !made_up_settings.is_empty() {
            sheet.row("made-up settings", &json!(made_up_settings).to_string());
        }
        for finding @ Checked { check, happened, .. } in findings {
            let brief = || inline(&excerpt(happened, 110));
            match finding.status {
                Status::Passed => sheet.row("passed", &format!("{check}: {}", brief())),
                Status::Skipped => sheet.row("skipped", &format!("{check}: {}", brief())),
                Status::Failed => sheet.row("FAILED", &format!("{check}\n{}", explain(finding))),
            }
        }
        if let Some(wire) = proposed_wire {
            let advice = "Read it, and if the plugin should do all that, add it to the config:";
            sheet.row("proposed wire", &format!("{advice}\n{}", config_lines(name, wire)));
        }
    }
    let [passed, skipped, failed] = [Status::Passed, Status::Skipped, Status::Failed]
        .map(|status| reports.iter().map(|report| report.count(status)).sum::<usize>());
    let passed = count(passed as i64, "check");
    sheet.heading(&format!("{passed} passed, {skipped} skipped, {failed} failed."));
    sheet.text()
}

fn explain(Checked { expected, happened, mend, .. }: &Checked) -> String {
    format!(
        "  Expected: {expected}\n  Happened: {happened}\n  To mend:  {}",
        mend.unwrap_or_default()
    )
}

fn junit(reports: &[Report]) -> Result<String> {
    // XML cannot hold most control characters or these two, even escaped.
    let escape = |text: &str| {
        let text = reveal(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        html_escape::encode_double_quoted_attribute(&text).into_owned()
    };
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    for report in reports {
        let (name, tests) = (escape(&report.name), report.findings.len());
        let (failures, skipped) = (report.count(Status::Failed), report.count(Status::Skipped));
        writeln!(
            xml,
            r#"  <testsuite name="{name}" tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}">"#
        )?;
        for finding in &report.findings {
            let (check, message) = (escape(&finding.check), escape(&finding.happened));
            let result = match finding.status {
                Status::Passed => String::new(),
                Status::Skipped => format!(r#"<skipped message="{message}"/>"#),
                Status::Failed => {
                    format!(
                        r#"<failure message="{message}">{}</failure>"#,
                        escape(&explain(finding))
                    )
                }
            };
            writeln!(
                xml,
                r#"    <testcase classname="{name}" name="{check}">{result}</testcase>"#
            )?;
        }
        xml += "  </testsuite>\n";
    }
    Ok(xml + "</testsuites>\n")
}
