// Numbers, plurals and dates as text.
const MILLISECONDS_PER_DAY = 86_400_000;
const MISSING_VALUE = "–";

export const formatNumber = (number) => (number == null ? MISSING_VALUE : number.toLocaleString("en"));

export function formatPercent(share) {
  if (!Number.isFinite(share)) return MISSING_VALUE;
  const percent = 100 * share;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return `${percent.toFixed(percent > 0 && percent < 10 ? 1 : 0)}%`;
}

/** Return `count` with the form that agrees with it: "1 review", "2 reviews". */
export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

export const formatShare = (count, total) =>
  `${formatNumber(count)} of ${formatNumber(total)} (${formatPercent(count / total)})`;

export const formatOpinionCount = (count, polarity) =>
  polarity === "positive"
    ? formatCount(count, "reviewer praises", "reviewers praise")
    : formatCount(count, "reviewer complains", "reviewers complain");

/** `day` is the number of days since 1970-01-01. */
export const formatDay = (day) => new Date(day * MILLISECONDS_PER_DAY).toISOString().split("T")[0];

export const capitalizeText = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Return the shell command that writes a report on the item `itemId`, which may contain any character. */
export function formatReportCommand(itemId) {
  const quotedId = /^[\w.-]+$/.test(itemId) ? itemId : `'${itemId.replaceAll("'", "'\\''")}'`;
  return `whyrec report DIR --item=${quotedId}`;
}
