"""Build the `Expression` of a tissue's modality from the arrays of its source."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from distfish.core.expression import Expression
from distfish.core.tissue import Tissue
from distfish.options.preparation import PreparationOptions
from distfish.preparation.cells import CellExpression
from distfish.preparation.pipeline import COVARIATE_PREFIX, prepare

_PER_CELL_ARRAYS = ("names", "column")


class BulkExpression(Expression):
    """The expression of a tissue of bulk samples."""

    def _prepare(self, options: PreparationOptions) -> xr.Dataset:
        """Return a dataset of the expressed genes' log values, less covariates and factors."""
        return prepare(self.values, options)


def build_expression(
    tissue: Tissue, prepared: Mapping[PreparationOptions, xr.Dataset]
) -> Expression:
    """Load the values of `tissue` as the bulk or single-cell input of a dataset builder.

    They are labelled with genes, samples and covariates. `prepared` has the datasets that are
    already prepared, by their options, so that they are not computed again.
    """
    arrays = tissue.source.load_arrays(tissue)
    samples = np.array(tissue.samples, object)
    coords = build_gene_coordinates(tissue.genes)
    dims = ("gene", "sample")
    if tissue.modality.is_single_cell:
        coords["sample"] = samples[:0]
        genes = xr.DataArray(np.empty((len(tissue.genes), 0)), coords, dims)
        arrays = {name: array for name, array in arrays.items() if name not in _PER_CELL_ARRAYS}
        return CellExpression(genes, samples, arrays, tissue.modality, prepared)
    coords["sample"] = samples
    for name, covariate in tissue.covariates.items():
        coords[COVARIATE_PREFIX + name] = ("sample", np.array(covariate))
    attributes = {"units": tissue.provenance.units} if tissue.provenance.units else {}
    values = xr.DataArray(arrays["values"], coords, dims, tissue.name, attributes)
    return BulkExpression(values, prepared)


def build_gene_coordinates(genes: pd.DataFrame) -> dict[str, Any]:
    """Return the coordinates `gene` and `symbol` of the table `genes`; a missing symbol is ""."""
    symbols = genes["symbol"].to_numpy(object, copy=True, na_value="")
    return {"gene": genes["gene"].to_numpy(object, copy=True), "symbol": ("gene", symbols)}
