// Draws bar charts, scatter plots and heat maps as SVG. Coordinates are in pixels.
import { createSvgElement } from "./dom.js";
import {
  BLUE,
  computeRange,
  computeTicks,
  createLinearScale,
  createSvgRoot,
  drawLabel,
  drawLine,
  LIGHT_GREY,
  LINE_HEIGHT,
  MEDIUM_GREY,
  measureMaxLabelWidth,
  RED,
  TEXT_COLOR,
} from "./drawing.js";
import { formatTissueName, formatValue, replaceControlCharacters } from "./words.js";

/** @import { BarChartData, HeatMapData, ScatterPlotData } from "./types.js" */

const BAR_AXIS_WIDTH = 220;
const BAR_ROW_HEIGHT = LINE_HEIGHT + 2;

/**
 * Return log10(1 + `value`), which maps 0 to 0.
 * @param {number} value
 * @returns {number}
 */
function applyLogScale(value) {
  return Math.log10(1 + value);
}

/**
 * Draw a horizontal bar chart. A logarithmic chart has no ticks.
 * @param {BarChartData} chart
 * @returns {SVGElement}
 */
export function drawBarChart({ labels, values, measure, guide, faint = [], log }) {
  const lengths = values.map((value) => (log ? applyLogScale(value ?? 0) : (value ?? 0)));
  const ticks = computeTicks([...lengths, guide]);
  const left = measureMaxLabelWidth(labels) + 12;
  const right = left + BAR_AXIS_WIDTH;
  const bottom = labels.length * BAR_ROW_HEIGHT + 4;
  const scaleX = createLinearScale(ticks, left, right);

  const bars = labels.map((label, index) => {
    const centerY = index * BAR_ROW_HEIGHT + LINE_HEIGHT / 2 + 2;
    const startX = scaleX(0);
    const endX = scaleX(lengths[index]);
    const bar = createSvgElement("rect", {
      x: Math.min(startX, endX),
      y: centerY - 6,
      width: Math.abs(endX - startX),
      height: 12,
      fill: faint[index] ? LIGHT_GREY : BLUE,
    });
    const valueText = formatValue(values[index] ?? "none");
    return [
      drawLabel(label, left - 8, centerY, "end"),
      bar,
      drawLabel(valueText, right + 10, centerY),
    ];
  });
  const visibleTicks = log ? [] : ticks;
  const tickMarks = visibleTicks.map((tick) => [
    drawLine(scaleX(tick), bottom, scaleX(tick), bottom + 4),
    drawLabel(formatValue(tick), scaleX(tick), bottom + 12, "middle"),
  ]);
  const axisTitleY = bottom + (log ? 14 : 30);
  const dashed = { "stroke-dasharray": "2 3" };
  return createSvgRoot(
    right + 64,
    axisTitleY + 10,
    bars,
    tickMarks,
    drawLine(left, bottom, right, bottom),
    guide != null && drawLine(scaleX(guide), 0, scaleX(guide), bottom, dashed),
    drawLabel(measure, left + BAR_AXIS_WIDTH / 2, axisTitleY, "middle"),
  );
}

/**
 * Draw a marker of group 0, 1 or 2 at (`x`, `y`). Groups differ in both colour and shape.
 * @param {number} groupIndex
 * @param {number} x
 * @param {number} y
 * @returns {SVGElement}
 */
function drawMarker(groupIndex, x, y) {
  if (groupIndex === 0) {
    return createSvgElement("circle", { cx: x, cy: y, r: 2.5, fill: MEDIUM_GREY });
  }
  if (groupIndex === 1) {
    const square = { x: x - 3, y: y - 3, width: 6, height: 6 };
    return createSvgElement("rect", { ...square, fill: RED, opacity: 0.8 });
  }
  const trianglePath = `M${x} ${y - 4}l4 8h-8z`;
  return createSvgElement("path", { d: trianglePath, fill: BLUE, opacity: 0.8 });
}

/**
 * Draw a scatter plot with a legend. The last group is drawn on top.
 * @param {ScatterPlotData} chart
 * @returns {SVGElement}
 */
export function drawScatterPlot({ axes: [xTitle, yTitle], groups }) {
  const left = 58;
  const right = 358;
  const top = 10;
  const bottom = 270;
  const legendTop = bottom + 52;
  const xTicks = computeTicks(groups.flatMap((group) => group.x));
  const yTicks = computeTicks(groups.flatMap((group) => group.y));
  const scaleX = createLinearScale(xTicks, left, right);
  const scaleY = createLinearScale(yTicks, bottom, top);

  const series = groups.map((group, groupIndex) => {
    const points = group.x.map((x, index) =>
      drawMarker(groupIndex, scaleX(x), scaleY(group.y[index])),
    );
    const legendY = legendTop + groupIndex * LINE_HEIGHT;
    return [
      points,
      drawMarker(groupIndex, left, legendY),
      drawLabel(group.name, left + 10, legendY),
    ];
  });
  return createSvgRoot(
    right + 18,
    legendTop + groups.length * LINE_HEIGHT,
    drawLine(left, bottom, right, bottom),
    drawLine(left, top, left, bottom),
    xTicks.map((tick) => drawLabel(formatValue(tick), scaleX(tick), bottom + 12, "middle")),
    yTicks.map((tick) => drawLabel(formatValue(tick), left - 6, scaleY(tick), "end")),
    drawLabel(xTitle, (left + right) / 2, bottom + 30, "middle"),
    drawLabel(yTitle, 10, (top + bottom) / 2, "middle", -90),
    series,
  );
}

