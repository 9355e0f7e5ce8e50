// A list of review sentences, each of which opens to its complete review.
import { items, loadItemRow, summary, toRows } from "report/data.js";
import { createDisclosure } from "report/disclosure.js";
import { createElement, createNote, joinParts } from "report/dom.js";
import { formatCount, formatDay, formatNumber, formatReportCommand } from "report/format.js";
import { createList } from "report/list.js";

const PAGE_SIZE = 10;
const FINAL_PUNCTUATION = /[.!?…\]]["'”’)]*$/;
const SORTS = [
  { label: "Date", getValue: (sentence) => sentence.review.day },
  { label: "Rating", getValue: (sentence) => sentence.review.rating },
];

/** Return the sentences that this report has of the list `listName` of `item`. */
export async function loadSentences(item, listName) {
  const row = await loadItemRow("reviews", item);
  const sentences = toRows(row.reviews).flatMap((review) =>
    review.sentences.map((text, position) => ({ review, text, position })),
  );
  const indices = toRows(row.lists).find((list) => list.name === listName)?.indices ?? [];
  return indices.map((index) => ({ ...sentences[index], index }));
}

/** A title or a list entry has no final punctuation, and ends its line. */
function renderReview({ review, position }) {
  const parts = review.sentences.map((text, index) => [
    index === position ? createElement("mark", text) : text,
    FINAL_PUNCTUATION.test(text) ? " " : "\n",
  ]);
  return createElement("p.review", parts);
}

/** Return `text`, the details of the review of `sentence`, and the complete review if this report has it. */
export function renderQuote(key, polarity, text, sentence) {
  const review = sentence?.review ?? {};
  const isEntireReview = review.is_complete && review.sentences.length === 1 && text === sentence.text;
  const details = joinParts([
    review.day != null && formatDay(review.day),
    review.rating != null && `rated ${review.rating}`,
    review.has_incentive && "incentivized",
    isEntireReview && "the complete review",
  ]);
  const disclosure =
    review.is_complete && !isEntireReview && createDisclosure(key, "Complete review", () => renderReview(sentence));
  const quote = createElement("p", createElement("span.text", text), " ", createElement("small", details));
  return createElement(`blockquote.${polarity}`, quote, disclosure);
}

function describeOmissions(item, sentences, reviewCount) {
  const reviews = [...new Set(sentences.map((sentence) => sentence.review))];
  const completeCount = reviews.filter((review) => review.is_complete).length;
  if (completeCount >= reviewCount) return null;
  const cause = summary.has_pulls ? "was pulled, or exceeds its size limit" : "exceeds its size limit";
  return createNote(
    `This report has sentences from ${formatNumber(reviews.length)} of ${formatCount(reviewCount, "review")}, `,
    `${formatNumber(completeCount)} of them complete. The rest ${cause}. `,
    items.length > 1 && ["For this item alone: ", createElement("code", formatReportCommand(item.item_id))],
  );
}

/** Return the list `listName` of `item`, whose sentences come from `reviewCount` reviews. */
export async function renderSentences(key, item, listName, polarity, reviewCount) {
  const sentences = await loadSentences(item, listName);
  const list = createList({
    key: `${key}/list`,
    rows: sentences,
    noun: "sentence",
    pageSize: PAGE_SIZE,
    sorts: SORTS,
    getSearchFields: (sentence) => [sentence.text],
    renderRow: (sentence) => renderQuote(`${key}/${sentence.index}`, polarity, sentence.text, sentence),
  });
  return [list, describeOmissions(item, sentences, reviewCount)];
}
