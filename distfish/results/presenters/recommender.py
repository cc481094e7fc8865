"""The presenter of `recommend`."""

from collections.abc import Sequence

import pandas as pd

from distfish.analyses.recommender import MAX_CONTROL_HOLDOUTS, PAPER
from distfish.core.schemas import KEYS
from distfish.results.formatting import (
    MAX_LISTED,
    format_by_modality,
    format_count,
    format_top_genes,
    read_bait_rows,
)
from distfish.results.presenters.base import Presenter, Section

_COLUMNS = "stands_out p_value mean_percentile threshold experiments_used hit_list_size precision"
_VARIANTS = {
    "paper": "the query's mean, and whole-number thresholds",
    "bioconductor": "the query's median, and every number of experiments",
}


class RecommendPresenter(Presenter):
    title = "Gene Recommender"
    sort_columns = ("mean_percentile",)
    gene_table = "ranking"

    def read_status(self, bait: str | None) -> pd.DataFrame:
        """Return the rows of `tissues` for `bait` (None for all), with two columns of `queries`.

        `mean_percentile` says how high the bait genes rank when each is left out, and `stands_out`
        whether that beats random gene lists.
        """
        status = super().read_status(bait)
        if "queries" not in self.reader.tables:
            return status
        verdicts = self.reader.read("queries", bait=bait, columns=["mean_percentile", "stands_out"])
        return status.merge(verdicts, how="left")

    def read_top_genes(self, bait: str, tissue: str | None, top: int) -> pd.DataFrame:
        """Return the `top` best scored non-bait genes for `bait` in `tissue` (None for each).

        The stored ranking includes the bait genes, so `rank` is renumbered without them.
        """
        bait_size = len(self.reader.manifest["bait_sets"][bait])  # The ranking includes the bait.
        genes = super().read_top_genes(bait, tissue, top + bait_size)
        if genes.empty:
            return genes
        genes = genes[~genes["bait"] & genes["score"].notna()].drop(columns="bait")
        genes["rank"] = genes.groupby("tissue")["rank"].rank().astype(int)
        return genes[genes["rank"] <= top]

    def filter_reportable(self, genes: pd.DataFrame) -> pd.DataFrame:
        """Return `genes` without rankings whose bait was tested and did not beat random genes."""
        if genes.empty:
            return genes
        queries = self.reader.read("queries", columns=["stands_out"])
        weak_pairs = queries[queries["stands_out"].eq(False)].set_index(list(KEYS)).index
        return genes[~genes.set_index(list(KEYS)).index.isin(weak_pairs)]

    def build_summary(self, status: pd.DataFrame, baits: Sequence[str]) -> list[Section]:
        """Return a paragraph for each of the bait sets `baits`, and a table of their statistics.

        The paragraph counts the tissues in which the bait beats random gene lists, and names the
        top genes of its best tissue. `status` is unused.
        """
        queries = read_bait_rows(self.reader, "queries", baits)
        if queries.empty:
            return []
        sections = []
        for bait, rows in queries.sort_values("mean_percentile").groupby("bait_set"):
            verdict = "was compared with too few random queries to be judged"
            if rows["stands_out"].notna().any():
                tissues = f"{rows['stands_out'].sum()} of {format_count(len(rows), 'tissue')}"
                verdict = f"stands out from random queries in {tissues}"
            best_tissue = rows["tissue"].iloc[-1]
            genes = self.filter_reportable(self.read_top_genes(bait, best_tissue, MAX_LISTED))
            sections.append(Section(f"“{bait}” {verdict}.{format_top_genes(genes)}", bait=bait))
        note = "The mean percentile is that of query genes left out in turn; 50 is chance."
        return [*sections, Section("Queries.", queries[[*KEYS, *_COLUMNS.split()]], note=note)]

    def format_methods(self) -> str:
        """Return the methods sentences on the Gene Recommender's variant and random controls."""
        parameters = self.reader.manifest["parameters"]
        normalisation = f"{parameters['normalisation']} normalisation"
        values = format_by_modality(self.reader, normalisation, "standardised residuals")
        text = (
            f"Genes were ranked by the Gene Recommender ({parameters['variant']} variant: "
            f"{_VARIANTS[parameters['variant']]}; {values}). Experiments were chosen at the "
            "threshold that left the fewest other genes above the query's median score. Each query "
            "gene was also ranked in a search with the others."
        )
        if parameters["random_queries"]:
            text += (
                " The mean percentile of those ranks was compared with that of up to "
                f"{parameters['random_queries']:,} random queries of the same size, of which up to "
                f"{MAX_CONTROL_HOLDOUTS} genes were left out in turn (seed {parameters['seed']})."
            )
        return text

    def list_citations(self) -> list[str]:
        return [PAPER]
