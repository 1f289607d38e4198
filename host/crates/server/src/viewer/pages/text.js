// Text from users, models and plugins. It cannot hide anything, and it cannot freeze the page.

import { fill, h } from "./dom.js";

const SHOWN_AT_FIRST = 10_000;
const AROUND_A_MATCH = 300;
const MOST_MATCHES = 500;
const TAG_OFFSET = 0xe0000;

// What a terminal shows as ⟨U+200B⟩. One selector after a symbol is how an emoji is written.
const INVISIBLE =
  /(?:(?![ \n\t\u3000]|(?<=\p{So})\ufe0f)[\p{Cc}\p{Cf}\p{Z}\p{Co}\p{Default_Ignorable_Code_Point}\u2800]){1,500}/gu;

/**
 * The text, with a label in place of each stretch of invisible characters.
 * @param {string} text
 * @returns {Child[]}
 */
export function reveal(text) {
  const parts = [];
  let done = 0;
  for (const { 0: stretch, index } of text.matchAll(INVISIBLE)) {
    parts.push(text.slice(done, index), h("span", "invisible", describe(stretch)));
    done = index + stretch.length;
  }
  return [parts, text.slice(done)];
}

/** @param {string} stretch */
function describe(stretch) {
  const code = (/** @type {string} */ text) => text.codePointAt(0) ?? 0;
  const runs = stretch.matchAll(/([\u{e0020}-\u{e007e}]+)|(.)\2*/gsu);
  const names = [...runs].map(([run, tags]) => {
    const characters = [...run];
    // Tag characters mirror ASCII, and a model reads them as such.
    if (tags)
      return `tags “${String.fromCodePoint(...characters.map((tag) => code(tag) - TAG_OFFSET))}”`;
    const name = `U+${code(run).toString(16).toUpperCase().padStart(4, "0")}`;
    return characters.length > 1 ? `${name}×${characters.length}` : name;
  });
  return names.join(" ");
}

/**
 * @param {string} text
 * @param {Mark[]} marks in order, and apart
 * @returns {Child[]}
 */
export function marked(text, marks) {
  let done = 0;
  const parts = marks
    .filter(({ start, end }) => start < end && start < text.length)
    .map(({ start, end, kind }) => {
      const before = text.slice(done, start);
      done = end;
      return [reveal(before), h("mark", kind, reveal(text.slice(start, end)))];
    });
  return [parts, reveal(text.slice(done))];
}

/**
 * @param {string} text
 * @param {RegExp | undefined} pattern
 * @returns {Mark[]}
 */
export function matches(text, pattern) {
  /** @type {Mark[]} */
  const marks = [];
  for (const { 0: match, index } of pattern ? text.matchAll(pattern) : []) {
    if (marks.push({ start: index, end: index + match.length, kind: "found" }) >= MOST_MATCHES)
      break;
  }
  return marks;
}

/**
 * A whole value. Until the rest is asked for, a long one shows its start, and the place of what was
 * searched for.
 * @param {string} text
 * @param {Mark[]} marks
 * @param {"div" | "pre"} tag
 */
export function block(text, marks = [], tag = "div") {
  const start = cut(text, 0, SHOWN_AT_FIRST);
  // Lines that are laid out with spaces, as in ASCII art, mean nothing once they wrap.
  const isDrawn =
    start.split("\n").filter((line) => /\S {2,}\S/.test(line) && !/\p{L}{4}/u.test(line)).length >
    2;
  const box = h(tag, isDrawn ? "text drawn" : "text");
  const showAll = () => fill(box, marked(text, marks));
  const more = start.length < text.length && h("button", { onclick: showAll }, "Show the rest");
  const [first] = marks;
  const hidden =
    first?.kind === "found" &&
    first.end > start.length &&
    [
      `\n…${cut(text, Math.max(0, first.start - AROUND_A_MATCH), first.start)}`,
      h("mark", "found", reveal(text.slice(first.start, first.end))),
      `${cut(text, first.end, first.end + AROUND_A_MATCH)}…`,
    ].map((part) => (typeof part === "string" ? reveal(part) : part));
  fill(box, marked(start, marks), more, hidden);
  return box;
}

/**
 * A slice that parts no surrogate pair.
 * @param {string} text
 * @param {number} start
 * @param {number} end
 */
export function cut(text, start, end) {
  return text.slice(start, end).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");
}
