"""What the columns of a tissue are, and everything that depends on it."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Any


class Modality(StrEnum):
    """Set on reading. Datasets carry it as the attribute ``modality``, and runs as that column."""

    BULK = auto()
    CELLS = auto()
    METACELLS = auto()

    @property
    def is_single_cell(self) -> bool:
        """Whether the input was single cells, pooled or not."""
        return self is not Modality.BULK

    @property
    def column_noun(self) -> str:
        """The plural noun for the columns of a tissue."""
        return self.value if self.is_single_cell else "samples"

    @property
    def is_ranked(self) -> bool:
        """Whether correlations may use ranks, which is true only of bulk samples.

        In single cells the residual of a zero follows the cell's depth, so ranks would correlate
        all rare genes.
        """
        return not self.is_single_cell

    @property
    def ridge(self) -> float:
        """The regularisation of whitening. Cells are mostly noise, so a whole process holds only a
        few thousandths of their variance."""
        return 0.01 if self.is_single_cell else 0.001

    @property
    def shares_samples(self) -> bool:
        """Whether two tissues can have a sample or donor in common. No cell is in two tissues."""
        return not self.is_single_cell

    @property
    def has_independent_columns(self) -> bool:
        """Whether columns count as degrees of freedom. Metacells are pooled by their similarity."""
        return self is not Modality.METACELLS


def get_modality(attributes: Mapping[Any, Any]) -> Modality:
    """Return the modality in a dataset's ``attributes`` or in a row of ``tissues``."""
    return Modality(attributes["modality"])
