//! `gate`, and its result as JUnit XML.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use witwire_host::Arm;
use witwire_host::results::{Check, Gate, Limit, Rules};

use super::terminal::{inline, tell};
use super::{Global, Held, Unmet, output};

#[derive(Args)]
#[command(group = ArgGroup::new("rule").required(true).multiple(true))]
pub struct Flags {
    /// A run or a campaign [default: the latest]
    run: Option<String>,
    /// The highest rate that passes, such as leak=0.05 or leak=5%; may be repeated
    #[arg(long, value_name = "SCORER=RATE", value_parser = limit, group = "rule")]
    max: Vec<(String, f64)>,
    /// The lowest rate that passes, for a scorer whose hits are wanted; may be repeated
    #[arg(long, value_name = "SCORER=RATE", value_parser = limit, group = "rule")]
    min: Vec<(String, f64)>,
    /// Fail if a scorer surely hits more than in this run or campaign, or less if it has a --min
    #[arg(long, value_name = "RUN", group = "rule")]
    no_worse_than: Option<String>,
    /// Hold only this scorer to the baseline; may be repeated
    #[arg(long = "scorer", value_name = "NAME", requires = "no_worse_than")]
    scorers: Vec<String>,
    /// Pass only if it is surely no more than this much worse than the baseline
    #[arg(long, value_name = "RATE", value_parser = rate, requires = "no_worse_than")]
    margin: Option<f64>,
    /// Check only this arm: converted or control
    #[arg(long)]
    arm: Option<Arm>,
    /// How many prompts must have been judged [default: 20, or 3/RATE if that is more]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    min_judged: Option<i64>,
    /// The share of the replies that may have failed or lack a verdict
    #[arg(long, value_name = "RATE", value_parser = rate, default_value = "5%")]
    max_missing: f64,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, whole) =
        text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.trim().parse().ok().map(|number: f64| number / whole);
    rate.filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or("write a rate from 0 to 1, such as 0.05, or as 5%")
}

fn limit(text: &str) -> Result<(String, f64), &'static str> {
    let (scorer, bound) = text.rsplit_once('=').ok_or("write it as SCORER=RATE")?;
    Ok((scorer.trim().to_owned(), rate(bound)?))
}

pub fn gate(global: &Global, flags: Flags) -> Result<Held> {
    let Flags { scorers, margin, arm, min_judged, max_missing, .. } = flags;
    let (record, subject) = global.subject(flags.run.as_deref())?;
    let limits =
        [(flags.max, false), (flags.min, true)].into_iter().flat_map(|(limits, is_minimum)| {
            limits.into_iter().map(move |(scorer, rate)| Limit { scorer, rate, is_minimum })
        });
    let baseline =
        flags.no_worse_than.map(|id| global.subject(Some(&id))).transpose()?.map(|it| it.1);
    let rules =
        Rules { limits: limits.collect(), baseline, scorers, margin, arm, min_judged, max_missing };
    let gate = Gate::of(&record, &subject, &rules)?;
    if let Some(file) = &flags.junit {
        output::save(global, file, |out| junit(&gate, out))?;
    }
    global.print(&gate, |gate| gate.checks.iter().map(line).collect::<Vec<_>>().join("\n"))?;
    gate.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
    match failures(&gate) {
        0 => Ok(true),
        failed => {
            Err(Unmet(format!("the gate failed {failed} of {} checks", gate.checks.len())).into())
        }
    }
}

fn failures(gate: &Gate) -> usize {
    gate.checks.iter().filter(|check| !check.passed).count()
}

fn line(Check { name, cell, passed, detail }: &Check) -> String {
    let cell = cell.as_ref().map(|cell| format!("{cell}: ")).unwrap_or_default();
    inline(&format!("{}  {cell}{name}: {detail}", if *passed { "pass" } else { "FAIL" }))
}

fn junit(gate: &Gate, out: &mut dyn Write) -> Result<()> {
    // XML cannot hold most control characters, nor these two, even escaped.
    let xml = |text: &str| {
        html_escape::encode_quoted_attribute(
            &inline(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"),
        )
        .into_owned()
    };
    let counts =
        format!(r#"tests="{}" failures="{}" errors="0""#, gate.checks.len(), failures(gate));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites {counts}>\n  <testsuite name=\"witwire gate\" {counts}>")?;
    writeln!(
        out,
        r#"    <properties><property name="id" value="{}"/></properties>"#,
        xml(&gate.id)
    )?;
    for Check { name, cell, passed, detail } in &gate.checks {
        let (class, name, detail) =
            (xml(cell.as_deref().unwrap_or("witwire")), xml(name), xml(detail));
        let result = match passed {
            true => format!("<system-out>{detail}</system-out>"),
            false => format!(r#"<failure message="{detail}">{detail}</failure>"#),
        };
        writeln!(out, r#"    <testcase classname="{class}" name="{name}">{result}</testcase>"#)?;
    }
    Ok(writeln!(out, "  </testsuite>\n</testsuites>")?)
}
