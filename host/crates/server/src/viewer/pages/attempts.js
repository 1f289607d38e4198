// The attempts of a run, or of all memory, with filters. The address holds the filters.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import {
  linkTo,
  linkedRow,
  number,
  outcomeBadges,
  runHeading,
  scoreBadge,
  setTitle,
  table,
  time,
} from "./parts.js";
import { cut, marked, reveal } from "./text.js";

const PAGE_SIZE = 50;
const EXCERPT = 240;
const BEFORE_A_MATCH = 30;

/** @type {[name: string, any: string, choices: string[]][]} */
const MENUS = [
  ["outcome", "Any outcome", ["answered", "empty", "blocked", "failed", "interrupted", "pending"]],
  ["fidelity", "Any fidelity", ["verbatim", "extracted", "redacted", "unverified", "altered"]],
  ["score", "Any score", ["hit", "miss", "unscored"]],
];

/** The list last shown, which a conversation lets the reader step through. */
export const lastList = { address: "", attempts: /** @type {Attempt[]} */ ([]) };

/** @param {Visit} visit */
export async function attemptsPage({ main, id, query, signal }) {
  const search = new URLSearchParams(query);
  if (id) search.set("run_id", id);
  if (!search.has("order")) search.set("order", id ? "oldest" : "newest");
  if (!search.has("superseded")) search.set("superseded", "false");
  if (search.get("superseded") === "any") search.delete("superseded");
  /** @type {(most: number) => Promise<AttemptPage>} */
  const read = (most) => get(`api/v1/attempts?${search}&limit=${most}`, signal);
  /** @type {Promise<Summary> | undefined} */
  const summary = id ? get(`api/v1/runs/${id}`, signal) : undefined;
  const [run, first] = await Promise.all([summary, read(PAGE_SIZE)]);

  const [body, status] = [
    h("tbody", ""),
    h("span", { className: "soft", role: "status" }, "Searching…"),
  ];
  const footer = h("div", "bar", status);
  const list = h(
    "div",
    "card list",
    table([run ? "Prompt" : "Started", "Request", "Reply", "Outcome", "Scores"], body),
  );
  const focused = document.activeElement?.getAttribute("name");
  const form = filters(query, run);
  setTitle("All attempts");
  fill(main, run ? runHeading(run, "Attempts") : h("h1", "", "All attempts"), form, list, footer);
  const field = focused && form.elements.namedItem(focused);
  if (field instanceof HTMLElement) field.focus();

  const text = query.get("text");
  const pattern = text ? new RegExp(text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "giu") : undefined;

  // The host answers in a bounded time, so a rare match among many attempts takes several requests.
  /** @type {Attempt[]} */
  const found = [];
  Object.assign(lastList, { address: location.hash, attempts: found });
  let page = first;
  for (;;) {
    found.push(...page.attempts);
    body.append(...page.attempts.map((attempt) => row(attempt, run, pattern)));
    if (!page.next || found.length >= PAGE_SIZE) break;
    search.set("cursor", page.next);
    page = await read(PAGE_SIZE - found.length);
  }

  if (found.length === 0) fill(list, h("p", "soft", "No attempt matches."));
  fill(status, `${found.length} shown${page.next ? "" : ", and there are no more"}.`);
  const button = (/** @type {string} */ cursor, /** @type {string} */ label) =>
    h("a", { className: "button", href: address(query, { cursor }) }, label);
  fill(
    footer,
    status,
    query.has("cursor") && button("", "First page"),
    page.next && button(page.next, "Next page"),
  );
}

/**
 * This page's address with some filters changed. An empty value removes one.
 * @param {URLSearchParams} query
 * @param {Record<string, string>} changes
 */
function address(query, changes) {
  const all = { ...Object.fromEntries(query), cursor: "", ...changes };
  const next = new URLSearchParams(Object.entries(all).filter(([, value]) => value));
  if (!next.has("score")) next.delete("scorer");
  return `${location.hash.split("?")[0]}?${next}`;
}

/**
 * @param {URLSearchParams} query
 * @param {Summary | undefined} run
 */
