/**
 * HTTP through the host, which checks the grant, attaches the key and records the exchange.
 * Every call here blocks until it has its result.
 */

import { Failure, excerpt } from "./failure.js";
import { host } from "./host.js";
import { checkedText } from "./text.js";

/** @import { HeaderList } from "./host.js" */

/** What to give a client library as its key. The host puts the real one in its place. */
export const PLACEHOLDER_KEY = "witwire-placeholder-key";

/**
 * Posts JSON and returns the JSON of a successful response. Any other status, a body that is not
 * JSON and a top-level `error` are failures.
 * @param {string} url
 * @param {unknown} json
 * @param {Record<string, string>} [headers]
 */
export function postJson(url, json, headers) {
  const document = request("POST", url, { headers, json }).success().json();
  if (document?.error != null && document.error !== false) throw Failure.fromError(document);
  return document;
}

/**
 * The string at a JSON pointer such as `/choices/0/text`. Anything else there is a failure, which
 * keeps a missing reply apart from an empty one.
 * @param {any} document
 * @param {string} pointer
 */
export function textAt(document, pointer) {
  let value = document;
  for (const step of pointer.split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    value = typeof value === "object" ? value?.[key] : undefined;
  }
  if (typeof value === "string") return value;
  const body = excerpt(new TextEncoder().encode(JSON.stringify(document)));
  throw new Failure("bad_response", `the response has no text at ${pointer}: ${body}`);
}

/**
 * Sends one request, with `json` or `body`. Any status is a response; see `success`.
 * @param {string} method
 * @param {string} url
 * @param {{headers?: Record<string, string>, json?: unknown, body?: string | Uint8Array}} [parts]
 */
export function request(method, url, { headers = {}, json, body = "" } = {}) {
  const pairs = Object.entries(headers);
  if (json !== undefined) {
    body = JSON.stringify(json);
    if (!pairs.some(([name]) => name.toLowerCase() === "content-type")) {
      pairs.push(["content-type", "application/json"]);
    }
  }
  if (!(body instanceof Uint8Array)) body = new TextEncoder().encode(checkedText(body, "the body"));
  const response = host.fetch(method, url, pairs, body);
  return new HttpResponse(response.status, response.headers, response.chunks);
}

/**
 * Parses what a service sent. Anything but JSON is a `bad_response` that quotes its start.
 * Half of a surrogate pair, as in a reply that was cut inside an emoji, becomes U+FFFD.
 * @param {string} text
 */
export function parseJson(text) {
  /** @type {(key: string, value: unknown) => unknown} */
  const whole = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  try {
    return JSON.parse(text.replace(/^\ufeff/, ""), /\\ud[89a-f]/i.test(text) ? whole : undefined);
  } catch (error) {
    const start = excerpt(new TextEncoder().encode(text));
    throw new Failure("bad_response", `the response is not JSON (${error}): ${start}`);
  }
}

/** One server-sent event. */
export class ServerEvent {
  /**
   * @param {string | undefined} name Its `event` field.
   * @param {string} data Its `data` lines, joined by line feeds.
   */
  constructor(name, data) {
    this.name = name;
    this.data = data;
  }

  /** The data as JSON. */
  json() {
    return parseJson(this.data);
  }
}

/** A response whose head has arrived. Its body can be read once. */
export class HttpResponse {
  /**
   * @param {number} status
   * @param {HeaderList} headers
   * @param {IterableIterator<Uint8Array>} chunks
   */
  constructor(status, headers, chunks) {
    this.status = status;
    this.headers = headers;
    /** The parts of the body as they arrive. A cut connection is a failure. */
    this.chunks = chunks;
  }

  /**
   * The first header of that name, in any letter case.
   * @param {string} name
   */
  header(name) {
    return this.headers.find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
  }

  /** The response if its status is 2xx. Any other throws `Failure.fromStatus`. */
  success() {
    if (this.status >= 200 && this.status < 300) return this;
    throw Failure.fromStatus(this.status, this.bytes());
  }

  /** The rest of the body. */
  bytes() {
    const chunks = [...this.chunks];
    const body = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
    let offset = 0;
    for (const chunk of chunks) {
      body.set(chunk, offset);
      offset += chunk.length;
    }
    return body;
  }

  /** The body as UTF-8 text. */
  text() {
    return [...decoded(this.chunks)].join("");
  }

  /** The body as JSON. */
  json() {
    return parseJson(this.text());
  }

  /** The lines of the body, without the LF, CRLF or CR that ends each. */
  *lines() {
    let [line, afterCr] = ["", false];
    for (const text of decoded(this.chunks)) {
      if (!text) continue;
      const parts = text.slice(afterCr && text.startsWith("\n") ? 1 : 0).split(/\r\n|\r|\n/);
      afterCr = text.endsWith("\r");
      parts[0] = line + parts[0];
      line = parts.pop() ?? "";
      yield* parts;
    }
    if (line) yield line;
  }

  /** The body as server-sent events. A last event that lacks its blank line is still given. */
  *events() {
    let name;
    let data = [];
    for (const raw of this.lines()) {
      const line = raw.replace(/^\ufeff+/, "");
      const [field] = line.split(":", 1);
      const value = line.slice(field.length + 1).replace(/^ /, "");
      if (field === "data") data.push(value);
      if (field === "event") name = value;
      if (line) continue;
      if (data.length > 0) yield new ServerEvent(name, data.join("\n"));
      name = undefined;
      data = [];
    }
    if (data.length > 0) yield new ServerEvent(name, data.join("\n"));
  }
}

/** @param {Iterable<Uint8Array>} chunks */
function* decoded(chunks) {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  /** @type {(chunk: Uint8Array, stream: boolean) => string} */
  const decode = (chunk, stream) => {
    try {
      return decoder.decode(chunk, { stream });
    } catch {
      throw new Failure("bad_response", "the response is not UTF-8");
    }
  };
  for (const chunk of chunks) yield decode(chunk, true);
  yield decode(new Uint8Array(), false);
}
