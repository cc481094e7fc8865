"""The default presenter, and the lookup of an analysis's own."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from distfish.analyses.registry import REGISTRY
from distfish.core.schemas import STATUS, UNFINISHED, TableSchema
from distfish.store.reader import ResultReader


class Section(NamedTuple):
    """A paragraph of a summary, or a table with its caption."""

    text: str
    rows: pd.DataFrame | None = None
    bait: str | None = None
    """The bait set that the section describes, or None for the whole run."""
    note: str = ""
    """A sentence that explains a table, and follows its caption."""
    statement: str = ""
    """For the report: `text` without its advice, if that cites a flag."""


class Presenter:
    """Queries and describes the run that `reader` reads. Every override is optional."""

    title: ClassVar[str] = "Results"
    sort_columns: ClassVar[tuple[str, ...]] = ()
    """The columns of `read_status` that order pairs, descending, from strongest to weakest."""
    gene_table: ClassVar[str] = ""
    """The name of the table that lists genes by `rank`, or "" if the analysis has none."""

    def __init__(self, reader: ResultReader) -> None:
        self.reader = reader

    @property
    def schemas(self) -> tuple[TableSchema, ...]:
        """The tables that the analysis declares; empty if it is not registered."""
        entry = REGISTRY.get(self.reader.manifest["command"])
        return tuple(entry.analysis.tables) if entry else ()

    def build_summary(self, status: pd.DataFrame, baits: Sequence[str]) -> list[Section]:
        """Return no sections. An override returns the paragraphs and tables of the run's findings.

        `status` is from `rank_pairs`, and `baits` names the bait sets to describe in detail.
        """
        return []

    def format_methods(self) -> str:
        """Return "". An override returns its analysis's sentences for the methods paragraph."""
        return ""

    def list_citations(self) -> list[str]:
        """Return an empty list. An override returns the papers to cite for the run's methods."""
        return []

    def read_status(self, bait: str | None) -> pd.DataFrame:
        """Return the rows of the table `tissues` for the bait set `bait` (None for all).

        Each has the status of one bait set in one tissue. An override adds any missing
        `sort_columns`.
        """
        return self.reader.read(STATUS, bait=bait)

    def rank_pairs(self, bait: str | None = None) -> pd.DataFrame:
        """Return a status row for each pair of bait set and tissue, the strongest result first.

        `bait` selects one bait set (None for all). The added column `usable` is False for pairs
        that were skipped or failed. Those come last, and `sort_columns` decides the rest of the
        order.
        """
        status = self.read_status(bait)
        status = status.assign(usable=~status["status"].isin(UNFINISHED))
        keys = ["usable", *(name for name in self.sort_columns if name in status)]
        return status.sort_values(keys, ascending=False, kind="stable", ignore_index=True)

    def read_gene_lists(self, **filters: Any) -> pd.DataFrame:
        """Return the rows of the analysis's `gene_table`, with `filters` of `ResultReader.read`."""
        return self.reader.read(self.gene_table, **filters)

    def read_top_genes(self, bait: str, tissue: str | None, top: int) -> pd.DataFrame:
        """Return the `top` best genes for the bait set `bait`, by each method, in `tissue`.

        A `tissue` of None selects all. The result has rows of `gene_table`, always with a column
        `method`, and is empty if the run lacks that table.
        """
        if self.gene_table not in self.reader.tables:
            return pd.DataFrame(columns=["bait_set", "tissue", "gene", "method", "rank"])
        genes = self.reader.read(self.gene_table, bait=bait, tissue=tissue, top=top)
        return genes if "method" in genes else genes.assign(method=self.reader.manifest["command"])

    def read_summary_genes(self, bait: str, top: int) -> pd.DataFrame:
        """Return the `top` best genes for the bait set `bait` in each tissue and by each method.

        Lists whose bait did no better than random genes are omitted.
        """
        return self.filter_reportable(self.read_top_genes(bait, None, top))

    def filter_reportable(self, genes: pd.DataFrame) -> pd.DataFrame:
        """Return `genes` unchanged. Overrides drop lists whose bait did not beat random genes."""
        return genes


def get_presenter(reader: ResultReader) -> Presenter:
    """Return the presenter registered for the command of `reader`, or else the default one."""
    entry = REGISTRY.get(reader.manifest["command"])
    presenter_class: Any = entry.analysis.presenter if entry else Presenter
    if isinstance(presenter_class, str):
        presenter_class = resolve_name(f"{__package__}.{presenter_class}")
    presenter: Presenter = presenter_class(reader)
    return presenter
