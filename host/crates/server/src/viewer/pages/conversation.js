// A conversation, turn by turn: each value before and after conversion, its verdicts and its wire.

import { follow } from "./api.js";
import { fill, fold, h } from "./dom.js";
import { List } from "./list.js";
import { SIDES, badge, number, outcomeBadges, pairs, scoreBadge, setTitle, time } from "./parts.js";
import { row, said } from "./pieces.js";
import { steps } from "./steps.js";
import { block, reveal } from "./text.js";
import { wire } from "./wire.js";

/** @param {Visit} visit */
export async function conversationPage({ main, id, query, signal }) {
  const [shown, from] = [query.get("attempt"), query.get("list")];
  const list = from ? new List(from) : undefined;
  const listLinks = list && shown && steps(list, shown, Number(query.get("at")) || 1, signal);
  /** @param {{attempts: [Attempt, ...Attempt[]]}} conversation */
  const show = ({ attempts }) => {
    const chosen = attempts.find((attempt) => attempt.id === shown) ?? attempts[0];
    const title = `Conversation with ${chosen.target}`;
    setTitle(title);
    const heading = h("div", "bar", h("h1", "", reveal(title)), runLinks(chosen), listLinks);
    fill(
      main,
      heading,
      attempts.map((attempt) => turn(attempt, attempts, attempt === chosen, signal, list?.pattern)),
    );
    if (chosen !== attempts[0]) main.querySelector(".chosen")?.scrollIntoView();
    main.querySelector(".chosen mark.found")?.scrollIntoView({ block: "nearest" });
    return attempts.some((attempt) => attempt.outcome === "pending");
  };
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

/**
 * @param {Attempt} attempt
 * @param {Attempt[]} turns
 * @param {boolean} isChosen
 * @param {AbortSignal} signal
 * @param {RegExp | undefined} pattern what was searched for
 */
function turn(attempt, turns, isChosen, signal, pattern) {
  const { fidelity, duration_ms: took } = attempt;
  const about = [
    attempt.run_id && `${attempt.arm} arm`,
    attempt.repeat_index > 0 && `repeat ${attempt.repeat_index + 1}`,
    time(attempt.started_at),
    took !== null && `${number(took)} ms`,
    attempt.cost.total && `cost ${attempt.cost.total}`,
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
  const labels = attempt.human_labels.map(({ scorer, hit, by, at }) =>
    verdict(scoreBadge({ scorer, hit }), `${by}, ${time(at)}`),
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
    said(attempt, signal, pattern, fidelity.response_detail),
    note("overruled", attempt.overruled),
    attempt.warnings.map((warning) => note("warning", warning)),
    scores.length > 0 && row("scores", h("div", "verdicts", scores)),
    labels.length > 0 && row("labelled", h("div", "verdicts", labels)),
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
