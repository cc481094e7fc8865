"""The datasets of a comparison: one for each tissue, and a joint one for all tissues."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from distfish.core.expression import Expression
from distfish.core.tasks import Arrays
from distfish.core.variables import (
    BY_EXPRESSION,
    GENE_INDICES,
    MEAN,
    MIXED,
    RESIDUALS,
    UNADJUSTED,
    DeclaredArrays,
    make_dataset,
)
from distfish.options.preparation import PreparationOptions
from distfish.preparation.parts import TissueParts
from distfish.preparation.profiles import compute_default_profiles
from distfish.preparation.ranks import choose_correlation, normalize_rows

FORMS = (RESIDUALS, UNADJUSTED)
"""The two forms of a tissue's profiles: with hidden factors removed, and with them left in."""


@dataclass(frozen=True)
class ComparisonBuilder:
    """Builds a tissue's unit rows of ranks in both `FORMS`, and its gene order by expression.

    For metacells it uses the random groups, whose correlations do not depend on the group size.
    """

    preparation: PreparationOptions

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Prepare the tissue `expression`, and return its dataset for `compare`.

        It has each gene's ranks (values, for cells) as a unit-length row, both with hidden factors
        removed and left in, and the gene indices in ascending order of mean expression.
        """
        prepared = expression.get_prepared(self.preparation)
        if MIXED in prepared:
            prepared = prepared.assign(residuals=prepared[MIXED], unadjusted=prepared[MIXED])
        arrays = {
            RESIDUALS: compute_default_profiles(prepared),
            UNADJUSTED: normalize_rows(
                prepared[UNADJUSTED].values, choose_correlation(prepared.attrs)
            ),
            BY_EXPRESSION: np.argsort(prepared[MEAN].values, kind="stable"),
        }
        return make_dataset(arrays, prepared.coords, prepared.attrs)


def build_part(arrays: Arrays) -> Arrays:
    """Return the arrays that a tissue contributes to the dataset of all tissues, as float16.

    They are its genes × samples expression, with hidden factors removed and left in. These are
    values of single samples, so they must not be stored with the run.
    """
    return {form: arrays[form].astype(np.float16) for form in FORMS}


@dataclass(frozen=True)
class JointBuilder:
    """Builds a dataset of all tissues' profiles, with each row's index in the joint gene list."""

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Return one dataset of all tissues, from the arrays that `expression` holds for each.

        Each tissue keeps its own expression arrays, under names prefixed with its index, and gains
        an array that maps its rows to the union of all tissues' genes.
        """
        assert isinstance(expression, TissueParts)
        gene_ids = expression.values.get_index("gene")
        arrays: DeclaredArrays = {}
        for index, part in enumerate(expression.parts.values()):
            arrays |= {form.for_tissue(index): part[form] for form in FORMS}
            arrays[GENE_INDICES.for_tissue(index)] = gene_ids.get_indexer(part["gene"])
        return make_dataset(arrays, expression.values["gene"].coords, expression.attributes)
