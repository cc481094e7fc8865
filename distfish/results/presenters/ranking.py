"""The presenter of `rank`."""

import math
from collections.abc import Sequence

import pandas as pd

from distfish.analyses.common import coherence, recall
from distfish.analyses.ranking import registry
from distfish.core.limits import MIN_BAIT
from distfish.core.schemas import BAIT_SETS, OVERALL
from distfish.results.formatting import MAX_LISTED, format_count, format_top_genes, read_bait_rows
from distfish.results.presenters.base import Presenter, Section


class RankPresenter(Presenter):
    title = "Gene ranking"
    sort_columns = ("verdict", "coherent", "bait_support")
    gene_table = "ranking"

    def read_status(self, bait: str | None) -> pd.DataFrame:
        """Return the rows of `tissues` for `bait` (None for all), with `verdict` to sort by.

        `verdict` is minus the p-value of the bait's coherence (co-expression among its genes) over
        all tissues, and `coherent` becomes missing for a bait of one gene. Without the table
        `bait_sets`, the rows are unchanged.
        """
        status = super().read_status(bait)
        if BAIT_SETS not in self.reader.tables:
            return status
        is_single_gene = status["baits_found"] == 1
        if is_single_gene.any():  # Its coherence is undefined, and False would imply a test.
            status = status.assign(coherent=status["coherent"].astype(object).mask(is_single_gene))
        p_values = self.reader.read(BAIT_SETS, bait=bait).set_index("bait_set")["p_value"]
        return status.assign(verdict=-status["bait_set"].map(p_values))

    def filter_reportable(self, genes: pd.DataFrame) -> pd.DataFrame:
        """Return `genes` without the rankings whose bait is no more co-expressed than random genes.

        That is judged both for each ranking and over all tissues. A bait of one gene has no such
        test, and its rankings are kept.
        """
        is_reportable = genes["coherent"] if "coherent" in genes else pd.Series(True, genes.index)
        if BAIT_SETS in self.reader.tables:
            verdicts = self.reader.read(BAIT_SETS)
            is_incoherent = genes["bait_set"].isin(verdicts["bait_set"][~verdicts["coherent"]])
            is_untested = genes["bait_set"].isin(verdicts["bait_set"][verdicts["p_value"].isna()])
            is_reportable = (is_reportable & ~is_incoherent) | is_untested
        return genes[is_reportable]

    def build_summary(self, status: pd.DataFrame, baits: Sequence[str]) -> list[Section]:
        """Return a paragraph and any table of recall for each of the bait sets `baits`.

        The paragraph says whether the bait's genes are co-expressed, names the top genes, and gives
        the recall of left-out bait genes. With several bait sets, a count and a table of all come
        first.
        """
        sections, p_values = [], {}
        if BAIT_SETS in self.reader.tables:
            verdicts = self.reader.read(BAIT_SETS)
            sections = _summarize_verdicts(verdicts)
            p_values = dict(zip(verdicts["bait_set"], verdicts["p_value"], strict=True))
        for bait in baits:
            tissues = status[status["bait_set"] == bait]
            text = (
                f"“{bait}” was scored in {tissues['usable'].sum()} of "
                f"{format_count(len(tissues), 'tissue')}. {_format_verdict(p_values.get(bait))}"
            )
            genes = self.read_summary_genes(bait, MAX_LISTED)
            tissue = OVERALL if OVERALL in set(genes["tissue"]) else tissues["tissue"].iloc[0]
            text += format_top_genes(genes[genes["tissue"] == tissue])
            curve = pd.DataFrame() if genes.empty else read_bait_rows(self.reader, "recall", [bait])
            sections.append(Section(text + _format_recall(curve), bait=bait))
            if len(curve):
                caption = (
                    f"Where to cut the consensus of “{bait}”: left-out bait genes in each top."
                )
                sections.append(Section(caption, curve.drop(columns=["bait_set", "tissue"]), bait))
        return sections

    def format_methods(self) -> str:
        """Return the methods sentences on the ranking methods, the test of the bait, and recall."""
        methods = self.reader.manifest["parameters"]["method"]
        sentences = [f"Genes outside the bait were ranked by these methods: {', '.join(methods)}."]
        if "consensus" in methods:
            exception = ""
            if any(len(genes) < MIN_BAIT for genes in self.reader.manifest["bait_sets"].values()):
                exception = " (for one or two genes, by √samples)"
            sentences.append(
                "The consensus is a mean over tissues of whitened correlations with the bait, "
                f"weighted by the bait's coherence{exception}; whitening takes the place of "
                "automatic factors."
            )
        if "coherence" in self.reader.tables:
            sentences.append(
                "A bait set was called coherent if the whitened correlations among its genes, "
                f"summed over tissues, beat those of {coherence.RANDOM_BAIT_COUNT} random baits "
                f"(p ≤ {coherence.MAX_P_VALUE}), with expression matched in each tissue."
            )
        if "recall" in self.reader.tables:
            sentences.append("Recall was estimated by leaving out each bait gene in turn.")
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        """Return the papers of the run's ranking methods, and of those that `fusion` combines."""
        parameters = self.reader.manifest["parameters"]
        fused_methods = parameters["fuse"] if "fusion" in parameters["method"] else ()
        return registry.get_citations([*parameters["method"], *fused_methods])


