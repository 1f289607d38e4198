/** Imported before the plugin, to turn a bare trap or a library's error into one that explains. */

import { Failure } from "../failure.js";

let building = true;

/** Ends the part that runs once, during the build, and whose memory every call starts from. */
export function finishBuilding() {
  building = false;
}

/** @type {(owner: any, name: string) => void} */
function refuseWhileBuilding(owner, name) {
  const draw = owner[name].bind(owner);
  owner[name] = (/** @type {unknown[]} */ ...parts) => {
    if (building) throw new Error(`${name}() at import never changes; call it inside a function`);
    return draw(...parts);
  };
}

refuseWhileBuilding(Math, "random");
refuseWhileBuilding(crypto, "getRandomValues");
refuseWhileBuilding(crypto, "randomUUID");

/**
 * What a library's exception stands for: why the last request by `fetch` failed, if it did.
 * @type {{failure: Failure | undefined, isAllowed: boolean}}
 */
export const traffic = { failure: undefined, isAllowed: false };

/** @type {Map<string, unknown>} */
const unanswered = new Map();
const standardFetch = globalThis.fetch;

globalThis.fetch = async (resource, options) => {
  if (building || !traffic.isAllowed) {
    throw new Failure("denied", "`fetch` is only for targets, during a call from the host");
  }
  const given = resource instanceof Request ? resource : { method: "GET", url: resource };
  const route = `${options?.method ?? given.method} ${given.url}`;
  // A library's own second try gets the first one's error, as only the host retries.
  if (unanswered.has(route)) throw unanswered.get(route);
  traffic.failure = undefined;
  try {
    const response = await standardFetch(resource, options);
    if (response.status < 400) return response;
    const { status, statusText, headers } = response;
    const body = new Uint8Array(await response.arrayBuffer());
    traffic.failure = Failure.fromStatus(status, body);
    return new Response(body, { status, statusText, headers });
  } catch (error) {
    unanswered.set(route, error);
    throw error;
  }
};
