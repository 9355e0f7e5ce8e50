// Roll-ups: the items that share a value of a level, such as a category or a brand.
import { renderAlertCard } from "report/alerts.js";
import { itemsById, listRollupItems, loadRollupPage, summary } from "report/data.js";
import { createCard, createGrid, createNote, joinParts } from "report/dom.js";
import { capitalizeText, formatCount, formatNumber } from "report/format.js";
import { createItemTable } from "report/items.js";
import { renderKeyPointCards } from "report/key_points.js";
import { createLink, createRollupLink, createTopicLink, formatRollupName } from "report/links.js";
import { createTable, defineColumn, defineNumberColumn } from "report/table.js";
import { renderTopicTable } from "report/topic_table.js";

export const renderMissingRollup = (value) => ({
  title: `No page for ${value}`,
  body: createLink("See the roll-ups in this report", "rollups"),
});

/** Return whether one of the items behind `alert` has the `value` of `level`. */
export const isRollupAlert = (alert, level, value) =>
  level === "category"
    ? alert.category === value
    : alert.item_ids.some((itemId) => itemsById.get(itemId)?.levels[level] === value);

/** `renderName` returns the first cell of a roll-up's row. */
export function createRollupTable(level, rows, renderName = (row) => createRollupLink(level, row.value)) {
  const columns = [
    defineColumn(capitalizeText(level), (row) => row.value, renderName),
    defineNumberColumn("Items", (row) => row.items),
    defineNumberColumn("Reviews read", (row) => row.reviews_read),
  ];
  return createTable({ key: `level:${level}`, rows, noun: "value", columns, getSearchFields: (row) => [row.value] });
}

export function renderRollups() {
  const cards = [...Map.groupBy(summary.rollups, (row) => row.level)].map(([level, rows]) =>
    createCard(
      `By ${level}`,
      rows.length < rows[0].value_count &&
        createNote(`This report has ${formatNumber(rows.length)} of ${formatCount(rows[0].value_count, "value")}.`),
      createRollupTable(level, rows),
    ),
  );
  const description = cards.length
    ? "Counts, key points and trends by catalogue column. The setting ingest.levels selects the columns."
    : "This release has no roll-ups. The stage analyse computes them.";
  return { title: "Roll-ups", body: [createNote(description), cards] };
}

export async function renderRollup(parameters) {
  const level = parameters.get("level");
  const value = parameters.get("value");
  const page = await loadRollupPage(level, value);
  if (!page) return renderMissingRollup(value);
  const members = listRollupItems(level, value);
  const facts = joinParts([
    capitalizeText(level),
    formatCount(page.items, "item"),
    `${formatCount(page.reviews_read, "review")} read`,
    page.value_count > 1 && createLink("Compare with rivals", "compare", { level, id: value }),
  ]);
  return {
    title: formatRollupName(level, value),
    body: [
      createNote(facts),
      renderAlertCard((alert) => isRollupAlert(alert, level, value)),
      createGrid(renderKeyPointCards(page)),
      page.key_points.length < page.key_point_count &&
        createNote(
          `This report has the ${formatNumber(page.key_points.length)} largest of ${formatCount(page.key_point_count, "key point")}.`,
        ),
      renderTopicTable(page, (topic) => createTopicLink(topic, level, value, topic)),
      members.length > 0 && createCard("Items", createItemTable(members)),
    ],
  };
}
