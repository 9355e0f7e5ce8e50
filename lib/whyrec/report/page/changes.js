// The published text that changed since the previous release.
import { summary } from "report/data.js";
import { createElement, createNote } from "report/dom.js";
import { formatCount, formatNumber } from "report/format.js";
import { createItemLink } from "report/links.js";
import { createTable, defineColumn, defineUnsortedColumn } from "report/table.js";

const PAGE_SIZE = 8;
const COLUMNS = [
  defineColumn(
    "Item",
    (row) => row.item_id,
    (row) => createItemLink(row.item_id),
  ),
  defineColumn("Field", (row) => [row.topic, row.field].filter(Boolean).join(", ")),
  defineUnsortedColumn("Text", (row) => [
    row.before && createElement("del", row.before),
    row.after && createElement("ins", row.after),
  ]),
  defineColumn("Reason", (row) => row.reason),
];

export function renderChanges() {
  if (!summary.changes) return createNote("There is no earlier release to compare with.");
  const { count, items, since, rows } = summary.changes;
  const getSearchFields = (row) => [row.item_id, row.topic, row.before, row.after, row.reason];
  return [
    createNote(
      `${formatCount(count, "change")} to ${formatCount(items, "item")} since release ${since}. `,
      rows.length < count && `This report has ${formatNumber(rows.length)}; “whyrec diff” lists all of them.`,
    ),
    rows.length > 0 &&
      createTable({ key: "changes", rows, noun: "change", columns: COLUMNS, pageSize: PAGE_SIZE, getSearchFields }),
  ];
}
