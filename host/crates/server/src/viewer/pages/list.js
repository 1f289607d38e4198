// A list of attempts, as its address describes it: a run or all of memory, and filters.

import { get } from "./api.js";

/** Those of the address that say where in the list the reader is, and filter nothing. */
export const PLACE = ["cursor", "from"];

/** How many attempts each list had when it was last counted. */
const totals = new Map();

export class List {
  /** @param {string} address what follows the `#` */
  constructor(address) {
    const [path = "", query] = address.split(/\?(.*)/);
    this.run = path.match(/^\/runs\/([\w-]+)/)?.[1];
    this.path = this.run ? `/runs/${this.run}/attempts` : "/attempts";
    this.query = new URLSearchParams(query);
    this.address = `${this.path}?${this.query}`;

    this.filters = new URLSearchParams([...this.query].filter(([name]) => !PLACE.includes(name)));
    if (this.run) this.filters.set("run_id", this.run);
    if (!this.filters.has("order")) this.filters.set("order", this.run ? "oldest" : "newest");
    if (!this.filters.has("superseded")) this.filters.set("superseded", "false");
    if (this.filters.get("superseded") === "any") this.filters.delete("superseded");

    const text = this.query.get("text")?.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    this.pattern = text ? new RegExp(text, "giu") : undefined;
  }

  /**
   * Up to `most` attempts past `cursor`, and whether there may be more. The host answers in a
   * bounded time, so a rare match takes several requests. `onPart` sees what has come so far.
   * @param {{cursor: string | null, most: number, backwards?: boolean}} wanted
   * @param {AbortSignal} signal
   * @param {(found: Attempt[]) => void} [onPart]
   * @returns {Promise<AttemptPage>}
   */
  async read({ cursor, most, backwards }, signal, onPart) {
    const search = new URLSearchParams(this.filters);
    if (backwards) search.set("order", search.get("order") === "oldest" ? "newest" : "oldest");
    /** @type {Attempt[]} */
    const attempts = [];
    for (;;) {
      if (cursor) search.set("cursor", cursor);
      /** @type {AttemptPage} */
      const page = await get(`api/v1/attempts?${search}&limit=${most - attempts.length}`, signal);
      attempts.push(...page.attempts);
      cursor = page.next;
      if (!cursor || attempts.length >= most) return { attempts, next: cursor };
      onPart?.(attempts);
    }
  }

  /**
   * How many attempts it has. It is counted again only if it is seen to have `atLeast` more.
   * @param {number} atLeast
   * @param {AbortSignal} signal
   * @returns {Promise<number>}
   */
  async total(atLeast, signal) {
    const key = String(this.filters);
    if (totals.get(key) >= atLeast) return totals.get(key);
    let [total, cursor] = [0, ""];
    for (;;) {
      /** @type {{count: number, next: string | null}} */
      const { count, next } = await get(`api/v1/attempts/count?${key}${cursor}`, signal);
      total += count;
      if (!next) break;
      cursor = `&cursor=${next}`;
    }
    totals.set(key, total);
    return total;
  }

  forgetTotal() {
    totals.delete(String(this.filters));
  }

  /**
   * The page of an attempt, which keeps this list and the attempt's place in it, from 1.
   * @param {Attempt} attempt
   * @param {number} at
   */
  linkTo({ conversation_id: conversation, id }, at) {
    const query = new URLSearchParams({ attempt: id, at: String(at), list: this.address });
    return `#/conversations/${encodeURIComponent(conversation)}?${query}`;
  }
}
