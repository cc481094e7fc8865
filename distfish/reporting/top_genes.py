"""The top genes of a bait set, and heat maps of their scores in every tissue."""

from collections import Counter

import numpy as np
import pandas as pd

from distfish.core.genes import get_directed_names
from distfish.core.schemas import OVERALL
from distfish.reporting.blocks import Block, build_heat_map
from distfish.reporting.scores import GeneList
from distfish.results.formatting import read_bait_rows
from distfish.store.reader import ResultReader

MAX_TOP_GENES = 30
_MEASURES = {"cfr": "CFR", "support": "Support"}


def select_top_genes(lists: list[GeneList]) -> pd.DataFrame:
    """Return the rows of up to `MAX_TOP_GENES` top genes in one bait set's gene `lists`.

    They are the whole bait's discoveries, or else those of its cores, or else the top of a ranking.
    """
    kinds = list(select_top_genes_by_kind(lists).values())
    return next((genes for genes in kinds if len(genes)), kinds[0])


def select_top_genes_by_kind(lists: list[GeneList]) -> dict[str, pd.DataFrame]:
    """Return one bait set's top genes under "discoveries", "core_discoveries" and "leads".

    These are of the whole bait, of its cores, and of a ranking. Each has at most `MAX_TOP_GENES`
    rows of `lists`. Lists whose bait did no better than random genes are ignored.
    """
    lists = [each for each in lists if each.is_reportable]
    return {
        "discoveries": _select_discoveries([each for each in lists if each.core is None]),
        "core_discoveries": _select_discoveries([each for each in lists if each.core is not None]),
        "leads": _select_leads(lists),
    }


def _select_discoveries(lists: list[GeneList]) -> pd.DataFrame:
    """Return the top discoveries of the pool, or else those that are in the most `lists`."""
    lists = [each for each in lists if len(each.discovery_indices)]
    lists = [each for each in lists if each.source.table == "pooled"] or lists
    if not lists:
        return pd.DataFrame(columns=["gene", "symbol"])
    rows = pd.concat(each.rows.iloc[each.discovery_indices] for each in lists)
    order = np.argsort(-rows["gene"].map(Counter(rows["gene"])).to_numpy(), kind="stable")
    return rows.iloc[order].drop_duplicates("gene").head(MAX_TOP_GENES)


def _select_leads(lists: list[GeneList]) -> pd.DataFrame:
    """Return the first `MAX_TOP_GENES` non-bait rows of one ranking in `lists`; empty if none.

    The ranking over all tissues is preferred, and otherwise the first is used.
    """
    rankings = [each for each in lists if each.source.score == "score" and each.source.ranked]
    if not rankings:
        return pd.DataFrame(columns=["gene", "symbol"])
    rows = min(rankings, key=lambda ranking: ranking.tissue != OVERALL).rows
    if "bait" in rows:  # The recommender ranks its query too.
        rows = rows[~rows["bait"]]
    return rows.head(MAX_TOP_GENES)


def build_top_gene_heat_maps(
    reader: ResultReader, bait_set: str, lists: list[GeneList]
) -> list[Block]:
    """Return heat maps, gene by tissue, of the top genes in the gene `lists` of `bait_set`.

    One shows the correlation of the pooled discoveries with the bait, and one the CFRs or ranking
    scores in single tissues. Each is omitted if the run has no data for it.
    """
    blocks = []
    support = read_bait_rows(reader, "pooled_support", [bait_set])
    if len(support):
        note = "A dot marks a tissue that supports the gene. A cross means not measured."
        (pool,) = (each for each in lists if each.source.table == "pooled")
        genes = select_top_genes([pool])
        qualifier = "" if pool.core is None else " of the core"
        title = f"The top {len(genes)} pooled discoveries{qualifier} in each tissue"
        cells, dots = (_pivot_genes(support, c, genes) for c in ("activity_correlation", "agrees"))
        blocks.append(build_heat_map(title, note, "Correlation with the bait", cells, dots))
    genes = select_top_genes(lists)
    lists = [each for each in lists if each.source.table in _MEASURES and each.is_reportable]
    lists = [each for each in lists if each.kind == lists[0].kind]
    lists = [each for each in lists if each.core is None] or lists
    if len(lists) > 1 and len(genes):
        score = lists[0].source.score
        rows = pd.concat(each.rows for each in lists)
        rows = rows[rows["gene"].isin(genes["gene"].tolist())]
        dots = _pivot_genes(rows, "discovery", genes) if "discovery" in rows else None
        title = f"{_MEASURES[score]} of the top {len(genes)} genes in each tissue"
        note = "A cross means that the gene has no score there."
        if lists[0].core is not None:
            title += ", with its core as bait"
            note += " A dot marks a discovery of that tissue's core."
        elif dots is not None:
            note += " A dot marks a discovery. Only tissues that fished the whole bait are drawn."
        cells = _pivot_genes(rows, score, genes)
        blocks.append(build_heat_map(title, note, _MEASURES[score], cells, dots))
    return blocks


def _pivot_genes(rows: pd.DataFrame, column: str, genes: pd.DataFrame) -> pd.DataFrame:
    """Return `column` of `rows` with a row for each of `genes` and a column for each tissue."""
    cells = rows.pivot(index="gene", columns="tissue", values=column).reindex(genes["gene"])
    return cells.set_axis(get_directed_names(genes))
