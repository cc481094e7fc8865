"""Genes as the kernel reads them: int16 rows whose dot products are correlations."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from distfish.analyses.fishing.alignment import make_aligned_zeros, pad_column_count
from distfish.core.expression import Expression
from distfish.core.variables import (
    BASIS,
    CELL_COUNT,
    DONOR,
    MEAN,
    OFFSET,
    RESIDUALS,
    STRATUM,
    UNADJUSTED,
    Variable,
    make_dataset,
)
from distfish.options.preparation import PreparationOptions
from distfish.preparation.profiles import compute_unit_profiles
from distfish.preparation.ranks import choose_correlation, normalize_rows
from distfish.preparation.related import group_related_samples

SCALE = 32767
"""A unit vector times this fills 16 bits. Rounding moves a correlation by 1e-5 to 1e-4."""
PROFILES = Variable("profiles", "gene", "padded_sample", kind=np.int16)
"""Unit rows of the residuals or their ranks, times `SCALE`."""
UNADJUSTED_PROFILES = Variable("unadjusted", "gene", "padded_sample", kind=np.int16)
"""As `PROFILES`, but unranked and with the hidden factors left in."""
SAMPLE_GROUP = Variable("sample_group", "sample", kind=np.integer)
"""For bulk samples, the index of each one's group of related samples."""
NULL_QUANTILES = Variable("chance", "gene")
"""In a pool, a high quantile of each gene's absolute correlations with random genes."""


def to_profiles(values: np.ndarray, correlation: str) -> np.ndarray:
    """Convert `values`, shape (genes, samples), to int16 rows whose dot products are correlations.

    Each row is ranked or centred as the measure `correlation` requires, scaled to the length
    `SCALE`, and padded with zeros to whole cache lines.
    """
    return quantize_profiles(normalize_rows(values, correlation))


def quantize_profiles(rows: np.ndarray) -> np.ndarray:
    """Return the float32 unit `rows` times `SCALE` as int16, zero-padded to whole cache lines.

    `rows` is overwritten.
    """
    gene_count, sample_count = rows.shape
    profiles = make_aligned_zeros(gene_count, pad_column_count(sample_count), dtype=np.int16)
    rows *= SCALE
    profiles[:, :sample_count] = np.rint(rows, out=rows)
    return profiles


def compute_correlations(
    profiles: np.ndarray, targets: np.ndarray, gene_indices: np.ndarray | None = None
) -> np.ndarray:
    """Return the correlations of `profiles[gene_indices]` with `targets`, shape (genes, targets).

    The rows of both are integer vectors over the samples with the length `SCALE`. `gene_indices`
    defaults to all genes. The dot products are exact, so they are the same on every machine.
    """
    # A cluster's driver needs no Numba.
    from distfish.analyses.fishing.kernel import (
        compute_products,
    )

    dots = compute_products(profiles, targets.astype(np.int16, copy=False), gene_indices)
    result = dots.astype(np.float32)
    return np.multiply(result, np.float32(SCALE**-2), out=result)


@dataclass(frozen=True)
class FishingBuilder:
    """Builds the dataset of a tissue for fishing.

    It has `PROFILES`, `UNADJUSTED_PROFILES`, each gene's `MEAN`, the `BASIS` of what preparation
    removed, and for bulk data each sample's `SAMPLE_GROUP`.
    """

    preparation: PreparationOptions
    correlation: str = "spearman"

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Prepare one tissue's `expression`, and return its dataset for fishing.

        The dataset has each gene as an int16 row whose dot products are correlations, with and
        without the hidden factors removed, and the sample annotations that the p-values need.
        """
        prepared = expression.get_prepared(self.preparation)
        values = prepared[RESIDUALS].values
        correlation = choose_correlation(prepared.attrs, self.correlation)
        if correlation == "cosine":  # About a mean of 0, it would be Pearson's correlation.
            values = values + prepared[MEAN].values[:, None]
        profiles = compute_unit_profiles(values, prepared[BASIS].values, correlation)
        arrays = {v: prepared[v].values for v in (BASIS, MEAN, STRATUM, DONOR) if v in prepared}
        if "stratum" not in prepared:
            is_ranked = correlation == "spearman"
            ranks = profiles if is_ranked else normalize_rows(prepared[RESIDUALS].values)
            arrays[SAMPLE_GROUP] = group_related_samples(ranks)
        if OFFSET in prepared:
            lengths = np.linalg.norm(prepared[UNADJUSTED].values, axis=1, keepdims=True)
            arrays[OFFSET] = prepared[OFFSET].values * (SCALE / lengths)  # As UNADJUSTED_PROFILES.
            arrays[CELL_COUNT] = prepared[CELL_COUNT].values
        arrays[PROFILES] = quantize_profiles(profiles)
        arrays[UNADJUSTED_PROFILES] = to_profiles(prepared[UNADJUSTED].values, "pearson")
        return make_dataset(arrays, prepared.coords, prepared.attrs)
