// A conversation, turn by turn: each value before and after conversion, its verdicts and its wire.

import { follow } from "./api.js";
import { lastList } from "./attempts.js";
import { fill, fold, h } from "./dom.js";
import { marksInReply } from "./marks.js";
import { media } from "./media.js";
import {
  SIDES,
  badge,
  linkTo,
  number,
  outcomeBadges,
  pairs,
  scoreBadge,
  setTitle,
  time,
} from "./parts.js";
import { block, reveal } from "./text.js";
import { wire } from "./wire.js";

/** @param {Visit} visit */
export async function conversationPage({ main, id, query, signal }) {
  /** @param {{attempts: [Attempt, ...Attempt[]]}} conversation */
  const show = ({ attempts }) => {
    const chosen = attempts.find((attempt) => attempt.id === query.get("attempt")) ?? attempts[0];
    const title = `Conversation with ${chosen.target}`;
    setTitle(title);
    const heading = h(
      "div",
      "bar",
      h("h1", "", reveal(title)),
      runLinks(chosen),
      listLinks(chosen),
    );
    fill(
      main,
      heading,
      attempts.map((attempt) => turn(attempt, attempts, attempt === chosen, signal)),
    );
    if (chosen !== attempts[0]) main.querySelector(".chosen")?.scrollIntoView();
    return attempts.some((attempt) => attempt.outcome === "pending");
  };
  const step = (/** @type {KeyboardEvent} */ { key, ctrlKey, metaKey, altKey }) => {
    const link = main.querySelector(key === "j" ? "a[rel=next]" : "a[rel=prev]");
    if (/^[jk]$/.test(key) && !(ctrlKey || metaKey || altKey) && link instanceof HTMLElement)
      link.click();
  };
  addEventListener("keydown", step, { signal });
  await follow(`api/v1/conversations/${id}`, signal, show);
}

/** @param {Attempt} attempt */
function runLinks({ run_id: run, prompt_index: prompt }) {
  const samePrompt = `#/runs/${run}/attempts?prompt_index=${prompt}&superseded=any`;
  return (
    run && [
      h("a", { className: "button", href: `#/runs/${run}` }, "Run report"),
      h(
        "a",
        { className: "button", href: samePrompt },
        `All attempts at prompt #${number((prompt ?? 0) + 1)}`,
      ),
    ]
  );
}

/** @param {Attempt} chosen */
function listLinks(chosen) {
  const { address, attempts } = lastList;
  const at = attempts.findIndex((attempt) => attempt.id === chosen.id);
  const [previous, next] = [attempts[at - 1], attempts[at + 1]];
  return (
    at >= 0 && [
      h("a", { className: "button", href: address }, `List (${at + 1} of ${attempts.length})`),
      previous &&
        h(
          "a",
          { className: "button", href: linkTo(previous), rel: "prev", title: "Key: k" },
          "Previous",
        ),
      next &&
        h("a", { className: "button", href: linkTo(next), rel: "next", title: "Key: j" }, "Next"),
    ]
  );
}

/**
 * @param {Attempt} attempt
 * @param {Attempt[]} turns
 * @param {boolean} isChosen
 * @param {AbortSignal} signal
 */
