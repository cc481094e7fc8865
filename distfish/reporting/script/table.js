// A table that can be filtered, sorted, copied, downloaded and printed.
import { runData } from "./data.js";
import {
  createButton,
  createDetails,
  createElement,
  createLink,
  createParagraph,
  createScrollContainer,
} from "./dom.js";
import { createFilterControls, describeFilters, filterRows } from "./filters.js";
import { copyToClipboard, downloadFile } from "./saving.js";
import { createXlsxWorkbook, formatHtmlTable, formatTsv } from "./spreadsheet.js";
import {
  ALL_TISSUES,
  createGlossary,
  formatCount,
  formatValue,
  getColumnHeading,
} from "./words.js";

/** @import { Cell, Content, FilterValues, Row } from "./types.js" */

/**
 * @typedef {object} TableOptions
 * @property {string} title
 * @property {string} note The text below the title, if not empty.
 * @property {string[]} columns The column names in display order. Empty columns are omitted.
 * @property {Row[]} rows
 * @property {string} [baitSet] The bait set that links refer to, for rows without `bait_set`.
 * @property {FilterValues} [initialFilters]
 * @property {number} [rowLimit] The number of rows to show initially.
 * @property {(filteredRows: Row[]) => boolean} [shouldPrintAllRows] Whether to print all filtered
 *   rows even if there are more than MAX_PRINTED_ROWS.
 */

/**
 * @typedef {object} TableState
 * @property {FilterValues} filterValues
 * @property {number} rowLimit
 * @property {string | null} sortColumn Null for the original row order.
 * @property {boolean} isAscending
 */

const DEFAULT_ROW_LIMIT = 15;
const ROW_LIMIT_INCREMENT = 200;
// All rows are shown if the limit would hide no more than this many.
const ROW_LIMIT_TOLERANCE = 15;
const MAX_ROWS_WITHOUT_FILTERS = 8;
const MAX_PRINTED_ROWS = 100;
const naturalCollator = new Intl.Collator("en", { numeric: true });

/** @type {Map<string, TableState>} */
const tableStates = new Map();

/**
 * Return the state of the table `title` in the current view. It persists across navigation.
 * @param {string} title
 * @param {FilterValues} initialFilters
 * @param {number} initialRowLimit
 * @returns {TableState}
 */
function getTableState(title, initialFilters, initialRowLimit) {
  const key = `${location.hash} ${title}`;
  const state = tableStates.get(key) ?? {
    filterValues: { ...initialFilters },
    rowLimit: initialRowLimit,
    sortColumn: null,
    isAscending: true,
  };
  tableStates.set(key, state);
  return state;
}

/**
 * Return `rows` sorted by `sortColumn`. Missing values are last in both directions.
 * @param {Row[]} rows
 * @param {TableState} state
 * @returns {Row[]}
 */
function sortRows(rows, { sortColumn, isAscending }) {
  if (!sortColumn) return rows;
  const sign = isAscending ? 1 : -1;
  return rows.toSorted((firstRow, secondRow) => {
    const first = firstRow[sortColumn];
    const second = secondRow[sortColumn];
    if (first == null) return second == null ? 0 : 1;
    if (second == null) return -1;
    if (typeof first === "number") return sign * (first - Number(second));
    return sign * naturalCollator.compare(first, String(second));
  });
}

/**
 * Render the value of `row` in `column`. A gene, bait set or tissue links to its view.
 * @param {Row} row
 * @param {string} column
 * @param {string} [defaultBaitSet] The bait set of the links if `row` has no `bait_set`.
 * @returns {Content}
 */
function renderCellContent(row, column, defaultBaitSet) {
  if (row[column] == null) return null;
  const text = formatValue(row[column]);
  const baitSet = row.bait_set ?? defaultBaitSet;
  if (column === "gene") {
    return createLink(text, { view: "genes", genes: row.id ?? text, set: baitSet });
  }
  if (column === "bait_set" && runData.sets.includes(text)) {
    return createLink(text, { set: baitSet });
  }
  if (column === "tissue" && baitSet && text !== ALL_TISSUES) {
    return createLink(text, { set: baitSet, tissue: text });
  }
  return createElement("span", {}, text);
}

/**
 * Return the CSS class that lets a long text `value` wrap, or null if it is short.
 * @param {Cell} value
 * @returns {string | null}
 */
function getTextCellClass(value) {
  const { length } = String(value ?? "");
  if (length > 36) return "long";
  if (length > 16) return "wide";
  return null;
}

/**
 * Create the tr element of `row`. In a row without scores, the note spans the score columns, so
 * that it is visible on a narrow screen.
 * @param {Row} row
 * @param {string[]} columns
 * @param {Set<string>} numericColumns
 * @param {string} [baitSet]
 * @returns {HTMLTableRowElement}
 */
