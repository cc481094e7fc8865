// Resolves gene names, and builds a row per gene and tissue with its score or why it has none.
import { runData } from "./data.js";
import { buildListRow, countTopGenes, getGeneCells, getScoreSource, isTruncated } from "./lists.js";
import {
  ALL_TISSUES,
  formatTissueName,
  formatValue,
  getColumnHeading,
  normalizeGeneName,
} from "./words.js";

/** @import { BaitSetData, GeneData, GeneList, Row, TissueData } from "./types.js" */

/**
 * @typedef {object} ResolvedGene
 * @property {number} geneIndex -1 for a bait gene that is not in `GeneData.ids`.
 * @property {string} gene The display name.
 * @property {string | null} [id] The id, if it differs from the display name.
 */

/** @typedef {Pick<TissueData, "name" | "why" | "warning">} LookupTissue */

const MAX_SIMILAR_NAMES = 5;

/** @type {Map<string, Set<number>> | undefined} */
let cachedNameIndex;

/**
 * Map each normalized id, symbol and renamed input name to the indices of its genes.
 * @param {GeneData} geneData
 * @returns {Map<string, Set<number>>}
 */
function buildNameIndex(geneData) {
  /** @type {Map<string, Set<number>>} */
  const nameIndex = new Map();
  for (const names of [geneData.ids, geneData.symbols]) {
    for (const [geneIndex, name] of names.entries()) {
      if (!name) continue;
      const key = normalizeGeneName(name);
      const geneIndices = nameIndex.get(key) ?? new Set();
      geneIndices.add(geneIndex);
      nameIndex.set(key, geneIndices);
    }
  }
  for (const [inputName, approvedSymbol] of geneData.renamed) {
    if (!approvedSymbol) continue;
    const geneIndices = nameIndex.get(normalizeGeneName(approvedSymbol));
    const key = normalizeGeneName(inputName);
    if (geneIndices && !nameIndex.has(key)) nameIndex.set(key, geneIndices);
  }
  return nameIndex;
}

/**
 * Return the indices of the genes that match `key`.
 * @param {string} key A normalized gene name. One that ends in "*" is a prefix.
 * @param {GeneData} geneData
 * @returns {number[]}
 */
function findGeneIndices(key, geneData) {
  cachedNameIndex ??= buildNameIndex(geneData);
  if (!key.endsWith("*")) return [...(cachedNameIndex.get(key) ?? [])];
  const prefix = key.slice(0, -1);
  const matches = [];
  for (const [indexedKey, geneIndices] of cachedNameIndex) {
    if (indexedKey.startsWith(prefix)) matches.push(...geneIndices);
  }
  return matches;
}

/**
 * Return the distinct genes that `names` match, and the names that match no gene.
 * @param {string[]} names A name that ends in "*" is a prefix.
 * @param {GeneData} geneData
 * @param {Set<string>} baitGeneKeys The normalized names of bait genes, which `geneData` may lack.
 * @returns {{genes: ResolvedGene[], unknownNames: string[]}}
 */
export function resolveGeneNames(names, geneData, baitGeneKeys) {
  /** @type {Map<number | string, ResolvedGene>} */
  const distinctGenes = new Map();
  const unknownNames = [];
  for (const name of names) {
    const key = normalizeGeneName(name);
    const geneIndices = findGeneIndices(key, geneData);
    if (geneIndices.length > 0) {
      for (const geneIndex of geneIndices) {
        distinctGenes.set(geneIndex, { geneIndex, ...getGeneCells(geneData, geneIndex) });
      }
    } else if (baitGeneKeys.has(key)) {
      distinctGenes.set(key, { geneIndex: -1, gene: name });
    } else {
      unknownNames.push(name);
    }
  }
  return { genes: [...distinctGenes.values()], unknownNames };
}

/**
 * Return whether two strings differ by at most one substitution, insertion, deletion or
 * transposition of adjacent characters.
 * @param {string} first
 * @param {string} second
 * @returns {boolean}
 */
