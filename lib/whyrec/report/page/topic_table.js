// The table of every topic of an item or a roll-up.
import { createCard, createElement, createNote, createTag } from "report/dom.js";
import { formatPercent, formatShare } from "report/format.js";
import { POLARITIES, POLARITY_NAMES } from "report/key_points.js";
import { createTable, defineColumn, defineNumberColumn } from "report/table.js";

const PEER_FIELDS = {
  negative: { rate: "others_complaint_rate", standing: "complaint_standing" },
  positive: { rate: "others_praise_rate", standing: "praise_standing" },
};

export const renderStanding = (standing) => standing && createTag(standing, standing);

/** Return the rate of `polarity` in the other items of the category, and how the item of `counts` compares. */
export function renderPeerRate(counts, polarity) {
  const { rate, standing } = PEER_FIELDS[polarity];
  if (counts[rate] == null) return null;
  return [createElement("small", `other items: ${formatPercent(counts[rate])}`), renderStanding(counts[standing])];
}

/** `createTopicCell` returns the link to a topic of `page`. */
export function renderTopicTable(page, createTopicCell) {
  const defineCountColumn = (polarity) =>
    defineNumberColumn(
      POLARITY_NAMES[polarity],
      (row) => row[polarity],
      (row) => [
        createElement("span.share", formatShare(row[polarity], page.reviews_read)),
        renderPeerRate(row, polarity),
      ],
    );
  const columns = [
    defineColumn(
      "Topic",
      (row) => row.topic,
      (row) => createTopicCell(row.topic),
    ),
    ...POLARITIES.map(defineCountColumn),
  ];
  const hasPeers = page.topics.some((row) => row.others_complaint_rate != null);
  return (
    page.topics.length > 0 &&
    createCard(
      "All topics",
      createNote(
        "The counts are of reviewers. ",
        hasPeers && "“Better” or “worse” means that the item differs from the rest of its category at 95% confidence.",
      ),
      createTable({ key: "topics", rows: page.topics, noun: "topic", columns, getSearchFields: (row) => [row.topic] }),
    )
  );
}
