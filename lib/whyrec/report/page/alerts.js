// Alerts, and the reasons that an item could not be tested.
import { itemsById, summary } from "report/data.js";
import { createDisclosure } from "report/disclosure.js";
import { createCard, createElement, createNote, createTag, joinParts } from "report/dom.js";
import { formatCount, formatNumber, formatPercent, formatShare } from "report/format.js";
import { createItemTopicLink, createLink, createTopicLink, formatRollupName } from "report/links.js";
import { createList } from "report/list.js";
import { renderSentences } from "report/sentences.js";

const PAGE_SIZE = 10;
const KIND_LABELS = { rise: "rising", burst: "burst", new: "new complaint" };

const getItemName = (itemId) => itemsById.get(itemId)?.name ?? itemId;
const getSubjectName = (alert) =>
  alert.item_id === null ? formatRollupName("category", alert.category) : getItemName(alert.item_id);

export const hasTopic = (alert, topic) => alert.topic === topic || alert.related_topics.includes(topic);

const isAboutRatings = (alert) => alert.basis === "rating";

/** An alert about low ratings has no topic of its own, and links to the item's page. */
function createAlertItemLink(text, alert, itemId) {
  if (!isAboutRatings(alert)) return createItemTopicLink(text, itemId, alert.topic);
  return itemsById.has(itemId) ? createLink(text, "item", { id: itemId }) : text;
}

function describeComplaint(alert) {
  if (isAboutRatings(alert)) return "low ratings";
  return alert.label ? `“${alert.label}” (${alert.topic})` : alert.topic;
}

function renderHeading(alert) {
  const text = `${describeComplaint(alert)}, in ${getSubjectName(alert)}`;
  const link =
    alert.item_id === null
      ? createTopicLink(text, "category", alert.category, alert.topic)
      : createAlertItemLink(text, alert, alert.item_id);
  return createElement("h3", link, alert.kind && createTag(KIND_LABELS[alert.kind], "negative"));
}

function describeCounts(alert) {
  const [singular, plural] = isAboutRatings(alert) ? ["rates it low", "rate it low"] : ["complains", "complain"];
  const verb = alert.recent_complaining === 1 ? singular : plural;
  const before = alert.earlier_reviews ? formatShare(alert.earlier_complaining, alert.earlier_reviews) : "no reviews";
  const basis = alert.item_id === null ? "for the current mix of items" : "from this item and its category";
  return createElement(
    "p",
    `${formatShare(alert.recent_complaining, alert.recent_reviews)} ${verb} since ${alert.since}. Before: ${before}. `,
    alert.expected_rate !== null && `Expected ${basis}: ${formatPercent(alert.expected_rate)}. `,
    alert.related_topics.length > 0 && `Related topics: ${alert.related_topics.join(", ")}.`,
  );
}

/** Return the recent complaints behind `alert`, in a disclosure for each item. */
function renderComplaints(alert, isOpenByDefault) {
  return (alert.evidence ?? []).map(({ item_id: itemId, review_count: reviewCount }) => {
    const listName = `alert:${alert.number}`;
    const key = `${listName}/${itemId}`;
    const count = formatCount(reviewCount, "recent complaint");
    const label = alert.item_id === null ? `${count} about ${getItemName(itemId)}` : count;
    const renderContent = () => renderSentences(key, itemsById.get(itemId), listName, "negative", reviewCount);
    return createDisclosure(key, label, renderContent, isOpenByDefault && alert.item_id !== null);
  });
}

function renderAlert(alert, isOpenByDefault) {
  const itemLinks = alert.item_ids.map((itemId) => createAlertItemLink(getItemName(itemId), alert, itemId));
  return createElement(
    "div.alert",
    renderHeading(alert),
    describeCounts(alert),
    alert.item_id === null && itemLinks.length > 0 && createElement("p", "Items: ", joinParts(itemLinks, "; ")),
    renderComplaints(alert, isOpenByDefault),
  );
}

function renderAlertList(alerts, isOpenByDefault) {
  const getSearchFields = (alert) => [describeComplaint(alert), getSubjectName(alert)];
  return createList({
    key: "alerts",
    rows: alerts,
    noun: "alert",
    pageSize: PAGE_SIZE,
    getSearchFields: alerts.length > PAGE_SIZE ? getSearchFields : undefined,
    renderRow: (alert) => renderAlert(alert, isOpenByDefault),
  });
}

/** Return a card with the alerts for which `predicate` is true, if there are any. */
export function renderAlertCard(predicate, isOpenByDefault = false) {
  const alerts = summary.alerts.filter(predicate);
  return alerts.length > 0 && createCard("Alerts", renderAlertList(alerts, isOpenByDefault));
}

function describeCoverage() {
  const untested = summary.alert_coverage.filter((row) => row.untested_reason);
  const testedCount = summary.alert_coverage.find((row) => !row.untested_reason)?.items;
  const reasons = untested.map((row) => `${row.untested_reason} (${formatCount(row.items, "item")})`);
  return createNote(
    testedCount && `Tested: ${formatCount(testedCount, "item")}. `,
    reasons.length > 0 && `Not tested: ${reasons.join("; ")}.`,
  );
}

/** Return every alert of the release, and what was tested. */
export function renderAllAlerts() {
  const totalCount = summary.sizes.rising_complaints;
  if (totalCount === undefined) return createNote("Not tested: the stage analyse has not run.");
  const shownCount = summary.alerts.length;
  const isAnyTested = summary.alert_coverage.some((row) => !row.untested_reason);
  return [
    !totalCount && isAnyTested && createNote("No complaint has risen significantly."),
    shownCount > 0 && renderAlertList(summary.alerts, false),
    totalCount > shownCount &&
      createNote(`This report has ${formatNumber(shownCount)} of ${formatCount(totalCount, "alert")}.`),
    summary.alert_coverage.length ? describeCoverage() : createNote("This release does not record what was tested."),
  ];
}