function createBodyRow(row, columns, numericColumns, baitSet) {
  let cellCount = columns.length;
  let noteCell = null;
  if (row.note && [...numericColumns].every((column) => row[column] == null)) {
    cellCount = columns.findIndex((column) => numericColumns.has(column) || column === "note");
    const attributes = { class: "reason", colspan: columns.length - cellCount };
    noteCell = createElement("td", attributes, createElement("span", {}, row.note));
  }
  const cells = columns.slice(0, cellCount).map((column, index) => {
    const content = renderCellContent(row, column, baitSet);
    if (index === 0) return createElement("th", { scope: "row" }, content);
    const className = numericColumns.has(column) ? "number" : getTextCellClass(row[column]);
    return createElement("td", { class: className }, content);
  });
  return createElement("tr", {}, cells, noteCell);
}

/**
 * Create the th element of `column`, with a button that calls `onSort`.
 * @param {string} column
 * @param {boolean} isNumeric
 * @param {() => void} onSort
 * @returns {HTMLTableCellElement}
 */
function createHeaderCell(column, isNumeric, onSort) {
  // A span per word lets the heading wrap at spaces, but not at hyphens.
  const words = getColumnHeading(column).split(" ");
  const label = words.map((word, index) => [index > 0 && " ", createElement("span", {}, word)]);
  const attributes = { scope: "col", class: isNumeric && "number" };
  return createElement("th", attributes, createButton(label, onSort));
}

/**
 * Return the row counts and active filters, such as "The first 15 of 40 rows, out of 500 (…)".
 * @param {number} visibleCount
 * @param {number} filteredCount
 * @param {number} totalCount
 * @param {FilterValues} filterValues
 * @returns {string}
 */
function formatRowSummary(visibleCount, filteredCount, totalCount, filterValues) {
  let summary = formatCount(filteredCount, "row");
  if (visibleCount < filteredCount) {
    summary = `The first ${formatValue(visibleCount)} of ${summary}`;
  }
  const filterDescription = describeFilters(filterValues);
  if (filterDescription) summary += `, out of ${formatValue(totalCount)} (${filterDescription})`;
  return summary;
}

/**
 * Create the buttons that copy and download the rows that `getRows` returns.
 * @param {string} title The table title, which is part of the file name.
 * @param {string[]} columns
 * @param {() => Row[]} getRows
 * @param {HTMLOutputElement} copyStatus The element that reports the result of a copy.
 * @returns {Content}
 */
function createExportButtons(title, columns, getRows, copyStatus) {
  /**
   * Return the column headings, then the cells of each row.
   * @returns {Cell[][]}
   */
  function getCells() {
    const bodyCells = getRows().map((row) => columns.map((column) => row[column]));
    return [columns.map(getColumnHeading), ...bodyCells];
  }

  /**
   * Copy `cells` to the clipboard, and report the result in `copyStatus`.
   * @param {Cell[][]} cells
   * @param {string} description What is copied, such as "3 rows".
   * @returns {void}
   */
  function copyCells(cells, description) {
    if (copyToClipboard({ "text/plain": formatTsv(cells), "text/html": formatHtmlTable(cells) })) {
      copyStatus.textContent = `Copied ${description}.`;
    } else {
      copyStatus.textContent = "The browser refused to copy. Download instead.";
    }
  }

  /**
   * Copy the distinct gene names to the clipboard, one per row.
   * @returns {void}
   */
  function copyGeneNames() {
    const names = new Set(getRows().map((row) => row.gene));
    const cells = [...names].map((name) => [name]);
    copyCells(cells, formatCount(names.size, "gene"));
  }

  return [
    columns.includes("gene") && createButton("Copy genes", copyGeneNames),
    createButton("Copy table", () => copyCells(getCells(), formatCount(getRows().length, "row"))),
    createButton("Download Excel", () =>
      downloadFile(title, "xlsx", createXlsxWorkbook(getCells())),
    ),
    createButton("Download TSV", () => downloadFile(title, "tsv", [formatTsv(getCells())])),
  ];
}

/**
 * Create a table with its title, filters, export buttons and glossary.
 * @param {TableOptions} options
 * @returns {HTMLElement}
 */
