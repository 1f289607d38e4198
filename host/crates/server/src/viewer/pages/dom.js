// Builds elements. A string only ever becomes a text node.

const SVG_TAGS = new Set(["svg", "rect", "line", "text"]);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or its classes alone
 * @param {Child[]} children
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, children);
  return element;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) parent.append(child);
  };
  parent.replaceChildren();
  add(children);
}

/** Those whose content is another page's, with that page's listeners. */
const outdated = new WeakSet();

/**
 * Has the next `patch` of `parent` keep nothing.
 * @param {Element} parent
 */
export function renew(parent) {
  outdated.add(parent);
}

/**
 * As `fill`, but it keeps the elements that are there, and with them the focus, a selection and a
 * click that is under way. One with an `id` stays that one. Listeners are not renewed.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  if (outdated.delete(parent)) return fill(parent, children);
  adopt(parent, h("div", "", children));
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function adopt(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const kind = (/** @type {Node} */ node) => node.nodeName + (node instanceof Element && node.id);
  const spare = [...old.childNodes];
  const nodes = [...fresh.childNodes].map((node) => {
    const at = spare.findIndex((it) => kind(it) === kind(node));
    const [kept] = at < 0 ? [] : spare.splice(at, 1);
    if (!kept || kept.isEqualNode(node)) return kept ?? node;
    if (kept instanceof Element && node instanceof Element) {
      for (const name of kept.getAttributeNames())
        node.hasAttribute(name) || kept.removeAttribute(name);
      for (const { name, value } of node.attributes) kept.setAttribute(name, value);
    }
    adopt(kept, node);
    return kept;
  });
  for (const node of spare) node.remove();
  nodes.forEach(
    (node, at) => node === old.childNodes[at] || old.insertBefore(node, old.childNodes[at] ?? null),
  );
}

/**
 * The elements of a report, which the host lays out so that its file looks the same.
 * @param {Markup | string} markup
 * @returns {Child}
 */
export function build(markup) {
  if (typeof markup === "string") return markup;
  const space = SVG_TAGS.has(markup.tag) ? "2000/svg" : "1999/xhtml";
  const element = document.createElementNS(`http://www.w3.org/${space}`, markup.tag);
  for (const [name, value] of markup.attributes) element.setAttribute(name, value);
  fill(element, markup.children.map(build));
  return element;
}

/**
 * A fold whose content is made when it is first opened.
 * @param {string} title
 * @param {() => Child | Promise<Child>} content
 */
export function fold(title, content, open = false) {
  const summary = h("summary", "", title);
  const details = h("details", { open }, summary);
  const load = async () => {
    try {
      fill(details, summary, await content());
    } catch (error) {
      const again = h("button", { onclick: load }, "Try again");
      fill(details, summary, h("p", "notice", String(error), " ", again));
    }
  };
  details.addEventListener("toggle", load, { once: true });
  return details;
}
