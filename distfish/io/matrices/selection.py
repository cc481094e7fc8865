"""Select samples and genes, by the options and by the classification of their values."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np

from distfish.core.diagnostics import Diagnostic, make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import count_genes, format_examples
from distfish.io.columns import match_names
from distfish.io.matrices.classification import EDGE_ROWS, classify_columns, classify_rows
from distfish.io.matrices.grid import Grid
from distfish.options.reading import ReadOptions


@dataclass(frozen=True)
class Selection:
    """The selection for a grid with genes in rows.

    Options and messages refer to the axes of the source, which may be transposed.
    """

    grid: Grid
    options: ReadOptions
    known_genes: Set[str]
    is_listed: bool
    """Whether a table lists the samples."""

    def _get_axis(self, role: str) -> str:
        """Return whether the input file has `role` ('gene' or 'sample') in 'rows' or 'columns'."""
        return "rows" if (role == "gene") != self.grid.is_transposed else "columns"

    def get_mask(self, names: Sequence[str], role: str) -> np.ndarray:
        """Return a mask of the `names` that --rows or --columns select and --ignore-* do not drop.

        `role` is 'gene' or 'sample', and determines which axis's options apply.
        """
        axis = self._get_axis(role)
        include, exclude = getattr(self.options, axis), getattr(self.options, f"ignore_{axis}")
        return match_names(names, include, exclude)

    def find_excluded(
        self, values: np.ndarray, names: Sequence[str], role: str, diagnostics: list[Diagnostic]
    ) -> list[int]:
        """Return the indices of the `names` whose values show that they are not genes or samples.

        `role`, 'gene' or 'sample', says which `names` should be, and `values` has shape
        (gene_count, sample_count). Exclusions are reported in `diagnostics`, and a doubtful case
        raises InputError. Return [] if the format, an option or a sample table already specifies
        that axis.
        """
        axis = self._get_axis(role)
        # The format, an option or a sample table can determine the axis, whatever its values.
        is_listed = role == "sample" and self.is_listed
        if is_listed or self.grid.has_genes_in_rows or getattr(self.options, axis):
            return []
        if role == "sample":
            excluded, ambiguous, cause = classify_columns(values, names)
        else:
            edges = {*range(len(names))[:EDGE_ROWS], *range(len(names))[-EDGE_ROWS:]}
            bait_rows = {row for row in edges if count_genes([names[row]], self.known_genes)}
            excluded, ambiguous, cause = classify_rows(values, names, bait_rows)
        if ambiguous:
            others = [names[n] for n in sorted({*range(len(names))} - {*ambiguous, *excluded})]
            raise InputError(
                f"its {axis} {format_examples([names[n] for n in ambiguous], 8)} {cause} "
                f"({format_examples(others, 2)}). Exclude what is not a {role} with "
                f"--ignore-{axis}, or name the {role}s with --{axis}. Both take patterns such as "
                "'*_FPKM', and '*' matches all."
            )
        if excluded:
            listing = format_examples([names[n] for n in excluded], 12)
            diagnostics.append(
                make_diagnostic("axis_excluded", axis=axis, role=role, names=listing)
            )
        return excluded
