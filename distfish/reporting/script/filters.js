// The filters of a table. Each filter tests one column.
import { createElement, createLabeledControl, createSelect } from "./dom.js";
import { getColumnHeading, normalizeGeneName, parseGeneNames } from "./words.js";

/** @import { FilterValues, Row } from "./types.js" */

const CATEGORICAL_COLUMNS = [
  "tissue",
  "method",
  "other",
  "discovery",
  "direction",
  "change",
  "pattern",
  "known",
  "status",
  "fishable",
  "coherent",
  "held_out",
  "result",
  "bait",
];
const LOWER_BOUND_COLUMNS = [
  "cfr",
  "score",
  "support",
  "stability",
  "agrees_in",
  "holds_in_donors",
];
const UPPER_BOUND_COLUMNS = ["q_value", "p_value"];
const SUBSTRING_COLUMNS = ["bait_set", "gene_set"];
export const ANY_CHANGE = "any change";

/**
 * Return a predicate for the rows whose symbol or id is in `query`, or all rows if it has no names.
 * @param {string} query Gene names. A name that ends in "*" is a prefix.
 * @returns {(row: Row) => boolean}
 */
function createGenePredicate(query) {
  const queryKeys = parseGeneNames(query).map(normalizeGeneName);
  if (queryKeys.length === 0) return () => true;
  const exactKeys = new Set(queryKeys);
  const prefixes = queryKeys.filter((key) => key.endsWith("*")).map((key) => key.slice(0, -1));

  /**
   * Return whether `name` matches the query.
   * @param {string | null | undefined} name
   * @returns {boolean}
   */
  function matchesQuery(name) {
    if (!name) return false;
    const key = normalizeGeneName(name);
    return exactKeys.has(key) || prefixes.some((prefix) => key.startsWith(prefix));
  }

  return (row) => matchesQuery(row.gene) || matchesQuery(row.id);
}

/**
 * Return a predicate for the rows whose cell in `column` passes the filter `value`.
 * @param {string} column
 * @param {string} value
 * @returns {(row: Row) => boolean}
 */
function createRowPredicate(column, value) {
  if (column === "gene") return createGenePredicate(value);
  if (LOWER_BOUND_COLUMNS.includes(column)) {
    return (row) => row[column] != null && Number(row[column]) >= Number(value);
  }
  if (UPPER_BOUND_COLUMNS.includes(column)) {
    return (row) => row[column] != null && Number(row[column]) <= Number(value);
  }
  if (SUBSTRING_COLUMNS.includes(column)) {
    const substring = value.trim().toLowerCase();
    return (row) => row[column] != null && String(row[column]).toLowerCase().includes(substring);
  }
  if (value === ANY_CHANGE) return (row) => row[column] != null;
  return (row) => row[column] === value;
}

/**
 * Return the column and value of each filter that is not empty.
 * @param {FilterValues} filterValues
 * @returns {[string, string][]}
 */
function getActiveFilters(filterValues) {
  return Object.entries(filterValues).filter(([, value]) => value);
}

/**
 * Return the `rows` that pass all active filters.
 * @param {Row[]} rows
 * @param {FilterValues} filterValues
 * @returns {Row[]}
 */
export function filterRows(rows, filterValues) {
  const activeFilters = getActiveFilters(filterValues);
  const predicates = activeFilters.map(([column, value]) => createRowPredicate(column, value));
  return rows.filter((row) => predicates.every((predicate) => predicate(row)));
}

/**
 * Return the label of the filter on `column`, such as "CFR at least".
 * @param {string} column
 * @returns {string}
 */
function getFilterLabel(column) {
  if (column === "gene") return "Genes";
  const heading = getColumnHeading(column);
  if (LOWER_BOUND_COLUMNS.includes(column)) return `${heading} at least`;
  if (UPPER_BOUND_COLUMNS.includes(column)) return `${heading} at most`;
  if (SUBSTRING_COLUMNS.includes(column)) return `${heading} contains`;
  return heading;
}

/**
 * Return the active filters as text. A printed page shows this instead of the controls.
 * @param {FilterValues} filterValues
 * @returns {string}
 */
export function describeFilters(filterValues) {
  return getActiveFilters(filterValues)
    .map(([column, value]) => `${getFilterLabel(column)}: ${value}`)
    .join("; ");
}

/**
 * Create the input or select element that filters `column`, or return null if it has no filter.
 * @param {string} column
 * @param {Row[]} rows
 * @param {string | undefined} initialValue
 * @param {EventListener} onInput
 * @returns {HTMLElement | null}
 */
function createFilterControl(column, rows, initialValue, onInput) {
  const attributes = { value: initialValue, autocomplete: "off", input: onInput };
  if (column === "gene") {
    const placeholder = "PCSK9, LDLR, COL*";
    return createElement("input", { ...attributes, type: "search", placeholder });
  }
  if (SUBSTRING_COLUMNS.includes(column)) {
    return createElement("input", { ...attributes, type: "search" });
  }
  if (LOWER_BOUND_COLUMNS.includes(column) || UPPER_BOUND_COLUMNS.includes(column)) {
    return createElement("input", { ...attributes, type: "number", step: "any" });
  }
  if (!CATEGORICAL_COLUMNS.includes(column)) return null;

  const distinctCells = new Set(rows.map((row) => row[column]));
  const categories = [...distinctCells].filter(Boolean).map(String).sort();
  if (categories.length < 2 && !initialValue) return null;
  if (column === "change") categories.unshift(ANY_CHANGE);
  return createSelect("no filter", categories, initialValue ?? "", onInput);
}

/**
 * Create a labeled control for each of `columns` that has a filter.
 * @param {string[]} columns
 * @param {Row[]} rows
 * @param {FilterValues} filterValues The controls update this object in place.
 * @param {() => void} onChange Called after each update.
 * @returns {HTMLLabelElement[]}
 */
export function createFilterControls(columns, rows, filterValues, onChange) {
  const labeledControls = [];
  for (const column of columns) {
    const control = createFilterControl(column, rows, filterValues[column], (event) => {
      const target = /** @type {HTMLInputElement | HTMLSelectElement} */ (event.target);
      filterValues[column] = target.value;
      onChange();
    });
    if (control) labeledControls.push(createLabeledControl(getFilterLabel(column), control));
  }
  return labeledControls;
}
