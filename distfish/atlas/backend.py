"""An atlas in xarray: `xarray.open_dataset("atlas")`.

xarray imports this module to open any file, so it loads nothing else until it is needed.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing


class AtlasBackend(BackendEntrypoint):
    """The xarray backend for atlas directories, registered as an entry point."""

    description = "Open the prepared tissues of a distfish atlas"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "group")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Return whether `filename_or_obj` is a local directory with an atlas manifest."""
        is_path = isinstance(filename_or_obj, str | os.PathLike)
        return is_path and os.path.isfile(os.path.join(filename_or_obj, "_atlas.json"))

    def open_dataset(
        self, filename_or_obj: Any, *, drop_variables: Any = None, group: str | None = None
    ) -> xr.Dataset:
        """Return the tissue named `group`, or all tissues concatenated along `sample`."""
        from distfish.atlas.storage import Atlas, get_atlas_source
        from distfish.core.errors import InputError
        from distfish.core.genes import format_examples
        from distfish.options.preparation import PreparationOptions
        from distfish.store.directory import StorageDirectory

        atlas = Atlas(StorageDirectory(filename_or_obj))
        preparation = (atlas.read_manifest() or {}).get("preparation") or {}
        options = PreparationOptions(**preparation)
        stored = atlas.list_tissues()
        tissues = {t.name: t for t in stored if get_atlas_source(t).is_prepared(options)}
        if not tissues or group not in (None, *tissues):
            names = format_examples(tissues, 60)
            raise InputError(f"The prepared tissues of {atlas.directory.uri} are: {names}.")
        if group is not None:
            dataset = get_atlas_source(tissues[group]).load_prepared(tissues[group], options)
            del dataset.attrs["dropped"]
        else:
            dataset = _concat_tissues(list(tissues.values()), options)
        for name, value in preparation.items():
            if value is not None:
                dataset.attrs.setdefault(name, value)
        return dataset.drop_vars(drop_variables or [])


def _concat_tissues(tissues: Sequence[Any], options: Any) -> xr.Dataset:
    """Return a lazy dataset of `tissues` prepared with `options`, over the union of their genes."""
    tables = {id(tissue.genes): tissue.genes for tissue in tissues}
    symbols = pd.concat(tables.values()).groupby("gene")["symbol"].first().fillna("")
    positions = {key: symbols.index.get_indexer(table["gene"]) for key, table in tables.items()}
    loaders = [partial(tissue.source.load_prepared_array, options) for tissue in tissues]
    indices, samples = [], []
    for tissue, load in zip(tissues, loaders, strict=True):
        indices.append(positions[id(tissue.genes)][load("genes")])
        samples.append(np.array(tissue.samples, object)[load("samples")])
    used = np.flatnonzero(np.bincount(np.concatenate(indices)))
    indices = [np.searchsorted(used, tissue_indices) for tissue_indices in indices]
    sample_counts = [len(names) for names in samples]

    def make_lazy_variable(name: str) -> Any:
        """Return the dimensions and the lazily loaded values of the array `name`."""
        array = _ConcatenatedArray(name, loaders, indices, sample_counts)
        return ("gene", "sample"), indexing.LazilyIndexedArray(array)

    coords = {
        "gene": symbols.index[used].to_numpy(object),
        "symbol": ("gene", symbols.to_numpy(object)[used]),
        "sample": np.concatenate(samples),
        "tissue": ("sample", np.repeat(np.array([t.name for t in tissues], object), sample_counts)),
    }
    return xr.Dataset({n: make_lazy_variable(n) for n in ("residuals", "unadjusted")}, coords)


class _ConcatenatedArray(BackendArray):
    """The array `name` as genes × the samples of all tissues; NaN where a tissue lacks a gene.

    Each list has an item per tissue: a function that loads its arrays by name, the rows of its
    genes in this array, and its number of columns.
    """

    def __init__(
        self,
        name: str,
        loaders: Sequence[Callable[[str], np.ndarray]],
        gene_indices: list[np.ndarray],
        sample_counts: list[int],
    ) -> None:
        """Describe the array `name` of all tissues, joined along samples, without loading it.

        Each list has an item per tissue: a function that loads its arrays by name, the rows of its
        genes in the joined array, and its number of columns.
        """
        self._name, self._loaders, self._gene_indices = name, loaders, gene_indices
        self._starts = np.cumsum([0, *sample_counts])
        self.shape = (int(np.concatenate(gene_indices).max()) + 1, sum(sample_counts))
        self.dtype = np.dtype(np.float32)

    def __getitem__(self, key: Any) -> Any:
        """Load the values at xarray's indexer `key`, with NaN where a tissue lacks a gene."""
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read_values)

    def _read_values(self, key: tuple[Any, Any]) -> np.ndarray:
        """Return the values at the outer index `key`, loading only the tissues that it selects."""
        selected = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        genes, samples = map(np.atleast_1d, selected)
        values = np.full((len(genes), len(samples)), np.nan, np.float32)
        tissue_indices = np.searchsorted(self._starts, samples, side="right") - 1
        for index in np.unique(tissue_indices):
            is_in_tissue = tissue_indices == index
            rows = pd.Index(self._gene_indices[index]).get_indexer(genes)
            block = np.ix_(rows[rows >= 0], samples[is_in_tissue] - self._starts[index])
            values[np.ix_(rows >= 0, is_in_tissue)] = self._loaders[index](self._name)[block]
        return values.reshape(selected[0].shape + selected[1].shape)
