// Converts the gene lists of a bait set to rows and tables.
import { runData } from "./data.js";
import { ANY_CHANGE } from "./filters.js";
import { createTable } from "./table.js";
import {
  ALL_TISSUES,
  convertToCell,
  formatTissueName,
  formatValue,
  getColumnHeading,
} from "./words.js";

/** @import { FilterValues, GeneData, GeneList, Row, ScoreSource } from "./types.js" */

const CORE_ONLY = "core only";

/**
 * Return the description of the result table that `list` was read from.
 * @param {GeneList} list
 * @returns {ScoreSource}
 */
export function getScoreSource(list) {
  const source = runData.sources.find(({ table }) => table === list.table);
  if (!source) throw new Error(`runData.sources has no table named ${list.table}`);
  return source;
}

/**
 * Return whether the page omits some genes of `list`.
 * @param {GeneList} list
 * @returns {boolean}
 */
export function isTruncated(list) {
  return list.genes.length < list.length;
}

/**
 * Return the number of genes in `list` that have consecutive ranks from 1.
 * @param {GeneList} list
 * @returns {number}
 */
export function countTopGenes(list) {
  return list.genes.length - list.beyond.length;
}

/**
 * Return a gene's display name, and its id if that differs from the name.
 * @param {GeneData} geneData
 * @param {number} geneIndex
 * @returns {{gene: string, id: string | null}}
 */
export function getGeneCells(geneData, geneIndex) {
  const id = geneData.ids[geneIndex];
  const symbol = geneData.symbols[geneIndex];
  return { gene: symbol ?? id, id: symbol && symbol !== id ? id : null };
}

/**
 * Build the table row of the gene at `position` in `list.genes`.
 * @param {GeneList} list
 * @param {number} position
 * @param {GeneData} geneData
 * @returns {Row}
 */
export function buildListRow(list, position, geneData) {
  /** @type {Row} */
  const row = {
    ...getGeneCells(geneData, list.genes[position]),
    tissue: formatTissueName(list.tissue),
    core: list.core,
    ...list.kind,
  };
  if (getScoreSource(list).ranked) {
    const topGeneCount = countTopGenes(list);
    row.rank = position < topGeneCount ? position + 1 : list.beyond[position - topGeneCount];
  }
  for (const column in list.columns) {
    row[column] = convertToCell(column, list.columns[column][position]);
  }
  if (list.core && row.discovery === "yes") row.discovery = CORE_ONLY;
  return row;
}

/**
 * Return whether `row` is a discovery, or a change between two tissues.
 * @param {Row} row
 * @returns {boolean}
 */
function isSignificant(row) {
  return row.discovery === "yes" || row.discovery === CORE_ONLY || row.change != null;
}

/**
 * Return whether the genes of `source` have a significance test.
 * @param {ScoreSource} source
 * @returns {boolean}
 */
function hasSignificanceTest(source) {
  return source.score === "cfr" || source.table === "differences";
}

/**
 * Return whether `rows` have more than one distinct value in `column`.
 * @param {Row[]} rows
 * @param {string} column
 * @returns {boolean}
 */
function hasMultipleValues(rows, column) {
  return rows.some((row) => row[column] !== rows[0][column]);
}

/**
 * Return the note of a gene table: the bait's core, the definition of the score, and omissions.
 * @param {ScoreSource} source
 * @param {GeneList[]} lists
 * @param {Row[]} rows
 * @returns {string}
 */
function formatListNote(source, lists, rows) {
  const sentences = [];
  const { core } = lists[0];
  if (core) {
    sentences.push("This is no result of the whole bait.");
    if (hasMultipleValues(rows, "core")) sentences.push("Each tissue had its own core.");
    else sentences.push(`The core is ${core}.`);
  }
  sentences.push(runData.terms[source.score].join(" · "));
  if (hasSignificanceTest(source) && !rows.some(isSignificant)) {
    sentences.push("None of these genes passes the test.");
  }

  const truncatedLists = lists.filter((list) => list.answer && isTruncated(list));
  if (truncatedLists.length > 0) {
    const minLength = formatValue(Math.min(...truncatedLists.map(countTopGenes)));
    sentences.push(`To keep this file small, a list may end after its first ${minLength} genes.`);
    if (hasSignificanceTest(source)) sentences.push("Every gene that passes the test is here.");
    sentences.push("The run's directory has all genes.");
  }

  const omittedLists = lists.filter((list) => !list.answer);
  if (omittedLists.length > 0) {
    const tissues = new Set(omittedLists.map((list) => formatTissueName(list.tissue)));
    sentences.push(
      `There is no list for ${[...tissues].join(", ")},`,
      "where the bait does no better than random genes.",
    );
  }
  return sentences.join(" ");
}

