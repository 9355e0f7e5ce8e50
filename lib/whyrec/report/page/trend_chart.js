// The share of each period's reviews that praise a topic and that complain about it, on a linear time axis.
import { createDisclosure } from "report/disclosure.js";
import { createElement, createNote, createSvgElement } from "report/dom.js";
import { formatCount, formatNumber, formatPercent, formatShare } from "report/format.js";
import { createTable, defineNumberColumn } from "report/table.js";

const WIDTH = 400;
const HEIGHT = 156;
const LEFT_MARGIN = 40;
const BASELINE_Y = 52;
const MAX_BAR_HEIGHT = 42;
const SAMPLE_BASELINE_Y = 134;
const MAX_SAMPLE_HEIGHT = 24;
const MAX_PERIOD_WIDTH = 60;
const BAR_WIDTH_SHARE = 0.8;
const TICK_LABEL_WIDTH = 72;
const MIN_RELIABLE_REVIEWS = 5; // with fewer, one review moves a share by over 20 points
const MONTHS_PER_QUARTER = 3;
const MONTH_NAMES = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

const getPeriodName = (timeline) => (timeline.period_months === MONTHS_PER_QUARTER ? "quarter" : "month");

/** `month` is the number of months since the start of year 0. */
function formatPeriod(month, timeline) {
  const year = Math.floor(month / 12);
  const isQuarter = timeline.period_months === MONTHS_PER_QUARTER;
  return isQuarter ? `${year} Q${(month % 12) / MONTHS_PER_QUARTER + 1}` : `${MONTH_NAMES[month % 12]} ${year}`;
}

/** Return every period from the first to the last with a review. A period's age counts back from the last one. */
function listPeriods(timeline, counts) {
  const periods = Array.from({ length: Math.max(...timeline.ages) + 1 }, (_, age) => {
    const month = timeline.last_month - age * timeline.period_months;
    return { month, label: formatPeriod(month, timeline), reviews: 0, positive: 0, negative: 0 };
  });
  for (const [index, age] of timeline.ages.entries()) periods[age].reviews = timeline.reviews[index];
  for (const [index, age] of (counts.ages ?? []).entries()) {
    if (!periods[age]) continue; // the counts are of a stale stage
    Object.assign(periods[age], { positive: counts.positives[index], negative: counts.negatives[index] });
  }
  return periods.reverse();
}

const createLabel = (x, y, text, anchor = "start") => createSvgElement("text", { x, y, "text-anchor": anchor }, text);

function drawPeriod(period, x, width, scale) {
  const drawBar = (className, y, height) => createSvgElement("rect", { class: className, x, y, width, height });
  const praiseHeight = (period.positive / period.reviews) * scale.share;
  const sampleHeight = Math.max(1, period.reviews * scale.reviews);
  const tooltip = [
    `${period.label}: ${formatCount(period.reviews, "review")}`,
    `Praise: ${formatShare(period.positive, period.reviews)}`,
    `Complaints: ${formatShare(period.negative, period.reviews)}`,
  ];
  return createSvgElement(
    "g",
    { class: period.reviews < MIN_RELIABLE_REVIEWS ? "period sparse" : "period" },
    createSvgElement("title", {}, tooltip.join("\n")),
    drawBar("positive", BASELINE_Y - 1 - praiseHeight, praiseHeight),
    drawBar("baseline", BASELINE_Y - 0.5, 1),
    drawBar("negative", BASELINE_Y + 1, (period.negative / period.reviews) * scale.share),
    drawBar("sample", SAMPLE_BASELINE_Y - sampleHeight, sampleHeight),
  );
}

function drawTimeAxis(periods, getX, periodWidth) {
  const stride = Math.ceil(TICK_LABEL_WIDTH / periodWidth);
  return periods.map((period, index) => {
    if ((periods.length - 1 - index) % stride) return null;
    const x = getX(index) + (periodWidth * BAR_WIDTH_SHARE) / 2;
    return [
      createSvgElement("line", { x1: x, x2: x, y1: SAMPLE_BASELINE_Y, y2: SAMPLE_BASELINE_Y + 5 }),
      createLabel(x, HEIGHT - 4, period.label, "middle"),
    ];
  });
}