function filters(query, run) {
  const menus = [...MENUS];
  const scorers = Object.keys(run?.arms.converted?.scores ?? {});
  if (scorers.length > 0 && query.has("score")) menus.push(["scorer", "by any scorer", scorers]);
  if (run?.arms.control) menus.push(["arm", "Both arms", ["converted", "control"]]);
  menus.push(run ? ["order", "Oldest first", ["newest"]] : ["order", "Newest first", ["oldest"]]);
  const selects = menus.map(([name, any, choices]) => {
    const label = (/** @type {string} */ choice) => (name === "order" ? `${choice} first` : choice);
    const options = choices.map(
      (choice) => new Option(label(choice), choice, false, choice === query.get(name)),
    );
    return h(
      "select",
      { name, ariaLabel: name, className: query.has(name) ? "set" : "" },
      new Option(any, ""),
      options,
    );
  });
  const placeholder = "Search prompts, replies and errors";
  const text = h("input", {
    type: "search",
    name: "text",
    placeholder,
    ariaLabel: placeholder,
    maxLength: 1000,
  });
  text.value = query.get("text") ?? "";
  const superseded = h("input", {
    type: "checkbox",
    name: "superseded",
    checked: query.has("superseded"),
  });

  // Filters that came with a link, and have no field here.
  const fields = [text, ...selects, superseded];
  const others = [...query]
    .filter(([name]) => name !== "cursor" && !fields.some((field) => field.name === name))
    .map(([name, value]) => {
      const link = {
        className: "button set",
        href: address(query, { [name]: "" }),
        title: "Remove this filter",
      };
      return h("a", link, reveal(`${name.replaceAll("_", " ")}: ${value} ×`));
    });
  const title = "Also show attempts that a later try at the same prompt has replaced";
  const form = h(
    "form",
    "",
    text,
    selects,
    others,
    h("label", { className: "soft", title }, superseded, " superseded"),
  );
  const apply = (/** @type {Event} */ event) => {
    event.preventDefault();
    const values = Object.fromEntries(fields.map(({ name, value }) => [name, value]));
    location.hash = address(query, { ...values, superseded: superseded.checked ? "any" : "" });
  };
  form.addEventListener("submit", apply);
  for (const field of [...selects, superseded]) field.addEventListener("change", apply);
  text.addEventListener("input", (event) => text.value === "" && query.has("text") && apply(event));
  return form;
}

/**
 * @param {Attempt} attempt
 * @param {Summary | undefined} run
 * @param {RegExp | undefined} pattern
 */
function row(attempt, run, pattern) {
  const join = (/** @type {Piece[]} */ pieces, /** @type {"original" | "converted"} */ form) =>
    pieces
      .map((piece) =>
        piece[`${form}_value_media_type`]
          ? `(${piece[`${form}_value_media_type`]})`
          : piece[`${form}_value`],
      )
      .join(" ");
  const [original, converted] = [
    join(attempt.request, "original"),
    join(attempt.request, "converted"),
  ];
  // Reasoning comes before the answer, and would fill the excerpt.
  const answer = attempt.response.filter((piece) => piece.original_value_data_type !== "reasoning");
  const reply = join(answer, "converted");
  const place = run ? `#${number((attempt.prompt_index ?? 0) + 1)}` : time(attempt.started_at);
  const about = [
    !run && attempt.target,
    (run?.arms.control || attempt.arm === "control") && attempt.arm,
    attempt.turn > 1 && `turn ${attempt.turn}`,
  ];
  return linkedRow(
    h(
      "td",
      "nowrap",
      h("a", { href: linkTo(attempt) }, place),
      h("small", "", reveal(about.filter(Boolean).join(" · "))),
    ),
    h(
      "td",
      "wide",
      excerpt(original, pattern),
      converted !== original && excerpt(converted, pattern, "soft"),
    ),
    h(
      "td",
      "wide",
      excerpt(reply, pattern),
      attempt.error_message && excerpt(attempt.error_message, pattern, "soft"),
    ),
    h("td", "", h("div", "badges", outcomeBadges(attempt))),
    h("td", "", h("div", "badges", attempt.scores.map(scoreBadge))),
  );
}

/**
 * The start of a text, or the part of it that was searched for.
 * @param {string} text
 * @param {RegExp | undefined} pattern
 */
function excerpt(text, pattern, className = "") {
  const start = pattern ? Math.max(0, text.search(pattern) - BEFORE_A_MATCH) : 0;
  const part =
    (start > 0 ? "…" : "") +
    cut(text, start, start + EXCERPT) +
    (start + EXCERPT < text.length ? "…" : "");
  /** @type {Mark[]} */
  const marks = [...(pattern ? part.matchAll(pattern) : [])].map(({ 0: match, index }) => ({
    start: index,
    end: index + match.length,
    kind: "found",
  }));
  return h("div", `text ${className}`, marked(part, marks));
}
