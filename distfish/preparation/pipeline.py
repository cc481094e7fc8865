"""The steps of preparation, in order."""

import numpy as np
import xarray as xr

from distfish.core.errors import InputError
from distfish.core.modality import Modality
from distfish.core.variables import BASIS, MEAN, RESIDUALS, UNADJUSTED, make_dataset
from distfish.options.preparation import PreparationOptions
from distfish.preparation.factors import build_covariate_basis, project_out, remove_factors
from distfish.preparation.units import resolve_units, transform_to_log

COVARIATE_PREFIX = "covariate:"
MIN_GENES = 10
PREPARED_VARIABLES = (RESIDUALS, UNADJUSTED, MEAN, BASIS)
"""The arrays of every prepared tissue."""


def sort_by_name(expression: xr.DataArray) -> xr.DataArray:
    """Return `expression` with genes and samples sorted by name, so file order has no effect."""
    order = {axis: np.argsort(expression[axis].values.astype(str)) for axis in ("gene", "sample")}
    return expression.isel(order)


def prepare(expression: xr.DataArray, options: PreparationOptions) -> xr.Dataset:
    """Filter genes, take logarithms, and remove covariates and hidden factors.

    Returns a dataset in canonical order, with float32 `residuals` (gene × sample; mean 0, and 0
    where a value is missing), the same as they were before hidden factors were removed
    (`unadjusted`), each gene's `mean` log value, and the orthonormal `basis` (sample ×
    removed) of what was removed. Its attributes describe the steps, and `dropped` gives the
    reason for each excluded gene.
    """
    expression = sort_by_name(expression)
    values = np.ascontiguousarray(expression.values, dtype=np.float32)
    gene_ids = expression["gene"].values
    gene_indices = np.arange(len(values))
    dropped: dict[str, str] = {}

    def filter_genes(is_selected: np.ndarray, reason: str) -> None:
        """Keep the remaining genes where `is_selected`, and record `reason` for the others.

        `is_selected` has a value for each remaining gene. Raises `InputError` if fewer than
        `MIN_GENES` are left.
        """
        nonlocal gene_indices
        dropped.update(dict.fromkeys(gene_ids[gene_indices[~is_selected]].tolist(), reason))
        gene_indices = gene_indices[is_selected]
        if len(gene_indices) < MIN_GENES:
            raise InputError(
                f"Only {len(gene_indices)} of {len(gene_ids)} genes are left after dropping those "
                f"that are {reason}.",
                "See --units, --min-expression and --max-missing.",
            )

    is_complete = np.isnan(values).mean(axis=1) <= options.max_missing
    filter_genes(is_complete, "too often missing")
    values = values if is_complete.all() else values[is_complete]
    units = resolve_units(values, options.units, expression.attrs.get("units", ""))
    is_variable = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    is_expressed, logs = transform_to_log(values, units, options)
    filter_genes(is_variable, "constant")
    filter_genes(is_expressed[is_variable], "not expressed")
    logs = logs[is_variable[is_expressed]]

    is_missing = np.isnan(logs)
    logs[is_missing] = 0
    mean = (logs.sum(axis=1, dtype=np.float64) / (~is_missing).sum(axis=1)).astype(np.float32)
    logs -= mean[:, None]
    logs[is_missing] = 0
    names = [name for name in map(str, expression.coords) if name.startswith(COVARIATE_PREFIX)]
    covariates = {name.removeprefix(COVARIATE_PREFIX): expression[name].values for name in names}
    covariate_basis = build_covariate_basis(covariates, logs.shape[1])
    unadjusted = project_out(logs, covariate_basis)
    residuals, basis, attributes = remove_factors(unadjusted, covariate_basis, options)
    # A fitted value in place of a missing one would correlate genes that lack the same samples.
    residuals[is_missing] = unadjusted[is_missing] = 0

    residual_squares = np.einsum("ij,ij->i", residuals, residuals)
    has_residual = residual_squares > 1e-8 * np.einsum("ij,ij->i", logs, logs)
    filter_genes(has_residual, "wholly explained by the covariates and factors")
    if not has_residual.all():
        residuals, unadjusted = residuals[has_residual], unadjusted[has_residual]
    arrays = {RESIDUALS: residuals, UNADJUSTED: unadjusted, MEAN: mean[has_residual], BASIS: basis}
    coords = {**expression["gene"][gene_indices].coords, "sample": expression["sample"].values}
    attributes |= {
        "units": units,
        "modality": Modality.BULK.value,
        "missing_values": int(is_missing.sum()),
        "dimensions_removed": basis.shape[1],
        "dropped": dropped,
    }
    return make_dataset(arrays, coords, attributes)
