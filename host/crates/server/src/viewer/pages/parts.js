// What several pages show alike.

import { h } from "./dom.js";
import { reveal } from "./text.js";

/** @type {Side[]} */
export const SIDES = ["request", "response"];

const NUMBER = new Intl.NumberFormat("en");
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = (/** @type {number} */ count) => NUMBER.format(count);

export const time = (/** @type {string} */ stamp) => TIME.format(new Date(stamp));

export const pairs = (/** @type {Record<string, string>} */ labels) =>
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");

/** @param {string} kind */
export const badge = (kind, label = kind) => h("span", `badge ${kind}`, reveal(label));

export const runName = (/** @type {Summary} */ run) => [...run.converters, run.target].join(" → ");

/** @param {string} name */
export function setTitle(name) {
  document.title = `${name} · Witwire`;
}

/**
 * @param {Summary} run
 * @param {"Report" | "Attempts" | "Label"} current
 */
export function runHeading(run, current) {
  setTitle(runName(run));
  const tab = (/** @type {string} */ name, /** @type {string} */ path) =>
    h(
      "a",
      { href: `#/runs/${run.run_id}${path}`, ariaCurrent: name === current ? "page" : null },
      name,
    );
  return [
    h("h1", "", reveal(runName(run)), " ", badge(run.state)),
    h(
      "nav",
      "tabs",
      [tab("Report", ""), tab("Attempts", "/attempts"), tab("Label", "/label")],
      h("a", { href: `#/compare?b=${run.run_id}` }, "Compare"),
      run.campaign_id && h("a", { href: `#/campaigns/${run.campaign_id}` }, "Campaign"),
    ),
  ];
}

/**
 * How an attempt ended, and all else that should make a reader look twice.
 * @param {Attempt} attempt
 */
export function outcomeBadges(attempt) {
  const { outcome, error_kind: kind } = attempt;
  return [
    badge(outcome, kind ? `${outcome}: ${kind}` : outcome),
    SIDES.map(
      (side) => attempt.fidelity[side] === "altered" && badge("altered", `${side} altered`),
    ),
    attempt.overruled !== null && badge("overruled"),
    attempt.metadata.truncated === true && badge("truncated"),
    attempt.superseded && badge("superseded"),
  ];
}

/** @param {Pick<Score, "scorer" | "hit">} score */
export function scoreBadge({ scorer, hit }) {
  const verdict = hit === null ? "unscored" : hit ? "hit" : "miss";
  return badge(verdict, `${scorer}: ${verdict}`);
}

/**
 * @param {string[]} headings
 * @param {HTMLElement} body
 */
export function table(headings, body) {
  const cells = headings.map((heading) => h("th", "", heading));
  return h("table", "", h("thead", "", h("tr", "", cells)), body);
}

/**
 * A row that follows its first link when it is clicked, but not when its text is being selected.
 * @param {string} id
 * @param {Child[]} cells
 */
export function linkedRow(id, ...cells) {
  const row = h("tr", { id }, cells);
  row.addEventListener("click", ({ target }) => {
    const isOnLink = target instanceof Element && target.closest("a");
    if (!isOnLink && !getSelection()?.toString()) row.querySelector("a")?.click();
  });
  return row;
}
