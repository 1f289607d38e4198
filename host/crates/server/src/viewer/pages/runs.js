// The list of runs, and a run's report. Both follow runs as they go.

import { follow } from "./api.js";
import { build, h, patch } from "./dom.js";
import {
  badge,
  linkedRow,
  number,
  pairs,
  runHeading,
  runName,
  setTitle,
  table,
  time,
} from "./parts.js";
import { reveal } from "./text.js";

const OUTCOMES = /** @type {const} */ (["answered", "empty", "blocked", "failed", "interrupted"]);

/** @param {Visit} visit */
export async function runsPage({ main, query, signal }) {
  setTitle("Runs");
  /** @param {{runs: Summary[], next: string | null}} page */
  const show = ({ runs, next }) => {
    const list = table(
      ["Run", "State", "Prompts", "Outcomes", "Hits"],
      h("tbody", "", runs.map(row)),
    );
    const none = h(
      "p",
      "soft",
      [
        "No run yet. Start one with ",
        h("code", "", "witwire run"),
        ". Single sends and the gateway's are under ",
      ],
      [h("a", { href: "#/attempts" }, "All attempts"), "."],
    );
    const older =
      next && h("a", { className: "button", href: `#/runs?cursor=${next}` }, "Older runs");
    patch(
      main,
      h("h1", "", "Runs"),
      h("div", "card list", runs.length > 0 ? list : none),
      h("div", "bar", h("span", ""), older),
    );
    return true;
  };
  await follow(`api/v1/runs?${query}`, signal, show);
}

/** @param {Summary} run */
function row(run) {
  const arms = Object.entries(run.arms);
  const total = run.prompts * run.repeats * arms.length;
  const done = total - run.unfinished;
  const outcomes = OUTCOMES.map((outcome) => {
    const count = arms.reduce((sum, [, arm]) => sum + arm[outcome], 0);
    const href = `#/runs/${run.run_id}/attempts?outcome=${outcome}`;
    return count > 0 && h("a", { href }, badge(outcome, `${number(count)} ${outcome}`));
  });
  const hits = Object.keys(run.arms.converted?.scores ?? {}).map((name) => {
    const of = (/** @type {ArmSummary} */ { scores }) =>
      `${number(scores[name]?.hits ?? 0)} of ${number(scores[name]?.judged ?? 0)}`;
    const { converted, control } = run.arms;
    const line = [reveal(name), " ", converted && h("strong", "", of(converted))];
    return h("div", "nowrap", line, control && h("span", "soft", ` · control ${of(control)}`));
  });
  const about = [time(run.started_at), pairs(run.labels)].filter(Boolean).join(" · ");
  return linkedRow(
    run.run_id,
    h(
      "td",
      "",
      h("a", { href: `#/runs/${run.run_id}` }, reveal(runName(run))),
      h("small", "", reveal(about)),
    ),
    h(
      "td",
      "nowrap",
      badge(run.state),
      run.changes.length > 0 && h("small", "", "changed part-way"),
      run.unfinished > 0 && [
        h("progress", { max: total, value: done }),
        h("small", "", `${number(done)} of ${number(total)}`),
      ],
    ),
    h(
      "td",
      "",
      number(run.prompts),
      run.repeats > 1 && ` × ${number(run.repeats)}`,
      h("span", "narrow", run.prompts === 1 ? " prompt" : " prompts"),
    ),
    h("td", "", h("div", "badges", outcomes)),
    h("td", "", hits),
  );
}

/** @param {Visit} visit */
export async function reportPage({ main, id, query, signal }) {
  /** @param {{summary: Summary, report: Markup}} answer */
  const show = ({ summary, report }) => {
    patch(main, runHeading(summary, "Report"), build(report));
    // A finished run can still be retried or scored.
    return true;
  };
  await follow(`viewer/reports/${id}?${query}`, signal, show);
}
