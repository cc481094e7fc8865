"""Prepare a cell type as a tissue: cells or metacells, without depth and sample effects."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from distfish.core.errors import InputError
from distfish.core.expression import Expression
from distfish.core.modality import Modality
from distfish.core.tasks import Arrays
from distfish.core.variables import CELL_COUNT, DONOR, MIXED, OFFSET, STRATUM, make_dataset
from distfish.options.preparation import PreparationOptions
from distfish.preparation import factors
from distfish.preparation.counts import CellResiduals
from distfish.preparation.metacells import assign_metacells, compute_cell_scores
from distfish.preparation.pipeline import MIN_GENES, PREPARED_VARIABLES

CELL_UNITS = "cells"
"""The `units` that a tissue of single cells shows. Code tests its modality instead."""
CELL_VARIABLES = (STRATUM, DONOR, MIXED, OFFSET, CELL_COUNT)
"""The arrays that prepared cells have in addition to those of a bulk tissue."""


def condense_cells(
    residuals: CellResiduals, gene_indices: np.ndarray, covariates: Arrays, max_columns: int
) -> dict[str, np.ndarray]:
    """Return one cell type's arrays, with its cells merged into about `max_columns` at most.

    `values` has shape (len(gene_indices), column_count): the `residuals` of cells or of metacells
    (groups of similar cells), without the effects of samples, depth and `covariates`. `column` is
    each cell's column index, and `stratum` each column's biological sample. The other arrays have
    the means that were removed, the basis that was regressed out, and each column's cell count.

    Merging similar cells raises correlations, increasingly with the number of cells. Tissues are
    therefore compared in `mixed`, which merges random cells and preserves their correlations.
    """
    strata = residuals.strata
    generator = np.random.default_rng(0)
    cell_indices = np.arange(len(strata))
    covariate_basis = factors.build_covariate_basis(covariates, len(strata))
    design = np.column_stack([np.log(residuals.depths), covariate_basis])
    for column in design.T:
        column -= (np.bincount(strata, column) / np.bincount(strata))[strata]
    design = design[:, np.abs(design).max(axis=0) > 1e-6]
    assignments = {"values": cell_indices}
    if len(cell_indices) > max_columns and len(gene_indices) >= MIN_GENES:
        scores = compute_cell_scores(residuals, gene_indices, design, generator)
        assignments["values"] = assign_metacells(scores, strata, max_columns, generator)
        assignments["mixed"] = assign_metacells(scores[:, :0], strata, max_columns, generator)
    stratum = strata[np.unique(assignments["values"], return_index=True)[1]]
    sums = {name: np.zeros((len(stratum), len(gene_indices)), np.float32) for name in assignments}
    for block_indices, values in residuals.iter_residuals(cell_indices, gene_indices):
        for name, assignment in assignments.items():
            for column, row in zip(assignment[block_indices].tolist(), values, strict=True):
                sums[name][column] += row
    arrays = {"column": assignments["values"], "stratum": stratum}
    arrays["mean"] = residuals.compute_means(gene_indices)
    arrays["offset"] = residuals.compute_offsets(gene_indices)
    arrays["cell_count"] = np.bincount(assignments["values"])
    for name, assignment in reversed(assignments.items()):  # `values` last: its basis is stored.
        roots = np.sqrt(np.bincount(assignment), dtype=np.float32)
        regressors = [np.bincount(assignment, column) / roots for column in design.T]
        indicators = factors.encode_covariate(stratum.astype(str))
        arrays["basis"] = factors.compute_basis(np.column_stack([indicators, *regressors]))
        rows = np.ascontiguousarray(sums[name].T) / roots
        arrays[name] = factors.project_out(rows - rows.mean(axis=1, keepdims=True), arrays["basis"])
    return arrays


class CellExpression(Expression):
    """The expression of one cell type. `values` has every input gene and no column.

    The counts are not stored. `arrays` are those of `condense_cells`, with `rows` (the indices of
    its genes), every gene's `detection` rate, and each column's `donor`.
    """

    def __init__(
        self,
        genes: xr.DataArray,
        samples: np.ndarray,
        arrays: Arrays,
        modality: Modality,
        prepared: Mapping[PreparationOptions, xr.Dataset] | None = None,
    ) -> None:
        """Wrap one cell type's `arrays`: its residuals by cell or metacell, and their metadata.

        `genes` has the coordinates of all input genes and no column, `samples` names the columns of
        the residuals, and `prepared` has the datasets that are already prepared, by their options.
        """
        super().__init__(genes, prepared)
        self._samples, self._arrays, self._modality = samples, arrays, modality

    @property
    def samples(self) -> np.ndarray:
        return self._samples

    def _prepare(self, options: PreparationOptions) -> xr.Dataset:
        """Return the cell type's prepared dataset of residuals, without its constant genes.

        Hidden factors are removed only if `options.factors` is a number, not "auto". The attribute
        `dropped` gives the reason for each omitted gene. Raises `InputError` if fewer than
        `MIN_GENES` remain.
        """
        arrays = self._arrays
        gene_ids = self.values["gene"].values
        is_variable = np.einsum("ij,ij->i", arrays["values"], arrays["values"]) > 1e-6
        gene_indices, unadjusted = arrays["rows"][is_variable], arrays["values"][is_variable]
        if len(gene_indices) < MIN_GENES:
            raise InputError(
                f"Only {len(gene_indices)} of {len(gene_ids):,} genes are detected in enough "
                "cells and are not constant.",
                "See --min-detection.",
            )
        percentages = np.floor(1000 * arrays["detection"] + 1e-6) / 10
        reasons = np.array([f"detected in {p:g}% of the cells" for p in percentages], object)
        reasons[arrays["rows"]] = "constant within each sample"
        options = options.copy_without_factors() if options.factors == "auto" else options
        residuals, basis, attributes = factors.remove_factors(unadjusted, arrays["basis"], options)
        mean = arrays["mean"][is_variable]
        outputs = dict(zip(PREPARED_VARIABLES, (residuals, unadjusted, mean, basis), strict=True))
        outputs |= {variable: arrays[variable] for variable in CELL_VARIABLES if variable in arrays}
        if OFFSET in arrays:
            outputs[OFFSET] = arrays[OFFSET][is_variable]
        if MIXED in arrays:
            mixed = arrays[MIXED][is_variable]
            outputs[MIXED] = factors.remove_factors(mixed, arrays["basis"], options)[0]
        dropped = zip(*(np.delete(a, gene_indices) for a in (gene_ids, reasons)), strict=True)
        attributes |= {
            "units": CELL_UNITS,
            "modality": self._modality.value,
            "missing_values": 0,
            "dimensions_removed": basis.shape[1],
            "dropped": dict(dropped),
        }
        coords = {**self.values["gene"][gene_indices].coords, "sample": self._samples}
        return make_dataset(outputs, coords, attributes)


def restore_sample_means(
    values: np.ndarray, offsets: np.ndarray, strata: np.ndarray, cell_counts: np.ndarray
) -> np.ndarray:
    """Return `values`, shape (gene_count, column_count), with each sample's mean added back.

    A column is a cell or a metacell. `offsets` has the means that preparation removed, shape
    (gene_count, sample_count). `strata` and `cell_counts` give each column's biological sample
    index and number of cells. The mean is multiplied by the square root of that number, because a
    metacell's residuals have that scale.
    """
    return np.asarray(values + offsets[:, strata] * np.sqrt(cell_counts, dtype=np.float32))


def stratify_permutation(order: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """Return the permutation `order`, changed so that cells move only within their own sample.

    `strata` has each cell's biological sample index, in ascending order. It is None for bulk data,
    for which `order` is returned unchanged.
    """
    return order if strata is None else order[np.argsort(strata[order], kind="stable")]
