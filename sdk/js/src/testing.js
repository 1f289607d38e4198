/** Runs a plugin in an ordinary unit test, with no build and no network. */

import { host } from "./host.js";
import { Reply } from "./message.js";

export { seededRandom } from "./random.js";

/**
 * From now on, answers `http`, `fetch` and `model` from lists, and keeps `session` values.
 * @param {{responses?: [number, unknown][], answers?: string[]}} [script] A response is a status
 *   and a body: a Uint8Array as it is, and anything else as JSON.
 */
export function fakeHost({ responses = [], answers = [] } = {}) {
  /** @type {{method: string, url: string, headers: [string, string][], body: string}[]} */
  const sent = [];
  /** @type {import("./message.js").Message[][]} */
  const asked = [];
  /** @type {Map<string, string>} */
  const session = new Map();

  host.fetch = (method, url, headers, body) => {
    const response = responses[sent.length];
    if (!response) throw new Error(`fakeHost has no response left for ${method} ${url}`);
    sent.push({ method, url, headers, body: new TextDecoder().decode(body) });
    const [status, given] = response;
    if (given instanceof Uint8Array) return { status, headers: [], chunks: [given].values() };
    const chunks = [new TextEncoder().encode(JSON.stringify(given))].values();
    return { status, headers: [["content-type", "application/json"]], chunks };
  };
  globalThis.fetch = async (resource, options) => {
    const request = new Request(resource, options);
    const body = new Uint8Array(await request.arrayBuffer());
    const { chunks, ...head } = host.fetch(request.method, request.url, [...request.headers], body);
    return new Response(new Uint8Array(chunks.next().value), head);
  };
  host.ask = (conversation) => {
    if (asked.length === answers.length) throw new Error("fakeHost has no answer left");
    asked.push(conversation);
    return new Reply(answers[asked.length - 1]);
  };
  host.sessionGet = (key) => session.get(key);
  host.sessionSet = (key, value) => session.set(key, value);
  return { sent, asked, session };
}
