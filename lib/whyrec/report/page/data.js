// The embedded data. Each chunk is decompressed when a view first needs it.
import { normalizeText } from "report/search.js";

const cachedChunks = new Map();

function decodeChunk(name) {
  const binary = atob(document.getElementById(`chunk-${name}`).textContent);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export function loadChunk(name) {
  if (!cachedChunks.has(name)) cachedChunks.set(name, decodeChunk(name));
  return cachedChunks.get(name);
}

/** Convert an object of equally long arrays, or null, to an array of objects. */
export function toRows(columns) {
  const entries = Object.entries(columns ?? {});
  const rowCount = entries[0]?.[1].length ?? 0;
  return Array.from({ length: rowCount }, (_, index) =>
    Object.fromEntries(entries.map(([name, values]) => [name, values[index]])),
  );
}

/** Give each item a `name`: its title, followed by its id if another item has an equal title. */
function addUniqueNames(rows) {
  for (const group of Map.groupBy(rows, (item) => normalizeText(item.title ?? item.item_id)).values()) {
    for (const item of group) {
      item.name = item.title && group.length > 1 ? `${item.title} (${item.item_id})` : item.title || item.item_id;
    }
  }
  return rows;
}

export const summary = await loadChunk("summary");
/** The items that have a page. The other chunks refer to one by its index here, `item`. */
export const items = addUniqueNames(summary.items);
export const itemsByReviews = items.toSorted((first, second) => second.reviews - first.reviews);
export const itemsById = new Map(items.map((item) => [item.item_id, item]));

/** Return the row of `item` in its chunk of the kind `prefix`. */
export async function loadItemRow(prefix, item) {
  return (await loadChunk(`${prefix}-${item.chunk}`)).find((row) => row.item === item.item);
}

/** Return the page data of the item `itemId`, or undefined if this report has no page for it. */
export async function loadItemPage(itemId) {
  const item = itemsById.get(itemId);
  if (!item) return undefined;
  const page = await loadItemRow("items", item);
  const tables = ["topics", "key_points", "highlights", "published_key_points", "texts"].map((name) => [
    name,
    toRows(page[name]),
  ]);
  return { ...item, ...page, ...Object.fromEntries(tables) };
}

/** Return the page data of the `value` of `level`, such as a brand, or undefined if this report has none. */
export async function loadRollupPage(level, value) {
  const rollup = summary.rollups.find((row) => row.level === level && row.value === value);
  if (!rollup) return undefined;
  const page = (await loadChunk(`rollups-${rollup.chunk}`)).find((row) => row.rollup === rollup.rollup);
  return { ...rollup, ...page, topics: toRows(page.topics), key_points: toRows(page.key_points) };
}

export const listRollupItems = (level, value) => itemsByReviews.filter((item) => item.levels[level] === value);
