// One topic of one item: its alerts, trend, key points and sentences.
import { hasTopic, renderAlertCard } from "report/alerts.js";
import { loadItemPage, summary } from "report/data.js";
import { createCard, createElement, createGrid, createNote, joinParts } from "report/dom.js";
import { formatShare } from "report/format.js";
import { findTopicCounts } from "report/item.js";
import { renderMissingItem } from "report/items.js";
import { POLARITIES, POLARITY_NAMES, renderOpinionCount } from "report/key_points.js";
import { createItemLink, createTopicLink, formatRollupName } from "report/links.js";
import { renderPeerRate } from "report/topic_table.js";
import { renderTrendChart } from "report/trend_chart.js";

function renderPolarityCard(page, counts, polarity) {
  const share = createElement("span.share", formatShare(counts[polarity], page.reviews_read));
  return createCard(
    POLARITY_NAMES[polarity],
    createElement("p", share, renderPeerRate(counts, polarity)),
    renderOpinionCount(page, counts, polarity, true),
  );
}

export async function renderItemTopic(parameters) {
  const page = await loadItemPage(parameters.get("id"));
  if (!page) return renderMissingItem(parameters.get("id"));
  const topic = parameters.get("topic");
  const counts = findTopicCounts(page, topic);
  const isRelevant = (alert) => alert.item_ids.includes(page.item_id) && hasTopic(alert, topic);
  const levelLinks = Object.entries(page.levels).map(
    ([level, value]) =>
      value && createTopicLink(`This topic in ${formatRollupName(level, value)}`, level, value, topic),
  );
  return {
    title: `${topic}, in ${page.name}`,
    body: [
      createNote(joinParts([createItemLink(page.item_id), ...levelLinks])),
      createGrid(
        createCard("Trend", renderTrendChart(page, counts, summary.alerts.find(isRelevant))),
        renderAlertCard(isRelevant, true),
      ),
      createGrid(POLARITIES.map((polarity) => renderPolarityCard(page, counts, polarity))),
    ],
  };
}
