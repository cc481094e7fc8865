"""Split a matrix into tissues in one pass, and write each tissue to a temporary file."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.expression import Expression
from distfish.core.genes import format_examples
from distfish.core.limits import MAX_GENES, MAX_SAMPLES, MIN_SAMPLES
from distfish.core.modality import Modality
from distfish.core.tissue import Provenance, Tissue
from distfish.io.matrices import identifiers
from distfish.io.matrices.grid import Grid, slice_rows
from distfish.io.matrices.identifiers import NON_GENES, IdMap, get_row_ids
from distfish.io.matrices.samples import SampleGroup
from distfish.io.matrices.selection import Selection
from distfish.io.matrices.spill import Spill, read_values
from distfish.io.tabular import Row
from distfish.preparation.duplicate_samples import average_columns
from distfish.preparation.expression import build_expression
from distfish.preparation.units import has_missing_as_zero, make_row_slice


@dataclass(frozen=True)
class ParsedFile:
    """The source of a tissue that was just read: a temporary file on the driver."""

    path: str

    def load_arrays(self, tissue: Tissue) -> dict[str, np.ndarray]:
        """Load the arrays of `tissue` from the temporary file, by name.

        A bulk tissue has only `values`, shape (gene_count, sample_count), in which the samples that
        were merged as duplicates are averaged.
        """
        if tissue.modality.is_single_cell:
            with np.load(self.path) as file:
                return dict(file)
        groups = tissue.provenance.groups
        values = read_values(self.path, (len(tissue.genes), len(groups or tissue.samples)))
        return {"values": average_columns(values, groups) if groups else values}

    def load_expression(self, tissue: Tissue) -> Expression:
        """Load the arrays of `tissue`, labelled by gene and sample, with no prepared datasets."""
        return build_expression(tissue, {})


def check_samples(samples: Row) -> None:
    """Raise InputError if there are too many `samples`, or if their names are not unique."""
    if len(samples) > MAX_SAMPLES:
        raise InputError(
            f"it has {len(samples):,} samples; the limit is {MAX_SAMPLES:,}. If those are genes, "
            "use --orientation."
        )
    duplicates = [name for name, count in Counter(samples).items() if count > 1 and name]
    if duplicates:
        raise InputError(
            f"several samples are named {format_examples(duplicates)}; give each its own name. If "
            "those are genes, use --orientation; if they are not samples, --ignore-columns."
        )


def split_grid(
    selection: Selection, groups: dict[str, SampleGroup], id_map: IdMap, directory: str
) -> list[Tissue]:
    """Read the matrix `selection.grid` in one pass, and return a tissue for each of `groups`.

    The matrix has genes in rows, and `groups` has each tissue's samples. Summary rows, duplicate
    genes and non-sample columns are dropped, and each tissue's values are written to a file in
    `directory`. `id_map` has symbols by id. Raise InputError if the matrix is empty or malformed.
    """
    grid = selection.grid
    spills = {name: Spill(directory, len(group.columns)) for name, group in groups.items()}
    parts = []
    row_count = 0
    non_genes: list[str] = []
    is_empty = np.ones(len(grid.columns), bool)
    for rows, values in grid.blocks:
        names = rows[:, grid.id_index]
        is_gene = selection.get_mask(names.tolist(), "gene")
        if not NON_GENES.isdisjoint(names):
            is_summary = pd.Index(names).isin(NON_GENES - {""}) | (get_row_ids(grid, rows) == "")
            has_values = is_summary & ~np.isnan(values).all(axis=1)
            non_genes += [name or "(no name)" for name in names[has_values]]
            is_gene &= ~is_summary
        if not is_gene.all():
            rows, values = rows[is_gene], values[is_gene]
        parts.append(rows)
        row_count += len(rows)
        if row_count > MAX_GENES:
            _reject_long_format(grid, np.concatenate(parts))
            raise InputError(f"it has over {MAX_GENES:,} genes, which is the limit.")
        is_empty[is_empty] = np.isnan(values[:, is_empty]).all(axis=0)
        for name, (columns, *_) in groups.items():
            is_whole = len(columns) == len(grid.columns)
            spills[name].append(values if is_whole else values.take(columns, axis=1))
    if is_empty.all():
        raise InputError("it has no rows of values.")
    if "" in compress(grid.columns, ~is_empty):
        raise InputError("a sample has values but no name.")
    if non_genes:
        grid.diagnostics.append(
            make_diagnostic("non_gene_rows", names=format_examples(non_genes, 6))
        )
    labels = np.concatenate(parts)
    _reject_long_format(grid, labels)
    ids = get_row_ids(grid, labels)
    widest = max(spills.values(), key=lambda spill: spill.column_count)
    excluded = selection.find_excluded(widest.map_values(), ids.tolist(), "gene", grid.diagnostics)
    rows = np.delete(np.arange(row_count), excluded)
    table = identifiers.build_gene_table(grid, ids[rows].tolist(), labels[rows], id_map)
    build_tissue = _make_builder(selection, table, rows, is_empty)
    return [build_tissue(name, group, spills[name]) for name, group in groups.items()]


def _reject_long_format(grid: Grid, labels: np.ndarray) -> None:
    """Raise InputError if `grid`, with the annotation `labels`, is a table in long format.

    Such a table has few numeric columns, and a row for each pair from two columns of names.
    """
    if len(grid.columns) >= MIN_SAMPLES or len(labels) < 20:
        return
    table = pd.DataFrame(labels)
    repeating = [n for n in table if 2 * table[n].nunique() <= len(table)]
    for other in repeating if grid.id_index in repeating else ():
        if table.duplicated([grid.id_index, other]).mean() < 0.1:
            names = grid.label_names[grid.id_index], grid.label_names[other], grid.columns[-1]
            raise InputError(
                "it is a long table, with a row for each {} and {}. Pivot it to a matrix first: in "
                "pandas, table.pivot(index={!r}, columns={!r}, values={!r}); in R, with "
                "tidyr::pivot_wider.".format(*names[:2], *names)
            )


def _make_builder(
    selection: Selection, table: pd.DataFrame, spill_rows: np.ndarray, is_empty: np.ndarray
) -> Callable[[str, SampleGroup, Spill], Tissue]:
    """Return `build_tissue(name, group, spill)`, which makes a `Tissue` from a file of raw values.

    That function drops duplicate genes and non-sample columns. `table` has the matrix's genes,
    `spill_rows` has the row of each in the temporary files, and `is_empty` marks the matrix columns
    without values. Duplicate genes are reported in `selection.grid.diagnostics`.
    """
    grid = selection.grid
    duplicates = [key.strip() for key in table["key"][table["key"].duplicated()].unique()]
    if duplicates:
        listing = format_examples(sorted(duplicates))
        grid.diagnostics.append(
            make_diagnostic("duplicate_genes", count=len(duplicates), names=listing)
        )
    all_genes = table[["gene", "symbol"]]
    gene_tables: dict[str, pd.DataFrame] = {}
    all_digest = _hash_genes(all_genes)
    is_selected = selection.get_mask(grid.columns, "sample")

    def build_tissue(name: str, group: SampleGroup, spill: Spill) -> Tissue:
        """Return the tissue `name`, from its samples `group` and its temporary file `spill`.

        Drop empty, unselected and non-sample columns, keep the row with the highest mean of each
        duplicated gene, and convert zeros that stand for missing values to NaN. If that changes the
        matrix, write a new file and delete `spill`.
        """
        diagnostics = list(grid.diagnostics)
        columns = np.flatnonzero((is_selected & ~is_empty)[group.columns])
        blanks = [grid.columns[n] for n in group.columns if is_empty[n] and grid.columns[n]]
        if blanks:
            diagnostics.append(
                make_diagnostic("empty_samples", count=len(blanks), names=format_examples(blanks))
            )
        names = [grid.columns[n] for n in group.columns[columns]]
        subset_rows = spill_rows[make_row_slice(len(spill_rows), len(columns))]
        subset = spill.map_values()[np.ix_(subset_rows, columns)]
        excluded = selection.find_excluded(subset, names, "sample", diagnostics)
        columns = np.delete(columns, excluded)
        has_gaps = has_missing_as_zero(np.delete(subset, excluded, axis=1) if excluded else subset)
        if has_gaps:
            diagnostics.append(make_diagnostic("zeros_missing"))
        genes, digest, rows = all_genes, all_digest, spill_rows
        if duplicates:
            matrix = spill.map_values()
            best = identifiers.select_best_rows(table, lambda row: matrix[spill_rows[row], columns])
            genes = all_genes.iloc[best].reset_index(drop=True)
            rows = spill_rows[best]
            digest = _hash_genes(genes)
        if has_gaps or (len(rows), len(columns)) != (spill.row_count, spill.column_count):
            old = spill
            spill = Spill(os.path.dirname(old.path), len(columns))
            for part in slice_rows(len(rows), old.column_count):
                values = old.map_values()[np.ix_(rows[part], columns)]
                spill.append(np.where(values == 0, np.nan, values) if has_gaps else values)
            old.remove()
        samples = tuple(grid.columns[n] for n in group.columns[columns])
        covariates = {key: [column[n] for n in columns] for key, column in group.covariates.items()}
        return Tissue(
            name,
            gene_tables.setdefault(digest, genes),
            samples,
            Modality.BULK,
            hash_json([digest, samples, covariates, spill.digest.hexdigest()]),
            ParsedFile(spill.path),
            Provenance(orientation="samples-in-rows" if grid.is_transposed else "genes-in-rows"),
            covariates,
            donors=[group.donors[n] for n in columns] if group.donors else (),
            diagnostics=tuple(diagnostics),
        )

    return build_tissue


def _hash_genes(genes: pd.DataFrame) -> str:
    return hash_json(list(zip(genes["gene"].tolist(), genes["symbol"].tolist(), strict=True)))


def hash_json(content: Any) -> str:
    """Return a hash of the JSON-serializable `content`, as 32 hexadecimal digits."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
