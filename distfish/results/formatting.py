"""Formatters and queries that presenters, plots and the report share."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from distfish.core.genes import get_directed_names
from distfish.core.modality import Modality
from distfish.core.schemas import OVERALL, STATUS
from distfish.store.reader import ResultReader

MAX_LISTED = 12
"""The default number of items that a sentence lists."""


def format_count(number: int, noun: str) -> str:
    """Return `number` and `noun`, pluralised unless `number` is 1: "1,200 genes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(items: Sequence[str], limit: int = MAX_LISTED) -> str:
    """Join the first `limit` of `items`, and count the others: "a, b and 3 more"."""
    suffix = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + suffix


def format_gene_names(genes: pd.DataFrame) -> str:
    """Join the names of the first `MAX_LISTED` rows of `genes` with commas.

    A gene that is anticorrelated with the bait gets the suffix " (against)".
    """
    return ", ".join(get_directed_names(genes.head(MAX_LISTED)))


def format_top_genes(genes: pd.DataFrame) -> str:
    """Return a sentence that names the first `MAX_LISTED` genes of each ranking in `genes`.

    `genes` has a ranking, best first, for each `tissue` and `method`. Each sentence has a leading
    space.
    """
    text = ""
    for (tissue, method), rows in genes.groupby(["tissue", "method"]):
        scope = "Over all tissues" if tissue == OVERALL else f"In {tissue}"
        text += f" {scope}, the top new genes by {method} are {format_gene_names(rows)}."
    return text


def format_by_modality(reader: ResultReader, bulk: str, cells: str) -> str:
    """Return the text `bulk` for a run on bulk samples, or the text `cells` for single cells.

    A run that has both gives "`bulk` (in single cells, `cells`)", unless the texts are equal.
    """
    names = reader.read(STATUS, columns=["modality"])["modality"] if STATUS in reader.tables else []
    is_single_cell = {name != Modality.BULK for name in names if name}
    if len(is_single_cell) > 1 and bulk != cells:
        return f"{bulk} (in single cells, {cells})"
    return cells if any(is_single_cell) else bulk


def read_bait_rows(
    reader: ResultReader, table: str, baits: Sequence[str], **filters: Any
) -> pd.DataFrame:
    """Return the rows of `table` for the bait sets named `baits`, with `filters` of `reader.read`.

    The frame has no columns if the run lacks the table or no row matches.
    """
    if table not in reader.tables:
        return pd.DataFrame()
    frames = [reader.read(table, bait=bait, **filters) for bait in baits]
    frames = [frame for frame in frames if len(frame)]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
