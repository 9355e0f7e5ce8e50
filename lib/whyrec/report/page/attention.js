// The first view: alerts, changed text and warnings.
import { renderAllAlerts } from "report/alerts.js";
import { renderChanges } from "report/changes.js";
import { summary } from "report/data.js";
import { createCard, createElement, createNote, joinParts } from "report/dom.js";
import { formatCount } from "report/format.js";

const COUNTED_NOUNS = ["review", "item", "highlight", "recommendation"];

export function renderAttention() {
  const sizes = COUNTED_NOUNS.map(
    (noun) => `${noun}s` in summary.sizes && formatCount(summary.sizes[`${noun}s`], noun),
  );
  const warnings = summary.warnings.map((text) => createElement("li", text));
  return {
    title: "What needs attention",
    body: [
      createNote(joinParts(sizes)),
      createCard("Alerts", renderAllAlerts()),
      createCard("Changed text", renderChanges()),
      createCard("Warnings", warnings.length ? createElement("ul", warnings) : createNote("There are none.")),
    ],
  };
}
