"""A dataset builder for arrays that are a function of a tissue's residuals."""

from collections.abc import Callable
from dataclasses import dataclass

import xarray as xr

from distfish.core.expression import Expression
from distfish.core.modality import get_modality
from distfish.core.variables import MEAN, RESIDUALS, DeclaredArrays, make_dataset
from distfish.options.preparation import PreparationOptions
from distfish.preparation.profiles import compute_default_profiles


@dataclass(frozen=True)
class DerivedBuilder:
    """Builds a dataset of `MEAN` and the result of ``derive_arrays(residuals, *arguments)``."""

    preparation: PreparationOptions
    derive_arrays: Callable[..., DeclaredArrays]
    arguments: tuple[float, ...] = ()
    pair_bytes: int = 0
    """The peak memory of `derive_arrays` for each pair of genes."""
    takes_ridge: bool = False
    """Whether `derive_arrays` also gets `ridge`, the value for the tissue's modality."""
    takes_profiles: bool = False
    """Whether `derive_arrays` gets the unit profiles that fishing uses, not the residuals."""

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Prepare the tissue `expression`, and return a dataset of the arrays of `derive_arrays`.

        The dataset also has each gene's mean expression.
        """
        prepared = expression.get_prepared(self.preparation)
        keywords = {"ridge": get_modality(prepared.attrs).ridge} if self.takes_ridge else {}
        rows = prepared[RESIDUALS].values
        if self.takes_profiles:
            rows = compute_default_profiles(prepared)
        derived = self.derive_arrays(rows, *self.arguments, **keywords)
        arrays = {MEAN: prepared[MEAN].values, **derived}
        return make_dataset(arrays, prepared.coords, prepared.attrs)