function drawChart(title, periods, alertIndex) {
  const periodWidth = Math.min(MAX_PERIOD_WIDTH, (WIDTH - LEFT_MARGIN - TICK_LABEL_WIDTH / 3) / periods.length);
  const getX = (index) => LEFT_MARGIN + index * periodWidth;
  const shares = periods.map((period) => Math.max(period.positive, period.negative) / period.reviews || 0);
  const maxShare = Math.max(...shares) || 1;
  const maxReviews = Math.max(...periods.map((period) => period.reviews));
  const scale = { share: MAX_BAR_HEIGHT / maxShare, reviews: MAX_SAMPLE_HEIGHT / maxReviews };
  const axisLabels = [
    [BASELINE_Y - MAX_BAR_HEIGHT, formatPercent(maxShare)],
    [BASELINE_Y, formatPercent(0)],
    [BASELINE_Y + MAX_BAR_HEIGHT, formatPercent(maxShare)],
    [SAMPLE_BASELINE_Y - MAX_SAMPLE_HEIGHT + 4, maxReviews.toLocaleString("en", { notation: "compact" })],
  ];
  const alertArea = { class: "alert-period", x: getX(alertIndex), y: 0, height: SAMPLE_BASELINE_Y };
  return createSvgElement(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    alertIndex >= 0 && createSvgElement("rect", { ...alertArea, width: getX(periods.length) - getX(alertIndex) }),
    periods.map(
      (period, index) => period.reviews > 0 && drawPeriod(period, getX(index), periodWidth * BAR_WIDTH_SHARE, scale),
    ),
    axisLabels.map(([y, text]) => createLabel(LEFT_MARGIN - 5, y + 4, text, "end")),
    drawTimeAxis(periods, getX, periodWidth),
  );
}

function renderLegend(periods, hasAlert) {
  const createEntry = (className, text) => createElement("span", createElement(`i.swatch.${className}`), text);
  const hasSparsePeriod = periods.some((period) => period.reviews > 0 && period.reviews < MIN_RELIABLE_REVIEWS);
  return createElement(
    "div.legend",
    createEntry("positive", "praise"),
    createEntry("negative", "complaints"),
    createEntry("sample", "number of reviews"),
    hasAlert && createEntry("alert-period", "period of the alert"),
    hasSparsePeriod && createElement("span", `pale: under ${MIN_RELIABLE_REVIEWS} reviews`),
    periods.some((period) => !period.reviews) && createElement("span", "gap: no reviews"),
  );
}

function renderPeriodTable(key, periods, periodName) {
  const defineShareColumn = (label, polarity) =>
    defineNumberColumn(
      label,
      (row) => row[polarity] / row.reviews,
      (row) => formatShare(row[polarity], row.reviews),
    );
  const columns = [
    { label: "Period", getValue: (row) => row.month, render: (row) => row.label },
    defineShareColumn("Complaints", "negative"),
    defineShareColumn("Praise", "positive"),
  ];
  return createTable({ key, rows: periods.filter((period) => period.reviews).reverse(), noun: periodName, columns });
}

/** `counts` is a row of the `topics` of `page`, an item's or a roll-up's. `alert` is optional. */
export function renderTrendChart(page, counts, alert) {
  const timeline = page.timeline;
  if (!timeline) return createNote("No trend: the reviews have no dates.");
  const periods = listPeriods(timeline, counts);
  const title = `Share of reviews on “${counts.topic}”, by ${getPeriodName(timeline)}`;
  const chartedCount = timeline.reviews.reduce((sum, count) => sum + count);
  const sampleSize =
    chartedCount < page.reviews_read
      ? `${formatNumber(chartedCount)} of ${formatCount(page.reviews_read, "review")}; the rest are undated or older`
      : formatCount(chartedCount, "review");
  const alertIndex = alert ? periods.findIndex((period) => period.month + timeline.period_months > alert.month) : -1;
  const key = `trend:${counts.topic}`;
  return createElement(
    "figure.trend",
    createElement("figcaption", title, " ", createElement("small", `(${sampleSize})`)),
    drawChart(title, periods, alertIndex),
    renderLegend(periods, alertIndex >= 0),
    createDisclosure(key, "Figures", () => renderPeriodTable(`${key}/table`, periods, getPeriodName(timeline))),
  );
}
