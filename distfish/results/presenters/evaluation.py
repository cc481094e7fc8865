"""The presenter of `evaluate`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from distfish.core.schemas import OVERALL
from distfish.results.presenters.base import Section
from distfish.results.presenters.ranking import RankPresenter

_COLUMNS = "method list gene_sets average_precision auroc precision_at_10 precision_at_50 chance"


class EvaluatePresenter(RankPresenter):
    title = "Comparison of methods"
    gene_table = "top_genes"

    def build_summary(self, status: pd.DataFrame, baits: Sequence[str]) -> list[Section]:
        """Return a paragraph on the method that best recovers held-out genes, and a table of all.

        The table has each method's mean scores. `status` and `baits` are unused. The result is
        empty if the run lacks the table `methods`.
        """
        if "methods" not in self.reader.tables:
            return []
        means = self.reader.read("methods")
        means["list"] = np.where(means["tissue"] == OVERALL, "tissues pooled", "one tissue")
        means = means.groupby(["method", "list"], as_index=False).mean(numeric_only=True)
        means = means.sort_values("average_precision", ascending=False)
        best = means[means["method"] != "control"].iloc[0]
        text = (
            f"{best['method']} ({best['list']}) recovers held-out genes best, with a mean average "
            f"precision of {best['average_precision']:.3g}. The control, which never sees the "
            f"bait, has {best['control_average_precision']:.3g}, and chance is "
            f"{best['chance']:.3g}."
        )
        caption = "Means over gene sets, and then over tissues."
        return [Section(text), Section(caption, means[_COLUMNS.split()])]

    def format_methods(self) -> str:
        """Return the methods sentences of `rank`, and one on how the methods were evaluated."""
        return (
            f"{super().format_methods()} Methods were judged by how well they recovered the "
            "members of each gene set that were not in its bait, beside a control that ranks hub "
            "genes first."
        )
