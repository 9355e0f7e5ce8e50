// An item's page: its alerts, summary, key points, highlights and topics.
import { renderAlertCard } from "report/alerts.js";
import { loadItemPage, summary } from "report/data.js";
import { createElement, createGrid, createNote, createTag, joinParts } from "report/dom.js";
import { formatCount, formatNumber, formatOpinionCount } from "report/format.js";
import { renderMissingItem } from "report/items.js";
import { POLARITIES, renderKeyPoint, renderKeyPointCards, renderOpinionCount } from "report/key_points.js";
import { createItemTopicLink, createLink, createRollupLink } from "report/links.js";
import { loadSentences, renderQuote } from "report/sentences.js";
import { renderTopicTable } from "report/topic_table.js";
import { renderTrendChart } from "report/trend_chart.js";

const QUOTE_POLARITIES = { praise: "positive", complaint: "negative" };

const findText = (page, field, topic = null) =>
  page.texts.find((row) => row.field === field && row.topic === topic)?.text;

/** Return the counts of `topic` on `page`, which are zero if no reviewer has an opinion on it. */
export const findTopicCounts = (page, topic) =>
  page.topics.find((row) => row.topic === topic) ?? { topic, positive: 0, negative: 0 };

function describeItem(page) {
  const unreadCount = page.reviews - page.reviews_read;
  const levels = Object.entries(page.levels).filter(
    ([level, value]) => value && (level !== "category" || summary.has_categories),
  );
  return createNote(
    joinParts([
      page.title && page.item_id,
      ...levels.map(([level, value]) => [`${level}: `, createRollupLink(level, value)]),
      formatCount(page.reviews, "review"),
      unreadCount > 0 && `${formatNumber(unreadCount)} in another language, not read`,
      page.reviews_incentivized > 0 && `${formatNumber(page.reviews_incentivized)} incentivized`,
      page.untested_reason && `not tested for alerts: ${page.untested_reason}`,
      createLink("Compare with rivals", "compare", { id: page.item_id }),
    ]),
  );
}

function renderSummary(page) {
  const summaryText = findText(page, "summary");
  const complaints = findText(page, "complaints");
  const fallback = page.reason ? `None, as ${page.reason}.` : "The stage justify has not run.";
  return createElement(
    "section.card.justification",
    summaryText && createElement("p.lead", summaryText),
    createElement("p", createElement("b.positive", "Why "), findText(page, "text") ?? fallback),
    complaints && createElement("p", createElement("b.negative", "But "), complaints),
  );
}

async function renderHighlightQuote(page, topic, [field, polarity]) {
  const text = findText(page, field, topic);
  const listName = `${field}:${topic}`;
  return text && renderQuote(listName, polarity, text, (await loadSentences(page, listName))[0]);
}

function renderPublishedKeyPoints(page, topic) {
  return page.published_key_points
    .filter((row) => row.topic === topic)
    .map((row) => renderKeyPoint(`published:${topic}`, page, row, createElement(`span.${row.polarity}`, row.label)));
}

/** The counts differ from the topic's if an editor has corrected it, or if the stage justify is stale. */
function renderHighlightCounts(page, highlight) {
  const counts = findTopicCounts(page, highlight.topic);
  if (POLARITIES.some((polarity) => counts[polarity] !== highlight[polarity])) {
    const texts = POLARITIES.map((polarity) => formatOpinionCount(highlight[polarity], polarity));
    return createNote(`As published: ${texts.join(", ")}. “All topics” has the current counts, without corrections.`);
  }
  return [
    page.timeline && renderTrendChart(page, counts),
    POLARITIES.map((polarity) => renderOpinionCount(page, counts, polarity)),
  ];
}

async function renderHighlight(page, highlight) {
  const { topic, verdict } = highlight;
  const hasTopicPage = page.topics.some((row) => row.topic === topic);
  const heading = hasTopicPage ? createItemTopicLink(topic, page.item_id, topic) : topic;
  const quotes = Object.entries(QUOTE_POLARITIES).map((entry) => renderHighlightQuote(page, topic, entry));
  return createElement(
    "section.card.highlight",
    createElement("h3", heading, createTag(verdict, verdict)),
    await Promise.all(quotes),
    createElement("div.published", renderPublishedKeyPoints(page, topic)),
    renderHighlightCounts(page, highlight),
  );
}

export async function renderItem(parameters) {
  const page = await loadItemPage(parameters.get("id"));
  if (!page) return renderMissingItem(parameters.get("id"));
  const highlights = await Promise.all(page.highlights.map((highlight) => renderHighlight(page, highlight)));
  return {
    title: page.name,
    body: [
      describeItem(page),
      renderAlertCard((alert) => alert.item_ids.includes(page.item_id)),
      renderSummary(page),
      createGrid(renderKeyPointCards(page)),
      highlights.length > 0 && [createElement("h2", "Highlights on the product page"), createGrid(highlights)],
      renderTopicTable(page, (topic) => createItemTopicLink(topic, page.item_id, topic)),
    ],
  };
}