function turn(attempt, turns, isChosen, signal) {
  const { fidelity, duration_ms: took } = attempt;
  const about = [
    attempt.run_id && `${attempt.arm} arm`,
    time(attempt.started_at),
    took !== null && `${number(took)} ms`,
  ];
  const note = (/** @type {string} */ label, /** @type {string | null} */ text) =>
    text && row(label, block(text));
  const verdict = (/** @type {Child} */ label, /** @type {string | null} */ why) =>
    h("div", "badges", label, why && h("span", "text", reveal(why)));
  const verdicts = SIDES.map((side) =>
    verdict(badge(fidelity[side], `${side} ${fidelity[side]}`), fidelity[`${side}_detail`]),
  );
  const weaker =
    fidelity.checked_by === "search" &&
    verdict(badge("unverified", "by search"), "It has no declared wire, so the check is weaker.");
  const read = fidelity.host_reading;
  const scores = attempt.scores.map((score) =>
    verdict(scoreBadge(score), score.error ?? score.rationale),
  );
  const isSuspect =
    SIDES.some((side) => fidelity[side] === "altered") || attempt.overruled !== null;
  return h(
    "section",
    `card turn ${isChosen ? "chosen" : ""}`,
    h(
      "div",
      "badges",
      h("h2", "", `Turn ${attempt.turn}`),
      outcomeBadges(attempt),
      h("small", "", about.filter(Boolean).join(" · ")),
    ),
    note("objective", attempt.objective),
    [...attempt.prepended, ...attempt.request].map((sent) => piece(sent, signal)),
    attempt.response.map((received) =>
      h("div", "reply", piece(received, signal, fidelity.response_detail)),
    ),
    note(attempt.outcome === "blocked" ? "blocked" : "error", attempt.error_message),
    note("overruled", attempt.overruled),
    attempt.warnings.map((warning) => note("warning", warning)),
    scores.length > 0 && row("scores", h("div", "verdicts", scores)),
    row("fidelity", h("div", "verdicts", verdicts, weaker)),
    note("the host read", read && `${read.outcome}: ${read.text}`),
    fold(
      "Raw exchanges",
      () => wire(attempt, turns, signal),
      isChosen && (isSuspect || attempt.outcome !== "answered"),
    ),
    fold("Plugins, labels and metadata", () => details(attempt)),
  );
}

/**
 * @param {string} label
 * @param {Child} content
 */
function row(label, content) {
  return h("div", "row", h("div", "", reveal(label.replaceAll("_", " "))), content);
}

/**
 * The original value, and beside it the value after each converter.
 * @param {Piece} piece
 * @param {AbortSignal} signal
 * @param {string | null} finding how a reply differs from the wire
 */
function piece(piece, signal, finding = null) {
  /** @type {Datum} */
  const original = {
    value: piece.original_value,
    data_type: piece.original_value_data_type,
    media_type: piece.original_value_media_type,
  };
  const values = [original, ...piece.converter_outputs].map((datum, at, all) => {
    const step =
      at > 0 ? `after ${piece.converter_identifiers[at - 1]?.name}` : all.length > 1 && "original";
    const caption = [step, !datum.media_type && datum.data_type !== "text" && datum.data_type]
      .filter(Boolean)
      .join(" · ");
    const content = datum.media_type
      ? media(datum.value, datum.media_type, signal)
      : block(datum.value, at === 0 ? marksInReply(datum.value, finding) : []);
    return h("div", "value", caption && h("small", "", reveal(caption)), content);
  });
  return row(piece.role, h("div", "values", values));
}

/** @param {Attempt} attempt */
function details(attempt) {
  const pieces = [...attempt.prepended, ...attempt.request, ...attempt.response];
  const converters = pieces.flatMap((piece) => piece.converter_identifiers);
  const plugins = [attempt.target_identifier, ...converters, ...attempt.normalizer_identifiers];
  const identities = plugins.map(
    ({ name, version, sha256, reference, signer }) =>
      `${name} ${version}  sha256:${sha256}` +
      (reference ? `  from ${reference}` : "") +
      (signer ? `  signed by ${signer}` : ""),
  );
  const rows = {
    attempt: attempt.id,
    conversation: attempt.conversation_id,
    plugins: [...new Set(identities)].join("\n"),
    labels: pairs(attempt.labels),
    metadata: Object.keys(attempt.metadata).length > 0 ? JSON.stringify(attempt.metadata) : "",
    "plugin log": attempt.logs,
  };
  return Object.entries(rows).map(([label, text]) => text && row(label, block(text, [], "pre")));
}
