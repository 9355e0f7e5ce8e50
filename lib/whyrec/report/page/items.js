// The list of items.
import { items, itemsByReviews, summary } from "report/data.js";
import { createElement, createNote } from "report/dom.js";
import { capitalizeText, formatCount, formatNumber, formatPercent, formatReportCommand } from "report/format.js";
import { createItemLink, createLink, createRollupLink } from "report/links.js";
import { createTable, defineColumn, defineNumberColumn } from "report/table.js";

const PAGE_SIZE = 50;

const getUnfavourableShare = (item) => (item.rated_reviews ? item.unfavourable / item.rated_reviews : null);

/** Return a note on which of the release's items this report has. */
export function describeItemSelection(missingItemId = "ID") {
  const totalCount = summary.sizes.items ?? 0;
  if (items.length === totalCount) return createNote(`This report has every item (${formatNumber(totalCount)}).`);
  const selection = summary.is_selection ? "those requested" : "the most reviewed, and those with an alert";
  return createNote(
    `This report has ${formatNumber(items.length)} of ${formatCount(totalCount, "item")}: ${selection}. For any other: `,
    createElement("code", formatReportCommand(missingItemId)),
  );
}

export const renderMissingItem = (itemId) => ({
  title: `No page for ${itemId}`,
  body: [describeItemSelection(itemId ?? undefined), createLink("Search the items", "items")],
});

export const getItemSearchFields = (item) => [item.item_id, item.title, ...Object.values(item.levels)];

/** `renderName` returns the first cell of an item's row. */
export function createItemTable(rows, renderName = (item) => createItemLink(item.item_id)) {
  const levels = summary.levels.filter((level) => new Set(rows.map((item) => item.levels[level])).size > 1);
  const defineLevelColumn = (level) =>
    defineColumn(
      capitalizeText(level),
      (item) => item.levels[level],
      (item) => item.levels[level] && createRollupLink(level, item.levels[level]),
    );
  const columns = [
    defineColumn("Item", (item) => item.name, renderName),
    rows.some((item) => item.title) && defineColumn("Id", (item) => item.item_id),
    ...levels.map(defineLevelColumn),
    defineNumberColumn("Reviews", (item) => item.reviews),
    defineNumberColumn("Unfavourable ratings", getUnfavourableShare, (item) =>
      formatPercent(getUnfavourableShare(item)),
    ),
  ].filter(Boolean);
  return createTable({
    key: "items",
    rows,
    noun: "item",
    columns,
    pageSize: PAGE_SIZE,
    getSearchFields: getItemSearchFields,
  });
}

export const renderItems = () => ({
  title: "Items",
  body: [describeItemSelection(), createElement("section.card", createItemTable(itemsByReviews))],
});