export function createTable(options) {
  const { title, note, rows, baitSet, initialFilters = {}, shouldPrintAllRows } = options;
  const state = getTableState(title, initialFilters, options.rowLimit ?? DEFAULT_ROW_LIMIT);
  const columns = options.columns.filter((column) => rows.some((row) => row[column] != null));
  const numericColumns = new Set(
    columns.filter((column) => rows.some((row) => typeof row[column] === "number")),
  );
  let filteredRows = rows;

  const headerCells = columns.map((column) =>
    createHeaderCell(column, numericColumns.has(column), () => sortByColumn(column)),
  );
  const tableHead = createElement("thead", {}, createElement("tr", {}, headerCells));
  const tableBody = createElement("tbody");
  const table = createElement("table", { "aria-label": title }, tableHead, tableBody);
  const scrollContainer = createScrollContainer(title, table);
  const lookupHint = createElement("p", { class: "note back" });
  const rowSummary = createElement("output");
  const copyStatus = createElement("output");
  const showMoreButton = createButton("Show more", showMoreRows);
  const exportButtons = createExportButtons(title, columns, () => filteredRows, copyStatus);

  /**
   * Display the first `rowLimit` filtered rows, and update the summary and the sort indicator.
   * @param {number} rowLimit
   * @returns {void}
   */
  function renderRows(rowLimit) {
    const showsAllRows = filteredRows.length <= rowLimit + ROW_LIMIT_TOLERANCE;
    const visibleRows = showsAllRows ? filteredRows : filteredRows.slice(0, rowLimit);
    tableBody.replaceChildren();
    for (const row of visibleRows) {
      tableBody.append(createBodyRow(row, columns, numericColumns, baitSet));
    }
    rowSummary.textContent = formatRowSummary(
      visibleRows.length,
      filteredRows.length,
      rows.length,
      state.filterValues,
    );
    showMoreButton.hidden = showsAllRows;
    const sortOrder = state.isAscending ? "ascending" : "descending";
    for (const [index, headerCell] of headerCells.entries()) {
      headerCell.ariaSort = columns[index] === state.sortColumn ? sortOrder : null;
    }
  }

  /**
   * Filter and sort the rows according to `state`, and display them.
   * @returns {void}
   */
  function refreshTable() {
    filteredRows = sortRows(filterRows(rows, state.filterValues), state);
    copyStatus.textContent = "";
    const geneQuery = state.filterValues.gene?.trim();
    lookupHint.replaceChildren(
      "A gene may be filtered out, or have no score here. ",
      createLink("Look them up in every tissue", { view: "genes", genes: geneQuery, set: baitSet }),
    );
    lookupHint.hidden = !geneQuery;
    renderRows(state.rowLimit);
  }

  /**
   * Sort ascending by `column`, or reverse the order if it is already the sort column.
   * @param {string} column
   * @returns {void}
   */
  function sortByColumn(column) {
    state.isAscending = state.sortColumn === column ? !state.isAscending : true;
    state.sortColumn = column;
    refreshTable();
  }

  /**
   * Raise the row limit. If that hides the button, move the focus to the table.
   * @returns {void}
   */
  function showMoreRows() {
    state.rowLimit += ROW_LIMIT_INCREMENT;
    renderRows(state.rowLimit);
    if (showMoreButton.hidden) scrollContainer.focus();
  }

  /**
   * Display the rows to print: all filtered rows if permitted, or else the visible rows.
   * @returns {void}
   */
  function renderRowsForPrint() {
    const printsAllRows =
      filteredRows.length <= MAX_PRINTED_ROWS || shouldPrintAllRows?.(filteredRows);
    renderRows(printsAllRows ? Infinity : state.rowLimit);
  }

  refreshTable();
  let filterBar = null;
  if (rows.length > MAX_ROWS_WITHOUT_FILTERS || Object.keys(initialFilters).length > 0) {
    const controls = createFilterControls(columns, rows, state.filterValues, refreshTable);
    filterBar = createElement("div", { class: "controls" }, controls);
  }
  const glossary = createGlossary(columns);
  return createElement(
    "div",
    {
      class: "table",
      "print-start": renderRowsForPrint,
      "print-end": () => renderRows(state.rowLimit),
    },
    createParagraph(title, "title"),
    note && createParagraph(note, "note"),
    filterBar,
    scrollContainer,
    lookupHint,
    createElement(
      "div",
      { class: "controls" },
      rowSummary,
      showMoreButton,
      exportButtons,
      copyStatus,
    ),
    glossary && createDetails("What the columns mean", glossary),
  );
}

/**
 * Dispatch an event of `eventType` to every table in the document.
 * @param {string} eventType
 * @returns {void}
 */
function dispatchToTables(eventType) {
  for (const table of document.querySelectorAll(".table")) {
    table.dispatchEvent(new Event(eventType));
  }
}

addEventListener("beforeprint", () => dispatchToTables("print-start"));
addEventListener("afterprint", () => dispatchToTables("print-end"));
