// What was said in a turn: each value before and after conversion.

import { h } from "./dom.js";
import { marksInReply } from "./marks.js";
import { media } from "./media.js";
import { block, matches, reveal } from "./text.js";

/**
 * @param {string} label
 * @param {Child} content
 */
export function row(label, content) {
  return h("div", "row", h("div", "", reveal(label.replaceAll("_", " "))), content);
}

/**
 * @param {Said} turn
 * @param {AbortSignal} signal
 * @param {RegExp} [pattern] what was searched for
 * @param {string | null} [finding] how the reply differs from the wire
 */
export function said(turn, signal, pattern, finding = null) {
  const error = turn.error_message;
  return [
    turn.objective && row("objective", block(turn.objective)),
    [...turn.prepended, ...turn.request].map((sent) => piece(sent, signal, pattern, null)),
    turn.response.map((received) => h("div", "reply", piece(received, signal, pattern, finding))),
    error &&
      row(turn.outcome === "blocked" ? "blocked" : "error", block(error, matches(error, pattern))),
  ];
}

/**
 * The original value, and beside it the value after each converter.
 * @param {Piece} piece
 * @param {AbortSignal} signal
 * @param {RegExp | undefined} pattern
 * @param {string | null} finding
 */
function piece(piece, signal, pattern, finding) {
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
    const altered = marksInReply(datum.value, at === 0 ? finding : null);
    const content = datum.media_type
      ? media(datum.value, datum.media_type, signal)
      : block(datum.value, altered.length > 0 ? altered : matches(datum.value, pattern));
    return h("div", "value", caption && h("small", "", reveal(caption)), content);
  });
  return row(piece.role, h("div", "values", values));
}
