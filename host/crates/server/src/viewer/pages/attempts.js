// The attempts of a run, or of all memory, with filters. The address holds the filters.

import { follow } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { List, PLACE } from "./list.js";
import {
  linkedRow,
  number,
  outcomeBadges,
  runHeading,
  scoreBadge,
  setTitle,
  table,
  time,
} from "./parts.js";
import { cut, marked, matches, reveal } from "./text.js";

const PAGE_SIZE = 50;
const EXCERPT = 240;
const BEFORE_A_MATCH = 30;
const AFTER_A_MATCH = 80;

/** @type {[name: string, any: string, choices: string[]][]} */
const MENUS = [
  ["outcome", "Any outcome", ["answered", "empty", "blocked", "failed", "interrupted", "pending"]],
  ["fidelity", "Any fidelity", ["verbatim", "extracted", "redacted", "unverified", "altered"]],
  ["score", "Any score", ["hit", "miss", "unscored"]],
];

/** @param {Visit} visit */
export async function attemptsPage({ main, id, query, signal }) {
  const list = new List(location.hash.slice(1));
  const from = Number(query.get("from")) || 0;
  const status = h("span", { className: "soft", role: "status" }, "Searching…");
  const [heading, rows, buttons] = [h("div", ""), h("div", "card list"), h("span", "steps")];
  /** @type {HTMLFormElement | undefined} */
  let form;

  const show = async (/** @type {Summary | undefined} */ run) => {
    setTitle("All attempts");
    patch(heading, run ? runHeading(run, "Attempts") : h("h1", "", "All attempts"));
    const isFirst = !form;
    if (!form) {
      const focused = document.activeElement?.getAttribute("name");
      form = filters(query, run);
      fill(main, heading, form, rows, h("div", "bar", status, buttons));
      const field = focused && form.elements.namedItem(focused);
      if (field instanceof HTMLElement) field.focus();
    }
    const showRows = (/** @type {Attempt[]} */ found) => {
      const headings = [run ? "Prompt" : "Started", "Request", "Reply", "Outcome", "Scores"];
      const made = found.map((attempt, at) => row(attempt, run, list, from + at + 1));
      patch(rows, table(headings, h("tbody", "", made)));
    };
    const wanted = { cursor: query.get("cursor"), most: PAGE_SIZE };
    const { attempts, next } = await list.read(wanted, signal, isFirst ? showRows : undefined);
    list.forgetTotal();

    if (attempts.length > 0) showRows(attempts);
    else patch(rows, h("p", "soft", "No attempt matches."));
    const rest = run?.state === "running" ? " so far" : ", and there are no more";
    patch(status, `${attempts.length} shown${next ? "" : rest}.`);
    const button = (/** @type {string} */ label, cursor = "", from = "") =>
      h("a", { className: "button", href: address(query, { cursor, from }) }, label);
    patch(
      buttons,
      query.has("cursor") && button("First page"),
      next && button("Next page", next, String(from + attempts.length)),
    );
    // A finished run can still be retried or scored.
    return true;
  };
  await (id ? follow(`api/v1/runs/${id}`, signal, show) : show(undefined));
}

/**
 * This page's address with some filters changed. An empty value removes one.
 * @param {URLSearchParams} query
 * @param {Record<string, string>} changes
 */
function address(query, changes) {
  const all = { ...Object.fromEntries(query), cursor: "", from: "", ...changes };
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
    .filter(([name]) => !PLACE.includes(name) && !fields.some((field) => field.name === name))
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
 * @param {List} list
 * @param {number} at its place in the list
 */
function row(attempt, run, list, at) {
  const { pattern } = list;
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
    run && run.repeats > 1 && `repeat ${attempt.repeat_index + 1}`,
    attempt.turn > 1 && `turn ${attempt.turn}`,
  ];
  // A match may be in a value that the row has no other reason to show.
  const elsewhere = (/** @type {Piece[]} */ pieces, /** @type {(string | null)[]} */ shown) => {
    if (!pattern || shown.some((text) => text?.match(pattern))) return undefined;
    const values = pieces.flatMap(({ role, original_value_data_type: type, ...piece }) =>
      [piece.original_value, piece.converted_value].map((text) => ({
        text,
        name: type === "text" ? role : type,
      })),
    );
    const found = values.find(({ text }) => text.match(pattern));
    return found && [h("small", "", reveal(`in ${found.name}:`)), excerpt(found.text, pattern)];
  };
  return linkedRow(
    attempt.id,
    h(
      "td",
      "nowrap",
      h("a", { href: list.linkTo(attempt, at) }, place),
      h("small", "", reveal(about.filter(Boolean).join(" · "))),
    ),
    h(
      "td",
      "wide",
      excerpt(original, pattern),
      converted !== original && excerpt(converted, pattern, "soft"),
      elsewhere(attempt.prepended, [original, converted]),
    ),
    h(
      "td",
      "wide",
      excerpt(reply, pattern),
      attempt.error_message && excerpt(attempt.error_message, pattern, "soft"),
      elsewhere(attempt.response, [reply, attempt.error_message]),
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
  const [match] = matches(text, pattern);
  const start = match ? Math.max(0, match.start - BEFORE_A_MATCH) : 0;
  const end = match ? match.end + AFTER_A_MATCH : EXCERPT;
  const part = (start > 0 ? "…" : "") + cut(text, start, end) + (end < text.length ? "…" : "");
  return h(
    "div",
    `text ${className} ${match ? "whole" : ""}`,
    marked(part, matches(part, pattern)),
  );
}
