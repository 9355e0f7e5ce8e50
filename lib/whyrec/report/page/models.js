// Each model's test metrics beside its baseline's, with a verdict and a conclusion.
import { loadChunk } from "report/data.js";
import { createCard, createElement, createNote } from "report/dom.js";
import { formatCount } from "report/format.js";
import { createTable, defineUnsortedColumn } from "report/table.js";
import { drawTrainingChart } from "report/training_chart.js";

const VERDICT_SELECTORS = { Better: "b.better", Worse: "b.worse", Collapsed: "b.worse" };
const CURVE_TITLE = "PETER's perplexity on validation examples";

const formatScore = (score) => score.toFixed(3);
const formatDifference = (difference) => `${difference > 0 ? "+" : ""}${formatScore(difference)}`;
const renderWithNote = (content, note) => [content, note && createElement("div.note", note)];

const COLUMNS = [
  defineUnsortedColumn("Metric", (row) => renderWithNote(createElement("b", row.metric), row.definition)),
  defineUnsortedColumn("Value", (row) => formatScore(row.value)),
  defineUnsortedColumn("Baseline", (row) => renderWithNote(formatScore(row.baseline_value), row.baseline)),
  defineUnsortedColumn("Difference (95% interval)", (row) =>
    renderWithNote(formatDifference(row.value - row.baseline_value), row.interval?.map(formatDifference).join(" to ")),
  ),
  defineUnsortedColumn("Verdict", (row) => createElement(VERDICT_SELECTORS[row.verdict] ?? "b", row.verdict)),
];

function renderSystem({ name, conclusion, sample_size: sampleSize, sample_unit: unit, metrics }) {
  return createCard(
    name,
    createElement("p.lead", conclusion),
    sampleSize && createNote(`Tested on ${formatCount(sampleSize, unit)}.`),
    createTable({ key: name, rows: metrics, noun: "metric", columns: COLUMNS }),
  );
}

export async function renderModels() {
  const { systems, curve } = await loadChunk("models");
  const description = systems.length
    ? "A model is better or worse than its baseline only if the interval of their difference excludes zero. The table metrics has more figures."
    : "The stage evaluate has not run.";
  const training =
    curve.length > 1 &&
    createCard(
      CURVE_TITLE,
      createNote("The effective number of choices for each word. Lower is better."),
      drawTrainingChart(CURVE_TITLE, curve),
    );
  return { title: "Models", body: [createNote(description), systems.map(renderSystem), training] };
}
