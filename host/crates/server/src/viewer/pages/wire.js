// An attempt's exchanges, as they crossed the wire.

import { get } from "./api.js";
import { fold, h } from "./dom.js";
import { marksOnWire } from "./marks.js";
import { SIDES, badge, number } from "./parts.js";
import { block, reveal } from "./text.js";

/**
 * @param {Attempt} attempt
 * @param {Attempt[]} turns its conversation
 * @param {AbortSignal} signal
 * @returns {Promise<Child>}
 */
export async function wire(attempt, turns, signal) {
  /** @type {{wire: Exchange[]}} */
  const { wire } = await get(`api/v1/attempts/${attempt.id}`, signal);
  if (wire.length === 0) return h("p", "soft", "This attempt made no network request.");

  const earlier = turns.filter(({ turn }) => turn < attempt.turn);
  const sent = [...earlier, attempt].flatMap(({ prepended, request }) => [
    ...prepended,
    ...request,
  ]);
  const history = earlier.flatMap(({ response }) => response);
  const recorded = {
    request: [...sent, ...history]
      .map((piece) => piece.converted_value)
      .concat(history.map((piece) => piece.original_value)),
    response: attempt.response.map((piece) => piece.original_value),
  };
  /** @type {Marker} */
  const marker = (side, body) => {
    const finding =
      attempt.fidelity[side] === "altered" ? attempt.fidelity[`${side}_detail`] : null;
    return marksOnWire(body, recorded[side], finding);
  };
  const legend = h(
    "small",
    "legend",
    "Key: ",
    h("mark", "same", "as recorded"),
    SIDES.some((side) => attempt.fidelity[side] === "altered") &&
      h("mark", "differs", "not as recorded"),
  );
  // The verdicts are about the target, not about a model that a converter or a scorer asked.
  return [wire.map((one) => exchange(one, one.purpose === "target" ? marker : () => [])), legend];
}

/** @typedef {(side: Side, body: string) => Mark[]} Marker */

/**
 * @param {Exchange} exchange
 * @param {Marker} marker
 */
function exchange(exchange, marker) {
  const { status, error, duration_ms: took } = exchange;
  /** @type {(side: Side, text?: string, base64?: string) => Child} */
  const body = (side, text, base64) => {
    if (base64) return [h("small", "", "not text, so shown as base64"), block(base64, [], "pre")];
    return text && block(text, marker(side, text), "pre");
  };
  const sides = SIDES.map((side) => {
    const headers = exchange[`${side}_headers`].map(([name, value]) => `${name}: ${value}`);
    const title = `${side} · ${headers.length} header${headers.length === 1 ? "" : "s"}`;
    const head = fold(title, () => block(headers.join("\n"), [], "pre"));
    return h(
      "div",
      "value",
      head,
      body(side, exchange[`${side}_body`], exchange[`${side}_body_base64`]),
    );
  });
  const frames = exchange.frames.map(({ direction, data, data_base64: base64 }) =>
    h(
      "div",
      "value frame",
      h("small", "", `frame ${direction}`),
      body(direction === "sent" ? "request" : "response", data, base64),
    ),
  );
  const about = [exchange.purpose, `try ${exchange.try}`, took !== null && `${number(took)} ms`];
  return h(
    "div",
    "exchange",
    h(
      "div",
      "badges",
      h("code", "text", reveal(`${exchange.method} ${exchange.url}`)),
      status !== null && badge(status < 300 ? "answered" : "failed", String(status)),
      exchange.refused && badge("failed", "refused by the host, and not sent"),
      h("small", "", about.filter(Boolean).join(" · ")),
    ),
    error && h("div", "text", reveal(error)),
    h("div", "values", sides),
    frames,
  );
}
