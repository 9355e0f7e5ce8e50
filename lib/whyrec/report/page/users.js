// A sample of users, under pseudonyms, with their first recommendations.
import { loadChunk } from "report/data.js";
import { createCard, createElement, createGrid, createNote, joinParts } from "report/dom.js";
import { formatOpinionCount } from "report/format.js";
import { createItemLink, createItemTopicLink } from "report/links.js";

function renderRecommendation(row) {
  const support = `${formatOpinionCount(row.support, "positive")}: ${row.topic}`;
  return createElement(
    "p",
    createElement("b", createItemLink(row.item_id)),
    row.because_item_id && createElement("small", ", because they liked ", createItemLink(row.because_item_id)),
    row.explanation && createElement("q", row.explanation),
    createElement("small", joinParts([row.topic && createItemTopicLink(support, row.item_id, row.topic), row.source])),
  );
}

export async function renderUsers() {
  const cards = (await loadChunk("users")).map((user) =>
    createCard(
      user.pseudonym,
      user.topics && createNote(`Writes about ${user.topics}`),
      user.items.map(renderRecommendation),
    ),
  );
  const description = cards.length
    ? "A few users' first recommendations. A personal quote is one that an unknown user would not get."
    : "There are no recommendations.";
  return { title: "Users", body: [createNote(description), createGrid(cards)] };
}
