"""Merge the samples of a tissue that are not independent, before any analysis counts them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from distfish.core.diagnostics import make_diagnostic
from distfish.core.genes import format_examples
from distfish.core.tissue import Tissue
from distfish.io.matrices.split import hash_json
from distfish.preparation.duplicate_samples import (
    average_covariates,
    group_duplicates,
    parse_gtex_donors,
)
from distfish.preparation.units import classify_units


def merge_duplicate_samples(tissue: Tissue) -> Tissue:
    """Return `tissue` with duplicate samples, and the samples of each donor, merged into one.

    A merged sample takes the name that sorts first. Covariates are averaged now, and expression
    values when they are loaded. A single-cell tissue is returned unchanged.
    """
    if not tissue.samples or tissue.modality.is_single_cell:
        return tissue
    values = tissue.source.load_arrays(tissue)["values"]
    donors = tissue.donors or parse_gtex_donors(tissue.samples)
    groups = pd.factorize(group_duplicates(values, tissue.genes["gene"].to_numpy(), donors))[0]
    if groups[-1] == len(groups) - 1:
        return tissue
    members = pd.Series(tissue.samples).groupby(groups).agg(sorted)
    merged = [" + ".join(names) for names in members if len(names) > 1]
    listing = format_examples(merged, 3)
    diagnostic = make_diagnostic(
        "samples_merged", count=len(members), total=len(groups), names=listing
    )
    units = classify_units(values)
    provenance = tissue.provenance._replace(groups=tuple(groups.tolist()), units=units)
    return replace(
        tissue,
        samples=tuple(names[0] for names in members),
        donors=[donors[n] for n in np.unique(groups, return_index=True)[1]],
        covariates=average_covariates(tissue.covariates, groups),
        fingerprint=hash_json([tissue.fingerprint, groups.tolist()]),
        diagnostics=(*tissue.diagnostics, diagnostic),
        provenance=provenance,
    )
