// The gene lookup view, for one gene or a list of genes.
import { OVERVIEW_ROW_LIMIT, renderBlocks } from "./blocks.js";
import { loadBaitSet, loadGeneData, runData } from "./data.js";
import {
  createButton,
  createElement,
  createLabeledControl,
  createLink,
  createParagraph,
  createSelect,
  formatRoute,
} from "./dom.js";
import { buildLookupRows, findSimilarNames, resolveGeneNames } from "./lookup.js";
import { createTable } from "./table.js";
import { formatCount, getColumnHeading, normalizeGeneName, parseGeneNames } from "./words.js";

/** @import { Block, Content, GeneData, Row } from "./types.js" */

const MAX_LOOKUP_ROWS = 200_000;
const MAX_NAMES_WITH_SUGGESTIONS = 10;
const LOOKUP_VALUE_COLUMNS = (
  "gene_set cfr score support correlation other_correlation rank direction q_value p_value " +
  "discovery change stability donors_tested holds_in_donors supported_by bait core id note"
).split(" ");

/**
 * Create the gene search form. Enter submits it, and Shift+Enter inserts a newline.
 * @param {string} query The initial text.
 * @param {string} [baitSet] The initially selected bait set. The default is all bait sets.
 * @returns {HTMLFormElement}
 */
export function createGeneSearchForm(query, baitSet) {
  const textArea = createElement(
    "textarea",
    { rows: query.includes("\n") ? 4 : 1, autocomplete: "off", spellcheck: "false" },
    query,
  );
  const baitSetSelect = createSelect("all", runData.sets, baitSet ?? "");

  /**
   * Navigate to the lookup view for the values of the form.
   * @returns {void}
   */
  function submitSearch() {
    const genes = parseGeneNames(textArea.value).join(" ");
    location.hash = formatRoute({ view: "genes", genes, set: baitSetSelect.value || undefined });
  }

  textArea.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    submitSearch();
  });
  return createElement(
    "form",
    { class: "controls", role: "search" },
    createLabeledControl("A gene, or a pasted list", textArea),
    runData.sets.length > 1 && createLabeledControl(getColumnHeading("bait_set"), baitSetSelect),
    createButton("Look up", submitSearch),
  );
}

/**
 * Return why `names` match no gene. Only a run that lists all its genes can detect a misspelling.
 * @param {string[]} names
 * @param {GeneData} geneData
 * @returns {string}
 */
function explainUnknownNames(names, geneData) {
  const nameList = names.join(", ");
  if (runData.command === "annotate") {
    return `Not among the genes that were asked about, which alone were scored: ${nameList}.`;
  }
  if (runData.command === "compare") {
    return (
      `No contrast of this run tested a gene named ${nameList}. ` +
      "That takes a gene that both sides express, and a bait that is coherent on both."
    );
  }
  if (geneData.seen.length === 0) {
    return `This run has no list of genes, so it says nothing of ${nameList}.`;
  }
  return (
    `No list of this run has a gene named ${nameList}. ` +
    "It was scored nowhere, or your data spell it otherwise."
  );
}

/**
 * Create a warning about unknown `names` that links to similar names, or null if there are none.
 * @param {string[]} names
 * @param {GeneData} geneData
 * @param {string} [baitSet]
 * @returns {HTMLParagraphElement | null}
 */
function createUnknownNamesWarning(names, geneData, baitSet) {
  if (names.length === 0) return null;
  const suggestions = names
    .slice(0, MAX_NAMES_WITH_SUGGESTIONS)
    .flatMap((name) => findSimilarNames(name, geneData));
  const links = suggestions.map((name, index) => [
    index > 0 && ", ",
    createLink(name, { view: "genes", genes: name, set: baitSet }),
  ]);
  const suggestionContent = links.length > 0 && [" Similar names: ", links, "."];
  return createParagraph([explainUnknownNames(names, geneData), suggestionContent], "warning");
}

/**
 * Build a bar chart of one gene's score by tissue, for the bait set of the first row.
 * @param {Row[]} rows The lookup rows of the gene.
 * @returns {Block[]} The chart, or no block if there are fewer than two scores.
 */
