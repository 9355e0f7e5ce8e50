// A count of reviewers opens to its key points, and each key point to its sentences.
import { items } from "report/data.js";
import { createDisclosure } from "report/disclosure.js";
import { createCard, createElement, createNote } from "report/dom.js";
import { formatCount, formatOpinionCount } from "report/format.js";
import { createList } from "report/list.js";
import { renderSentences } from "report/sentences.js";

export const POLARITIES = ["negative", "positive"];
export const POLARITY_NAMES = { negative: "Complaints", positive: "Praise" };
const PAGE_SIZE = 8;

const renderLabel = (label, ...details) => [createElement("span.label", label), " ", createElement("small", details)];

/** `keyPoint` belongs to `item`. The disclosure shows `label`, which is the key point's own by default. */
export function renderKeyPoint(parentKey, item, keyPoint, label = keyPoint.label) {
  const listName = `key_point:${keyPoint.number}`;
  const key = `${parentKey}/${item.item}/${listName}`;
  return createDisclosure(key, renderLabel(label, formatCount(keyPoint.review_count, "reviewer")), () =>
    renderSentences(key, item, listName, keyPoint.polarity, keyPoint.review_count),
  );
}

/** A roll-up's key point opens to the items that have it. */
function renderRollupKeyPoint(parentKey, keyPoint) {
  const key = `${parentKey}/${keyPoint.number}`;
  const counts = `${formatCount(keyPoint.review_count, "reviewer")}, ${formatCount(keyPoint.items, "item")}`;
  return createDisclosure(key, renderLabel(keyPoint.label, counts), () => {
    const members = keyPoint.members ?? [];
    const omittedCount = keyPoint.items - new Set(members.map((member) => member.item)).size;
    const renderMember = (member) =>
      renderKeyPoint(
        key,
        items[member.item],
        { ...keyPoint, ...member },
        `${items[member.item].name}: ${member.label}`,
      );
    return [
      createList({ key: `${key}/list`, rows: members, noun: "item", pageSize: PAGE_SIZE, renderRow: renderMember }),
      omittedCount > 0 && createNote(`And ${formatCount(omittedCount, "other item")}.`),
    ];
  });
}

/** Return the key points of `page`, an item's or a roll-up's, that have `polarity` and, if specified, `topic`. */
function renderKeyPointList(key, page, polarity, topic) {
  const rows = page.key_points.filter((row) => row.polarity === polarity && (!topic || row.topic === topic));
  const renderRow = (row) => ("members" in row ? renderRollupKeyPoint(key, row) : renderKeyPoint(key, page, row));
  const getSearchFields = rows.length > PAGE_SIZE ? (row) => [row.label, row.topic] : undefined;
  const options = { key: `${key}/list`, rows, noun: "key point", pageSize: PAGE_SIZE, renderRow, getSearchFields };
  return rows.length > 0 && createList(options);
}

/** Return a card for each polarity that has key points on `page`. `topic` is optional. */
export function renderKeyPointCards(page, topic) {
  return POLARITIES.map((polarity) => {
    const list = renderKeyPointList(`key_points/${polarity}`, page, polarity, topic);
    return list && createCard(createElement(`span.${polarity}`, POLARITY_NAMES[polarity]), list);
  });
}

/** Return the count of `polarity` in `counts`, which is a row of the `topics` of the item `page`. */
export function renderOpinionCount(page, counts, polarity, isOpenByDefault = false) {
  const reviewCount = counts[polarity];
  const key = `${polarity}:${counts.topic}`;
  const renderAllSentences = () => renderSentences(`${key}/all`, page, key, polarity, reviewCount);

  function renderContent() {
    const keyPoints = renderKeyPointList(key, page, polarity, counts.topic);
    if (!keyPoints) return renderAllSentences();
    return [keyPoints, createDisclosure(`${key}/all`, "All sentences", renderAllSentences, isOpenByDefault)];
  }

  const label = createElement(`span.count.${polarity}`, formatOpinionCount(reviewCount, polarity));
  return reviewCount > 0 && createDisclosure(key, label, renderContent, isOpenByDefault);
}
