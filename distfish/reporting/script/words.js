// Formats values and column names for display, and parses gene names.
import { runData } from "./data.js";
import { createElement } from "./dom.js";

/** @import { Cell, StoredValue } from "./types.js" */

export const ALL_TISSUES = "all tissues";
/** @type {Map<StoredValue, string>} */
const DIRECTION_LABELS = new Map([
  [1, "with"],
  [-1, "against"],
  [0, "either"],
]);

/**
 * Return the display name of `tissue`, which is ALL_TISSUES for results over all tissues.
 * @param {string} tissue
 * @returns {string}
 */
export function formatTissueName(tissue) {
  return tissue === runData.overall ? ALL_TISSUES : tissue;
}

/**
 * Return `count` with the singular or plural of `noun`, such as "1,200 genes".
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export function formatCount(count, noun) {
  const suffix = count === 1 ? "" : "s";
  return `${count.toLocaleString("en")} ${noun}${suffix}`;
}

/**
 * Return the glossary's heading for `column`, or else the column name in sentence case.
 * @param {string} column
 * @returns {string}
 */
export function getColumnHeading(column) {
  const heading = runData.terms[column]?.[0];
  return heading ?? column[0].toUpperCase() + column.slice(1).replaceAll("_", " ");
}

/**
 * Convert a stored `value` of `column` to a cell: a string, a number, or null if it is missing.
 * @param {string} column
 * @param {StoredValue} value
 * @returns {Cell}
 */
export function convertToCell(column, value) {
  if (value == null || value === "") return null;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (column === "direction") return DIRECTION_LABELS.get(value);
  if (column === "tissue") return formatTissueName(String(value));
  return value;
}

/**
 * Return the display text of `value`. Magnitudes below 0.001 use exponential notation.
 * @param {Cell} value
 * @returns {string}
 */
export function formatValue(value) {
  if (typeof value !== "number") return value ?? "";
  if (value !== 0 && Math.abs(value) < 0.001) return value.toExponential(1);
  return value.toLocaleString("en", { maximumFractionDigits: 5 });
}

/**
 * Replace each control character in `text`, such as a tab or a newline, with a space.
 * @param {string} text
 * @returns {string}
 */
export function replaceControlCharacters(text) {
  return text.replace(/\p{Cc}/gu, " ");
}

/**
 * Create a definition list for `columns`, or return null if none of them has a definition.
 * @param {string[]} columns
 * @returns {HTMLDListElement | null}
 */
export function createGlossary(columns) {
  const entries = columns.map((column) => runData.terms[column]).filter(Boolean);
  if (entries.length === 0) return null;
  const items = entries.map(([term, definition]) => [
    createElement("dt", {}, term),
    createElement("dd", {}, definition),
  ]);
  return createElement("dl", {}, items);
}

/**
 * Split `text` into gene names at whitespace, commas and semicolons.
 * @param {string} text
 * @returns {string[]}
 */
export function parseGeneNames(text) {
  return text.split(/[\s,;]+/).filter(Boolean);
}

/**
 * Return the lookup key of a gene name: lower case, without the version of an Ensembl id.
 * @param {string} name
 * @returns {string}
 */
export function normalizeGeneName(name) {
  return name.toLowerCase().replace(/^(ens[a-z]*\d+)\.\d+$/, "$1");
}
