"""A tissue's values with their preparations, so that none is made twice."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr


class Expression:
    """The input of a dataset builder. Its subclasses in ``distfish.preparation`` prepare it.

    Wherever ``options`` occur, they are ``PreparationOptions``, which this layer cannot import.
    """

    def __init__(
        self, values: xr.DataArray, prepared: Mapping[Any, xr.Dataset] | None = None
    ) -> None:
        """Wrap a tissue's ``values`` (gene × sample, as read).

        ``prepared`` maps preparation options to datasets already computed, and seeds the cache.
        """
        self.values = values
        self._prepared: dict[Any, xr.Dataset] = dict(prepared or {})

    @property
    def samples(self) -> np.ndarray:
        """The sample names, in the order of the columns of ``values``."""
        return self.values["sample"].values

    def _prepare(self, options: Any) -> xr.Dataset:
        """Compute the dataset of residuals for the preparation ``options``, uncached. Abstract."""
        raise NotImplementedError

    def get_prepared(self, options: Any) -> xr.Dataset:
        """Return the dataset of residuals for the preparation ``options``, computing it if needed.

        It is cached, so do not modify it.
        """
        dataset = self._prepared.get(options)
        if dataset is None:
            adjusted = [key for key in self._prepared if key.copy_without_factors() == options]
            if adjusted:
                dataset = _restore_factors(self._prepared[adjusted[0]])
            else:
                dataset = self._prepare(options)
            self._prepared[options] = dataset
        return dataset


def _restore_factors(prepared: xr.Dataset) -> xr.Dataset:
    """Return ``prepared`` as it would be if no hidden factors had been removed."""
    removed_count = prepared.attrs["dimensions_removed"] - prepared.attrs["factors"]
    attributes = {key: value for key, value in prepared.attrs.items() if "peer_" not in key}
    dataset: xr.Dataset = prepared.isel(removed=slice(removed_count))
    dataset = dataset.assign(residuals=dataset["unadjusted"])
    dataset.attrs = attributes | {"factors": 0, "dimensions_removed": removed_count}
    return dataset
