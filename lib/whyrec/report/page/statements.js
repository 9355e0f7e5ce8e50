// The statements that many reviewers make, each with its wordings, items and reviews.
import { items, loadChunk, summary, toRows } from "report/data.js";
import { createDisclosure } from "report/disclosure.js";
import { createCard, createElement, createGrid, createNote } from "report/dom.js";
import { capitalizeText, formatCount, formatNumber } from "report/format.js";
import { createItemLink, createLink } from "report/links.js";
import { renderSentences } from "report/sentences.js";
import { createTable, defineColumn, defineNumberColumn } from "report/table.js";

const PAGE_SIZE = 15;

export async function renderStatements() {
  const { unit, rows } = await loadChunk("statements");
  const totalCount = summary.sizes.explanations;
  if (totalCount === undefined) return { title: "Statements", body: createNote("The stage group has not run.") };
  const columns = [
    defineColumn(
      "Statement",
      (row) => row.text,
      (row) => createLink(row.text, "statement", { number: row.number }),
    ),
    defineColumn("Polarity", (row) => row.polarity),
    defineNumberColumn(capitalizeText(unit), (row) => row.size),
    defineNumberColumn("Items", (row) => row.item_count),
  ];
  const getSearchFields = (row) => row.wordings.text;
  const table = createTable({ key: "statements", rows, noun: "statement", columns, getSearchFields });
  return {
    title: "Statements",
    body: [
      createNote(
        `Clauses that many reviewers write in nearly the same words: ${formatCount(totalCount, "statement")}. `,
        rows.length < totalCount && `This report has the most frequent ${formatNumber(rows.length)}.`,
      ),
      rows.length > 0 && createElement("section.card", table),
    ],
  };
}

/** Return a note on what `statement` has beyond `rows`, which are some of its `totalCount` wordings or items. */
function describeRemainder(statement, rows, totalCount, noun) {
  const remainingCopies = rows.reduce((count, row) => count - row.copies, statement.copies);
  const others = formatCount(totalCount - rows.length, `other ${noun}`);
  return remainingCopies > 0 && createNote(`And ${others}, with ${formatCount(remainingCopies, "copy", "copies")}.`);
}

function renderWordings(statement) {
  const rows = toRows(statement.wordings);
  const columns = [defineColumn("Wording", (row) => row.text), defineNumberColumn("Copies", (row) => row.copies)];
  const options = { key: "wordings", rows, noun: "wording", columns, getSearchFields: (row) => [row.text] };
  const remainder = describeRemainder(statement, rows, statement.wording_count, "wording");
  return createCard("Wordings", createTable({ ...options, pageSize: PAGE_SIZE }), remainder);
}

function renderStatementItems(statement) {
  const rows = toRows(statement.items).map((row) => ({ ...items[row.item], ...row }));
  const listName = `statement:${statement.number}`;

  function renderItemCell(row) {
    const key = `${listName}/${row.item}`;
    const renderContent = () => renderSentences(key, row, listName, statement.polarity, row.review_count);
    return [createItemLink(row.item_id), createDisclosure(key, formatCount(row.review_count, "review"), renderContent)];
  }

  const columns = [
    defineColumn("Item", (row) => row.name, renderItemCell),
    defineNumberColumn("Copies", (row) => row.copies),
  ];
  const options = { key: "items", rows, noun: "item", columns, getSearchFields: (row) => [row.name] };
  const remainder = describeRemainder(statement, rows, statement.item_count, "item");
  return createCard("Items and reviews", createTable({ ...options, pageSize: PAGE_SIZE }), remainder);
}

export async function renderStatement(parameters) {
  const { rows } = await loadChunk("statements");
  const statement = rows.find((row) => String(row.number) === parameters.get("number"));
  if (!statement) return renderStatements();
  const copies = formatCount(statement.copies, "copy", "copies");
  return {
    title: `“${statement.text}”`,
    body: [
      createNote(
        `${copies} in ${formatCount(statement.wording_count, "wording")}, on ${formatCount(statement.item_count, "item")}.`,
      ),
      createGrid(renderWordings(statement), renderStatementItems(statement)),
    ],
  };
}
