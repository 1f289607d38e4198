// The way from a conversation back to its list, and to the attempts beside it there.

import { h, patch } from "./dom.js";
import { number } from "./parts.js";

/**
 * Fills itself in as the host answers. `j` and `k` step.
 * @param {import("./list.js").List} list
 * @param {string} id of the attempt that is shown
 * @param {number} at its place in the list, from 1
 * @param {AbortSignal} signal
 */
export function steps(list, id, at, signal) {
  const bar = h("span", "steps");
  const beside = async (/** @type {-1 | 1} */ step) => {
    const { attempts } = await list.read({ cursor: id, most: 1, backwards: step < 0 }, signal);
    return attempts[0] && list.linkTo(attempts[0], Math.max(1, at + step));
  };
  const [previous, next] = [beside(-1), beside(1)];
  /** @type {{previous?: string, next?: string, total?: number}} */
  const known = {};
  const show = (/** @type {typeof known} */ more) => {
    const { previous, next, total } = Object.assign(known, more);
    const place = `${number(at)} of ${total === undefined ? "…" : number(total)}`;
    const step = (/** @type {string} */ href, /** @type {string} */ rel, key = "", name = "") =>
      h("a", { className: "button", href, rel, title: `Key: ${key}`, id: rel }, name);
    patch(
      bar,
      h("a", { className: "button", href: `#${list.address}` }, `List (${place})`),
      previous && step(previous, "prev", "k", "Previous"),
      next && step(next, "next", "j", "Next"),
    );
  };
  show({});
  // A fault here shows in the page's own request too.
  Promise.allSettled([
    previous.then((previous) => show({ previous })),
    next.then(async (next) => {
      show({ next });
      show({ total: await list.total(next ? at + 1 : at, signal) });
    }),
  ]);
  onKeys(signal, async (key) => {
    const address = await { j: next, k: previous }[key]?.catch(() => undefined);
    if (address && !signal.aborted) location.hash = address;
  });
  return bar;
}

/**
 * Gives `act` each plain key that is pressed outside a field.
 * @param {AbortSignal} signal
 * @param {(key: string, isHeld: boolean) => void} act
 */
export function onKeys(signal, act) {
  /** @param {KeyboardEvent} event */
  const listen = ({ key, repeat, target, ctrlKey, metaKey, altKey }) => {
    const isInField = target instanceof Element && target.closest("input, select");
    if (!(ctrlKey || metaKey || altKey || isInField)) act(key.toLowerCase(), repeat);
  };
  addEventListener("keydown", listen, { signal });
}
