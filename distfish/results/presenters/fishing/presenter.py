"""The presenters of `probe`, and of `fish` and `sweep`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.fishing import PAPER
from distfish.analyses.fishing.cores import read_verdicts
from distfish.core.schemas import BAIT_SETS, OVERALL, STATUS, Status
from distfish.results.presenters.base import Presenter, Section
from distfish.results.presenters.fishing.methods import format_methods
from distfish.results.presenters.fishing.pathways import summarize_pathways
from distfish.results.presenters.fishing.pool import read_pooled_genes
from distfish.results.presenters.fishing.summary import summarize_fishing


class ProbePresenter(Presenter):
    title = "Is the bait fishable?"
    sort_columns = ("answered", "fishable", "fished_share", "discoveries", "jaccard")

    def build_summary(self, status: pd.DataFrame, baits: Sequence[str]) -> list[Section]:
        """Return sections on where each of the bait sets `baits` is fishable, and what it caught.

        Any sections on bait sets that caught the same genes, and on known genes, follow. `status`
        is from `rank_pairs`.
        """
        sections = summarize_fishing(self.reader, status, baits)
        return sections + summarize_pathways(self.reader, baits)

    def format_methods(self) -> str:
        """Return the methods sentences on the probe of the bait and, if it ran, on fishing."""
        return format_methods(self.reader)

    def list_citations(self) -> list[str]:
        return [PAPER]

    def read_status(self, bait: str | None) -> pd.DataFrame:
        """Return the rows of `tissues` for `bait` (None for all), without `discoveries`."""
        # A count of 0 would imply that fishing had run and found nothing.
        return read_verdicts(self.reader, STATUS, bait).drop(columns="discoveries")


class FishPresenter(ProbePresenter):
    title = "GeneFishing"
    gene_table = "cfr"

    def read_status(self, bait: str | None) -> pd.DataFrame:
        """Return the rows of `tissues` for `bait` (None for all), with columns to sort by.

        `fished_share` is the fraction of the bait genes that were fished, in the tissue or the
        pool, whichever is larger. With a pool, `answered` says whether the whole bait has
        discoveries there. `discoveries` is NaN if only the pool was fished.
        """
        status = read_verdicts(self.reader, STATUS, bait)
        status["fished_share"] = _compute_fished_share(status)
        if "pooled" not in self.reader.tables:
            return status
        if (status["status"] == Status.POOLED).any():  # No tissue was fished separately.
            status = status.assign(discoveries=math.nan)
        pools = read_verdicts(self.reader, BAIT_SETS, bait).set_index("bait_set")
        pools = pools.reindex(status["bait_set"]).set_axis(status.index)
        return status.assign(
            answered=(pools["discoveries"] > 0) & (pools["core"] == ""),
            fished_share=np.fmax(status["fished_share"], _compute_fished_share(pools)),
        )

    def read_gene_lists(self, **filters: Any) -> pd.DataFrame:
        """Return the rows of `cfr`, then any of `pooled`, with `filters` of `ResultReader.read`.

        `pooled` is omitted if a real tissue has the pool's name, `OVERALL`.
        """
        genes = super().read_gene_lists(**filters)
        if "pooled" not in self.reader.tables or OVERALL in self.reader.manifest["tissues"]:
            return genes
        pooled_genes = self.reader.read("pooled", **filters).reindex(columns=genes.columns)
        return pd.concat([genes, pooled_genes], ignore_index=True)

    def read_top_genes(self, bait: str, tissue: str | None, top: int) -> pd.DataFrame:
        """Return the `top` best rows of `cfr` for `bait` in `tissue`, with `method` "fishing"."""
        return super().read_top_genes(bait, tissue, top).assign(method="fishing")

    def read_summary_genes(self, bait: str, top: int) -> pd.DataFrame:
        """Return the genes that the summary shows for the bait set `bait`, up to `top` per list.

        The first of these that exists is used: the whole bait's pooled discoveries, its top genes
        in each tissue, a core's pooled discoveries, a core's top genes in each tissue, and the
        ranking.
        """
        genes = super().read_summary_genes(bait, top)
        pooled_genes = read_pooled_genes(self.reader, bait, top)
        core_tissues = read_verdicts(self.reader, STATUS, bait).query("core != ''")["tissue"]
        genes = genes.assign(from_core=genes["tissue"].isin(core_tissues))
        has_whole_bait = not genes["from_core"].all()
        if has_whole_bait:
            genes = genes[~genes["from_core"]]
        if "discovery" in pooled_genes:
            return genes if has_whole_bait and pooled_genes["from_core"].all() else pooled_genes
        return pooled_genes if genes.empty and len(pooled_genes) else genes


def _compute_fished_share(verdicts: pd.DataFrame) -> pd.Series:
    """Return the fraction of the bait genes that were fished, for each row of `verdicts`.

    `verdicts` has rows of `tissues` or `bait_sets`. The fraction is 0 if neither the bait nor a
    core was fishable, or if the core is only a small part of a larger co-expressed module.
    """
    is_informative = verdicts["has_result"].eq(True) & (verdicts["core_module_genes"] == 0)
    return (verdicts["baits_used"] / verdicts["baits_found"]).where(is_informative, 0.0)
