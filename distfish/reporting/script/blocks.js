// Renders the blocks of a view: headings, paragraphs, tables and figures.
import { drawBarChart, drawHeatMap, drawScatterPlot } from "./charts.js";
import { createButton, createElement, createParagraph, createScrollContainer } from "./dom.js";
import { downloadFile } from "./saving.js";
import { createTable } from "./table.js";
import { convertToCell } from "./words.js";

/** @import { Block, ChartBlock, PictureBlock, Row, TableBlock } from "./types.js" */

export const OVERVIEW_ROW_LIMIT = 60;

/**
 * Draw the chart that `block.kind` names.
 * @param {ChartBlock} block
 * @returns {SVGElement}
 */
function drawChart(block) {
  if (block.kind === "bars") return drawBarChart(block);
  if (block.kind === "heatMap") return drawHeatMap(block);
  return drawScatterPlot(block);
}

/**
 * Create the image element of a picture, or the SVG element of a chart.
 * @param {ChartBlock | PictureBlock} block
 * @returns {Element}
 */
function createGraphic(block) {
  if (block.kind === "picture") {
    const src = `data:image/svg+xml,${encodeURIComponent(block.svg)}`;
    return createElement("img", { alt: block.title, src });
  }
  const chart = drawChart(block);
  chart.role = "img";
  chart.ariaLabel = block.title;
  return chart;
}

/**
 * Render a figure with its caption and a button that downloads it as SVG.
 * @param {ChartBlock | PictureBlock} block
 * @returns {HTMLElement}
 */
function renderFigure(block) {
  const { kind, title, note } = block;
  const graphic = createGraphic(block);
  const saveButton = createButton("Save as SVG", () => {
    const svg = kind === "picture" ? block.svg : new XMLSerializer().serializeToString(graphic);
    downloadFile(title, "svg", [svg]);
  });
  saveButton.ariaLabel = `Save as SVG: ${title}`;
  const shrinksToFit = kind === "scatter" || kind === "picture";
  return createElement(
    "figure",
    {},
    createElement("figcaption", {}, createParagraph(title, "title"), createParagraph(note, "note")),
    createScrollContainer(title, graphic, shrinksToFit ? "fits" : ""),
    createElement("div", { class: "controls" }, saveButton),
  );
}

/**
 * Render a table block. An overview of bait sets or tissues shows more rows, and prints in full.
 * @param {TableBlock} block
 * @param {string} [baitSet] The bait set that the links in the table refer to.
 * @returns {HTMLElement}
 */
function renderTableBlock({ title, note, columns: valuesByColumn }, baitSet) {
  const columns = Object.keys(valuesByColumn);
  const rows = valuesByColumn[columns[0]].map((_, rowIndex) => {
    /** @type {Row} */
    const row = {};
    for (const column of columns) {
      row[column] = convertToCell(column, valuesByColumn[column][rowIndex]);
    }
    return row;
  });
  const isOverview = ["bait_set", "tissue"].includes(columns[0]);
  return createTable({
    title,
    note,
    columns,
    rows,
    baitSet,
    rowLimit: isOverview ? OVERVIEW_ROW_LIMIT : undefined,
    shouldPrintAllRows: () => isOverview,
  });
}

/**
 * Render each of `blocks` as an element.
 * @param {Block[]} blocks
 * @param {string} [baitSet] The bait set that the links in tables refer to.
 * @returns {HTMLElement[]}
 */
export function renderBlocks(blocks, baitSet) {
  return blocks.map((block) => {
    if (block.kind === "heading") return createElement("h2", {}, block.text);
    if (block.kind === "text") return createParagraph(block.text, block.style);
    if (block.kind === "table") return renderTableBlock(block, baitSet);
    return renderFigure(block);
  });
}