/**
 * Return filters for the significant rows if there are any, or else for those over all tissues.
 * @param {ScoreSource} source
 * @param {Row[]} rows
 * @returns {FilterValues}
 */
function chooseInitialFilters(source, rows) {
  const significantRow = rows.find(isSignificant);
  if (significantRow) {
    if (source.score === "cfr") return { discovery: significantRow.discovery ?? "" };
    return { change: ANY_CHANGE };
  }
  if (rows[0].tissue === ALL_TISSUES && hasMultipleValues(rows, "tissue")) {
    return { tissue: ALL_TISSUES };
  }
  return {};
}

/**
 * Return the columns of a gene table in display order.
 * @param {ScoreSource} source
 * @param {Row[]} rows
 * @param {boolean} isTissueView Whether the view shows one tissue, and needs no tissue column.
 * @returns {string[]}
 */
function selectListColumns(source, rows, isTissueView) {
  const columns = ["gene"];
  if (!isTissueView && rows.some((row) => row.tissue !== ALL_TISSUES)) columns.push("tissue");
  if (hasMultipleValues(rows, "method")) columns.push("method");
  columns.push("other", "gene_set", "rank", "direction", source.score);
  columns.push(...source.columns.split(" "), "id");
  if (hasMultipleValues(rows, "core")) columns.push("core");
  return [...new Set(columns)];
}

/**
 * Create one table from the `lists` of `source`, or return null if they have no genes to show.
 * @param {ScoreSource} source
 * @param {GeneList[]} lists
 * @param {GeneData} geneData
 * @param {string} baitSet
 * @param {boolean} isTissueView Whether the view shows one tissue.
 * @returns {HTMLElement | null}
 */
function createListTable(source, lists, geneData, baitSet, isTissueView) {
  const rows = lists
    .filter((list) => list.answer)
    .flatMap((list) => list.genes.map((_, position) => buildListRow(list, position, geneData)));
  if (rows.length === 0) return null;

  // The filters depend on the first row in list order, so they are chosen before sorting.
  const initialFilters = chooseInitialFilters(source, rows);
  if (!hasSignificanceTest(source)) {
    /**
     * Return the rank of `row`, or its negated score if it has no rank.
     * @param {Row} row
     * @returns {number}
     */
    const getSortKey = (row) => row.rank ?? -Number(row[source.score]);
    rows.sort((first, second) => getSortKey(first) - getSortKey(second));
  }
  let title = isTissueView ? `Genes by ${getColumnHeading(source.score)}` : source.title;
  if (lists[0].core) title += ": a core only";
  return createTable({
    title,
    note: formatListNote(source, lists, rows),
    columns: selectListColumns(source, rows, isTissueView),
    rows,
    baitSet,
    initialFilters,
    shouldPrintAllRows: (filteredRows) => filteredRows.every(isSignificant),
  });
}

/**
 * Create a table per score source for the whole bait, then a table per score source for its cores.
 * @param {GeneList[]} lists
 * @param {GeneData} geneData
 * @param {string} baitSet
 * @param {string} [tissue] The only tissue to include. The default is all tissues.
 * @returns {HTMLElement[]}
 */
export function createListTables(lists, geneData, baitSet, tissue) {
  const tissueLists = tissue ? lists.filter((list) => list.tissue === tissue) : lists;
  const wholeBaitLists = tissueLists.filter((list) => !list.core);
  const coreLists = tissueLists.filter((list) => list.core);
  const tables = [];
  for (const group of [wholeBaitLists, coreLists]) {
    for (const source of runData.sources) {
      const sourceLists = group.filter((list) => list.table === source.table);
      const table = createListTable(source, sourceLists, geneData, baitSet, Boolean(tissue));
      if (table) tables.push(table);
    }
  }
  return tables;
}
