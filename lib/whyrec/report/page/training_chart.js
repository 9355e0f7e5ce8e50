// The validation perplexity during training.
import { createSvgElement } from "report/dom.js";

const WIDTH = 420;
const HEIGHT = 130;
const LEFT_MARGIN = 48;
const PLOT_WIDTH = WIDTH - LEFT_MARGIN - 4;
const PLOT_BOTTOM = 110;
const PLOT_HEIGHT = 100;

/** `curve` has rows of the table `training_curve`. */
export function drawTrainingChart(title, curve) {
  const perplexities = curve.map((row) => row.validation_perplexity);
  const minimum = Math.min(...perplexities);
  const maximum = Math.max(...perplexities);
  const lastEpoch = curve.at(-1).epoch;
  const points = curve.map((row) => [
    LEFT_MARGIN + (PLOT_WIDTH * row.epoch) / lastEpoch,
    PLOT_BOTTOM - (PLOT_HEIGHT * (row.validation_perplexity - minimum)) / (maximum - minimum || 1),
  ]);
  return createSvgElement(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    createSvgElement("polyline", { points: points.join(" ") }),
    createSvgElement("text", { x: 0, y: PLOT_BOTTOM - PLOT_HEIGHT + 4 }, maximum.toFixed(1)),
    createSvgElement("text", { x: 0, y: PLOT_BOTTOM + 2 }, minimum.toFixed(1)),
    createSvgElement("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, `epoch ${lastEpoch.toFixed(1)}`),
  );
}
