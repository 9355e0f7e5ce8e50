// The URL fragment names a view and its parameters, so a link, a reload and Back all work.
import { itemsById, summary } from "report/data.js";
import { createElement } from "report/dom.js";

const UNCATEGORISED = "all";

/** A parameter whose value is an array is repeated. */
export function createLink(content, view, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value != null)));
  return Object.assign(createElement("a", content), { href: `#/${view}${query && `?${query}`}` });
}

/** An item without a page is plain text, so that no link leads to an empty page. */
export function createItemLink(itemId) {
  const item = itemsById.get(itemId);
  return item ? createLink(item.name, "item", { id: itemId }) : itemId;
}

export const createItemTopicLink = (content, itemId, topic) =>
  itemsById.has(itemId) ? createLink(content, "item-topic", { id: itemId, topic }) : content;

export const createTopicLink = (content, level, value, topic) => createLink(content, "topic", { level, value, topic });

export function formatRollupName(level, value) {
  if (level !== "category" || value !== UNCATEGORISED) return value;
  return summary.has_categories ? "items without a category" : "all items";
}

export function createRollupLink(level, value) {
  const name = formatRollupName(level, value);
  const hasPage = summary.rollups.some((row) => row.level === level && row.value === value);
  return hasPage ? createLink(name, "rollup", { level, value }) : name;
}
