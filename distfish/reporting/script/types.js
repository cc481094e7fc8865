// The types that the modules share. Only the type checker reads this file: the page omits it.
// The types of payloads and blocks describe the JSON that the report's Python modules write.

/** @typedef {string | number | null | undefined} Cell */
/** @typedef {Cell | boolean} StoredValue */

/**
 * A table row: its cells by column name. The columns that the code reads by name are listed.
 * @typedef {{
 *   [column: string]: Cell,
 *   gene?: string,
 *   id?: string | null,
 *   tissue?: string,
 *   bait_set?: string,
 *   rank?: number,
 *   discovery?: string,
 *   note?: string | null,
 * }} Row
 */

/**
 * The content of an element. Arrays are flattened, and falsy values other than 0 are skipped.
 * @typedef {Node | string | number | false | null | undefined | Content[]} Content
 */

/**
 * The parameters of the URL fragment, which select a view.
 * @typedef {{view?: "genes" | "methods", genes?: string, set?: string, tissue?: string}} Route
 */

/** @typedef {Record<string, string>} FilterValues The value of each filter, by column name. */

/** @typedef {{kind: "heading", text: string}} HeadingBlock */
/** @typedef {{kind: "text", text: string, style: "" | "lead" | "warning" | "note"}} TextBlock */
/** @typedef {{title: string, note: string}} Caption */
/** @typedef {Caption & {kind: "table", columns: Record<string, StoredValue[]>}} TableBlock */
/** @typedef {Caption & {kind: "picture", svg: string}} PictureBlock */

/**
 * @typedef {object} BarChartData
 * @property {"bars"} kind
 * @property {string} measure The axis title.
 * @property {string[]} labels
 * @property {(number | null)[]} values
 * @property {number} [guide] The value at which a dashed reference line is drawn.
 * @property {boolean[]} [faint] Whether each bar is grey instead of blue.
 * @property {boolean} [log] Whether the scale is logarithmic.
 */

/**
 * @typedef {object} HeatMapData
 * @property {"heatMap"} kind
 * @property {string} measure The legend title.
 * @property {string[]} rows The row labels.
 * @property {string[]} columns The column labels.
 * @property {(number | null)[][]} values The cell values, by row and then by column.
 * @property {[number, number][]} dots The row and column index of each marked cell.
 * @property {boolean} [log] Whether the colour scale is logarithmic.
 */

/**
 * @typedef {object} ScatterPlotData
 * @property {"scatter"} kind
 * @property {[string, string]} axes The titles of the x and y axes.
 * @property {{name: string, x: number[], y: number[]}[]} groups At most three groups of points.
 */

/** @typedef {Caption & (BarChartData | HeatMapData | ScatterPlotData)} ChartBlock */
/** @typedef {HeadingBlock | TextBlock | TableBlock | PictureBlock | ChartBlock} Block */

/**
 * A result table that scores genes.
 * @typedef {object} ScoreSource
 * @property {string} table The table name.
 * @property {string} score The name of the score column.
 * @property {string} columns The names of the other columns to show, separated by spaces.
 * @property {string} title
 * @property {string} absent The explanation for a gene that is in none of the table's lists.
 * @property {boolean} ranked Whether a gene's position in a list is its rank by score.
 */

/**
 * The payload `run`.
 * @typedef {object} RunData
 * @property {string} title
 * @property {string} command The distfish command that produced the results.
 * @property {Record<string, [string, string]>} terms The heading and definition of each column.
 * @property {ScoreSource[]} sources
 * @property {string | null} overall The `tissue` value of results over all tissues.
 * @property {string[]} sets The bait set names, strongest first.
 * @property {boolean} [single] Whether the run has exactly one bait set.
 * @property {Block[]} answer The summary of the run.
 * @property {string[]} strongest The summary paragraphs of the strongest bait set.
 * @property {Block[]} primer The introduction to the method.
 * @property {Block[]} overview
 * @property {Block[]} methods
 */

/**
 * The payload `genes`. A gene index is an index into `ids`.
 * @typedef {object} GeneData
 * @property {string[]} ids
 * @property {(string | null)[]} symbols
 * @property {[string, string][]} seen For each list key, one digit per gene index: "1" if the gene
 *   is in a list with that key before truncation.
 * @property {[string, number[]][]} dropped For each tissue, one code per gene index: 0, or 1 plus
 *   the index in `reasons`.
 * @property {string[]} reasons The reasons for dropping a gene during preparation.
 * @property {[string, string | null][]} renamed Pairs of an input name and its approved symbol.
 */

/**
 * An item of the payload `lists-N`: the scored genes of one tissue, best first.
 * @typedef {object} GeneList
 * @property {string} table The `table` of its ScoreSource.
 * @property {string} tissue
 * @property {Record<string, string>} kind Its `method` and `other` cells, if it has them.
 * @property {string} place Its key in `GeneData.seen`.
 * @property {boolean} answer False if the bait does no better than random genes.
 * @property {string | null} core The core of the bait that was fished, if not the whole bait.
 * @property {number} length The gene count before truncation.
 * @property {number[]} genes The gene indices of the top genes, then of any later discoveries.
 * @property {number[]} beyond The ranks of those later discoveries.
 * @property {number[]} best_left The highest score that truncation removed, if there is one.
 * @property {Record<string, StoredValue[]>} columns The values for `genes`, by column name.
 */

/**
 * The results of one bait set in one tissue.
 * @typedef {object} TissueData
 * @property {string} name
 * @property {string} why The explanation to show if the tissue has no gene list.
 * @property {string} [warning]
 * @property {Record<string, Cell>} facts Summary statistics, by column name.
 * @property {Block[]} blocks
 * @property {Block[]} hits The Gene Recommender's hit lists.
 */

/**
 * The payload `set-N`.
 * @typedef {object} BaitSetData
 * @property {Block[]} answer The summary of the bait set.
 * @property {Block[]} hits The Gene Recommender's hit lists for the first tissue.
 * @property {Block[]} trust The sections on reliability.
 * @property {Block[]} more The sections after the gene tables.
 * @property {TissueData[]} tissues
 * @property {[string, number, string][]} unscored The tissue, gene index and reason for each gene
 *   that has no score.
 * @property {string[]} members The names of the bait genes, if no table lists them.
 */

export {};