function buildScoreChart(rows) {
  const { gene, bait_set: baitSet } = rows[0];
  const baitSetRows = rows.filter((row) => row.bait_set === baitSet && !row.gene_set);
  const scoreColumn = ["cfr", "support", "correlation", "score"].find((column) =>
    baitSetRows.some((row) => row[column] != null),
  );
  if (!scoreColumn) return [];
  const scoredRows = baitSetRows.filter((row) => row[scoreColumn] != null);
  if (scoredRows.length < 2) return [];

  const methods = new Set(scoredRows.map((row) => row.method));
  const labels = scoredRows.map((row) => {
    const methodSuffix = methods.size > 1 ? ` (${row.method})` : "";
    const coreSuffix = row.core ? " (core only)" : "";
    return `${row.tissue}${methodSuffix}${coreSuffix}`;
  });
  const isCfr = scoreColumn === "cfr";
  const colorNote = isCfr ? "Blue is a discovery of the whole bait. " : "";
  return [
    {
      kind: "bars",
      title: `${gene} with ${baitSet}`,
      note: `${colorNote}Tissues without a score are in the table only.`,
      measure: getColumnHeading(scoreColumn),
      labels,
      values: scoredRows.map((row) => Number(row[scoreColumn])),
      faint: scoredRows.map((row) => isCfr && row.discovery !== "yes"),
    },
  ];
}

/**
 * Return the lowest rank in `rows`, or Number.MAX_SAFE_INTEGER if no row has a rank.
 * @param {Row[]} rows
 * @returns {number}
 */
function getBestRank(rows) {
  let bestRank = Number.MAX_SAFE_INTEGER;
  for (const { rank } of rows) {
    if (rank != null) bestRank = Math.min(bestRank, rank);
  }
  return bestRank;
}

/**
 * Return the columns of the lookup table: those that identify a row, then the values.
 * @param {Row[]} rows
 * @param {number} geneCount
 * @param {number} baitSetCount
 * @returns {string[]}
 */
function selectLookupColumns(rows, geneCount, baitSetCount) {
  const methods = new Set(rows.map((row) => row.method).filter(Boolean));
  const keyColumns = geneCount > 1 ? ["gene", "tissue"] : ["tissue"];
  if (baitSetCount > 1) keyColumns.push("bait_set");
  if (methods.size > 1) keyColumns.push("method");
  return [...keyColumns, "other", ...LOOKUP_VALUE_COLUMNS];
}

/**
 * Render the scores of the genes `names` in every tissue, with a chart if there is only one gene.
 * @param {string[]} names
 * @param {string} [baitSet] The default is all bait sets.
 * @returns {Promise<Content>}
 */
async function renderLookupResults(names, baitSet) {
  const baitSets = baitSet ? [baitSet] : runData.sets;
  const [geneData, ...payloads] = await Promise.all([loadGeneData(), ...baitSets.map(loadBaitSet)]);
  const baitGeneNames = payloads.flatMap(({ baitSetData }) => baitSetData.members);
  const baitGeneKeys = new Set(baitGeneNames.map(normalizeGeneName));
  const { genes, unknownNames } = resolveGeneNames(names, geneData, baitGeneKeys);
  const warning = createUnknownNamesWarning(unknownNames, geneData, baitSet);
  if (genes.length === 0 || baitSets.length === 0) return warning;

  const tissueCount = payloads[0].baitSetData.tissues.length;
  if (genes.length * baitSets.length * tissueCount > MAX_LOOKUP_ROWS) {
    const message = "That is too many lines to show. Choose one bait set, or fewer genes.";
    return createParagraph(message, "warning");
  }
  const rowsByBaitSet = payloads.map(({ baitSetData, geneLists }, index) =>
    buildLookupRows(genes, baitSets[index], baitSetData, geneLists, geneData),
  );
  rowsByBaitSet.sort((first, second) => getBestRank(first) - getBestRank(second));
  const rows = rowsByBaitSet.flat();

  const isSingleGene = genes.length === 1;
  const subject = isSingleGene ? genes[0].gene : formatCount(genes.length, "gene");
  const titleSuffix = baitSet && runData.sets.length > 1 ? `, for ${baitSet}` : "";
  const table = createTable({
    title: `${subject} in every tissue${titleSuffix}`,
    note: baitSets.length > 1 ? "The bait set with the best rank comes first." : "",
    columns: selectLookupColumns(rows, genes.length, baitSets.length),
    rows,
    baitSet: baitSets[0],
    rowLimit: isSingleGene ? Math.max(OVERVIEW_ROW_LIMIT, tissueCount + 1) : undefined,
  });
  return [warning, table, isSingleGene && renderBlocks(buildScoreChart(rows))];
}

/**
 * Render the search form and the results for the gene names in `query`.
 * @param {string} query
 * @param {string} [baitSet] The default is all bait sets.
 * @returns {Promise<Content>}
 */
export async function renderGeneView(query, baitSet) {
  const names = parseGeneNames(query);
  const helpText =
    "Each gene gets a line for every tissue, with its score or the reason that it has none.";
  return [
    createElement("h1", {}, "Look up genes"),
    createGeneSearchForm(query, baitSet),
    names.length > 0 ? await renderLookupResults(names, baitSet) : createParagraph(helpText),
  ];
}