function isWithinOneEdit(first, second) {
  let prefixLength = 0;
  while (prefixLength < first.length && first[prefixLength] === second[prefixLength]) {
    prefixLength++;
  }
  const firstSuffix = first.slice(prefixLength);
  const secondSuffix = second.slice(prefixLength);
  const isSubstitution = firstSuffix.slice(1) === secondSuffix.slice(1);
  const isDeletion = firstSuffix.slice(1) === secondSuffix;
  const isInsertion = firstSuffix === secondSuffix.slice(1);
  const isTransposition =
    firstSuffix[0] === secondSuffix[1] &&
    firstSuffix[1] === secondSuffix[0] &&
    firstSuffix.slice(2) === secondSuffix.slice(2);
  return isSubstitution || isDeletion || isInsertion || isTransposition;
}

/**
 * Return at most MAX_SIMILAR_NAMES gene names that are within one edit of `name`, ignoring case.
 * @param {string} name
 * @param {GeneData} geneData
 * @returns {string[]}
 */
export function findSimilarNames(name, geneData) {
  const key = normalizeGeneName(name);
  const displayNames = geneData.ids.map((id, geneIndex) => geneData.symbols[geneIndex] ?? id);
  const matches = displayNames.filter((other) => isWithinOneEdit(key, other.toLowerCase()));
  return [...new Set(matches)].slice(0, MAX_SIMILAR_NAMES);
}

/**
 * Return the note for a gene that truncation removed from `list`, with a bound on its score.
 * @param {GeneList} list
 * @returns {string}
 */
function explainTruncatedGene(list) {
  const { score, ranked } = getScoreSource(list);
  const note = `Not among the first ${formatValue(countTopGenes(list))}, which this file holds`;
  if (!ranked) return note;
  return `${note}: its ${getColumnHeading(score)} is at most ${formatValue(list.best_left[0])}`;
}

/**
 * Return a function that explains why a gene has no score in a tissue's list for one bait set.
 * @param {BaitSetData} baitSetData
 * @param {GeneData} geneData
 * @returns {(gene: ResolvedGene, tissue: LookupTissue, list: GeneList | null) => string}
 */
function createMissingScoreExplainer(baitSetData, geneData) {
  /** @type {Map<string, string>} */
  const unscoredReasons = new Map();
  for (const [tissueName, geneIndex, reason] of baitSetData.unscored) {
    unscoredReasons.set(`${geneIndex} ${tissueName}`, reason);
  }
  const baitGeneKeys = new Set(baitSetData.members.map(normalizeGeneName));
  const membershipByListKey = new Map(geneData.seen);
  const dropCodesByTissue = new Map(geneData.dropped);

  return ({ geneIndex, gene, id }, tissue, list) => {
    const unscoredReason = unscoredReasons.get(`${geneIndex} ${tissue.name}`);
    if (unscoredReason) return unscoredReason;

    const dropCode = dropCodesByTissue.get(tissue.name)?.[geneIndex];
    if (dropCode) return `Left out in preparation: ${geneData.reasons[dropCode - 1]}`;

    const isBaitGene = [gene, id].some((name) => name && baitGeneKeys.has(normalizeGeneName(name)));
    if (isBaitGene) return "Named in the bait, so it has no score";
    if (!list) return tissue.why;
    if (!list.answer) return "No score is shown: the bait does no better than random genes";

    const isInFullList = membershipByListKey.get(list.place)?.[geneIndex] === "1";
    if (isInFullList && isTruncated(list)) return explainTruncatedGene(list);

    // If the run records no dropped genes, unexpressed and unmeasured genes are indistinguishable.
    const { absent } = getScoreSource(list);
    const mayBeUnexpressed = geneData.reasons.length === 0 && absent.includes("measured");
    return mayBeUnexpressed ? `${absent}, or not expressed` : absent;
  };
}

/**
 * Return the tissues of a bait set, after an entry for all tissues if the run aggregates them.
 * @param {BaitSetData} baitSetData
 * @param {GeneList[]} geneLists
 * @returns {LookupTissue[]}
 */
