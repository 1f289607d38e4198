// Asks the host, with the token.

const POLL_MS = 1000;

/** The token is missing or wrong. */
export class Unauthorized extends Error {}

// The token lasts as long as the tab. A link that opens in a new one gets it from the others.
const tabs = new BroadcastChannel("witwire-token");
tabs.addEventListener("message", ({ data }) => {
  const token = sessionStorage.getItem("token");
  if (data === null && token) tabs.postMessage(token);
  if (data !== null && !token) setToken(data);
});
if (!sessionStorage.getItem("token")) tabs.postMessage(null);

/** @param {string} token */
export function setToken(token) {
  sessionStorage.setItem("token", token);
  dispatchEvent(new Event("token"));
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function request(path, signal) {
  const token = sessionStorage.getItem("token") ?? "";
  if (!/^[!-~]+$/.test(token)) throw new Unauthorized();
  const response = await fetch(path, { signal, headers: { authorization: `Bearer ${token}` } });
  if (response.status === 401) throw new Unauthorized();
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

/**
 * @template T
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(path, signal) {
  return (await request(path, signal)).json();
}

/**
 * Shows what a route answers, and again whenever that changes, until `show` returns false or the
 * reader leaves.
 * @template T
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(answer: T) => boolean} show
 */
export async function follow(path, signal, show) {
  const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
  const read = async () => (await request(path, signal)).text();
  let shown = await read();
  let isLive = show(JSON.parse(shown));
  while (isLive && !signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    let latest = shown;
    try {
      latest = await read();
      trouble.textContent = "";
    } catch (error) {
      if (signal.aborted || error instanceof Unauthorized) throw error;
      trouble.textContent = "The server does not answer; trying again";
    }
    if (latest !== shown) isLive = show(JSON.parse((shown = latest)));
  }
}
