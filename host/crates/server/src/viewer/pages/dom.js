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
      fill(details, summary, h("p", "notice", String(error)));
    }
  };
  details.addEventListener("toggle", load, { once: true });
  return details;
}
