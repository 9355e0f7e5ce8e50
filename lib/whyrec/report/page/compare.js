// An item beside its rivals, or a roll-up such as a brand beside others of its level.
import { itemsById, itemsByReviews, loadItemPage, loadRollupPage, summary } from "report/data.js";
import { createCard, createElement, createGrid, createNote, joinParts } from "report/dom.js";
import { formatCount, formatPercent, formatShare } from "report/format.js";
import { findTopicCounts } from "report/item.js";
import { createItemTable, renderMissingItem } from "report/items.js";
import { POLARITIES, POLARITY_NAMES } from "report/key_points.js";
import {
  createItemLink,
  createItemTopicLink,
  createLink,
  createRollupLink,
  createTopicLink,
  formatRollupName,
} from "report/links.js";
import { createRollupTable, renderMissingRollup } from "report/rollups.js";
import { computeStanding } from "report/statistics.js";
import { createTable, defineColumn, defineNumberColumn } from "report/table.js";
import { renderStanding } from "report/topic_table.js";

const MAX_SUBJECTS = 6; // as many columns as fit on a laptop's screen
const MAX_LISTED_COMPLAINTS = 5;
const PAGE_SIZE = 15;

const sumValues = (values) => values.reduce((sum, value) => sum + value, 0);

/** Return the page of the item or roll-up `id`, with its name and links. `level` is null for an item. */
async function loadSubject(level, id) {
  const page = await (level ? loadRollupPage(level, id) : loadItemPage(id));
  return (
    page && {
      ...page,
      id,
      name: level ? formatRollupName(level, id) : page.name,
      createPageLink: () => (level ? createRollupLink(level, id) : createItemLink(id)),
      createTopicLink: (text, topic) =>
        level ? createTopicLink(text, level, id, topic) : createItemTopicLink(text, id, topic),
    }
  );
}

function renderSubjectCard(level, subjects, subject) {
  const complaints = subject.key_points.filter((row) => row.polarity === "negative").slice(0, MAX_LISTED_COMPLAINTS);
  complaints.sort((first, second) => second.review_count - first.review_count);
  const entries = complaints.map((row) =>
    createElement(
      "li",
      subject.createTopicLink(row.label, row.topic),
      ` (${formatCount(row.review_count, "reviewer")})`,
    ),
  );
  const [id, ...other] = subjects.filter((entry) => entry !== subject).map((entry) => entry.id);
  const removalLink = id !== undefined && createLink("Remove", "compare", { level, id, other });
  return createCard(
    subject.createPageLink(),
    createNote(joinParts([`${formatCount(subject.reviews_read, "review")} read`, removalLink])),
    entries.length > 0 && [createElement("h3", "Main complaints"), createElement("ul", entries)],
  );
}

/** Return a row for each topic that any of the `subjects` has, the highest rates of `polarity` first. */
function buildComparisonRows(subjects, polarity) {
  const [first, ...rivals] = subjects;
  const topics = new Set(subjects.flatMap((subject) => subject.topics.map((row) => row.topic)));
  const rows = [...topics].map((topic) => {
    const counts = subjects.map((subject) => findTopicCounts(subject, topic)[polarity]);
    const pooled = { count: sumValues(counts.slice(1)), total: sumValues(rivals.map((rival) => rival.reviews_read)) };
    const standing = computeStanding(polarity, { count: counts[0], total: first.reviews_read }, pooled);
    const rateSum = sumValues(counts.map((count, index) => count && count / subjects[index].reviews_read));
    return { topic, counts, pooled, standing, rateSum };
  });
  return rows.sort((firstRow, secondRow) => secondRow.rateSum - firstRow.rateSum);
}

function renderComparison(subjects, polarity) {
  const defineSubjectColumn = (subject, index) =>
    defineNumberColumn(
      subject.name,
      (row) => row.counts[index],
      (row) => {
        const text = formatShare(row.counts[index], subject.reviews_read);
        return row.counts[index] ? subject.createTopicLink(text, row.topic) : text;
      },
    );
  const renderVerdict = (row) => [
    subjects.length > 2 && createElement("small", `rivals: ${formatPercent(row.pooled.count / row.pooled.total)}`),
    renderStanding(row.standing) ?? createElement("span.note", " no clear difference"),
  ];
  const columns = [
    defineColumn("Topic", (row) => row.topic),
    ...subjects.map(defineSubjectColumn),
    defineColumn("The first is", (row) => row.standing, renderVerdict),
  ];
  const rows = buildComparisonRows(subjects, polarity);
  const getSearchFields = (row) => [row.topic];
  const table = createTable({ key: polarity, rows, noun: "topic", columns, pageSize: PAGE_SIZE, getSearchFields });
  return createElement(`section.card.comparison-${polarity}`, createElement("h2", POLARITY_NAMES[polarity]), table);
}

function renderRivalPicker(level, ids) {
  const [id, ...other] = ids;
  const createAdditionLink = (name, rivalId) => createLink(name, "compare", { level, id, other: [...other, rivalId] });
  if (level) {
    const rollups = summary.rollups.filter((row) => row.level === level && !ids.includes(row.value));
    return createRollupTable(level, rollups, (row) =>
      createAdditionLink(formatRollupName(level, row.value), row.value),
    );
  }
  const category = itemsById.get(id).levels.category;
  const isPeer = (item) => item.levels.category === category;
  const candidates = itemsByReviews.filter((item) => !ids.includes(item.item_id));
  const peersFirst = candidates.sort((first, second) => isPeer(second) - isPeer(first));
  return createItemTable(peersFirst, (item) => createAdditionLink(item.name, item.item_id));
}

export async function renderCompare(parameters) {
  const level = parameters.get("level");
  const ids = [...new Set([parameters.get("id"), ...parameters.getAll("other")])];
  const subjects = await Promise.all(ids.map((id) => loadSubject(level, id)));
  const missingId = ids[subjects.indexOf(undefined)];
  if (missingId !== undefined) return level ? renderMissingRollup(missingId) : renderMissingItem(missingId);
  const [first, ...rivals] = subjects;
  const comparison = rivals.length > 0 && [
    createNote(
      "The counts are of reviewers. “Better” or “worse” means a difference from the rivals at 95% confidence.",
    ),
    createElement("div.subjects", createGrid(subjects.map((subject) => renderSubjectCard(level, subjects, subject)))),
    POLARITIES.map((polarity) => renderComparison(subjects, polarity)),
  ];
  const rivalNames = rivals.length === 1 ? rivals[0].name : formatCount(rivals.length, "rival");
  return {
    title: rivals.length ? `${first.name} beside ${rivalNames}` : `Compare ${first.name}`,
    body: [comparison, ids.length < MAX_SUBJECTS && createCard("Add a rival", renderRivalPicker(level, ids))],
  };
}
