// Serializes rows as TSV, HTML and XLSX, so that a spreadsheet evaluates no string as a formula.
import { replaceControlCharacters } from "./words.js";
import { createZipArchive } from "./zip.js";

/** @import { Cell } from "./types.js" */

const SCHEMA_BASE = "http://schemas.openxmlformats.org";
const SPREADSHEET_NAMESPACE = `${SCHEMA_BASE}/spreadsheetml/2006/main`;
const RELATIONSHIPS_NAMESPACE = `${SCHEMA_BASE}/officeDocument/2006/relationships`;
const MEDIA_TYPE_PREFIX = "application/vnd.openxmlformats-";

/**
 * Escape `text` for XML or HTML, and replace its control characters with spaces.
 * @param {string} text
 * @returns {string}
 */
function escapeXml(text) {
  const singleLine = replaceControlCharacters(text);
  return singleLine.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula.
 * @param {string} text
 * @returns {string}
 */
function escapeFormula(text) {
  return /^\s*[=+\-@]/.test(text) ? `'${text}` : text;
}

/**
 * Return `value` as a TSV field, quoted if it contains a double quote.
 * @param {Cell} value
 * @returns {string}
 */
function formatTsvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = escapeFormula(replaceControlCharacters(value));
  return text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * Return `rows` as tab-separated values.
 * @param {Cell[][]} rows
 * @returns {string}
 */
export function formatTsv(rows) {
  return rows.map((row) => `${row.map(formatTsvCell).join("\t")}\n`).join("");
}

/**
 * Return `value` as a td element. Strings get the text format, so MARCH1 is not read as a date.
 * @param {Cell} value
 * @returns {string}
 */
function formatHtmlCell(value) {
  if (typeof value !== "string") return `<td>${value ?? ""}</td>`;
  return `<td style='mso-number-format:"\\@"'>${escapeXml(escapeFormula(value))}</td>`;
}

/**
 * Return `rows` as an HTML table, for pasting into a spreadsheet.
 * @param {Cell[][]} rows
 * @returns {string}
 */
export function formatHtmlTable(rows) {
  const body = rows.map((row) => `<tr>${row.map(formatHtmlCell).join("")}</tr>`).join("");
  return `<meta charset="utf-8"><table>${body}</table>`;
}

/**
 * Return `value` as the XML of a worksheet cell: empty, a number or an inline string.
 * @param {Cell} value
 * @returns {string}
 */
function formatXlsxCell(value) {
  if (value == null) return "<c/>";
  if (typeof value === "number") return `<c><v>${value}</v></c>`;
  return `<c t="inlineStr"><is><t xml:space="preserve">${escapeXml(value)}</t></is></c>`;
}

/**
 * Return the XML of a .rels file with one relationship, of `type`, to `targetPath`.
 * @param {string} type
 * @param {string} targetPath
 * @returns {string}
 */
function formatRelationships(type, targetPath) {
  return (
    `<Relationships xmlns="${SCHEMA_BASE}/package/2006/relationships">` +
    `<Relationship Id="r1" Type="${RELATIONSHIPS_NAMESPACE}/${type}" Target="${targetPath}"/>` +
    "</Relationships>"
  );
}

/**
 * Return the XML element that declares the SpreadsheetML `type` of the file at `path`.
 * @param {string} path
 * @param {string} type
 * @returns {string}
 */
function formatContentTypeOverride(path, type) {
  const contentType = `${MEDIA_TYPE_PREFIX}officedocument.spreadsheetml.${type}+xml`;
  return `<Override PartName="${path}" ContentType="${contentType}"/>`;
}

/**
 * Return the byte chunks of an XLSX file that has `rows` as its only worksheet.
 * @param {Cell[][]} rows
 * @returns {BlobPart[]}
 */
export function createXlsxWorkbook(rows) {
  const contentTypes =
    `<Types xmlns="${SCHEMA_BASE}/package/2006/content-types">` +
    `<Default Extension="rels" ContentType="${MEDIA_TYPE_PREFIX}package.relationships+xml"/>` +
    formatContentTypeOverride("/xl/workbook.xml", "sheet.main") +
    formatContentTypeOverride("/xl/worksheets/sheet1.xml", "worksheet") +
    "</Types>";
  const workbook =
    `<workbook xmlns="${SPREADSHEET_NAMESPACE}" xmlns:r="${RELATIONSHIPS_NAMESPACE}">` +
    '<sheets><sheet name="distfish" sheetId="1" r:id="r1"/></sheets></workbook>';
  const sheetData = rows.map((row) => `<row>${row.map(formatXlsxCell).join("")}</row>`).join("");
  const worksheet =
    `<worksheet xmlns="${SPREADSHEET_NAMESPACE}">` +
    `<sheetData>${sheetData}</sheetData></worksheet>`;
  return createZipArchive({
    "[Content_Types].xml": contentTypes,
    "_rels/.rels": formatRelationships("officeDocument", "xl/workbook.xml"),
    "xl/workbook.xml": workbook,
    "xl/_rels/workbook.xml.rels": formatRelationships("worksheet", "worksheets/sheet1.xml"),
    "xl/worksheets/sheet1.xml": worksheet,
  });
}
