// The controls that filter, sort and page a list of rows.
import { createElement, replaceChildren } from "report/dom.js";
import { formatCount, formatNumber } from "report/format.js";
import { searchRows } from "report/search.js";
import { getState, setState } from "report/view_state.js";

const INITIAL_STATE = { query: "", pageIndex: 0, sortIndex: null, isDescending: false };
const MIN_ROWS_TO_FILTER = 2;
const collator = new Intl.Collator("en", { numeric: true });

const createButton = (label, onclick) => Object.assign(createElement("button", label), { type: "button", onclick });

/** A missing value is last in both directions. */
function sortRows(rows, getValue, isDescending) {
  return rows.toSorted((firstRow, secondRow) => {
    const first = getValue(firstRow);
    const second = getValue(secondRow);
    if (first == null || second == null) return (first == null) - (second == null);
    const order = typeof first === "string" ? collator.compare(first, second) : first - second;
    return isDescending ? -order : order;
  });
}

/**
 * Render one page of `rows` into `container`, and return the controls for the caller to lay out.
 *
 * `key` must be unique in the view, and `noun` names a row. `sorts` has a `label` and a `getValue` for each sort
 * button. The list has a filter only if `getSearchFields` is specified.
 */
export function createListControls({ key, rows, noun, container, renderRow, sorts = [], getSearchFields, pageSize }) {
  let state = getState(key, INITIAL_STATE);
  const status = Object.assign(createElement("span.note"), { role: "status" });
  const previousButton = createButton("Previous", () => turnPage(-1));
  const nextButton = createButton("Next", () => turnPage(1));
  const pager = createElement("div.pager", previousButton, status, nextButton);
  const filter = Object.assign(createElement("input"), {
    type: "search",
    placeholder: `Filter ${noun}s`,
    ariaLabel: `Filter ${noun}s`,
    value: state.query,
    oninput: () => updateState({ query: filter.value, pageIndex: 0 }),
  });
  const sortButtons = sorts.map(({ label }, index) => createButton(label, () => toggleSort(index)));

  function toggleSort(sortIndex) {
    const isNumeric = rows.some((row) => typeof sorts[sortIndex].getValue(row) === "number");
    updateState({
      sortIndex,
      isDescending: state.sortIndex === sortIndex ? !state.isDescending : isNumeric,
      pageIndex: 0,
    });
  }

  function turnPage(step) {
    updateState({ pageIndex: state.pageIndex + step });
    if (container.getBoundingClientRect().top < 0) container.parentElement.scrollIntoView();
  }

  function updateState(changes) {
    state = { ...state, ...changes };
    renderPage();
    setState(key, state);
  }

  function renderPage() {
    const matches = searchRows(rows, state.query, getSearchFields);
    const sort = sorts[state.sortIndex];
    const sorted = sort ? sortRows(matches, sort.getValue, state.isDescending) : matches;
    const start = state.pageIndex * pageSize;
    const end = Math.min(start + pageSize, sorted.length);
    replaceChildren(container, sorted.slice(start, end).map(renderRow));
    const isPaged = sorted.length > pageSize;
    const range = isPaged ? `${formatNumber(start + 1)}–${formatNumber(end)} of ` : "";
    status.textContent = range + formatCount(sorted.length, state.query ? `matching ${noun}` : noun);
    pager.hidden = !isPaged && !state.query;
    Object.assign(previousButton, { hidden: !isPaged, disabled: start === 0 });
    Object.assign(nextButton, { hidden: !isPaged, disabled: end === sorted.length });
    for (const [index, button] of sortButtons.entries()) {
      const direction = state.isDescending ? "descending" : "ascending";
      button.className = index === state.sortIndex ? `sort ${direction}` : "sort";
    }
  }

  renderPage();
  const hasFilter = getSearchFields && rows.length >= MIN_ROWS_TO_FILTER;
  return { filter: hasFilter && filter, sortButtons, pager };
}

/** Return the paged `rows`, each as a block. The options are those of `createListControls`. */
export function createList(options) {
  const container = createElement("div");
  const { filter, sortButtons, pager } = createListControls({ ...options, container });
  const isSortable = sortButtons.length > 0 && options.rows.length > 1;
  const sortBar = isSortable && createElement("div.sort-bar", "Sort by", sortButtons);
  return createElement("div.list", filter, sortBar, container, pager);
}
