// Exports data as a file download or to the clipboard.
import { createElement, queryElement } from "./dom.js";

const OBJECT_URL_LIFETIME_MS = 60_000;
const MAX_FILE_STEM_LENGTH = 80;

/**
 * Download `blobParts` as a file that is named after the view's heading and `title`.
 * @param {string} title
 * @param {string} extension The file extension, without a dot.
 * @param {BlobPart[]} blobParts
 * @returns {void}
 */
export function downloadFile(title, extension, blobParts) {
  const heading = queryElement("h1").textContent;
  const words = `${heading} ${title}`.match(/[\p{L}\p{N}]+/gu) ?? [];
  const fileStem = words.join("-").slice(0, MAX_FILE_STEM_LENGTH);
  const url = URL.createObjectURL(new Blob(blobParts, { type: "application/octet-stream" }));
  createElement("a", { href: url, download: `${fileStem}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(url), OBJECT_URL_LIFETIME_MS);
}

/**
 * Copy each text to the clipboard under its media type, and return whether that succeeded.
 * navigator.clipboard is not used: it strips the cell format that marks gene names as text.
 * @param {Record<string, string>} textByMediaType
 * @returns {boolean}
 */
export function copyToClipboard(textByMediaType) {
  /**
   * Replace the data of the copy `event` with `textByMediaType`.
   * @param {ClipboardEvent} event
   * @returns {void}
   */
  function setClipboardData(event) {
    for (const [mediaType, text] of Object.entries(textByMediaType)) {
      event.clipboardData?.setData(mediaType, text);
    }
    event.preventDefault();
  }

  document.addEventListener("copy", setClipboardData);
  const succeeded = document.execCommand("copy");
  document.removeEventListener("copy", setClipboardData);
  return succeeded;
}
