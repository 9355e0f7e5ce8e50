// The run: its input, the funnel from input rows to pages, and the stages' durations.
import { loadChunk } from "report/data.js";
import { createCard, createElement, createGrid, createNote } from "report/dom.js";
import { capitalizeText, formatCount, formatNumber } from "report/format.js";
import { createTable, defineColumn, defineNumberColumn, defineUnsortedColumn } from "report/table.js";

const MAX_STEP_LINES = 100; // more than there are reasons, so that a step is never split into pages

function renderDrop(reason, [explanation, example] = []) {
  return [
    createElement("span.label", reason),
    createElement("div.note.explanation", explanation, example && [" Example: ", createElement("i", example)]),
  ];
}

function renderStep({ name, description, unit, before, after, drops, explanations }) {
  const rows = [
    [createElement("b", "In"), createElement("b", formatNumber(before))],
    ...drops.map(([reason, count]) => [renderDrop(reason, explanations[reason]), `−${formatNumber(count)}`]),
    [createElement("b", "Out"), createElement("b", formatNumber(after))],
  ];
  const columns = [
    defineUnsortedColumn("Reason", ([label]) => label),
    { ...defineUnsortedColumn(capitalizeText(unit), ([, count]) => count), className: "number" },
  ];
  const table = createTable({ key: name, rows, noun: "line", columns, pageSize: MAX_STEP_LINES });
  return createElement("section.card.step", createElement("h2", name), createNote(description), table);
}

function renderSource({ kind, example, files, rows, columns, item_id: itemId, rating_scales: ratingScales }, index) {
  const mappings = Object.entries(columns).map(([role, column]) => ({
    role,
    column: role === "rating" ? `${column} (${ratingScales.join(", ")})` : column,
  }));
  if (itemId) mappings.unshift({ role: "item", column: `ingest.item_id = ${itemId}` });
  const tableColumns = [defineColumn("Role", (row) => row.role), defineColumn("Column", (row) => row.column)];
  return createCard(
    `Input: ${formatCount(rows, "row")} of ${kind}`,
    createNote(example, files > 1 && ` and ${formatCount(files - 1, "other file")}`),
    createTable({ key: `source:${index}`, rows: mappings, noun: "column", columns: tableColumns }),
  );
}

function renderStages(stages) {
  const columns = [
    defineColumn("Stage", (row) => row.stage),
    defineNumberColumn(
      "Seconds",
      (row) => row.seconds,
      (row) => row.seconds.toFixed(1),
    ),
    defineUnsortedColumn("Notes", (row) => row.notes.join(" ")),
  ];
  return createCard("Stages", createTable({ key: "stages", rows: stages, noun: "stage", columns }));
}

export async function renderRun() {
  const { funnel, sources, stages, settings } = await loadChunk("run");
  const changedSettings = settings.map((text) => createElement("p", text));
  return {
    title: "Run",
    body: [
      createNote(
        "What was read, and what each step kept. The examples illustrate the rules; they are not from your data.",
      ),
      createGrid(sources.map(renderSource), renderStages(stages)),
      settings.length > 0 && createCard("Settings that changed since the last release", changedSettings),
      funnel.map(renderStep),
    ],
  };
}