def _format_verdict(p_value: float | None) -> str:
    """Return sentences on whether a bait's genes are more co-expressed than random genes.

    `p_value` is from that test. It is None if the run has no test, and NaN for a bait of one gene.
    """
    if p_value is None:
        return "It has no verdict, and a ranking has a top even for a meaningless bait."
    if math.isnan(p_value):
        return (
            "It is a single gene, so there is no verdict on its coherence. The ranking shows what "
            "follows that gene, and any gene has such a list."
        )
    if p_value <= coherence.MAX_P_VALUE:
        return f"Its genes are more coherent than random ones (p = {p_value:.2g})."
    return (
        f"Its genes are no more coherent than random ones (p = {p_value:.2g}), so its ranking is "
        "no answer, and is not shown."
    )


def _format_recall(curve: pd.DataFrame) -> str:
    """Return a sentence on how many bait genes, each left out in turn, rank near the top.

    `curve` has one bait set's rows of `recall`, of which that for the top `recall.HEADLINE_LENGTH`
    is used. The sentence has a leading space. An empty `curve` gives "".
    """
    if curve.empty:
        return ""
    row = curve.set_index("top").loc[recall.HEADLINE_LENGTH]
    return (
        f" Left out in turn, {row['found']} of the {row['baits']} bait genes that could be used "
        f"come back in the top {recall.HEADLINE_LENGTH}, so expect {row['recall']:.0%} of the "
        f"genes like them there (95% interval {row['low']:.0%} to {row['high']:.0%})."
    )


def _summarize_verdicts(verdicts: pd.DataFrame) -> list[Section]:
    """Return a paragraph that counts the coherent bait sets, and a table of all tested ones.

    A set is coherent if its genes are more co-expressed than random genes. `verdicts` is the table
    `bait_sets`. The result is empty if it has under two rows, or no p-value.
    """
    if len(verdicts) < 2 or verdicts["p_value"].isna().all():
        return []
    tested = verdicts.dropna(subset="p_value").sort_values("z_score", ascending=False)
    text = (
        f"{tested['coherent'].sum():,} of {len(tested):,} bait sets are more coherent than random "
        "genes. Only their rankings mean anything."
    )
    if len(tested) < len(verdicts):
        untested_count = len(verdicts) - len(tested)
        text += f" Single genes have no verdict, and are not counted ({untested_count:,})."
    table = tested.filter(["bait_set", "coherent", "p_value", "coherent_tissues", "recall_at_100"])
    return [Section(text), Section("Bait sets, the most coherent first.", table)]