/**
 * Return the CSS colour of `value` on a scale with red at -`limit`, grey at 0, blue at `limit`.
 * @param {number} value
 * @param {number} limit
 * @param {boolean} isLogScale
 * @returns {string}
 */
function computeHeatMapColor(value, limit, isLogScale) {
  const fraction = isLogScale ? applyLogScale(value) / applyLogScale(limit) : value / limit;
  const endColor = fraction < 0 ? [178, 60, 0] : [0, 82, 140];
  const channels = endColor.map((channel) =>
    Math.round(240 + (channel - 240) * Math.abs(fraction)),
  );
  return `rgb(${channels.join(",")})`;
}

/**
 * Return the values that the legend of a heat map shows, in ascending order up to `limit`.
 * @param {number} limit
 * @param {boolean} hasNegativeValues
 * @param {boolean} isLogScale
 * @returns {number[]}
 */
function computeLegendValues(limit, hasNegativeValues, isLogScale) {
  if (isLogScale) {
    const smallerValues = [0, 1, 10, 100, 1000].filter((value) => value < limit);
    return [...smallerValues, limit];
  }
  const fractions = hasNegativeValues ? [-1, -0.5, 0, 0.5, 1] : [0, 0.5, 1];
  return fractions.map((fraction) => Number((fraction * limit).toPrecision(2)));
}

/**
 * Draw a heat map with a legend. A missing value is a white cell with a cross.
 * @param {HeatMapData} chart
 * @returns {SVGElement}
 */
export function drawHeatMap({ rows: rowLabels, columns, values, dots, measure, log = false }) {
  const columnLabels = columns.map(formatTissueName);
  const { min, max } = computeRange(values.flat());
  const limit = Math.max(-min, max);
  const cellWidth = columns.length > 14 ? LINE_HEIGHT : 26;
  const left = measureMaxLabelWidth(rowLabels) + 10;
  const top = measureMaxLabelWidth(columnLabels) + 12;
  const right = left + columns.length * cellWidth;
  const bottom = top + rowLabels.length * LINE_HEIGHT;

  /**
   * Draw one cell, with a tooltip.
   * @param {number} rowIndex
   * @param {number} columnIndex
   * @returns {SVGElement[]}
   */
  function drawCell(rowIndex, columnIndex) {
    const value = values[rowIndex][columnIndex];
    const x = left + columnIndex * cellWidth;
    const y = top + rowIndex * LINE_HEIGHT;
    const fill = value == null ? "white" : computeHeatMapColor(value, limit, log);
    const valueText = formatValue(value ?? "none");
    const tooltip = `${rowLabels[rowIndex]}, ${columnLabels[columnIndex]}: ${valueText}`;
    const rectangle = createSvgElement(
      "rect",
      { x, y, width: cellWidth - 1, height: LINE_HEIGHT - 1, fill },
      createSvgElement("title", {}, replaceControlCharacters(tooltip)),
    );
    if (value != null) return [rectangle];
    const crossPath = `M${x + cellWidth / 2 - 3.5} ${y + 4.5}l6 6m0 -6l-6 6`;
    return [rectangle, createSvgElement("path", { d: crossPath, stroke: MEDIUM_GREY })];
  }

  const rowAxis = rowLabels.map((label, index) =>
    drawLabel(label, left - 6, top + (index + 0.5) * LINE_HEIGHT, "end"),
  );
  const columnAxis = columnLabels.map((label, index) =>
    drawLabel(label, left + (index + 0.5) * cellWidth, top - 6, "start", -90),
  );
  const cells = values.map((row, rowIndex) =>
    row.map((_, columnIndex) => drawCell(rowIndex, columnIndex)),
  );
  const markers = dots.map(([rowIndex, columnIndex]) =>
    createSvgElement("circle", {
      cx: left + (columnIndex + 0.5) * cellWidth - 0.5,
      cy: top + (rowIndex + 0.5) * LINE_HEIGHT - 0.5,
      r: 2.5,
      fill: "white",
      stroke: TEXT_COLOR,
      "pointer-events": "none",
    }),
  );
  const legend = computeLegendValues(limit, min < 0, log).map((value, index) => {
    const swatch = { x: 4 + index * 42, y: bottom + 28, width: 41, height: 10 };
    const fill = computeHeatMapColor(value, limit, log);
    return [
      createSvgElement("rect", { ...swatch, fill, stroke: LIGHT_GREY }),
      drawLabel(formatValue(value), swatch.x + 20, bottom + 48, "middle"),
    ];
  });
  const width = Math.max(right + 4, 260);
  const legendTitle = drawLabel(measure, 4, bottom + 16);
  return createSvgRoot(
    width,
    bottom + 60,
    rowAxis,
    columnAxis,
    cells,
    markers,
    legendTitle,
    legend,
  );
}
