// The topics of each category, and one topic across the items of a category or another roll-up.
import { hasTopic, renderAlertCard } from "report/alerts.js";
import { items, listRollupItems, loadChunk, loadRollupPage, summary, toRows } from "report/data.js";
import { createCard, createElement, createGrid, createNote, joinParts } from "report/dom.js";
import { formatCount, formatOpinionCount, formatShare } from "report/format.js";
import { describeItemSelection, getItemSearchFields } from "report/items.js";
import { POLARITIES, renderKeyPointCards } from "report/key_points.js";
import { createItemTopicLink, createRollupLink, createTopicLink, formatRollupName } from "report/links.js";
import { isRollupAlert } from "report/rollups.js";
import { computeWilsonInterval } from "report/statistics.js";
import { createTable, defineColumn, defineNumberColumn } from "report/table.js";
import { renderTrendChart } from "report/trend_chart.js";

const STARS_DEFINITION =
  "Stars are how much lower a review with this complaint rates than the item's other reviews, with a 95% interval. That is an association: such reviews often have other complaints too.";
const RANKING_TITLES = { negative: "Most criticised items", positive: "Most praised items" };
const RANKING_PAGE_SIZE = 10;

const formatStars = (row) =>
  row.stars === null ? "–" : `${row.stars.toFixed(2)} (${row.stars_low.toFixed(2)} to ${row.stars_high.toFixed(2)})`;

export async function renderTopics() {
  const { rows, total_count: totalCount } = await loadChunk("topics");
  const columns = [
    defineColumn(
      "Topic",
      (row) => row.topic,
      (row) => createTopicLink(row.topic, "category", row.category, row.topic),
    ),
    summary.has_categories &&
      defineColumn(
        "Category",
        (row) => row.category,
        (row) => createRollupLink("category", row.category),
      ),
    defineNumberColumn("Complaints", (row) => row.negative),
    defineNumberColumn("Praise", (row) => row.positive),
    defineNumberColumn("Stars", (row) => row.stars, formatStars),
  ].filter(Boolean);
  const getSearchFields = (row) => [row.topic, row.category, ...row.aspects];
  const selection = rows.length < totalCount && `These are the most discussed of ${formatCount(totalCount, "topic")}. `;
  return {
    title: "Topics",
    body: [
      createNote(selection, `The counts are of reviewers. ${STARS_DEFINITION}`),
      createElement("section.card", createTable({ key: "topics", rows, noun: "topic", columns, getSearchFields })),
    ],
  };
}

/** Return the items with an opinion of `polarity`, by the lower bound of its rate. */
function renderRanking(itemCounts, topic, polarity) {
  const rows = itemCounts
    .filter((row) => row[polarity] > 0)
    .map((row) => ({ ...row, ...computeWilsonInterval(row[polarity], row.reviews_read) }))
    .sort((first, second) => second.low - first.low);
  const columns = [
    defineColumn(
      "Item",
      (row) => row.name,
      (row) => createItemTopicLink(row.name, row.item_id, topic),
    ),
    defineNumberColumn(
      "Reviewers",
      (row) => row.rate,
      (row) => formatShare(row[polarity], row.reviews_read),
    ),
  ];
  const options = { key: polarity, rows, noun: "item", columns, getSearchFields: getItemSearchFields };
  return (
    rows.length > 0 && createCard(RANKING_TITLES[polarity], createTable({ ...options, pageSize: RANKING_PAGE_SIZE }))
  );
}

async function loadItemCounts(level, value, topic) {
  const members = new Set(listRollupItems(level, value));
  const rows = toRows((await loadChunk("counts")).find((row) => row.topic === topic)?.items);
  return rows.filter((row) => members.has(items[row.item])).map((row) => ({ ...items[row.item], ...row }));
}

export async function renderTopic(parameters) {
  const level = parameters.get("level");
  const value = parameters.get("value");
  const topic = parameters.get("topic");
  const page = await loadRollupPage(level, value);
  const itemCounts = await loadItemCounts(level, value, topic);
  const categoryTopics = level === "category" ? (await loadChunk("topics")).rows : [];
  const definition = categoryTopics.find((row) => row.category === value && row.topic === topic);
  const rollupCounts = page?.topics.find((row) => row.topic === topic);
  const counts = rollupCounts ?? definition;
  const isRelevant = (alert) => isRollupAlert(alert, level, value) && hasTopic(alert, topic);
  const categoryAlert = summary.alerts.find((alert) => alert.item_id === null && isRelevant(alert));
  const countTexts = counts ? POLARITIES.map((polarity) => formatOpinionCount(counts[polarity], polarity)) : [];
  return {
    title: `${topic}, in ${formatRollupName(level, value)}`,
    body: [
      createNote(joinParts([createRollupLink(level, value), ...countTexts])),
      definition?.aspects.length > 0 && createNote(`It covers: ${definition.aspects.join(", ")}.`),
      definition?.stars != null && createNote(`${formatStars(definition)} stars. ${STARS_DEFINITION}`),
      createGrid(
        rollupCounts && createCard("Trend", renderTrendChart(page, rollupCounts, categoryAlert)),
        renderAlertCard(isRelevant),
      ),
      page && createGrid(renderKeyPointCards(page, topic)),
      createGrid(POLARITIES.map((polarity) => renderRanking(itemCounts, topic, polarity))),
      createNote(
        "Items are ordered by the lower bound of their rate's 95% interval, so a few reviews count for little.",
      ),
      items.length < summary.sizes.items && describeItemSelection(),
    ],
  };
}
