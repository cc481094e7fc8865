"""The store of datasets inside a tissue actor. The thread engine uses it in the calling process."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import xarray as xr

from distfish.core.expression import Expression
from distfish.core.genes import TEXT_DTYPE, BaitSet, GeneIndex
from distfish.core.tasks import Arrays, BaitIndices, DatasetBuilder, TissueInfo
from distfish.core.variables import DatasetAttributes


class LoadedDataset:
    """The dataset ``builder(expression)``, with the row in it of each gene of ``expression``."""

    def __init__(self, builder: DatasetBuilder, expression: Expression) -> None:
        """Build the dataset ``builder(expression)``, and map each input gene to its row in it."""
        self.dataset = builder(expression)
        samples = self.dataset.coords.get("sample", expression.samples)
        self.samples = tuple(map(str, np.asarray(samples)))
        self.genes = _build_gene_table(self.dataset)
        self._input_genes = _build_gene_table(expression.values)
        attributes = dict(self.dataset.attrs)
        self.dropped = attributes.pop("dropped", {})
        self.metadata = cast(DatasetAttributes, attributes)
        input_ids = expression.values["gene"].values
        self._row_indices = pd.Index(self.dataset["gene"].values).get_indexer(input_ids)
        """For each input gene, its row in the dataset, or -1 if it was dropped."""

    @cached_property
    def _gene_index(self) -> GeneIndex:
        """The index of all input genes, which distinguishes dropped genes from absent ones."""
        return GeneIndex(self._input_genes)

    @cached_property
    def arrays(self) -> Arrays:
        """Read-only views of the dataset's variables."""
        arrays = {str(name): variable.values.view() for name, variable in self.dataset.items()}
        for array in arrays.values():
            array.flags.writeable = False
        return arrays

    def locate_bait(self, bait: BaitSet) -> BaitIndices:
        """Return the dataset's rows for the genes of ``bait``, and why the others have none."""
        match = self._gene_index.match_bait(bait)
        dropped = {
            gene: self.dropped.get(self._input_genes["gene"].iat[row], "left out")
            for gene, row in match.gene_rows.items()
            if self._row_indices[row] < 0
        }
        row_indices = np.sort(self._row_indices[match.rows])
        return BaitIndices(row_indices[row_indices >= 0], match.missing_genes | dropped)


class TissueHolder:
    """Holds xarray datasets by the name of their source and their builder."""

    def __init__(self) -> None:
        self._datasets: dict[Hashable, LoadedDataset] = {}

    def add_dataset(self, name: str, builder: DatasetBuilder, dataset: LoadedDataset) -> None:
        """Keep ``dataset`` under the key of its source's ``name`` and its ``builder``."""
        self._datasets[name, builder] = dataset

    def has_dataset(self, name: str, builder: DatasetBuilder) -> bool:
        """Return whether the dataset that ``builder`` made of the source ``name`` is held."""
        return (name, builder) in self._datasets

    def get_arrays(self, name: str, builder: DatasetBuilder) -> Arrays:
        """Return the variables of a dataset as read-only NumPy arrays."""
        return self._datasets[name, builder].arrays

    def describe_dataset(
        self, name: str, builder: DatasetBuilder, bait_sets: Mapping[str, BaitSet]
    ) -> TissueInfo:
        """Return the labels and metadata of a dataset, and the rows of ``bait_sets`` in it."""
        entry = self._datasets[name, builder]
        indices = {bait_set: entry.locate_bait(bait) for bait_set, bait in bait_sets.items()}
        return TissueInfo(name, entry.genes, entry.samples, entry.metadata, indices, entry.dropped)

    def release_dataset(self, name: str, builder: DatasetBuilder) -> None:
        """Free a dataset, if it is present."""
        self._datasets.pop((name, builder), None)


def _build_gene_table(data: xr.DataArray | xr.Dataset) -> pd.DataFrame:
    """Return the coordinates ``gene`` and ``symbol`` as columns. Empty symbols become missing."""
    symbols = [symbol or None for symbol in data["symbol"].values.tolist()]
    return pd.DataFrame({"gene": data["gene"].values, "symbol": symbols}, dtype=TEXT_DTYPE)