function listLookupTissues({ tissues }, geneLists) {
  const { overall, sources } = runData;
  const isPooled = tissues.length > 1 && sources.some(({ table }) => table === "pooled");
  const hasOverallList = geneLists.some((list) => list.tissue === overall);
  if (overall && (isPooled || hasOverallList)) {
    const why = "There is no list over all tissues for this bait set";
    return [{ name: overall, why }, ...tissues];
  }
  return tissues;
}

/**
 * Map each of `geneIndices` that is in `list` to its positions in `list.genes`.
 * @param {GeneList} list
 * @param {Set<number>} geneIndices
 * @returns {Map<number, number[]>}
 */
function findListPositions(list, geneIndices) {
  /** @type {Map<number, number[]>} */
  const positionsByGene = new Map();
  list.genes.forEach((geneIndex, position) => {
    if (!geneIndices.has(geneIndex)) return;
    const positions = positionsByGene.get(geneIndex) ?? [];
    positions.push(position);
    positionsByGene.set(geneIndex, positions);
  });
  return positionsByGene;
}

/**
 * Return the score of `row`, or the lowest finite number if it has none.
 * @param {Row} row
 * @returns {number}
 */
function getRowScore(row) {
  return Number(row.cfr ?? row.support ?? row.score ?? row.correlation ?? -Number.MAX_VALUE);
}

/**
 * Compare two rows for sorting: those over all tissues first, then by descending score.
 * @param {Row} first
 * @param {Row} second
 * @returns {number}
 */
function compareLookupRows(first, second) {
  const isFirstOverall = first.tissue === ALL_TISSUES;
  const isSecondOverall = second.tissue === ALL_TISSUES;
  if (isFirstOverall !== isSecondOverall) return isFirstOverall ? -1 : 1;
  return getRowScore(second) - getRowScore(first);
}

/**
 * Build the rows of `genes` in every tissue and list of one bait set, grouped by gene.
 * @param {ResolvedGene[]} genes
 * @param {string} baitSet
 * @param {BaitSetData} baitSetData
 * @param {GeneList[]} geneLists
 * @param {GeneData} geneData
 * @returns {Row[]}
 */
export function buildLookupRows(genes, baitSet, baitSetData, geneLists, geneData) {
  const geneIndices = new Set(genes.map((gene) => gene.geneIndex));
  const explainMissingScore = createMissingScoreExplainer(baitSetData, geneData);
  /** @type {Map<ResolvedGene, Row[]>} */
  const rowsByGene = new Map(genes.map((gene) => [gene, []]));

  /**
   * Append to `rowsByGene` the rows of every gene in one list of `tissue`.
   * @param {LookupTissue} tissue
   * @param {GeneList | null} list Null if the tissue has no list.
   * @returns {void}
   */
  function appendRows(tissue, list) {
    const positionsByGene = list && findListPositions(list, geneIndices);
    const isFallbackRanking = runData.command === "fish" && list?.table === "ranking";
    const rankingNote = isFallbackRanking ? "From a ranking, which has no discoveries" : null;
    const note = tissue.warning || rankingNote;
    const listCells = { bait_set: baitSet, tissue: formatTissueName(tissue.name), ...list?.kind };
    for (const [gene, rows] of rowsByGene) {
      const keyCells = { gene: gene.gene, id: gene.id, ...listCells };
      const positions = positionsByGene?.get(gene.geneIndex);
      if (list && positions) {
        for (const position of positions) {
          rows.push({ ...keyCells, ...buildListRow(list, position, geneData), note });
        }
      } else {
        rows.push({ ...keyCells, note: explainMissingScore(gene, tissue, list) });
      }
    }
  }

  for (const tissue of listLookupTissues(baitSetData, geneLists)) {
    const tissueLists = geneLists.filter((list) => list.tissue === tissue.name);
    if (tissueLists.length === 0) appendRows(tissue, null);
    for (const list of tissueLists) appendRows(tissue, list);
  }
  return [...rowsByGene.values()].flatMap((rows) => rows.sort(compareLookupRows));
}
