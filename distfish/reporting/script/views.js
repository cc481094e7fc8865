// Renders the views of the run, a bait set, a bait set in one tissue, and the methods.
import { renderBlocks } from "./blocks.js";
import { loadBaitSet, loadGeneData, runData } from "./data.js";
import { createDetails, createElement, createLink, createParagraph } from "./dom.js";
import { createGeneSearchForm } from "./geneview.js";
import { createListTables } from "./lists.js";
import { createGlossary, formatValue, getColumnHeading } from "./words.js";

/** @import { Cell, Content, Route } from "./types.js" */

const DEFAULT_BAIT_SET_NAME = "bait";

/**
 * Create a paragraph that links to the parent view at `route`.
 * @param {string} text
 * @param {Route} route
 * @returns {HTMLParagraphElement}
 */
function createBackLink(text, route) {
  return createParagraph(createLink(`← ${text}`, route), "back");
}

/**
 * Render the warnings in the summary of the run.
 * @returns {HTMLElement[]}
 */
function renderRunWarnings() {
  const warnings = runData.answer.filter(
    (block) => block.kind === "text" && block.style === "warning",
  );
  return renderBlocks(warnings);
}

/**
 * Render the overview of all bait sets, or the view of the bait set if the run has only one.
 * @returns {Promise<Content>}
 */
export async function renderRunView() {
  if (runData.single) return renderBaitSetView(runData.sets[0]);
  const hasBaitSets = runData.sets.length > 0;
  let strongestSummary = null;
  if (runData.strongest.length > 0) {
    const link = createLink("Open its answer", { set: runData.sets[0] });
    strongestSummary = createParagraph([runData.strongest[0], " ", link]);
  }
  return [
    createElement("h1", {}, hasBaitSets ? "Bait sets side by side" : "No answer yet"),
    renderBlocks(runData.answer),
    strongestSummary,
    renderBlocks(runData.primer),
    hasBaitSets && createGeneSearchForm(""),
    renderBlocks(runData.overview),
  ];
}

/**
 * Render the results of `baitSet`, including the run's summary if it is the only bait set.
 * @param {string} baitSet
 * @returns {Promise<Content>}
 */
export async function renderBaitSetView(baitSet) {
  const [{ baitSetData, geneLists }, geneData] = await Promise.all([
    loadBaitSet(baitSet),
    loadGeneData(),
  ]);
  const [primaryTable, ...otherTables] = createListTables(geneLists, geneData, baitSet);
  const isOnlyBaitSet = runData.single === true;
  const heading = isOnlyBaitSet && baitSet === DEFAULT_BAIT_SET_NAME ? "The answer" : baitSet;
  return [
    !isOnlyBaitSet && createBackLink("All bait sets", {}),
    createElement("h1", {}, heading),
    isOnlyBaitSet ? renderBlocks(runData.answer) : renderRunWarnings(),
    renderBlocks(baitSetData.answer),
    renderBlocks(baitSetData.hits, baitSet),
    primaryTable,
    isOnlyBaitSet && renderBlocks(runData.overview),
    renderBlocks(baitSetData.trust),
    createElement("h2", {}, "Genes"),
    createGeneSearchForm("", baitSet),
    otherTables,
    renderBlocks(baitSetData.more, baitSet),
  ];
}

/**
 * Render the non-empty summary statistics of a tissue, and their glossary.
 * @param {Record<string, Cell>} statistics The values by column name.
 * @returns {Content}
 */
function renderTissueStatistics(statistics) {
  const columns = Object.keys(statistics).filter(
    (column) => statistics[column] != null && statistics[column] !== "",
  );
  if (columns.length === 0) return null;
  const items = columns.map((column) => {
    const term = createElement("dt", {}, getColumnHeading(column));
    const value = createElement("dd", {}, formatValue(statistics[column]));
    return createElement("div", {}, term, value);
  });
  const glossary = createGlossary(columns);
  return [
    createElement("dl", { class: "facts" }, items),
    glossary && createDetails("What these mean", glossary),
  ];
}

/**
 * Render the results of `baitSet` in one tissue, or the bait set's view if `tissueName` is unknown.
 * @param {string} baitSet
 * @param {string} tissueName
 * @returns {Promise<Content>}
 */
export async function renderTissueView(baitSet, tissueName) {
  const [{ baitSetData, geneLists }, geneData] = await Promise.all([
    loadBaitSet(baitSet),
    loadGeneData(),
  ]);
  const tissue = baitSetData.tissues.find(({ name }) => name === tissueName);
  if (!tissue) return renderBaitSetView(baitSet);
  const textBlocks = tissue.blocks.filter((block) => block.kind === "text");
  const otherBlocks = tissue.blocks.filter((block) => block.kind !== "text");
  return [
    createBackLink(baitSet, { set: baitSet }),
    createElement("h1", {}, `${baitSet} in ${tissueName}`),
    renderRunWarnings(),
    tissue.warning && createParagraph(`${tissue.warning}.`, "warning"),
    renderBlocks(textBlocks),
    renderTissueStatistics(tissue.facts),
    renderBlocks(tissue.hits, baitSet),
    createListTables(geneLists, geneData, baitSet, tissueName),
    renderBlocks(otherBlocks),
  ];
}

/**
 * Render the description of the methods, and the glossary of all terms in alphabetical order.
 * @returns {Content}
 */
export function renderMethodsView() {
  const columns = Object.keys(runData.terms);
  columns.sort((first, second) => getColumnHeading(first).localeCompare(getColumnHeading(second)));
  return [
    createElement("h1", {}, "Methods"),
    renderBlocks(runData.methods),
    createElement("h2", {}, "Terms"),
    createGlossary(columns),
  ];
}
