"""The Gene Recommender's dataset: rank-normalised expression, with missing values preserved."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from distfish.core.errors import InputError
from distfish.core.expression import Expression
from distfish.core.modality import Modality
from distfish.core.variables import RESIDUALS, Variable, make_dataset
from distfish.options.preparation import PreparationOptions
from distfish.preparation.cells import CellExpression
from distfish.preparation.pipeline import MIN_GENES, sort_by_name
from distfish.preparation.ranks import normalize_rows, rank_rows

VARIANCE = {"uniform": 1 / 3, "normal": 1.0}
"""The variance of a gene's values after each normalisation."""
NORMALISED = Variable("normalised", "sample", "gene")
"""Normalised expression as float32, with NaN where a value is missing."""


def normalise_rows(values: np.ndarray, normalisation: str) -> np.ndarray:
    """Return the rank-normalised ``values``, of shape (gene_count, sample_count). NaN stays NaN.

    The rank R among a row's p values becomes (2R − p − 1)/p if ``normalisation`` is "uniform", and
    Φ⁻¹(R/(p + 1)) if it is "normal".
    """
    ranks = rank_rows(values)
    value_counts = (~np.isnan(ranks)).sum(axis=1, keepdims=True, dtype=np.float32)
    if normalisation == "normal":
        from scipy.special import ndtri

        return np.asarray(ndtri(ranks / (value_counts + 1)))
    ranks -= (value_counts + 1) / 2
    ranks /= value_counts / 2
    return ranks


@dataclass(frozen=True)
class NormalisedBuilder:
    """Builds a dataset with the array ``NORMALISED``, in the canonical order of genes."""

    normalisation: str = "uniform"
    preparation: PreparationOptions | None = None
    """The preparation to apply first, as for fishing. If None, bulk values are ranked unchanged."""
    should_sort_samples: bool = True
    """False keeps the input's order, by which Bioconductor's package breaks ties of experiments."""

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Return a dataset of the tissue's normalised expression, as samples × genes.

        Bulk values are prepared if ``preparation`` is set, and then rank-normalised within each
        gene, without the constant genes. Single cells are prepared and scaled, but not ranked.
        """
        if isinstance(
            expression, CellExpression
        ):  # Cells are never ranked, only scaled to rank variance.
            prepared = expression.get_prepared(self.preparation or PreparationOptions())
            values = prepared[RESIDUALS]
            scale = (VARIANCE[self.normalisation] * values.sizes["sample"]) ** 0.5
            return _to_dataset(
                normalize_rows(values.values, "pearson") * scale, values, prepared.attrs
            )
        if self.preparation:
            values, attributes = _prepare_values(expression, self.preparation)
        else:
            values, attributes = _drop_constant_genes(expression.values)
        if not self.should_sort_samples:
            values = values.sel(sample=expression.values["sample"].values)
        return _to_dataset(normalise_rows(values.values, self.normalisation), values, attributes)


def _to_dataset(normalised: np.ndarray, source: xr.DataArray, attrs: dict[str, Any]) -> xr.Dataset:
    """Return a dataset of the transposed ``normalised``, with the coordinates of ``source``."""
    coords = {**source["gene"].coords, "sample": source["sample"].values}
    return make_dataset({NORMALISED: np.ascontiguousarray(normalised.T)}, coords, attrs)


def _drop_constant_genes(values: xr.DataArray) -> tuple[xr.DataArray, dict[str, Any]]:
    """Return the non-constant genes of ``values``, sorted by name, and the dataset attributes.

    The attributes list the dropped genes. Raise ``InputError`` if fewer than ``MIN_GENES`` remain.
    """
    values = sort_by_name(values)
    is_varying = np.fmax.reduce(values.values, axis=1) > np.fmin.reduce(values.values, axis=1)
    if is_varying.sum() < MIN_GENES:
        raise InputError(
            f"Only {is_varying.sum()} of {len(is_varying)} genes vary between samples; "
            f"at least {MIN_GENES} must."
        )
    dropped = dict.fromkeys(values["gene"].values[~is_varying].tolist(), "constant")
    attributes = {"dropped": dropped, "modality": Modality.BULK.value}
    return values if is_varying.all() else values[is_varying], attributes


def _prepare_values(
    expression: Expression, options: PreparationOptions
) -> tuple[xr.DataArray, dict[str, Any]]:
    """Return the residuals, with NaN where the input has no value, and the dataset attributes.

    The residuals are the log expression without covariates and hidden factors, as genes × samples.
    """
    prepared = expression.get_prepared(options)
    raw = expression.values.sel(gene=prepared["gene"].values, sample=prepared["sample"].values)
    return prepared[RESIDUALS].where(raw.notnull().values), prepared.attrs
