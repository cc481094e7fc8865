// Loads the payloads that are embedded in the page as base64-encoded, gzipped JSON.
import { queryElement } from "./dom.js";

/** @import { BaitSetData, GeneData, GeneList, RunData } from "./types.js" */

/** @type {Map<string, Promise<unknown>>} */
const payloadCache = new Map();

/**
 * Decompress and parse the payload in the element with the id `payloadId`.
 * @param {string} payloadId
 * @returns {Promise<unknown>}
 */
async function decodePayload(payloadId) {
  const binaryString = atob(queryElement(`#${payloadId}`).textContent);
  const bytes = new Uint8Array(binaryString.length);
  for (let index = 0; index < binaryString.length; index++) {
    bytes[index] = binaryString.charCodeAt(index);
  }
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/**
 * Return the payload `payloadId`, which is decoded on first use and then cached.
 * @param {string} payloadId
 * @returns {Promise<unknown>}
 */
function loadPayload(payloadId) {
  const payload = payloadCache.get(payloadId) ?? decodePayload(payloadId);
  payloadCache.set(payloadId, payload);
  return payload;
}

export const runData = /** @type {RunData} */ (await loadPayload("run"));

/**
 * Load the ids and symbols of all genes, and where each was measured or dropped.
 * @returns {Promise<GeneData>}
 */
export function loadGeneData() {
  return /** @type {Promise<GeneData>} */ (loadPayload("genes"));
}

/**
 * Load the view data and the gene lists of the bait set named `baitSet`.
 * @param {string} baitSet
 * @returns {Promise<{baitSetData: BaitSetData, geneLists: GeneList[]}>}
 */
export async function loadBaitSet(baitSet) {
  const index = runData.sets.indexOf(baitSet);
  const [baitSetData, geneLists] = await Promise.all([
    /** @type {Promise<BaitSetData>} */ (loadPayload(`set-${index}`)),
    /** @type {Promise<GeneList[]>} */ (loadPayload(`lists-${index}`)),
  ]);
  return { baitSetData, geneLists };
}
