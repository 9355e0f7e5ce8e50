// Confidence intervals of rates, by the same rules as the table `topic_comparisons`.
const Z = 1.96; // for a 95% interval
const MIN_HIGHER_COUNT = 2; // one reviewer is no evidence of a higher rate

export function computeWilsonInterval(count, total) {
  const center = (count + Z ** 2 / 2) / (total + Z ** 2);
  const margin = (Z * Math.sqrt((count * (total - count)) / total + Z ** 2 / 4)) / (total + Z ** 2);
  return { rate: count / total, low: center - margin, high: center + margin };
}

/** Return whether the rate of `first` is above that of `second`, by Newcombe's interval of the difference. */
function isRateHigher(first, second) {
  const higher = computeWilsonInterval(first.count, first.total);
  const lower = computeWilsonInterval(second.count, second.total);
  const margin = Math.hypot(higher.rate - higher.low, lower.high - lower.rate);
  return first.count >= MIN_HIGHER_COUNT && higher.rate - lower.rate > margin;
}

/** Return "better", "worse" or null. `subject` and `others` have a `count` of opinions of `polarity`, and a `total`. */
export function computeStanding(polarity, subject, others) {
  const isHigher = isRateHigher(subject, others);
  if (!isHigher && !isRateHigher(others, subject)) return null;
  return isHigher === (polarity === "positive") ? "better" : "worse";
}
