"""A bait's activity in the samples of prepared tissues, as a table."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex
from distfish.core.limits import MIN_BAIT
from distfish.core.tissue import Tissue
from distfish.preparation.activity import compute_activity, compute_bait_signs
from distfish.preparation.cells import restore_sample_means
from distfish.preparation.profiles import compute_unit_profiles
from distfish.preparation.ranks import choose_correlation, normalize_rows

log = logging.getLogger(__name__)


def build_gene_index(residuals: xr.DataArray) -> GeneIndex:
    """Return a lookup of the rows of `residuals` by gene id and symbol."""
    return GeneIndex(pd.DataFrame({name: residuals[name].values for name in ("gene", "symbol")}))


def build_activity_table(
    tissues: Mapping[str, xr.Dataset], bait_sets: Mapping[str, BaitSet]
) -> pd.DataFrame:
    """Return each bait set's activity, the signed mean expression of its genes, in each sample.

    The column `activity` keeps the hidden factors, and `adjusted_activity` has them removed. Each
    has a mean of 0 and a variance of 1 in a tissue. A tissue with fewer than `MIN_BAIT` genes of a
    bait set has no rows for it. Raises `InputError` if that leaves no row.
    """
    tables = []
    for tissue, prepared in tissues.items():
        index = build_gene_index(prepared["residuals"])
        for name, bait in bait_sets.items():
            indices = index.match_bait(bait).rows
            if len(indices) >= MIN_BAIT:
                keys = {"bait_set": name, "tissue": tissue, "sample": prepared["sample"].values}
                tables.append(pd.DataFrame(keys | _score_samples(tissue, prepared, indices)))
    if not tables:
        raise InputError(f"No tissue expresses {MIN_BAIT} genes of the bait.")
    return pd.concat(tables, ignore_index=True)


def _score_samples(tissue: str, prepared: xr.Dataset, indices: np.ndarray) -> dict[str, np.ndarray]:
    """Return the standardised signed mean of the bait genes at rows `indices`, for each sample.

    `adjusted_activity` uses the residuals of `prepared`, and `activity` the values with hidden
    factors left in. The latter is NaN for cells in an old atlas, with a warning that names
    `tissue`.
    """
    correlation = choose_correlation(prepared.attrs)
    unadjusted: np.ndarray | None = prepared["unadjusted"].values[indices]
    if "offset" in prepared:
        layout = prepared["stratum"].values, prepared["cell_count"].values
        values, offsets = (prepared[name].values[indices] for name in ("unadjusted", "offset"))
        unadjusted = restore_sample_means(values, offsets, *layout)
    elif "stratum" in prepared and prepared["stratum"].values.any():
        log.warning(
            "The atlas of %s was prepared by distfish 0.2.0, which stored no differences between "
            "samples, so `activity` is missing. Prepare a new atlas from the source files.",
            tissue,
        )
        unadjusted = None
    residuals, basis = prepared["residuals"].values[indices], prepared["basis"].values
    adjusted = _standardize_activity(compute_unit_profiles(residuals, basis, correlation))
    scores = {"activity": np.full(len(adjusted), np.nan), "adjusted_activity": adjusted}
    if unadjusted is not None:
        scores["activity"] = _standardize_activity(normalize_rows(unadjusted, correlation))
    return scores


def _standardize_activity(profiles: np.ndarray) -> np.ndarray:
    """Return one score per sample, with variance 1: the signed mean of the rows of `profiles`.

    `profiles` has a unit vector for each bait gene. Genes that oppose the majority are negated.
    """
    signs = compute_bait_signs(profiles)
    return np.asarray(compute_activity(profiles, signs) * np.sqrt(profiles.shape[1]))


def build_cell_table(tissues: Sequence[Tissue]) -> pd.DataFrame:
    """Return the `tissue` and `sample` of each `cell`, to join cells to the activity table.

    `sample` names the tissue's column that contains the cell: its metacell, or the cell itself.
    Raises `InputError` if none of `tissues` has single cells.
    """
    tables = []
    for tissue in (tissue for tissue in tissues if tissue.modality.is_single_cell):
        arrays = tissue.source.load_arrays(tissue)
        samples = np.array(tissue.samples, object)[arrays["column"]]
        columns = {"cell": arrays["names"], "tissue": tissue.name, "sample": samples}
        tables.append(pd.DataFrame(columns))
    if not tables:
        raise InputError("The input was not read as single cells. To force that, pass --cells=yes.")
    return pd.concat(tables, ignore_index=True)
