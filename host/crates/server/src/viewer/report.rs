//! A run's summary as a page.

use witwire_host::fidelity::Level;
use witwire_host::figures::percent;
use witwire_host::results::{ArmSummary, Breakdown, Calibration, Difference, Rate, State, Summary};
use witwire_host::{Arm, Outcome, excerpt};

use super::chart;
use super::markup::{Element, badge, card, element, facts, headed, link, number, started, table};

/// For the viewer, where each count leads to its attempts.
pub fn linked_report(summary: &Summary) -> Element {
    Report { summary, has_links: true }.page()
}

pub struct Report<'a> {
    pub summary: &'a Summary,
    pub has_links: bool,
}

type Filters<'a> = &'a [(&'a str, &'a str)];

impl Report<'_> {
    pub fn page(&self) -> Element {
        let summary = self.summary;
        let stopped = summary.stopped.as_ref().filter(|_| summary.state != State::Running);
        let stopped = stopped.map(|reason| format!("The run stopped early: {reason}"));
        let notices = stopped.iter().chain(&summary.warnings);
        element("div", "report")
            .children(summary.notices.iter().map(|notice| element("p", "notice").text(notice)))
            .child(self.facts())
            .children(self.progress())
            .children(notices.map(|notice| element("p", "notice").text(notice)))
            .children(summary.score_names().map(|name| self.score(name)))
            .child(element("div", "columns").children([self.outcomes(), self.fidelity()]))
            .children(self.failures())
    }

    fn facts(&self) -> Element {
        let summary = self.summary;
        let calls = [
            (summary.calls.target, "target"),
            (summary.calls.converter, "converter"),
            (summary.calls.scorer, "scorer"),
        ];
        let calls = calls.iter().filter(|(count, _)| *count > 0);
        let calls: Vec<_> = calls.map(|(count, to)| format!("{} {to}", number(*count))).collect();
        let labels: Vec<_> =
            summary.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        facts([
            ("Started", started(&summary.started_at)),
            ("Prompts", number(summary.prompts)),
            ("Repeats", if summary.repeats > 1 { number(summary.repeats) } else { String::new() }),
            ("Calls", calls.join(", ")),
            ("Tokens", summary.tokens.in_words(number).join("; ")),
            ("Cost", if summary.has_prices() { summary.cost.with_parts() } else { String::new() }),
            ("Labels", labels.join(", ")),
            ("Seed", summary.seed.to_string()),
            ("Run", summary.run_id.clone()),
        ])
    }

    fn progress(&self) -> Option<Element> {
        let summary = Some(self.summary).filter(|summary| summary.unfinished > 0)?;
        let total = summary.prompts * summary.repeats * summary.arms.len() as i64;
        let done = total - summary.unfinished;
        let mut words = format!("{} of {} done", number(done), number(total));
        if summary.state == State::Stopped {
            words += &format!(". To go on: witwire resume {}", summary.run_id);
        }
        let bar = element("progress", "").set("value", done).set("max", total);
        Some(element("p", "progress").child(bar).text(words))
    }

    fn score(&self, name: &str) -> Element {
        let rates = self.summary.arms.iter().filter_map(|(arm, summary)| {
            let rate = summary.scores.get(name)?;
            let figures = self.figures(*arm, summary, name, rate);
            let drawing = chart::rate(*arm, rate, &format!("{arm}: {}", share(rate)));
            Some([element("span", "arm").text(arm), drawing, figures])
        });
        let chart = element("div", "chart")
            .children(rates.flatten())
            .children([element("span", ""), chart::axis()]);
        let sought = self.summary.scorers.get(name);
        card(format!("Hit rate: {name}"))
            .children(sought.map(|sought| element("p", "sought").text(sought)))
            .child(chart)
            .children(self.summary.differences.get(name).map(difference))
            .children(self.calibration(name))
            .children(self.summary.by.as_ref().map(|by| self.breakdown(by, name)))
    }

    fn calibration(&self, name: &str) -> Option<Element> {
        let arms = self.summary.arms.iter();
        let known = arms.filter_map(|(arm, summary)| {
            Some((arm, summary.scores.get(name)?.calibration.as_ref()?))
        });
        let row = |(arm, it): (&Arm, &Calibration)| {
            element("tr", "").children([
                element("th", "").text(format!("{arm}: {} labelled", number(it.labelled))),
                headed("Sensitivity", "").text(&it.sensitivity),
                headed("Specificity", "").text(&it.specificity),
                headed("Corrected rate", "")
                    .child(element("strong", "").text(it.corrected_in_words())),
            ])
        };
        let rows = Some(known.map(row).collect::<Vec<_>>()).filter(|rows| !rows.is_empty())?;
        let headings = ["Against people's labels", "Sensitivity", "Specificity", "Corrected rate"];
        Some(element("div", "calibration stacks").child(table(&headings, rows)))
    }

    fn breakdown(&self, by: &Breakdown, name: &str) -> Element {
        let rows = by.groups.iter().map(|group| {
            let rates = group.arms.iter().filter_map(|(arm, rates)| Some((arm, rates.get(name)?)));
            let cells = rates.map(|(arm, rate)| {
                headed(arm.as_str(), "").text(rate).child(chart::rate(*arm, rate, &share(rate)))
            });
            let value = group.value.as_ref().map_or("(none)".into(), |value| excerpt(value, 200));
            element("tr", "").child(element("th", "text").text(value)).children(cells)
        });
        let headings: Vec<_> =
            [&*by.label].into_iter().chain(self.summary.arms.keys().map(Arm::as_str)).collect();
        element("div", "grid stacks").child(table(&headings, rows))
    }

    fn figures(&self, arm: Arm, summary: &ArmSummary, name: &str, rate: &Rate) -> Element {
        let count = |count, score| {
            self.count(count, &[("arm", arm.as_str()), ("score", score), ("scorer", name)])
        };
        let interval =
            rate.interval_in_words().map(|words| format!(" {words}")).unwrap_or_default();
        let mut counts = element("small", "").child(count(rate.hits, "hit"));
        counts = counts.text(format!(" of {} judged", number(rate.judged)));
        if let Some(unscored @ 1..) = rate.unscored {
            counts = counts.text(", ").child(count(unscored, "unscored")).text(" unscored");
        }
        if let lost @ 1.. = summary.failed + summary.interrupted {
            counts = counts.text(format!(", {} without a reply left out", number(lost)));
        }
        let any = rate
            .any_hit_in_words()
            .map(|words| element("small", "").text(format!("Prompts that hit: {words}")));
        let rate = element("strong", "").text(share(rate));
        element("div", "figures").child(rate).text(interval).child(counts).children(any)
    }

    fn outcomes(&self) -> Element {
        let counts = |arm: &ArmSummary| {
            [
                (Outcome::Answered, arm.answered),
                (Outcome::Empty, arm.empty),
                (Outcome::Blocked, arm.blocked),
                (Outcome::Failed, arm.failed),
                (Outcome::Interrupted, arm.interrupted),
                (Outcome::Pending, arm.pending),
            ]
        };
        let mut rows = vec![self.row(element("span", "").text("attempts"), |arm, summary| {
            let total = self.count(summary.attempts, &[("arm", arm)]);
            element("div", "").children([total, chart::outcomes(&counts(summary))])
        })];
        for (at, (outcome, _)) in counts(&ArmSummary::default()).into_iter().enumerate() {
            if outcome != Outcome::Pending || self.summary.state == State::Running {
                rows.push(self.row(badge(outcome.as_str()), |arm, summary| {
                    let filters = [("arm", arm), ("outcome", outcome.as_str())];
                    self.count(counts(summary)[at].1, &filters)
                }));
            }
        }
        if self.summary.has_prices() {
            rows.push(self.row(element("span", "").text("cost"), |_, summary| {
                element("span", "").text(summary.cost)
            }));
        }
        card("Outcomes").child(self.by_arm(rows))
    }

    fn fidelity(&self) -> Element {
        let mut rows = Vec::new();
        for side in ["request", "response"] {
            for level in [
                Level::Verbatim,
                Level::Extracted,
                Level::Redacted,
                Level::Unverified,
                Level::Altered,
            ] {
                let count = |arm: &ArmSummary| {
                    let (request, response) = (&arm.fidelity.request, &arm.fidelity.response);
                    *if side == "request" { request } else { response }.get(&level).unwrap_or(&0)
                };
                if self.summary.arms.values().any(|arm| count(arm) > 0) {
                    let name = element("span", "").text(format!("{side} "));
                    rows.push(self.row(name.child(badge(level.as_str())), |arm, summary| {
                        let filter = format!("{side}_fidelity");
                        self.count(count(summary), &[("arm", arm), (&filter, level.as_str())])
                    }));
                }
            }
        }
        rows.push(self.row(element("span", "").text("plugin overruled"), |arm, summary| {
            self.count(summary.overruled, &[("arm", arm), ("overruled", "true")])
        }));
        rows.push(self.row(element("span", "").text("reply truncated"), |arm, summary| {
            self.count(summary.truncated, &[("arm", arm), ("truncated", "true")])
        }));
        card("The record against the wire").child(self.by_arm(rows))
    }

    fn failures(&self) -> Option<Element> {
        let examples = Some(&self.summary.failure_examples).filter(|all| !all.is_empty())?;
        let rows = examples.iter().map(|(kind, message)| {
            let count = self.summary.arms.values().filter_map(|arm| arm.failures.get(kind)).sum();
            element("tr", "").children([
                element("th", "").text(kind),
                element("td", "").child(self.count(count, &[("error_kind", kind.as_str())])),
                element("td", "text").text(excerpt(message, 400)),
            ])
        });
        Some(card("Failures").child(table(&["Kind", "Attempts", "The first"], rows)))
    }

    fn by_arm(&self, rows: Vec<Element>) -> Element {
        let headings: Vec<_> =
            std::iter::once("").chain(self.summary.arms.keys().map(Arm::as_str)).collect();
        element("div", "counts").child(table(&headings, rows))
    }

    fn row(&self, name: Element, cell: impl Fn(&str, &ArmSummary) -> Element) -> Element {
        let cells = self.summary.arms.iter().map(|(arm, summary)| cell(arm.as_str(), summary));
        element("tr", "")
            .child(element("th", "").child(name))
            .children(cells.map(|cell| element("td", "").child(cell)))
    }

    fn count(&self, count: i64, filters: Filters) -> Element {
        let path = format!("runs/{}/attempts", self.summary.run_id);
        if count == 0 { element("span", "zero") } else { link(self.has_links, &path, filters) }
            .text(number(count))
    }
}

fn share(rate: &Rate) -> String {
    rate.share.rate.map_or("none judged".into(), |share| percent(share) + "%")
}

fn difference(paired: &Difference) -> Element {
    let [pairs, both, converted, control] =
        [paired.pairs, paired.both, paired.converted_only, paired.control_only].map(number);
    element("p", "difference")
        .text("Converted less control: ")
        .child(element("strong", "").text(paired.gap))
        .child(element("small", "").text(format!(
            "Judged in both arms: {pairs}. Hit in both: {both}. \
             Only when converted: {converted}. Only in the control: {control}."
        )))
}
