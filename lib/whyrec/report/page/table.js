// A table that can be filtered, sorted and paged. On a narrow screen, each row is a block of labelled cells.
import { appendChildren, createElement } from "report/dom.js";
import { formatNumber } from "report/format.js";
import { createListControls } from "report/list.js";

const DEFAULT_PAGE_SIZE = 25;
const MAX_UNSTACKED_COLUMNS = 2; // as many as fit side by side on a phone

/** Return a column that shows and sorts by `getValue(row)`, unless `render` shows it differently. */
export const defineColumn = (label, getValue, render = getValue) => ({ label, getValue, render });
export const defineUnsortedColumn = (label, render) => ({ label, render });

export function defineNumberColumn(label, getValue, render = (row) => formatNumber(getValue(row))) {
  return { label, getValue, render, className: "number" };
}

function createCell(tag, column, content) {
  const cell = createElement(tag, content);
  cell.dataset.label = column.label;
  if (column.className) cell.className = column.className;
  return cell;
}

/** The options other than `columns` are those of `createListControls`. */
export function createTable({ columns, pageSize = DEFAULT_PAGE_SIZE, ...options }) {
  const container = createElement("tbody");
  const sorts = columns.filter((column) => column.getValue);
  const renderRow = (row) =>
    createElement(
      "tr",
      columns.map((column) => createCell("td", column, column.render(row))),
    );
  const { filter, sortButtons, pager } = createListControls({ ...options, container, renderRow, sorts, pageSize });
  const headers = columns.map((column) => createCell("th", column, sortButtons[sorts.indexOf(column)] ?? column.label));
  const table = createElement(columns.length > MAX_UNSTACKED_COLUMNS ? "table.stackable" : "table");
  appendChildren(table, [createElement("thead", createElement("tr", headers)), container]);
  return createElement("div.list", filter, table, pager);
}
