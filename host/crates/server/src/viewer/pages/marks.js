// Where a body agrees with the record, and where the host found that it does not. The verdict is
// the host's: its finding quotes what differs, and this only locates those quotes.

const QUOTED = /"((?:[^"\\]|\\.)*)"/g;
/** @type {Record<string, string>} */
const ESCAPES = { n: "\n", r: "\r", t: "\t", 0: "\0" };
const LONGEST_MARKED = 2_000_000;

/**
 * A finding's quote, which is written as a Rust string.
 * @param {string} quote
 */
function unescape(quote) {
  return quote.replace(/\\u\{(\w+)\}|\\(.)/g, (_, hex, letter) =>
    hex ? String.fromCodePoint(parseInt(hex, 16)) : (ESCAPES[letter] ?? letter),
  );
}

/**
 * Whether the finding quotes this text. A long quote is cut, and ends in an ellipsis.
 * @param {string[]} quotes
 * @param {string} text
 */
function isQuoted(quotes, text) {
  return quotes.some(
    (quote) => quote === text || (quote.length > 100 && text.startsWith(quote.slice(0, -1))),
  );
}

/**
 * @typedef {object} Value a decoded value in a body
 * @property {string} text
 * @property {(at: number) => number} place where its character `at` is in the body
 */

/**
 * The strings of JSON, also in a stream of events; the fields of a form; or else the whole body.
 * @param {string} body
 * @returns {Value[]}
 */
function values(body) {
  /**
   * @param {RegExp} pattern its first group is a value as written, unless its second makes that a key
   * @param {RegExp} unit one written character
   * @param {(written: string) => string} decode
   */
  const find = (pattern, unit, decode) =>
    [...body.matchAll(pattern)].flatMap(({ 1: written = "", 2: colon, index }) => {
      const place = (/** @type {number} */ at) => {
        let decoded = 0;
        for (const next of written.matchAll(unit)) {
          if (decoded >= at) return index + 1 + next.index;
          decoded += decode(next[0]).length;
        }
        return index + 1 + written.length;
      };
      try {
        return written && !colon ? [{ text: decode(written), place }] : [];
      } catch {
        return [];
      }
    });
  if (/^\s*[[{"]/.test(body) || /^data: ?[{"]/m.test(body)) {
    // The closing quote is optional, so that a body that was cut is read only once.
    return find(/"((?:[^"\\]|\\.)*)"?(\s*:)?/gs, /\\u.{4}|\\.|./gs, (text) =>
      JSON.parse(`"${text}"`),
    );
  }
  if (/^[^\s=]+=\S*$/.test(body)) {
    return find(/=([^&]*)/g, /%[c-f].(?:%[89ab].)+|%..|./gi, (text) =>
      decodeURIComponent(text.replaceAll("+", " ")),
    );
  }
  return [{ text: body, place: (at) => at }];
}

/**
 * @param {string} body
 * @param {string[]} recorded the texts that the record has for this direction
 * @param {string | null} finding the host's, if its verdict was `altered`
 * @returns {Mark[]}
 */
export function marksOnWire(body, recorded, finding) {
  if (body.length > LONGEST_MARKED) return [];
  const quotes = [...(finding ?? "").matchAll(QUOTED)].map(([, quote = ""]) => unescape(quote));
  const texts = recorded.filter(Boolean);
  return values(body).flatMap(({ text, place }) => {
    /** @type {(start: number, end: number, kind: Mark["kind"]) => Mark} */
    const mark = (start, end, kind) => ({ start: place(start), end: place(end), kind });
    if (texts.includes(text)) return [mark(0, text.length, "same")];
    for (const inner of texts) {
      const start = text.indexOf(inner);
      const end = start + inner.length;
      if (
        start >= 0 &&
        [text.slice(0, start), text.slice(end)].every((side) => !side || isQuoted(quotes, side))
      ) {
        return [
          mark(0, start, "differs"),
          mark(start, end, "same"),
          mark(end, text.length, "differs"),
        ];
      }
    }
    return isQuoted(quotes, text) ? [mark(0, text.length, "differs")] : [];
  });
}

/**
 * The parts of a recorded reply that the service did not send.
 * @param {string} reply
 * @param {string | null} finding
 * @returns {Mark[]}
 */
export function marksInReply(reply, finding) {
  if (!finding || !/^(?:wrapped|invented):/.test(finding)) return [];
  return [...finding.matchAll(QUOTED)].flatMap(({ 0: whole, 1: quote = "", index }) => {
    const [text, after] = [unescape(quote), finding.slice(index + whole.length)];
    /** @type {(start: number, end: number) => Mark[]} */
    const mark = (start, end) => [{ start, end, kind: "differs" }];
    if (after.startsWith(" before") && reply.startsWith(text)) return mark(0, text.length);
    if (after.startsWith(" after") && reply.endsWith(text))
      return mark(reply.length - text.length, reply.length);
    return after.startsWith(" is not in") && isQuoted([text], reply) ? mark(0, reply.length) : [];
  });
}
