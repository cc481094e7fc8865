// SVG primitives and scales. Styles are attributes, so that a saved chart needs no style sheet.
import { createElement, createSvgElement } from "./dom.js";
import { replaceControlCharacters } from "./words.js";

/** @import { Attributes } from "./dom.js" */
/** @import { Content } from "./types.js" */

// BLUE and RED are from Okabe and Ito's colour-blind-safe palette.
export const BLUE = "#0072b2";
export const RED = "#d55e00";
export const LIGHT_GREY = "#b4b4b4";
export const MEDIUM_GREY = "#8c8c8c";
export const TEXT_COLOR = "#222222";
export const LINE_HEIGHT = 16;
const FONT_FAMILY = "Arial, Helvetica, sans-serif";
const FONT_SIZE = 12;
const MAX_LABEL_LENGTH = 48;
const LABEL_SUFFIX_LENGTH = 12;

const measuringContext = /** @type {CanvasRenderingContext2D} */ (
  createElement("canvas").getContext("2d")
);
measuringContext.font = `${FONT_SIZE}px ${FONT_FAMILY}`;

/**
 * Return `label` on one line, with an ellipsis in the middle if it exceeds MAX_LABEL_LENGTH.
 * @param {string} label
 * @returns {string}
 */
function truncateLabel(label) {
  const characters = [...replaceControlCharacters(label)];
  if (characters.length <= MAX_LABEL_LENGTH) return characters.join("");
  const prefix = characters.slice(0, MAX_LABEL_LENGTH - LABEL_SUFFIX_LENGTH - 1);
  const suffix = characters.slice(-LABEL_SUFFIX_LENGTH);
  return [...prefix, "…", ...suffix].join("");
}

/**
 * Return the width in pixels of the widest of `labels` after truncation.
 * @param {string[]} labels
 * @returns {number}
 */
export function measureMaxLabelWidth(labels) {
  let maxWidth = 0;
  for (const label of labels) {
    maxWidth = Math.max(maxWidth, measuringContext.measureText(truncateLabel(label)).width);
  }
  return Math.ceil(maxWidth);
}

/**
 * Create a text element that is anchored at `x` and vertically centred on `y`.
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {"start" | "middle" | "end"} [anchor]
 * @param {number} [rotation] The clockwise angle in degrees.
 * @returns {SVGElement}
 */
export function drawLabel(text, x, y, anchor = "start", rotation = 0) {
  const transform = rotation ? `rotate(${rotation} ${x} ${y})` : null;
  const attributes = { x, y: y + 4, "text-anchor": anchor, transform };
  return createSvgElement("text", attributes, truncateLabel(text));
}

/**
 * Create a line from (`x1`, `y1`) to (`x2`, `y2`).
 * @param {number} x1
 * @param {number} y1
 * @param {number} x2
 * @param {number} y2
 * @param {Attributes} [attributes]
 * @returns {SVGElement}
 */
export function drawLine(x1, y1, x2, y2, attributes = {}) {
  return createSvgElement("line", { x1, y1, x2, y2, stroke: TEXT_COLOR, ...attributes });
}

/**
 * Create the root element of a chart, with a white background.
 * @param {number} width
 * @param {number} height
 * @param {...Content} children
 * @returns {SVGElement}
 */
export function createSvgRoot(width, height, ...children) {
  const attributes = {
    width,
    height,
    viewBox: `0 0 ${width} ${height}`,
    "font-family": FONT_FAMILY,
    "font-size": FONT_SIZE,
    fill: TEXT_COLOR,
  };
  const background = createSvgElement("rect", { width, height, fill: "white" });
  return createSvgElement("svg", attributes, background, children);
}

/**
 * Return the smallest range that contains 0 and all of `values`, or [0, 1] if it would be empty.
 * @param {(number | null | undefined)[]} values Null and undefined are ignored.
 * @returns {{min: number, max: number}}
 */
export function computeRange(values) {
  let min = 0;
  let max = 0;
  for (const value of values) {
    min = Math.min(min, value ?? 0);
    max = Math.max(max, value ?? 0);
  }
  return { min, max: max > min ? max : 1 };
}

/**
 * Return ticks that cover 0 and `values`, spaced by 1, 2 or 5 times a power of ten.
 * @param {(number | null | undefined)[]} values
 * @returns {number[]}
 */
export function computeTicks(values) {
  const { min, max } = computeRange(values);
  const magnitude = 10 ** Math.floor(Math.log10((max - min) / 5));
  // The smallest step that divides the range into at most five intervals.
  const multiplier = [1, 2, 5].find((factor) => (max - min) / (factor * magnitude) <= 5.01) ?? 10;
  const step = multiplier * magnitude;
  const firstIndex = Math.floor(min / step + 1e-9);
  const lastIndex = Math.ceil(max / step - 1e-9);
  const ticks = [];
  for (let index = firstIndex; index <= lastIndex; index++) {
    // toPrecision removes floating-point error, and converts -0 to 0.
    ticks.push(Number((index * step).toPrecision(6)));
  }
  return ticks;
}

/**
 * Return a linear function that maps the first tick to `startPixel` and the last to `endPixel`.
 * @param {number[]} ticks
 * @param {number} startPixel
 * @param {number} endPixel
 * @returns {(value: number) => number}
 */
export function createLinearScale(ticks, startPixel, endPixel) {
  const min = ticks[0];
  const max = ticks[ticks.length - 1];
  return (value) => {
    const fraction = (value - min) / (max - min);
    return Number((startPixel + fraction * (endPixel - startPixel)).toFixed(2));
  };
}
