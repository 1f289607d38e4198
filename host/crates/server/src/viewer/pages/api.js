// Asks the host, with the token.

const POLL_MS = 1000;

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

const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MS));

/**
 * Waits for a server that does not answer. Every request of the viewer is safe to repeat.
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @param {RequestInit} [options]
 */
export async function request(path, signal, options) {
  const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
  const token = sessionStorage.getItem("token") ?? "";
  if (!/^[!-~]+$/.test(token)) return refused();
  const headers = { authorization: `Bearer ${token}` };
  for (;;) {
    const response = await fetch(path, { ...options, signal, headers }).catch(() => undefined);
    signal?.throwIfAborted();
    trouble.textContent = response ? "" : "The server does not answer; trying again";
    if (response?.status === 401) return refused();
    if (response?.ok) return response;
    if (response) throw new Error((await response.json()).error.message);
    await pause();
  }
}

/** @returns {never} */
function refused() {
  dispatchEvent(new Event("unauthorized"));
  throw new Error("The token is missing or wrong.");
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} signal
 */
export async function post(path, body, signal) {
  await request(path, signal, { method: "POST", body: JSON.stringify(body) });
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
 * @param {(answer: T) => boolean | Promise<boolean>} show
 */
export async function follow(path, signal, show) {
  const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
  const read = async () => (await request(path, signal)).text();
  let shown = await read();
  let isLive = await show(JSON.parse(shown));
  while (isLive && !signal.aborted) {
    await pause();
    if (document.hidden) continue;
    let latest = shown;
    try {
      latest = await read();
    } catch (error) {
      signal.throwIfAborted();
      trouble.textContent = error instanceof Error ? error.message : String(error);
    }
    if (latest !== shown) isLive = await show(JSON.parse((shown = latest)));
  }
}
