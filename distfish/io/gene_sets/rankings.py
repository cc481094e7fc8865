"""Read a user-supplied ranking of genes (--ranking)."""

from typing import Any

import numpy as np
import pandas as pd

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex, format_examples
from distfish.io.columns import is_label_name, normalize_header
from distfish.io.gene_sets.baits import read_baits
from distfish.io.tabular import read_table, to_numbers
from distfish.system.files import is_path, translate_errors

_SIGNS = {"rank": -1, "score": 1}
"""For each recognised column, the factor that makes higher values better."""


def read_ranking(source: Any, genes: pd.DataFrame) -> pd.Series:
    """Return the scores in ``source`` (higher is better), indexed by its gene names.

    ``source`` is a list of genes with the best first, or a table with a column ``rank`` or
    ``score``. Raise ``InputError`` if none of its genes is in the matrix's table ``genes``.
    """
    with translate_errors(source if is_path(source) else "--ranking"):
        names, scores = _read_scores(source)
        if not GeneIndex(genes).match_bait(BaitSet.from_names("ranking", names)).gene_rows:
            raise InputError(
                f"none of its genes ({format_examples(names)}) is in the matrix "
                f"({format_examples(genes['gene'])})."
            )
    return pd.Series(scores, [name.strip() for name in names])


def _read_scores(source: Any) -> tuple[list[str], np.ndarray]:
    """Return the gene names in the list or table ``source``, and their scores; higher is better.

    A score is the column ``rank`` negated, the column ``score``, or the negated index in a list.
    """
    table = read_table(source)
    if table.shape[1] == 1:
        names = [gene[0] for gene_set in read_baits(source).values() for gene in gene_set.genes]
        return names, -np.arange(len(names), dtype=float)
    header = [normalize_header(name) for name in table.columns]
    measure = next((name for name in _SIGNS if name in header), None)
    if measure is None:
        raise InputError(
            "it needs a column named rank or score, or only genes; it has "
            f"{format_examples(header)}."
        )
    label_indices = [index for index, name in enumerate(header) if name not in _SIGNS]
    if not label_indices:
        raise InputError(f"it needs a column of genes; it has {format_examples(header)}.")
    gene_indices = [i for i in label_indices if header[i] and is_label_name(header[i])]
    values = to_numbers(table.iloc[:, header.index(measure)].tolist(), ".")
    if np.isinf(values).any():
        raise InputError(f"its column {measure} must contain finite numbers.")
    return table.iloc[:, (gene_indices or label_indices)[0]].tolist(), _SIGNS[measure] * values
