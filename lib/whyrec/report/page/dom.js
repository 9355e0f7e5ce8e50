// Reviewers' text reaches the page only through `appendChildren`, and therefore only as text nodes.

/** Append the nested `children` to `node`, except those that are false, null, undefined or empty. */
export function appendChildren(node, children) {
  node.append(...[children].flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export function replaceChildren(node, children) {
  node.replaceChildren();
  return appendChildren(node, children);
}

/** `selector` is a tag name, followed by any classes: "p.note". */
export function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return appendChildren(node, children);
}

export function createSvgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return appendChildren(node, children);
}

export const createNote = (...children) => createElement("p.note", children);
export const createCard = (title, ...children) => createElement("section.card", createElement("h2", title), children);
export const createGrid = (...children) => createElement("div.grid", children);
export const createTag = (text, className = "neutral") => createElement(`span.tag.${className}`, text);

/** Return the non-empty `parts`, with `separator` between them. */
export const joinParts = (parts, separator = " · ") =>
  parts.filter(Boolean).flatMap((part, index) => (index ? [separator, part] : [part]));
