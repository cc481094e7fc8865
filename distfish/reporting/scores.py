"""Loads a bait set's lists of scored genes, and truncates them to limit the size of the page."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from distfish.analyses.comparison.tables import add_directions
from distfish.core.schemas import OVERALL
from distfish.plotting.cores import read_pool_core, read_tissue_cores
from distfish.reporting.blocks import encode_values
from distfish.reporting.genes import GeneAxis
from distfish.results import Results

MAX_TOTAL_GENES = 1_500_000
"""The limit on the total length of single tissues' lists, and on that of lists over all tissues."""
MIN_LIST_LENGTH = 20
"""No reportable list is truncated to fewer genes."""
_LEADS_TITLE = "Leads from a ranking, not discoveries"
_MAX_SETS_PER_GENE = 10
_CFR_COLUMNS = "direction q_value discovery stability donors_tested holds_in_donors"
_POOLED_COLUMNS = f"{_CFR_COLUMNS} agrees_in measured_in supported_by"


class ScoreSource(NamedTuple):
    """A result table that scores genes. The field names are JSON keys that the script reads."""

    table: str
    score: str
    """The name of the score column."""
    columns: str
    """The space-separated names of the other columns to show."""
    title: str
    absent: str = "Not measured here"
    """The explanation for a gene that is in none of the table's lists."""
    ranked: bool = True
    """Whether a gene's position in a list is its rank by the score."""


SOURCES = (
    ScoreSource("pooled", "cfr", _POOLED_COLUMNS, "All tissues pooled"),
    ScoreSource("cfr", "cfr", _CFR_COLUMNS, "Tissue by tissue"),
    ScoreSource("ranking", "score", "direction bait", "The ranking"),
    ScoreSource("top_genes", "score", "direction held_out", "The top 100", "Not in the top 100"),
    ScoreSource("support", "support", "", "Support in each tissue"),
    ScoreSource(
        "differences",
        "correlation",
        "other_correlation q_value change direction",
        "Partners compared",
        "Not tested, as it is not expressed on both sides",
        ranked=False,
    ),
    ScoreSource(
        "annotations",
        "score",
        "gene_set rank p_value supporting_tissues",
        f"Each gene's best {_MAX_SETS_PER_GENE} gene sets",
        "Not among the genes that were asked about",
        ranked=False,
    ),
    ScoreSource(
        "evidence",
        "support",
        "gene_set p_value",
        "Those gene sets, tissue by tissue",
        "Not among the genes that were asked about",
        ranked=False,
    ),
)
_KIND_COLUMNS = ["method", "other"]
"""The columns that distinguish the lists of one table and tissue."""


class GeneList(NamedTuple):
    """The genes of one tissue, by one method or against one other tissue, with the best first."""

    source: ScoreSource
    tissue: str
    kind: dict[str, str]
    """Its values of the `_KIND_COLUMNS` that the table has."""
    rows: pd.DataFrame
    gene_indices: np.ndarray
    """The `GeneAxis` index of each row's gene."""
    is_reportable: bool
    """False for a list of a bait that does no better than random genes."""
    core: Any | None
    """The row of `read_verdicts`, if a core of the bait was fished for this list."""

    @property
    def key(self) -> str:
        """The table, tissue and any method or compared tissue, joined by tabs.

        It identifies the list among those of its bait set.
        """
        return "\t".join([self.source.table, self.tissue, *self.kind.values()])

    @property
    def discovery_indices(self) -> np.ndarray:
        """The indices of rows that are discoveries or, for `compare`, differ between tissues."""
        if "change" in self.rows:
            return np.flatnonzero(self.rows["change"] != "")
        return np.flatnonzero(self.rows.get("discovery", []))


