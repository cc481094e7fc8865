"""Declarations of the arrays and attributes of the datasets that tasks read.

An array that only one analysis has is declared beside that analysis.
"""

from collections.abc import Mapping
from typing import Any, Self, TypedDict

import numpy as np
import xarray as xr

JOINT_GENE = "joint_gene"
"""In an array of one tissue of a joint dataset, the dimension `gene` of the whole dataset."""


class Variable(str):
    """The name of an array, with its dimensions and the kind of its dtype.

    It is a string, so it is also the array's key in a dataset and in the arrays that a task gets.
    """

    dimensions: tuple[str, ...]
    kind: type

    def __new__(cls, name: str, *dimensions: str, kind: type = np.floating) -> Self:
        """Declare the dataset array ``name``, as a string that also carries its ``dimensions``.

        ``kind`` is the abstract NumPy type that its dtype must belong to.
        """
        variable = super().__new__(cls, name)
        variable.dimensions, variable.kind = dimensions, kind
        return variable

    def for_tissue(self, index: int) -> Variable:
        """Return this variable renamed to `{index}:{name}`, for a dataset of several tissues.

        `index` is the tissue's number. Its dimensions get the same prefix, except that `JOINT_GENE`
        becomes the shared dimension `gene`.
        """
        dimensions = ["gene" if d == JOINT_GENE else f"{index}:{d}" for d in self.dimensions]
        return Variable(f"{index}:{self}", *dimensions, kind=self.kind)


type DeclaredArrays = dict[Variable, np.ndarray]

RESIDUALS = Variable("residuals", "gene", "sample")
"""Expression without covariates and hidden factors. A dataset may hold them as unit rows."""
UNADJUSTED = Variable("unadjusted", "gene", "sample")
"""As `RESIDUALS`, with the hidden factors left in."""
MEAN = Variable("mean", "gene")
"""Each gene's mean expression; in a pool, its mean quantile of expression."""
BASIS = Variable("basis", "sample", "removed")
"""The orthonormal directions that preparation removed."""
STRATUM = Variable("stratum", "sample", kind=np.integer)
"""For single cells, the index of the biological sample that each column belongs to."""
DONOR = Variable("donor", "sample", kind=np.integer)
"""For single cells, the number of each column's donor, or 0 if it is unknown."""
MIXED = Variable("mixed", "gene", "sample")
"""For metacells, the residuals of groups of randomly chosen cells."""
OFFSET = Variable("offset", "gene", "stratum_index")
"""For single cells, the mean that preparation removed from each gene in each stratum."""
CELL_COUNT = Variable("cell_count", "sample", kind=np.number)
"""For single cells, the number of cells in each column."""
BY_EXPRESSION = Variable("by_expression", "expression_rank", kind=np.integer)
"""The gene indices in ascending order of `MEAN`."""
WHITENED = Variable("whitened", "gene", "component")
"""Unit rows in which no principal component outweighs the others."""
GENE_INDICES = Variable("gene_indices", "gene", kind=np.integer)
"""The index of each of a tissue's genes in the gene list of a joint dataset."""


class DatasetAttributes(TypedDict, total=False):
    """The attributes of a dataset. Which are present depends on its builder."""

    units: str
    modality: str
    """The value of a `Modality`."""
    missing_values: int
    factors: int
    """The number of hidden factors removed."""
    dimensions_removed: int
    """The number of columns of `BASIS`; in a pool, their sum over the tissues."""
    peer_iterations: int
    peer_converged: bool
    tissues: list[str]
    """Of a joint dataset, the tissue names in the order of their indices."""
    left_out: list[str]
    """Of a joint dataset, the tissues that it lacks as their gene ids are of another kind."""
    samples: np.ndarray
    """Of a joint dataset, each tissue's sample count."""
    freedom: np.ndarray
    """Of a pool, each tissue's sample count less the dimensions removed."""
    copied_samples: int
    """Of a pool, the number of samples that copy one of another tissue."""


def make_dataset(
    arrays: DeclaredArrays, coords: Mapping[Any, Any], attributes: Mapping[Any, Any]
) -> xr.Dataset:
    """Return a dataset of `arrays`, with their declared dimensions and without copying them.

    Raises `TypeError` for a dtype of the wrong kind, and `ValueError` for inconsistent shapes.
    """
    for variable, array in arrays.items():
        if not np.issubdtype(array.dtype, variable.kind):
            raise TypeError(f"{variable} has dtype {array.dtype}, not {variable.kind.__name__}.")
    return xr.Dataset({str(v): (v.dimensions, a) for v, a in arrays.items()}, coords, attributes)


def split_by_tissue(arrays: Mapping[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """Group the `arrays` named `{index}:{name}` into one dict per tissue index, keyed by name.

    The list is in order of index. Arrays without such a prefix are omitted.
    """
    tissues: dict[int, dict[str, np.ndarray]] = {}
    for key, array in arrays.items():
        index, _, name = key.rpartition(":")
        if index:
            tissues.setdefault(int(index), {})[name] = array
    return [tissues[index] for index in range(len(tissues))]
