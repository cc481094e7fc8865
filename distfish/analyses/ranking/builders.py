"""The dataset that ranking reads: each method's arrays, and those for coherence and direction."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from distfish.analyses.common import coherence, consensus
from distfish.analyses.ranking.options import RankOptions
from distfish.analyses.ranking.registry import Method
from distfish.core import variables
from distfish.core.expression import Expression
from distfish.core.tasks import Arrays, DatasetBuilder
from distfish.core.variables import BY_EXPRESSION, MEAN, RESIDUALS, UNADJUSTED, make_dataset
from distfish.options.preparation import PreparationOptions
from distfish.preparation.activity import compute_activity, compute_bait_signs, select_stronger
from distfish.preparation.profiles import compute_default_profiles
from distfish.preparation.ranks import normalize_rows

UNADJUSTED_ROWS = variables.Variable("unadjusted_rows", "gene", "sample")
"""Unit rows of `UNADJUSTED`. The name differs because fishing's int16 array is ``unadjusted``."""


@dataclass(frozen=True)
class RankingBuilder:
    """Merges the datasets of `builders`, and adds the random baits of the coherence test.

    Of arrays with the same name only the first is kept, so they must be equal.
    """

    builders: tuple[DatasetBuilder, ...]
    seed: int

    @property
    def pair_bytes(self) -> int:
        """The peak memory of any builder for each pair of genes."""
        return max(getattr(builder, "pair_bytes", 0) for builder in self.builders)

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Run all `builders` on the tissue `expression`, and merge their datasets on shared genes.

        Add the genes' order by mean expression, and the random baits that a bait is tested against.
        """
        datasets = [builder(expression) for builder in self.builders]
        merged = xr.merge(datasets, join="inner", compat="override", combine_attrs="override")
        order = np.argsort(merged[MEAN].values, kind="stable")
        random_baits = coherence.draw_random_baits(merged["gene"].values, order, self.seed)
        return merged.assign(make_dataset({BY_EXPRESSION: order, **random_baits}, {}, {}))


@dataclass(frozen=True)
class DirectionBuilder:
    """Builds the unit rows that `correlate_activity` reads."""

    preparation: PreparationOptions

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Return a dataset of unit gene vectors, with and without the hidden factors removed.

        They are used to find whether each gene varies with or against the bait.
        """
        prepared = expression.get_prepared(self.preparation)
        unadjusted = normalize_rows(prepared[UNADJUSTED].values, "pearson")
        arrays = {RESIDUALS: compute_default_profiles(prepared), UNADJUSTED_ROWS: unadjusted}
        return make_dataset(arrays, prepared.coords, prepared.attrs)


def correlate_activity(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Return each gene's signed correlation with the bait's activity, its mean profile over genes.

    Bait genes that oppose the majority are negated in that mean. The correlation is computed with
    and without the hidden factors removed, and the larger in magnitude is returned.
    """
    forms = arrays[RESIDUALS], arrays[UNADJUSTED_ROWS]
    signs = compute_bait_signs(arrays[RESIDUALS][bait_indices])
    correlations = (
        rows @ compute_activity(rows[bait_indices], signs).astype(np.float32) for rows in forms
    )
    return select_stronger(*correlations)


def make_ranking_builder(
    methods: Mapping[str, Method], options: RankOptions, needs_directions: bool
) -> DatasetBuilder:
    """Return the builder of one dataset with the arrays of all `methods` and for testing the bait.

    `needs_directions` adds the arrays that show whether a gene varies with or against the bait. The
    builder of ``consensus`` is always included, because the test reads its arrays. It comes last,
    so that the dataset's attributes are those of the other methods.
    """
    preparation = options.select_group(PreparationOptions)
    builders = [method.builder for name, method in methods.items() if name != "consensus"]
    if needs_directions:
        builders.append(DirectionBuilder(preparation))
    builders.append(consensus.make_builder(preparation))
    return RankingBuilder(tuple(dict.fromkeys(builders)), options.seed)