class GeneListLoader:
    """Reads the gene lists of `results`, and adds their genes to `gene_axis`."""

    def __init__(self, results: Results, gene_axis: GeneAxis) -> None:
        """Find the tables of gene scores (`SOURCES`) that `results` has, and the columns to read.

        `gene_axis` is the report's index of genes, to which loading a list adds its genes.
        """
        self._reader, self._presenter = results.source, results.presenter
        self._gene_axis = gene_axis
        self.columns_by_source: dict[ScoreSource, list[str]] = {}
        """The columns to read, for each of `SOURCES` that the run has."""
        for source in (each for each in SOURCES if each.table in self._reader.tables):
            names = {"gene", "symbol", "rank", "bait", "coherent", source.score, *_KIND_COLUMNS}
            names.update(source.columns.split())
            stored = self._reader.read(source.table, bait="")  # No rows, but all columns.
            if source.table == "ranking" and self._presenter.gene_table == "cfr":
                source = source._replace(title=_LEADS_TITLE)
            if "gene" in stored and source.score in stored:
                self.columns_by_source[source] = [name for name in stored if name in names]

    def load_lists(self, bait_set: str, tissues: Iterable[str]) -> list[GeneList]:
        """Read all lists of scored genes of `bait_set`, and record their genes in the gene index.

        The lists over all tissues come first, and the others follow in the order of `tissues`.
        """
        lists: list[GeneList] = []
        for source in self.columns_by_source:
            lists += self._read_lists(source, bait_set)
        for gene_list in lists:
            self._gene_axis.mark_listed(gene_list.key, gene_list.gene_indices)
        order = {tissue: index for index, tissue in enumerate(tissues)}
        return sorted(lists, key=lambda gene_list: order.get(gene_list.tissue, -1))

    def encode_lists(self, lists: list[GeneList]) -> list[dict[str, Any]]:
        """Return the JSON of one bait set's gene `lists`, truncated to limit the size of the page.

        Each bait set gets an equal share of `MAX_TOTAL_GENES`, which only discoveries and
        `MIN_LIST_LENGTH` can exceed.
        """
        quota = MAX_TOTAL_GENES // len(self._reader.manifest["bait_sets"])
        is_overall = [gene_list.tissue == OVERALL for gene_list in lists]
        limits = [max(MIN_LIST_LENGTH, quota // is_overall.count(each)) for each in is_overall]
        return list(map(_encode_list, lists, limits, strict=True))

    def _read_lists(self, source: ScoreSource, bait_set: str) -> Iterator[GeneList]:
        """Read the rows of `bait_set` in the table of `source`, and yield them as `GeneList`s.

        There is a list for each tissue and each method or compared tissue. Rows without a finite
        score, and those of the method "control", are omitted. New genes are appended to the gene
        index.
        """
        top = _MAX_SETS_PER_GENE if source.table == "annotations" else None
        columns = self.columns_by_source[source]
        rows = self._reader.read(source.table, bait=bait_set, columns=columns, top=top)
        if source.table == "differences":
            rows = add_directions(rows)
        if "method" in rows:
            rows = rows[rows["method"] != "control"]
        if rows.empty:
            return
        keys = ["tissue", *rows.columns.intersection(_KIND_COLUMNS)]
        rows = rows.reset_index(drop=True)
        gene_indices = self._gene_axis.index_genes(rows)
        groups = list(rows.groupby(keys, sort=False, observed=True).indices.values())
        first_rows = rows.iloc[[group[0] for group in groups]]
        reportable_indices = set(self._presenter.filter_reportable(first_rows).index)
        scores = rows[source.score].to_numpy(np.float64)
        cores = read_tissue_cores(self._reader, bait_set) if source.table == "cfr" else {}
        if source.table == "pooled":
            cores = {OVERALL: read_pool_core(self._reader, bait_set)}
        for group, (tissue, *kind_values) in zip(groups, first_rows[keys].to_numpy(), strict=True):
            indices = group[np.isfinite(scores[group])]
            if source.score == "support":
                indices = indices[np.argsort(-scores[indices], kind="stable")]
            elif source.table == "annotations":
                # If the list is truncated, every gene keeps its best sets.
                indices = indices[np.argsort(rows["rank"].to_numpy()[indices], kind="stable")]
            if len(indices):
                is_contiguous = (np.diff(indices) == 1).all()  # A slice avoids a copy.
                selection = slice(indices[0], indices[-1] + 1) if is_contiguous else indices
                yield GeneList(
                    source,
                    tissue,
                    kind=dict(zip(keys[1:], kind_values, strict=True)),
                    rows=rows.iloc[selection],
                    gene_indices=gene_indices[indices],
                    is_reportable=group[0] in reportable_indices,
                    core=cores.get(tissue),
                )


def _encode_list(gene_list: GeneList, limit: int) -> dict[str, Any]:
    """Return the JSON of `gene_list`, truncated to its first `limit` genes and later discoveries.

    A list whose bait did no better than random genes (not `is_reportable`) keeps no genes.
    """
    source, rows = gene_list.source, gene_list.rows
    indices = np.arange(0)
    if gene_list.is_reportable:
        indices = np.union1d(np.arange(min(limit, len(rows))), gene_list.discovery_indices)
    names = [name for name in [source.score, *source.columns.split()] if name in rows]
    if "donors_tested" in names and not rows["donors_tested"].any():  # No donor is known.
        names = [name for name in names if "donors" not in name]
    omitted_scores = np.delete(rows[source.score].to_numpy(float), indices)
    return {
        "table": source.table,
        "tissue": gene_list.tissue,
        "kind": gene_list.kind,
        "place": gene_list.key,
        "answer": gene_list.is_reportable,
        "core": None if gene_list.core is None else gene_list.core.core,
        "length": len(rows),
        "genes": gene_list.gene_indices[indices].tolist(),
        "beyond": (indices[indices != np.arange(len(indices))] + 1).tolist(),
        "best_left": encode_values(np.sort(omitted_scores)[-1:]),
        "columns": {name: encode_values(rows[name].iloc[indices]) for name in names},
    }
